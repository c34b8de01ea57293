//! What can happen to an action. Events are stored for ever, so they hold no arguments, results or people's words:
//! those are in payloads, which can be pruned.

use serde::{Deserialize, Serialize};

use crate::{Account, ActionId, Charge, Digest, Owner, Reason, State, Tier, Time};

/// One step in an action's life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The gate granted a new action, which is `started` at once.
    Granted {
        opened: Box<Opened>,
        attempt: Attempt,
    },
    Proposed {
        opened: Box<Opened>,
        waits: Waits,
        reason: Reason,
    },
    /// One person approved. The action is `approved` once enough have.
    Approved {
        by: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        account: Option<Account>,
        /// As a principal of `pawl.toml`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_declared: bool,
    },
    /// The rules ask for this many people: one is newer than the proposal, or several name different approvers.
    ApprovalsRaised(u8),
    /// The approvals of these people no longer count, since the settings have changed.
    ApprovalsVoided(Vec<String>),
    /// The process of the server that it was proposed to has ended.
    ServerRestarted,
    /// An approved action was claimed.
    Started(Attempt),
    /// Its tool did nothing, and asked for input. It is a proposal again, and the payload has the question.
    InputAsked(Waits),
    /// An unknown action is sent again, to a recipient that deduplicates.
    Resent {
        owner: Owner,
        deadline: Time,
    },
    /// A waiting action ended without running: `denied`, `expired` or `stale`.
    Closed {
        state: State,
        reason: Reason,
        by: Option<String>,
    },
    Superseded {
        successor: ActionId,
        by: String,
    },
    /// What came of a started or unknown action. `files` digests its snapshot's paths as it left them.
    Settled {
        state: State,
        reason: Option<Reason>,
        by: Settler,
        files: Option<Digest>,
    },
    /// A person, or Pawl itself, tried to find out what came of it. The payload has the finding.
    Inquired {
        by: Option<String>,
    },
    /// It is approved, and could not run yet. The payload says why.
    Delayed,
    Undone {
        undo: ActionId,
        by: String,
    },
    /// Its undo was taken back by `redo`. If that restored its files, it returns to the `state` and `reason` that it had.
    /// If that is its repeat, it stays `undone`, and the repeat stands for it.
    Redone {
        redo: ActionId,
        by: String,
        state: State,
        reason: Option<Reason>,
    },
    /// Pawl looked at the files of an action that its caller executes, and the payload has what it saw. `files` equals
    /// the binding's if nothing has changed. If `is_doubtful`, a person may have made the changes.
    FilesNoted {
        files: Option<Digest>,
        is_doubtful: bool,
    },
    /// Its saved files were dropped, for their age or to make room.
    SnapshotDropped,
    /// The outcome was written to a caller.
    HandedOver,
    /// Another caller sent the same call. Only format 1 wrote this, and it gives that caller no access.
    Joined {
        caller: String,
    },
    Repeated {
        repeat: ActionId,
    },
    /// A budget that was declared after the action started counts it.
    Charged(Vec<Charge>),
    /// It failed and changed nothing, so the budgets that count no failures have their charges back.
    Refunded,
    /// Its payloads were dropped.
    Pruned,
    /// Its payloads were dropped because they held a text that a person asked to have erased.
    Erased {
        by: String,
    },
}

/// What is fixed when an action is first recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    pub id: ActionId,
    pub run: String,
    /// What `per = "run"` counts over, which no model can choose.
    pub connection: String,
    pub tool: String,
    pub tier: Tier,
    pub caller: String,
    pub content: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    /// A keyed digest of its labels, if it has any. They themselves are in its payload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Digest>,
    pub epoch: u64,
    pub binding: Binding,
    /// Where it goes: a keyed digest of its source's [`Address`](crate::Address). Format 1 recorded none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Digest>,
    /// The action of the same content or key that is the reason why it needs a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<ActionId>,
    /// The action that it does again on purpose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<ActionId>,
    /// The proposal that a person edited into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<ActionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<Undoes>,
    /// Under `observe`, why `enforce` would not have run it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Reason>,
}

/// What must be unchanged for an approval to hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The tool's definition, its settings and its server's.
    pub tool: Digest,
    /// The tool is a function of the program that made the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_program: bool,
    /// The principal of `pawl serve` whose program that is. Only that principal's programs may run it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
    /// The `secret` fields that the program declared, for processes that have only `pawl.toml`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<String>,
    /// Its caller executes it, and reports the outcome, as a coding agent does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_caller: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Digest>,
    /// The process of its server, for a proposal to one that the proposer has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerProcess>,
}

/// One life of a server. It ends, at the latest, with the process that started it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerProcess {
    pub id: Digest,
    /// The proposal is stale once it ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_last: bool,
}

/// Which step of whose undo an action is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undoes {
    pub target: ActionId,
    pub step: usize,
    /// Once it is done, its target is undone, or redone. A target that has a `before` is read again first.
    pub last: bool,
    /// How many undos and redos of its target came before the one that it belongs to.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub round: u32,
    /// It takes an undo back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redo: bool,
    /// The same for all the steps that a person asked for at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

fn is_zero(round: &u32) -> bool {
    *round == 0
}

/// The terms of a proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    pub approvals: u8,
    pub expires: Time,
    /// The process that claims first, while it lives.
    pub proposer: Owner,
}

/// The intent to call a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub grantor: Grantor,
    pub owner: Owner,
    /// Nothing is sent after this.
    pub deadline: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed: Option<Probed>,
}

/// What the probe said before the call was sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probed {
    /// The probe's tool and arguments.
    pub question: Digest,
    /// It answered, and found nothing. Otherwise it cannot settle this action.
    pub clear: bool,
    /// It found such an effect already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub found: bool,
}

/// Where a grant came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grantor {
    Tier,
    Rule,
    Person,
    Observe,
    /// The caller runs it only if the person at its own prompt agrees.
    Prompt,
}

impl Grantor {
    /// Whether the policy alone lets the action run.
    pub fn is_unasked(self) -> bool {
        matches!(self, Self::Tier | Self::Rule)
    }
}

/// On whose word an action was settled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settler {
    /// The tool, in time.
    Answer,
    /// The tool, after it was given up on.
    LateAnswer,
    /// Nobody: time ran out, or the process ended.
    Silence,
    Probe,
    Person(String),
}
