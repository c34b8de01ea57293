//! Whether a call is one that has been seen before. Clients resend under a new request id and models plan the same
//! call again, so identity comes from content.

use std::time::Duration;

use crate::limits::UNTOLD_WINDOW;
use crate::{Action, ActionId, Digest, Json, Key, Repeat, State, Time};

/// A call's tool and arguments, whatever their spelling.
pub fn content(key: &Key, tool: &str, args: &Json, ignore: &[String]) -> Digest {
    key.digest("content", &[tool.as_bytes(), args.canonical_without(ignore).as_bytes()])
}

/// A key, scoped to its tool.
pub fn key(key: &Key, tool: &str, value: &Json) -> Digest {
    key.digest("key", &[tool.as_bytes(), value.canonical().as_bytes()])
}

/// The call that is being matched.
pub struct Call<'a> {
    pub content: Digest,
    pub key: Option<Digest>,
    pub repeat: Repeat,
    pub repeat_window: Duration,
    pub now: Time,
    /// The caller's latest change. Needed only under [`Repeat::AfterChange`].
    pub latest_change: Option<&'a ActionId>,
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
}

/// What becomes of a call. An index is into the earlier actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    /// It may already have happened.
    Held(usize),
    Join(usize),
    /// It gets the recorded outcome, whatever the mode.
    Replay(usize),
    /// It gets the recorded outcome only because the repeat window is open.
    Recent(usize),
    KeyConflict(usize),
    /// A new action, always proposed.
    KeyReused,
    New,
}

/// The identity table: the first row that fits applies, to the newest action that fits it. `earlier` is newest first.
pub fn find(call: &Call<'_>, earlier: &[Earlier]) -> Match {
    use State::*;
    let row = |fits: &dyn Fn(&Earlier) -> bool| earlier.iter().position(fits);
    let same_content = |e: &Earlier| e.content == call.content;
    let same_key = |e: &Earlier| call.key.is_some() && e.key == call.key;
    let answered = |e: &Earlier| matches!(e.action.state, Done | Failed);
    let in_window = |since: Time| call.now < since + call.repeat_window;

    if let Some(at) = row(&|e| same_content(e) && e.action.state == Unknown) {
        return Match::Held(at);
    }
    if call.key.is_some() {
        let keyed = |same: bool, states: &[State]| {
            row(&|e| same_key(e) && same_content(e) == same && states.contains(&e.action.state))
        };
        return (keyed(true, &[Proposed, Approved, Started]).map(Match::Join))
            .or_else(|| keyed(true, &[Done, Failed, Denied, Abandoned, Undone]).map(Match::Replay))
            .or_else(|| keyed(false, &[Proposed, Approved, Started, Unknown, Done]).map(Match::KeyConflict))
            .or_else(|| keyed(false, &[Failed, Abandoned, Undone]).map(|_| Match::KeyReused))
            .unwrap_or(Match::New);
    }
    let alike = |fits: &dyn Fn(&Earlier) -> bool| row(&|e| same_content(e) && fits(e));
    let untold = |e: &Earlier| e.action.handed_over.is_none() && call.now < e.action.changed + UNTOLD_WINDOW;
    let replays = |at: &usize| match (call.repeat, &earlier[*at].action) {
        (Repeat::Never, _) => true,
        (Repeat::Always, _) => false,
        // Files whose state after the action is not known cannot show that anything has changed since.
        (Repeat::AfterChange, action) => {
            call.latest_change == Some(action.id()) && action.files_after.is_none_or(|after| Some(after) == call.files)
        }
    };
    (alike(&|e| e.action.state.is_pending()).map(Match::Join))
        .or_else(|| alike(&|e| answered(e) && untold(e)).map(Match::Replay))
        .or_else(|| {
            alike(&|e| matches!(e.action.state, Denied | Abandoned) && in_window(e.action.changed)).map(Match::Recent)
        })
        .or_else(|| {
            alike(&|e| answered(e) && e.action.handed_over.is_some_and(in_window)).filter(replays).map(Match::Recent)
        })
        .unwrap_or(Match::New)
}
