//! One life of a server: a child process, or a session over HTTP.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pawl_engine::Deadline;
use pawl_engine::Trace;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::asks::Asks;
use super::child;
use super::handshake::Handshake;
use super::pending::{Ending, Lost, Pending, Requester};
use super::server::{Server, warn};
use crate::limits::{COURTESY_WAIT, UNANSWERED_MAX, WARNINGS_MAX};
use crate::task::Task;
use crate::wire::message::Line;
use crate::wire::object::{Object, quote};
use crate::wire::protocol::{
    CAPABILITIES_KEY, CLIENT_INFO_KEY, Generation, IDEMPOTENCY_KEY, KEY_KEY, LABELS_KEY, LOG_LEVEL_KEY, Level, List,
    PAWL_INFO, RUN_KEY, STATELESS_VERSION, VERSION_KEY,
};

pub(super) struct Connection {
    pub server: Arc<Server>,
    pub link: Link,
    /// Who was signed in when it was opened. A session is one account's.
    pub account: Option<Arc<str>>,
    had_token: bool,
    pub greeting: OnceLock<Handshake>,
    /// Whether it is a child that refused `initialize`.
    pub refused_session: AtomicBool,
    pub pending: Mutex<Pending>,
    pub asks: Asks,
    /// Counts the server's announcements that its tools have changed.
    pub tools_revision: AtomicU64,
    /// The names last seen in each of its other lists.
    pub listed: Mutex<HashMap<List, HashSet<String>>>,
    /// The log level that its session was last set to.
    pub level: Mutex<Option<Level>>,
    /// The resources that it has been asked to watch. A stateless server does so for as long as the task listens.
    pub subscribed: tokio::sync::Mutex<HashMap<String, Option<Task<()>>>>,
    /// The last thing that it wrote which was not MCP.
    pub noise: Mutex<Option<String>>,
    warnings: AtomicUsize,
    lifecycle: watch::Sender<Lifecycle>,
}

pub(super) enum Link {
    Child(child::Input),
    #[cfg(feature = "http")]
    Http(Box<super::http::Endpoint>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lifecycle {
    Open,
    /// It takes no new requests, and is being stopped.
    Retired,
    Stopped,
}

pub(super) struct Request<'a> {
    pub method: &'a str,
    /// Without `_meta`.
    pub params: Object<'a>,
    pub generation: Generation,
    pub requester: Requester,
    pub change: Option<&'a Change>,
    /// The definition of the tool that is called.
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP mirrors arguments in headers"))]
    pub definition: Option<&'a str>,
    /// The span under which the server is to record its work.
    pub trace: Option<&'a Trace>,
    /// Told when a `subscriptions/listen` is acknowledged.
    pub acknowledged: Option<oneshot::Sender<()>>,
}

/// What sets a granted call apart from any other request.
pub(super) struct Change {
    pub deadline: Deadline,
    pub idempotency_key: Option<String>,
    /// The account that it was granted for.
    pub account: Option<Arc<str>>,
    /// A person's answers to its `input_required`, as members of `params`.
    pub input: Option<Object<'static>>,
}

impl<'a> Request<'a> {
    /// A request of Pawl's own.
    pub(super) fn new(generation: Generation, method: &'a str, params: Object<'a>) -> Self {
        Self {
            method,
            params,
            generation,
            requester: Requester::Pawl,
            change: None,
            definition: None,
            trace: None,
            acknowledged: None,
        }
    }
}

impl Connection {
    pub(super) fn new(server: Arc<Server>, link: Link) -> Arc<Self> {
        Arc::new(Self {
            account: server.account(),
            had_token: server.has_token(),
            server,
            link,
            greeting: OnceLock::new(),
            refused_session: AtomicBool::new(false),
            pending: Mutex::default(),
            asks: Asks::default(),
            tools_revision: AtomicU64::new(0),
            listed: Mutex::default(),
            level: Mutex::default(),
            subscribed: tokio::sync::Mutex::default(),
            noise: Mutex::default(),
            warnings: AtomicUsize::new(0),
            lifecycle: watch::Sender::new(Lifecycle::Open),
        })
    }

    /// Sends a request once. Dropping the future cancels it, unless it is a change.
    pub(super) async fn request(self: &Arc<Self>, mut request: Request<'_>) -> Ending {
        let opened = self.pending.lock().open(request.requester.clone(), request.acknowledged.take());
        let (id, ending) = opened.map_err(|closed| {
            let full = || self.server.describe(format!("has left {UNANSWERED_MAX} requests unanswered; restart it"));
            Lost::Unsent(closed.unwrap_or_else(full))
        })?;
        let mut cancel = Cancel { connection: self, id, request: &request, ended: false };
        let line = self.line(id, &request);
        let ending =
            async { ending.await.unwrap_or_else(|_| Err(Lost::Unknown(self.server.describe("gave no answer")))) };
        let ending = match &self.link {
            Link::Child(input) => {
                if let Err(why) = input.request(line, id, request.change.map(|change| change.deadline.clone())) {
                    self.pending.lock().end(id, Err(Lost::Unsent(self.server.describe(why))));
                }
                ending.await
            }
            #[cfg(feature = "http")]
            Link::Http(endpoint) => {
                let mut ending = std::pin::pin!(ending);
                tokio::select! {
                    biased;
                    ending = &mut ending => ending,
                    () = endpoint.request(self, id, line, &request) => ending.await,
                }
            }
        };
        cancel.ended = true;
        ending
    }

    /// Makes a request of Pawl's own that a call can do without, and waits only a little for it.
    pub(super) async fn best_effort_request(self: &Arc<Self>, method: &str, params: Object<'_>) {
        let _ = timeout(COURTESY_WAIT, self.request(Request::new(Generation::Session, method, params))).await;
    }

