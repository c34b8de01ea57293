//! What `init` offers beyond the draft: believing reads, rewriting the client's file, the client's folder, the desktop.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Project, tool};
use crate::shared::CommandOutput;

/// Runs a command on a terminal, and types these lines.
const ON_TERMINAL: &str = "
import os, pty, subprocess, sys
ours, theirs = pty.openpty()
os.write(ours, sys.argv[1].encode())
sys.exit(subprocess.run(sys.argv[2:], stdin=theirs, stdout=theirs).returncode)";

fn with_client(file: &str, text: &str) -> Project {
    let (project, mut peek) = (Project::new(), tool("peek"));
    peek["annotations"] = json!({"readOnlyHint": true});
    project.put(file, text.replace("ARGS", &json!(project.offer("shop", &[peek, tool("pay")])).to_string()));
    project
}

const CLIENT: &str = r#"{
  // mine
  "mcpServers": {
    "shop": {"command": "python3", "args": ARGS},
    "off": {"command": "x", "disabled": true}
  }
}"#;

#[test]
fn a_terminal_is_asked_and_only_a_yes_counts() {
    for (typed, tier, is_rewritten) in [("y\n\n", "peek read", false), ("no\nyes\n", "peek irreversible", true)] {
        let project = with_client("client.json", CLIENT);
        let mut python = project.program("python3");
        python.args(["-c", ON_TERMINAL, typed, env!("CARGO_BIN_EXE_pawl"), "init", "--from", "client.json"]);
        CommandOutput::of(&mut python).exits(0);
        assert_eq!(project.tiers(), [tier, "pay irreversible"]);
        assert_eq!(project.text("client.json").contains("\"pawl\""), is_rewritten);
    }
}

#[test]
fn a_clients_file_is_rewritten_and_put_back() {
    let codex = "model = 'x' # mine\n[mcp_servers.shop]\ncommand = 'python3'\nargs = ARGS\n[mcp_servers.shop.env]\nA = 'b'\n\
                 [mcp_servers.off]\ncommand = 'x'\nenabled = false\n";
    for (file, text) in [("app/.cursor/mcp.json", CLIENT), ("app/.codex/config.toml", codex)] {
        let project = with_client("real", text);
        project.put(file, "");
        std::fs::remove_file(project.path(file)).unwrap();
        std::os::unix::fs::symlink(project.path("real"), project.path(file)).unwrap();
        let original = project.text(file);
        let drafted = project.pawl(&["init", "--from", file, "--rewrite", "--accept-reads", "--json"], 0).json();
        let now = project.text("real");
        assert!(["mine", "off", "--config"].iter().all(|kept| now.contains(kept)) && !now.contains("shop"), "{now}");
        let backup = project.path(drafted["backup"].as_str().unwrap());
        assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o077, 0);
        assert_eq!(project.tiers(), ["peek read", "pay irreversible"]);

        project.pawl(&["init", "--restore"], 0);
        assert!(project.text("real") == original && project.text(".pawl/client-backup/replaced") == now);
        project.pawl(&["init", "--restore"], 2).says("no backup");
    }
}

#[test]
fn an_entry_named_pawl_is_not_replaced() {
    let project = with_client("client.json", &CLIENT.replace("\"off\"", "\"pawl\""));
    let original = project.text("client.json");
    project.pawl(&["init", "--from", "client.json", "--rewrite"], 1).says("left as it is").says("Put this in");
    assert_eq!(project.text("client.json"), original);
}

#[test]
fn a_users_own_server_starts_where_the_client_works() {
    let project = with_client("home/.cursor/mcp.json", CLIENT);
    project.pawl(&["init", "--from", "home/.cursor/mcp.json"], 0);
    project.put("app/a", "");
    let mut gateway = project.command(&["mcp", "--config", project.root().to_str().unwrap()]);
    CommandOutput::of(gateway.current_dir(project.path("app")).stdin(std::process::Stdio::null())).exits(0);
    project.pawl(&["check"], 0);
    assert_eq!(project.seen("shop")["cwd"], json!(project.path("app")));
}

#[cfg(target_os = "linux")]
#[test]
fn the_drafted_notification_shows_an_agents_text_as_text() {
    let project = with_client("client.json", CLIENT);
    project.pawl(&["init", "--from", "client.json"], 0);
    project.edit("pawl.toml", "[tools.pay]", "[tools.pay]\nask = '{{args.id}}'");
    project.put(
        "bin/notify-send",
        "#!/bin/sh\nprintf '%s\\n' \"$XDG_RUNTIME_DIR\" \"$@\" > shown.new; mv shown.new shown\n",
    );
    std::fs::set_permissions(project.path("bin/notify-send"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let variables = [("PATH", &*path), ("XDG_RUNTIME_DIR", "bus")];
    project.pawl_with(&variables, &["call", "pay", &json!({"id": "-u <a href=x>&\\074"}).to_string()]).exits(3);
    let mut gateway = project.command(&["mcp"]);
    let mut gateway = gateway.envs(variables).stdin(std::process::Stdio::piped()).spawn().unwrap();
    crate::shared::until(|| project.has("shown"));
    gateway.wait().unwrap();
    let shown = project.text("shown");
    assert!(shown.starts_with("bus\n") && shown.contains("\n--\nPawl: proposed"), "{shown}");
    assert!(shown.ends_with("\n-u &lt;a href=x&gt;&amp;\\\\074\n"), "{shown}");
}

#[test]
fn a_draft_for_one_project_leaves_the_servers_of_the_others() {
    let project = with_client("args.json", "ARGS");
    project.put("app/README.md", "");
    let server = json!({"command": "python3", "args": serde_json::from_str::<serde_json::Value>(&project.text("args.json")).unwrap()});
    let (app, users) = (project.path("app").canonicalize().unwrap(), json!({"db": server, "notes": server}));
    let app = app.to_str().unwrap();
    let own = json!({"mcpServers": {"db": server, "pay": server}});
    project.put(".claude.json", json!({"mcpServers": users, "projects": {app: own}}).to_string());
    project.pawl(&["init", "--from", ".claude.json", "--project", app, "--rewrite"], 0);
    let now: serde_json::Value = serde_json::from_str(&project.text(".claude.json")).unwrap();
    assert_eq!(now["mcpServers"], users);
    assert_eq!(Vec::from_iter(now["projects"][app]["mcpServers"].as_object().unwrap().keys()), ["pawl"]);
    assert_eq!(now["projects"][app]["disabledMcpServers"], json!(["notes", "db"]));
}

#[test]
fn a_file_is_not_rewritten_while_a_server_does_not_start() {
    let project = with_client("client.json", &CLIENT.replace(r#""x", "disabled": true"#, r#""false""#));
    let original = project.text("client.json");
    project.pawl(&["init", "--from", "client.json", "--rewrite"], 1).says("a server did not start");
    assert_eq!(project.text("client.json"), original);
}
