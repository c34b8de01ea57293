//! Which of a provider's failures are worth another attempt, and after how long.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::limits::provider::{BACKOFF, ERROR_BYTES_MAX, REPLY_BYTES_MAX, RETRY_AFTER_MAX};
use crate::quote::shorten;

const SHORTEN: &str = "Shorten the prompt or the tools' results, or use a model with a longer context.";
/// How the reasons end that providers give for a reply that went wrong.
const FAULTS: [&str; 6] = [
    "error",
    "insufficient_system_resource",
    "malformed_function_call",
    "malformed_response",
    "too_many_tool_calls",
    "unexpected_tool_call",
];

/// One attempt that gave no reply.
pub(super) enum Failure {
    Status {
        status: StatusCode,
        body: Value,
        retry_after: Option<Duration>,
        /// Its name may have any word in it, such as `thinking`, and so is no part of a complaint.
        model: String,
    },
    Unreachable(String),
    Broken(String),
    /// An error of no known kind, in an answer of HTTP 200.
    Reported(String),
    Malformed(String),
    TooLarge,
    /// The prompt did not fit a context of so many tokens.
    TooLong(u64),
}

impl Failure {
    pub(super) fn of_transport(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { Self::Unreachable } else { Self::Broken };
        kind(pawl_http::cause(error))
    }

    pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let body = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
        let retry_after = retry_after(headers, SystemTime::now()).or_else(|| retry_delay(&body));
        Self::Status { status, body, retry_after, model: String::new() }
    }

    /// Names the model that was asked.
    pub(super) fn about(mut self, name: &str) -> Self {
        if let Self::Status { model, .. } = &mut self {
            *model = name.to_lowercase();
        }
        self
    }

    /// A reply that a fault ended, and that no higher limit would mend.
    pub(super) fn of_ending(body: &str) -> Option<Self> {
        let body: Value = serde_json::from_str(body).ok()?;
        let (choice, candidate) = (&body["choices"][0], &body["candidates"][0]);
        let reason = choice["finish_reason"].as_str().or(candidate["finishReason"].as_str()).unwrap_or_default();
        let is_fault = FAULTS.iter().any(|fault| reason.to_lowercase().ends_with(fault));
        if choice["error"].is_object() || is_fault && !choice["error"].is_null() {
            Some(Self::of_error(choice.clone(), Self::Broken))
        } else if is_fault && !body["error"].is_null() {
            Some(Self::of_error(body, Self::Broken))
        } else {
            let more = candidate["finishMessage"].as_str().map(|more| format!(" ({more})")).unwrap_or_default();
            is_fault.then(|| Self::Broken(format!("the reason given is {reason}{more}")))
        }
    }

    /// An answer of HTTP 200 that holds no reply. Gateways and the Responses API report passing faults in that way.
    pub(super) fn of_body(body: &str) -> Self {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let kind = if body["status"] == "failed" { Self::Reported } else { Self::Malformed };
        Self::of_error(body, kind)
    }

    /// Goes by the code of the `error` in `body`, if it has a known one.
    fn of_error(body: Value, otherwise: fn(String) -> Self) -> Self {
        let status = match &body["error"]["code"] {
            code if code == "rate_limit_exceeded" => Some(StatusCode::TOO_MANY_REQUESTS),
            code if code == "server_error" => Some(StatusCode::INTERNAL_SERVER_ERROR),
            code => code.as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok()),
        };
        match status {
            Some(status) => Self::Status { status, body, retry_after: None, model: String::new() },
            None => otherwise(message(&body)),
        }
    }

    /// In lower case, what a server says against the request itself. Local servers give 500 for some of those faults.
    pub(super) fn complaint(&self) -> Option<String> {
        match self {
            Self::Status { status, retry_after: Some(_), .. } if status.is_server_error() => None,
            Self::Status { status, body, model, .. }
                if matches!(status.as_u16(), 400 | 402 | 404 | 413 | 422 | 500) =>
            {
                // A gateway may name the model without its maker or its tag.
                let short = model.rsplit('/').next().unwrap_or_default();
                let names = [model.as_str(), short, short.split(':').next().unwrap_or_default()];
                Some(names.into_iter().fold(message(body).to_lowercase(), |said, name| without(&said, name)))
            }
            _ => None,
        }
    }

    pub(super) fn is_server_error(&self) -> bool {
        matches!(self, Self::Status { status, .. } if status.is_server_error())
    }

    /// Whether the server says that the prompt does not fit the model's context.
    pub(super) fn is_overflow(&self) -> bool {
        let said = self.complaint().unwrap_or_default();
        let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
        has(&["context", "prompt is", "input token count"])
            && has(&["exceed", "longer", "too long", "maximum context"])
            && !has(&["deadline"])
    }

    /// How long to wait before the next attempt, if there should be one.
    pub(super) fn pause(&self, attempts: u32) -> Option<Duration> {
        let backoff = BACKOFF * 2_u32.pow(attempts - 1);
        // Workers that were turned away together should not come back together.
        let backoff = backoff + backoff.mul_f64(f64::from(getrandom::u32().unwrap_or(0) % 250) / 1000.0);
        match self {
            // OpenAI's 429 for an empty account, which no pause cures.
            Self::Status { body, .. } if body["error"]["code"] == "insufficient_quota" => None,
            _ if self.is_overflow() => None,
            // 529 is Anthropic's "overloaded", and the others above 519 come from a proxy in front of the provider.
            Self::Status { status, retry_after, .. } if matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 520..=524 | 529) => {
                Some(retry_after.unwrap_or(backoff)).filter(|pause| *pause <= RETRY_AFTER_MAX)
            }
            Self::Broken(_) => Some(backoff),
            _ => None,
        }
    }

    /// The rest of a sentence that begins with the model's name.
    pub(super) fn describe(&self, attempts: u32, key: &str) -> String {
        let quoted = |text: &str| shorten(text.replace(key, pawl_core::MASK).trim_end_matches('.'), ERROR_BYTES_MAX);
        let times = if attempts > 1 { format!(" after {attempts} attempts") } else { String::new() };
        match self {
            Self::Status { status, body, retry_after, .. } => {
                let advice = match (status.as_u16(), retry_after) {
                    _ if self.is_overflow() => format!(" {SHORTEN}"),
                    (401 | 403, _) => " Check the key.".to_owned(),
                    (300..=399 | 404 | 405, _) => " Check the model's name and `base_url`.".to_owned(),
                    (_, Some(pause)) => format!(" It asks for a pause of {} s.", pause.as_secs()),
                    _ => String::new(),
                };
                format!("answered HTTP {}{times}: {}.{advice}", status.as_u16(), quoted(&message(body)))
            }
            Self::Unreachable(why) => {
                format!("cannot be reached: {}. Check `base_url`, and that the server is running.", quoted(why))
            }
            Self::Broken(why) => format!("broke off its answer{times}: {}.", quoted(why)),
            Self::Reported(why) => format!("reported an error: {}.", quoted(why)),
            Self::TooLarge => {
                format!(
                    "gave an answer of over {REPLY_BYTES_MAX} bytes. Check `base_url`, or lower `max_reply_tokens`."
                )
            }
            Self::TooLong(tokens) => {
                format!("cannot read the whole prompt: its context has {tokens} tokens. {SHORTEN}")
            }
            Self::Malformed(why) => {
                format!(
                    "gave an answer that is not a model's reply: {}. Check the provider and `base_url`.",
                    quoted(why)
                )
            }
        }
    }
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    // A date is by the server's clock, which may differ from this machine's.
    let now = header("date").and_then(|text| httpdate::parse_http_date(text).ok()).unwrap_or(now);
    let date = |text| httpdate::parse_http_date(text).ok().map(|then| then.duration_since(now).unwrap_or_default());
    (header("retry-after-ms").and_then(seconds).map(|thousandfold| thousandfold / 1000))
        .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
}

