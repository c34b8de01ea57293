//! Which requests may use a connection that was kept from an earlier one.
//!
//! A server can close an idle connection just as a request is put on it, and that looks the same as a lost answer.

use std::cell::Cell;

use reqwest::{Client, ClientBuilder, Response};
use tower::util::MapResponseLayer;

use crate::cause;

tokio::task_local! {
    /// Whether the request that is being sent has made a connection of its own.
    static HAS_CONNECTED: Cell<bool>;
}

/// The connections to one origin.
#[derive(Clone)]
pub struct Connections {
    kept: Client,
    fresh: Client,
}

impl Connections {
    pub fn new(builder: impl Fn() -> Result<ClientBuilder, String>) -> Result<Self, String> {
        // A connection that loses the race with a kept one is finished on another task, and is not noted.
        let note = MapResponseLayer::new(|connection| {
            _ = HAS_CONNECTED.try_with(|has_connected| has_connected.set(true));
            connection
        });
        Ok(Self {
            kept: builder()?.connector_layer(note).build().map_err(cause)?,
            fresh: builder()?.pool_max_idle_per_host(0).build().map_err(cause)?,
        })
    }

    /// For what must not be sent twice. Each request has a new connection.
    pub fn fresh(&self) -> &Client {
        &self.fresh
    }

    /// For a request that changes nothing. If a kept connection ends before the answer begins, it is sent once more.
    pub async fn read<'a, F: Future<Output = reqwest::Result<Response>>>(
        &'a self,
        send: impl Fn(&'a Client) -> F,
    ) -> reqwest::Result<Response> {
        let first = async { (send(&self.kept).await, HAS_CONNECTED.with(Cell::get)) };
        match HAS_CONNECTED.scope(Cell::new(false), first).await {
            (Err(error), false) if error.is_request() && !error.is_connect() => send(&self.fresh).await,
            (sent, _) => sent,
        }
    }
}
