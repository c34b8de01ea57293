//! Starts a connection, and finds out which generations the server speaks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::timeout;

use super::connection::{Connection, Link, Request};
use super::pending::Lost;
use super::server::Server;
use super::{Transport, child};
use crate::limits::{COURTESY_WAIT, PATIENCE};
use crate::wire::message::Line;
use crate::wire::object::{Object, quote, unquote};
use crate::wire::protocol::{Generation, PAWL_INFO, SESSION_VERSIONS, STATELESS_VERSION};

/// What Pawl offers on behalf of many clients, or of none. Roots are left out: a session has one set of them, so one
/// client's would apply to all.
const SHARED_CAPABILITIES: &str = r#"{"sampling":{},"elicitation":{"form":{},"url":{}}}"#;

/// The server's answers to `initialize` and `server/discover`, of which it gave at least one.
pub(super) struct Handshake {
    session: Option<Offer>,
    stateless: Option<Offer>,
    /// The capabilities that its session was opened with.
    pub capabilities_sent: String,
}

/// What a server says of itself.
#[derive(Clone, Default)]
pub(crate) struct Offer {
    pub capabilities: Object<'static>,
    pub instructions: Option<String>,
}

impl Offer {
    fn of(result: &Object) -> Self {
        let instructions = result.string("instructions").map(String::from);
        Self { capabilities: result.object("capabilities").into_owned(), instructions }
    }
}

impl Server {
    pub(super) fn open(self: &Arc<Self>) -> Result<Arc<Connection>, String> {
        match &self.transport {
            Transport::Stdio { command, env, folder } => child::start(self, command, env, folder),
            #[cfg(feature = "http")]
            Transport::Http { url, headers, .. } => super::http::open(self, url, headers),
            #[cfg(not(feature = "http"))]
            Transport::Http { .. } => Err(self.describe("has a url, which needs a Pawl built with the http feature")),
            Transport::Unavailable { reason } => Err(self.describe(format!("cannot be used: {reason}"))),
        }
    }

    /// The capabilities that a session would be opened with now.
    pub(super) fn session_capabilities(&self) -> String {
        self.passed_on(self.sole().as_ref().map_or(SHARED_CAPABILITIES, |sole| &sole.capabilities))
    }
}

impl Connection {
    /// Closes the connection if it fails. `first` is the generation to try first.
    pub(super) async fn greet(self: &Arc<Self>, first: Generation) -> Result<(), String> {
        let (server, wait) = (&self.server, self.server.start_wait());
        let mut why = match timeout(wait, self.greeting(first)).await {
            Ok(Ok(greeting)) => {
                self.greeting.get_or_init(|| greeting);
                return Ok(());
            }
            Ok(Err(why)) => why,
            Err(_) => server.describe(format!("did not answer within {wait:?} (its timeout can be raised)")),
        };
        if let Some(noise) = &*self.noise.lock() {
            why += &format!("; it wrote {noise}, which is not MCP and belongs on standard error");
        }
        why += match self.link {
            Link::Child(_) => "; run its command by hand to check that it starts an MCP server on stdio",
            #[cfg(feature = "http")]
            Link::Http(_) if why.contains("`pawl login ") => "",
            #[cfg(feature = "http")]
            Link::Http(_) => {
                "; check that it is running, and that its url is that of a Streamable HTTP or SSE endpoint"
            }
        };
        self.close(&why);
        Err(why)
    }

