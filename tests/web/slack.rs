//! The limits on what goes to Slack and comes from it. The suite `team` has the rest.

use std::time::UNIX_EPOCH;

use pawl_limits::web::{SLACK_ARGUMENTS_CHARS_MAX, SLACK_BODY_BYTES_MAX, SLACK_SKEW_MAX};
use serde_json::json;

use super::project::{PRINCIPALS, Project, id, until};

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
