//! Packs of a change, in real git repositories.

use std::fs;
use std::process::Command;

use pawl_context::{Filter, Pack, Query, Request, pack};

use crate::project::{Project, filler, paths};

const TAX: &str = "def rate():\n    return 20\n\n\ndef levy(net):\n    share = rate()\n    return net * share\n";
const CART: &str =
    "from tax import levy\n\n\ndef total(net):\n    return net + levy(net)\n\n\ndef empty():\n    pass\n";
const TEST: &str = "from tax import levy\n\n\ndef test_levy():\n    assert levy(0) == 0\n";

fn git(project: &Project, words: &str) {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(project.root());
    let output = git
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(words.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "git {words}: {}", String::from_utf8_lossy(&output.stderr));
}

fn commit(project: &Project) {
    git(project, "add -A");
    git(project, "commit -qm Change");
}

fn repository(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    git(&project, "init -qb main");
    commit(&project);
    project
}

fn shop() -> Project {
    repository(&[("tax.py", TAX), ("cart.py", CART), ("tests/a.py", TEST)])
}

fn request(project: &Project, base: &str) -> Request {
    Request::new(project.root(), Query::Diff(base.into()))
}

fn review(project: &Project) -> Pack {
    pack(&request(project, "HEAD")).unwrap()
}

fn headings(pack: &Pack) -> Vec<&str> {
    pack.text.lines().filter_map(|line| line.strip_prefix("== ")).collect()
}

#[test]
fn an_edited_definition_comes_whole_with_its_callers_and_tests() {
    let project = shop();
    assert_eq!(review(&project), Pack::default());
    project.write("tax.py", TAX.replace("net * share", "net * share / 100"));
    let index = fs::read(project.root().join(".git/index")).unwrap();
    let pack = review(&project);
    assert_eq!(
        pack.text,
        "== tax.py:5-7 (edited 7)\ndef levy(net):\n    share = rate()\n    return net * share / 100\n\
         == cart.py:4-5 (caller of levy)\ndef total(net):\n    return net + levy(net)\n\
         == tests/a.py:4-5 (test of levy)\ndef test_levy():\n    assert levy(0) == 0\n"
    );
    let nodes: Vec<_> = pack.nodes.iter().map(|node| (node.id.as_str(), node.depth, node.whole)).collect();
    assert_eq!(nodes, [("tax.py#levy", 0, true), ("cart.py#total", 1, true), ("tests/a.py#test_levy", 1, true)]);
    assert_eq!(fs::read(project.root().join(".git/index")).unwrap(), index);

    let mut callees = request(&project, "HEAD");
    callees.filters = vec![Filter::Callees];
    assert_eq!(
        headings(&pawl_context::pack(&callees).unwrap()),
        ["tax.py:5-7 (edited 7)", "tax.py:1-2 (callee of levy)"]
    );
}

#[test]
fn a_base_gives_the_branchs_own_work_committed_or_not() {
    let project = shop();
    git(&project, "branch work");
    project.write("later.py", "on_main = 1\n");
    project.write("cart.py", CART.replace("pass", "return 0"));
    commit(&project);
    git(&project, "checkout -q work");
    project.write("committed.py", "a = 1\n");
    commit(&project);
    project.write("staged.py", "b = 1\n");
    git(&project, "add staged.py");
    project.write("un tracked é.txt", "c\n");
    assert_eq!(paths(&review(&project)), ["staged.py", "un tracked é.txt"]);
    assert_eq!(paths(&pack(&request(&project, "main")).unwrap()), ["committed.py", "staged.py", "un tracked é.txt"]);
}

#[test]
fn what_still_uses_a_removed_definition_is_shown() {
    let project = shop();
    let users = ["cart.py:4-5 (caller of removed levy)", "tests/a.py:4-5 (test of removed levy)"];
    project.write("tax.py", TAX.replace("def levy", "def duty"));
    assert_eq!(headings(&review(&project))[1..], users);
    fs::remove_file(project.root().join("tax.py")).unwrap();
    assert_eq!(headings(&review(&project)), [users[0], users[1], "left out: 1 changed files deleted or skipped"]);
    project.write("duty.py", TAX);
    assert!(!review(&project).text.contains("removed"));
}

#[test]
fn removed_lines_are_marked_and_a_rename_or_new_line_ends_are_no_edit() {
    let project = shop();
    git(&project, "mv cart.py basket.py");
    project.write("tests/a.py", format!("\u{feff}{}", TEST.replace('\n', "\r\n")));
    assert_eq!(review(&project).text, "");
    project.write("tax.py", TAX.replace("    share = rate()\n", ""));
    assert_eq!(headings(&review(&project))[0], "tax.py:5-6 (removal at 5)");
}

#[test]
fn an_edited_constructor_is_called_through_its_class() {
    let code = "class Cart:\n    def __init__(self):\n        pass\n\ndef make():\n    return Cart()\n";
    let project = repository(&[("a.py", code)]);
    project.write("a.py", code.replace("pass", "self.size = 0"));
    assert_eq!(
        headings(&review(&project)),
        ["a.py:2-3 (edited 3) in class Cart", "a.py:5-6 (caller of Cart.__init__)"]
    );
}

