//! Takes each message of a server's to whom it is meant for, and to nobody else.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::connection::Connection;
use super::pending::{Addressee, Lost};
use crate::wire::message::{Fault, Message, batch, own_id};
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, Level, List, SUBSCRIPTION_KEY};

impl Connection {
    /// `stream` is the request on whose HTTP response this came.
    pub(super) fn receive(self: &Arc<Self>, text: Result<String, Fault>, stream: Option<u64>) {
        let text = match text {
            Ok(text) => self.server.hide_tokens(text),
            Err(fault) => return self.handle_malformed(fault, None),
        };
        match batch(&text) {
            Some(Ok(messages)) => messages.into_iter().for_each(|message| self.receive_one(message, stream)),
            _ => self.receive_one(&text, stream),
        }
    }

    fn receive_one(self: &Arc<Self>, text: &str, stream: Option<u64>) {
        match Message::parse(text) {
            Ok(Message::Response { id, answer }) => match (own_id(id), answer) {
                (Some(id), answer) => drop(self.pending.lock().answer(id, Ok(answer))),
                (None, Err(error)) => self.warn(format!("reported {}", self.server.excerpt(&error.message()))),
                (None, Ok(_)) => {
                    self.warn(format!("answered a request that was never made: {}", self.server.excerpt(id)))
                }
            },
            Ok(Message::Request { id, method, params }) => self.asked(id, &method, params, stream),
            Ok(Message::Notification { method, params }) => self.notified(&method, Object::of(params), stream),
            Err(fault) => self.handle_malformed(fault, Some(text)),
        }
    }

    fn handle_malformed(&self, fault: Fault, text: Option<&str>) {
        if let Some(id) = fault.id.as_deref().filter(|_| fault.is_response).and_then(own_id) {
            let why = self.server.describe(format!("gave an answer that cannot be used: {}", fault.why));
            if self.pending.lock().answer(id, Err(Lost::Unknown(why))) {
                return;
            }
        }
        let noise = text.map_or(fault.why, |text| self.server.excerpt(text.trim()));
        self.warn(format!(
            "wrote something that is not MCP, which was skipped: {noise}; make it log to standard error"
        ));
        *self.noise.lock() = Some(noise);
    }

    fn notified(&self, method: &str, params: Object, stream: Option<u64>) {
        match method {
            "notifications/progress" => {
                let id = params.get("progressToken").and_then(own_id);
                if let Some(exchange) = id.and_then(|id| self.pending.lock().exchange(id)) {
                    exchange.progress(params);
                }
            }
            "notifications/cancelled" => {
                let Some(id) = params.get("requestId") else { return };
                // A stateless server makes no requests. It says this of a `subscriptions/listen` that it has ended.
                if let Some(id) = own_id(id).filter(|_| !self.speaks(Generation::Session)) {
                    self.pending.lock().answer(id, Err(Lost::Unknown(self.server.describe("cancelled the request"))));
                }
                self.asks.cancel(id);
            }
            "notifications/subscriptions/acknowledged" => {
                if let Some(id) = params.object("_meta").get(SUBSCRIPTION_KEY).and_then(own_id).or(stream) {
                    self.pending.lock().acknowledge(id);
                }
            }
            "notifications/resources/updated" => self.server.updated(method, &params),
            "notifications/elicitation/complete" => {
                let asked = params.string("elicitationId").and_then(|id| self.asks.elicited(&id));
                if let Some(client) = asked.or_else(|| self.server.sole_client()) {
                    client.standing.notify(method, &params);
                }
            }
            _ => match List::ANNOUNCED.into_iter().find(|list| list.changed() == method) {
                Some(list) => {
                    self.forget(list);
                    self.server.announce(list, &params);
                }
                None => self.pass_on(method, &params, stream),
            },
        }
    }

    /// What is remembered of a list is out of date.
    pub(super) fn forget(&self, list: List) {
        if list == List::Tools {
            self.tools_revision.fetch_add(1, Relaxed);
        }
        self.listed.lock().retain(|known, _| known.capability() != list.capability());
    }

    /// A log, or a notification that Pawl does not know.
    fn pass_on(&self, method: &str, params: &Object, stream: Option<u64>) {
        let is_log = method == "notifications/message";
        let level = params.get("level").and_then(|level| Level::parse(level).ok());
        let wants = |least: Option<Level>, unasked: bool| {
            !is_log || least.map_or(unasked, |least| level.is_none_or(|level| level >= least))
        };
        match self.addressee(stream) {
            Addressee::Exchange(exchange) if wants(exchange.level(), exchange.generation() == Generation::Session) => {
                exchange.notify(method, params);
            }
            Addressee::Client(client) if wants(client.level(), true) => client.standing.notify(method, params),
            _ => {}
        }
    }

    pub(super) fn addressee(&self, stream: Option<u64>) -> Addressee {
        let sole = self.server.sole_client();
        self.pending.lock().addressee(stream, sole)
    }
}
