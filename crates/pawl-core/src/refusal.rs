//! Why something did not run: a stable code for programs, and a sentence for people.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($name:ident $code:literal $sentence:literal,)*) => {
        /// A stable code for why a call was refused, or why an action is in its state.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Reason {
            $(#[doc = $sentence] #[serde(rename = $code)] $name,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)* }
            }

            pub fn sentence(self) -> &'static str {
                match self { $(Self::$name => $sentence,)* }
            }
        }
    };
}

reasons! {
    UnknownTool "unknown_tool" "No tool of that name is offered to this caller.",
    UnknownAction "unknown_action" "No action of this caller's has that id.",
    ToolUnavailable "tool_unavailable" "The tool cannot be used as it is set up, or its server is down.",
    InvalidArguments "invalid_arguments" "The arguments do not satisfy the tool's schema.",
    BeforeFailed "before_failed" "The state before the change could not be read.",
    SnapshotFailed "snapshot_failed" "The files that it would touch could not be saved.",
    OutsideRoot "outside_root" "The path leads outside the tool's root.",
    OwnFiles "own_files" "Pawl's own files are out of every tool's reach.",
    DeniedByRule "denied_by_rule" "A rule denies this call.",
    KeyConflict "key_conflict" "The key was already used with other arguments.",
    OverBudget "over_budget" "It would go over a budget.",
    NotRepeatable "not_repeatable" "It cannot be repeated while it, or one like it, is pending or unknown.",
    JournalUnavailable "journal_unavailable" "The journal cannot be written, so no change runs.",
    NeedsApproval "needs_approval" "A tool of this tier waits for a person.",
    ProposedByRule "proposed_by_rule" "A rule asks for a person.",
    RunsAsCode "runs_as_code" "It changes a file that will run as code, which an undo could not take back.",
    OutsideProject "outside_project" "It reaches outside the project, where no snapshot can undo it.",
    ProposeMode "propose_mode" "Every change waits for a person in this mode.",
    KeyReused "key_reused" "Its key was used before with other arguments.",
    Repeated "repeated" "The same call was settled a moment ago.",
    DoneBefore "done_before" "The same call was done a short while ago, and cannot be undone.",
    SameAsAnotherCaller "same_as_another_caller" "Another caller has made the same call.",
    AddressChanged "address_changed" "The same call was made while the tool had another address.",
    NotAnApprover "not_an_approver" "This person's approval does not count for it.",
    DeniedByPerson "denied_by_person" "A person denied it.",
    Edited "edited" "A person edited it into a new action.",
    NobodyAnswered "nobody_answered" "It was not approved and run in time. It may be proposed again.",
    PolicyEpochRevoked "policy_epoch_revoked" "The epoch was raised, which revokes all that was waiting.",
    DefinitionDrift "definition_drift" "The tool's definition or settings have changed.",
    TargetChanged "target_changed" "What it would change has changed since it was proposed.",
    ServerRestarted "server_restarted" "Its server has stopped or been restarted since it was proposed. What the server held then, such as an open page, is gone.",
    HeldByUnknown "held_by_unknown" "The same call may already have taken effect.",
    ToolError "tool_error" "The tool answered with an error. It may still have changed something.",
    NotSent "not_sent" "It never reached the recipient.",
    TimedOut "timed_out" "No answer came in time.",
    NoAnswer "no_answer" "It was sent, and no usable answer came.",
    WouldRun "would_run" "It was only to be proposed, and needs no approval.",
    NotReported "not_reported" "The agent did not report how it ended.",
    ProcessDied "process_died" "The process that was running it ended before it recorded an outcome.",
    FoundByProbe "found_by_probe" "The probe found its effect at the recipient.",
    QuietProbe "quiet_probe" "The probe found no effect after the quiet time.",
    ResolvedByPerson "resolved_by_person" "A person settled it.",
    LateAnswer "late_answer" "The tool's answer came after it was given up on.",
    NoUndo "no_undo" "Nothing was recorded that would put it back.",
    NotRestorable "not_restorable" "An undo could not put back all of the files that it would touch.",
    SnapshotDropped "snapshot_dropped" "Its snapshot was dropped to free disk space, so it can no longer be undone.",
    UndoConflict "undo_conflict" "What it changed has been changed again since.",
    UndoFailed "undo_failed" "Putting it back did not succeed.",
    Unsettled "unsettled" "Whether it took effect is not known yet.",
    SourceDrift "source_drift" "The agent's source has changed since the run began.",
    TaskDrift "task_drift" "The task differs from the one that the run began with.",
    GatherFailed "gather_failed" "What the agent needs could not be read, or is malformed.",
    InvalidPlan "invalid_plan" "The plan is not a list of calls.",
    Misconfigured "misconfigured" "The configuration does not fit the tools on offer.",
    WrongState "wrong_state" "That cannot be done to an action in this state.",
    Busy "busy" "Other work holds what it needs. Try again.",
    Pruned "pruned" "Its arguments and result were pruned from the journal.",
    LeaseLost "lease_lost" "The worker no longer holds the lease of its unit.",
    RoundCeiling "round_ceiling" "The agent used all its rounds without finishing.",
    TokenCeiling "token_ceiling" "The agent used all its tokens without finishing.",
    TimeCeiling "time_ceiling" "The agent used all its time without finishing.",
    Degeneration "degeneration" "The agent repeats itself and learns nothing new.",
    Contested "contested" "The result was still contested when the rounds ran out.",
    ModelUnavailable "model_unavailable" "The model could not be asked.",
    ModelRefused "model_refused" "The model refused to answer.",
    EmptyReply "empty_reply" "The model's reply was empty.",
    MalformedReply "malformed_reply" "The judge's reply was not a review.",
    PromptFailed "prompt_failed" "The prompt could not be made.",
    ProposalCap "proposal_cap" "The run has made as many proposals as it may.",
    SkippedByAgent "skipped_by_agent" "The agent acknowledged the task and did not do it.",
    FailedByAgent "failed_by_agent" "The agent's rules found that the task cannot be done.",
    Withdrawn "withdrawn" "Its caller has withdrawn it.",
    Undone "undone" "A person has undone it.",
    OpenSlots "open_slots" "A person must fill in some of its arguments.",
    InputRequired "input_required" "The tool asked for input before it would act.",
    CutOff "cut_off" "The model's reply was cut off.",
}

impl Reason {
    /// Whether the gate makes a call wait for a person for this reason. A budget may do that or refuse.
    pub fn asks_a_person(self) -> bool {
        use Reason::*;
        matches!(
            self,
            NeedsApproval
                | ProposedByRule
                | ProposeMode
                | KeyReused
                | DoneBefore
                | SameAsAnotherCaller
                | AddressChanged
                | OpenSlots
                | InputRequired
                | DeniedByPerson
                | RunsAsCode
                | OutsideProject
                | NotRestorable
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

/// A reason, with its cause and what to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{why}")]
pub struct Refusal {
    pub reason: Reason,
    pub why: String,
}

impl Refusal {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        Self { reason, why: why.into() }
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self::new(reason, reason.sentence())
    }
}
