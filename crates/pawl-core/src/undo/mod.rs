//! Whether an action can be undone, and what counts as later work that stands in the way.

mod arguments;
mod calls;
pub mod compare;
mod parts;

use crate::limits::LATE_ANSWER_WAIT;
use crate::{Action, Reason, Refusal, State, Tier, Time};

/// What the journal holds for putting an action back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record {
    Pruned,
    Nothing,
    /// Calls, a snapshot, or the reason why its calls could not be worked out.
    Undo,
}

/// Whether there may be something to put back, as far as that is known without looking at the target.
pub fn may_need_undo(action: &Action, record: Record) -> Result<bool, Refusal> {
    let (id, opened) = (action.id(), &action.opened);
    let (reason, why) = match (action.state, record) {
        (state, _) if state.is_waiting() => {
            (Reason::WrongState, format!("It has not run. To keep it from running: pawl deny {id}"))
        }
        (state, _) if !state.may_have_had_effect() || opened.tier == Tier::Read => return Ok(false),
        (State::Started, Record::Undo) if action.needs_no_report() => return Ok(true),
        (State::Started, _) => (Reason::Unsettled, "It is still running. Ask again when it has ended.".into()),
        (State::Unknown, _) => {
            (Reason::Unsettled, format!("Whether it took effect is not known. Settle it first: pawl resolve {id}"))
        }
        (_, Record::Pruned) => return Err(Reason::Pruned.into()),
        (_, Record::Nothing) => (
            Reason::NoUndo,
            format!("`{}` is {}, and nothing was recorded that would put it back.", opened.tool, opened.tier),
        ),
        (_, Record::Undo) => return Ok(true),
    };
    Err(Refusal::new(reason, why))
}

/// The values of an action's `before` read, in canonical form.
#[derive(Default)]
pub struct Values<'a> {
    pub before: Option<&'a str>,
    /// `None` if it could not be read just after the action.
    pub after: Option<&'a str>,
    pub now: &'a str,
    /// Those that stand for `after`, because undoing later actions led back to it with new version stamps.
    pub restored: &'a [String],
    /// What it read after each step of an undo that has begun. `None` if none has.
    pub after_steps: Option<&'a [String]>,
    /// A step of that undo is done.
    pub has_done_step: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LaterWork {
    None,
    Found,
    /// There is nothing to compare with.
    Unknown,
}

/// Whether somebody else has changed what an action's `before` reads.
pub fn later_work(values: &Values<'_>) -> LaterWork {
    let (Some(after), now) = (values.after, values.now) else { return LaterWork::Unknown };
    let is_among = |states: &[String]| states.iter().any(|state| state == now);
    let own_doing = values.after_steps.is_some_and(|states| Some(now) == values.before || is_among(states));
    // Once a step is done, the state that the action left is there only if somebody has made it again.
    let as_left = !values.has_done_step && (now == after || is_among(values.restored));
    if as_left || own_doing { LaterWork::None } else { LaterWork::Found }
}

/// The same for one path that an action changed. An undo that is resumed may have put the path back already.
pub fn path_has_later_work(is_as_left: bool, is_as_before: bool, is_resumed: bool) -> bool {
    !(is_as_left || (is_resumed && is_as_before))
}

/// Of `twins`, which have the content of the undone `action`, one that has made its change again since the undo. A
/// redo of an undone twin does not count.
pub fn made_again<'a>(action: &Action, twins: &'a [Action]) -> Option<&'a Action> {
    let is_redo = |twin: &Action| {
        twins.iter().any(|it| Some(it.id()) == twin.opened.repeats.as_ref() && it.state == State::Undone)
    };
    let may_stand = |twin: &Action| matches!(twin.state, State::Done | State::Abandoned);
    twins.iter().find(|twin| may_stand(twin) && twin.started > Some(action.changed) && !is_redo(twin))
}

/// Whether an action may have taken effect after `time`. When a person settles one, its request may still be on its way.
pub fn may_land_after(action: &Action, time: Time) -> bool {
    let is_guessed = action.reason == Some(Reason::ResolvedByPerson);
    let ended = if is_guessed { action.changed + LATE_ANSWER_WAIT } else { action.changed };
    action.started.is_some() && !(action.state.is_settled() && ended < time)
}

/// Whether a step of an undo may be sent, given the state of its last attempt.
pub fn may_send_step(last: State, is_forced: bool) -> bool {
    last.is_settled() && last != State::Done && (last != State::Abandoned || is_forced)
}
