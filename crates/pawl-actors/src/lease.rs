//! Works through one unit's messages, for as long as its lease is held.

use std::pin::pin;
use std::sync::Arc;

use pawl_agent::{Agent, Outcome, Start};
use pawl_core::{Reason, Refusal};
use pawl_engine::units::{Due, LeasedMessage, Message, RoundOutcome, Taken};
use pawl_engine::{Caller, Error, Fence};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

use crate::limits::HEARTBEATS_PER_LEASE;
use crate::round::Round;
use crate::worker::Shared;
use crate::{Next, WorkerEvent};

/// Takes the unit if it is still due, and lets go of it when it is empty, waits, fails or has had its turn.
pub(crate) async fn hold(shared: &Arc<Shared>, due: Due, stop: watch::Receiver<bool>) -> Result<(), Error> {
    let (asked, unit) = (Instant::now(), due.unit.clone());
    let Some(agent) = shared.agents.iter().find(|agent| agent.id == unit.agent) else { return Ok(()) };
    let held = match shared.engine().units.take_lease(due, shared.options.lease).await? {
        Taken::Held(holding) => LeaseHolder { shared, agent }.work(holding, asked, stop).await,
        Taken::Gone => Ok(()),
        Taken::SetAside(message) => {
            shared.emit(&round_event(&message, Outcome::Error, Next::SetAside));
            Ok(())
        }
    };
    match held {
        Err(Error::Refused(Refusal { reason: Reason::LeaseLost, .. })) => {
            shared.emit(&WorkerEvent::LeaseLost { agent: unit.agent, unit: unit.name });
            Ok(())
        }
        other => other,
    }
}

struct LeaseHolder<'a> {
    shared: &'a Arc<Shared>,
    agent: &'a Arc<Agent>,
}

impl LeaseHolder<'_> {
    async fn work(
        &self,
        mut holding: LeasedMessage,
        asked: Instant,
        mut stop: watch::Receiver<bool>,
    ) -> Result<(), Error> {
        let options = &self.shared.options;
        let fence = holding.fence.clone();
        let mut lost = pin!(self.renew_until_lost(&fence, asked));
        for count in 1.. {
            let round = tokio::select! {
                biased;
                () = async { _ = stop.wait_for(|stop| *stop).await } => break,
                () = &mut lost => return Err(Refusal::from(Reason::LeaseLost).into()),
                round = self.round(&holding) => round,
            };
            let engine = self.shared.engine();
            // A worker that is set up wrongly would set aside every message, so it takes none.
            if round.reason != Some(Reason::Misconfigured) {
                self.shared.proven.lock().insert(self.agent.id.clone());
            } else if !self.shared.proven.lock().contains(&self.agent.id) {
                _ = engine.units.release_lease(&fence).await;
                return Err(Refusal::new(Reason::Misconfigured, round.why.unwrap_or_default()).into());
            }
            let fate = round.next_state(holding.message.failures, count >= options.rounds_per_lease, options);
            let next = match &fate {
                RoundOutcome::Handled { .. } => Next::Handled,
                RoundOutcome::Waits => Next::Waits,
                RoundOutcome::Fails(failure) => Next::Retry(failure.pause),
                RoundOutcome::SetAside => Next::SetAside,
            };
            holding.message.reason = round.reason;
            holding.message.why = round.why.map(|why| engine.journal.masker().text(&why));
            let following = engine.units.end_round(&holding, fate, round.actions).await;
            if matches!(following, Err(Error::Store(_))) {
                // Whether or not that was recorded, the next holder goes on from what was.
                _ = engine.units.release_lease(&fence).await;
            }
            let following = following?;
            self.shared.emit(&round_event(&holding.message, round.outcome, next));
            let Some(following) = following else { return Ok(()) };
            holding.message = following;
        }
        Ok(self.shared.engine().units.release_lease(&fence).await.map(drop)?)
    }

    /// Renews the lease, and returns when it is lost or may be. The store's fence does not depend on this.
    async fn renew_until_lost(&self, fence: &Fence, asked: Instant) {
        let length = self.shared.options.lease;
        let mut sure_until = asked + length;
        loop {
            sleep(length / HEARTBEATS_PER_LEASE).await;
            let asked = Instant::now();
            match timeout_at(sure_until, self.shared.engine().units.renew_lease(fence, length)).await {
                Ok(Ok(true)) => sure_until = asked + length,
                Ok(Err(_)) if Instant::now() < sure_until => {}
                _ => return,
            }
        }
    }

    /// Runs on a task of its own, so that a panic in an agent's code fails one round. Dropping it cancels the round.
    async fn round(&self, holding: &LeasedMessage) -> Round {
        let mut task = JoinSet::new();
        task.spawn(run_round(self.shared.clone(), self.agent.clone(), holding.clone()));
        match task.join_next().await {
            Some(Ok(round)) => round,
            Some(Err(error)) => Round::crashed(format!("The agent's code stopped: {error}.")),
            None => Round::crashed("The round did not begin.".to_owned()),
        }
    }
}

/// Begins the message's run, or resumes it.
async fn run_round(shared: Arc<Shared>, agent: Arc<Agent>, LeasedMessage { fence, message }: LeasedMessage) -> Round {
    let (engine, run) = (&shared.engine(), message.run());
    let migrate = (message.migrates || shared.options.migrate)
        && engine.runs.run_records(&run).await.is_ok_and(|records| !records.is_empty());
    let start = Start {
        caller: Some(Caller { fence: Some(fence), ..Caller::new(&agent.id, format!("run/{run}")) }),
        run: Some(run),
        task: Some(message.text),
        observer: shared.options.observer.clone(),
        migrate,
        ..Start::default()
    };
    match pawl_agent::run(engine, &agent, start).await {
        Ok(report) => Round {
            outcome: report.outcome,
            reason: report.reason,
            why: report.why,
            actions: report.actions.into_iter().map(|each| (each.action.opened.id, each.action.state)).collect(),
        },
        Err(invalid) => Round { reason: Some(Reason::Misconfigured), ..Round::crashed(invalid.to_string()) },
    }
}

fn round_event(message: &Message, outcome: Outcome, next: Next) -> WorkerEvent {
    let (agent, unit) = (message.unit.agent.clone(), message.unit.name.clone());
    WorkerEvent::Round { agent, unit, message: message.id.clone(), outcome, why: message.why.clone(), next }
}
