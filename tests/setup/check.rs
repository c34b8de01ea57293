use serde_json::json;

use super::{Project, tool};

#[test]
fn a_sound_set_up_passes_and_makes_no_journal() {
    let project = Project::new();
    project.put("pawl.toml", project.server("shop", &[tool("get"), tool("refund")]) + "[tools.get]\ntier = 'read'");
    let checked = project.pawl(&["check", "--json"], 0).json();
    assert_eq!((&checked["ok"], &checked["tools"]), (&json!(true), &json!(2)));
    assert_eq!(project.tiers(), ["get read", "refund irreversible"]);
    // On a busy machine the server is slow to start, and its tools are then remembered in `servers`.
    let kept = std::fs::read_dir(project.path(".pawl")).into_iter().flatten().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(kept.filter(|name| name != "servers" && name != ".gitignore")), [""; 0]);
}

#[test]
fn an_error_gives_the_file_the_line_and_the_nearest_name() {
    let project = Project::new();
    assert!(project.pawl(&["check"], 2).err.contains("pawl init"));
    let server = project.server("shop", &[tool("refund")]);
    for (rest, error) in [
        ("[tools.refund]\nteir = 'read'", "pawl.toml:4: There is no setting `teir` here. Did you mean `tier`?"),
        ("\n[tools.refnud]", "pawl.toml:4: Nothing offers a tool `refnud`. Did you mean `refund`?"),
        ("\nenv.TOKEN = '${NOT_SET}'", "pawl.toml:4: ${NOT_SET} is not set."),
    ] {
        project.put("pawl.toml", format!("{server}{rest}"));
        let ran = project.pawl(&["check", "--json"], 2);
        assert_eq!(ran.err.matches(error).count(), 1, "{}", ran.err);
        assert_eq!((&ran.json()["ok"], &ran.json()["errors"][0]["line"]), (&json!(false), &json!(4)));
    }
}

#[test]
fn a_deny_rule_with_a_misspelt_name_stops_every_call() {
    let project = Project::new();
    let rules = "[[rules]]\ntools = ['*']\nthen = 'allow'\n[[rules]]\ntools = ['wiep']\nthen = 'deny'";
    project.put("pawl.toml", project.server("shop", &[tool("wipe")]) + rules);
    let ran = project.pawl(&["call", "wipe", "{}"], 2);
    assert!((ran.out + &ran.err).contains("pawl.toml:7: Nothing offers a tool `wiep`. Did you mean `wipe`?"));
    assert!(!project.has("shop.calls"));
}

#[test]
fn a_server_that_is_down_is_named_and_the_others_are_listed() {
    let project = Project::new();
    let down = "[servers.gone]\ncommand = ['./absent']\n[tools.its_tool]\ntier = 'read'";
    project.put("pawl.toml", project.server("shop", &[tool("refund")]) + down);
    let checked = project.pawl(&["check", "--json"], 1);
    assert!(checked.err.contains("server \"gone\""), "{}", checked.err);
    assert_eq!(checked.json()["errors"], json!([]));
    assert_eq!(project.pawl(&["tools", "--json"], 1).json()[0]["name"], "refund");
}

#[test]
fn a_name_that_a_server_which_is_down_might_have_is_warned_of_unless_it_is_pinned() {
    let project = Project::new();
    project.put("pawl.toml", project.server("shop", &[tool("wipe")]));
    project.pawl(&["pin"], 0);
    project
        .put("pawl.toml", "[servers.shop]\ncommand = ['./absent']\n[[rules]]\ntools = ['wipe', 'wiep']\nthen = 'deny'");
    let out = project.pawl(&["check"], 1).out;
    let warning =
        "pawl.toml:4: The name `wiep` cannot be checked while server \"shop\" is unavailable. Did you mean `wipe`?";
    assert!(out.contains(warning) && out.matches("warning").count() == 1, "{out}");
}

