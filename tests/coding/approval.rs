//! What leaves the project waits, and then runs once.

use serde_json::json;

use super::rig::{Desk, RUN};
use crate::shared::assert_has;

const PUSH: &str = "git push -q origin main";

fn with_remote() -> Desk {
    let desk = Desk::new();
    desk.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git");
    desk
}

#[test]
fn a_push_waits_is_approved_and_passes_once() {
    let desk = with_remote();
    let id = desk.shell(PUSH).waits();
    assert_has(desk.shell(PUSH).is_denied(), &format!("pawl approve {id}"));
    desk.runs("touch meanwhile");
    assert_eq!(desk.json(0, &["approve", &id])["state"], "approved");
    assert_eq!(desk.sh("git -C ../remote.git for-each-ref"), "", "only the agent runs it");

    desk.shell("git push -q -f origin main").waits();
    desk.shell(PUSH).with("cwd", json!(desk.path("src"))).waits();
    desk.shell(PUSH).with("session_id", json!("the next day")).passes().acts().reports();
    assert_has(desk.sh("git -C ../remote.git for-each-ref"), "refs/heads/main");
    assert_eq!(desk.json(0, &["show", &id])["state"], "done");
    assert_ne!(desk.shell(PUSH).waits(), id);
}

#[test]
fn a_push_is_never_called_undone() {
    let desk = with_remote();
    let command = format!("touch made && {PUSH}");
    desk.pawl(&["approve", &desk.shell(&command).waits()]).exits(0);
    desk.runs(&command);
    for _ in 0..2 {
        desk.pawl(&["undo", "--last"]).exits(1).says("Pawl cannot undo that").says("not complete");
    }
    assert_eq!((desk.states(), desk.read("made")), (vec!["done".to_owned()], None));
    assert_has(desk.sh("git branch -r"), "origin/main");
}

#[test]
fn one_that_is_never_reported_is_unknown_and_holds_back_the_same_call() {
    let desk = with_remote();
    let id = desk.shell(PUSH).waits();
    desk.pawl(&["approve", &id]).exits(0);
    let first = desk.shell(PUSH).passes();
    assert_has(first.is_denied(), &format!("pawl: unknown {id}"));
    assert_has(desk.shell(PUSH).with("session_id", json!("another")).is_denied(), &format!("pawl resolve {id}"));
    desk.runs("touch other");
    desk.pawl(&["resolve", &id, "--unsent"]).exits(0);

    let second = desk.shell(PUSH).waits();
    desk.pawl(&["approve", &second]).exits(0);
    let slow = desk.shell(PUSH).passes();
    desk.event("Stop");
    assert_eq!(desk.json(0, &["show", &second])["state"], "unknown");
    slow.reports();
    assert_eq!(desk.json(0, &["show", &second])["state"], "done");
}

#[test]
fn one_that_goes_on_in_the_background_is_unknown() {
    let desk = with_remote();
    let push = || desk.call("Bash", json!({"command": PUSH, "run_in_background": true}));
    desk.pawl(&["approve", &push().waits()]).exits(0);
    push().passes().reports();
    assert_eq!(desk.states(), ["unknown"]);
}

#[test]
fn a_denial_and_an_edit_reach_the_model() {
    let desk = with_remote();
    desk.pawl(&["deny", &desk.shell(PUSH).waits(), "--why", "not yet"]).exits(0);
    assert_has(desk.shell(PUSH).is_denied(), "not yet");

    let (forced, edited) = ("git push -f origin main", "git push origin main:review");
    desk.pawl(&["approve", &desk.shell(forced).waits(), "--args", &json!({"command": edited}).to_string()]).exits(0);
    assert_has(desk.shell(forced).is_denied(), edited);
    desk.shell(edited).passes().reports();
    desk.shell(edited).waits();
}

#[test]
fn a_write_outside_is_approved_for_its_text_alone_and_can_be_undone() {
    let desk = Desk::new();
    desk.put("../notes.txt", "mine");
    let id = desk.write("../notes.txt", "the agent's").waits();
    desk.pawl(&["show", &id]).exits(0).says("the agent's");
    desk.pawl(&["approve", &id]).exits(0);
    assert_ne!(desk.write("../notes.txt", "something else").waits(), id);
    desk.write("../notes.txt", "the agent's").passes().acts().reports();
    desk.pawl(&["undo", &id]).exits(0);
    assert_eq!(desk.read("../notes.txt").unwrap(), "mine");

    desk.sh("ln -s ../notes.txt link");
    desk.write("link", "through a link").waits();
    assert_has(desk.write(".git/hooks/pre-commit", "code").is_denied(), "Git runs");
}

