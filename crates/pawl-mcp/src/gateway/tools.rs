//! `tools/list` and `tools/call`: the one way from a client to the gate.

use std::sync::Arc;

use futures_util::future::join_all;
use pawl_core::{Raw, Reason, Refusal};
use pawl_engine::{Call, Caller, Context, Outcome, Reply as Gated, Wording};
use tokio::time::Instant;

use super::lists::invalid_cursor;
use super::methods::required;
use super::{ClientTransport, Gateway, Reply, Session, own_tools};
use crate::client::Exchange;
use crate::upstream::{Upstream, warn};
use crate::wire::error::Error;
use crate::wire::message::Answer;
use crate::wire::object::{Object, array};
use crate::wire::protocol::{Generation, KEY_KEY, LABELS_KEY, RUN_KEY};

impl Session {
    /// Every tool in one page, since some clients never ask for a second.
    pub(super) async fn list_tools(&self, exchange: &Exchange) -> Answer {
        if exchange.params.given("cursor").is_some_and(|cursor| cursor != r#""""#) {
            return Err(invalid_cursor());
        }
        let gateway = &self.gateway;
        join_all(gateway.upstreams().iter().map(Upstream::refresh_tools)).await;
        let (engine, caller) = (gateway.engine(), self.caller());
        let (offer, ()) = tokio::join!(engine.catalog.tools(&caller), gateway.warn_of_missing_tools());
        let in_session = exchange.generation() == Generation::Session;
        let listings = offer.tools.iter().map(|tool| tool.listing());
        let listings = listings.map(|tool| if in_session { tool_for_session(tool.get()) } else { tool.get().into() });
        Ok(Object::new().with("tools", array(listings.chain(own_tools::definitions()))).text())
    }

    pub(super) async fn call_tool(&self, exchange: &Arc<Exchange>) -> Reply {
        let name = match required(&exchange.params, "name") {
            Ok(name) => name,
            Err(error) => return Err(error).into(),
        };
        let is_follow_up = [own_tools::STATUS, own_tools::WITHDRAW].contains(&name.as_str());
        let gated = match self.gate(&name, exchange).await.unwrap_or_else(Gated::Refused) {
            Gated::Action(report) if !is_follow_up && self.may_ask(&report, exchange) => {
                Box::pin(self.ask_person(*report, exchange)).await
            }
            gated => gated,
        };
        if let Gated::Read(Outcome::Rejected(error)) = &gated {
            return Err(Error(error.get().into())).into();
        }
        let (engine, is_served) = (self.gateway.engine(), self.transport != ClientTransport::Stdio);
        let result = gated.to_result_in(Wording { policy: Some(engine.policy()), is_served, is_follow_up });
        let result = if self.translates(exchange) { result_for_session(result.get()) } else { result.get().into() };
        Reply { answer: Ok(result), report: if let Gated::Action(report) = gated { Some(report) } else { None } }
    }

    /// With the labels of this request. They are never among its arguments, which are all that a model writes.
    pub(super) fn caller_of(&self, exchange: &Exchange) -> Result<Caller, Refusal> {
        exchange.conversation.caller(self.caller(), exchange.meta.given(LABELS_KEY))
    }