#[test]
fn a_tool_of_the_files_own_that_is_unavailable_excuses_no_other_name() {
    let project = Project::new();
    let own = "[files]\nroot = 'absent'\n[tools.a]\ncommand = { run = ['x'], cwd = 'absent' }\n\
               [tools.b]\nhttp.url = '${NOT_SET}'\n[[rules]]\nthen = 'deny'\n";
    project.put("pawl.toml", format!("{own}tools = ['files_delete', 'a', 'b', 'files_dlete', 'bb']"));
    let err = project.pawl(&["check"], 2).err;
    assert!(err.contains("tool `files_dlete`") && err.contains("tool `bb`"), "{err}");
    assert_eq!(err.matches("Nothing offers").count(), 2, "{err}");
}

#[test]
fn agents_are_checked_with_their_schedules_and_tools() {
    let project = Project::new();
    project.pawl(&["init", "--example"], 0);
    project.put("other.toml", "id = 'no agent'");
    assert_eq!(project.pawl(&["check", "--json"], 0).json()["agents"], json!(["everyday", "tidy"]));
    for (rest, words) in [
        ("[reason]\nrules = '[]'\n[schedule]\ncron = 'daily'", "agent.toml:5: "),
        ("tools = ['files_raed']\n[reason]\nrules = '[]'", "Did you mean `files_read`?"),
        ("[reason]\nmodel = 'openai:m'\nmax_rounds = 0", "agent.toml:4: "),
    ] {
        project.put("clerk/agent.toml", format!("id = 'clerk'\n{rest}"));
        for command in [&["check"][..], &["check", "clerk"]] {
            let err = project.pawl(command, 2).err;
            assert!(err.contains(words), "{err}");
        }
        project.pawl(&["check", "tidy.toml"], 0);
    }
    project.put("clerk/agent.toml", "id = 'clerk'\n[reason]\nmodel = 'openai:m'");
    assert!(project.pawl(&["check"], 0).out.contains("Set OPENAI_API_KEY"));
}

#[test]
fn the_store_is_opened_and_nothing_is_revoked() {
    let project = Project::new();
    let server = project.server("shop", &[tool("refund")]);
    project.put("pawl.toml", format!("epoch = 2\n{server}"));
    let proposal = project.pawl(&["call", "refund", "--json"], 3).json();
    for (setting, exit, words) in [
        ("epoch = 3", 0, ""),
        ("epoch = 1", 2, "has seen epoch 2"),
        ("journal_key = 'another'", 2, "another key"),
        ("store = 'shop.json/journal.db'", 2, "is not a folder"),
        ("store = 'shop.json'", 2, "The store cannot be used"),
        ("epoch = 2", 0, ""),
    ] {
        project.put("pawl.toml", format!("{setting}\n{server}"));
        let err = project.pawl(&["check"], exit).err;
        assert!(err.contains(words), "{setting}: {err}");
    }
    assert_eq!(project.pawl(&["show", proposal["id"].as_str().unwrap(), "--json"], 0).json()["state"], "proposed");
}

#[test]
fn a_schema_that_cannot_be_compiled_names_its_server_and_tool() {
    let project = Project::new();
    let broken = json!({"name": "broken", "inputSchema": {"type": "thing"}});
    project.put("pawl.toml", project.server("shop", &[tool("refund"), broken]));
    let err = project.pawl(&["check"], 1).err;
    assert!(err.contains("server \"shop\"") && err.contains("`broken`") && !err.contains("`refund`"), "{err}");
}

#[test]
fn annotations_count_only_where_they_are_trusted() {
    let project = Project::new();
    let mut hinted = tool("peek");
    hinted["annotations"] = json!({"readOnlyHint": true});
    let server = project.server("shop", &[hinted]);
    for (rest, tier) in [("", "peek irreversible"), ("trust_annotations = true", "peek read")] {
        project.put("pawl.toml", format!("{server}{rest}"));
        assert_eq!(project.tiers(), [tier]);
    }
}

#[test]
fn a_servers_words_cannot_act_on_the_terminal() {
    let project = Project::new();
    project.put("pawl.toml", project.server("shop", &[]));
    project.pawl(&["pin"], 0);
    project.offer("shop", &[tool("a\u{1b}[2J\u{202e}\u{9b}b")]);
    for (command, exit) in [("tools", 0), ("check", 1), ("pin", 0)] {
        let ran = project.pawl(&[command], exit);
        let all = ran.out + &ran.err;
        assert!(all.contains(r"a\u{1b}[2J") && !all.contains(['\u{1b}', '\u{202e}', '\u{9b}']), "{all}");
    }
}
