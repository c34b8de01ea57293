//! When Pawl itself fails, the call is stopped.

use std::process::Stdio;

use serde_json::json;

use super::rig::Desk;
use crate::shared::Running;

fn journal(desk: &Desk) -> std::path::PathBuf {
    let projects = desk.folder.path("home/.local/state/pawl/projects");
    projects.read_dir().unwrap().next().unwrap().unwrap().path().join(".pawl/journal.db")
}

#[test]
fn a_payload_that_cannot_be_read_stops_the_call() {
    let desk = Desk::new();
    let too_long = vec![b' '; pawl_limits::coding::PAYLOAD_BYTES_MAX as usize + 1];
    for payload in [&b""[..], b"not JSON", b"[]", b"\xff\xfe", &too_long] {
        desk.send(desk.hook_command(), payload).exits(2).says("so it was stopped");
    }
    desk.call("Bash", json!({"command": 7})).ask().exits(2).says("so it was stopped");
}

#[test]
fn a_journal_that_is_damaged_or_gone_stops_changes_and_not_reads() {
    let desk = Desk::new();
    desk.runs("touch one");
    std::fs::write(journal(&desk), "junk".repeat(2000)).unwrap();
    desk.shell("touch two").ask().exits(2).says("damaged");
    desk.runs("ls");
    std::fs::remove_file(journal(&desk)).unwrap();
    desk.shell("touch two").ask().exits(2).says("accept-journal");
    desk.pawl(&["accept-journal"]).exits(0);
    desk.runs("touch two");
}

#[test]
fn a_state_folder_that_cannot_be_made_stops_the_call() {
    let desk = Desk::new();
    desk.put("../.local", "a file");
    desk.shell("touch one").ask().exits(2).says("cannot be written");
}

#[test]
fn a_hook_that_is_stuck_answers_by_itself() {
    let desk = Desk::new();
    let mut hook = Running(desk.hook_command().stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let _never_closed = hook.stdin.take();
    assert_eq!(hook.wait().unwrap().code(), Some(2));
}

#[test]
fn a_hook_that_is_killed_at_any_step_wedges_nothing_and_loses_no_snapshot() {
    for (step, is_report) in [("before_intent", false), ("after_outcome", true)] {
        let desk = Desk::new();
        let mut dying = desk.hook_command();
        dying.env("PAWL_KILL_AT", step);
        let call = desk.shell("rm src/a.txt");
        let call = if is_report { call.passes().acts().with("hook_event_name", json!("PostToolUse")) } else { call };
        assert_eq!(call.ask_through(dying).code, None);
        desk.runs("rm -f src/a.txt src/b.txt");
        desk.pawl(&["undo", "--since", "1h"]).exits(0);
        assert_eq!(desk.sh("git status -s"), "");
    }
}
