//! The limits on what goes to Slack and comes from it. The suite `team` has the rest.

use std::time::UNIX_EPOCH;

use pawl_limits::web::{SLACK_ARGUMENTS_CHARS_MAX, SLACK_BODY_BYTES_MAX, SLACK_SKEW_MAX};
use serde_json::json;

use super::project::{PRINCIPALS, Project, id, until};
use crate::mcp::rig::Server;

const SLACK: &str = r#"
[slack]
token = "token-of-the-app"
signing_secret = "secret-of-the-app"
api = "${RECIPIENT}"

[[notify]]
on = ["proposed"]
slack = { channel = "C1" }
"#;

#[test]
fn a_request_is_bounded_in_size_and_age() {
    let project = Project::new(&format!("{PRINCIPALS}{SLACK}"));
    let (server, skew) = (project.serve(), SLACK_SKEW_MAX.as_secs());
    for (bytes, age, status, words) in [
        (SLACK_BODY_BYTES_MAX, skew / 2, 401, "not signed"),
        (SLACK_BODY_BYTES_MAX + 1, 0, 413, "over 262144 bytes"),
        (1, skew + 1, 401, "too far from this server's clock"),
    ] {
        let time = (UNIX_EPOCH.elapsed().unwrap().as_secs() - age).to_string();
        let answer =
            server.with(&[("x-slack-request-timestamp", &time)], "POST /slack/interactions", &"x".repeat(bytes));
        assert!(answer.status() == status && answer.body.contains(words), "{answer:?}");
    }
}

#[test]
fn only_arguments_that_fit_can_be_approved() {
    let project = Project::new(&format!("{PRINCIPALS}{SLACK}"));
    let (server, room) = (project.serve(), SLACK_ARGUMENTS_CHARS_MAX - r#"to: """#.len());
    for (chars, fits) in [(room, true), (room + 1, false), (100 * room, false)] {
        let action = server.call("bot", "pay", json!({ "to": "é".repeat(chars) }));
        let posted = || {
            let mut all = project.recipient.got("/chat.postMessage").into_iter().map(|message| message.to_string());
            all.find(|message| message.contains(id(&action)))
        };
        until(|| posted().is_some());
        let message = posted().unwrap();
        assert_eq!((message.contains("pawl_approve"), message.contains("pawl_deny")), (fits, true));
        assert!(message.chars().count() < 2 * SLACK_ARGUMENTS_CHARS_MAX);
    }
}

#[test]
fn a_second_person_cannot_approve_in_slack_the_answers_that_it_does_not_show() {
    let shop = Server::stateless();
    let rule = "prefix = 'shop_'\n[[rules]]\ntools = ['shop_pay']\nthen = 'propose'\napprovals = 2";
    let project = Project::new(&format!("{PRINCIPALS}{SLACK}{}{rule}", shop.table("shop")));
    // Each message is posted again and again, as the action is by then.
    project.recipient.answer_with("/chat.postMessage", 500);
    let server = project.serve();
    let offers_approve = |words: [&str; 2]| {
        let posted = || {
            let mut all = project.recipient.got("/chat.postMessage").into_iter().map(|message| message.to_string());
            all.find(|message| words.iter().all(|words| message.contains(words)))
        };
        until(|| posted().is_some());
        assert!(posted().unwrap().contains("pawl_deny"));
        posted().unwrap().contains("pawl_approve")
    };
    // A server that is slow to start has no tools yet.
    until(|| server.get("bot", "/tools").body.contains("shop_pay"));
    let action = server.call("bot", "shop_pay", json!({}));
    assert!(offers_approve(["Waiting for approval", "It needs 2 more"]));
    server.decide("first", "approve", &action, json!({})).ok();
    let schema = json!({"type": "object", "properties": {"iban": {"type": "string"}}, "required": ["iban"]});
    let form = json!({"method": "elicitation/create", "params": {"message": "Where to?", "requestedSchema": schema}});
    let asking = json!({"resultType": "input_required", "inputRequests": {"to": form}, "requestState": "s"});
    std::thread::scope(|scope| {
        scope.spawn(|| shop.serve("tools/call", asking));
        server.decide("second", "approve", &action, json!({})).ok();
    });
    until(|| server.get("first", &format!("/actions/{}", id(&action))).ok()["reason"] == "input_required");
    assert_eq!(server.decide("second", "approve", &action, json!({"args": {"iban": "DE1"}})).ok()["state"], "proposed");
    assert!(!offers_approve(["Approved by second", "approve it in the inbox"]));
    assert_eq!(shop.unexpected("tools/call"), 0);
}
