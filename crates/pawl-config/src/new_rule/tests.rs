use pawl_core::{Expr, Json, Policy, Scope, ToolPolicy};

use super::NewRule;

fn shell(command: &str) -> Json {
    Json::object([("command", command.into())])
}

fn covers(rule: &NewRule, args: &Json) -> bool {
    let when = Expr::compile(rule.when.as_deref().unwrap()).unwrap();
    when.holds(&Scope::of_call(args, "", None)).unwrap_or(false)
}

#[test]
fn a_command_s_rule_covers_its_subcommand_or_else_only_itself() {
    for (approved, also, not) in [
        ("git push origin main", "git push -u origin next", "git push --force"),
        ("git push", "git push 2>&1", "git push && rm -rf ~/x"),
        ("git push", "git push origin", "git clean -fdx"),
        ("gh pr create --title 'a b'", "gh pr create --title=c", "gh pr merge"),
        ("docker compose up -d", "docker compose up web", "docker compose down"),
        ("rm -rf ../x", "rm -rf ../x", "rm -rf ../y"),
        ("sudo apt install a", "sudo apt install a", "sudo apt install b"),
        ("npm exec a", "npm exec a", "npm exec b"),
        ("git -C .. push", "git -C .. push", "git -C .. clean"),
        ("echo \"it's\" \\\n\u{202e} && git push", "echo \"it's\" \\\n\u{202e} && git push", "git push"),
    ] {
        let rule = NewRule::for_call(&Policy::default(), "agent_shell", &shell(approved), None).unwrap();
        assert_eq!([approved, also, not].map(|line| covers(&rule, &shell(line))), [true, true, false], "{rule:?}");
    }
    let elsewhere = Json::object([("command", "rm -rf ../x".into()), ("cwd", "/".into())]);
    assert!(!covers(
        &NewRule::for_call(&Policy::default(), "agent_shell", &shell("rm -rf ../x"), None).unwrap(),
        &elsewhere
    ));
}

#[test]
fn a_condition_only_narrows_a_command_and_a_write_covers_its_own_path() {
    let rule = NewRule::for_call(&Policy::default(), "agent_shell", &shell("git push"), Some("false || true")).unwrap();
    assert_eq!(["git push", "rm x"].map(|line| covers(&rule, &shell(line))), [true, false]);
    assert!(NewRule::for_call(&Policy::default(), "agent_shell", &shell("git push"), Some("false) || (true")).is_err());

    let one = Json::object([("path", "/a".into())]);
    let two = Json::object([("path", "/a".into()), ("paths", Json::Array(vec!["/a".into(), "/b".into()]))]);
    let rules = [&one, &two].map(|args| NewRule::for_call(&Policy::default(), "agent_write", args, None).unwrap());
    assert_eq!(rules.map(|rule| [&one, &two].map(|args| covers(&rule, args))), [[true, false], [false, true]]);
    assert!(NewRule::for_call(&Policy::default(), "*", &one, None).is_err());
}

#[test]
fn a_terminal_s_rule_holds_all_that_decides_what_runs() {
    let mut policy = Policy::default();
    let judged = ToolPolicy { shell: Expr::compile("args.line").ok(), ..ToolPolicy::default() };
    policy.tools.insert("judged".into(), judged.into());
    #[rustfmt::skip]
    let calls = [
        ("judged", r#"{"line": "git push"}"#, r#"{"line": "git push origin"}"#, r#"{"line": "rm -rf ~/x"}"#),
        ("run", r#"{"command": "git push"}"#, r#"{"command": "git push", "timeout_ms": 5}"#, r#"{"command": "git push", "shell": "x"}"#),
        ("run", r#"{"command": "git", "args": ["status"]}"#, r#"{"args": ["status"], "command": "git"}"#, r#"{"command": "git", "args": ["push"]}"#),
        ("run", r#"{"command": ["ls"], "env": {"A": 1}}"#, r#"{"command": ["ls"], "env": {"A": 1}}"#, r#"{"command": ["rm"], "env": {"A": 1}}"#),
        ("type", r#"{"pid": 7, "input": "y"}"#, r#"{"pid": 7, "input": "y"}"#, r#"{"pid": 7, "input": "n"}"#),
    ];
    for (tool, approved, also, not) in calls {
        let calls = [approved, also, not].map(|args| Json::parse_lenient(args).unwrap());
        let rule = NewRule::for_call(&policy, tool, &calls[0], None).unwrap();
        assert_eq!(calls.map(|args| covers(&rule, &args)), [true, true, false], "{rule:?}");
    }
}

#[test]
fn a_file_keeps_its_bytes_and_gets_the_rule_once() {
    let rule = NewRule { tool: "pay".into(), when: Some("args.to == \"a\\\\b\"\n".into()) };
    let (table, folder) = (rule.to_toml(), tempfile::tempdir().unwrap());
    let inline = format!("{{ {} }}, ", rule.settings().join(", "));
    let file = folder.path().join("pawl.toml");
    for (before, after) in [
        (None, table.clone()),
        (Some("# mine"), format!("# mine\n\n{table}")),
        (Some("\u{feff}# é\r\n[vars]\r\n"), format!("\u{feff}# é\r\n[vars]\r\n\r\n{}", table.replace('\n', "\r\n"))),
        (Some("\u{feff}# é\r\nrules = [] # none\r\n"), format!("\u{feff}# é\r\nrules = [{inline}] # none\r\n")),
        (
            Some("[[rules]]\ntools = ['a']\nthen = 'deny'\n\n"),
            format!("[[rules]]\ntools = ['a']\nthen = 'deny'\n\n{table}"),
        ),
    ] {
        before.iter().for_each(|text| std::fs::write(&file, text).unwrap());
        assert_eq!([(); 2].map(|()| rule.add_to(&file).unwrap().written.is_some()), [true, false]);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), after);
    }
}

#[test]
fn nothing_is_written_for_a_rule_or_to_a_file_that_is_not_sound() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pawl.toml");
    assert!(NewRule { tool: "pay".into(), when: Some("arg.n < 1".into()) }.add_to(&file).is_err());
    assert!(!file.exists());
    std::fs::write(&file, "mode = ").unwrap();
    assert!(NewRule { tool: "pay".into(), when: None }.add_to(&file).is_err());
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "mode = ");
}
