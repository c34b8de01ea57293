//! The gateway over Streamable HTTP, for both generations at one endpoint.

mod body;
mod guard;
mod respond;
mod sessions;
mod ticket;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::ALLOW;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router, routing};
use futures_util::StreamExt;
use pawl_engine::{Caller, Conversation};

pub use guard::HostGuard;

use self::respond::{Accepts, Refusal, drain, events, json, refuse, respond};
use self::sessions::Sessions;
use crate::gateway::{ClientTransport, Closes, Gateway, Session, token};
use crate::wire::error::{Error, HEADER_MISMATCH};
use crate::wire::headers::{self, EVENT_STREAM, JSON, SESSION, VERSION, is_type};
use crate::wire::message::{Message, batch};
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, SESSION_VERSIONS, STATELESS_VERSION, VERSION_KEY};
use crate::wire::queue::queue;

/// The gateway at `/mcp`.
///
/// A layer in front must put the [`Caller`] in each request's extensions; without one the answer is 500. Its
/// `connection` is the run of a stateless request, and each session gets one of its own. Put a
/// [`HostGuard`] in front as well, and call [`Gateway::close`] before a graceful shutdown.
pub fn router(gateway: Gateway) -> Router {
    let endpoint = Arc::new(Endpoint { sessions: Sessions::new(gateway.clone()), gateway, bodies: Default::default() });
    Router::new().route("/mcp", routing::post(post).get(get).delete(delete)).with_state(endpoint)
}

struct Endpoint {
    gateway: Gateway,
    sessions: Sessions,
    bodies: pawl_http::BodyLimiter,
}

type Shared = State<Arc<Endpoint>>;

async fn post(
    State(endpoint): Shared,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let headers = &parts.headers;
    // A page can post any other type without the browser asking first.
    if !is_type(headers, JSON) {
        return Err(Refusal::invalid(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("Content-Type must be {JSON}")));
    }
    let accepts = Accepts::of(headers)?;
    let text = body::read(&endpoint.bodies, body, endpoint.gateway.limits()).await?;
    let message = match text {
        Ok(ref text) => match batch(text) {
            None => Message::parse(text),
            Some(Err(fault)) => Err(fault),
            Some(Ok(messages)) => {
                let (session, (outbox, queued)) = (endpoint.sessions.find(headers, &caller).await?, queue());
                let wants_answer = |text: &&str| matches!(Message::parse(text), Ok(Message::Request { .. }) | Err(_));
                let is_answered = messages.iter().any(wants_answer);
                session.receive(Ok(text.clone()), &conversation(headers)?, &outbox);
                drop(outbox);
                return Ok(if is_answered {
                    respond(queued, accepts, None).await
                } else {
                    StatusCode::ACCEPTED.into_response()
                });
            }
        },
        Err(fault) => Err(fault),
    };
    Ok(match message {
        Ok(Message::Request { id, method, params }) => {
            let answering = endpoint.request(headers, caller, accepts, id, &method, params).await;
            answering.unwrap_or_else(|Refusal(status, error)| refuse(status, id, error))
        }
        // The stateless generation has no notifications over HTTP, and none could be matched to a request.
        Ok(_) if headers.get(VERSION).is_some_and(|version| version == STATELESS_VERSION) => {
            StatusCode::ACCEPTED.into_response()
        }
        Ok(message) => {
            endpoint.sessions.find(headers, &caller).await?.take(Ok(message), &Conversation::default(), &queue().0);
            StatusCode::ACCEPTED.into_response()
        }
        Err(fault) => {
            let response = json(StatusCode::BAD_REQUEST, fault.response().into_string());
            if let Ok(session) = endpoint.sessions.find(headers, &caller).await {
                session.take(Err(fault), &Conversation::default(), &queue().0);
            }
            response
        }
    })
}

impl Endpoint {
    /// The run's name is shown to people, so it is not the session's id, which lets its holder in.
    fn open(&self, mut caller: Caller) -> Result<Arc<Session>, Error> {
        caller.connection = format!("mcp-{:.12}", token()?);
        Ok(Session::new(self.gateway.clone(), caller, ClientTransport::Http))
    }

