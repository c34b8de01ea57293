//! Posts one request, and says what the HTTP response means for it.

use std::sync::Arc;

use axum::body::Bytes;
use pawl_core::{Status, result};
use pawl_engine::Deadline;
use pawl_http::StoppableBody;
use reqwest::header::{LOCATION, RETRY_AFTER};
use reqwest::{Body, Client, Method, Response, StatusCode};

use super::sse::may_be_sse;
use super::{Endpoint, cause};
use crate::limits::REDIRECTS_MAX;
use crate::upstream::connection::{Connection, Request};
use crate::upstream::oauth::Challenge;
use crate::upstream::pending::{Ending, Lost};
use crate::wire::error::{Error, INVALID_REQUEST};
use crate::wire::frame::Frame;
use crate::wire::headers::{EVENT_STREAM, SESSION, is_type, mirror, mirrored};
use crate::wire::message::{Line, Message, own_id};
use crate::wire::protocol::Generation;

/// Why a post has no response to go by.
enum Failure {
    Http(reqwest::Error),
    /// It has no good token, and so the server has not acted on it.
    Token(String),
}

impl Endpoint {
    /// By the time this returns, the request has been ended one way or another, unless a standing stream is to answer it.
    pub(in crate::upstream) async fn request(
        &self,
        connection: &Arc<Connection>,
        id: u64,
        line: Line,
        request: &Request<'_>,
    ) {
        let ending = match self.post(connection, id, line, request).await {
            Ok(response) if response.status().is_success() && self.is_sse() => return,
            Ok(response) if response.status().is_success() => {
                if let Some(session) = response.headers().get(SESSION).filter(|_| request.method == "initialize") {
                    self.session.get_or_init(|| session.clone());
                }
                let why = match is_type(response.headers(), EVENT_STREAM) {
                    true => self.read_stream(connection, id, request.generation, response).await,
                    false => read_answer(connection, id, response).await,
                };
                Err(Lost::Unknown(connection.server.describe(why)))
            }
            Ok(response) => {
                let ending = self.refused(connection, id, request, response).await;
                connection.pending.lock().end(id, ending);
                return;
            }
            Err(Failure::Token(why)) => {
                connection.is_usable();
                connection.pending.lock().end(id, Err(Lost::Unsent(connection.server.describe(why))));
                return;
            }
            Err(Failure::Http(error)) => {
                let (server, cause) = (&connection.server, cause(error));
                Err(match connection.pending.lock().has_left(id) {
                    Some(false) => Lost::Unsent(server.describe(format!("could not be reached: {cause}"))),
                    _ => Lost::Unknown(server.describe(format!("broke the connection before it answered: {cause}"))),
                })
            }
        };
        let mut pending = connection.pending.lock();
        // Deciding and ending under one lock keeps the body from departing in between.
        let ending = match ending {
            Err(Lost::Unsent(why)) if request.change.is_some() && pending.has_left(id) == Some(true) => {
                Err(Lost::Unknown(why))
            }
            ending => ending,
        };
        pending.end(id, ending);
    }

    async fn post(
        &self,
        connection: &Arc<Connection>,
        id: u64,
        line: Line,
        request: &Request<'_>,
    ) -> Result<Response, Failure> {
        let (bytes, mut redirects, mut may_renew) = (Bytes::from(line.into_string()), 0, true);
        loop {
            let token = self.token().await.map_err(Failure::Token)?;
            let send = |client: &Client| {
                let mut builder = self.builder(client, Method::POST, request.generation);
                if request.generation == Generation::Stateless {
                    let marked =
                        request.definition.and_then(|definition| mirrored(definition).ok()).unwrap_or_default();
                    builder = builder.headers(mirror(request.method, &request.params, &marked));
                }
                let deadline = request.change.map(|change| change.deadline.clone());
                let sender = connection.clone();
                // The call counts as sent with its last piece.
                let body = StoppableBody::new(bytes.clone(), move |is_last| {
                    !deadline.as_ref().is_some_and(Deadline::passed) && (!is_last || sender.pending.lock().depart(id))
                });
                self.send(builder.body(Body::wrap(body)), token.as_deref())
            };
            let response = match request.change {
                Some(_) => send(self.connections.fresh()).await,
                None => self.connections.read(send).await,
            };
            let response = response.map_err(Failure::Http)?;
            if may_renew && self.renew_after(&response, token).await.map_err(Failure::Token)? {
                if request.change.is_some() {
                    let why = "answered HTTP 401, and its token has been renewed since; send the call again";
                    return Err(Failure::Token(why.into()));
                }
                may_renew = false;
            } else if request.method != "initialize" || self.is_sse() {
                return Ok(response);
            } else if may_be_sse(&response) {
                if let Err(refusal) = self.open_sse(connection).await {
                    return Ok(refusal.unwrap_or(response));
                }
            } else if redirects < REDIRECTS_MAX && self.moved(&response) {
                redirects += 1;
            } else {
                return Ok(response);
            }
        }
    }

