//! How a preset is named and overridden. `tests/presets` holds each against its real server.

use serde_json::json;

use super::{Project, tool, tool_taking};

#[test]
fn every_preset_loads_and_is_in_the_manual() {
    let manual = include_str!("../../docs/reference/presets.md");
    let project = Project::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/crates/pawl-config/src/presets")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let Some(name) = name.strip_suffix(".toml") else { continue };
        project.put("pawl.toml", project.server("shop", &[tool("pay")]) + &format!("preset = '{name}'\nprefix = 'a_'"));
        assert_eq!(project.tiers(), ["a_pay irreversible"]);
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
    project.edit("pawl.toml", "preset = '", "preset = 'x");
    project.pawl(&["check"], 2).says("pawl.toml:3: There is no preset");
}

#[test]
fn the_file_overrides_its_preset() {
    let project = Project::new();
    let server = project.server("db", &[tool_taking("query", &["sql"])]) + "preset = 'postgres'\n";
    for (settings, of_select, of_delete) in [
        ("", "allow read", "propose irreversible"),
        ("[tools.query]\nask = 'Run {{args.sql}}?'", "allow read", "propose irreversible"),
        ("[tools.query]\ntier = 'external'", "propose external", "propose external"),
        (
            "[[tools.query.cases]]\nwhen = 'args.sql.contains(\"select\")'",
            "propose irreversible",
            "propose irreversible",
        ),
        ("[tools.query]\nallow_when = 'args.sql.endsWith(\"scratch\")'", "allow read", "allow irreversible"),
    ] {
        project.put("pawl.toml", server.clone() + settings);
        let said = ["select 1", "delete from scratch"].map(|sql| project.explained("query", json!({"sql": sql})));
        assert_eq!(said, [of_select, of_delete], "{settings}");
    }
}

#[test]
fn a_preset_does_not_speak_for_another_servers_tool() {
    let project = Project::new();
    let db = project.server("db", &[tool("describe_table")]) + "preset = 'sqlite'\n";
    project.put("pawl.toml", db + &project.server("shop", &[tool("list_tables"), tool("append_insight")]));
    assert_eq!(project.tiers(), ["describe_table read", "list_tables irreversible", "append_insight irreversible"]);
    project.pawl(&["call", "list_tables", "{}"], 3);
    project.pawl(&["call", "append_insight", "{}"], 3);
    assert_eq!(project.calls("shop"), 0);
}

#[test]
fn a_server_whose_files_are_elsewhere_gets_no_snapshots_and_no_judge() {
    let project = Project::new();
    let tools = [tool_taking("write_file", &["path", "content"]), tool_taking("start_process", &["command"])];
    let server = project.server("pc", &tools) + "preset = 'desktop-commander'\ncwd = 'work'\n";
    project.put("work/a", "");
    for (more, expected) in
        [("", ["allow reversible", "allow read"]), ("snapshots = false", ["propose irreversible"; 2])]
    {
        project.put("pawl.toml", server.clone() + more);
        let write = project.explained("write_file", json!({"path": "a", "content": "x"}));
        assert_eq!([write, project.explained("start_process", json!({"command": "ls"}))], expected);
    }
}

#[test]
fn a_terminal_in_pawls_own_folder_is_kept_from_its_files() {
    let project = Project::new();
    // A project that holds the home folder would be too wide.
    let server = project.server("pc", &[tool_taking("run", &["command"])]) + "env.HOME = '/nowhere'\n";
    project.put("pawl.toml", format!("env_file = 'keys'\n{server}[tools.run]\nshell = 'args.command'"));
    project.put("keys", "A=b");
    for (command, decision) in [
        (json!("touch a"), "allow"),
        (json!("cat keys"), "propose"),
        (json!("git clean -fdx"), "propose"),
        (json!("mv keys b"), "deny"),
        (json!(["ls"]), "propose"),
    ] {
        let said = project.explained("run", json!({"command": command}));
        assert!(said.starts_with(decision), "{command}: {said}");
    }
}
