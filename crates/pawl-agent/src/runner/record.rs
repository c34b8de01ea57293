//! A run's records in the journal. Their facts are kept for ever, so only payloads hold tasks, words and results.

use std::time::Duration;

use pawl_core::{Raw, Reason, Refusal};
use pawl_engine::{Caller, Engine, Fence, Record, kill_point};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Binding;
use super::narrate::state_of;
use crate::Ending;
use crate::machine::{Event, Machine};

const ENDED: &str = "ended";

#[derive(Serialize, Deserialize)]
struct Payload<B, E> {
    /// What the run is bound to from here on.
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<B>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<E>,
    took_ns: u64,
}

/// What earlier sessions recorded.
pub(super) struct History {
    pub binding: Binding,
    pub events: Vec<(Event, Duration)>,
}

/// The end of a run's records.
pub(super) struct Stream<'a> {
    engine: &'a Engine,
    run: &'a str,
    fence: Option<Fence>,
    /// Where the next record goes. None in a dry run, and once a record has failed.
    position: Option<usize>,
    /// The facts of the last record, if it is an ending.
    ended: Option<Raw>,
}

impl<'a> Stream<'a> {
    pub(super) async fn open(
        engine: &'a Engine,
        run: &'a str,
        caller: &Caller,
        dry_run: bool,
    ) -> Result<(Self, Option<History>), Refusal> {
        let records = engine.runs.run_records(run).await?;
        let ended = records.last().filter(|last| last.kind == ENDED).map(|last| last.facts.clone());
        let position = Some(records.len()).filter(|_| !dry_run);
        Ok((Self { engine, run, fence: caller.fence.clone(), position, ended }, history(&records)?))
    }

    pub(super) async fn begin(&mut self, binding: &Binding) -> Result<(), Refusal> {
        self.append("began", self.facts_of(binding), Some(payload(Some(binding), None, Duration::ZERO))).await
    }

    pub(super) async fn migrate(&mut self, binding: &Binding, event: &Event) -> Result<(), Refusal> {
        self.append("migrated", self.facts_of(binding), Some(payload(Some(binding), Some(event), Duration::ZERO))).await
    }

    fn facts_of(&self, binding: &Binding) -> Value {
        let source = self.engine.journal.key().digest("agent's source", &[&binding.source.0]);
        json!({"agent": binding.agent, "source": source, "epoch": binding.epoch})
    }

    pub(super) async fn step(&mut self, event: &Event, took: Duration, machine: &Machine<'_>) -> Result<(), Refusal> {
        let (kind, facts) = match event {
            Event::Replied { role, reply } => {
                ("replied", json!({"role": role, "stop": reply.stop, "tokens": reply.tokens}))
            }
            Event::Called { call, answer, .. } => {
                // The name of a tool that does not exist is the model's own text.
                let (tool, id) =
                    (machine.tool(&call.tool).map(|tool| &tool.name), answer.action().map(|acted| &acted.id));
                ("called", json!({"tool": tool, "state": state_of(answer), "id": id}))
            }
            Event::Discarded { tokens } => ("discarded", json!({"tokens": tokens})),
            Event::TimedOut => ("timed_out", json!({})),
            Event::SentBack(_) => ("sent_back", json!({})),
            Event::Verified => ("verified", json!({})),
            Event::Planned(_) => ("planned", json!({})),
            Event::Migrated { .. } => ("migrated", json!({})),
        };
        self.append(kind, facts, Some(payload(None, Some(event), took))).await
    }

    pub(super) async fn end(&mut self, ending: &Ending, rounds: u32) -> Result<(), Refusal> {
        let facts = json!({"outcome": ending.outcome, "reason": ending.reason, "rounds": rounds});
        let said =
            self.ended.as_ref().is_some_and(|ended| serde_json::from_str(ended.get()).ok().as_ref() == Some(&facts));
        if said { Ok(()) } else { self.append(ENDED, facts, None).await }
    }

    async fn append(&mut self, kind: &str, facts: Value, payload: Option<Raw>) -> Result<(), Refusal> {
        let Some(position) = self.position.take() else { return Ok(()) };
        self.engine
            .runs
            .record_run(self.run, position, Record::new(kind, Raw::of(&facts), payload), self.fence.clone())
            .await?;
        (self.position, self.ended) = (Some(position + 1), None);
        kill_point("run_recorded");
        Ok(())
    }
}

fn payload(binding: Option<&Binding>, event: Option<&Event>, took: Duration) -> Raw {
    Raw::of(&Payload { binding, event, took_ns: took.as_nanos().try_into().unwrap_or(u64::MAX) })
}

fn history(records: &[Record]) -> Result<Option<History>, Refusal> {
    let (mut binding, mut events) = (None, Vec::new());
    for (position, record) in records.iter().enumerate().filter(|(_, record)| record.kind != ENDED) {
        let Some(payload) = &record.payload else {
            let ended = records.iter().rfind(|record| record.kind == ENDED);
            let outcome = ended
                .and_then(|ended| Some(format!(" It was last {}.", ended.facts.to_json().get("outcome")?.to_text())));
            let why = format!("The run's steps were pruned, so it cannot be resumed.{}", outcome.unwrap_or_default());
            return Err(Refusal::new(Reason::Pruned, why));
        };
        let payload: Payload<Binding, Event> = serde_json::from_str(payload.get()).map_err(|_| {
            let why =
                format!("Record {position} of the run cannot be read. A newer release of Pawl may have written it.");
            Refusal::new(Reason::JournalUnavailable, why)
        })?;
        binding = payload.binding.or(binding);
        events.extend(payload.event.map(|event| (event, Duration::from_nanos(payload.took_ns))));
    }
    Ok(binding.map(|binding| History { binding, events }))
}
