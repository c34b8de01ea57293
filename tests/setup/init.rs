use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Project, tool};

const FROM: [&str; 4] = ["init", "--from", "client.json", "--json"];

fn entry(project: &Project, server: &str, tools: &[Value]) -> Value {
    json!({"command": "python3", "args": project.offer(server, tools)})
}

#[test]
fn the_plain_draft_works_as_it_is() {
    let project = Project::new();
    project.pawl(&["init"], 0);
    assert_eq!(project.pawl(&["check", "--json"], 0).json()["warnings"], json!([]));
    project.pawl(&["call", "files_create", r#"{"path": "a.txt", "content": "x"}"#], 0);
    assert_eq!(project.text("work/a.txt"), "x");
}

#[test]
fn the_example_runs_outside_the_checkout() {
    let project = Project::new();
    project.pawl(&["init", "--example", "--config", "new/try"], 0);
    assert_eq!(project.pawl(&["run", "new/try", "--json"], 0).json()["outcome"], "applied");
    assert!(project.text("new/try/work/report.json").contains("accepted"));
    let shipped = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/everyday")).unwrap();
    for name in shipped.map(|file| file.unwrap().file_name().into_string().unwrap()) {
        assert!(project.has(&format!("new/try/{name}")), "{name}");
    }
}

#[test]
fn nothing_is_overwritten_or_left_half_made() {
    let project = Project::new();
    project.put("work/manifest.json", "mine");
    assert!(project.pawl(&["init", "--example"], 2).err.contains("manifest.json"));
    assert!(!project.has("pawl.toml") && !project.has("agent.toml"));
    assert_eq!(project.text("work/manifest.json"), "mine");

    let mut shop = entry(&project, "shop", &[]);
    shop["env"] = json!({"TOKEN": "hunter22"});
    project.put("client.json", json!({"mcpServers": {"shop": shop}}).to_string());
    project.put(".env", "MINE=1");
    project.pawl(&FROM, 0);
    assert!(project.text(".env") == "MINE=1" && project.text(".env.pawl").contains("hunter22"));

    project.put("pawl.toml", "# mine");
    for command in [&["init"][..], &FROM] {
        assert!(project.pawl(command, 2).err.contains("overwrites nothing"));
    }
    assert!(project.text("pawl.toml") == "# mine" && !project.has(".env.pawl2"));
}

#[test]
fn a_server_is_started_as_its_client_did_with_its_secrets_moved() {
    let project = Project::new();
    let awkward = "it's a \"secret\" # with ${no variable}\\n\nand $lines ";
    let extra = ["--api-key", "key-in-argument", "two words", "${OWN}", "C:\\dir", "${env:FROM_THE_SHELL}", ""];
    let args = [project.offer("shop", &[tool("pay")]), extra.map(String::from).into()].concat();
    let env = json!({"TOKEN": awkward, "OWN": "own-secret", "PORT": 8080, "LOG_LEVEL": "warning", "UNSET": null});
    project.put(
        "client.json",
        json!({"mcpServers": {"my shop": {"command": "python3", "args": args, "env": env}}}).to_string(),
    );
    let drafted = project.pawl(&FROM, 0);
    let config = project.path("pawl.toml");
    assert_eq!(drafted.json()["entry"]["mcpServers"]["pawl"]["args"], json!(["mcp", "--config", config]));
    let shown = project.text("pawl.toml") + &drafted.out;
    assert!(["key-in-argument", "own-secret", "$lines"].iter().all(|secret| !shown.contains(secret)), "{shown}");
    assert_eq!(project.path(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    project.put("shop.seen", "");
    project.pawl(&["check"], 0);
    let seen = project.seen("shop");
    assert_eq!(
        seen["args"],
        json!(["--api-key", "key-in-argument", "two words", "${OWN}", "C:\\dir", "shell value", ""])
    );
    let names = ["TOKEN", "OWN", "PORT", "LOG_LEVEL", "UNSET", "FROM_THE_SHELL"];
    assert_eq!(
        json!(names.map(|name| &seen["env"][name])),
        json!([awkward, "own-secret", "8080", "warning", null, null])
    );
}

#[test]
fn a_server_with_a_url_gets_its_headers_as_before() {
    let project = Project::new();
    let mut server = Command::new("python3");
    server.args(project.offer("shop", &[tool("pay")])).arg("--http").stdin(Stdio::piped()).stdout(Stdio::piped());
    let (mut server, mut port) = (server.spawn().unwrap(), String::new());
    BufReader::new(server.stdout.take().unwrap()).read_line(&mut port).unwrap();
    let url = format!("http://127.0.0.1:{}/mcp?key=in-the-query", port.trim());
    let shop = json!({"type": "http", "url": url, "headers": {"Authorization": "Bearer in-the-header"}});
    project.put("client.json", json!({"servers": {"shop": shop}}).to_string());
    project.pawl(&FROM, 0);
    assert!(!project.text("pawl.toml").contains("in-the-"));
    project.put("shop.seen", "");
    assert_eq!(project.tiers(), ["pay irreversible"]);
    assert_eq!(project.seen("shop"), json!({"path": "/mcp?key=in-the-query", "authorization": "Bearer in-the-header"}));
    server.wait().unwrap();
}

#[test]
fn the_common_clients_files_read_alike() {
    for shape in [
        r#"{"mcpServers": {"shop": ENTRY}}"#,
        "\u{feff}// mine\r\n{\r\n\t\"servers\": { /* one */ \"shop\": ENTRY, },\r\n\t\"inputs\": [],\r\n}\r\n",
        r#"{"editor.tabSize": 2, "mcp": {"servers": {"shop": ENTRY}}}"#,
        r#"{"context_servers": {"shop": ENTRY}}"#,
        r#"{"mcpServers": {}, "projects": {"FOLDER": {"mcpServers": {"shop": ENTRY}}, "/other": {"mcpServers": {"x": 1}}}}"#,
        r#"{"mcpServers": {"shop": {"command": "replaced"}, "shop": ENTRY}}"#,
        r#"{"mcpServers": {"shop": {"command": "python3 LINE"}}}"#,
        r#"{"shop": ENTRY}"#,
    ] {
        let project = Project::new();
        let shop = entry(&project, "shop", &[tool("pay")]);
        let line = format!("'{}' shop.json", super::SERVER);
        let text = shape.replace("FOLDER", project.root().to_str().unwrap()).replace("LINE", &line);
        project.put("client.json", text.replace("ENTRY", &shop.to_string()));
        project.pawl(&FROM, 0);
        assert_eq!(project.tiers(), ["pay irreversible"], "{shape}");
    }
}

#[test]
fn a_projects_placeholders_and_folder_are_kept() {
    let project = Project::new();
    let args = [project.offer("shop", &[]), vec!["${workspaceFolder}/data".to_owned()]].concat();
    let shop = json!({"command": "python3", "args": args, "env": {"TOKEN": "${input:shop-token}"}, "envFile": "${workspaceFolder}/.env"});
    project.put("project/.vscode/mcp.json", json!({"servers": {"shop": shop}}).to_string());
    project.put("project/.env", "OTHER_KEY=from-the-project");
    let drafted = project.pawl(&["init", "--from", "project/.vscode/mcp.json"], 1);
    assert!(drafted.out.contains("\"servers\"") && drafted.out.contains("SHOP_TOKEN"), "{}", drafted.out);
    project.put(".env", project.text(".env").replace("# SHOP_TOKEN=", "SHOP_TOKEN=typed"));
    project.pawl(&["check"], 0);
    let (seen, checkout) = (project.seen("shop"), project.path("project"));
    assert_eq!(json!([seen["cwd"], seen["args"][0]]), json!([checkout, checkout.join("data")]));
    assert_eq!(json!([seen["env"]["TOKEN"], seen["env"]["OTHER_KEY"]]), json!(["typed", "from-the-project"]));
}

#[test]
fn an_unknown_tool_stays_irreversible_whatever_its_server_says() {
    let project = Project::new();
    let (mut peek, odd) = (tool("peek"), tool("a.b\"]\ntier = \"read\""));
    peek["annotations"] = json!({"readOnlyHint": true});
    peek["description"] = json!("Looks\r[tools.x]\u{0}\u{7f}\ntier = \"read\"");
    project.put(
        "client.json",
        json!({"mcpServers": {"shop": entry(&project, "shop", &[peek, odd, tool("read_file")])}}).to_string(),
    );
    project.pawl(&FROM, 0);
    assert_eq!(
        project.tiers(),
        ["peek irreversible", "a.b\"]\ntier = \"read\" irreversible", "read_file irreversible"]
    );
    assert!(project.text("pawl.toml").contains("# Suggestion: tier = \"read\", if you believe the server"));
}

#[test]
fn collisions_and_what_is_switched_off_or_down_are_carried_over() {
    let project = Project::new();
    let mut second = entry(&project, "second", &[tool("pay"), tool("wipe")]);
    second["disabledTools"] = json!(["wipe"]);
    let others = r#""off": {"command": "x", "disabled": true}, "old": {"type": "ws", "url": "ws://127.0.0.1:1/ws"},
        "pawl": {"command": "/bin/pawl", "args": ["mcp"]}, "down": {"command": "./absent"}"#;
    let first = entry(&project, "first", &[tool("pay")]);
    project.put("client.json", format!(r#"{{"mcpServers": {{"first": {first}, "second": {second}, {others}}}}}"#));
    let drafted = project.pawl(&[&FROM[..], &["--observe"]].concat(), 1).json();
    let servers = drafted["servers"].as_array().unwrap().iter();
    let servers: Vec<_> = servers.map(|it| json!([it["name"], it["prefix"], it["error"].is_string()])).collect();
    assert_eq!(json!(servers), json!([["first", "", false], ["second", "second_", false], ["down", "", true]]));
    assert_eq!(drafted["notes"].as_array().unwrap().len(), 3);

    project.pawl(&["call", "second_pay", "{}"], 0);
    assert_eq!(project.pawl(&["call", "second_wipe", "{}", "--json"], 1).json()["reason"], "unknown_tool");
    assert!(project.text("second.calls").lines().count() == 1 && !project.has("first.calls"));
}

#[test]
fn a_bad_client_file_gives_its_cause_and_writes_nothing() {
    let project = Project::new();
    assert!(project.pawl(&FROM, 2).err.contains("client.json: There is no such file"));
    for (text, error) in [
        ("", "lists no MCP servers"),
        ("```json\n{}\n```", "Markdown"),
        ("{\"mcpServers\": {}}", "lists no MCP servers"),
        ("{\n\"mcpServers\": {\n\"a\": {", "client.json:3: This is not JSON"),
        (
            "{\"servers\": {\"a\": {\"command\": \"x\",\n\"args\": \"y\"}}}",
            "client.json:2: `args` must be a list of strings",
        ),
        ("{\"servers\": {\"a\": {\"url\": \"example.com\"}}}", "client.json:1: `url` must be"),
        ("{\"servers\": {\"a\": {}}}", "neither a `command` nor a `url`"),
        (&"[".repeat(100_000), "This is not JSON"),
    ] {
        project.put("client.json", text);
        let err = project.pawl(&["init", "--from", "client.json", "--config", "a/b"], 2).err;
        assert!(err.contains(error), "{err}");
        assert!(!project.has("a"));
    }
}