    /// Takes up a redirect within the server's origin, such as from `/mcp` to `/mcp/`, so that no call meets it.
    fn moved(&self, response: &Response) -> bool {
        let keeps_method = matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let mut url = self.url.lock();
        let target = response.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
        target.filter(|target| keeps_method && target.origin() == url.origin()).map(|target| *url = target).is_some()
    }

    /// What to do about a refusal that a sign-in would mend.
    async fn sign_in_advice(
        &self,
        connection: &Connection,
        request: &Request<'_>,
        response: &Response,
    ) -> Option<String> {
        let (credentials, challenge) = (self.credentials.as_ref()?, Challenge::of(response.headers()));
        let command = credentials.command();
        let advice = match response.status() {
            StatusCode::FORBIDDEN if challenge.lacks_scope => {
                let scopes = connection.server.excerpt(&challenge.scopes.join(" "));
                format!("it wants the scope {scopes}, which {command} will ask for")
            }
            StatusCode::UNAUTHORIZED if challenge.metadata.is_some() || connection.account.is_some() => {
                format!("sign in with {command}")
            }
            StatusCode::UNAUTHORIZED => format!("sign in with {command}, or check the credentials in its headers"),
            _ => return None,
        };
        let is_met_by_login = matches!(request.method, "initialize" | "server/discover" | "tools/list");
        credentials.note(&challenge, !is_met_by_login).await;
        Some(advice)
    }

    async fn refused(&self, connection: &Connection, id: u64, request: &Request<'_>, response: Response) -> Ending {
        let (server, status) = (&connection.server, response.status());
        let wait = response.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok());
        let wait = wait.map(|wait| format!(" (Retry-After: {})", pawl_core::cut(wait))).unwrap_or_default();
        if let Some(advice) = self.sign_in_advice(connection, request, &response).await {
            return Err(Lost::Unsent(server.describe(format!("answered HTTP {status}; {advice}"))));
        }
        let text = read_body(connection, response).await.unwrap_or_default();
        let error = match Message::parse(&text) {
            Ok(Message::Response { id: named, answer: Err(error) }) => Some((own_id(named) == Some(id), error)),
            _ => None,
        };
        let said = error.as_ref().map_or_else(|| text.trim().into(), |(_, error)| error.message());
        let said = if said.is_empty() { said } else { format!(", {}", server.excerpt(&said)) };
        let why = server.describe(match status.as_u16() {
            401 | 403 => format!("answered HTTP {status}{said}; check the credentials in its headers"),
            300..=399 => {
                format!("answered HTTP {status}, and Pawl follows no redirect; set its url to the final address")
            }
            _ => format!("answered HTTP {status}{wait}{said}"),
        });
        let is_handshake = connection.greeting.get().is_none();
        let own_error = error.filter(|(is_own, _)| *is_own).map(|(_, error)| error);
        // The protocol says 404 for a lost session, and servers modelled on the official examples say 400.
        let session_lost = request.generation == Generation::Session
            && self.has_session()
            && (status == StatusCode::NOT_FOUND || (status == StatusCode::BAD_REQUEST && own_error.is_none()));
        if session_lost {
            connection.retire();
        }
        match (Status::of(status.as_u16()), own_error) {
            (meaning, own_error) if request.change.is_some() => match (meaning, own_error) {
                (Status::Unsent, _) => Err(Lost::Unsent(why)),
                // The SDKs choose such a status by the error's code, also for an error of the tool's own.
                (Status::Failed, Some(error)) if !session_lost => Ok(Err(error)),
                (Status::Failed, _) => Ok(Ok(result::of_error(&why).get().into())),
                (Status::Success | Status::Unknown, _) => Err(Lost::Unknown(why)),
            },
            _ if session_lost => Err(Lost::Unsent(why)),
            (_, Some(error)) => Ok(Err(error)),
            (Status::Success | Status::Unknown, _) => Err(Lost::Unknown(why)),
            _ if is_handshake && matches!(status.as_u16(), 401 | 403) => Err(Lost::Unsent(why)),
            _ => Ok(Err(Error::new(INVALID_REQUEST, why))),
        }
    }
}

/// Takes in a JSON body. Returns what to say if that has not answered the request.
async fn read_answer(connection: &Arc<Connection>, id: u64, response: Response) -> String {
    let status = response.status();
    let text = match read_body(connection, response).await {
        Ok(text) => text,
        Err(why) => return why,
    };
    let why =
        format!("answered HTTP {status} with {}, which does not answer the request", connection.server.excerpt(&text));
    if text.trim_start().starts_with(['{', '[']) {
        connection.receive(Ok(text), Some(id));
    }
    why
}

async fn read_body(connection: &Connection, mut response: Response) -> Result<String, String> {
    let mut frame = Frame::new(connection.server.limits);
    let broken = |error| format!("broke the connection while it answered: {}", cause(error));
    while let Some(bytes) = response.chunk().await.map_err(broken)? {
        frame.push(&bytes);
        if frame.is_too_large() {
            break;
        }
    }
    let text = frame.finish().map_err(|fault| format!("gave an answer that cannot be used: {}", fault.why))?;
    Ok(connection.server.hide_tokens(text))
}
