use serde_json::json;

use crate::{Scene, tool};

#[test]
fn a_sound_set_up_passes_and_leaves_nothing_behind() {
    let scene = Scene::new();
    scene.put("pawl.toml", scene.server("shop", &[tool("get"), tool("refund")]) + "[tools.get]\ntier = 'read'");
    let checked = scene.pawl(&["check", "--json"], 0).json();
    assert_eq!((&checked["ok"], &checked["tools"]), (&json!(true), &json!(2)));
    assert_eq!(scene.tiers(), ["get read", "refund irreversible"]);
    assert!(!scene.has(".pawl"));
}

#[test]
fn an_error_gives_the_file_the_line_and_the_nearest_name() {
    let scene = Scene::new();
    assert!(scene.pawl(&["check"], 2).err.contains("pawl init"));
    let server = scene.server("shop", &[tool("refund")]);
    for (rest, error) in [
        ("[tools.refund]\nteir = 'read'", "pawl.toml:4: There is no setting `teir` here. Did you mean `tier`?"),
        ("\n[tools.refnud]", "pawl.toml:4: Nothing offers a tool `refnud`. Did you mean `refund`?"),
        ("\nenv.TOKEN = '${NOT_SET}'", "pawl.toml:4: ${NOT_SET} is not set."),
    ] {
        scene.put("pawl.toml", format!("{server}{rest}"));
        let ran = scene.pawl(&["check", "--json"], 2);
        assert_eq!(ran.err.matches(error).count(), 1, "{}", ran.err);
        assert_eq!((&ran.json()["ok"], &ran.json()["errors"][0]["line"]), (&json!(false), &json!(4)));
    }
}

#[test]
fn a_deny_rule_with_a_misspelt_name_stops_every_call() {
    let scene = Scene::new();
    let rules = "[[rules]]\ntools = ['*']\nthen = 'allow'\n[[rules]]\ntools = ['wiep']\nthen = 'deny'";
    scene.put("pawl.toml", scene.server("shop", &[tool("wipe")]) + rules);
    let ran = scene.pawl(&["call", "wipe", "{}"], 2);
    assert!((ran.out + &ran.err).contains("pawl.toml:7: Nothing offers a tool `wiep`. Did you mean `wipe`?"));
    assert!(!scene.has("shop.calls"));
}

#[test]
fn a_server_that_is_down_is_named_and_the_others_are_listed() {
    let scene = Scene::new();
    let down = "[servers.gone]\ncommand = ['./absent']\n[tools.its_tool]\ntier = 'read'";
    scene.put("pawl.toml", scene.server("shop", &[tool("refund")]) + down);
    let checked = scene.pawl(&["check", "--json"], 1);
    assert!(checked.err.contains("server \"gone\""), "{}", checked.err);
    assert_eq!(checked.json()["errors"], json!([]));
    assert_eq!(scene.pawl(&["tools", "--json"], 1).json()[0]["name"], "refund");
}

#[test]
fn a_schema_that_cannot_be_compiled_names_its_server_and_tool() {
    let scene = Scene::new();
    let broken = json!({"name": "broken", "inputSchema": {"type": "thing"}});
    scene.put("pawl.toml", scene.server("shop", &[tool("refund"), broken]));
    let err = scene.pawl(&["check"], 1).err;
    assert!(err.contains("server \"shop\"") && err.contains("`broken`") && !err.contains("`refund`"), "{err}");
}

#[test]
fn annotations_count_only_where_they_are_trusted() {
    let scene = Scene::new();
    let mut hinted = tool("peek");
    hinted["annotations"] = json!({"readOnlyHint": true});
    let server = scene.server("shop", &[hinted]);
    for (rest, tier) in [("", "peek irreversible"), ("trust_annotations = true", "peek read")] {
        scene.put("pawl.toml", format!("{server}{rest}"));
        assert_eq!(scene.tiers(), [tier]);
    }
}

#[test]
fn a_servers_words_cannot_act_on_the_terminal() {
    let scene = Scene::new();
    scene.put("pawl.toml", scene.server("shop", &[]));
    scene.pawl(&["pin"], 0);
    scene.offer("shop", &[tool("a\u{1b}[2J\u{202e}\u{9b}b")]);
    for (command, exit) in [("tools", 0), ("check", 1), ("pin", 0)] {
        let ran = scene.pawl(&[command], exit);
        let all = ran.out + &ran.err;
        assert!(all.contains(r"a\u{1b}[2J") && !all.contains(['\u{1b}', '\u{202e}', '\u{9b}']), "{all}");
    }
}