#[test]
fn a_read_of_credentials_waits_each_time() {
    let desk = Desk::new();
    let read = || desk.call("Read", json!({"file_path": desk.folder.path("home/.aws/credentials")}));
    desk.pawl(&["approve", &read().waits()]).exits(0);
    read().passes().reports();
    read().waits();
    assert_eq!(desk.states(), ["done", "proposed"]);
    desk.pawl(&["undo", "--run", RUN]).exits(0);
}

#[test]
fn the_agent_cannot_decide_for_pawl_or_switch_it_off() {
    let desk = Desk::new();
    for command in [
        "pawl approve abc",
        "pawl trust",
        "rm -r ~/.local/state/pawl",
        "echo > pawl.toml",
        "echo {} > .claude/settings.json",
    ] {
        assert_has(desk.shell(command).is_denied(), "pawl: refused");
    }
    for path in ["pawl.toml", "src/pawl.toml", "../.claude/settings.json"] {
        assert_has(desk.write(path, "").is_denied(), "pawl: refused");
    }
    assert_eq!(desk.json(0, &["list", "--state", "refused"]).as_array().unwrap().len(), 8);
}

#[test]
fn pawl_itself_never_runs_an_agents_command() {
    let desk = Desk::new();
    desk.runs("echo x >> log");
    desk.pawl(&["repeat", desk.json(0, &["list"])[0]["id"].as_str().unwrap()]).exits(1).says("Ask the agent");
    assert_eq!((desk.read("log").unwrap(), desk.states().len()), ("x\n".to_owned(), 1));
}

#[test]
fn hooks_that_are_installed_twice_make_one_action() {
    let desk = with_remote();
    desk.pawl(&["approve", &desk.shell(PUSH).waits()]).exits(0);
    let push = desk.shell(PUSH).passes();
    desk.runs("touch meanwhile");
    let mut of_user = desk.hook_command();
    of_user.arg("--user");
    assert_eq!(push.ask_through(of_user).exits(0).all(), "");
    push.reports();
    assert_eq!(desk.states(), ["done", "done"]);
}

#[test]
fn an_edit_of_several_files_meets_the_rules_of_each() {
    let rule = |path: &str, then: &str| {
        format!("[[rules]]\ntools = ['agent_write']\nwhen = 'args.path == \"{path}\"'\n{then}\n")
    };
    let leaves_to = |path: &str, who: &str| rule(path, &format!("then = 'propose'\napprovers = ['{who}']"));
    let desk = Desk::new();
    let configure = |more: &str| {
        desk.put("pawl.toml", &(leaves_to("prices", "finance") + &leaves_to("terms", "legal") + more));
        desk.pawl(&["trust"]).exits(0);
    };
    let edit = |paths: [&str; 3]| {
        let files = paths.map(|path| format!("*** Add File: {path}\n+text\n")).concat();
        let mut codex = desk.command(env!("CARGO_BIN_EXE_pawl"));
        codex.args(["hook", "codex"]);
        let patch = json!({"command": format!("*** Begin Patch\n{files}*** End Patch")});
        desk.call("apply_patch", patch).ask_through(codex).exits(0).says("pawl: proposed");
        desk.json(0, &["list"])[0].clone()
    };
    configure("");
    for paths in [["prices", "terms", "notes"], ["notes", "terms", "prices"]] {
        let needs = json!([{"approvals": 1, "from": ["finance"]}, {"approvals": 1, "from": ["legal"]}]);
        assert_eq!(edit(paths)["needs"], needs);
    }
    let waiting = edit(["prices", "notes", "plans"]);
    assert_eq!(waiting["needs"], json!([{"approvals": 1, "from": ["finance"]}]));
    // A rule that is newer than the proposal sees every path too.
    configure(&leaves_to("plans", "board"));
    desk.pawl(&["approve", waiting["id"].as_str().unwrap()]).exits(1).says("board");
}

#[test]
fn a_refused_edit_of_several_files_is_checked_again_by_each_path() {
    let desk = Desk::new();
    let deny = |path: &str| {
        desk.put(
            "pawl.toml",
            &format!("[[rules]]\ntools = ['agent_write']\nwhen = 'args.path == \"{path}\"'\nthen = 'deny'"),
        );
        desk.pawl(&["trust"]).exits(0);
    };
    deny("terms");
    let files = ["notes", "terms", "prices"].map(|path| format!("*** Add File: {path}\n+text\n")).concat();
    let mut codex = desk.command(env!("CARGO_BIN_EXE_pawl"));
    codex.args(["hook", "codex"]);
    desk.call("apply_patch", json!({"command": format!("*** Begin Patch\n{files}*** End Patch")})).ask_through(codex);
    for (path, changed) in [("notes", 0), ("terms", 0), ("prices", 0), ("plans", 1)] {
        deny(path);
        let report = desk.pawl(&["check", "--against", "1h", "--json"]).json();
        assert_eq!((&report["checked"], report["changed"].as_array().unwrap().len()), (&json!(1), changed), "{path}");
    }
}
