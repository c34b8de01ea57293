//! Whether a call is one that has been seen before. Clients resend under a new request id and models plan the same
//! call again, so identity comes from content.

use std::time::Duration;

use crate::State::*;
use crate::limits::LOST_ANSWER_WINDOW;
use crate::{Action, Digest, Json, Key, Reason, Repeat, State, Time, ToolPolicy};

/// A call's tool and arguments, whatever their spelling.
pub fn content(key: &Key, tool: &str, args: &Json, ignore: &[String]) -> Digest {
    key.digest("content", &[tool.as_bytes(), args.canonical_without(ignore).as_bytes()])
}

/// The same by a tool's settings: without its `ignore` fields, and whether or not a default is spelt out.
pub fn content_for(key: &Key, tool: &str, args: &Json, policy: &ToolPolicy) -> Digest {
    let stripped = policy.defaults.as_ref().map(|schema| crate::defaults::strip(key, args, schema, schema));
    content(key, tool, stripped.as_ref().unwrap_or(args), &policy.ignore)
}

/// A key, scoped to its tool.
pub fn key(key: &Key, tool: &str, value: &Json) -> Digest {
    key.digest("key", &[tool.as_bytes(), value.canonical().as_bytes()])
}

/// The call that is being matched.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub content: Digest,
    pub key: Option<Digest>,
    /// The run of an agent whose key only numbers its steps, and so does not say that this call is meant as a new one.
    pub step_of: Option<&'a str>,
    pub repeat: Repeat,
    pub repeat_window: Duration,
    pub now: Time,
    /// Its snapshot's paths as they are now.
    pub files: Option<Digest>,
}

/// An earlier action with the call's content or key.
#[derive(Clone, Debug)]
pub struct Earlier {
    pub content: Digest,
    pub key: Option<Digest>,
    /// The action itself or, if it was superseded, its last successor.
    pub action: Action,
    /// The same principal made it, with the same labels.
    pub own: bool,
    /// The tool's address was another then.
    pub moved: bool,
    /// Whoever made it has started another change since.
    pub changed_since: bool,
}

/// What becomes of a call. An index is into the earlier actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    /// It may already have happened.
    Held(usize),
    Join(usize),
    /// It gets the recorded outcome, whatever the mode.
    Replay(usize),
    /// It does not run, only because the repeat window is open.
    Recent(usize),
    KeyConflict(usize),
    /// The key is another principal's.
    OthersKey,
    /// A new action that waits for a person, who is shown the earlier one.
    Ask(usize, Reason),
    New,
}

/// Matches a call against the earlier actions, which are newest first.
///
/// Only an action of the caller's own, at the tool's present address, can answer a call. Any other that would have
/// answered it makes the call wait for a person, so that no result is misdelivered and no effect is doubled.
pub fn find(call: &Call<'_>, earlier: &[Earlier]) -> Match {
    // A hold and a person's refusal are about the call, wherever it would go.
    let can_answer = |e: &Earlier| e.own && (!e.moved || matches!(e.action.state, Unknown | Denied));
    let own = table(call, earlier, &can_answer);
    if !matches!(own, Match::New | Match::Ask(..)) {
        return own;
    }
    let others = if is_others_key(call, earlier) {
        Match::OthersKey
    } else {
        let matters = |e: &Earlier| call.repeat != Repeat::Always || matches!(e.action.state, Unknown | Denied);
        asking(table(call, earlier, &|e| !e.own && matters(e)), Reason::SameAsAnotherCaller)
    };
    let moved = asking(table(call, earlier, &|e| e.own && !can_answer(e)), Reason::AddressChanged);
    let strictness = |found: &Match| match found {
        Match::Ask(_, Reason::HeldByUnknown) => 1,
        Match::Ask(..) => 2,
        Match::New => 3,
        _ => 0,
    };
    [own, others, moved].into_iter().min_by_key(strictness).unwrap_or(Match::New)
}

/// Whether an earlier action has a say in the same call. Pawl cannot give a recorded outcome to a caller that executes
/// its own calls, so there one that is over, or that could be undone, leaves the call to the gate as a new one.
pub fn bears_on_same_call(action: &Action) -> bool {
    let is_over = matches!(action.state, Done | Failed | Undone | Abandoned);
    !action.opened.binding.by_caller || !(is_over || (action.state == Started && action.needs_no_report()))
}

/// Whether another principal's action has the key, and would keep it from this call even if it were the caller's own.
fn is_others_key(call: &Call<'_>, earlier: &[Earlier]) -> bool {
    earlier.iter().filter(|e| !e.own && call.key.is_some() && e.key == call.key).any(|e| match e.action.state {
        Proposed | Approved | Started | Unknown | Done => true,
        Failed | Denied | Abandoned | Undone => e.content == call.content,
        Unsent | Expired | Superseded | Stale => false,
    })
}

