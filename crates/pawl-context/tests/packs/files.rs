//! Which files are read, and how.

use std::fs;

use pawl_context::{Error, Query, Request, pack};

use crate::project::{Project, paths};

#[test]
fn ignore_files_hold_with_or_without_a_repository() {
    let project = Project::new(&[
        (".gitignore", "\u{feff}out/\r\n*.log\r\n!keep.log\r\n"),
        ("src/.ignore", "old.py\n"),
        ("out/a.py", "needle"),
        ("a.log", "needle"),
        ("keep.log", "needle"),
        ("src/old.py", "needle"),
        ("src/new.py", "needle"),
    ]);
    assert_eq!(paths(&project.ask("needle", 900)), ["keep.log", "src/new.py"]);
    project.write(".git/info/exclude", "new.py\n");
    assert_eq!(paths(&project.ask("needle", 900)), ["keep.log"]);
}

#[test]
fn ignore_files_above_the_root_hold_only_within_a_repository() {
    let project = Project::new(&[(".gitignore", "*.log\n"), ("src/a.log", "needle")]);
    let request = Request::new(project.root().join("src"), Query::Question("needle".into()));
    assert_eq!(paths(&pack(&request).unwrap()), ["a.log"]);
    project.write(".git/HEAD", "");
    assert!(pack(&request).unwrap().spans.is_empty());
}

#[test]
fn hidden_files_are_read_only_when_asked_for() {
    let project = Project::new(&[".env", ".github/ci.yml", ".git/config", ".pawl/key"].map(|path| (path, "needle")));
    let mut request = project.question("needle");
    assert_eq!(paths(&pack(&request).unwrap()), [".github/ci.yml"]);
    request.hidden = true;
    assert_eq!(paths(&pack(&request).unwrap()), [".env", ".github/ci.yml"]);
}

#[test]
fn binary_and_huge_files_are_skipped_and_counted() {
    let project = Project::new(&[("a.bin", "needle\0"), ("huge.py", &"needle\n".repeat(200_000)), ("a.txt", "needle")]);
    let pack = project.ask("needle", 900);
    assert_eq!((paths(&pack), pack.skipped.binary, pack.skipped.huge), (vec!["a.txt"], 1, 1));
}

#[cfg(unix)]
#[test]
fn links_are_not_followed_and_special_files_are_not_opened() {
    use std::os::unix::fs::symlink;
    let outside = Project::new(&[("secret.py", "needle")]);
    let project = Project::new(&[("a.py", "needle")]);
    symlink(outside.root(), project.root().join("folder")).unwrap();
    symlink(outside.root().join("secret.py"), project.root().join("file.py")).unwrap();
    symlink(".", project.root().join("loop")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(project.root().join("socket")).unwrap();
    let pack = project.ask("needle file.py folder/secret.py", 900);
    assert_eq!((paths(&pack), pack.skipped.links, pack.skipped.unreadable), (vec!["a.py"], 3, 1));
}

#[test]
fn what_is_left_out_is_neither_packed_nor_named() {
    let project = Project::new(&["pawl.toml", "store/a.py", "stored.py"].map(|path| (path, "def needle(): pass\n")));
    fs::hard_link(project.root().join("pawl.toml"), project.root().join("copy.py")).unwrap();
    for mut request in [project.question("needle in pawl.toml"), project.symbol("needle")] {
        request.leave_out = ["store/../pawl.toml", "store", "absent"].map(|path| project.root().join(path)).into();
        let pack = pack(&request).unwrap();
        assert_eq!((paths(&pack), pack.left_out.next.len()), (vec!["stored.py"], 0));
    }
}

#[test]
fn a_root_within_what_is_left_out_gives_nothing() {
    let project = Project::new(&[("store/a.py", "needle")]);
    let mut request = Request::new(project.root().join("store"), Query::Question("needle".into()));
    request.leave_out = vec![project.root().to_owned()];
    assert_eq!(pack(&request).unwrap().text, "");
}

#[cfg(unix)]
#[test]
fn a_path_to_leave_out_may_go_through_a_link() {
    let (project, elsewhere) = (Project::new(&[("keys/key", "needle")]), Project::new(&[]));
    std::os::unix::fs::symlink(project.root(), elsewhere.root().join("link")).unwrap();
    let mut request = project.question("needle");
    request.leave_out = vec![elsewhere.root().join("link/keys")];
    assert_eq!(pack(&request).unwrap().text, "");
}

#[test]
fn a_relative_path_to_leave_out_and_a_missing_root_are_errors() {
    let project = Project::new(&[("a.py", "")]);
    let mut request = project.question("needle");
    request.leave_out = vec!["pawl.toml".into()];
    assert!(pack(&request).unwrap_err().to_string().contains("not an absolute path"));
    for root in ["absent", "a.py"] {
        let request = Request::new(project.root().join(root), Query::Question("needle".into()));
        assert!(matches!(pack(&request), Err(Error::Root { .. })));
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let text = "# Counts.\ndef needle():\n    return 1\n";
    let saved = Project::new(&[("a.py", &format!("\u{feff}{}", text.replace('\n', "\r\n")))]);
    assert_eq!(saved.ask("\u{feff}needle\r\n", 900), Project::new(&[("a.py", text)]).ask("needle", 900));
}

#[test]
fn bytes_that_are_not_utf8_are_replaced() {
    let project = Project::new(&[]);
    project.write("a.py", b"needle = 'caf\xe9'\n");
    assert_eq!(project.ask("needle", 900).text, "== a.py:1-1\nneedle = 'caf\u{fffd}'\n");
}

#[cfg(unix)]
#[test]
fn control_and_direction_characters_are_shown_as_escapes() {
    let project = Project::new(&[("a\n\u{1b}.txt", "\tneedle \u{1b}[2J\u{202e}\r.\n")]);
    assert_eq!(project.ask("needle", 900).text, "== a\\n\\u{1b}.txt:1-1\n\tneedle \\u{1b}[2J\\u{202e}\\r.\n");
}

#[test]
fn broken_and_deeply_nested_code_is_still_packed() {
    let nested = format!("{}needle();\n{}", "function f() {\n".repeat(5_000), "}\n".repeat(5_000));
    let project =
        Project::new(&[("deep.js", &nested), ("broken.py", "def broken(:\n  ]]\n\ndef needle():\n    pass\n")]);
    let pack = project.ask("needle", 4_000);
    assert!(pack.text.contains("needle();\n") && pack.text.contains("def needle():"), "{}", pack.text);
}