#[test]
fn a_small_budget_shows_every_edit_before_any_whole_definition() {
    let long = |name: &str, middle: &str| format!("def {name}(n):\n{0}    {middle}\n{0}", "    n += 1\n".repeat(80));
    let project = repository(&[("a.py", &(long("one", "pass") + &long("two", "pass")))]);
    project.write("a.py", long("one", "first()") + &long("two", "second()"));
    project.write("a.json", "[1, 2, 3],\n".repeat(900));
    for bytes_max in [1, 40, 200, 700, 3_000, 32_000] {
        let mut request = request(&project, "HEAD");
        request.bytes_max = Some(bytes_max);
        let pack = pack(&request).unwrap();
        assert!(pack.text.len() <= bytes_max);
        assert!(bytes_max < 700 || (pack.text.contains("first()") && pack.text.contains("second()")), "{}", pack.text);
        assert!(bytes_max < 3_000 || pack.text.contains("def one(n):\n"), "{}", pack.text);
        assert_eq!(pack.left_out.over_budget == 0, bytes_max == 32_000);
    }
}

#[test]
fn each_edited_definition_has_a_caller_before_any_has_two() {
    let callers: String = (0..5).map(|n| format!("def uses{n}(): one()\n")).collect();
    let code = format!("def one(): pass\n\ndef two(): pass\n\n{callers}def last(): two()\n");
    let project = repository(&[("a.py", &code)]);
    project.write("a.py", code.replace("pass", "return"));
    let mut request = request(&project, "HEAD");
    request.nodes_max = 2;
    let pack = pack(&request).unwrap();
    let ids: Vec<_> = pack.nodes.iter().map(|node| node.id.as_str()).collect();
    assert_eq!((ids, pack.left_out.over_node_limit), (vec!["a.py#one", "a.py#two", "a.py#uses0", "a.py#last"], 4));
}

#[test]
fn only_what_may_be_read_beneath_the_root_is_packed() {
    let names = ["outside.py", "app/a.py", "app/.env", "app/keys.py", "app/a.bin"];
    let project = repository(&names.map(|name| (name, "a = 1\n")));
    for name in names {
        project.write(name, if name.ends_with(".bin") { "\0" } else { "a = 2\n" });
    }
    let mut request = Request::new(project.root().join("app"), Query::Diff("HEAD".into()));
    request.leave_out = vec![project.root().join("app/keys.py")];
    let expected = "== a.py:1-1 (edited 1)\na = 2\n== left out: 3 changed files deleted or skipped\n";
    assert_eq!(pack(&request).unwrap().text, expected);
}

#[test]
fn text_that_was_only_touched_is_no_change() {
    let project = repository(&[("a.py", "a = 1\n"), (".env", "A=1\n")]);
    for name in ["a.py", ".env"] {
        let file = fs::File::options().write(true).open(project.root().join(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    assert_eq!(review(&project).text, "");
}

#[test]
fn before_the_first_commit_everything_is_new() {
    let project = Project::new(&[("a.py", &filler(1))]);
    git(&project, "init -q");
    assert_eq!(headings(&review(&project)), ["a.py:1-3 (edited 1-3)"]);
}

#[test]
fn a_base_or_a_folder_that_git_does_not_know_is_an_error() {
    let project = shop();
    git(&project, "checkout -q --orphan apart");
    git(&project, "commit -qm Apart");
    for (base, says) in [
        ("absent", "knows no commit"),
        ("--output=x", "knows no commit"),
        ("main..apart", "knows no commit"),
        ("main", "share no history"),
        (" ", "is empty"),
    ] {
        let error = pack(&request(&project, base)).unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
    let error = pack(&request(&Project::new(&[(".git", "")]), "HEAD")).unwrap_err().to_string();
    assert!(error.starts_with("a diff needs a git repository"), "{error}");
}

#[cfg(unix)]
#[test]
fn no_program_that_the_repository_names_is_started() {
    let project = shop();
    project.write(".gitattributes", "*.py filter=a=b\n");
    let settings = fs::read_to_string(project.root().join(".git/config")).unwrap();
    project.write(".git/config", settings + "[filter \"a=b\"]\nclean = touch started && cat\nrequired = true\n");
    // To find a rename, git reads the file as it is now.
    fs::rename(project.root().join("tax.py"), project.root().join("duty.py")).unwrap();
    git(&project, "add -N duty.py");
    project.write("duty.py", TAX.replace("20", "21"));
    let _ = fs::remove_file(project.root().join("started"));
    assert!(review(&project).text.contains("return 21") && !project.root().join("started").exists());
    git(&project, "diff-index -M HEAD");
    assert!(project.root().join("started").exists());
}

#[test]
fn what_git_complains_of_is_not_shown() {
    let project = shop();
    project.write(".git/packed-refs", "A LINE OF ANOTHER FILE\n");
    let error = pack(&request(&project, "absent")).unwrap_err().to_string();
    assert!(error.contains("git fails in") && !error.contains("ANOTHER"), "{error}");
}

#[test]
fn a_deleted_file_that_was_hidden_is_not_read() {
    let project = shop();
    project.write(".hidden.py", "def concealed():\n    pass\n");
    project.write("user.py", "def use():\n    concealed()\n");
    git(&project, "add -A");
    git(&project, "commit -qm More");
    fs::remove_file(project.root().join(".hidden.py")).unwrap();
    assert!(!review(&project).text.contains("concealed"));
    let mut with_hidden = request(&project, "HEAD");
    with_hidden.hidden = true;
    assert!(pack(&with_hidden).unwrap().text.contains("concealed"));
}