    async fn request(
        &self,
        headers: &HeaderMap,
        caller: Caller,
        accepts: Accepts,
        id: &str,
        method: &str,
        params: &str,
    ) -> Result<Response, Refusal> {
        let ((outbox, queued), conversation) = (queue(), conversation(headers)?);
        if is_stateless(headers, method, params)? {
            let session = Session::new(self.gateway.clone(), caller, ClientTransport::Http);
            let exchange = session.exchange(method, params, &conversation, &outbox)?;
            if exchange.generation() == Generation::Session {
                return Err(Error::invalid_params(format!("_meta needs the string {VERSION_KEY}")).into());
            }
            let definition = self.gateway.definition(&exchange).await;
            let marked = definition.and_then(|definition| headers::mirrored(definition.get()).ok()).unwrap_or_default();
            headers::check(headers, method, &exchange.params, &marked)
                .map_err(|why| Error::new(HEADER_MISMATCH, why))?;
            session.start(id, exchange, &outbox)?;
            drop(outbox);
            return Ok(respond(queued, accepts, Some(Closes(session))).await);
        }
        let opens = method == "initialize";
        let session = if opens { self.open(caller)? } else { self.sessions.find(headers, &caller).await? };
        let exchange = session.exchange(method, params, &conversation, &outbox)?;
        let capabilities = || exchange.params.object("capabilities").text();
        let session_id = opens.then(|| self.sessions.keep(session.clone(), capabilities())).transpose()?;
        session.start(id, exchange, &outbox)?;
        drop(outbox);
        let mut response = respond(queued, accepts, None).await;
        response.headers_mut().extend(session_id.and_then(|id| Some((SESSION, HeaderValue::try_from(id).ok()?))));
        Ok(response)
    }
}

fn conversation(headers: &HeaderMap) -> Result<Conversation, Refusal> {
    Conversation::from_headers(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
        .map_err(|refusal| Refusal::invalid(StatusCode::BAD_REQUEST, refusal.why))
}

fn is_stateless(headers: &HeaderMap, method: &str, params: &str) -> Result<bool, Error> {
    let header = headers.get(VERSION).and_then(|version| version.to_str().ok());
    match Object::of(params).object("_meta").string(VERSION_KEY).as_deref() {
        None => Ok(method == "server/discover" || (header == Some(STATELESS_VERSION) && method != "initialize")),
        Some(version) if SESSION_VERSIONS.contains(&version) && header != Some(STATELESS_VERSION) => {
            Ok(method == "server/discover")
        }
        version if version == header => Ok(true),
        Some(_) => {
            Err(Error::new(HEADER_MISMATCH, format!("the header {VERSION} must be the same as {VERSION_KEY} in _meta")))
        }
    }
}

fn only_post() -> Response {
    let refusal = Refusal::invalid(
        StatusCode::METHOD_NOT_ALLOWED,
        "this is an MCP endpoint; without a session, it takes only POST",
    );
    ([(ALLOW, "POST")], refusal).into_response()
}

/// A session's standing stream. A new one takes the place of the last.
async fn get(
    State(endpoint): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if !headers.contains_key(SESSION) {
        return Ok(only_post());
    }
    let session = endpoint.sessions.find(&headers, &caller).await?;
    if Accepts::of(&headers)? == Accepts::Json {
        return Err(Refusal::invalid(StatusCode::NOT_ACCEPTABLE, format!("Accept must list {EVENT_STREAM}")));
    }
    let (outbox, queued) = queue();
    session.attach(&outbox);
    Ok(events(drain(None, queued, None).take_until(async move { endpoint.gateway.closed().await })))
}

async fn delete(
    State(endpoint): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if !headers.contains_key(SESSION) {
        return Ok(only_post());
    }
    endpoint.sessions.end(&headers, &caller).await?;
    Ok(StatusCode::OK.into_response())
}
