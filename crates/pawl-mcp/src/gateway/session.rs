//! One client's messages, from their arrival until each request is answered or cancelled.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pawl_engine::{Caller, Conversation, Report};

use super::{Gateway, Reply};
use crate::client::{Client, Exchange, Outbox, PendingHandOver, Role};
use crate::limits::REQUESTS_MAX;
use crate::task::Task;
use crate::upstream::Subscription;
use crate::wire::error::{BUSY, Error, INVALID_REQUEST};
use crate::wire::message::{Fault, Line, Message, batch, id_key};
use crate::wire::object::{Object, array};
use crate::wire::queue::{Receiver, queue};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ClientTransport {
    /// The gateway has this one client.
    Stdio,
    #[cfg(feature = "http")]
    Http,
}

/// A connection on stdio, a session over HTTP, or a single stateless request over HTTP.
pub(crate) struct Session {
    pub(super) gateway: Gateway,
    pub(super) transport: ClientTransport,
    caller: Mutex<Caller>,
    pub(super) client: Arc<Client>,
    /// Whether the upstreams have been told who the only client is.
    pub(super) introduced: AtomicBool,
    pub(super) subscriptions: Mutex<HashMap<String, Subscription>>,
    /// What servers said before the client was ready to hear it.
    pub(super) held: Mutex<Option<Receiver<Role>>>,
    requests: Mutex<HashMap<String, InFlight>>,
    /// Outcomes whose responses are queued and not yet written, by request.
    queued: Mutex<Vec<(String, Weak<PendingHandOver>)>>,
}

/// A request, and the task that answers it.
type InFlight = (Arc<Exchange>, Task<()>);

