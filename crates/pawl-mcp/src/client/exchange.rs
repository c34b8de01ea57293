//! One request of a client's, and the way back to it.

use std::sync::Arc;

use parking_lot::Mutex;
use pawl_engine::{Conversation, Trace};
use tokio::sync::{Notify, oneshot};

use super::{Ask, Client, Outbox, Role, unanswered};
use crate::wire::error::{Error, METHOD_NOT_FOUND};
use crate::wire::message::{Answer, Line};
use crate::wire::object::{Object, quote};
use crate::wire::protocol::{
    CAPABILITIES_KEY, CLIENT_INFO_KEY, Generation, LOG_LEVEL_KEY, Level, SESSION_VERSIONS, STATELESS_VERSION,
    VERSION_KEY, capability_for, takes_input, unsupported_version,
};

pub(crate) struct Exchange {
    pub client: Arc<Client>,
    pub method: String,
    /// Without `_meta`.
    pub params: Object<'static>,
    /// Without what a stateless request says of its sender.
    pub meta: Object<'static>,
    /// What the headers of its HTTP request say.
    pub conversation: Conversation,
    stateless: Option<Stateless>,
    state: Mutex<State>,
    asked: Notify,
}

struct Stateless {
    capabilities: Arc<str>,
    info: Option<String>,
    level: Option<Level>,
}

#[derive(Default)]
struct State {
    /// Absent once the request is answered, and while a stateless client is away fetching input.
    outbox: Option<Outbox>,
    progress_token: Option<String>,
    /// What a stateless client has yet to answer: the key, the request and who waits.
    inputs: Vec<(String, String, oneshot::Sender<Answer>)>,
    last_input: u64,
    ended: bool,
    /// The `params` of the client's `notifications/cancelled`.
    cancellation: Option<String>,
}

impl Exchange {
    pub(crate) fn new(
        client: Arc<Client>,
        method: &str,
        params: &str,
        conversation: Conversation,
        outbox: Outbox,
    ) -> Result<Arc<Self>, Error> {
        let mut params = Object::parse(params).map_err(|error| Error::invalid_params(format!("params: {error}")))?;
        let meta = params.take("_meta").unwrap_or("{}".into());
        let mut meta = Object::parse(&meta).map_err(|error| Error::invalid_params(format!("_meta: {error}")))?;
        let stateless = Stateless::take(&mut meta, method)?;
        let progress_token = meta.given("progressToken").map(String::from);
        Ok(Arc::new(Self {
            client,
            method: method.into(),
            params: params.into_owned(),
            meta: meta.into_owned(),
            conversation,
            stateless,
            state: Mutex::new(State { outbox: Some(outbox), progress_token, ..State::default() }),
            asked: Notify::new(),
        }))
    }

    pub(crate) fn generation(&self) -> Generation {
        if self.stateless.is_some() { Generation::Stateless } else { Generation::Session }
    }

    pub(crate) fn capabilities(&self) -> Arc<str> {
        self.stateless.as_ref().map_or_else(|| self.client.capabilities(), |sender| sender.capabilities.clone())
    }

    pub(crate) fn info(&self) -> Option<&str> {
        self.stateless.as_ref()?.info.as_deref()
    }

    pub(crate) fn trace(&self) -> Option<Trace> {
        Trace::parse(&self.meta.string("traceparent")?, self.meta.string("tracestate").as_deref())
    }

    /// The least severe log that the client asked for, if it did.
    pub(crate) fn level(&self) -> Option<Level> {
        self.stateless.as_ref().map_or_else(|| self.client.level(), |sender| sender.level)
    }

    pub(crate) fn outbox(&self) -> Option<Outbox> {
        self.state.lock().outbox.clone()
    }

    /// Passes on a server's notification about this request.
    pub(crate) fn notify(&self, method: &str, params: &Object) {
        match self.outbox().filter(|outbox| !outbox.is_closed()) {
            Some(outbox) => drop(outbox.offer(Line::notification(method, &params.text()), Role::Aside)),
            None => self.client.standing.notify(method, params),
        }
    }

    /// Passes on progress under the client's own token.
    pub(crate) fn progress(&self, params: Object) {
        let state = self.state.lock();
        if let (Some(outbox), Some(token)) = (&state.outbox, &state.progress_token) {
            let params = params.view().with("progressToken", token.as_str()).text();
            outbox.offer(Line::notification("notifications/progress", &params), Role::Aside);
        }
    }

