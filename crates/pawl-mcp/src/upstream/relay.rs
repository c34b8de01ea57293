//! Carries a request to a server, whichever generation each side speaks.

use std::sync::Arc;

use futures_util::future::try_join_all;
use pawl_engine::Trace;

use super::connection::{Change, Connection, Request};
use super::pending::{Ending, Lost, Requester};
use crate::client::{Ask, Exchange};
use crate::limits::{ASKS_MAX, INPUT_ROUNDS_MAX};
use crate::wire::error::{Error, URL_ELICITATION_REQUIRED};
use crate::wire::message::Answer;
use crate::wire::object::{Object, quote};
use crate::wire::protocol::{Generation, Level, requires_input, takes_input};

/// A request as it is to reach the server, but for what depends on the generation.
pub(super) struct Relay<'a> {
    pub method: &'a str,
    pub params: Object<'a>,
    pub exchange: Option<&'a Arc<Exchange>>,
    pub change: Option<&'a Change>,
    pub definition: Option<&'a str>,
    pub trace: Option<&'a Trace>,
}

/// The members of a client's `params` that may go to a server, less `decided`, which Pawl fills in.
///
/// Some servers match names whatever their case, so a `Name` beside the `name` that the gate judged must not travel.
pub(super) fn passable<'a>(exchange: &'a Exchange, decided: &[&str]) -> Object<'a> {
    let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    let mut params = exchange.params.view();
    params.retain(|name| {
        let mut own = decided.iter().chain(&["_meta", "task", "inputResponses", "requestState"]);
        name.is_ascii() && !decided.contains(&name) && !own.any(|own| letters(own) == letters(name))
    });
    params
}

impl Connection {
    pub(super) async fn relay(self: &Arc<Self>, relay: &Relay<'_>) -> Ending {
        let client = relay.exchange.map_or(Generation::Session, |exchange| exchange.generation());
        let input = relay.change.and_then(|change| change.input.as_ref());
        let generation = if input.is_some() { Generation::Stateless } else { self.generation_for(client) };
        if !self.speaks(generation) && input.is_some() {
            return Err(Lost::Unsent(
                self.server.describe("no longer speaks the protocol in which it asked for input"),
            ));
        }
        let mut params = relay.params.view();
        input.iter().flat_map(|input| input.members()).for_each(|(name, value)| params.set(name, value));
        let request = |params| Request {
            requester: relay.exchange.cloned().map_or(Requester::Absent, Requester::Client),
            change: relay.change,
            definition: relay.definition,
            trace: relay.trace,
            ..Request::new(generation, relay.method, params)
        };
        if generation == Generation::Session {
            if let Some(exchange) = relay.exchange {
                self.lower_level(exchange.level()).await;
            }
            let ending = self.request(request(params)).await;
            if let (Ok(Err(error)), Some(exchange)) = (&ending, relay.exchange) {
                self.note_elicitations(error, exchange);
            }
            return ending;
        }
        // What was approved is what runs, so a change takes input only from a person, through the journal.
        if relay.change.is_some() || !takes_input(relay.method) {
            return self.request(request(params)).await;
        }
        if let Some(exchange) = relay.exchange.filter(|_| client == Generation::Stateless) {
            if let Some(responses) = exchange.params.get("inputResponses") {
                let responses = self.server.confine(responses);
                Object::of(&responses).members().for_each(|(_, response)| self.note_roots(response));
                params.set("inputResponses", responses);
            }
            if let Some(state) = exchange.params.get("requestState") {
                params.set("requestState", state);
            }
            return self.request(request(params)).await;
        }
        for _ in 0..INPUT_ROUNDS_MAX {
            let answer = self.request(request(params)).await?;
            let Some(result) = answer.as_deref().ok().map(Object::of).filter(requires_input) else { return Ok(answer) };
            params = relay.params.view();
            if let Some(state) = result.given("requestState") {
                params.set("requestState", state.to_string());
            }
            if result.has("inputRequests") {
                match self.gather(&result.object("inputRequests"), relay.exchange).await {
                    Ok(responses) => params.set("inputResponses", responses),
                    Err(error) => {
                        let why =
                            self.server.describe(format!("needs input that it could not get: {}", error.message()));
                        return Ok(Err(Error::internal(why)));
                    }
                }
            }
        }
        Ok(Err(Error::internal(self.server.describe(format!("still asked for input after {INPUT_ROUNDS_MAX} rounds")))))
    }

    /// Puts a stateless server's `inputRequests` to a session, and returns the `inputResponses`.
    async fn gather(&self, requests: &Object<'_>, exchange: Option<&Arc<Exchange>>) -> Answer {
        if requests.members().count() > ASKS_MAX {
            return Err(Error::internal(format!("it made more than {ASKS_MAX} requests at once")));
        }
        let asks: Vec<_> = requests.members().map(|(key, request)| self.put_input(key, request, exchange)).collect();
        let responses = try_join_all(asks).await?;
        Ok(requests
            .members()
            .zip(responses)
            .fold(Object::new(), |all, ((key, _), response)| all.with(key, response))
            .text())
    }

    async fn put_input(&self, key: &str, request: &str, exchange: Option<&Arc<Exchange>>) -> Answer {
        let request = Object::of(request);
        let (method, mut params) = (request.string("method").unwrap_or_default(), request.object("params"));
        if let Some(roots) = self.server.declared_roots().filter(|_| method == "roots/list") {
            return Ok(roots);
        }
        if params.string("mode").as_deref() == Some("url") {
            // The earlier generation requires one.
            params.set_if_absent("elicitationId", quote(key));
        }
        let exchange = exchange.ok_or_else(|| Error::internal("there is no client to ask"))?;
        let answer = exchange.ask(Ask { method: method.into(), params: params.text(), progress: None }).await;
        answer.inspect(|answer| self.note_roots(answer))
    }

    fn note_elicitations(&self, error: &Error, exchange: &Exchange) {
        if error.code() == Some(URL_ELICITATION_REQUIRED) {
            for params in Object::of(&error.0).object("data").items("elicitations").unwrap_or_default() {
                self.asks.note_elicitation(params, &exchange.client);
            }
        }
    }

    /// A session has one log level for all of Pawl's clients. It is kept at the lowest that any of them wants, and
    /// each is given only what it asked for.
    async fn lower_level(self: &Arc<Self>, wanted: Option<Level>) {
        let now = *self.level.lock();
        if let Some(wanted) = wanted.or(now.map(|_| Level::INFO)).filter(|wanted| now.is_none_or(|now| *wanted < now)) {
            self.set_level(wanted).await;
        }
    }

    async fn set_level(self: &Arc<Self>, level: Level) {
        if self.offer(Generation::Session).is_some_and(|offer| offer.capabilities.has("logging")) {
            *self.level.lock() = Some(level);
            self.best_effort_request("logging/setLevel", Object::new().with("level", level.json())).await;
        }
    }

    /// A session's client has asked for this level.
    pub(super) async fn level_chosen(self: &Arc<Self>, level: Level) {
        match self.server.sole_client() {
            Some(_) => self.set_level(level).await,
            None => self.lower_level(Some(level)).await,
        }
    }
}
