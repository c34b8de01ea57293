//! Which code answers which method, and how an answer is fitted to the client's generation.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Reply, Session};
use crate::client::Exchange;
use crate::wire::error::{
    Error, INTERNAL, INVALID_PARAMS, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND, URL_ELICITATION_REQUIRED, excerpt,
};
use crate::wire::message::Answer;
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, Level, List, PAWL_INFO, SERVER_INFO_KEY, requires_input, takes_input};

/// Ends an exchange when the work on it is done or dropped.
pub(super) struct EndOnDrop(pub Arc<Exchange>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Session {
    pub(super) async fn reply(self: &Arc<Self>, id: &str, exchange: &Arc<Exchange>) -> Reply {
        if exchange.generation() == Generation::Session {
            let _ends = EndOnDrop(exchange.clone());
            return self.answer(id, exchange).await;
        }
        self.introduce_stateless(exchange);
        let Reply { answer, report } = if takes_input(&exchange.method) {
            self.answer_or_park(id, exchange).await
        } else {
            let _ends = EndOnDrop(exchange.clone());
            self.answer(id, exchange).await
        };
        Reply { answer: for_stateless(&exchange.method, answer), report }
    }

    pub(super) async fn answer(&self, id: &str, exchange: &Arc<Exchange>) -> Reply {
        match &*exchange.method {
            "tools/call" => self.call_tool(exchange).await,
            // Boxed, to keep the future of a tool call small.
            _ => Box::pin(self.answer_other(id, exchange)).await.into(),
        }
    }

    async fn answer_other(&self, id: &str, exchange: &Arc<Exchange>) -> Answer {
        let gateway = &self.gateway;
        match (&*exchange.method, exchange.generation()) {
            ("tools/list", _) => self.list_tools(exchange).await,
            ("prompts/list", _) => gateway.page(List::Prompts, exchange).await,
            ("resources/list", _) => gateway.page(List::Resources, exchange).await,
            ("resources/templates/list", _) => gateway.page(List::Templates, exchange).await,
            ("prompts/get", _) => gateway.get_prompt(exchange).await,
            ("resources/read", _) => gateway.read_resource(exchange).await,
            ("completion/complete", _) => gateway.complete(exchange).await,
            ("initialize", Generation::Session) => self.initialize(exchange).await,
            ("ping", Generation::Session) => Ok("{}".into()),
            ("logging/setLevel", Generation::Session) => self.set_level(exchange).await,
            ("resources/subscribe", Generation::Session) => self.subscribe(exchange).await,
            ("resources/unsubscribe", Generation::Session) => self.unsubscribe(exchange).await,
            ("server/discover", Generation::Stateless) => self.discover().await,
            ("subscriptions/listen", Generation::Stateless) => gateway.listen(id, exchange).await,
            // It might change something, and the gate knows only tools.
            (method, _) => {
                Err(Error::new(METHOD_NOT_FOUND, format!("Method not found: Pawl does not relay {}", excerpt(method))))
            }
        }
    }

    async fn set_level(&self, exchange: &Exchange) -> Answer {
        let level = Level::parse(exchange.params.get("level").unwrap_or_default())?;
        self.client.set_level(level);
        join_all(self.gateway.upstreams().iter().map(|upstream| upstream.level_chosen(level))).await;
        Ok("{}".into())
    }
}

/// A member of `params` that must be a string.
pub(super) fn required(params: &Object, name: &str) -> Result<String, Error> {
    params
        .string(name)
        .map(String::from)
        .ok_or_else(|| Error::invalid_params(format!("params needs the string {name}")))
}

/// Adds what the stateless generation requires and an earlier server does not give.
fn for_stateless(method: &str, answer: Answer) -> Answer {
    let text = answer.map_err(|error| match error.code() {
        Some(RESOURCE_NOT_FOUND) => error.with("code", &INVALID_PARAMS.to_string()),
        Some(URL_ELICITATION_REQUIRED) => error.with("code", &INTERNAL.to_string()),
        _ => error,
    })?;
    let Ok(mut result) = Object::parse(&text) else { return Ok(text) };
    result.set_if_absent("resultType", r#""complete""#);
    let is_own = method.ends_with("/list") || matches!(method, "server/discover" | "subscriptions/listen");
    if (method.ends_with("/list") || matches!(method, "server/discover" | "resources/read")) && !requires_input(&result)
    {
        result.set_if_absent("ttlMs", "0");
        result.set_if_absent("cacheScope", r#""private""#);
    }
    if is_own {
        let meta = result.object("_meta").with(SERVER_INFO_KEY, PAWL_INFO).text();
        result.set("_meta", meta);
    }
    Ok(result.text())
}
