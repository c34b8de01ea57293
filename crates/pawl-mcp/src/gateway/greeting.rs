//! `initialize` and `server/discover`: what the gateway offers is what its servers offer, together.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{ClientTransport, Gateway, Session, offers};
use crate::client::Exchange;
use crate::upstream::SoleClient;
use crate::wire::message::Answer;
use crate::wire::object::{Object, quote};
use crate::wire::protocol::{Generation, PAWL_INFO, SESSION_VERSIONS, versions, without_tasks};
use crate::wire::queue::queue;

/// Capabilities are fixed at the start, so a server that is down then is taken to have them all.
const ALL: &str = r#"{"resources":{"subscribe":true,"listChanged":true},"prompts":{"listChanged":true},"logging":{},"completions":{}}"#;

impl Session {
    pub(super) async fn initialize(&self, exchange: &Exchange) -> Answer {
        let wanted = exchange.params.string("protocolVersion").unwrap_or_default();
        let version = SESSION_VERSIONS.into_iter().find(|known| *known == wanted).unwrap_or(SESSION_VERSIONS[0]);
        let capabilities = exchange.params.object("capabilities").text();
        self.begin(&capabilities);
        self.introduce(exchange, version, capabilities.into(), exchange.params.given("clientInfo"));
        let result = self.gateway.greeting(Generation::Session).await;
        Ok(result.with("protocolVersion", quote(version)).with("serverInfo", PAWL_INFO).text())
    }

    fn begin(&self, capabilities: &str) {
        if !self.client.has_session() {
            let (outbox, held) = queue();
            *self.held.lock() = Some(held);
            self.client.standing.open(outbox);
        }
        self.client.initialize(capabilities);
        self.gateway.announce_to(&self.client.principal, &self.client.standing);
    }

    /// In place of `initialize`, which another replica has answered.
    #[cfg(feature = "http")]
    pub(crate) fn take_up(&self, capabilities: &str) -> Result<(), crate::wire::error::Error> {
        self.client.number_asks_apart()?;
        self.introduced.store(true, Relaxed);
        self.begin(capabilities);
        Ok(())
    }

    pub(super) async fn discover(&self) -> Answer {
        Ok(self.gateway.greeting(Generation::Stateless).await.with("supportedVersions", versions()).text())
    }

    /// A stateless client on stdio is known to the servers by its first request.
    pub(super) fn introduce_stateless(&self, exchange: &Exchange) {
        if !self.introduced.load(Relaxed) {
            self.introduce(exchange, SESSION_VERSIONS[0], exchange.capabilities(), exchange.info());
        }
    }

    fn introduce(&self, exchange: &Exchange, version: &'static str, capabilities: Arc<str>, info: Option<&str>) {
        self.introduced.store(true, Relaxed);
        if self.transport == ClientTransport::Stdio {
            let sole = SoleClient {
                client: Arc::downgrade(&self.client),
                generation: exchange.generation(),
                version,
                capabilities,
                info: info.map(String::from),
            };
            self.gateway.introduce(sole);
        }
    }
}

impl Gateway {
    /// `capabilities` and `instructions`.
    pub(super) async fn greeting(&self, client: Generation) -> Object<'static> {
        // Not awaited: a server may ask for roots before it lists, and the client answers nothing until it is greeted.
        let upstreams = self.upstreams();
        upstreams.iter().for_each(|upstream| drop(tokio::spawn(upstream.clone().prepare())));
        let (mut capabilities, mut instructions) = (String::from(r#"{"tools":{"listChanged":true}}"#), Vec::new());
        for offer in offers(&upstreams, client).await {
            let offered = offer.as_ref().map_or_else(|_| ALL.into(), |offer| offer.capabilities.text());
            capabilities = union(&capabilities, &without_tasks(&offered).text());
            instructions.extend(offer.ok().and_then(|offer| offer.instructions).filter(|text| !text.is_empty()));
        }
        let mut greeting = Object::new().with("capabilities", capabilities);
        if !instructions.is_empty() {
            greeting.set("instructions", quote(&instructions.join("\n\n")));
        }
        greeting
    }
}

/// What either offers. Where they differ in anything but a flag, the first wins.
fn union(first: &str, second: &str) -> String {
    let (Ok(mut both), Ok(other)) = (Object::parse(first), Object::parse(second)) else {
        return if matches!(first, "false" | "null") { second } else { first }.into();
    };
    for (key, value) in other.members() {
        let value = both.get(key).map_or_else(|| value.into(), |known| union(known, value));
        both.set(key, value);
    }
    both.text()
}
