//! Takes a click on Approve or Deny. It decides through the engine, as every other door does.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use pawl_config::SlackApi;
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;

use super::call;
use super::message::{self, APPROVE, DENY};
use crate::app::App;
use crate::limits::{SLACK_ANSWER_WAIT, SLACK_BODY_BYTES_MAX, SLACK_SKEW_MAX};
use crate::principals::unauthorized;
use crate::problem::Problem;
use crate::session::now;

pub(crate) const ROUTE: &str = "/slack/interactions";

/// The parts of a `block_actions` payload that are read.
#[derive(Deserialize)]
struct Click {
    user: Named,
    channel: Named,
    actions: [Button; 1],
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

#[derive(Deserialize)]
struct Button {
    action_id: String,
    value: String,
}

fn is_signed(secret: &str, time: &str, body: &[u8], signature: &str) -> bool {
    let given = signature.strip_prefix("v0=").and_then(|digits| hex::decode(digits).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok();
    let mac = mac.map(|mac| mac.chain_update(format!("v0:{time}:")).chain_update(body));
    mac.zip(given).is_some_and(|(mac, given)| mac.verify_slice(&given).is_ok())
}

pub(crate) async fn receive(State(app): State<Arc<App>>, headers: HeaderMap, body: Body) -> Result<(), Problem> {
    let absent = || Problem::new(StatusCode::NOT_FOUND, "unknown_route", "This server's pawl.toml has no [slack].");
    let slack = app.principals.slack.clone().ok_or_else(absent)?;
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let time = header("x-slack-request-timestamp");
    if !time.parse().is_ok_and(|time| now().as_secs().abs_diff(time) <= SLACK_SKEW_MAX.as_secs()) {
        return Err(unauthorized("The request's time is missing, or too far from this server's clock."));
    }
    let (bytes, _held) = crate::api::read_body(&app.bodies, body, SLACK_BODY_BYTES_MAX).await?;
    if !is_signed(&slack.signing_secret, time, &bytes, header("x-slack-signature")) {
        return Err(unauthorized("The request is not signed with the `signing_secret` in [slack]."));
    }
    let payload = form_urlencoded::parse(&bytes).find(|(name, _)| name == "payload");
    // Slack sends all of the app's interactions here, and shows an error for any that is not acknowledged.
    let click = payload.and_then(|(_, payload)| serde_json::from_str::<Click>(&payload).ok());
    if let Some(click) = click.filter(|click| [APPROVE, DENY].contains(&click.actions[0].action_id.as_str())) {
        // The action may run for longer than Slack waits.
        _ = tokio::time::timeout(SLACK_ANSWER_WAIT, tokio::spawn(answer(app, slack.api, click))).await;
    }
    Ok(())
}

/// A decision shows in the message. Anything else is said to the one who clicked alone.
async fn answer(app: Arc<App>, api: SlackApi, click: Click) {
    let Err(problem) = Box::pin(decide(&app, &click)).await else { return };
    let text = message::plain(problem.why());
    let body = json!({ "channel": click.channel.id, "user": click.user.id, "text": text, "parse": "none" });
    if let Err(why) = call(&api, "chat.postEphemeral", &body).await.and_then(super::Answer::or_why) {
        crate::warn(&format!("a Slack user could not be told {:?}: {why}", problem.why()));
    }
}

async fn decide(app: &App, Click { user, actions: [button], .. }: &Click) -> Result<(), Problem> {
    let (engine, who) = (&app.engine, app.principals.slack_user(&user.id, &app.engine).await?);
    let id = engine.journal.find(&button.value, None).await?;
    if button.action_id == DENY {
        return Ok(engine.actions.deny(&id, &who.name, None).await.map(drop)?);
    }
    let (report, by) = (engine.journal.report(&id).await?, who.approver());
    if report.action.state != pawl_core::State::Proposed {
        return Err(Problem::invalid(message::status(&report)));
    } else if let Some(why) = message::needs_inbox(&report) {
        return Err(Problem::invalid(why));
    }
    let now = engine.actions.approve_saying(&id, by, None, Some("Answered in Slack.".into())).await?;
    if now.action.version == report.action.version {
        return Err(Problem::invalid("You have approved this already. It needs somebody else."));
    }
    Ok(())
}