impl Session {
    pub(crate) fn new(gateway: Gateway, caller: Caller, transport: ClientTransport) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            transport,
            client: Client::new(caller.name.clone()),
            caller: Mutex::new(caller),
            introduced: AtomicBool::new(false),
            subscriptions: Mutex::default(),
            held: Mutex::default(),
            requests: Mutex::default(),
            queued: Mutex::default(),
        })
    }

    pub(crate) fn caller(&self) -> Caller {
        self.caller.lock().clone()
    }

    /// Whether it is this principal's, whose `tools` may have changed since it was opened.
    #[cfg(feature = "http")]
    pub(crate) fn admit(&self, now: &Caller) -> bool {
        let mut caller = self.caller.lock();
        if caller.name == now.name {
            caller.tools.clone_from(&now.tools);
        }
        caller.name == now.name
    }

    /// Takes one line or body. Whatever belongs to it goes to `outbox`.
    pub(crate) fn receive(self: &Arc<Self>, text: Result<String, Fault>, conversation: &Conversation, outbox: &Outbox) {
        let text = match text {
            Ok(text) => text,
            Err(fault) => return self.take(Err(fault), conversation, outbox),
        };
        match batch(&text) {
            None => self.take(Message::parse(&text), conversation, outbox),
            Some(Err(fault)) => self.take(Err(fault), conversation, outbox),
            Some(Ok(messages)) => {
                let (inner, collected) = queue();
                messages.into_iter().for_each(|message| self.take(Message::parse(message), conversation, &inner));
                tokio::spawn(collect(collected, outbox.clone()));
            }
        }
    }

    pub(crate) fn take(
        self: &Arc<Self>,
        message: Result<Message, Fault>,
        conversation: &Conversation,
        outbox: &Outbox,
    ) {
        match message {
            Ok(Message::Request { id, method, params }) => {
                let started = self
                    .exchange(&method, params, conversation, outbox)
                    .and_then(|exchange| self.start(id, exchange, outbox));
                if let Err(error) = started {
                    outbox.push(Line::response(id, &Err(error)), Role::Response(Vec::new()));
                }
            }
            Ok(Message::Notification { method, params }) => self.notified(&method, params, outbox),
            Ok(Message::Response { id, answer }) => self.client.answered(id, answer),
            Err(fault) => {
                if let Some(id) = fault.id.as_deref().filter(|_| fault.is_response) {
                    self.client
                        .answered(id, Err(Error::internal(format!("the client's answer was refused: {}", fault.why))));
                }
                outbox.push(fault.response(), Role::Response(Vec::new()));
            }
        }
    }

    pub(crate) fn exchange(
        &self,
        method: &str,
        params: &str,
        conversation: &Conversation,
        outbox: &Outbox,
    ) -> Result<Arc<Exchange>, Error> {
        Exchange::new(self.client.clone(), method, params, conversation.clone(), outbox.clone())
    }

    pub(crate) fn start(self: &Arc<Self>, id: &str, exchange: Arc<Exchange>, outbox: &Outbox) -> Result<(), Error> {
        let bytes =
            exchange.params.members().chain(exchange.meta.members()).map(|(key, value)| key.len() + value.len());
        let places = Gateway::places_for(bytes.sum()) as u32;
        let place = self.gateway.0.places.clone().try_acquire_many_owned(places).map_err(|_| {
            let advice = "send this one again when some are answered";
            Error::new(BUSY, format!("{REQUESTS_MAX} requests are in flight, or fewer large ones; {advice}"))
        })?;
        let (key, mut requests) = (id_key(id), self.requests.lock());
        if requests.contains_key(&key) {
            return Err(Error::new(
                INVALID_REQUEST,
                format!("the id {id} belongs to a request that is still in flight"),
            ));
        }
        let (session, id, outbox, own) = (self.clone(), id.to_string(), outbox.clone(), exchange.clone());
        let answering = Task::spawn(async move {
            let Reply { answer, report } = session.reply(&id, &own).await;
            let (key, mut requests) = (id_key(&id), session.requests.lock());
            // A request that is no longer here was cancelled, and is neither answered nor handed over.
            if requests.get(&key).is_some_and(|(exchange, _)| Arc::ptr_eq(exchange, &own)) {
                let hand_overs = report.iter().map(|report| session.queue(&key, report)).collect();
                outbox.push(Line::response(&id, &answer), Role::Response(hand_overs));
                requests.remove(&key);
            }
            drop(place);
        });
        requests.insert(key, (exchange, answering));
        Ok(())
    }

    fn queue(&self, request: &str, report: &Report) -> Arc<PendingHandOver> {
        let (pending, mut queued) =
            (Arc::new(Mutex::new(Some(self.gateway.0.engine.actions.hand_over(report)))), self.queued.lock());
        queued.retain(|(_, pending)| pending.strong_count() > 0);
        queued.push((request.to_owned(), Arc::downgrade(&pending)));
        pending
    }

    /// Those that Pawl does not know go no further: nothing says that they change nothing.
    fn notified(&self, method: &str, params: &str, outbox: &Outbox) {
        match method {
            "notifications/initialized" if self.transport == ClientTransport::Stdio => self.attach(outbox),
            "notifications/cancelled" => {
                let id = Object::of(params).get("requestId").map(id_key);
                if let Some((exchange, _answering)) = id.as_ref().and_then(|id| self.requests.lock().remove(id)) {
                    exchange.cancel(params);
                    exchange.end();
                }
                let queued = self.queued.lock();
                let overtaken = queued.iter().filter(|(request, _)| Some(request) == id.as_ref());
                overtaken.filter_map(|(_, pending)| pending.upgrade()).for_each(|pending| drop(pending.lock().take()));
            }
            "notifications/progress" => self.client.progressed(Object::of(params)),
            "notifications/roots/list_changed" => {
                self.gateway.upstreams().iter().for_each(|upstream| upstream.roots_changed(params));
            }
            _ => {}
        }
    }

    /// From now on, what belongs to no request goes to `outbox`, starting with what was held.
    pub(crate) fn attach(&self, outbox: &Outbox) {
        if self.client.has_session() {
            let mut held = self.held.lock().take();
            while let Some((line, role)) = held.as_mut().and_then(Receiver::try_next) {
                outbox.push(line, role);
            }
            self.client.standing.open(outbox.clone());
        }
    }

    #[cfg(feature = "http")]
    pub(crate) fn is_idle(&self) -> bool {
        self.requests.lock().is_empty() && (self.held.lock().is_some() || !self.client.standing.is_heard())
    }

    /// The client will send nothing more, so nothing may wait for it.
    pub(crate) fn leave(&self) {
        self.client.leave();
    }

    /// Cancels all that it has in flight. A change that has started goes on, and is recorded.
    pub(crate) fn close(&self) {
        self.leave();
        self.client.standing.close();
        self.subscriptions.lock().clear();
        let requests = std::mem::take(&mut *self.requests.lock());
        requests.values().for_each(|(exchange, _)| exchange.end());
    }
}

/// Closes a session when it is dropped.
pub(crate) struct Closes(pub Arc<Session>);

impl Drop for Closes {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Gathers the responses to a batch into one message.
async fn collect(mut collected: Receiver<Role>, outbox: Outbox) {
    let (mut responses, mut all) = (Vec::new(), Vec::new());
    while let Some((line, role)) = collected.next().await {
        match role {
            Role::Aside => drop(outbox.offer(line, role)),
            Role::Response(hand_overs) => {
                responses.push(line.into_string());
                all.extend(hand_overs);
            }
        }
    }
    if !responses.is_empty() {
        outbox.push(Line::new(array(responses)), Role::Response(all));
    }
}
