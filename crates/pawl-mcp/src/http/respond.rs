//! Turns what is queued for a client into an HTTP response: plain JSON if there is only the answer, else events.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use tokio::time::timeout;

use crate::client::Role;
use crate::gateway::Closes;
use crate::limits::KEEP_ALIVE;
use crate::wire::error::{
    BUSY, Error, HEADER_MISMATCH, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_VERSION,
};
use crate::wire::headers::{EVENT_STREAM, JSON};
use crate::wire::message::{Line, Message};
use crate::wire::queue::Receiver;

/// A request that was turned away before the gateway looked at it.
pub(super) struct Refusal(pub StatusCode, pub Error);

impl Refusal {
    pub(super) fn invalid(status: StatusCode, why: impl AsRef<str>) -> Self {
        Self(status, Error::new(INVALID_REQUEST, why))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(if error.code() == Some(BUSY) { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::BAD_REQUEST }, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        refuse(self.0, "null", self.1)
    }
}

pub(super) fn refuse(status: StatusCode, id: &str, error: Error) -> Response {
    json(status, Line::response(id, &Err(error)).into_string())
}

pub(super) fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(CONTENT_TYPE, JSON)], body.into()).into_response()
}

/// What the client's `Accept` allows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Accepts {
    Json,
    JsonFirst,
    EventsFirst,
}

impl Accepts {
    pub(super) fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        let listed =
            headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','));
        let listed: Vec<_> =
            listed.filter_map(|range| Some(range.split(';').next()?.trim().to_ascii_lowercase())).collect();
        let place = |names: [&str; 3]| listed.iter().position(|range| names.contains(&&**range));
        match (place([JSON, "application/*", "*/*"]), place([EVENT_STREAM, "text/*", "*/*"])) {
            (None, None) if listed.is_empty() => Ok(Self::JsonFirst),
            (None, None) => {
                Err(Refusal::invalid(StatusCode::NOT_ACCEPTABLE, format!("Accept must list {JSON} and {EVENT_STREAM}")))
            }
            (Some(_), None) => Ok(Self::Json),
            (Some(json), Some(events)) if json <= events => Ok(Self::JsonFirst),
            (_, Some(_)) => Ok(Self::EventsFirst),
        }
    }
}

/// Answers a POST. Only a stateless request comes with `closes`, since hanging up is how it is cancelled.
pub(super) async fn respond(mut queued: Receiver<Role>, accepts: Accepts, closes: Option<Closes>) -> Response {
    loop {
        match timeout(KEEP_ALIVE, queued.next()).await {
            Ok(Some((line, role @ Role::Response(_)))) => {
                let status = if closes.is_some() { status_of(&line) } else { StatusCode::OK };
                return match role {
                    _ if accepts == Accepts::EventsFirst && status == StatusCode::OK => {
                        events(drain(Some((line, role)), queued, closes))
                    }
                    Role::Response(hand_overs) if hand_overs.is_empty() => json(status, line.into_string()),
                    _ => json(status, body(stream::iter([(line.into_string(), role)]))),
                };
            }
            Ok(None) if accepts == Accepts::Json => return StatusCode::ACCEPTED.into_response(),
            _ if accepts == Accepts::Json => {}
            first => return events(drain(first.ok().flatten(), queued, closes)),
        }
    }
}

/// The stateless generation gives some errors an HTTP status of their own.
fn status_of(line: &Line) -> StatusCode {
    let Ok(Message::Response { answer: Err(error), .. }) = Message::parse(line.as_str()) else { return StatusCode::OK };
    match error.code() {
        Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

/// Each message as an event, up to the response, with a comment in every long silence.
pub(super) fn drain(
    first: Option<(Line, Role)>,
    queued: Receiver<Role>,
    closes: Option<Closes>,
) -> impl Stream<Item = (String, Role)> {
    stream::unfold((first, Some(queued), closes), async |(first, queued, closes)| {
        let mut queued = queued?;
        let next = if first.is_some() { Ok(first) } else { timeout(KEEP_ALIVE, queued.next()).await };
        let (text, role) = match next {
            Ok(next) => next.map(|(line, role)| (["event: message\ndata: ", line.as_str(), "\n\n"].concat(), role))?,
            Err(_) => (":\n\n".into(), Role::Aside),
        };
        let queued = matches!(role, Role::Aside).then_some(queued);
        Some(((text, role), (None, queued, closes)))
    })
}

pub(super) fn events(events: impl Stream<Item = (String, Role)> + Send + 'static) -> Response {
    let unbuffered = (HeaderName::from_static("x-accel-buffering"), "no");
    ([(CONTENT_TYPE, EVENT_STREAM), (CACHE_CONTROL, "no-cache"), unbuffered], body(events)).into_response()
}

/// A piece counts as written when the connection has taken it and comes back for more.
fn body(pieces: impl Stream<Item = (String, Role)> + Send + 'static) -> Body {
    Body::from_stream(stream::unfold((Box::pin(pieces), Role::Aside), async |(mut pieces, taken)| {
        taken.written();
        let (text, role) = pieces.next().await?;
        Some((Ok::<_, Infallible>(text), (pieces, role)))
    }))
}
