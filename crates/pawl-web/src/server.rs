//! Listens, serves, and shuts down without leaving an action unknown.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use pawl_config::{Config, Principal};
use pawl_core::limits::POLL_INTERVAL;
use pawl_engine::Engine;
use pawl_mcp::{Gateway, HostGuard};
use tokio::net::TcpListener;

use crate::app::{App, router};
use crate::limits::LINGER;
use crate::principals::Principals;
use crate::telemetry::Telemetry;
use crate::{connections, warn};

/// A socket that listens, and who may use it.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    principals: Vec<Principal>,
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
    /// The host names under which a proxy in front serves Pawl.
    pub names: Vec<String>,
}

impl Server {
    /// Without principals, it refuses any address but loopback.
    pub async fn bind(address: SocketAddr, principals: Vec<Principal>) -> io::Result<Self> {
        if principals.is_empty() && !address.ip().is_loopback() {
            let why =
                "anybody who could reach it could call tools. Add [principals] to pawl.toml, or listen on 127.0.0.1";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener, principals })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`. Then it takes no new request, and returns once no action of its own is in flight.
    pub async fn serve(self, served: Served<'_>, stop: impl Future<Output = ()>) {
        let Served { engine, config, gateway, telemetry, user, term, names } = served;
        let app = Arc::new(App {
            principals: Principals::new(self.principals, engine.journal.key(), term, user, crate::own_user()),
            engine: engine.clone(),
            config: config.clone(),
            programs: Arc::new(tokio::sync::Semaphore::new(connections::programs_max())),
            bodies: Default::default(),
            status: Default::default(),
            metrics: telemetry.metrics.clone(),
            closing: Default::default(),
        });
        let router = router(app.clone(), gateway.clone(), HostGuard::new(self.address, names));
        let mut serving = tokio::spawn(connections::serve(self.listener, router, app.closing.subscribe()));
        let keeper = engine.clone();
        let keeping = tokio::spawn(async move { keeper.actions.run_background().await });
        stop.await;
        keeping.abort();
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
