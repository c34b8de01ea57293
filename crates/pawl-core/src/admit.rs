//! Whether a call that has passed the rules becomes a new action, given the earlier actions that are like it.

use crate::gate::Decision;
use crate::identity::{Earlier, Match};
use crate::{Action, ActionId, Approver, Binding, Grantor, Mode, Needs, Policy, Reason, Refusal, State};

/// All that bears on a call's admission.
pub struct Facts<'a> {
    pub policy: &'a Policy,
    pub caller: &'a str,
    /// What the rules and the tier make of it.
    pub decision: &'a Decision,
    /// Under `observe`, the first thing that `enforce` would have stopped it for.
    pub observed: Option<&'a Refusal>,
    pub earlier: &'a [Earlier],
    /// What the identity table makes of `earlier`.
    pub found: Match,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    New(NewAction),
    /// It gets this action's outcome, or waits with it.
    Earlier(Box<Action>),
    Refused(Refusal),
}

#[derive(Debug, PartialEq)]
pub struct NewAction {
    pub decision: Decision,
    pub observed: Option<Refusal>,
    /// The action because of which it needs a person.
    pub earlier: Option<ActionId>,
    /// It runs even if it would wait or be refused.
    pub is_observing: bool,
}

impl NewAction {
    /// Applies `observe` mode. The budgets must have been applied to the decision by now.
    #[must_use]
    pub fn under_mode(mut self) -> Self {
        if let (true, Decision::Propose { why, .. } | Decision::Refuse(why)) = (self.is_observing, &self.decision) {
            self.observed.get_or_insert_with(|| why.clone());
        }
        if self.is_observing && self.observed.is_some() {
            self.decision = Decision::Grant(Grantor::Observe);
        }
        self
    }
}

impl Facts<'_> {
    fn new_action(&self, decision: Decision) -> NewAction {
        let is_observing = self.policy.mode == Mode::Observe;
        NewAction { decision, observed: self.observed.cloned(), earlier: None, is_observing }
    }
}

/// For a call as an agent sends it.
pub fn call(facts: &Facts<'_>) -> Admission {
    let (new, action) = (facts.new_action(facts.decision.clone()), |at: usize| &facts.earlier[at].action);
    Admission::New(match facts.found {
        Match::Recent(_) if new.is_observing => {
            NewAction { observed: new.observed.or(Some(Reason::Repeated.into())), ..new }
        }
        Match::Held(at) | Match::Join(at) | Match::Replay(at) | Match::Recent(at) => {
            return Admission::Earlier(action(at).clone().into());
        }
        Match::KeyConflict(at) if new.is_observing => {
            NewAction { observed: new.observed.or(Some(key_conflict(action(at)))), ..new }
        }
        Match::KeyConflict(at) => return Admission::Refused(key_conflict(action(at))),
        Match::OthersKey => return Admission::Refused(others_key()),
        Match::Ask(at, reason) => NewAction {
            decision: new.decision.asking_also(question(reason, &facts.earlier[at])),
            earlier: Some(action(at).id().clone()),
            // What may already have happened is not done again on a guess, even under `observe`.
            is_observing: new.is_observing && reason != Reason::HeldByUnknown,
            ..new
        },
        Match::New => new,
    })
}

/// For a request to do `repeated` again. `repeat` is the repeat that it has already, if any, and whether the tool's
/// address has changed since that one.
pub fn repeat(facts: &Facts<'_>, repeated: &Action, repeat: Option<(Action, bool)>) -> Admission {
    let refuse = |why: String| Admission::Refused(Refusal::new(Reason::NotRepeatable, why));
    let mut alike = [repeated].into_iter().chain(facts.earlier.iter().map(|other| &other.action));
    match (repeat, alike.find(|action| !action.state.is_settled())) {
        // Only a person can name an action that is not their own, and a person may see them all.
        (Some((repeat, _)), _) if repeated.is_callers(facts.caller) && !repeat.is_callers(facts.caller) => {
            refuse(format!("A person has repeated it already, and that repeat is {}.", repeat.state))
        }
        (Some((repeat, true)), _) if repeat.state.is_settled() => {
            refuse(format!("It was repeated as {} while the tool had another address. Repeat that one.", repeat.id()))
        }
        (Some((repeat, _)), _) => Admission::Earlier(repeat.into()),
        (None, Some(open)) => refuse(format!(
            "It cannot be repeated while {} is {}.",
            open.name_for(facts.caller, repeated.opened.labels),
            open.state
        )),
        // Otherwise an agent could get round a person's denial by asking again.
        (None, None) if repeated.state == State::Denied => {
            let why = Refusal::new(Reason::DeniedByPerson, "A person denied the action that it repeats.");
            Admission::New(facts.new_action(facts.decision.clone().asking(why)))
        }
        (None, None) => Admission::New(facts.new_action(facts.decision.clone())),
    }
}

