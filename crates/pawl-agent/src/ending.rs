//! How a run ends, or pauses.

use std::fmt;

use pawl_core::{Reason, Refusal};
use serde::{Deserialize, Serialize};

/// What came of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its changes were made or, if it makes none, it has its result.
    Applied,
    /// There was nothing to do.
    Silent,
    /// The task was acknowledged and not done. The reason says why.
    Skipped,
    /// A proposal waits for a person. Resume the run afterwards.
    Waiting,
    /// An action may or may not have taken effect. Resume the run once that is settled.
    Unknown,
    /// It reached a ceiling, went in circles, or its result is contested. That result was not applied.
    Stalemate,
    /// What the run or its proposal was bound to has changed.
    Stale,
    /// Something failed or was refused.
    Error,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An outcome, with a stable code and a sentence for why.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub why: Option<String>,
}

impl Ending {
    pub(crate) fn new(outcome: Outcome, reason: Reason, why: impl Into<String>) -> Self {
        Self { outcome, reason: Some(reason), why: Some(why.into()) }
    }

    pub(crate) fn error(reason: Reason, why: impl Into<String>) -> Self {
        Self::new(Outcome::Error, reason, why)
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, reason: None, why: None }
    }
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Self {
        let outcome = match refusal.reason {
            Reason::PolicyEpochRevoked | Reason::DefinitionDrift => Outcome::Stale,
            Reason::Unsettled => Outcome::Unknown,
            _ => Outcome::Error,
        };
        Self::new(outcome, refusal.reason, refusal.why)
    }
}
