//! Tells the observer of each step, with secrets masked.

use std::time::Duration;

use pawl_core::{Json, MASK, Raw, State, result};

use super::Session;
use crate::machine::{Answer, Event};
use crate::{Call, Notice, Plan};

pub(super) fn state_of(answer: &Answer) -> String {
    let word = match answer {
        Answer::Action(acted) => return acted.state.to_string(),
        Answer::Read { failed: false, .. } => "read",
        Answer::Read { failed: true, .. } => "failed",
        Answer::Refused(_) => "refused",
        Answer::Merged(_) => "merged",
        Answer::Dropped => "dropped",
        Answer::Cut => "cut",
        Answer::Withdrawn(_) => "withdrawn",
        Answer::Foreseen { waits: false } => "would_run",
        Answer::Foreseen { waits: true } => "would_wait",
    };
    word.to_owned()
}

impl Session<'_> {
    pub(super) fn notice(&self, notice: &Notice) {
        self.start.observer.iter().for_each(|observer| observer.notice(self.run, notice));
    }

    /// Takes note of an event's action, and of its secrets, which may come back in a model's prose.
    pub(super) fn learn(&mut self, event: &Event) {
        if let Event::Called { answer, .. } = event
            && let Some(acted) = answer.action()
        {
            // A late answer can still make an unsent action done, and the run would then have no record of that.
            match acted.state {
                pawl_core::State::Unsent => self.recorded_ids.remove(&acted.id),
                _ => self.recorded_ids.insert(acted.id.clone()),
            };
        }
        if !self.has_secrets {
            return;
        }
        let values = match event {
            Event::Replied { reply, .. } => {
                reply.calls.iter().filter_map(|call| Json::parse_lenient(&call.args).ok()).collect()
            }
            Event::Planned(Plan::Calls(calls)) => calls.iter().map(|call| call.args.to_json()).collect(),
            Event::Called { call, answer, .. } => {
                answer.result().map(result::value).into_iter().chain([call.args.to_json()]).collect()
            }
            _ => Vec::new(),
        };
        values.iter().for_each(|value| self.masker.learn(value));
    }

    pub(super) fn narrate(&self, event: &Event, latency: Duration) {
        if self.start.observer.is_none() {
            return;
        }
        self.notice(&match event {
            Event::Replied { role, reply } => {
                let (round, text) = (self.machine.rounds + 1, self.masker.text(&reply.text));
                Notice::Round { round, role: *role, latency, tokens: reply.tokens, stop: reply.stop, text }
            }
            Event::SentBack(objection) => Notice::SentBack { why: self.masker.text(&objection.why) },
            Event::Planned(Plan::Calls(calls)) => Notice::Planned { steps: calls.len() },
            Event::Migrated { .. } => Notice::Migrated,
            Event::Called { call, answer, .. } => {
                let why = match answer {
                    Answer::Refused(refusal) => Some(refusal.why.clone()),
                    Answer::Read { failed: true, result } => Some(result::text(result)),
                    Answer::Action(acted) if !matches!(acted.state, State::Done | State::Proposed) => acted.why.clone(),
                    _ => None,
                };
                let Call { tool, args } = self.masked(call);
                let (id, why) =
                    (answer.action().map(|acted| acted.id.to_string()), why.map(|why| self.masker.text(&why)));
                Notice::Called { tool, args: args.to_string(), state: state_of(answer), id, why }
            }
            Event::Discarded { .. } | Event::TimedOut | Event::Verified | Event::Planned(_) => return,
        });
    }

    pub(super) fn masked(&self, call: &Call) -> Call {
        // In arguments that are not an object, nothing says which part is the secret.
        let opaque = self.has_secrets && !call.args.get().starts_with('{');
        Call {
            tool: self.masker.text(&call.tool),
            args: if opaque { Raw::of(&MASK) } else { self.masker.raw(&call.args) },
        }
    }
}