/// Why an edit makes its proposal stale, if it does. The person decided on the state that the proposal showed, so that
/// must still hold wherever the edited call has the same `before` read, or the same paths.
pub fn drift(proposed: &Binding, now: &Binding, is_same_read: bool, has_same_paths: bool) -> Option<Reason> {
    let has_moved = (is_same_read && proposed.before != now.before) || (has_same_paths && proposed.files != now.files);
    if proposed.tool != now.tool { Some(Reason::DefinitionDrift) } else { has_moved.then_some(Reason::TargetChanged) }
}

/// For the call into which `by` has edited the proposal `original`. That is not among the earlier actions.
/// `needs` is whom the rules ask for, of both calls.
pub fn edit(facts: &Facts<'_>, original: &Action, by: &Approver, needs: &Needs) -> Admission {
    let id = original.id();
    if original.started.is_some() || original.successor.is_some() {
        let why = format!("Action {id} has just become {}, so the edit was not made.", original.state);
        return Admission::Refused(Refusal::new(Reason::WrongState, why));
    } else if !original.state.is_waiting() {
        return Admission::Earlier(original.clone().into());
    }
    let same_as = |reason, at: usize, advice: &str| {
        let same = &facts.earlier[at].action;
        let why = format!("The edited call is the same as action {}, which is {}. {advice}", same.id(), same.state);
        Refusal::new(reason, why)
    };
    let was_shown = |at: usize| original.opened.earlier.as_ref() == Some(facts.earlier[at].action.id());
    let needed = if let Decision::Propose { approvals, .. } = facts.decision { *approvals } else { 1 };
    let needs = needs.clone().and(original.waits.as_ref().map_or(1, |waits| waits.approvals).max(needed), &[]);
    let allowed = match facts.found {
        Match::Ask(at, reason) if reason != Reason::KeyReused && !was_shown(at) => {
            Err(same_as(Reason::Repeated, at, "To do it again, repeat that one."))
        }
        Match::OthersKey => Err(others_key()),
        Match::Held(at) => Err(same_as(Reason::HeldByUnknown, at, "Settle that one first.")),
        Match::Replay(at) | Match::Recent(at) => Err(same_as(Reason::Repeated, at, "To do it again, repeat that one.")),
        Match::KeyConflict(at) => Err(key_conflict(&facts.earlier[at].action)),
        Match::Join(at) => Err(same_as(Reason::Repeated, at, "Decide on that one, and deny this one.")),
        Match::Ask(..) | Match::New => facts.policy.approvers.admit(by, &[], facts.caller, &needs),
    };
    let why = Refusal::new(Reason::NeedsApproval, format!("{} edited action {id} into it.", by.name));
    allowed.map_or_else(Admission::Refused, |approvals| {
        let new = facts.new_action(Decision::Propose { why, approvals: approvals.unwrap_or(needs.approvals) });
        Admission::New(NewAction { earlier: original.opened.earlier.clone(), is_observing: false, ..new })
    })
}

fn key_conflict(earlier: &Action) -> Refusal {
    let why = format!(
        "The key belongs to action {}, which has other arguments and is {}. Use a new key for a new call.",
        earlier.id(),
        earlier.state
    );
    Refusal::new(Reason::KeyConflict, why)
}

/// It names neither the action nor its caller, which are not this caller's to know.
fn others_key() -> Refusal {
    Refusal::new(Reason::KeyConflict, "The key belongs to another caller's action. Use a key of your own.")
}

/// Why a call waits for a person, where an earlier action is the cause.
fn question(reason: Reason, earlier: &Earlier) -> Refusal {
    let (id, state) = (earlier.action.id(), earlier.action.state);
    let why = match reason {
        Reason::DoneBefore => format!("The same call was done before, as action {id}, and cannot be undone."),
        Reason::AddressChanged => format!(
            "The same call is {state}, as action {id}, but the tool's address or settings have changed since. Pawl \
             cannot tell whether it is the same recipient, so it neither gives that outcome nor sends the call."
        ),
        Reason::HeldByUnknown => "Another caller has made the same call, which may already have taken effect.".into(),
        _ => reason.sentence().into(),
    };
    Refusal::new(reason, why)
}
