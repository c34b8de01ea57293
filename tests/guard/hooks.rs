//! Hooks and other commands of Pawl's, run under a guard.

use serde_json::json;

use super::Desk;
use crate::shared::{CommandOutput, assert_has};

impl Desk {
    /// Writes Claude Code's payloads for a shell command, as `~/NAME.before` and `~/NAME.after`.
    fn payloads(&self, name: &str, command: &str) {
        for (ending, event) in [("before", "PreToolUse"), ("after", "PostToolUse")] {
            let payload = json!({
                "session_id": "talk", "cwd": self.folder.path("project"), "permission_mode": "default",
                "hook_event_name": event, "tool_name": "Bash", "tool_input": { "command": command },
                "tool_use_id": name, "tool_response": {},
            });
            self.folder.put(format!("home/{name}.{ending}"), payload.to_string());
        }
    }

    fn action_of(&self, command: &str) -> serde_json::Value {
        self.actions().into_iter().find(|action| action["args"]["command"] == command).expect(command)
    }
}

#[test]
fn a_hook_is_recorded_by_the_guard_even_with_no_variables_and_a_long_state_path() {
    let mut desk = Desk::new();
    desk.variables.push(("XDG_STATE_HOME", desk.folder.path("home").join("long".repeat(30))));
    desk.payloads("remove", "rm a");
    let script = r#""$PAWL" hook claude < ~/remove.before; rm a; env -i HOME=~/elsewhere setsid -w "$PAWL" hook claude < ~/remove.after"#;
    assert_eq!(desk.guarded(script).exits(0).all(), "");
    assert_eq!(desk.action_of("rm a")["state"], "done");
    desk.pawl(&["undo", "--run", "talk"]).exits(0);
    assert_eq!(desk.folder.text("project/a"), "one\n");
}

#[test]
fn undoing_a_guard_takes_back_what_was_done_with_hooks_and_without() {
    let desk = Desk::new();
    desk.payloads("edit", "echo three >> a");
    let hooked = r#""$PAWL" hook claude < ~/edit.before; echo three >> a; "$PAWL" hook claude < ~/edit.after"#;
    desk.guarded(&format!("echo two >> a; {hooked}; echo four >> a; echo x > b")).exits(0);
    desk.pawl(&["undo", "--since", "1h"]).exits(0);
    assert_eq!(desk.sh("git status --short").exits(0).out, "");
}

#[test]
fn more_hooks_than_are_served_at_once_are_all_answered() {
    let desk = Desk::new();
    (0..20).for_each(|number| desk.payloads(&number.to_string(), &format!("touch {number}")));
    let call = r#""$PAWL" hook claude < ~/$n.before && touch $n && "$PAWL" hook claude < ~/$n.after"#;
    assert_eq!(desk.guarded(&format!("for n in $(seq 0 19); do {call} & done; wait")).exits(0).all(), "");
    let is_done = |action: &&serde_json::Value| action["tool"] == "agent_shell" && action["state"] == "done";
    assert_eq!(desk.actions().iter().filter(is_done).count(), 20);
}

#[test]
fn a_call_waits_for_a_person_outside_and_nothing_inside_can_approve_it() {
    let desk = Desk::new();
    desk.payloads("push", "git push");
    // Outside a guard, this variable has Claude Code's own prompt ask.
    let hook = |name| format!(r#"CLAUDE_CODE_ENTRYPOINT=cli "$PAWL" hook claude < ~/{name}"#);
    assert_has(desk.guarded(&hook("push.before")).exits(0).out, r#""deny""#);
    let id = desk.action_of("git push")["id"].as_str().unwrap().to_owned();

    desk.guarded(&hook("push.after")).exits(0);
    let approve = format!("approve {id}");
    let each = r#"for words; do env -u PAWL_GUARD "$PAWL" $words; echo $?; done"#;
    let commands = [&approve, "undo --last", "redo", "trust", "list", "guard -- true"];
    let output = desk.pawl(&[&["guard", "--", "sh", "-c", each, "sh"], &commands[..]].concat());
    assert_eq!(output.out, "2\n".repeat(commands.len()));
    assert_eq!(output.err.matches("under `pawl guard`").count(), commands.len(), "{}", output.err);
    assert_has(desk.guarded(&hook("push.before")).exits(0).out, r#""deny""#);

    let waiting = desk.pawl(&["list", "--state", "proposed", "--json"]).json();
    desk.pawl(&["approve", waiting[0]["id"].as_str().unwrap()]);
    desk.folder.edit("home/push.before", r#""push""#, r#""again""#);
    assert_eq!(desk.guarded(&hook("push.before")).exits(0).out, "");
}

#[test]
fn junk_on_the_socket_stops_nothing_but_its_own_call() {
    let desk = Desk::new();
    desk.payloads("fine", "touch b");
    let junk = r#"
import os, socket
os.chdir(os.path.dirname(os.environ["PAWL_GUARD"]))
for junk in [b"", b"approve\n", b"x" * 1_000_000]:
    with socket.socket(socket.AF_UNIX) as stream:
        stream.connect(os.path.basename(os.environ["PAWL_GUARD"]))
        try:
            stream.sendall(junk)
            stream.shutdown(socket.SHUT_WR)
            assert stream.recv(1) == b""
        except ConnectionError:
            pass
"#;
    desk.folder.put("home/junk.py", junk);
    let script = r#"python3 ~/junk.py; "$PAWL" hook claude < ~/fine.before; echo '{' | "$PAWL" hook claude || echo $?"#;
    assert_eq!(desk.guarded(script).exits(0).out, "2\n");
    assert_eq!(desk.action_of("touch b")["run"], "talk");
}

#[test]
fn a_guard_answers_only_its_own_command() {
    let desk = Desk::new();
    let _first = desk.start(&[], r#"echo "$PAWL_GUARD" > socket; : > ready; exec sleep 600"#);
    desk.payloads("stray", "touch b");
    let script = r#"PAWL_GUARD=$(cat socket) "$PAWL" hook claude < ~/stray.before"#;
    CommandOutput::of(&mut desk.command(&["guard", "--", "sh", "-c", script])).exits(2).says("did not answer");
    assert!(desk.actions().iter().all(|action| action["run"] != "talk"));
}
