//! The gateway's clients, as a server's messages reach them.

mod exchange;
mod listener;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use pawl_engine::HandOver;
use tokio::sync::oneshot;

pub(crate) use exchange::Exchange;
pub(crate) use listener::Listener;

use crate::wire::error::{Error, METHOD_NOT_FOUND};
use crate::wire::message::{Answer, Line, own_id};
use crate::wire::object::Object;
use crate::wire::protocol::{Level, capability_for};
use crate::wire::queue;

/// Where messages wait to be written to a client.
pub(crate) type Outbox = queue::Sender<Role>;

/// What a message is to the client.
pub(crate) enum Role {
    /// A notification, or a server's request.
    Aside,
    /// The response to its request, with the outcomes that it hands over.
    Response(Vec<Arc<PendingHandOver>>),
}

/// An outcome on its way to the client. A cancellation that overtakes it empties it.
pub(crate) type PendingHandOver = Mutex<Option<HandOver>>;

impl Role {
    /// To be called once the message's bytes are out.
    pub(crate) fn written(self) {
        if let Self::Response(hand_overs) = self {
            hand_overs.iter().filter_map(|pending| pending.lock().take()).for_each(HandOver::written);
        }
    }
}

/// A server's request to a client.
pub(crate) struct Ask {
    pub method: String,
    pub params: String,
    /// Takes the client's progress on it back to the server.
    pub progress: Option<Progress>,
}

pub(crate) type Progress = Arc<dyn Fn(Object) + Send + Sync>;

impl Ask {
    /// Refuses what a client with these capabilities did not offer to answer.
    fn check(&self, capabilities: &str) -> Result<(), Error> {
        match capability_for(&self.method) {
            Some(needed) if !Object::of(capabilities).has(needed) => {
                Err(Error::new(METHOD_NOT_FOUND, format!("the client does not support {needed}")))
            }
            _ => Ok(()),
        }
    }
}

fn unanswered() -> Error {
    Error::internal("the client has disconnected")
}

/// One connection on stdio, one session over HTTP, or one stateless request over HTTP.
pub(crate) struct Client {
    pub id: u64,
    pub principal: String,
    /// The way to a session for what belongs to no request.
    pub standing: Arc<Listener>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From `initialize`.
    capabilities: Option<Arc<str>>,
    level: Option<Level>,
    asks: HashMap<u64, (oneshot::Sender<Answer>, Option<Progress>)>,
    last_ask: u64,
    gone: bool,
}

impl Client {
    pub(crate) fn new(principal: String) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            id: NEXT.fetch_add(1, Relaxed),
            principal,
            standing: Listener::standing(),
            state: Mutex::default(),
        })
    }

    pub(crate) fn initialize(&self, capabilities: &str) {
        self.state.lock().capabilities = Some(capabilities.into());
    }

    /// Another replica may ask the same client, and the answer to its question must not be taken for that to one of
    /// ours. So ours begin at a random number, which still fits in 32 bits.
    #[cfg(feature = "http")]
    pub(crate) fn number_asks_apart(&self) -> Result<(), Error> {
        let random = getrandom::u32().map_err(|error| Error::internal(format!("no random bytes: {error}")))?;
        self.state.lock().last_ask = (1 << 29) + u64::from(random >> 2);
        Ok(())
    }

    pub(crate) fn has_session(&self) -> bool {
        self.state.lock().capabilities.is_some()
    }

    fn capabilities(&self) -> Arc<str> {
        self.state.lock().capabilities.clone().unwrap_or_else(|| "{}".into())
    }

    pub(crate) fn level(&self) -> Option<Level> {
        self.state.lock().level
    }

    pub(crate) fn set_level(&self, level: Level) {
        self.state.lock().level = Some(level);
    }

    /// Sends a session a request, by `outbox` if that is still read. Dropping the future cancels the request.
    pub(crate) async fn ask(&self, outbox: Option<Outbox>, ask: Ask) -> Answer {
        ask.check(&self.capabilities())?;
        let outbox = outbox.filter(|outbox| !outbox.is_closed()).or_else(|| self.standing.outbox());
        let (sender, answer) = oneshot::channel();
        let asking = {
            let mut state = self.state.lock();
            let outbox = outbox.filter(|_| !state.gone).ok_or_else(unanswered)?;
            state.last_ask += 1;
            let id = state.last_ask;
            state.asks.insert(id, (sender, ask.progress.clone()));
            CancelOnDrop { client: self, id, outbox }
        };
        let mut params = ask.params;
        if ask.progress.is_some() {
            // Two servers may have chosen the same token.
            let members = Object::of(&params);
            let meta = members.object("_meta").with("progressToken", asking.id.to_string()).text();
            params = members.with("_meta", meta).text();
        }
        if !asking.outbox.offer(Line::request(asking.id, &ask.method, &params), Role::Aside) {
            return Err(unanswered());
        }
        answer.await.unwrap_or_else(|_| Err(unanswered()))
    }

    /// Takes the client's response to an ask.
    pub(crate) fn answered(&self, id: &str, answer: Answer) {
        if let Some((sender, _)) = own_id(id).and_then(|id| self.state.lock().asks.remove(&id)) {
            let _ = sender.send(answer);
        }
    }

    /// Takes the client's progress on an ask.
    pub(crate) fn progressed(&self, params: Object) {
        let id = params.get("progressToken").and_then(own_id);
        if let Some(progress) = id.and_then(|id| self.state.lock().asks.get(&id)?.1.clone()) {
            progress(params);
        }
    }

    /// It will answer nothing more.
    pub(crate) fn leave(&self) {
        let mut state = self.state.lock();
        state.gone = true;
        state.asks.clear();
    }
}

/// Cancels an ask that is dropped unanswered.
struct CancelOnDrop<'a> {
    client: &'a Client,
    id: u64,
    outbox: Outbox,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if self.client.state.lock().asks.remove(&self.id).is_some() {
            let params = Object::new().with("requestId", self.id.to_string()).text();
            self.outbox.offer(Line::notification("notifications/cancelled", &params), Role::Aside);
        }
    }
}