    async fn gate(&self, name: &str, exchange: &Arc<Exchange>) -> Result<Gated, Refusal> {
        let (engine, args) = (&self.gateway.engine(), exchange.params.given("arguments").unwrap_or("{}"));
        let context = || {
            let mut context = Context::new(exchange.clone());
            context.trace = exchange.trace();
            context
        };
        let caller = self.caller_of(exchange)?;
        match name {
            own_tools::STATUS => return Box::pin(own_tools::status(engine, args, &caller)).await,
            own_tools::REPEAT => return Box::pin(own_tools::repeat(engine, args, &caller, context())).await,
            own_tools::WITHDRAW => return Box::pin(own_tools::withdraw(engine, args, &caller)).await,
            _ => {}
        }
        let (mut may_wait, began) = (true, Instant::now());
        loop {
            let args = Raw::parse(args).map_err(|error| Refusal::new(Reason::InvalidArguments, error.to_string()))?;
            let (key, run) = (label(&exchange.meta, KEY_KEY)?, label(&exchange.meta, RUN_KEY)?);
            let call = Call { key, run, context: context(), ..Call::new(name, args, caller.clone()) };
            let mut call = exchange.conversation.place(call);
            let gated = engine.actions.try_call(&mut call).await;
            let is_missing =
                matches!(&gated, Gated::Refused(Refusal { reason: Reason::UnknownTool | Reason::ToolUnavailable, .. }));
            // A list goes on without a server that is slow to start. A call that may be meant for it does not.
            if !(is_missing
                && std::mem::take(&mut may_wait)
                && Box::pin(self.gateway.await_starting(name, began)).await)
            {
                if let Gated::Refused(refusal) = &gated {
                    engine.actions.note_refusal(&call, refusal);
                }
                return Ok(gated);
            }
        }
    }

    /// Whether the client may be given what only the stateless generation allows.
    fn translates(&self, exchange: &Exchange) -> bool {
        exchange.generation() == Generation::Session && self.gateway.upstreams().iter().any(Upstream::is_stateless)
    }
}

impl Gateway {
    /// Waits for the servers that could offer `name`, and are starting or have started `since`. False if there are none.
    async fn await_starting(&self, name: &str, since: Instant) -> bool {
        let upstreams = self.upstreams();
        let fitting = upstreams.iter().filter(|upstream| name.starts_with(upstream.prefix()));
        join_all(fitting.map(|upstream| upstream.await_starting(since))).await.contains(&true)
    }

    /// Tells the person who runs Pawl, once, why a tool is not in the list.
    async fn warn_of_missing_tools(&self) {
        let offer = self.engine().catalog.offer().await;
        let held = offer.tools.iter().filter(|tool| tool.held).map(|tool| {
            format!("the definition of {:?} is new or changed; `pawl pin` shows and accepts it", tool.name)
        });
        let now = held.chain(offer.collisions.iter().map(|why| why.replace(char::is_control, "\u{fffd}"))).collect();
        let mut explained = self.0.explained.lock();
        let before = std::mem::replace(&mut *explained, now);
        explained.difference(&before).for_each(|why| warn(why));
    }

    /// The definition of the tool that a request calls, if a server offers it.
    #[cfg(feature = "http")]
    pub(crate) async fn definition(&self, exchange: &Exchange) -> Option<Raw> {
        let name = exchange.params.string("name").filter(|_| exchange.method == "tools/call")?;
        let upstreams = self.upstreams();
        let known = || upstreams.iter().find_map(|upstream| upstream.definition(&name));
        if let Some(definition) = known() {
            return Some(definition);
        }
        let unlisted = upstreams.iter().filter(|upstream| upstream.is_unlisted());
        join_all(unlisted.cloned().map(Upstream::prepare)).await;
        known()
    }
}

fn label(meta: &Object, key: &str) -> Result<Option<String>, Refusal> {
    let refusal = || Refusal::new(Reason::InvalidArguments, format!("`_meta[\"{key}\"]` must be a string."));
    meta.given(key).map(|_| meta.string(key).map(String::from).ok_or_else(refusal)).transpose()
}

/// A session's client refuses a whole list in which one `outputSchema` is not that of an object.
fn tool_for_session(tool: &str) -> String {
    let mut members = Object::of(tool);
    if members.has("outputSchema") && members.object("outputSchema").string("type").as_deref() != Some("object") {
        members.take("outputSchema");
        return members.text();
    }
    tool.into()
}

/// Nor does it take `structuredContent` that is not an object. The official SDKs wrap it in the same way.
fn result_for_session(result: &str) -> String {
    let members = Object::of(result);
    match members.get("structuredContent").filter(|value| !value.starts_with('{')) {
        Some(value) => members.view().with("structuredContent", Object::new().with("result", value).text()).text(),
        None => result.into(),
    }
}
