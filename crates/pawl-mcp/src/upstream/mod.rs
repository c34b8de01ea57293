//! An MCP server as a source of tools, and of everything else that the gateway relays.

mod asks;
mod attempts;
mod child;
mod connection;
mod errors;
#[cfg(unix)]
mod group;
mod handshake;
#[cfg(feature = "http")]
mod http;
mod inbound;
mod input;
mod known;
mod life;
mod listing;
#[cfg(feature = "http")]
mod oauth;
mod outcome;
mod pending;
mod relay;
mod roots;
mod server;
mod sign_in;
mod source;
mod subscriptions;
mod transport;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pawl_core::Limits;
use pawl_engine::{SourceSettings, Vault};
use tokio::time::{Instant, timeout};

pub(crate) use handshake::Offer;
pub(crate) use listing::{endless_paging_error, next_cursor};
#[cfg(feature = "http")]
pub use oauth::{Login, Logout, SignedIn, fetch};
pub(crate) use server::{SoleClient, warn};
pub(crate) use subscriptions::Subscription;
pub use transport::{OAuth, Transport};

use self::attempts::{Attempts, Missing};
use self::connection::Connection;
use self::known::Known;
use self::listing::Tools;
use self::pending::Lost;
use self::relay::{Relay, passable};
use self::server::Server;
use crate::client::Exchange;
use crate::limits::{COURTESY_WAIT, KNOWN_PATIENCE, PATIENCE};
use crate::wire::error::Error;
use crate::wire::message::Answer;
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, Level, List};

/// An MCP server of either generation, on stdio or over HTTP. Clones share it.
///
/// It is started when it is first needed, and again for the next call after it has stopped. There is one connection
/// for all callers, so that Pawl's own reads and undos meet the same state as the agent's calls.
#[derive(Clone)]
pub struct Upstream(Arc<Inner>);

struct Inner {
    server: Arc<Server>,
    connections: Attempts<Arc<Connection>>,
    tools: Attempts<Tools>,
    /// The newest connection, even if it is still in its handshake.
    newest: Mutex<Weak<Connection>>,
    /// Counts the connections of all servers, as it stood at the newest.
    life: AtomicU64,
    behind_gateway: AtomicBool,
    /// Why a caller last had to do without it, until it is back.
    missed: Mutex<Option<String>>,
    #[cfg(feature = "http")]
    login_watch: Mutex<Option<crate::task::Task<()>>>,
}

