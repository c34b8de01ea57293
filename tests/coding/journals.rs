//! A project that has hooks, and tools of its own in `pawl.toml`.

use super::rig::{Desk, RUN};
use crate::shared::assert_has;

const WRITE: [&str; 3] = ["call", "files_write", r#"{"path": "a.txt", "content": "by a tool"}"#];

#[test]
fn commands_find_the_actions_of_both_journals() {
    let desk = Desk::new();
    desk.put("pawl.toml", "[files]\nroot = 'src'\n[[rules]]\ntools = ['agent_fetch']\nthen = 'deny'\n");
    desk.runs("rm src/b.txt");
    let by_tool = desk.json(0, &WRITE)["id"].as_str().unwrap().to_owned();
    let push = desk.shell("git push").waits();
    assert_eq!(desk.json(0, &["list"]).as_array().unwrap().len(), 3);
    assert_eq!(desk.json(0, &["list", "--journal", "tools"]).as_array().unwrap().len(), 1);
    assert_eq!(desk.json(0, &["runs"]).as_array().unwrap().len(), 2);
    assert_eq!(desk.json(0, &["status"])["waiting"]["proposed"], 1);
    assert_eq!(desk.json(0, &["verify"])["actions"], 3);
    assert_eq!(desk.json(0, &["show", &by_tool])["tool"], "files_write");
    desk.pawl(&["deny", &push]).exits(0);
    assert_eq!(desk.json(0, &["diff", "--run", RUN]).as_array().unwrap().len(), 1);
    desk.pawl(&["diff", "--last"]).exits(0).says("+by a tool").says("--journal hooks");
    desk.pawl(&["undo", "--since", "1h"]).exits(0);
    assert_eq!(desk.sh("cat src/*"), "a\nb\n");
}

#[test]
fn undoing_the_last_change_again_and_again_goes_back_through_both_journals_and_redo_goes_forward() {
    let desk = Desk::new();
    desk.put("pawl.toml", "[files]\nroot = 'src'\n");
    desk.json(0, &["call", "files_create", r#"{"path": "1", "content": ""}"#]);
    desk.runs("touch src/2");
    desk.json(0, &["call", "files_create", r#"{"path": "3", "content": ""}"#]);
    let after = |command: &[&str]| {
        desk.pawl(command).exits(0);
        desk.sh("ls src | tr -cd 0-9")
    };
    assert_eq!([(); 3].map(|()| after(&["undo", "--last"])), ["12", "1", ""]);
    assert_eq!([(); 3].map(|()| after(&["redo"])), ["1", "12", "123"]);
    assert_eq!(desk.json(0, &["diff", "--last", "2"]).as_array().unwrap().len(), 2);
    for (undo, left) in [(["undo", "--last", "2"], "1"), (["undo", "--last", "9"], ""), (["undo", "--since", "1h"], "")]
    {
        assert_eq!([after(&undo), after(&["redo"])], [left, "123"]);
    }
}

#[test]
fn a_file_that_both_journals_changed_by_turns_goes_back_in_order() {
    let desk = Desk::new();
    desk.put("pawl.toml", "[files]\nroot = 'src'\n");
    let write =
        |text: &str| desk.json(0, &["call", "files_write", &format!(r#"{{"path": "a.txt", "content": "{text}"}}"#)]);
    write("1");
    desk.runs("printf 2 > src/a.txt");
    write("3");
    desk.runs("rm src/b.txt");
    write("4");
    desk.pawl(&["undo", "--last", "3", "--dry-run"]).exits(0);
    let after = |command: &[&str]| {
        desk.pawl(command).exits(0);
        desk.sh("cat src/*")
    };
    for undo in [&["undo", "--last", "5"][..], &["undo", "--last", "5", "--force"], &["undo", "--since", "1h"]] {
        assert_eq!([after(undo), after(&["redo"])], ["a\nb\n", "4"]);
    }
}

#[test]
fn an_undo_never_takes_the_tools_journal_back_and_no_command_removes_it_unasked() {
    for store in ["", "store = 'tools.db'\n"] {
        let desk = Desk::new();
        desk.put("pawl.toml", &format!("{store}[files]\nroot = 'src'\n"));
        desk.json(0, &["call", "files_create", r#"{"path": "c.txt", "content": ""}"#]);
        let script = desk.shell("./script").passes();
        desk.json(0, &WRITE);
        script.reports();
        desk.pawl(&["undo", "--run", RUN]).exits(0);
        assert_eq!(desk.json(0, &["verify", "--journal", "tools"])["actions"], 2);
        assert_has(desk.shell("git clean -fdx").is_denied(), ".pawl");
        desk.runs("git checkout -q src");
    }
}
