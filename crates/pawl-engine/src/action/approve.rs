//! Records an approval, if the approver's own policy lets the call run.
//!
//! The process that proposed an action is the one that runs it, and during a rolling deploy that process has the older
//! policy. So the rules and budgets are held against the action here too, by the process that takes the approval.

use pawl_core::gate::{Decision, Draw};
use pawl_core::{Action, ActionId, Amount, Approver, Event, Excess, Grantor, Masker, Mode, Reason, Refusal, State};

use super::Actions;
use super::live_policies::has_other_budgets;
use crate::error::Error;
use crate::journal::{Payload, Reveal, Transaction};
use crate::report::Details;
use crate::store::{Listing, StoreError};

impl Actions {
    /// Adds the approval of `by`, or makes the action stale. An action that no longer waits is left as it is.
    pub(crate) async fn add_approval(&self, seen: &Action, by: &Approver, note: Option<String>) -> Result<(), Error> {
        self.record_approval(seen, by, Words::Note(note)).await
    }

    /// Refuses somebody who may not approve such a call, whatever has become of this one. It records nothing.
    pub async fn check_approver(&self, id: &ActionId, by: impl Into<Approver>) -> Result<(), Error> {
        let ((action, details), policy) = (self.journal.with_secrets(id).await?, self.journal.policy());
        let needs = details.review(&action, policy, self.gate.now_for(&action.opened.tool).await).needs;
        Ok(policy.approvers.admit(&by.into(), &[], &action.opened.caller, &needs).map(drop)?)
    }

    /// The same as [`Self::add_approval`], with the answers to its tool's question.
    pub(super) async fn add_answers(
        &self,
        seen: &Action,
        by: &Approver,
        details: Details,
        masker: &Masker,
    ) -> Result<(), Error> {
        let payload = Payload::new(details, self.journal.key(), masker, &seen.id().0)?;
        self.record_approval(seen, by, Words::Answers(Box::new(payload), seen.version)).await
    }

    async fn record_approval(&self, seen: &Action, by: &Approver, words: Words) -> Result<(), Error> {
        self.journal.count_new_budgets().await;
        let (id, by) = (seen.id().clone(), by.clone());
        Ok(self.journal.write(Vec::new(), move |journal| record_approval(journal, &id, &by, &words)).await??)
    }
}

/// What comes with an approval.
enum Words {
    Note(Option<String>),
    /// With the version of the action that they were checked against.
    Answers(Box<Payload>, u64),
}

fn record_approval(
    journal: &mut Transaction<'_>,
    id: &ActionId,
    by: &Approver,
    words: &Words,
) -> Result<Result<(), Refusal>, StoreError> {
    let mut action = journal.current(id)?;
    if !action.state.is_waiting() {
        return Ok(Ok(()));
    }
    let policy = &journal.settings.policy;
    let details = journal.details(&action, Reveal::Whole)?;
    let is_outdated = match words {
        Words::Note(_) => details.slots.is_some(),
        Words::Answers(_, version) => *version != action.version,
    };
    if is_outdated {
        return Ok(Err(Refusal::new(Reason::WrongState, "It has just changed. Look at it again before you answer.")));
    }
    let review = details.review(&action, policy, journal.clock.wall());
    let denial = match review.denial {
        None => over_budget(journal, &action)?,
        denial => denial,
    };
    // Counting a new budget may have written to any action.
    action = journal.action(id)?;
    if let Some(Refusal { reason, why }) = denial {
        let stale = Event::Closed { state: State::Stale, reason, by: None };
        return journal.try_apply(&mut action, &stale, Some(Details::saying(why))).map(|_| Ok(()));
    }
    for event in policy.approvers.corrections(&action, &review.needs) {
        journal.try_apply(&mut action, &event, None)?;
    }
    if action.state != State::Proposed {
        return Ok(Ok(()));
    }
    match policy.approvers.admit(by, &action.approvals(), &action.opened.caller, &review.needs) {
        Ok(Some(needed)) => journal.try_apply(&mut action, &Event::ApprovalsRaised(needed), None)?,
        repeated_or_refused => return Ok(repeated_or_refused.map(drop)),
    };
    let approved = policy.approvers.identify(by, &review.needs).approval();
    match words {
        Words::Note(note) => journal.try_apply(&mut action, &approved, Details::noting(note.clone())).map(|_| Ok(())),
        Words::Answers(payload, _) => journal.apply(&mut action, &approved, Some(payload)).map(Ok),
    }
}

/// What the action would take from the budgets that no approval overrides.
fn hard_draws(journal: &mut Transaction<'_>, action: &Action) -> Result<Vec<Draw>, StoreError> {
    let (settings, opened) = (journal.settings, &action.opened);
    let scope = journal.details(action, Reveal::Whole)?.scope_at(action, &settings.policy, journal.clock.wall());
    let mut draws = settings.draws(&opened.tool, opened.tier, &opened.connection, &scope);
    draws.retain(|draw| draw.budget.then == Excess::Deny && settings.policy.mode != Mode::Observe);
    Ok(draws)
}

/// Budgets are spent as an action starts, so this checks them only for one that a process with other budgets will
/// start. Actions that are approved and have not started yet count as spent.
fn over_budget(journal: &mut Transaction<'_>, action: &Action) -> Result<Option<Refusal>, StoreError> {
    let (id, draws) = (action.id(), hard_draws(journal, action)?);
    let Some(waits) = action.waits.as_ref().filter(|_| !draws.is_empty()) else { return Ok(None) };
    if !has_other_budgets(journal, &waits.proposer)? || journal.record_policy()?.is_err() {
        return Ok(None);
    }
    let mut promised = Vec::new();
    journal.each_action(Listing { state: Some(State::Approved), ..Listing::default() }, |journal, other| {
        let mut charges: Vec<_> = hard_draws(journal, &other)?.into_iter().map(|draw| draw.charge).collect();
        charges.dedup();
        promised.extend(charges.into_iter().filter(|_| other.id() != id));
        Ok(())
    })?;
    for draw in &draws {
        let (account, _) = journal.spent(draw.charge.account, journal.window_start(&draw.budget, None))?;
        let promised = promised.iter().filter(|charge| charge.account == draw.charge.account);
        let spent = promised.map(|charge| charge.amount).fold(account.total, Amount::plus);
        if let Decision::Refuse(refusal) = Decision::Grant(Grantor::Person).within(draw, spent) {
            return Ok(Some(refusal));
        }
    }
    Ok(None)
}