/// Turns a match that would answer the call into a question for a person.
fn asking(found: Match, reason: Reason) -> Match {
    match found {
        Match::Held(at) => Match::Ask(at, Reason::HeldByUnknown),
        Match::Join(at) | Match::Replay(at) | Match::Recent(at) | Match::Ask(at, Reason::DoneBefore) => {
            Match::Ask(at, reason)
        }
        other => other,
    }
}

/// The identity table, for the actions that `counts`: the first row that fits applies, to the newest that fits it.
fn table(call: &Call<'_>, earlier: &[Earlier], counts: &dyn Fn(&Earlier) -> bool) -> Match {
    let row = |fits: &dyn Fn(&Earlier) -> bool| earlier.iter().position(|e| counts(e) && fits(e));
    let alike = |fits: &dyn Fn(&Action) -> bool| row(&|e| e.content == call.content && fits(&e.action));
    let in_window = |since: Time| call.now < since + call.repeat_window;

    if let Some(at) = alike(&|action| action.state == Unknown) {
        return Match::Held(at);
    }
    if call.key.is_some() {
        let keyed = |same: bool, states: &[State]| {
            row(&|e| e.key == call.key && (e.content == call.content) == same && states.contains(&e.action.state))
        };
        let as_step = || {
            let run = call.step_of?;
            let done_here = |action: &Action| action.state == Done && action.opened.run == run;
            let again = alike(&done_here).filter(|_| call.repeat == Repeat::Never);
            (alike(&|action| action.state.is_waiting()).map(Match::Join))
                .or(again.map(|at| Match::Ask(at, Reason::DoneBefore)))
        };
        return (keyed(true, &[Proposed, Approved, Started]).map(Match::Join))
            .or_else(|| keyed(true, &[Done, Failed, Denied, Abandoned, Undone]).map(Match::Replay))
            .or_else(|| keyed(false, &[Proposed, Approved, Started, Unknown, Done]).map(Match::KeyConflict))
            .or_else(|| keyed(false, &[Failed, Abandoned, Undone]).map(|at| Match::Ask(at, Reason::KeyReused)))
            .or_else(as_step)
            .unwrap_or(Match::New);
    }
    let lost = |action: &Action| action.handed_over.is_none() && call.now < action.changed + LOST_ANSWER_WINDOW;
    let ended_by_person = |action: &Action| matches!(action.state, Denied | Abandoned) && in_window(action.changed);
    // A caller that was given a proposal's id has lost no answer, so it gets none that its later changes have made false.
    let is_outdated = |e: &Earlier| {
        e.action.waits.is_some() && e.changed_since && call.files.is_some() && have_files_changed(call, &e.action)
    };
    let has_answer = |e: &Earlier| e.content == call.content && matches!(e.action.state, Done | Failed);
    let is_known = |e: &Earlier| {
        has_answer(e) && (e.action.handed_over.is_some_and(in_window) || (lost(&e.action) && is_outdated(e)))
    };
    let again = |at| match (after_hand_over(call, at, &earlier[at]), call.repeat) {
        // A failed try does not take back the one that was done before it.
        (Match::New, Repeat::Never) => row(&|e| is_known(e) && e.action.state == Done)
            .map_or(Match::New, |done| Match::Ask(done, Reason::DoneBefore)),
        (found, _) => found,
    };
    (alike(&|action| action.state.is_pending()).map(Match::Join))
        .or_else(|| row(&|e| has_answer(e) && lost(&e.action) && !is_outdated(e)).map(Match::Replay))
        .or_else(|| alike(&ended_by_person).map(Match::Recent))
        .or_else(|| row(&is_known).map(again))
        .unwrap_or(Match::New)
}

/// The same call again, from a caller who knows what came of the first.
fn after_hand_over(call: &Call<'_>, at: usize, earlier: &Earlier) -> Match {
    let files_changed = have_files_changed(call, &earlier.action);
    match (call.repeat, earlier.action.state) {
        (Repeat::Always, _) => Match::New,
        _ if !earlier.changed_since && !files_changed => Match::Recent(at),
        (Repeat::Never, Done) => Match::Ask(at, Reason::DoneBefore),
        _ => Match::New,
    }
}

/// Files whose state after the action is not known cannot show that anything has changed since.
fn have_files_changed(call: &Call<'_>, action: &Action) -> bool {
    action.files_after.is_some_and(|after| Some(after) != call.files)
}
