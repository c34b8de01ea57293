//! A server at a Streamable HTTP endpoint, or at an older one of HTTP+SSE.

mod post;
mod sse;
mod stream;

use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, stream::unfold};
use parking_lot::Mutex;
use pawl_http::{Connections, Cookies, Versions, cause};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::connection::{Connection, Link};
use super::oauth::Credentials;
use super::pending::Lost;
use super::server::Server;
use crate::client::Exchange;
use crate::limits::{ASKS_MAX, COURTESY_WAIT};
use crate::wire::headers::{JSON, SESSION, VERSION};
use crate::wire::message::Line;
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, STATELESS_VERSION};
use crate::wire::queue::{Receiver, Sender, queue};

pub(super) struct Endpoint {
    /// Moves only during the handshake.
    url: Mutex<Url>,
    /// Where messages go in place of `url`, if the server speaks HTTP+SSE.
    sse_posts: OnceLock<Url>,
    headers: HeaderMap,
    cookies: Cookies,
    credentials: Option<Arc<Credentials>>,
    /// The only account whose tokens it sends.
    account: OnceLock<Option<Arc<str>>>,
    connections: Connections,
    session: OnceLock<HeaderValue>,
    version: OnceLock<&'static str>,
    outgoing: Sender<()>,
}

pub(super) fn open(server: &Arc<Server>, url: &str, headers: &[(String, String)]) -> Result<Arc<Connection>, String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| server.describe("has a url that is not valid; write it as https://host/path"))?;
    let header = |(name, value): &(String, String)| {
        let invalid =
            || server.describe(format!("has a header {name:?} that HTTP does not allow; check its name and value"));
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
    };
    let headers = headers.iter().map(header).collect::<Result<_, String>>()?;
    let builder = || Ok(pawl_http::client(&url, Versions::Http1And2)?.pool_max_idle_per_host(ASKS_MAX));
    let connections = Connections::new(builder).map_err(|why| server.describe(format!("cannot be reached: {why}")))?;
    let (outgoing, queued) = queue();
    let (url, session, version) = (Mutex::new(url), OnceLock::new(), OnceLock::new());
    let (credentials, (sse_posts, cookies, account)) = (server.credentials.clone(), Default::default());
    let endpoint =
        Endpoint { url, sse_posts, headers, cookies, credentials, account, connections, session, version, outgoing };
    let connection = Connection::new(server.clone(), Link::Http(Box::new(endpoint)));
    if let Link::Http(endpoint) = &connection.link {
        endpoint.account.get_or_init(|| connection.account.clone());
    }
    tokio::spawn(send_queued(connection.clone(), queued));
    Ok(connection)
}

/// Posts notifications and responses for as long as the connection lives, then ends its session.
async fn send_queued(connection: Arc<Connection>, queued: Receiver<()>) {
    let Link::Http(endpoint) = &connection.link else { return };
    let lines = unfold(queued, async |mut queued| Some((queued.next().await?.0, queued)));
    let sending = lines.for_each_concurrent(ASKS_MAX, |line| endpoint.send_one_way(&connection, line));
    tokio::select! { () = sending => {}, () = connection.retired() => {} }
    // Ending the session would cut off the answers that are still awaited.
    if endpoint.session.get().is_some() && !connection.pending.lock().has_calls() {
        let request = endpoint.builder(endpoint.connections.fresh(), Method::DELETE, Generation::Session);
        let _ = timeout(COURTESY_WAIT, endpoint.send_signed_in(request)).await;
    }
    connection.mark_stopped();
}

impl Endpoint {
    fn builder(&self, client: &Client, method: Method, generation: Generation) -> RequestBuilder {
        let mut headers = self.headers.clone();
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if generation == Generation::Stateless {
            headers.insert(VERSION, HeaderValue::from_static(STATELESS_VERSION));
        } else {
            headers.extend(self.version.get().map(|version| (VERSION, HeaderValue::from_static(version))));
            headers.extend(self.session.get().map(|session| (SESSION, session.clone())));
        }
        let url = self.sse_posts.get().cloned().unwrap_or_else(|| self.url.lock().clone());
        self.cookies.add_to(&url, &mut headers);
        client.request(method, url).headers(headers)
    }

    pub(super) fn is_sse(&self) -> bool {
        self.sse_posts.get().is_some()
    }

    fn has_session(&self) -> bool {
        self.session.get().is_some() || self.is_sse()
    }

    /// The error says why nothing can be sent now.
    async fn token(&self) -> Result<Option<String>, String> {
        let Some(credentials) = &self.credentials else { return Ok(None) };
        let (token, account) = credentials.token().await?;
        if Some(&account) == self.account.get() { Ok(token) } else { Err("has just been signed in to anew".into()) }
    }

    /// Every request leaves by this.
    async fn send(&self, request: RequestBuilder, token: Option<&str>) -> reqwest::Result<Response> {
        let response = token.into_iter().fold(request, RequestBuilder::bearer_auth).send().await?;
        self.cookies.keep(response.url(), response.headers());
        Ok(response)
    }

    /// For what no call depends on. It is sent once more if its token is turned down and can be renewed.
    async fn send_signed_in(&self, request: RequestBuilder) -> Result<Response, String> {
        let (again, token) = (request.try_clone(), self.token().await?);
        let response = self.send(request, token.as_deref()).await.map_err(cause)?;
        match again {
            Some(again) if self.renew_after(&response, token).await? => {
                self.send(again, self.token().await?.as_deref()).await.map_err(cause)
            }
            _ => Ok(response),
        }
    }

    /// Whether `response` turned `token` down, and there is a new one now.
    async fn renew_after(&self, response: &Response, token: Option<String>) -> Result<bool, String> {
        match self.credentials.as_ref().zip(token) {
            Some((credentials, token)) if response.status() == reqwest::StatusCode::UNAUTHORIZED => {
                credentials.renew(token).await
            }
            _ => Ok(false),
        }
    }

    pub(super) fn queue_one_way(&self, line: Line) {
        self.outgoing.offer(line, ());
    }

    /// It may be the answer that a change waits for, so it is neither sent twice nor put on a kept connection.
    async fn send_one_way(&self, connection: &Connection, line: Line) {
        let request =
            self.builder(self.connections.fresh(), Method::POST, Generation::Session).body(line.into_string());
        if let Err(why) = self.send_signed_in(request.timeout(connection.server.start_wait())).await {
            connection.warn(format!("could not be sent a message: {why}"));
        }
    }

    /// Finishes the handshake, and opens the stream on which the server says what belongs to no request.
    pub(super) async fn begin_session(&self, connection: &Arc<Connection>, version: &'static str, initialized: Line) {
        self.version.get_or_init(|| version);
        self.send_one_way(connection, initialized).await;
        if self.is_sse() {
            return;
        }
        let (waiter, opened) = oneshot::channel();
        tokio::spawn(stream::keep_stream_open(connection.clone(), waiter));
        let _ = timeout(COURTESY_WAIT, opened).await;
    }
}

impl Connection {
    /// Finds out whether the server still knows its session. A change that met a lost one could not be sent again.
    pub(super) async fn check_session(self: &Arc<Self>, exchange: Option<&Arc<Exchange>>) -> Result<(), Lost> {
        let generation = self.generation_for(exchange.map_or(Generation::Session, |exchange| exchange.generation()));
        if matches!(&self.link, Link::Http(endpoint) if generation == Generation::Session && endpoint.has_session()) {
            self.best_effort_request("ping", Object::new()).await;
        }
        if self.is_open() {
            Ok(())
        } else {
            Err(Lost::Unsent(self.server.describe("ended its session before the call")))
        }
    }
}
