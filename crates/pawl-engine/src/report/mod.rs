//! What a caller or a person is told of an action.

mod details;
mod reply;
mod tool_result;

pub use self::details::Details;
pub use self::reply::Reply;
pub use self::tool_result::Wording;

use pawl_core::{Action, ActionId, Json, Quorum, Raw, Reason, Refusal, State, Tier, Time, cut, result};
use serde::{Serialize, Serializer};

/// How the reason for a proposal goes on when some of its files could not be saved.
pub(crate) const LOSSES: &str = "An undo could not put all of it back";

/// An action and its details. It serialises as the action that commands and routes print, with secrets masked.
#[derive(Clone, Debug)]
pub struct Report {
    pub action: Action,
    /// With secrets masked.
    pub details: Details,
    /// The tool's result with no mask, for the caller alone.
    pub result: Option<Raw>,
    /// The call was matched to an earlier action, and this is that one's outcome.
    pub replayed: bool,
    /// The caller has had this outcome already, and sent the call again with no key.
    pub was_handed_over: bool,
    /// A person edited the call that was asked about into this action.
    pub edited: bool,
}

impl Report {
    pub(crate) fn new(action: Action, details: Details) -> Self {
        Self { action, details, result: None, replayed: false, was_handed_over: false, edited: false }
    }

    /// Drops what Pawl found for a person, which may be beyond an agent's tools, or another's action.
    pub fn withhold_from_agent(&mut self) {
        (self.details.before, self.details.diff, self.details.inquiry) = (None, None, None);
        self.action.opened.earlier = None;
    }

    /// Where it stands in a list.
    pub fn place(&self) -> (Time, ActionId) {
        (self.action.created, self.action.id().clone())
    }

    /// Whether its run is all that its caller did in a day, for want of a conversation's name.
    pub fn run_is_day(&self) -> bool {
        pawl_core::run::is_of_day(&self.action.opened.run, &self.action.opened.caller)
    }

    /// The question in words.
    pub fn ask(&self) -> String {
        let args = || self.details.args.as_ref().map(Raw::to_json).unwrap_or_default();
        self.details.ask.clone().unwrap_or_else(|| plain_question(&self.action.opened.tool, &args()))
    }

    /// Why it is in its state, for a person.
    pub fn why(&self) -> Option<String> {
        let details = &self.details;
        let error = || {
            details
                .error
                .as_ref()
                .map(|error| error.to_json().get("message").map_or(error.to_string(), |text| text.to_text()))
        };
        let words = match self.action.state {
            State::Proposed if self.action.server_restarted => {
                Some(format!("{} {}", Reason::ServerRestarted.sentence(), details.waits.as_deref().unwrap_or_default()))
            }
            State::Proposed => details.waits.clone(),
            State::Approved if self.action.opened.binding.by_caller => {
                Some("It runs, once, when the agent makes the same call again.".to_owned())
            }
            State::Approved => details.delay.clone(),
            State::Started | State::Undone => return None,
            State::Failed => details.result.as_ref().map(result::text).or_else(error),
            _ => details.why.clone(),
        };
        words.filter(|words| !words.is_empty()).or(self.action.reason.map(|reason| reason.sentence().to_owned()))
    }

    /// Whether it has started, and has an undo on record.
    pub fn has_undo(&self) -> bool {
        let details = &self.details;
        self.action.started.is_some()
            && !self.action.snapshot_dropped
            && details.snapshot.as_ref().is_none_or(|snapshot| snapshot.lost.is_none())
            && (details.undo.is_some() || details.snapshot.is_some() || details.sealed_undo == Some(true))
    }

    /// The paths that its snapshot covers, relative to the folder of `pawl.toml` where they are beneath it.
    pub fn paths(&self) -> &[String] {
        self.details.roots().unwrap_or_default()
    }
}

/// An RFC 3339 time in UTC.
pub fn format_time(time: Time) -> String {
    jiff::Timestamp::from_microsecond(time.0).unwrap_or_default().to_string()
}

pub(crate) fn serialize_time<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format_time(*time))
}

