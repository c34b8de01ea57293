//! `[[tools.NAME.cases]]`, and the functions that their conditions use.

use serde_json::{Value, json};

use super::{Project, tool, tool_taking};

fn project(settings: &str) -> Project {
    let project = Project::new();
    let tools = [tool("pay"), tool("look"), tool_taking("sql", &["text"])];
    project.put("pawl.toml", project.server("shop", &tools) + settings);
    project
}

fn call(project: &Project, args: Value, exit: i32) -> Value {
    project.pawl(&["call", "pay", &args.to_string(), "--json"], exit).json()
}

#[test]
fn the_first_case_that_matches_applies_and_a_doubt_waits() {
    let project = project(
        r#"[tools.pay]
        tier = "read"
        [[tools.pay.cases]]
        when = "args.id > 100"
        tier = "external"
        ask = "Pay {{args.id}}?"
        [[tools.pay.cases]]
        when = "args.id > 10"
        tier = "reversible"
        undo = { call = "pay", args = "{'id': args.id + 1000}" }"#,
    );
    project.pawl(&["check"], 0);
    assert!(call(&project, json!({"id": 1}), 0)["id"].is_null());
    assert_eq!(call(&project, json!({"id": 200}), 3)["ask"], "Pay 200?");
    let doubted = call(&project, json!({"id": "many"}), 3);
    assert!(doubted["tier"] == "irreversible" && doubted["why"].as_str().unwrap().contains("cannot be evaluated"));
    assert_eq!(project.calls("shop"), 1);

    let done = call(&project, json!({"id": 20}), 0);
    project.pawl(&["undo", done["id"].as_str().unwrap()], 0);
    assert!(project.calls("shop") == 3 && project.text("shop.calls").contains("1020"));
}

#[test]
fn identity_and_secrets_follow_the_case() {
    let project = project(
        r#"[[tools.pay.cases]]
        when = "args.id == 1"
        allow_when = "true"
        key = "args.id"
        secret = ["card"]
        [[tools.pay.cases]]
        when = "args.id == 2"
        allow_when = "true"
        repeat = "always""#,
    );
    assert!(!call(&project, json!({"id": 1, "card": "4111222233334444"}), 0).to_string().contains("4111"));
    assert_eq!(call(&project, json!({"id": 1, "card": "5111222233334444"}), 1)["reason"], "key_conflict");
    assert!(!call(&project, json!({"id": 3, "card": "6111222233334444"}), 3).to_string().contains("6111"));
    (0..2).for_each(|_| assert_eq!(call(&project, json!({"id": 2}), 0)["replayed"], false));
    assert_eq!(project.calls("shop"), 3);
}

#[test]
fn an_edit_gets_its_new_case_and_a_moved_proposal_is_stale() {
    let project = project(
        r#"[vars]
        small = 10
        [[tools.pay.cases]]
        when = "args.id < vars.small"
        tier = "reversible"
        undo = { call = "pay", args = "{'id': -args.id}" }"#,
    );
    let [first, second] = [50, 60].map(|id| call(&project, json!({"id": id}), 3)["id"].as_str().unwrap().to_owned());
    let edited = project.pawl(&["approve", &first, "--args", r#"{"id": 5}"#, "--json"], 0).json();
    assert_eq!(edited["tier"], "reversible");
    project.pawl(&["undo", edited["id"].as_str().unwrap()], 0);
    project.edit("pawl.toml", "small = 10", "small = 100");
    assert_eq!(project.pawl(&["approve", &second, "--json"], 1).json()["state"], "stale");
    assert!(project.calls("shop") == 2 && project.text("shop.calls").contains("-5"));
}

#[test]
fn pawls_own_reads_may_use_only_a_case_that_reads() {
    let project = project(
        r#"[[tools.sql.cases]]
        when = "sql_only_reads(args.text)"
        tier = "read"
        [[tools.pay.cases]]
        when = "args.id == 1"
        allow_when = "true"
        probe = { call = "sql", args = "{'text': 'select 1'}", found = "true" }
        [[tools.pay.cases]]
        when = "args.id == 2"
        before = { call = "sql", args = "{'text': 'delete from t'}" }"#,
    );
    call(&project, json!({"id": 1}), 0);
    assert!(project.text("shop.calls").starts_with("{'text': 'select 1'}"));
    assert_eq!(call(&project, json!({"id": 2}), 1)["reason"], "before_failed");
    assert!(!project.text("shop.calls").contains("delete"));
}

#[test]
fn a_wrong_case_is_named_with_its_line() {
    for (case, words) in [
        ("tier = 'read'", "when"),
        ("when = 'true'\nteir = 'read'", "Did you mean `tier`"),
        ("when = 'before == 1'", "cannot use `before`"),
        ("when = 'true'\nhidden = true", "`deny` rule"),
        ("when = 'true'\ntier = 'reversible'", "has no `undo`"),
        ("when = 'true'\nundo = { call = 'pya' }", "Nothing offers a tool `pya`"),
        ("when = 'true'\nshell = 'args.id'\ntier = 'read'", "decides its own `tier`"),
    ] {
        project(&format!("[[tools.pay.cases]]\n{case}")).pawl(&["check"], 2).says(words).says("pawl.toml:");
    }
    project("[[tools.pay.cases]]\nwhen = 'args.di == 1'").pawl(&["check"], 0).says("declares no such argument");
}
