//! What an answer to one sending of an action does to that action.

use crate::{Action, Digest, Event, Reason, Settler, State, Waits};

/// What came of one sending.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub state: State,
    pub reason: Option<Reason>,
    /// A digest of its snapshot's paths as it left them.
    pub files: Option<Digest>,
    /// It came after the time-out.
    pub is_late: bool,
    /// The action had been sent before.
    pub is_resend: bool,
}

#[derive(Debug, PartialEq)]
pub struct Settlement {
    pub event: Event,
    /// The answer's result or error is recorded as the action's own.
    pub keeps_answer: bool,
}

/// The same for an answer that asks for input. The action waits for it on these terms, and for as many people as
/// before. Where it cannot wait, as when it was given up on, all that counts is that nothing was done.
pub fn ask(action: &Action, sent: &Action, answer: Answer, waits: Waits) -> Option<Settlement> {
    let approvals = action.waits.as_ref().map_or(waits.approvals, |earlier| earlier.approvals);
    let asked = Event::InputAsked(Waits { approvals, ..waits });
    let unsent = settle(action, sent, Answer { state: State::Unsent, ..answer })?;
    let is_in_time = matches!(unsent.event, Event::Settled { state: State::Unsent, by: Settler::Answer, .. });
    Some(if is_in_time && action.accepts(&asked) { Settlement { event: asked, ..unsent } } else { unsent })
}

/// `sent` is the action as it was when this sending began. `None` leaves `action` as it is.
pub fn settle(action: &Action, sent: &Action, answer: Answer) -> Option<Settlement> {
    let Answer { state, reason, files, is_late, is_resend } = answer;
    let [last, this] = [action, sent].map(|it| it.attempt.as_ref().map(|attempt| (&attempt.owner, attempt.deadline)));
    // Where it was sent more than once, one sending's failure says nothing of the other.
    let is_conclusive = state == State::Done || (last == this && !is_resend);
    let (state, reason, by, files) = match (last == this && !is_late && action.state == State::Started, is_conclusive) {
        (true, true) => (state, reason, Settler::Answer, files),
        (true, false) => (State::Unknown, Some(Reason::NoAnswer), Settler::Answer, None),
        (false, true) => (state, Some(Reason::LateAnswer), Settler::LateAnswer, files),
        (false, false) => return None,
    };
    let event = Event::Settled { state, reason, by, files };
    action
        .accepts(&event)
        .then_some(Settlement { event, keeps_answer: is_conclusive || answer.state == State::Unknown })
}
