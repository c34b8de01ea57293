//! One process's way to the recipient, on which requests and answers are lost, late or cut off.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pawl_core::{Definition, Json, Raw, result};
use pawl_engine::{Grant, Outcome, Read, Source, SourceSettings};
use serde_json::json;

use crate::history::{Fact, Request};
use crate::limits::{FLIGHT_MS_MAX, STALL_MS_MAX, TIMEOUT_MS};
use crate::policy;
use crate::recipient::Answer;
use crate::world::{Harm, Life, World};

const USUAL_FLIGHT_MS_MAX: u64 = 40;

pub(crate) struct Network {
    world: Arc<World>,
    life: Arc<Life>,
    settings: SourceSettings,
}

#[async_trait]
impl Source for Network {
    fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        if self.world.injects(Harm::Network, 5, "server is down") {
            return Err("The shop is down.".into());
        }
        Ok(policy::definitions())
    }

    async fn read(&self, read: Read) -> Outcome {
        self.exchange(self.ask(read)).await
    }

    async fn change(&self, grant: Grant) -> Outcome {
        self.exchange(self.send(grant)).await
    }
}

impl Network {
    pub(crate) fn new(world: Arc<World>, life: Arc<Life>) -> Self {
        let mut settings = SourceSettings::new("the shop");
        settings.timeout = Duration::from_millis(TIMEOUT_MS);
        Self { world, life, settings }
    }

    async fn exchange(&self, exchange: impl Future<Output = Option<Outcome>>) -> Outcome {
        let outcome = self.life.during(exchange).await.flatten();
        if !self.life.goes_on() {
            // A client that waits on this very task drops it here.
            tokio::task::yield_now().await;
        }
        outcome.unwrap_or_else(|| Outcome::Unknown("The connection broke.".into()))
    }

    async fn ask(&self, read: Read) -> Option<Outcome> {
        let world = &self.world;
        world.survives(&self.life, 5, "crash in a read").then_some(())?;
        world.pause(1, USUAL_FLIGHT_MS_MAX).await;
        let value = world.recipient.lock().read(read.tool(), &serde_json::from_str(read.args().get()).ok()?);
        let slow = world.injects(Harm::Network, 30, "read is slow");
        world.pause(1, if slow { 2 * TIMEOUT_MS } else { USUAL_FLIGHT_MS_MAX }).await;
        Some(Outcome::Done(result::of_value(&Json::from(&value))))
    }

    /// It does not look at the deadline, so that the engine's own check is what is tried.
    async fn send(&self, grant: Grant) -> Option<Outcome> {
        let world = &self.world;
        world.survives(&self.life, 15, "crash before sending").then_some(())?;
        if world.injects(Harm::Network, 20, "connection is refused") {
            return Some(Outcome::Unsent("The connection was refused.".into()));
        }
        let (caller, tool) = (grant.caller().to_owned(), grant.tool().to_owned());
        let request = Request { id: grant.id().0.clone(), caller, tool, args: grant.args().get().to_owned() };
        world.note(Fact::Sent(request.clone()));
        if world.injects(Harm::Network, 40, "request is lost") {
            return self.silence().await;
        }
        world.recipient.lock().in_flight.push(request.id.clone());
        // What has left arrives, whatever becomes of its sender.
        let delivery = tokio::spawn(deliver(world.clone(), request));
        world.survives(&self.life, 15, "crash after sending").then_some(())?;
        if world.injects(Harm::Network, 40, "answer is lost") {
            return self.silence().await;
        }
        let Answer { receipt, error } = delivery.await.ok()?;
        let late = world.injects(Harm::Network, 40, "answer is late");
        world.pause(1, if late { STALL_MS_MAX } else { USUAL_FLIGHT_MS_MAX }).await;
        world.survives(&self.life, 15, "crash after the effect").then_some(())?;
        let result = json!({"content": [], "structuredContent": {"receipt": receipt}, "isError": error});
        Some(if error { Outcome::Failed } else { Outcome::Done }(Raw::of(&result)))
    }

    /// The connection breaks at once, or stays open for ever.
    async fn silence(&self) -> Option<Outcome> {
        if self.world.chance(50) { None } else { std::future::pending().await }
    }
}

async fn deliver(world: Arc<World>, request: Request) -> Answer {
    let late = world.injects(Harm::Network, 70, "request is late");
    // A timer rounds up to the next millisecond.
    world.pause(1, if late { FLIGHT_MS_MAX - 1 } else { USUAL_FLIGHT_MS_MAX }).await;
    let mut recipient = world.recipient.lock();
    if let Some(at) = recipient.in_flight.iter().position(|id| *id == request.id) {
        recipient.in_flight.remove(at);
    }
    recipient.receive(&world, &request)
}
