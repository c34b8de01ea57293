//! `retention` prunes with no command, and forgets nothing that keeps a change from being sent twice.

use std::process::Stdio;

use serde_json::json;

use super::project::{BUDGET, Project, id};
use super::remains::rows;
use crate::shared::{Running, until};

#[test]
fn a_gateway_prunes_what_is_old_and_its_keys_still_replay() {
    let project = Project::new("retention = '1s'", "");
    let paid = project.pay(0, "paid", 1, "4111");
    let waiting = project.call(3, "pay", json!({ "text": "asked", "ask": true }));
    project.recipient.answer_with("/pay", 503);
    let lost = project.pay(4, "lost", 1, "4111");
    project.recipient.recover();
    let written = project.write("letter", "text");
    let _gateway = Running(project.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap());
    until(|| project.show(&written)["args"].is_null() && project.show(&paid)["args"].is_null());

    assert_eq!(project.pay(0, "paid", 1, "4111")["id"], paid["id"]);
    assert_eq!(project.pay(4, "lost", 1, "4111")["id"], lost["id"]);
    project.json(0, &["approve", id(&waiting)]);
    assert_eq!(project.recipient.texts("pay"), ["paid", "lost", "asked"]);
    project.verify();
}

#[test]
fn short_commands_prune_too_but_not_what_a_budget_may_count_again() {
    let project = Project::new("retention = '1s'", BUDGET);
    let paid = project.pay(0, "paid", 60, "4111");
    let round = || rows::<String, String>(&project.database(), "SELECT key, value FROM items WHERE key = 'retention'");
    for _ in 0..3 {
        let last = round();
        until(|| project.pay(0, "paid", 60, "4111")["id"] == paid["id"] && round() != last);
    }
    project.edit("pawl.toml", "sum = 'args.amount'", "sum = 'args.amount + 0'");
    assert_eq!(project.pay(1, "over", 41, "4111")["reason"], "over_budget");

    project.edit("pawl.toml", "per = '24h'", "per = '1s'");
    until(|| project.pay(0, "paid", 60, "4111")["args"].is_null());
    assert_eq!(project.recipient.texts("pay"), ["paid"]);
    project.edit("pawl.toml", "retention = '1s'", "retention = '0s'");
    project.pawl(&["list"]).exits(2).says("longer than zero");
}
