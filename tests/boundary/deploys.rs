//! During a rolling deploy, an older process made the proposal and will run it, and a newer one takes the approval.

use pawl_core::Reason::*;
use pawl_core::State::*;

use super::rig::*;

/// The older process, which runs its proposals once they are approved.
async fn older() -> (Project, Process) {
    let (project, pawl) = start("").await;
    let keeper = pawl.clone();
    tokio::spawn(async move { keeper.actions.run_background().await });
    (project, pawl)
}

#[tokio::test]
async fn the_approvers_deny_rule_holds() {
    let (project, old) = older().await;
    let (denied, allowed) =
        (old.send("refund", large()).await.is(Proposed), old.send("refund", small()).await.is(Proposed));
    let new = project.start(&rule("refund", "args.amount > 100", "deny")).await;
    new.approved(&denied).await.because(Stale, DeniedByRule);
    new.approved(&allowed).await.is(Done);
    assert_eq!(project.shop.effects("refund"), [small().to_string()]);
}

#[tokio::test]
async fn the_approvers_rule_for_two_people_holds() {
    let (project, old) = older().await;
    let id = old.send("refund", large()).await.is(Proposed);
    let new = project.start(&format!("{}approvals = 2\n", rule("refund", "true", "propose"))).await;
    assert_eq!(new.approved(&id).await.report(Proposed).action.approvals_missing(), 1);
    old.approved(&id).await.is(Proposed);
    assert_eq!(project.shop.refunds(), 0);
    new.actions.approve(&id, "ben", None).await.is(Done);
    assert_eq!(project.shop.refunds(), 1);
    new.assert_verifies().await;
}

#[tokio::test]
async fn a_newer_process_does_not_run_what_has_too_few_approvals_for_it() {
    let (project, old) = start("").await;
    let id = old.send("refund", large()).await.is(Proposed);
    project.shop.set_down(true);
    old.approved(&id).await.refused(ToolUnavailable);
    old.close().await;
    project.shop.set_down(false);
    let new = project.start(&format!("{}approvals = 2\n", rule("refund", "true", "propose"))).await;
    new.send("refund", large()).await.is(Proposed);
    assert_eq!(project.shop.refunds(), 0);
}

#[tokio::test]
async fn the_approvers_deny_budget_holds_for_approvals_that_come_at_once() {
    let (project, old) = older().await;
    let mut ids = Vec::new();
    for order in 0..4 {
        ids.push(old.send("refund", json!({"id": order.to_string(), "amount": 40})).await.is(Proposed));
    }
    let new = project
        .start("[[budgets]]\ntools = ['refund']\nsum = 'args.amount'\nmax = 100\nper = '1h'\nthen = 'deny'\n")
        .await;
    futures_util::future::join_all(ids[..3].iter().map(|id| new.approved(id))).await;
    new.approved(&ids[3]).await.because(Stale, OverBudget);
    assert_eq!(project.shop.refunds(), 2);
    new.assert_verifies().await;
}

#[tokio::test]
async fn check_says_while_a_running_process_has_another_policy() {
    let project = Project::configured(SERVER);
    let differs = || project.prints(0, &["check"]).contains("differs from this one in: rules.");
    project.put("other.toml", SERVER);
    let gateway = Gateway::start(project.command(&["mcp", "--config", "other.toml"]));
    project.put("pawl.toml", format!("{SERVER}{}", rule("refund", "true", "deny")));
    until(async || differs()).await;
    project.put("pawl.toml", format!("# A comment is no policy.\n{SERVER}"));
    assert!(!project.prints(0, &["check"]).contains("differ"));
    drop(gateway);
    project.put("pawl.toml", format!("{SERVER}{}", rule("refund", "true", "deny")));
    assert!(!differs());
}
