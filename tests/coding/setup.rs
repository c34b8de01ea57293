//! `hook install`, `hook uninstall`, and what `check` says of hooks. `pawl-hooks` tests the merging of settings.

use serde_json::json;

use super::rig::Desk;
use crate::shared::assert_has;

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn check_follows_the_hooks_from_their_installation_to_their_removal() {
    let desk = Desk::new();
    desk.pawl(&["check"]).exits(2).says("pawl hook install AGENT");
    desk.pawl(&["hook", "install", "claude"]).exits(0).says("were added").says("If you commit it");
    desk.pawl(&["diff", "--since", "1h"]).exits(0);
    desk.pawl(&["undo", "--last"]).exits(0).says("nothing to undo");
    desk.pawl(&["check"]).exits(0).says("have not fired");

    desk.call("Read", json!({"file_path": "src/a.txt"})).passes();
    let report = desk.json(0, &["check"]);
    assert_eq!(report["hooks"][0]["firing"], true);
    assert_eq!(
        report["hooks"][0]["installed"][0]["program"],
        json!(std::fs::canonicalize(env!("CARGO_BIN_EXE_pawl")).unwrap())
    );

    desk.put(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    desk.pawl(&["check"]).exits(1).says("not working").says("settings.local.json");
    desk.pawl(&["hook", "uninstall", "claude"]).exits(0).says("were removed");
    assert_eq!((desk.read(SETTINGS), &desk.json(0, &["check"])["hooks"][0]["firing"]), (None, &json!(false)));
}

#[test]
fn check_starts_nothing_from_a_file_that_is_not_accepted() {
    let file = "[servers.x]\ncommand = ['touch', 'started']\n";
    let ways_to_have_hooks: [&dyn Fn(&Desk); 3] = [
        &|desk| _ = desk.pawl(&["hook", "install", "claude"]).exits(0).says("pawl trust"),
        &|desk| _ = desk.pawl(&["hook", "install", "claude", "--user"]).exits(0),
        &|desk| desk.runs("touch made"),
    ];
    for add_hooks in ways_to_have_hooks {
        let desk = Desk::new();
        desk.put("pawl.toml", file);
        desk.put("src/pawl.toml", file);
        add_hooks(&desk);
        desk.pawl(&["check"]).exits(1).says("no server or program").says("pawl trust");
        assert_eq!(desk.read("started"), None);

        desk.pawl(&["trust"]).exits(0);
        assert_eq!(desk.json(1, &["check", "--config", "src"])["tools_skipped"], true);
        assert_eq!(desk.json(1, &["check"])["tools_skipped"], false);
        assert_eq!([desk.read("started"), desk.read("src/started")], [Some(String::new()), None]);
    }
}

#[test]
fn the_home_folder_a_large_project_and_broken_settings_are_refused() {
    let desk = Desk::new();
    desk.pawl(&["hook", "install", "claude", "--config", ".."]).exits(2).says("home folder").says("--user");
    assert_eq!(desk.read("../.claude/settings.json"), None);

    desk.put("pawl.toml", "[limits]\nsnapshot_entries_max = 3\n");
    desk.pawl(&["trust"]).exits(0);
    desk.pawl(&["hook", "install", "claude"]).exits(2).says("too large");
    assert_eq!(desk.read(SETTINGS), None);

    let desk = Desk::new();
    desk.put(SETTINGS, "{");
    assert_has(desk.pawl(&["hook", "install", "claude"]).exits(2).err, "not valid JSON");
    assert_eq!(desk.read(SETTINGS).as_deref(), Some("{"));
}
