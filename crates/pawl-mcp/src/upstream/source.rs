//! What the engine asks of a server.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use pawl_core::{Definition, Raw};
use pawl_engine::{Context, Grant, Outcome, Read, Source, SourceSettings};

use super::Upstream;
use super::connection::Change;
use super::errors::comes_before_the_tool;
use super::listing::Tools;
use super::pending::{Ending, Lost};
use super::relay::{Relay, passable};
use crate::client::Exchange;
use crate::wire::object::quote;

#[async_trait]
impl Source for Upstream {
    fn settings(&self) -> &SourceSettings {
        &self.server().settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        Ok(self.tools_within(self.wait_limit()).await?.definitions)
    }

    async fn stand_ins(&self) -> Option<Arc<[Definition]>> {
        Some(self.known_while_starting().await?.tools.clone())
    }

    fn account(&self) -> Option<Arc<str>> {
        self.server().account()
    }

    async fn read(&self, read: Read) -> Outcome {
        self.server().outcome_of_read(self.call(read.tool(), read.args(), read.context(), None).await)
    }

    async fn change(&self, grant: Grant) -> Outcome {
        let idempotency_key = grant.idempotent().then(|| grant.id().to_string());
        let input = match grant.input().map(|input| self.server().input_params(input)) {
            Some(None) => return Outcome::Unsent(self.describe("was not sent its input, which cannot be read")),
            input => input.flatten(),
        };
        let change =
            Change { deadline: grant.deadline().clone(), idempotency_key, account: grant.account().cloned(), input };
        let ending = self.call(grant.tool(), grant.args(), grant.context(), Some(&change)).await;
        self.server().outcome_of_change(ending, grant.args())
    }

    fn clients_roots(&self) -> Vec<std::path::PathBuf> {
        self.connected().map(|connection| connection.asks.clients_roots.lock().clone()).unwrap_or_default()
    }

    fn process(&self) -> Option<u64> {
        self.life()
    }

    async fn close(&self) {
        if let Some(connection) = self.0.stop() {
            connection.stopped().await;
        }
        #[cfg(feature = "http")]
        if let Some(credentials) = &self.server().credentials {
            credentials.settled().await;
        }
    }
}

impl Upstream {
    async fn call(&self, tool: &str, args: &Raw, context: &Context, change: Option<&Change>) -> Ending {
        let exchange = context.get::<Arc<Exchange>>();
        let params = exchange.map(|exchange| passable(exchange, &["name", "arguments"])).unwrap_or_default();
        let params = params.with("name", quote(tool)).with("arguments", args.get());
        let judged = self.0.tools.last();
        let send = async |tools: &Tools| {
            let definition = tools.definition(tool);
            // The gate judged the call by one definition, and the server may have come back with another.
            if change.is_some() && judged.as_ref().is_some_and(|judged| judged.definition(tool) != definition) {
                return Err(Lost::Unsent(
                    self.describe(format!("has just changed the definition of {tool}; call it again")),
                ));
            }
            if change.is_some_and(|change| change.account != tools.connection.account) {
                return Err(Lost::Unsent(self.describe("has just been signed in to anew; call it again")));
            }
            #[cfg(feature = "http")]
            if change.is_some() {
                tools.connection.check_session(exchange).await?;
            }
            let relay = Relay {
                method: "tools/call",
                params: params.view(),
                exchange,
                change,
                definition,
                trace: context.trace.as_ref(),
            };
            let asks = || tools.connection.asks.count.load(Relaxed);
            let asks_before = asks();
            match tools.connection.relay(&relay).await {
                Ok(Err(error)) if change.is_some() && asks() == asks_before && comes_before_the_tool(&error) => {
                    let said = self.server().excerpt(&error.message());
                    Err(Lost::Unsent(self.describe(format!("rejected the call before it ran the tool: {said}"))))
                }
                ending => ending,
            }
        };
        let tools = self.tools_within(None).await.map_err(Lost::Unsent)?;
        match send(&tools).await {
            // The connection ended before the call reached the server, so this is still its first sending.
            Err(Lost::Unsent(_)) if !tools.connection.is_open() => {
                send(&self.tools_within(None).await.map_err(Lost::Unsent)?).await
            }
            ending => ending,
        }
    }
}
