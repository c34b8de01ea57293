//! What the loop asks for, and what it is told. Events are a run's record, so their form is a stored format.

use std::fmt;
use std::time::Duration;

use pawl_core::{ActionId, Raw, Reason, Refusal, State};
use serde::{Deserialize, Serialize};

use crate::{Call, Ending, Plan, Reply, Request, Role, Tokens};

/// What the loop does next.
#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Continue(Box<Need>),
    Complete(Ending),
    Suspend(Ending),
    Fail(Ending),
}

impl From<Need> for Step {
    fn from(need: Need) -> Self {
        Self::Continue(Box::new(need))
    }
}

/// Something that only the runner can do. Each gives one [`Event`].
#[derive(Debug, PartialEq)]
pub(crate) enum Need {
    Ask {
        request: Request,
        time_left: Duration,
    },
    Verify {
        time_left: Duration,
    },
    /// Pass these calls through the gate's first steps, and then record the plan.
    Check {
        calls: Vec<Call>,
        plan: Plan,
    },
    Call {
        place: CallPosition,
        call: Call,
        may_propose: bool,
    },
    /// Find out what has become of an action since the run was last looked at.
    Follow {
        place: CallPosition,
        call: Call,
        id: ActionId,
        /// Whether it is run if it is approved.
        claims: bool,
    },
    /// Take back a proposal that the agent's new revision does not make.
    Withdraw {
        place: CallPosition,
        call: Call,
        id: ActionId,
    },
    /// Record what the loop itself has decided.
    Note(Event),
}

/// One thing that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Replied {
        role: Role,
        #[serde(with = "crate::model::stored")]
        reply: Reply,
    },
    /// The provider counted these for attempts that gave no reply.
    Discarded {
        tokens: Tokens,
    },
    /// The model or a verifier was still at work when the run's time ran out.
    TimedOut,
    SentBack(Objection),
    Verified,
    Planned(Plan),
    Called {
        place: CallPosition,
        call: Call,
        answer: Answer,
    },
    /// The run was carried to a new revision of its agent, in which these tools are new, changed or gone.
    Migrated {
        tools: Vec<String>,
    },
}

/// Why a reply was sent back to the drafter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Objection {
    /// A judge or a verifier disagrees with it. Otherwise it was not in the form asked for.
    pub contested: bool,
    pub why: String,
}

/// Where a call stands in its run. With the run's name, it is the call's key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallPosition {
    Gather { revision: u32, name: String },
    Turn { turn: usize, index: usize },
    Plan { revision: u32, index: usize },
}

impl CallPosition {
    /// Whether the agent's own gathering or rules made the call, and not a model.
    pub(crate) fn is_step(&self) -> bool {
        !matches!(self, Self::Turn { .. })
    }
}

impl fmt::Display for CallPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gather { revision, name } => write!(f, "gather.{revision}.{name}"),
            Self::Turn { turn, index } => write!(f, "turn.{turn}.{index}"),
            Self::Plan { revision, index } => write!(f, "plan.{revision}.{index}"),
        }
    }
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Read {
        failed: bool,
        result: Raw,
    },
    /// Nothing ran, or a read got no answer.
    Refused(Refusal),
    Action(ActionView),
    /// It is the same as the call at that place, whose answer stands for it.
    Merged(CallPosition),
    /// It would have changed nothing.
    Dropped,
    /// It would have been one proposal too many.
    Cut,
    Withdrawn(ActionId),
    /// In a dry run: it would run, or wait for a person.
    Foreseen {
        waits: bool,
    },
}

/// An action, as it was when the run last looked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ActionView {
    pub id: ActionId,
    pub state: State,
    pub reason: Option<Reason>,
    pub why: Option<String>,
    pub result: Option<Raw>,
    /// The arguments that a person put in place of the agent's.
    pub edited: Option<Raw>,
}

impl Answer {
    pub(crate) fn action(&self) -> Option<&ActionView> {
        if let Self::Action(acted) = self { Some(acted) } else { None }
    }

    pub(crate) fn is(&self, states: &[State]) -> bool {
        self.action().is_some_and(|acted| states.contains(&acted.state))
    }

    /// Whether it is an action whose outcome is still to come.
    pub(crate) fn is_open(&self) -> bool {
        self.action().is_some_and(|acted| !acted.state.is_settled())
    }

    /// Whether the steps after it may go ahead.
    pub(crate) fn is_done(&self) -> bool {
        matches!(self, Self::Read { failed: false, .. } | Self::Dropped | Self::Foreseen { .. })
            || self.is(&[State::Done])
    }

    /// Whether it changed something, or would have but for a dry run.
    pub(crate) fn is_change(&self) -> bool {
        matches!(self, Self::Foreseen { .. }) || self.is(&[State::Done])
    }

    /// Whether it provably did nothing, for a reason that may have passed.
    pub(crate) fn may_be_tried_again(&self) -> bool {
        matches!(self, Self::Refused(_)) || self.is(&[State::Unsent, State::Expired])
    }

    /// The tool's own answer.
    pub(crate) fn result(&self) -> Option<&Raw> {
        match self {
            Self::Read { result, .. } => Some(result),
            Self::Action(acted) => acted.result.as_ref(),
            _ => None,
        }
    }
}
