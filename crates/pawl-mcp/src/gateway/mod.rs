//! What a client's requests mean, whichever transport they come by.

mod elicit;
mod greeting;
mod lists;
mod methods;
mod own_tools;
mod parking;
mod reload;
mod route;
mod session;
mod subscriptions;
mod tools;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use pawl_core::{ActionId, Limits};
use pawl_engine::{Engine, Report};
use tokio::sync::{Semaphore, watch};

pub(crate) use session::{ClientTransport, Closes, Session};

use self::parking::Parking;
use crate::limits::{BODIES_MAX, PLACE_BYTES, REQUESTS_MAX};
use crate::upstream::{Offer, Upstream};
use crate::wire::error::Error;
use crate::wire::message::Answer;
use crate::wire::protocol::Generation;

/// One MCP server that stands for the engine's tools and all that its upstreams offer. Clones share it.
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    engine: Engine,
    upstreams: RwLock<Arc<[Upstream]>>,
    audience: Mutex<reload::Audience>,
    /// The proposals about which the client has been asked.
    asked: Mutex<BTreeSet<ActionId>>,
    limits: Limits,
    /// One for each request in flight.
    places: Arc<Semaphore>,
    parking: Parking,
    /// What has been said on standard error about tools that are not listed.
    explained: Mutex<BTreeSet<String>>,
    closing: watch::Sender<bool>,
}

/// An answer, and the action whose outcome it tells of, if any.
struct Reply {
    answer: Answer,
    report: Option<Box<Report>>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self { answer, report: None }
    }
}

impl Gateway {
    /// `upstreams` are clones of those among the engine's sources. It starts none of them yet.
    pub fn new(engine: Engine, upstreams: Vec<Upstream>, limits: Limits) -> Self {
        upstreams.iter().for_each(Upstream::join_gateway);
        let (places, closing) = (Arc::new(Semaphore::new(REQUESTS_MAX)), watch::Sender::new(false));
        let ((parking, explained, audience, asked), upstreams) = (Default::default(), RwLock::new(upstreams.into()));
        Self(Arc::new(Inner { engine, upstreams, audience, asked, limits, places, parking, explained, closing }))
    }

    /// As the last reload left it. A request keeps the one that it began with.
    pub(crate) fn engine(&self) -> Engine {
        self.0.engine.newest()
    }

    fn upstreams(&self) -> Arc<[Upstream]> {
        self.0.upstreams.read().clone()
    }

    /// Ends the streams that would otherwise stay open for ever, so that a transport can shut down. Calls in flight go on.
    pub fn close(&self) {
        self.0.closing.send_replace(true);
    }

    pub(crate) async fn closed(&self) {
        let _ = self.0.closing.subscribe().wait_for(|closing| *closing).await;
    }

    pub(crate) fn limits(&self) -> Limits {
        self.0.limits
    }

    /// How many places a request of this size takes.
    pub(crate) fn places_for(bytes: usize) -> usize {
        (1 + bytes / PLACE_BYTES).min(REQUESTS_MAX / BODIES_MAX)
    }

    pub(crate) fn has_room_for(&self, count: usize) -> bool {
        self.0.places.available_permits() >= count
    }

    /// Waits until `count` more places could be taken.
    pub(crate) async fn room_for(&self, count: usize) {
        let _ = self.0.places.acquire_many(count.try_into().unwrap_or(u32::MAX)).await;
    }
}

/// What each upstream offers, or why it cannot say.
async fn offers(upstreams: &[Upstream], client: Generation) -> Vec<Result<Offer, String>> {
    join_all(upstreams.iter().map(|upstream| upstream.offer(client))).await
}

/// A name that nobody can guess.
pub(crate) fn token() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::internal(format!("the system gave no random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}