    /// `initialize` goes first: every stateless server refuses it cleanly, whereas some older children crash on, or
    /// ignore, any other first request. Over HTTP there is no such risk, and a stateless client needs no session.
    async fn greeting(self: &Arc<Self>, first: Generation) -> Result<Handshake, String> {
        let capabilities_sent = self.server.session_capabilities();
        if first == Generation::Stateless {
            return Ok(Handshake { session: None, stateless: Some(self.discover().await?), capabilities_sent });
        }
        if !matches!(self.link, Link::Child(_))
            && self.server.sole().is_some_and(|sole| sole.generation == Generation::Stateless)
            && let Ok(Ok(stateless)) = timeout(PATIENCE, self.discover()).await
        {
            return Ok(Handshake { session: None, stateless: Some(stateless), capabilities_sent });
        }
        let (session, stateless) = match self.initialize(&capabilities_sent).await.map_err(Lost::why)? {
            // A process keeps to the generation that it was opened in. An endpoint may serve both side by side.
            Ok(session) if self.has_one_stream() => (Some(session), None),
            Ok(session) => (Some(session), timeout(COURTESY_WAIT, self.discover()).await.ok().and_then(Result::ok)),
            Err(refusal) => {
                self.refused_session.store(matches!(self.link, Link::Child(_)), Relaxed);
                let neither = |other| self.server.describe(format!("{refusal}, and {other}"));
                (None, Some(self.discover().await.map_err(neither)?))
            }
        };
        Ok(Handshake { session, stateless, capabilities_sent })
    }

    async fn initialize(self: &Arc<Self>, capabilities: &str) -> Result<Result<Offer, String>, Lost> {
        let sole = self.server.sole();
        let params = Object::new()
            .with("protocolVersion", quote(sole.as_ref().map_or(SESSION_VERSIONS[0], |sole| sole.version)))
            .with("capabilities", capabilities)
            .with("clientInfo", sole.as_ref().and_then(|sole| sole.info.as_deref()).unwrap_or(PAWL_INFO));
        let result = match self.request(Request::new(Generation::Session, "initialize", params)).await? {
            Ok(result) => result,
            Err(error) => return Ok(Err(format!("refused initialize with {}", self.server.excerpt(&error.message())))),
        };
        let result = Object::of(&result);
        let version = result.string("protocolVersion").unwrap_or_default();
        let Some(_version) = SESSION_VERSIONS.into_iter().find(|known| *known == version) else {
            return Ok(Err(format!(
                "chose the protocol version {}, which Pawl does not know",
                self.server.excerpt(&version)
            )));
        };
        let initialized = Line::notification("notifications/initialized", "{}");
        match &self.link {
            Link::Child(input) => input.send_one_way(initialized),
            #[cfg(feature = "http")]
            Link::Http(endpoint) => endpoint.begin_session(self, _version, initialized).await,
        }
        Ok(Ok(Offer::of(&result)))
    }

    async fn discover(self: &Arc<Self>) -> Result<Offer, String> {
        let ask = || self.request(Request::new(Generation::Stateless, "server/discover", Object::new()));
        let answer = match ask().await {
            // Behind one address, servers that are being upgraded may not all agree.
            Ok(Err(error)) if lists_stateless(&Object::of(&error.0).object("data"), "supported") => ask().await,
            answer => answer,
        };
        let refused = |why: &str| format!("refused server/discover with {}", self.server.excerpt(why));
        let result = answer.map_err(|lost| refused(&lost.why()))?.map_err(|error| refused(&error.message()))?;
        let result = Object::of(&result);
        if !lists_stateless(&result, "supportedVersions") {
            return Err(format!("does not list {STATELESS_VERSION} among its versions"));
        }
        Ok(Offer::of(&result))
    }

    /// What the server offers in exactly this generation.
    pub(super) fn offer(&self, generation: Generation) -> Option<&Offer> {
        let greeting = self.greeting.get()?;
        if generation == Generation::Session { greeting.session.as_ref() } else { greeting.stateless.as_ref() }
    }

    pub(super) fn speaks(&self, generation: Generation) -> bool {
        self.offer(generation).is_some()
    }

    /// The generation in which to serve a client: its own where possible, so that nothing needs translating.
    pub(super) fn generation_for(&self, client: Generation) -> Generation {
        let other = if client == Generation::Session { Generation::Stateless } else { Generation::Session };
        if self.speaks(client) { client } else { other }
    }
}

fn lists_stateless(object: &Object, member: &str) -> bool {
    object.items(member).into_iter().flatten().any(|version| unquote(version).as_deref() == Some(STATELESS_VERSION))
}
