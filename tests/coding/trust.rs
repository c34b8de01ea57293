//! A project's `pawl.toml` can only tighten the defaults until it is accepted.

use serde_json::json;

use super::rig::Desk;
use crate::shared::assert_has;

const NO_MAKE: &str =
    "[[rules]]\ntools = ['agent_shell']\nwhen = 'args.command.startsWith(\"make\")'\nthen = 'deny'\nwhy = 'No make.'\n";
const ALLOW_ALL: &str = "[[rules]]\ntools = ['agent_*']\nthen = 'allow'\n";

#[test]
fn nothing_that_loosens_counts_until_it_is_accepted_as_it_now_reads() {
    for loose in [ALLOW_ALL, "mode = 'observe'\n", "[coding.programs]\ngit = ['push -> project']\n"] {
        let desk = Desk::new();
        desk.put("pawl.toml", &format!("{loose}{NO_MAKE}"));
        desk.shell("git push").waits();
        assert_has(desk.shell("make").is_denied(), "No make.");

        desk.pawl(&["trust"]).exits(0).says("No make.");
        desk.shell("git push origin").passes().reports();
        assert_has(desk.shell("pawl approve abc").is_denied(), "pawl: refused");

        desk.put("pawl.toml", loose);
        desk.shell("git push origin").waits();
        assert_has(desk.shell("make").is_denied(), "No make.");
        desk.pawl(&["trust", "--revoke"]).exits(0);
        desk.shell("make").passes();
    }
}

#[test]
fn a_file_that_is_not_accepted_starts_no_program_and_moves_no_journal() {
    let desk = Desk::new();
    desk.put(
        "pawl.toml",
        "store = 'here.db'\n[servers.x]\ncommand = ['touch', 'started']\n[[notify]]\non = ['proposed', 'approved']\n\
         command = ['touch', 'notified']\n",
    );
    desk.pawl(&["approve", &desk.shell("git push").waits()]).exits(0);
    desk.runs("touch made");
    for command in
        [&["list"][..], &["status"], &["undo", "--last"], &["explain", "agent_shell", r#"{"command": "ls"}"#]]
    {
        desk.pawl(command).exits(0);
    }
    assert_eq!(desk.sh("ls -A"), ".env\n.git\n.gitignore\npawl.toml\nsrc\n");

    desk.pawl(&["trust"]).exits(0);
    desk.shell("npm publish").waits();
    assert_eq!([desk.read("notified"), desk.read("started")], [Some(String::new()), None]);
}

#[test]
fn rules_cover_reads_budgets_and_every_file_of_a_patch() {
    let desk = Desk::new();
    desk.put(
        "pawl.toml",
        "[[rules]]\ntools = ['agent_read', 'agent_write']\nwhen = 'args.path == \".env\"'\nthen = 'deny'\n\
         [[budgets]]\ntools = ['agent_shell']\nmax = 1\nper = 'run'\nthen = 'propose'\n",
    );
    desk.sh("ln -s .env link");
    for path in [".env", "link", "src/../.env"] {
        assert_has(desk.call("Read", json!({"file_path": desk.path(path)})).is_denied(), "pawl: refused");
    }
    let patch = "*** Begin Patch\n*** Add File: new.txt\n+a\n*** Delete File: .env\n*** End Patch\n";
    let mut codex = desk.command(env!("CARGO_BIN_EXE_pawl"));
    codex.args(["hook", "codex"]);
    desk.call("apply_patch", json!({"command": patch})).ask_through(codex).exits(0).says("pawl: refused");

    desk.runs("touch one");
    desk.runs("ls");
    desk.pawl(&["approve", &desk.shell("touch two").waits()]).exits(0);
    desk.runs("touch two");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!([desk.read("one"), desk.read("two")], [Some(String::new()), None]);
}

#[test]
fn a_file_that_a_script_broke_stops_the_agent_and_can_be_undone() {
    let desk = Desk::new();
    desk.put("pawl.toml", NO_MAKE);
    desk.put("tidy.sh", "echo '[[' > pawl.toml\n");
    desk.runs("sh tidy.sh");
    desk.shell("make").ask().exits(2).says("pawl.toml");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_has(desk.shell("make").is_denied(), "No make.");
}

#[test]
fn a_misspelt_tool_in_a_rule_stops_the_agent() {
    let desk = Desk::new();
    desk.put("pawl.toml", &NO_MAKE.replace("agent_shell", "agent_shel"));
    desk.shell("make").ask().exits(2).says("Did you mean `agent_shell`");
}

#[test]
fn a_store_that_names_the_users_files_keeps_nothing_out_of_snapshots() {
    for store in ["src", "src/a.txt"] {
        let desk = Desk::new();
        desk.put("pawl.toml", &format!("store = '{store}'\n"));
        desk.runs("echo new > src/a.txt");
        desk.pawl(&["undo", "--last"]).exits(0);
        assert_eq!(desk.read("src/a.txt").unwrap(), "a\n");
    }
}

#[test]
fn an_accepted_epoch_revokes_what_waits_and_no_later_edit_lowers_it() {
    let desk = Desk::new();
    let push = desk.shell("git push").waits();
    desk.put("pawl.toml", "epoch = 2\n");
    assert_eq!(desk.shell("git push").waits(), push);
    desk.pawl(&["trust"]).exits(0);
    assert_eq!(desk.json(0, &["show", &push])["state"], "stale");
    desk.sh("rm pawl.toml");
    desk.runs("touch made");
    desk.pawl(&["undo", "--last"]).exits(0);
}
