//! A reply as a model sees it: the tool's own result, or words that say what to do next.

use pawl_core::object::Object;
use pawl_core::{ActionId, Json, Policy, Raw, Reason, Refusal, Scope, State, result};
use serde::Serialize;

use super::Report;
use super::reply::Reply;
use crate::tools::Outcome;

/// What a model's words depend on, besides the action.
#[derive(Clone, Copy, Default)]
pub struct Wording<'a> {
    /// For its `proposal_message`.
    pub policy: Option<&'a Policy>,
    /// The model's user is not at Pawl's command line: somebody else decides.
    pub is_served: bool,
    /// The model has asked about the action or withdrawn it, so an answer that it waits or is withdrawn is no error.
    pub is_follow_up: bool,
}

#[derive(Serialize)]
struct Meta<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a ActionId>,
    state: &'a str,
    reason: Option<Reason>,
    replayed: bool,
}

/// Adds `_meta["pawl/action"]` and some last text blocks, and keeps the rest byte for byte.
fn annotate(result: &Raw, meta: &Meta<'_>, notes: &[String]) -> Raw {
    let mut whole = Object::lenient(result.get());
    let mut metas = Object::lenient(whole.get("_meta").unwrap_or_default());
    metas.set("pawl/action", Raw::of(meta).get().to_owned());
    let metas = metas.text();
    whole.set("_meta", metas);
    if !notes.is_empty() {
        let blocks = whole.get("content").and_then(|content| content.strip_prefix('[')?.strip_suffix(']'));
        let blocks = blocks.filter(|blocks| !blocks.trim().is_empty()).map(str::to_owned);
        let notes = notes
            .iter()
            .map(|note| Json::object([("type", "text".into()), ("text", note.as_str().into())]).to_string());
        whole.set("content", format!("[{}]", blocks.into_iter().chain(notes).collect::<Vec<_>>().join(",")));
    }
    whole.to_raw()
}

/// A result's text, and its `structuredContent` unless that text says the same.
fn whole_text(result: &Raw) -> String {
    let text = result::text(result);
    let said = Json::parse_lenient(&text).ok().map(|said| said.canonical());
    match result.to_json().get("structuredContent").filter(|value| Some(value.canonical()) != said) {
        Some(value) if *value != Json::Null => format!("{text}\n{value}"),
        _ if text.trim().is_empty() => "(no text)".into(),
        _ => text,
    }
}

/// Marks each line as the tool's words, so that none passes for Pawl's.
fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

impl Reply {
    /// The whole `CallToolResult`. A read's own result is untouched.
    pub fn to_result(&self) -> Raw {
        self.to_result_in(Wording::default())
    }

    pub fn to_result_in(&self, wording: Wording<'_>) -> Raw {
        match self {
            Self::Read(Outcome::Done(result) | Outcome::Failed(result)) => result.clone(),
            Self::Read(Outcome::Rejected(error)) => {
                result::of_error(&format!("The tool's server rejected the call: {error}"))
            }
            Self::Read(Outcome::InputRequired(asked)) => result::of_error(&asked.question),
            Self::Read(Outcome::Unsent(why) | Outcome::Unknown(why)) => {
                let text = format!("pawl: failed\n{why}\nThis tool changes nothing, so it is safe to call it again.");
                let meta = Meta { id: None, state: "failed", reason: Some(Reason::ToolUnavailable), replayed: false };
                annotate(&result::of_error(&text), &meta, &[])
            }
            Self::Refused(Refusal { reason, why }) => {
                let text = format!("pawl: refused\n{why}\n{}", advice_on(*reason));
                annotate(
                    &result::of_error(&text),
                    &Meta { id: None, state: "refused", reason: Some(*reason), replayed: false },
                    &[],
                )
            }
            Self::Action(report) => report.to_result_in(wording),
        }
    }
}

fn advice_on(reason: Reason) -> &'static str {
    match reason {
        Reason::InvalidArguments
        | Reason::UnknownTool
        | Reason::UnknownAction
        | Reason::OutsideRoot
        | Reason::KeyConflict => "Nothing was done. Correct the call, and send it again.",
        Reason::DeniedByRule | Reason::OverBudget | Reason::OwnFiles => {
            "Nothing was done. Do not try to reach the same end another way; tell the user."
        }
        Reason::Unsettled => "Do not try to reach the same end another way.",
        _ => "This call did nothing. If it is refused again, tell the user.",
    }
}

impl Report {
    /// The whole `CallToolResult`.
    pub fn to_result(&self) -> Raw {
        self.to_result_in(Wording::default())
    }

