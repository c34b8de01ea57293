//! `pawl explain`.

use serde_json::{Value, json};

use super::rig::Desk;

fn explain(desk: &Desk, tool: &str, args: &Value) -> String {
    let said = desk.json(0, &["explain", tool, &args.to_string()]);
    assert!(said["why"].as_str().is_some_and(|why| why.ends_with('.')), "{said}");
    ["decision", "tier", "rule"].map(|name| said[name].as_str().unwrap_or("-")).join(" ")
}

#[test]
fn it_gives_the_default_policy_with_no_file_and_makes_nothing() {
    let desk = Desk::new();
    let before = desk.sh("find .. | sort");
    for (tool, args, wanted) in [
        ("agent_shell", json!({"command": "git log | head"}), "allow read reads"),
        ("agent_shell", json!({"command": "rm -rf src"}), "allow reversible project"),
        ("agent_shell", json!({"command": "./anything"}), "allow reversible unknown"),
        ("agent_shell", json!({"command": "git push -f"}), "propose irreversible remote"),
        ("agent_shell", json!({"command": "rm x", "cwd": "/srv"}), "propose irreversible outside-path"),
        ("agent_shell", json!({"command": "pawl undo --last"}), "deny irreversible decides"),
        ("agent_shell", json!({"script": "ls"}), "deny irreversible -"),
        ("agent_write", json!({"path": "src/a.txt"}), "allow reversible project"),
        ("agent_write", json!({"path": "~/notes.txt"}), "propose external outside-path"),
        ("agent_read", json!({"path": "~/.ssh/id_rsa"}), "propose read credentials"),
        ("agent_fetch", json!({"url": "https://example.com/"}), "allow read reads"),
    ] {
        assert_eq!(explain(&desk, tool, &args), wanted, "{args}");
    }
    assert_eq!(desk.sh("find .. | sort"), before);
}

#[test]
fn it_names_the_rule_and_counts_the_budget_for_any_tool() {
    let desk = Desk::new();
    desk.put(
        "pawl.toml",
        "[files]\nroot = 'src'\n[[rules]]\ntools = ['files_delete']\nthen = 'deny'\n\
         [[rules]]\ntools = ['files_move']\nthen = 'propose'\n[[budgets]]\ntools = ['files_write']\nmax = 1\nper = '1h'\nthen = 'deny'\n",
    );
    let write = json!({"path": "a.txt", "content": "new"});
    assert_eq!(explain(&desk, "files_write", &write), "allow reversible -");
    assert_eq!(explain(&desk, "files_delete", &json!({"path": "a.txt"})), "deny reversible deny files_delete");
    assert_eq!(
        explain(&desk, "files_move", &json!({"from": "a.txt", "to": "c"})),
        "propose reversible propose files_move"
    );
    assert_eq!(explain(&desk, "files_read", &json!({"path": "a.txt"})), "allow read -");
    assert_eq!(desk.json(0, &["explain", "files_reed"])["reason"], "unknown_tool");
    assert_eq!((desk.read("src/a.txt").unwrap(), desk.path(".pawl").exists()), ("a\n".to_owned(), false));

    desk.pawl(&["call", "files_write", &write.to_string()]).exits(0);
    assert_eq!(desk.json(0, &["explain", "files_write", &write.to_string()])["reason"], "over_budget");
    assert_eq!(desk.json(0, &["list"]).as_array().unwrap().len(), 1);
    assert_eq!(desk.json(0, &["list", "--state", "refused"]), json!([]));
}