/// Gemini names its pause in the body, as a `google.rpc.RetryInfo`.
fn retry_delay(body: &Value) -> Option<Duration> {
    let details = body["error"]["details"].as_array()?;
    details.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// Takes out `name` wherever it is not part of a longer word.
fn without(text: &str, name: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut kept, mut from) = (String::new(), 0);
    for (at, _) in text.match_indices(name) {
        let end = at + name.len();
        if !text[..at].ends_with(is_in_word) && !text[end..].starts_with(is_in_word) {
            kept += &text[from..at];
            from = end;
        }
    }
    kept + &text[from..]
}

fn message(body: &Value) -> String {
    let said = [&body["error"]["message"], &body["error"], body].into_iter().find_map(Value::as_str);
    said.map_or_else(|| body.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(name: &'static str, value: &str) -> Option<Duration> {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
        retry_after(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]), now)
    }

    fn status(code: u16, retry_after: Option<Duration>) -> Failure {
        Failure::Status {
            status: StatusCode::from_u16(code).unwrap(),
            body: Value::Null,
            retry_after,
            model: String::new(),
        }
    }

    #[test]
    fn a_pause_is_read_in_every_form() {
        assert_eq!(asked("retry-after", "7"), Some(Duration::from_secs(7)));
        assert_eq!(asked("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        assert_eq!(asked("retry-after", "Sun, 06 Nov 1994 08:49:40 GMT"), Some(Duration::from_secs(3)));
        assert_eq!(asked("retry-after", "Sun, 06 Nov 1994 08:00:00 GMT"), Some(Duration::ZERO));
        for nonsense in ["-1", "soon", "NaN", "1e400"] {
            assert_eq!(asked("retry-after", nonsense), None);
        }
        let ahead = [("date", "Mon, 07 Nov 1994 08:00:00 GMT"), ("retry-after", "Mon, 07 Nov 1994 08:00:05 GMT")];
        let ahead = HeaderMap::from_iter(ahead.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())));
        assert_eq!(retry_after(&ahead, SystemTime::now()), Some(Duration::from_secs(5)));
        let gemini = serde_json::json!({"error": {"details": [{"@type": "other"}, {"retryDelay": "1.5s"}]}});
        assert_eq!(retry_delay(&gemini), Some(Duration::from_millis(1500)));
    }

    #[test]
    fn the_providers_pause_is_kept_to_within_the_bound() {
        assert_eq!(status(429, Some(RETRY_AFTER_MAX)).pause(1), Some(RETRY_AFTER_MAX));
        assert_eq!(status(429, Some(RETRY_AFTER_MAX * 2)).pause(1), None);
        assert!((BACKOFF * 4..BACKOFF * 5).contains(&status(529, None).pause(3).unwrap()));
        assert_eq!(status(400, Some(Duration::ZERO)).pause(1), None);
    }
}