    fn to_result_in(&self, wording: Wording<'_>) -> Raw {
        let (id, state) = (self.action.id(), self.action.state.to_string());
        let meta = Meta { id: Some(id), state: &state, reason: self.action.reason, replayed: self.replayed };
        let edit = self.edited.then(|| {
            let (by, args) =
                (self.action.approvers.first().map_or("A person", String::as_str), self.details.args.as_ref());
            format!("{by} edited this call. Its arguments are now {}.", args.map_or("pruned", Raw::get))
        });
        let result = self.result.as_ref().filter(|_| matches!(self.action.state, State::Done | State::Failed));
        // Some clients show a model only `structuredContent`, so a note beside it would be lost.
        let note_is_lost =
            |result: &Raw| self.edited && Object::lenient(result.get()).get("structuredContent").is_some();
        let lines = match result {
            Some(result) if !self.was_handed_over && !note_is_lost(result) => {
                let replay = self.replayed.then(|| {
                    format!(
                        "This is a replay of the recorded outcome of action {id}: the same call was made before, and \
                         nothing was done again. To do it a second time on purpose, call pawl_repeat with that id."
                    )
                });
                let note: Vec<_> = edit.into_iter().chain(replay).collect();
                let note = (!note.is_empty()).then(|| format!("pawl: {}", note.join(" ")));
                return annotate(result, &meta, note.as_slice());
            }
            _ if self.was_handed_over && matches!(self.action.state, State::Done | State::Failed) => [
                edit,
                Some(format!(
                    "This call was not run again: you made it before, and have changed nothing since. The earlier \
                     result, which may be out of date, was:\n{}",
                    quoted(&result.map(whole_text).or_else(|| self.why()).unwrap_or_default())
                )),
                Some(format!("To run it again on purpose, call pawl_repeat with {{\"id\": \"{id}\"}}.")),
            ],
            Some(result) => [
                edit,
                Some(format!("It ran with those arguments, and the result was:\n{}", quoted(&whole_text(result)))),
                Some("Do not send your own arguments again.".into()),
            ],
            None => [edit, self.why(), Some(self.advice(wording))],
        };
        let lines: Vec<_> = [format!("pawl: {state} {id}")].into_iter().chain(lines.into_iter().flatten()).collect();
        let is_open = self.action.state.is_pending() || self.action.reason == Some(Reason::Withdrawn);
        let result = if wording.is_follow_up && is_open { result::of_text } else { result::of_error };
        annotate(&result(&lines.join("\n")), &meta, &[])
    }

    /// `None` if there is none, or it names a label that the call lacks.
    fn proposal_message(&self, policy: &Policy) -> Option<String> {
        let (message, opened) = (policy.proposal_message.as_ref()?, &self.action.opened);
        let action = Json::object([("id", opened.id.0.as_str().into()), ("tool", opened.tool.as_str().into())]);
        let scope = Scope::of_call(None, &opened.caller, &policy.vars).in_run(&opened.run, &self.details.labels());
        message.render(&scope.with("action", &action)).ok()
    }

    fn advice(&self, wording: Wording<'_>) -> String {
        let id = self.action.id();
        let status = format!("call pawl_status with {{\"id\": \"{id}\", \"wait_s\": 30}}");
        let own = wording.policy.filter(|_| self.action.state == State::Proposed);
        if let Some(message) = own.and_then(|policy| self.proposal_message(policy)) {
            return message;
        }
        match self.action.state {
            State::Proposed if wording.is_served => format!(
                "Nothing has been done yet. Somebody has been asked to decide, and it is still waiting. Tell the user \
                 so, and do not try to reach the same end another way. For the outcome, {status}."
            ),
            State::Unknown if wording.is_served => {
                "It may or may not have taken effect, so it is not sent again. Do not retry it, or try another way. \
                 Tell the user that somebody has to check what happened."
                    .into()
            }
            State::Stale if self.action.reason == Some(Reason::Withdrawn) => {
                "Nothing was done, and it can no longer be approved.".into()
            }
            State::Proposed if self.action.reason == Some(Reason::InputRequired) => format!(
                "Nothing has been done yet. Tell the user that it needs their answer (`pawl show {id}`), which you \
                 cannot give. For the outcome, {status}."
            ),
            State::Proposed => format!(
                "Nothing has been done yet. Tell the user that it needs their approval (`pawl approve {id}`), and \
                 do not try to reach the same end another way. For the outcome, {status}."
            ),
            State::Approved | State::Started => {
                format!("It is approved or under way, and has no outcome yet. For that, {status}.")
            }
            State::Unknown => format!(
                "It may or may not have taken effect, so it is not sent again. Do not retry it, or try another way. \
                 Tell the user, who can check and then settle it (`pawl resolve {id}`)."
            ),
            State::Done => "It took effect, and no result is on record. Do not send it again.".into(),
            State::Failed => {
                "It may still have changed something. To try again on purpose, call pawl_repeat with its id.".into()
            }
            State::Unsent | State::Expired | State::Stale if self.action.opened.repeats.is_some() => {
                format!("Nothing was done. If it is still wanted, call pawl_repeat with the id {id}.")
            }
            State::Unsent => "It had no effect, so it is safe to send the same call again.".into(),
            State::Abandoned => {
                "Nobody knows whether it took effect, and a person chose to leave it so. Do not send it again.".into()
            }
            State::Undone => "It ran, and a person has undone it. Do not do it again unless the user asks.".into(),
            State::Denied => "Nothing was done. Do not send it again, or try to reach the same end another way.".into(),
            State::Expired | State::Stale => {
                "Nothing was done. If it is still wanted, send the call again for a new decision.".into()
            }
            State::Superseded => format!("For the outcome of the edited call, {status}."),
        }
    }
}