impl Inner {
    fn stop(&self) -> Option<Arc<Connection>> {
        let connection = self.newest.lock().upgrade()?;
        connection.close(&self.server.describe("was stopped before it answered"));
        Some(connection)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Upstream {
    /// Starts nothing yet. `secrets` are the values to mask in the server's standard error and in Pawl's errors.
    pub fn new(
        settings: SourceSettings,
        transport: Transport,
        secrets: Vec<String>,
        limits: Limits,
        vault: Vault,
    ) -> Self {
        let server = Server {
            #[cfg(feature = "http")]
            credentials: match &transport {
                Transport::Http { url, oauth: Some(settings), .. } => {
                    Some(Arc::new(oauth::Credentials::new(*settings.clone(), url, vault.clone())))
                }
                _ => None,
            },
            vault,
            known: Default::default(),
            settings,
            transport,
            limits,
            masker: pawl_core::Masker::for_env(secrets),
            audience: Mutex::default(),
        };
        Self(Arc::new(Inner {
            server: Arc::new(server),
            connections: Attempts::new(),
            tools: Attempts::new(),
            newest: Mutex::default(),
            life: AtomicU64::new(0),
            behind_gateway: AtomicBool::new(false),
            missed: Mutex::default(),
            #[cfg(feature = "http")]
            login_watch: Mutex::default(),
        }))
    }

    fn server(&self) -> &Arc<Server> {
        &self.0.server
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.server().settings.prefix
    }

    /// A sentence about this server, such as `server "shop" exited`.
    pub(crate) fn describe(&self, does: impl AsRef<str>) -> String {
        self.server().describe(does)
    }

    /// From now on it holds up its callers only for a while, since they have other servers to get on with.
    pub(crate) fn join_gateway(&self) {
        self.0.behind_gateway.store(true, Relaxed);
    }

    fn wait_limit(&self) -> Option<Duration> {
        self.0.behind_gateway.load(Relaxed).then_some(PATIENCE)
    }

    /// Lets the server see the gateway's only client as it would without Pawl. If it is already running and was told
    /// other capabilities, it starts afresh.
    pub(crate) fn introduce(&self, sole: SoleClient) {
        self.server().audience.lock().sole = Some(sole);
        let Some(connection) = self.connected().filter(|connection| connection.speaks(Generation::Session)) else {
            return;
        };
        let misled =
            connection.greeting.get().is_some_and(|old| old.capabilities_sent != self.server().session_capabilities());
        if misled && !connection.pending.lock().has_calls() {
            connection.retire();
        }
    }

    fn connected(&self) -> Option<Arc<Connection>> {
        self.0.connections.last().filter(|connection| connection.is_open())
    }

    /// For a request that is meant for this server. It waits for a start, unless the last one hung as well.
    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let connection = match self.connection_within(self.wait_limit()).await {
            Err(Missing::StillRunning) => self.connection_within(None).await,
            connection => connection,
        };
        connection.map_err(|missing| self.miss(missing))
    }

    /// Whether a list must go on without it, since it is slow to start. Its lists are announced when it is up.
    pub(crate) async fn is_late(&self) -> bool {
        let is_late = matches!(self.connection_within(self.wait_limit()).await, Err(Missing::StillRunning));
        if is_late {
            self.miss(Missing::StillRunning);
        }
        is_late
    }

    pub(crate) fn is_up(&self) -> bool {
        self.connected().is_some()
    }

    /// Whether it is starting, and its last start did not hang.
    pub(crate) fn is_coming(&self) -> bool {
        self.0.connections.is_worth_waiting_for()
    }

    /// Ends when the start that is under way has, if there is one.
    pub(crate) async fn started(&self) {
        self.0.connections.settled().await;
    }

    async fn connection_within(&self, patience: Option<Duration>) -> Result<Arc<Connection>, Missing> {
        self.0.connections.get(|connection| connection.is_usable(), patience, || self.clone().connect()).await
    }

    async fn connect(self) -> Result<Arc<Connection>, String> {
        let mut connection = self.open().await?;
        if let Err(why) = connection.greet(Generation::Session).await {
            if !connection.refused_session.load(Relaxed) {
                return Err(why);
            }
            // Some keep to the generation of their first request, even one that they refused.
            connection = self.open().await?;
            connection.greet(Generation::Stateless).await.map_err(|_| why)?;
        }
        connection.resubscribe().await;
        Ok(connection)
    }

    async fn open(&self) -> Result<Arc<Connection>, String> {
        // The last process may hold a port or a lock that the next one needs.
        let last = self.0.newest.lock().upgrade();
        if let Some(last) = last {
            last.stopped().await;
        }
        let connection = self.server().open()?;
        *self.0.newest.lock() = Arc::downgrade(&connection);
        self.begin_life();
        Ok(connection)
    }

    async fn tools_within(&self, patience: Option<Duration>) -> Result<Tools, String> {
        let tools = self.0.tools.get(Tools::is_current, patience, || self.clone().list_tools()).await;
        tools.map_err(|missing| self.miss(missing))
    }

    async fn list_tools(self) -> Result<Tools, String> {
        let (last, began) = (self.0.tools.last(), Instant::now());
        let listing = async {
            let connection = self.connection_within(None).await.map_err(|missing| self.miss(missing))?;
            connection.tools(last.as_ref().map(|last| last.definitions.clone())).await
        };
        let tools = listing.await.inspect_err(|_| self.await_login())?;
        let connection = tools.connection.clone();
        if last.as_ref().is_none_or(|last| !Arc::ptr_eq(&last.definitions, &tools.definitions)) {
            self.server().remember(&tools, began.elapsed() >= KNOWN_PATIENCE);
        }
        let unannounced = last.is_some_and(|last| {
            !Arc::ptr_eq(&last.connection, &connection) && !Arc::ptr_eq(&last.definitions, &tools.definitions)
        });
        if self.0.missed.lock().take().is_some() || unannounced {
            let (server, settled) = (self.server().clone(), self.0.tools.settled());
            // Not before the list is there to be had, or a quick client would still be given none.
            tokio::spawn(async move {
                settled.await;
                List::ANNOUNCED.into_iter().for_each(|list| server.announce(list, &Object::new()));
            });
        }
        Ok(tools)
    }

    /// What it offered last time, if a gateway has waited a little for its first start in vain.
    async fn known_while_starting(&self) -> Option<&Known> {
        self.wait_limit().filter(|_| self.0.tools.last().is_none())?;
        let known = self.server().known()?;
        let listed = self.0.tools.get(Tools::is_current, Some(KNOWN_PATIENCE), || self.clone().list_tools()).await;
        matches!(listed, Err(Missing::StillRunning)).then(|| {
            // Its lists are announced when it is up.
            self.0.missed.lock().get_or_insert_default();
            known
        })
    }

    fn miss(&self, missing: Missing) -> String {
        let why = match missing {
            Missing::Failed(why) => why,
            Missing::StillRunning => {
                self.describe("has not answered yet; try again shortly, and check it if this goes on")
            }
        };
        // A command reports the error itself. A gateway goes on with the other servers, so nobody else would.
        if self.0.missed.lock().replace(why.clone()).as_ref() != Some(&why) && self.wait_limit().is_some() {
            warn(&why);
        }
        why
    }

    /// Starts it if need be, and returns what it offers a client of this generation.
    pub(crate) async fn offer(&self, client: Generation) -> Result<Offer, String> {
        // With a connection there is no need to wait for its tools, for which it may first want the client's roots.
        if self.connected().is_none()
            && self.wait_limit().is_some()
            && self.0.tools.last().is_none()
            && let Some(known) = self.server().known()
            && matches!(self.connection_within(Some(KNOWN_PATIENCE)).await, Err(Missing::StillRunning))
        {
            self.0.missed.lock().get_or_insert_default();
            return Ok(known.offer.clone());
        }
        let connection = self.connection_within(self.wait_limit()).await.map_err(|missing| self.miss(missing))?;
        Ok(connection.offer(connection.generation_for(client)).cloned().unwrap_or_default())
    }

    /// Has its tools listed, so that they are ready when they are asked for.
    pub(crate) async fn prepare(self) {
        if self.known_while_starting().await.is_none() {
            let _ = self.tools_within(self.wait_limit()).await;
        }
    }

    /// Waits for a start that is under way, unless the last one hung as well. False if there has been none `since`.
    pub(crate) async fn await_starting(&self, since: Instant) -> bool {
        if self.0.tools.is_worth_waiting_for() {
            self.0.tools.settled().await;
            return true;
        }
        // It may have come up while the call was being refused.
        self.0.tools.has_made_since(since)
    }

    #[cfg(feature = "http")]
    pub(crate) fn is_unlisted(&self) -> bool {
        self.0.tools.last().is_none()
    }

    /// The tool with this prefixed name, as last listed.
    #[cfg(feature = "http")]
    pub(crate) fn definition(&self, name: &str) -> Option<pawl_core::Raw> {
        let (name, tools) = (name.strip_prefix(self.prefix())?, self.0.tools.last()?);
        tools.definitions.iter().find(|definition| definition.name == name).map(|definition| definition.raw.clone())
    }

    /// Whether it spoke the stateless generation when it was last started.
    pub(crate) fn is_stateless(&self) -> bool {
        self.0.connections.last().is_some_and(|connection| connection.speaks(Generation::Stateless))
    }

    /// Lists its tools afresh, since not every server announces a change. One that is busy keeps its last list.
    pub(crate) async fn refresh_tools(&self) {
        let Some(last) = self.0.tools.last().filter(Tools::is_current) else { return self.clone().prepare().await };
        if let Ok(Ok(tools)) = timeout(COURTESY_WAIT, last.connection.tools(Some(last.definitions.clone()))).await {
            let untouched =
                |now: &Tools| Arc::ptr_eq(&now.connection, &last.connection) && now.revision == last.revision;
            self.0.tools.replace(untouched, tools);
        }
    }

    /// Whether a name that `matches` is in one of its lists, as last seen or, with `afresh`, as it is now.
    pub(crate) async fn lists(&self, list: List, afresh: bool, matches: impl Fn(&str) -> bool) -> bool {
        let Some(connection) = self.connected() else { return false };
        if afresh {
            let items = timeout(PATIENCE, connection.list(list, connection.generation_for(Generation::Session))).await;
            let Ok(Ok(items)) = items else { return false };
            let names = items.iter().filter_map(|item| Object::of(item).string(list.key()).map(String::from)).collect();
            connection.listed.lock().insert(list, names);
        }
        connection.listed.lock().get(&list).is_some_and(|names| names.iter().any(|name| matches(name)))
    }

    pub(crate) async fn level_chosen(&self, level: Level) {
        if let Some(connection) = self.connected() {
            connection.level_chosen(level).await;
        }
    }

    /// Passes on a client's request that changes nothing, with the members in `decided` set, or left out, as given.
    pub(crate) async fn relay(&self, exchange: &Arc<Exchange>, decided: &[(&str, Option<&str>)]) -> Answer {
        let mut params = passable(exchange, &decided.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        for (name, value) in decided {
            if let Some(value) = value {
                params.set(*name, *value);
            }
        }
        let relay = Relay {
            method: &exchange.method,
            params,
            exchange: Some(exchange),
            change: None,
            definition: None,
            trace: None,
        };
        // A start has a time limit of its own.
        let connection = self.connection().await.map_err(Error::internal)?;
        let relaying = async {
            let ending = match connection.relay(&relay).await {
                Err(Lost::Unsent(_)) if !connection.is_open() => {
                    self.connection().await.map_err(Error::internal)?.relay(&relay).await
                }
                ending => ending,
            };
            ending.map_err(|lost| Error::internal(lost.why()))?
        };
        self.within_timeout(&exchange.method, relaying).await
    }

    async fn within_timeout<T>(&self, method: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let wait = self.server().settings.timeout;
        timeout(wait, work).await.unwrap_or_else(|_| {
            Err(Error::internal(
                self.describe(format!("did not answer {method} within {wait:?}; check it, or raise its timeout")),
            ))
        })
    }
}