#[derive(Serialize)]
struct Shown<'a> {
    id: &'a ActionId,
    run: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    run_is_day: bool,
    tool: &'a str,
    args: &'a Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: &'a Option<Raw>,
    state: State,
    reason: Option<Reason>,
    result: &'a Option<Raw>,
    replayed: bool,
    caller: &'a str,
    decided_by: &'a Option<String>,
    tier: Tier,
    ask: String,
    why: Option<String>,
    created: String,
    changed: String,
    expires: Option<String>,
    approvers: &'a [String],
    approvals_missing: usize,
    /// Whom the rules ask for, if they say.
    #[serde(skip_serializing_if = "Option::is_none")]
    needs: &'a Option<Vec<Quorum>>,
    slots: &'a Option<Raw>,
    /// What a person gave when its tool asked for input.
    input: &'a Option<Raw>,
    before: &'a Option<Raw>,
    diff: &'a Option<String>,
    error: &'a Option<Raw>,
    /// What `enforce` would have stopped it for.
    observed: Option<Refusal>,
    /// The state that a late answer showed to be wrong.
    overrode: Option<State>,
    inquiry: &'a Option<Raw>,
    earlier: &'a Option<ActionId>,
    edits: &'a Option<ActionId>,
    successor: &'a Option<ActionId>,
    repeats: &'a Option<ActionId>,
    repeat: &'a Option<ActionId>,
    undoes: Option<&'a ActionId>,
    snapshot_dropped: bool,
    /// It was proposed with files that could not be saved, so an undo would not be whole, whatever its tier.
    not_restorable: bool,
    /// Its caller executes it, as a coding agent does.
    by_caller: bool,
    /// Its changes may be a person's.
    doubtful: bool,
    /// The process of its server ended while it waited.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    server_restarted: bool,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (action, opened, details) = (&self.action, &self.action.opened, &self.details);
        let observed = |reason: Reason| Refusal::new(reason, details.observed.as_deref().unwrap_or(reason.sentence()));
        let shown = Shown {
            id: &opened.id,
            run: &opened.run,
            run_is_day: self.run_is_day(),
            tool: &opened.tool,
            args: &details.args,
            labels: &details.labels,
            state: action.state,
            reason: action.reason,
            result: &details.result,
            replayed: self.replayed,
            caller: &opened.caller,
            decided_by: &action.decided_by,
            tier: opened.tier,
            ask: self.ask(),
            why: self.why(),
            created: format_time(action.periods.wall(action.created)),
            changed: format_time(action.periods.wall(action.changed)),
            expires: action
                .waits
                .as_ref()
                .filter(|_| action.state.is_waiting())
                .map(|waits| format_time(action.periods.wall(waits.expires))),
            approvers: &action.approvers,
            approvals_missing: if action.state == State::Proposed { action.approvals_missing() } else { 0 },
            needs: &details.quorums,
            slots: &details.slots,
            input: &details.answers,
            before: &details.before,
            diff: &details.diff,
            error: &details.error,
            observed: opened.observed.map(observed),
            overrode: action.overrode,
            inquiry: &details.inquiry,
            earlier: &opened.earlier,
            edits: &opened.edits,
            successor: &action.successor,
            repeats: &opened.repeats,
            repeat: &action.repeat,
            undoes: opened.undoes.as_ref().map(|undoes| &undoes.target),
            snapshot_dropped: action.snapshot_dropped,
            not_restorable: action.reason == Some(Reason::NotRestorable)
                || details.waits.as_ref().is_some_and(|why| why.contains(LOSSES)),
            by_caller: opened.binding.by_caller,
            doubtful: action.is_doubtful,
            server_restarted: action.server_restarted,
        };
        shown.serialize(serializer)
    }
}

/// The question for a tool that has no `ask`.
pub(crate) fn plain_question(tool: &str, args: &Json) -> String {
    let members: Vec<_> = args.members().iter().map(|(name, value)| format!("{name} {value}")).collect();
    if members.is_empty() { format!("Run {tool}?") } else { format!("Run {tool} with {}?", cut(&members.join(", "))) }
}
