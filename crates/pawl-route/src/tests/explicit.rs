use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::repository::{Answer, Repository};

fn given(repository: &Repository, paths: &[&str]) -> Answer {
    repository.route(&[&["changed", "--base", &repository.base, "--"], paths].concat())
}

fn edited() -> Repository {
    let repository = Repository::new();
    repository.write("README.md", "edited");
    repository.write("src/lib.rs", "edited");
    repository
}

#[test]
fn the_same_set_in_any_order_gives_the_same_plan() {
    let repository = edited();
    repository.write("--all", "");
    assert_eq!(given(&repository, &["src/lib.rs", "--all", "README.md"]).plan(), repository.changed());
}

#[test]
fn leaving_a_path_out_or_adding_one_is_refused() {
    let repository = edited();
    given(&repository, &["README.md"]).assert_refused(2, "paths_differ", &["`src/lib.rs` changed but not listed"]);
    let answer = given(&repository, &["README.md", "src/lib.rs", "Makefile"]);
    answer.assert_refused(2, "paths_differ", &["`Makefile` listed but not changed"]);
}

#[test]
fn a_path_given_twice() {
    given(&edited(), &["README.md", "src/lib.rs", "README.md"]).assert_refused(2, "invalid_path", &["given twice"]);
}

#[test]
fn every_other_spelling_is_refused() {
    let repository = edited();
    repository.link("link", "src");
    let absolute = repository.top.join("src/lib.rs");
    for (path, says) in [
        ("", "is empty"),
        (absolute.to_str().unwrap(), "is absolute"),
        ("./src/lib.rs", "a `.` part"),
        ("docs/../src/lib.rs", "a `..` part"),
        ("src//lib.rs", "repeated `/`"),
        ("src/lib.rs/", "ends with `/`"),
        (r"src\lib.rs", "backslash"),
        ("src/lib.rs\r", r"control character `\r`"),
        ("src/Lib.rs", "write `src/lib.rs`"),
        ("link/lib.rs", "symbolic link"),
        ("src/absent.rs", "does not exist"),
        ("src", "not a regular file"),
        ("src/*.rs", "Windows forbids"),
        ("src/lib.rs.", "trailing dot or space"),
        ("src/lib.rs:stream", "stream"),
        ("src/nul.rs", "device name"),
    ] {
        given(&repository, &["README.md", path]).assert_refused(2, "invalid_path", &[says]);
    }
    let arguments = ["changed".into(), "--base".into(), (&repository.base).into(), OsString::from_vec(vec![0xff])];
    repository.route(&arguments).assert_refused(2, "invalid_path", &[r"`\xff` is not UTF-8"]);
}

#[test]
fn a_changed_link_or_bad_name_is_refused_though_git_lists_it() {
    let repository = Repository::new();
    repository.link("docs/link.md", "guide.md");
    given(&repository, &["docs/link.md"]).assert_refused(2, "invalid_path", &["is a symbolic link", "give none"]);
    repository.remove("docs/link.md");
    repository.write("docs/aux.md", "");
    given(&repository, &["docs/aux.md"]).assert_refused(2, "invalid_path", &["device name"]);
}

#[test]
fn deletions_need_not_exist_or_have_a_good_name() {
    let mut repository = Repository::new();
    repository.base = repository.commit_file("docs/aux.md");
    repository.remove("docs/aux.md");
    repository.commit("delete");
    repository.git(&["mv", "src/main.rs", "src/start.rs"]);
    repository.remove("README.md");
    repository.write("README.md/now-a-folder", "");
    let paths = ["docs/aux.md", "src/main.rs", "src/start.rs", "README.md", "README.md/now-a-folder"];
    assert_eq!(given(&repository, &paths).plan(), repository.changed());
    given(&repository, &["./src/main.rs"]).assert_refused(2, "invalid_path", &["a `.` part"]);

    repository.write("docs/aux.md", "back again");
    given(&repository, &paths).assert_refused(2, "invalid_path", &["device name"]);
}

#[test]
fn only_changed_takes_paths() {
    edited().route(&["full", "README.md"]).assert_refused(2, "wrong_usage", &["takes no paths"]);
}
