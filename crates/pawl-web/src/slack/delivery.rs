//! Posts a message for a notice, and brings the action's earlier messages up to date.

use pawl_config::SlackApi;
use pawl_engine::outbox::Posted;
use pawl_engine::{Engine, Notice, Report};
use serde_json::{Value, json};

use super::{call, message, post};
use crate::limits::SLACK_ROUNDS_MAX;

async fn report(engine: &Engine, notice: &Notice) -> Result<Report, String> {
    engine.journal.report(&notice.action).await.map_err(|error| error.to_string())
}

/// Slack would fetch a link that an agent wrote, to show a preview of it.
fn for_posting(mut message: Value) -> Value {
    ["mrkdwn", "unfurl_links", "unfurl_media"].into_iter().for_each(|key| message[key] = json!(false));
    message
}

pub(crate) async fn deliver_to_webhook(engine: &Engine, hook: &str, notice: &Notice, url: &str) -> Result<(), String> {
    post(hook, None, &for_posting(message::of(&report(engine, notice).await?, url, false))).await.map(drop)
}

/// Another process may be doing the same for a later notice, and either's request may arrive last. So each looks at the
/// action again after it has written, and writes again if that has moved on.
pub(crate) async fn deliver(
    engine: &Engine,
    (api, channel): (&SlackApi, &str),
    notice: &Notice,
    is_news: bool,
    url: &str,
) -> Result<(), String> {
    let messages = async || engine.outbox.posted(channel, &notice.action).await.map_err(|error| error.to_string());
    let earlier = messages().await?;
    if earlier.is_empty() && !is_news {
        return Ok(());
    }
    let mut written = None;
    if is_news && earlier.iter().all(|posted| posted.notice.version != notice.version) {
        let shown = message::of(&report(engine, notice).await?, url, true);
        let mut body = for_posting(shown.clone());
        body["channel"] = json!(channel);
        let answer = call(api, "chat.postMessage", &body).await?.or_why()?;
        let address = answer.channel.into_iter().chain(answer.ts).collect();
        let posted = Posted { notice: notice.clone(), address };
        engine.outbox.keep_posted(channel, posted).await.map_err(|error| error.to_string())?;
        written = earlier.is_empty().then_some(shown);
    }
    for _ in 0..SLACK_ROUNDS_MAX {
        let now = report(engine, notice).await?;
        let shown = message::of(&now, url, true);
        // Each change of state has a notice of its own.
        let is_overtaken = written.is_none() && !is_news && now.action.state != notice.state && notice.tries == 1;
        if is_overtaken || written.as_ref() == Some(&shown) {
            return Ok(());
        }
        for Posted { address, .. } in messages().await? {
            let mut body = shown.clone();
            (body["channel"], body["ts"]) = (json!(address.first()), json!(address.get(1)));
            let answer = call(api, "chat.update", &body).await?;
            // Somebody has deleted it.
            if answer.error.as_deref() != Some("message_not_found") {
                answer.or_why()?;
            }
        }
        written = Some(shown);
    }
    Err("the action kept changing".into())
}