    /// Whether a server's request can be put to the client in the course of this one.
    pub(crate) fn can_ask(&self) -> bool {
        self.stateless.is_none() || (takes_input(&self.method) && !self.state.lock().ended)
    }

    /// Puts a server's request to the client, in the manner of the client's generation.
    pub(crate) async fn ask(&self, ask: Ask) -> Answer {
        let Some(sender) = &self.stateless else { return self.client.ask(self.outbox(), ask).await };
        ask.check(&sender.capabilities)?;
        if capability_for(&ask.method).is_none() || !takes_input(&self.method) {
            let why = format!("a {STATELESS_VERSION} client cannot be sent {} during {}", ask.method, self.method);
            return Err(Error::new(METHOD_NOT_FOUND, why));
        }
        let (waiter, answer) = oneshot::channel();
        {
            let mut state = self.state.lock();
            if state.ended {
                return Err(unanswered());
            }
            state.last_input += 1;
            let key = format!("input-{}", state.last_input);
            let request = Object::new().with("method", quote(&ask.method)).with("params", ask.params).text();
            state.inputs.retain(|(.., waiter)| !waiter.is_closed());
            state.inputs.push((key, request, waiter));
        }
        self.asked.notify_one();
        answer.await.unwrap_or_else(|_| Err(unanswered()))
    }

    /// Waits until a stateless client has something to answer, and returns it as `inputRequests`.
    pub(crate) async fn input_requests(&self) -> String {
        loop {
            let mut requests = Object::new();
            for (key, request, _) in self.state.lock().inputs.iter().filter(|(.., waiter)| !waiter.is_closed()) {
                requests.set(key.clone(), request.clone());
            }
            if !requests.is_empty() {
                return requests.text();
            }
            self.asked.notified().await;
        }
    }

    /// The client has gone to fetch input.
    pub(crate) fn suspend(&self) {
        self.state.lock().outbox = None;
    }

    /// Whether its server waits for input that the client has gone to fetch, perhaps never to come back.
    pub(crate) fn is_parked(&self) -> bool {
        let state = self.state.lock();
        state.outbox.is_none() && state.inputs.iter().any(|(.., waiter)| !waiter.is_closed())
    }

    /// The client is back with `retry`, which brings input and a new way back.
    pub(crate) fn resume(&self, retry: &Self) {
        let (outbox, responses) = (retry.outbox(), retry.params.object("inputResponses"));
        let mut state = self.state.lock();
        state.outbox = outbox;
        state.progress_token = retry.meta.given("progressToken").map(String::from);
        let response = |key: &str| responses.get(key).filter(|response| response.starts_with('{'));
        for (key, _, waiter) in state.inputs.extract_if(.., |(key, ..)| response(key).is_some()) {
            let _ = waiter.send(response(&key).map(String::from).ok_or_else(unanswered));
        }
    }

    pub(crate) fn cancel(&self, params: &str) {
        self.state.lock().cancellation = Some(params.into());
    }

    pub(crate) fn cancellation(&self) -> Option<String> {
        self.state.lock().cancellation.clone()
    }

    /// The request is answered or cancelled. A change may outlive it, but has no way back from now on.
    pub(crate) fn end(&self) {
        let mut state = self.state.lock();
        state.ended = true;
        state.outbox = None;
        state.inputs.clear();
    }
}

impl Stateless {
    /// Takes what a stateless request says of its sender out of `meta`. `None` for a request of a session.
    fn take(meta: &mut Object, method: &str) -> Result<Option<Self>, Error> {
        let version = meta.string(VERSION_KEY).map(String::from);
        let [_, capabilities, info, level] =
            [VERSION_KEY, CAPABILITIES_KEY, CLIENT_INFO_KEY, LOG_LEVEL_KEY].map(|key| meta.take(key));
        match version.as_deref() {
            Some(STATELESS_VERSION) => {}
            Some(other) if SESSION_VERSIONS.contains(&other) && method != "server/discover" => return Ok(None),
            Some(other) => return Err(unsupported_version(other)),
            None if capabilities.is_none() && method != "server/discover" => return Ok(None),
            None => return Err(Error::invalid_params(format!("_meta needs the string {VERSION_KEY}"))),
        }
        let capabilities = capabilities.filter(|capabilities| capabilities.starts_with('{'));
        let capabilities =
            capabilities.ok_or_else(|| Error::invalid_params(format!("_meta needs the object {CAPABILITIES_KEY}")))?;
        let level = level.map(|level| Level::parse(&level)).transpose()?;
        Ok(Some(Self { capabilities: capabilities.into(), info: info.map(String::from), level }))
    }
}