    fn line(&self, id: u64, request: &Request) -> Line {
        let exchange = request.requester.exchange();
        let mut meta = exchange.map(|exchange| exchange.meta.view()).unwrap_or_default();
        // These are between the client and Pawl, and only Pawl may name an idempotency key.
        meta.retain(|key| ![KEY_KEY, RUN_KEY, LABELS_KEY].contains(&key) && !key.eq_ignore_ascii_case(IDEMPOTENCY_KEY));
        if meta.has("progressToken") {
            // Two clients may have chosen the same token.
            meta.set("progressToken", id.to_string());
        }
        // The client's own spelling stays unless Pawl has put a span of its own in between.
        if let Some(trace) = request.trace.filter(|trace| exchange.and_then(|e| e.trace()).as_ref() != Some(trace)) {
            meta.set("traceparent", quote(&trace.traceparent()));
            if let Some(state) = &trace.state {
                meta.set("tracestate", quote(state));
            }
        }
        if let Some(key) = request.change.and_then(|change| change.idempotency_key.as_deref()) {
            meta.set(IDEMPOTENCY_KEY, quote(key));
        }
        if request.generation == Generation::Stateless {
            let capabilities = match &request.requester {
                Requester::Client(exchange) => self.server.passed_on(&exchange.capabilities()),
                // A person can answer these through the journal.
                Requester::Absent if request.change.is_some() => r#"{"elicitation":{"form":{},"url":{}}}"#.into(),
                Requester::Absent => "{}".into(),
                // What a server lists may depend on them.
                Requester::Pawl => self.server.session_capabilities(),
            };
            meta.set(VERSION_KEY, quote(STATELESS_VERSION));
            meta.set(CAPABILITIES_KEY, capabilities);
            meta.set(CLIENT_INFO_KEY, exchange.and_then(|exchange| exchange.info()).unwrap_or(PAWL_INFO));
            // A session gets logs without asking for them.
            let unasked = exchange.filter(|exchange| exchange.generation() == Generation::Session).map(|_| Level::INFO);
            if let Some(level) = exchange.and_then(|exchange| exchange.level()).or(unasked) {
                meta.set(LOG_LEVEL_KEY, level.json());
            }
        }
        let mut params = request.params.view();
        if !meta.is_empty() {
            params.set("_meta", meta.text());
        }
        Line::request(id, request.method, &params.text())
    }

    /// Sends a notification or a response, of which nothing comes back.
    pub(super) fn send_one_way(self: &Arc<Self>, line: Line) {
        match &self.link {
            Link::Child(input) => input.send_one_way(line),
            #[cfg(feature = "http")]
            Link::Http(endpoint) => endpoint.queue_one_way(line),
        }
    }

    pub(super) fn warn(&self, does: impl AsRef<str>) {
        match self.warnings.fetch_add(1, Relaxed) {
            ..WARNINGS_MAX => warn(&self.server.describe(does)),
            WARNINGS_MAX => {
                warn(&self.server.describe("has caused many warnings; no more are shown until it restarts"))
            }
            _ => {}
        }
    }

    pub(super) fn is_open(&self) -> bool {
        *self.lifecycle.borrow() == Lifecycle::Open
    }

    /// Whether it is open, and can stay so: it is retired once its sign-in has ended, or another account has one.
    pub(super) fn is_usable(&self) -> bool {
        if self.is_open() && (self.account != self.server.account() || (self.had_token && !self.server.has_token())) {
            self.retire();
        }
        self.is_open()
    }

    /// Whether all that the server says comes by one stream, as a child's output does. It then has one generation.
    pub(super) fn has_one_stream(&self) -> bool {
        match &self.link {
            Link::Child(_) => true,
            #[cfg(feature = "http")]
            Link::Http(endpoint) => endpoint.is_sse(),
        }
    }

    fn reach(&self, lifecycle: Lifecycle) {
        self.lifecycle.send_modify(|now| *now = lifecycle.max(*now));
    }

    /// The next call gets a new connection, and this one is stopped.
    pub(super) fn retire(&self) {
        self.reach(Lifecycle::Retired);
    }

    pub(super) async fn retired(&self) {
        let _ = self.lifecycle.subscribe().wait_for(|lifecycle| *lifecycle >= Lifecycle::Retired).await;
    }

    /// Retires it, and gives up on every answer.
    pub(super) fn close(&self, why: &str) {
        self.retire();
        self.pending.lock().close(why);
        self.asks.cancel_all();
    }

    pub(super) fn mark_stopped(&self) {
        self.reach(Lifecycle::Stopped);
    }

    pub(super) async fn stopped(&self) {
        let _ = self.lifecycle.subscribe().wait_for(|lifecycle| *lifecycle == Lifecycle::Stopped).await;
    }
}

/// Tells the server that a request is no longer wanted, under the id by which it knows it.
struct Cancel<'a> {
    connection: &'a Arc<Connection>,
    id: u64,
    request: &'a Request<'a>,
    ended: bool,
}

impl Drop for Cancel<'_> {
    fn drop(&mut self) {
        let Self { connection, id, request, ended } = *self;
        if ended || !connection.pending.lock().cancel(id) || request.change.is_some() {
            return;
        }
        // A stateless request over HTTP is cancelled by closing its stream, and a handshake cannot be.
        let by_closing = request.generation == Generation::Stateless && !matches!(connection.link, Link::Child(_));
        if !by_closing && request.method != "initialize" {
            let given = request.requester.exchange().and_then(|exchange| exchange.cancellation());
            let params = Object::of(given.as_deref().unwrap_or("{}")).with("requestId", id.to_string()).text();
            connection.send_one_way(Line::notification("notifications/cancelled", &params));
        }
    }
}
