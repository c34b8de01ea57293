//! Sends a request: a change at most once, and not after its deadline.

use std::sync::OnceLock;

use pawl_core::Limits;
use pawl_engine::Trace;
use pawl_engine::{Deadline, Grant, Outcome};
use pawl_http::{Connections, StoppableBody, Versions, cause};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Body, ClientBuilder, Method, Url};
use tower::BoxError;
use tower::util::MapResultLayer;

use super::answer;
use crate::LATE;
use crate::limits::{CONNECT_SHARE_MAX, REDIRECTS_MAX};

pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// A request with every value in its place.
pub(crate) struct Prepared {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<String>,
}

impl Prepared {
    pub(crate) fn new(method: Method, url: Url, headers: HeaderMap) -> Self {
        Self { method, url, headers, body: None }
    }

    pub(crate) fn content_type(&self) -> Option<&str> {
        self.headers.get(CONTENT_TYPE)?.to_str().ok()
    }

    /// Joins the caller's trace, unless a declared header names another.
    pub(crate) fn traced(mut self, trace: Option<&Trace>) -> Self {
        if let Some(trace) = trace.filter(|_| !self.headers.contains_key("traceparent")) {
            for (name, value) in [("traceparent", Some(trace.traceparent())), ("tracestate", trace.state.clone())] {
                if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
                    self.headers.entry(name).or_insert(value);
                }
            }
        }
        self
    }

    /// A declared `Content-Type` goes before `content_type`.
    pub(crate) fn set_body(&mut self, content_type: &str, body: String) {
        if let Ok(value) = HeaderValue::from_str(content_type) {
            self.headers.entry(CONTENT_TYPE).or_insert(value);
        }
        self.body = Some(body);
    }
}

/// What sets a change apart from a read.
pub(crate) struct Change {
    pub(crate) deadline: Deadline,
    pub(crate) idempotency_key: Option<String>,
}

impl From<&Grant> for Change {
    fn from(grant: &Grant) -> Self {
        Self { deadline: grant.deadline().clone(), idempotency_key: grant.idempotent().then(|| grant.id().to_string()) }
    }
}

/// A client for one origin.
pub(crate) struct Client {
    limits: Limits,
    for_reads: OnceLock<Result<Connections, String>>,
}

impl Client {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, for_reads: OnceLock::new() }
    }

    pub(crate) async fn send(&self, prepared: Prepared, change: Option<Change>) -> Outcome {
        let Prepared { method, url, mut headers, body } = prepared;
        // The caller's own key goes before the action's id. It comes from the arguments, so a resend has the same.
        if let Some(Ok(key)) = change.as_ref().and_then(|change| change.idempotency_key.as_deref()).map(str::parse)
            && headers.get(IDEMPOTENCY_KEY).is_none_or(|own| own.as_bytes().trim_ascii().is_empty())
        {
            headers.insert(IDEMPOTENCY_KEY, key);
        }
        // Without this, many servers answer 411.
        if body.as_ref().is_none_or(String::is_empty) && matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        let request = |client: &reqwest::Client| client.request(method.clone(), url.clone()).headers(headers.clone());
        let sent = match change.as_ref().map(|change| change.deadline.clone()) {
            Some(deadline) if deadline.passed() => return Outcome::Unsent(LATE.to_owned()),
            Some(deadline) => match for_change(&url, deadline.clone()) {
                Ok(client) => {
                    let in_time = |body| Body::wrap(StoppableBody::new(body, move |_| !deadline.passed()));
                    request(&client).body(body.map_or_else(|| "".into(), in_time)).send().await
                }
                Err(why) => return Outcome::Unsent(why),
            },
            None => match self.for_reads.get_or_init(|| Connections::new(|| for_reads(&url))) {
                Ok(connections) => {
                    connections.read(|client| request(client).body(body.clone().unwrap_or_default()).send()).await
                }
                Err(why) => return Outcome::Unsent(why.clone()),
            },
        };
        match sent {
            Ok(response) => answer::read(response, change.is_some(), self.limits.message_bytes_max).await,
            Err(error) if error.is_connect() || error.is_builder() => {
                Outcome::Unsent(format!("The server could not be reached: {}. Check the tool's `url`.", cause(error)))
            }
            Err(error) => Outcome::Unknown(format!("The request was sent, and no answer came: {}.", cause(error))),
        }
    }
}

/// A client for one request. A kept connection may have been closed unnoticed, which could not be told from a lost
/// answer, so a change always makes its own.
fn for_change(url: &Url, deadline: Deadline) -> Result<reqwest::Client, String> {
    let builder = builder(url)?.connect_timeout(deadline.remaining().mul_f64(CONNECT_SHARE_MAX));
    // A process that was suspended finds its connection made, and no timer tells it how late it is.
    let in_time = MapResultLayer::new(move |connected: Result<_, BoxError>| match connected {
        Ok(_) if deadline.passed() => Err(BoxError::from("the time ran out while connecting")),
        other => other,
    });
    builder.connector_layer(in_time).pool_max_idle_per_host(0).build().map_err(cause)
}

/// Redirects stay within the origin, since any declared header may hold a credential.
fn for_reads(url: &Url) -> Result<ClientBuilder, String> {
    let origin = url.origin();
    let policy = Policy::custom(move |next| match next.url().origin() == origin {
        true if next.previous().len() <= REDIRECTS_MAX => next.follow(),
        _ => next.stop(),
    });
    Ok(builder(url)?.redirect(policy))
}

fn builder(url: &Url) -> Result<ClientBuilder, String> {
    pawl_http::client(url, Versions::Http1).map_err(|why| why + ".")
}
