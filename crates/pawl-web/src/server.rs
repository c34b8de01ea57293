//! Listens, serves, and shuts down without leaving an action unknown.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use pawl_config::{Access, AddedRule, Config, ConfigError, NewRule};
use pawl_core::limits::POLL_INTERVAL;
use pawl_engine::Engine;
use pawl_mcp::{Gateway, HostGuard};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

use crate::app::{App, router};
use crate::limits::LINGER;
use crate::principals::{Place, Principals};
use crate::telemetry::Telemetry;
use crate::{connections, warn};

/// A socket that listens, and who may use it.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
}

/// What a server serves.
pub struct Served<'a> {
    pub engine: &'a Engine,
    pub config: &'a Config,
    pub gateway: Gateway,
    pub telemetry: &'a Telemetry,
    /// The approver, where there are no principals.
    pub user: &'a str,
    /// Sessions are valid at the servers that share it.
    pub term: &'a str,
    /// Where people reach it.
    pub url: &'a str,
    /// The host names under which a proxy in front serves Pawl.
    pub names: Vec<String>,
    pub reloads: mpsc::UnboundedReceiver<Reloaded>,
    pub add_rule: AddRule,
}

/// What a server is to go on with, once its settings have been read again.
pub struct Reloaded {
    pub engine: Engine,
    pub config: Config,
    pub access: Access,
}

/// Adds a rule to the file of these settings. It gives them as they then are, and why the rule does not count, if so.
pub type AddRule = fn(&Config, &NewRule) -> Result<(AddedRule, Config, Option<String>), ConfigError>;

impl Server {
    /// Without principals, it refuses any address but loopback.
    pub async fn bind(address: SocketAddr, access: Access) -> io::Result<Self> {
        if access.is_open() && !address.ip().is_loopback() {
            let why =
                "anybody who could reach it could call tools. Add [principals] to pawl.toml, or listen on 127.0.0.1";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener, access })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`. Then it takes no new request, and returns once no action of its own is in flight.
    pub async fn serve(self, served: Served<'_>, stop: impl Future<Output = ()>) {
        let Served { engine, config, gateway, telemetry, user, term, url, names, mut reloads, add_rule } = served;
        let place = Place { key: engine.journal.key(), term, url, user, own_user: crate::own_user() };
        let mut app = Arc::new(App {
            principals: Principals::new(self.access, &place, None),
            add_rule,
            engine: engine.clone(),
            config: config.clone(),
            programs: Arc::new(tokio::sync::Semaphore::new(connections::programs_max())),
            bodies: Default::default(),
            status: Default::default(),
            metrics: telemetry.metrics.clone(),
            closing: Default::default(),
            replaced: Default::default(),
        });
        let (mcp, guard) = (pawl_mcp::router(gateway.clone()), HostGuard::new(self.address, names));
        let routes = watch::Sender::new(router(app.clone(), mcp.clone(), guard.clone()));
        let mut serving = tokio::spawn(connections::serve(self.listener, routes.subscribe(), app.closing.subscribe()));
        let reloading = async {
            while let Some(Reloaded { engine, config, access }) = reloads.recv().await {
                let new = Arc::new(App {
                    principals: Principals::new(access, &place, Some(&app.principals)),
                    add_rule,
                    engine,
                    config,
                    programs: app.programs.clone(),
                    bodies: app.bodies.clone(),
                    status: Default::default(),
                    metrics: app.metrics.clone(),
                    closing: app.closing.clone(),
                    replaced: Default::default(),
                });
                drop(routes.send_replace(router(new.clone(), mcp.clone(), guard.clone())));
                app.principals.shut_out_by(&new.principals).iter().for_each(|name| gateway.shut_out(name));
                std::mem::replace(&mut app, new).replaced.send_replace(true);
            }
            std::future::pending().await
        };
        // `stop` makes the reloads, and reports each after one yield, by when it must have been taken up here.
        tokio::select! { biased; () = reloading => {}, () = stop => {} }
        app.closing.send_replace(true);
        gateway.close();
        let mut told = false;
        // A request that is being read may yet start an action, so a count of none is trusted only after a pause.
        let mut settle = async || {
            let mut waited = false;
            while let Ok(count @ 1..) = engine.query.in_flight().await {
                if !std::mem::replace(&mut told, true) {
                    warn(&format!("waiting for the started actions ({count}). Signal again to leave them unknown"));
                }
                waited = true;
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            waited
        };
        settle().await;
        while tokio::time::timeout(LINGER, &mut serving).await.is_err() && settle().await {}
        serving.abort();
    }
}
