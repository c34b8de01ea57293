//! Actions, as a program sees them.

use std::collections::BTreeMap;
use std::fmt;

use pawl_core::{Labels, Raw, result};
use pawl_engine::Report;
use pawl_text::escape;
use serde::Serialize;
use serde_json::{Map, Value};

use super::value;

mirror! {
    /// Where an action is in its life.
    State from pawl_core::State {
        Proposed "It waits for a person.",
        Approved "It has its approvals, and has not started.",
        Started "The tool is being called.",
        Done "It took effect.",
        Failed "The tool answered with an error. It may still have changed something.",
        Unsent "It provably never took effect.",
        Unknown "It may or may not have taken effect.",
        Abandoned "It was unknown, and a person gave up finding out.",
        Undone "It was put back.",
        Denied "A person said no.",
        Expired "Nobody answered in time.",
        Superseded "A person edited it into a new action.",
        Stale "What it was bound to has changed.",
    }
}

/// A call that changes something, and what has become of it. It displays as its question, safe for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Its id in the journal.
    pub id: String,
    /// The run that it belongs to.
    pub run: String,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, with secrets masked. A number that 64 bits cannot hold is rounded here, and sent whole.
    pub args: Value,
    /// What the calling program said of the call, with secrets masked.
    pub labels: BTreeMap<String, String>,
    /// Where it stands.
    pub state: State,
    /// A stable code for why it is in that state.
    pub reason: Option<String>,
    /// The same in words.
    pub why: Option<String>,
    /// The question for a person.
    pub ask: String,
    /// The change to its file, as a unified diff.
    pub diff: Option<String>,
    /// The arguments that a person must fill in, each with its schema.
    pub slots: Map<String, Value>,
    /// The tool's result, with secrets masked.
    pub result: Option<Value>,
    /// The call was matched to an earlier action, and this is that one's outcome.
    pub replayed: bool,
}

impl Action {
    pub(super) fn of(report: &Report) -> Self {
        let (action, details) = (&report.action, &report.details);
        let parsed = |raw: &Option<Raw>| raw.as_ref().map(|raw| value(&raw.to_json())).unwrap_or_default();
        Self {
            id: action.id().to_string(),
            run: action.opened.run.clone(),
            tool: action.opened.tool.clone(),
            args: parsed(&details.args),
            labels: Labels::recorded(details.labels.as_ref()).into(),
            state: State::of(action.state),
            reason: action.reason.map(|reason| reason.to_string()),
            why: report.why(),
            ask: report.ask(),
            diff: details.diff.clone(),
            slots: parsed(&details.slots).as_object().cloned().unwrap_or_default(),
            result: details.result.as_ref().map(|raw| value(&result::value(raw))),
            replayed: report.replayed,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.ask))
    }
}

mirror! {
    /// What a person found out about an unknown action.
    Resolution into pawl_engine::Resolution {
        Done "It took effect.",
        Unsent "It never did.",
        Abandon "It cannot be found out.",
    }
}

/// What an undo or a redo did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Undo {
    /// Every action that may have had an effect is undone, or every undo is taken back.
    pub complete: bool,
    /// The actions that are not, each with why.
    pub left: Vec<(Action, String)>,
}

impl Undo {
    pub(super) fn of(undo: pawl_engine::Undo) -> Self {
        let left = undo.actions.into_iter().filter_map(|each| Some((Action::of(&each.report), each.undo.refusal?.why)));
        Self { complete: undo.complete, left: left.collect() }
    }
}
