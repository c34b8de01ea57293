//! Records an approval, if the approver's own policy lets the call run.
//!
//! The process that proposed an action is the one that runs it, and during a rolling deploy that process has the older
//! policy. So the rules and budgets are held against the action here too, by the process that takes the approval.

use pawl_core::gate::{self, Decision, Draw};
use pawl_core::{Action, ActionId, Amount, Event, Excess, Grantor, Masker, Mode, Reason, Refusal, State, claim};

use super::Actions;
use super::live_policies::has_other_budgets;
use crate::error::Error;
use crate::journal::{Payload, Reveal, Transaction};
use crate::report::Details;
use crate::store::{Listing, StoreError};

impl Actions {
    /// Adds the approval of `by`, or makes the action stale. An action that no longer waits is left as it is.
    pub(crate) async fn add_approval(&self, seen: &Action, by: &str, note: Option<String>) -> Result<(), Error> {
        self.record_approval(seen, by, Words::Note(note)).await
    }

    /// The same, with the answers to its tool's question.
    pub(super) async fn add_answers(
        &self,
        seen: &Action,
        by: &str,
        details: Details,
        masker: &Masker,
    ) -> Result<(), Error> {
        let payload = Payload::new(details, self.journal.key(), masker, &seen.id().0)?;
        self.record_approval(seen, by, Words::Answers(Box::new(payload), seen.version)).await
    }

    async fn record_approval(&self, seen: &Action, by: &str, words: Words) -> Result<(), Error> {
        self.journal.count_new_budgets().await;
        let (id, by) = (seen.id().clone(), by.to_owned());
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
    by: &str,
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
    let scope = details.scope_at(&action, policy, journal.clock.wall());
    let review = claim::review(policy, &action.opened, &scope);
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
    journal.try_apply(&mut action, &Event::ApprovalsRaised(review.approvals), None)?;
    let needed = action.waits.as_ref().filter(|_| action.state == State::Proposed).map_or(1, |waits| waits.approvals);
    if let Err(refusal) = gate::check_approver(&journal.settings.policy, by, needed) {
        return Ok(Err(refusal));
    }
    let approved = Event::Approved { by: by.to_owned() };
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
