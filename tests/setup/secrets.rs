//! Plants secrets, has a server echo them, and searches all that Pawl wrote.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::{Scene, tool};

const TOKEN: &str = "planted-token-7f3a";
const CARD: &str = "4111222233334444";

fn bytes_under(path: &Path) -> Vec<u8> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| bytes_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read(path).unwrap(),
    }
}

#[test]
fn no_secret_reaches_the_store_an_error_or_any_output() {
    let scene = Scene::new();
    let shop = json!({"command": "python3", "args": scene.offer("shop", &[tool("pay")]), "env": {"TOKEN": TOKEN}});
    scene.put("client.json", json!({"mcpServers": {"shop": shop}}).to_string());
    let mut all = String::new();
    let mut run = |args: &[&str], exit| {
        let ran = scene.pawl(args, exit);
        all.extend([ran.out.as_str(), &ran.err]);
        ran
    };
    run(&["init", "--from", "client.json"], 0);
    let settings = "[tools.pay]\nsecret = ['card']\nask = 'Pay with {{args.card}}?'\n";
    scene.put("pawl.toml", scene.text("pawl.toml").replace("[tools.pay]\n", settings));

    let call = json!({"id": "o1", "card": CARD}).to_string();
    let proposed = run(&["call", "pay", &call, "--json"], 3).json();
    let (id, run_name) = (proposed["id"].as_str().unwrap(), proposed["run"].as_str().unwrap());
    run(&["show", id], 0);
    run(&["call", "pay", &json!({"card": CARD, "extra": 1}).to_string()], 1);
    run(&["approve", id], 0);
    let looks: [&[&str]; 9] = [
        &["check"],
        &["tools"],
        &["pin"],
        &["list"],
        &["show", id],
        &["runs"],
        &["verify"],
        &["evidence", run_name],
        &["call", "pay", &call],
    ];
    for look in looks {
        run(look, 0);
        run(&[look, &["--json"]].concat(), 0);
    }
    run(&["undo", id], 1);

    let calls = scene.text("shop.calls");
    assert!(calls.lines().count() == 1 && calls.contains(CARD) && calls.contains(TOKEN), "{calls}");
    all += &(scene.text("pawl.toml") + &scene.text("pawl.lock"));
    assert!(all.contains("signing in with [secret]"));
    let stored = String::from_utf8_lossy(&bytes_under(&scene.path(".pawl"))).into_owned();
    assert!(stored.contains("o1"));
    for secret in [TOKEN, CARD] {
        assert!(!all.contains(secret), "{secret} is in:\n{all}");
        assert!(!stored.contains(secret), "{secret} is in the store");
    }
}

#[test]
fn looking_and_denying_need_no_secret_and_a_hidden_tool_cannot_be_called() {
    let scene = Scene::new();
    let rest = "env.TOKEN = '${SHOP_TOKEN}'\n[tools.count]\ntier = 'read'\nhidden = true";
    scene.put("pawl.toml", format!("env_file = '.env'\n{}{rest}", scene.server("shop", &[tool("pay"), tool("count")])));
    scene.put(".env", format!("SHOP_TOKEN={TOKEN}"));
    assert_eq!(scene.pawl(&["call", "count", "{}", "--json"], 1).json()["reason"], "unknown_tool");
    let id = scene.pawl(&["call", "pay", "{}", "--json"], 3).json()["id"].as_str().unwrap().to_owned();
    fs::remove_file(scene.path(".env")).unwrap();
    assert_eq!(scene.pawl(&["list", "--json"], 0).json()[0]["state"], "proposed");
    assert_eq!(scene.pawl(&["deny", &id, "--json"], 0).json()["state"], "denied");
    assert!(!scene.has("shop.calls"));
}
