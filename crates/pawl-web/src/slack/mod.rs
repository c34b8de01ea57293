//! Slack: a message for each notice, kept up to date, and the clicks on its buttons.

mod clicks;
mod delivery;
mod message;

use pawl_config::SlackApi;
use pawl_core::cut;
use pawl_mcp::fetch::{request, send};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::clicks::{ROUTE, receive};
pub(crate) use self::delivery::{deliver, deliver_to_webhook};
use crate::limits::NOTICE_TIMEOUT;

/// Slack answers 200 to most of what it refuses.
#[derive(Deserialize)]
struct Answer {
    ok: bool,
    error: Option<String>,
    channel: Option<String>,
    ts: Option<String>,
}

impl Answer {
    fn or_why(self) -> Result<Self, String> {
        let error = self.error.as_deref().unwrap_or("with an error");
        let advice = match error {
            _ if self.ok => return Ok(self),
            "not_in_channel" | "channel_not_found" => ". Check `channel`, and invite the app to it",
            "invalid_auth" | "not_authed" | "token_revoked" => ". Check `token` in [slack]",
            "missing_scope" => ". Give the app the scope chat:write",
            _ => "",
        };
        Err(format!("Slack answered {}{advice}", cut(error)))
    }
}

/// Returns the body of a successful answer.
async fn post(url: &str, token: Option<&str>, body: &Value) -> Result<Vec<u8>, String> {
    let url = Url::parse(url).map_err(|error| format!("Slack's address is not a URL: {error}"))?;
    let asked = request(Method::POST, &url)?.timeout(NOTICE_TIMEOUT).body(body.to_string());
    let asked = token.into_iter().fold(asked, reqwest::RequestBuilder::bearer_auth);
    let answer = send(asked.header(CONTENT_TYPE, "application/json; charset=utf-8")).await?;
    if !answer.status().is_success() {
        return Err(format!("Slack answered HTTP {}: {}", answer.status(), String::from_utf8_lossy(answer.body())));
    }
    Ok(answer.into_body())
}

async fn call(api: &SlackApi, method: &str, body: &Value) -> Result<Answer, String> {
    let answer = post(&format!("{}/{method}", api.url), Some(&api.token), body).await?;
    serde_json::from_slice(&answer).map_err(|_| "Slack's answer cannot be read. Check `api` in [slack]".into())
}
