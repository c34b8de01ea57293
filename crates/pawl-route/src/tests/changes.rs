use std::fs;

use serde_json::json;

use super::repository::Repository;

#[test]
fn committed_staged_unstaged_untracked_and_deleted_paths_are_one_sorted_set() {
    let repository = Repository::new();
    repository.commit_file("docs/first.md");
    repository.commit_file("docs/second.md");
    repository.write("docs/second.md", "again");
    repository.write("docs/staged.md", "");
    repository.git(&["add", "docs/staged.md"]);
    repository.write("README.md", "unstaged");
    repository.write("docs/new/deep/untracked.md", "");
    repository.remove("src/main.rs");
    repository.write("ignored.log", "");
    let expected =
        ["README.md", "docs/first.md", "docs/new/deep/untracked.md", "docs/second.md", "docs/staged.md", "src/main.rs"];
    assert_eq!(repository.changed()["paths"], json!(expected));
}

#[test]
fn a_rename_from_code_into_docs_counts_on_both_sides_at_every_stage() {
    let repository = Repository::new();
    fs::rename(repository.top.join("src/lib.rs"), repository.top.join("docs/lib.md")).unwrap();
    let unstaged = repository.changed();
    assert_eq!(unstaged["paths"], json!(["docs/lib.md", "src/lib.rs"]));
    assert_eq!(unstaged["checks"], json!(["lint", "docs", "unit"]));
    repository.git(&["add", "--all"]);
    assert_eq!(repository.changed(), unstaged);
    repository.commit("rename");
    assert_eq!(repository.changed(), unstaged);
}

#[test]
fn a_change_counts_even_if_the_disk_has_it_reverted() {
    let repository = Repository::new();
    repository.commit_file("README.md");
    repository.write("README.md", "README.md");
    repository.write("src/lib.rs", "staged");
    repository.git(&["add", "src/lib.rs"]);
    repository.write("src/lib.rs", "src/lib.rs");
    assert_eq!(repository.changed()["paths"], json!(["README.md", "src/lib.rs"]));
}

#[test]
fn a_commit_that_a_later_one_reverts_is_no_change() {
    let repository = Repository::new();
    repository.commit_file("Makefile");
    repository.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(repository.changed()["paths"], json!([]));
}

#[test]
fn a_new_mode_is_a_change_and_a_rewrite_of_the_same_bytes_is_not() {
    let repository = Repository::new();
    repository.make_executable("src/lib.rs");
    repository.remove("README.md");
    repository.write("README.md", "README.md");
    let index = fs::read(repository.top.join(".git/index")).unwrap();
    assert_eq!(repository.changed()["paths"], json!(["src/lib.rs"]));
    assert_eq!(fs::read(repository.top.join(".git/index")).unwrap(), index, "planning writes nothing");
}

#[test]
fn the_users_git_settings_hide_nothing() {
    let repository = Repository::new();
    repository.git(&["mv", "src/lib.rs", "docs/lïb.md"]);
    repository.write("docs/untracked.md", "");
    for (name, value) in [
        ("status.showUntrackedFiles", "no"),
        ("status.renames", "copies"),
        ("status.branch", "true"),
        ("diff.renames", "copies"),
        ("diff.relative", "true"),
        ("color.ui", "always"),
    ] {
        repository.git(&["config", name, value]);
    }
    assert_eq!(repository.changed()["paths"], json!(["docs/lïb.md", "docs/untracked.md", "src/lib.rs"]));
}

#[test]
fn edits_to_files_that_git_was_told_to_overlook_count() {
    let repository = Repository::new();
    repository.git(&["update-index", "--assume-unchanged", "README.md", "src/main.rs", "Makefile"]);
    repository.git(&["update-index", "--skip-worktree", "src/lib.rs", "docs/guide.md"]);
    assert_eq!(repository.changed()["paths"], json!([]));
    repository.write("README.md", "edited");
    repository.write("src/lib.rs", "edited");
    repository.remove("src/main.rs");
    // As a sparse checkout would.
    repository.remove("docs/guide.md");
    assert_eq!(repository.git(&["status", "--porcelain"]), "");
    assert_eq!(repository.changed()["paths"], json!(["README.md", "src/lib.rs", "src/main.rs"]));
}

#[test]
fn a_conflict_is_a_change() {
    let repository = Repository::new();
    repository.commit_file("src/lib.rs");
    repository.git(&["switch", "--create", "feature", &repository.base]);
    repository.write("src/lib.rs", "otherwise");
    let head = repository.commit("conflicting");
    let merge = repository.host.command("git", &repository.top).args(["merge", "main"]).output().unwrap();
    assert_eq!(merge.status.code(), Some(1));
    assert_eq!(repository.route(&["changed", "--base", &head]).plan()["paths"], json!(["src/lib.rs"]));
}

#[test]
fn a_repository_within_and_an_edited_submodule_are_changes() {
    let (repository, library) = (Repository::new(), Repository::new());
    repository.git(&["clone", library.top.to_str().unwrap(), "library"]);
    assert_eq!(repository.changed()["paths"], json!(["library"]));

    let head = repository.commit("add a submodule");
    repository.git(&["config", "diff.ignoreSubmodules", "all"]);
    repository.write("library/README.md", "edited");
    assert_eq!(repository.route(&["changed", "--base", &head]).plan()["paths"], json!(["library"]));
}

#[test]
fn a_linked_worktree_has_its_own_changes_whatever_a_hook_exported() {
    let mut repository = Repository::new();
    let worktree = repository.outside("worktree");
    repository.git(&["worktree", "add", &worktree]);
    repository.write("README.md", "edited in the first");
    repository.write(format!("{worktree}/src/lib.rs"), "edited in the second");
    repository.set("GIT_DIR", repository.top.join(".git"));
    repository.set("GIT_WORK_TREE", repository.top.clone());
    repository.host.folder = worktree.into();
    assert_eq!(repository.changed()["paths"], json!(["src/lib.rs"]));
}

#[test]
fn odd_names_arrive_whole_and_are_shown_as_text() {
    let repository = Repository::new();
    let names = ["docs/\u{1b}[2J.md", "docs/ -> \"x\".md", "docs/a\nb.md", "docs/\u{9b}\u{202e}.md"];
    for name in names {
        repository.write(name, "");
    }
    assert_eq!(repository.changed()["paths"], json!(names));
    let arguments = ["changed", "--base", &repository.base];
    let (text, json) = (repository.route_text(&arguments).out, repository.route(&arguments).out);
    assert!(text.contains(r"docs/a\nb.md") && text.contains(r"docs/\u{9b}\u{202e}.md"), "{text}");
    assert!(!(text + &json).contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}

#[test]
fn a_name_that_is_not_utf8_escalates() {
    use std::os::unix::ffi::OsStrExt;

    // Put in the index only, since some file systems refuse such a name.
    let repository = Repository::new();
    let blob = repository.git(&["rev-parse", "HEAD:README.md"]);
    let mut add = repository.host.command("git", &repository.top);
    add.args(["update-index", "--add", "--cacheinfo", "100644", &blob]);
    assert!(add.arg(std::ffi::OsStr::from_bytes(b"docs/caf\xe9.md")).status().unwrap().success());
    let plan = repository.changed();
    assert_eq!(plan["paths"], json!([r"docs/caf\xe9.md"]));
    assert_eq!((&plan["effective"], &plan["reason"]), (&json!("full"), &json!("non_utf8_path")));
}
