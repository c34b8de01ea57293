//! Holds calls that are on record against a policy. No tool is called, not even for a `before`, and nothing is written.

use std::collections::{HashMap, VecDeque};

use pawl_core::gate::{self, Decision, Draw};
use pawl_core::{Action, ActionId, Amount, Digest, Grantor, Json, MASK, Mode, Per, Policy, Raw, Reason, Refusal};
use pawl_core::{Labels, Opened, Scope, State, Then, Tier, Time};
use pawl_limits::audit::{ACTIONS_PER_STEP, OBSERVED_MAX};

use super::Actions;
use crate::caller::Caller;
use crate::error::Error;
use crate::gate::Call;
use crate::journal::{Refused, Reveal, Transaction};
use crate::report::Details;
use crate::store::{Listing, StoreError};
use crate::tools::OWN_TOOLS;

/// A call that is on record, and what the present policy makes of it.
pub struct PastCall {
    /// `None` for a call that was refused.
    pub action: Option<Action>,
    pub tool: String,
    /// With secrets masked.
    pub args: Raw,
    pub was: Then,
    pub now: Then,
    /// Why it would now wait or be refused or, under `observe`, why `enforce` would stop it.
    pub stop: Option<Refusal>,
}

/// How much of the record a replay could use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Replayed {
    pub checked: usize,
    /// Calls that were pruned, or that a rule needs more of than was recorded.
    pub unchecked: usize,
    /// There were more calls than were looked at.
    pub partial: bool,
}

/// What the replayed calls have spent of each account, oldest first, and its sum.
#[derive(Default)]
struct Spent(HashMap<Digest, (VecDeque<(Time, Amount)>, Amount)>);

impl Spent {
    fn before(&mut self, draw: &Draw, at: Time) -> Amount {
        let (charges, total) = self.0.entry(draw.charge.account).or_default();
        while let (Some(&(then, amount)), Per::Window(span)) = (charges.front(), draw.budget.per)
            && then + span.0 <= at
        {
            charges.pop_front();
            *total = total.minus(amount);
        }
        *total
    }

    fn add(&mut self, mut draws: Vec<Draw>, at: Time) {
        draws.dedup_by_key(|draw| draw.charge.account);
        for Draw { charge, .. } in draws {
            let (charges, total) = self.0.entry(charge.account).or_default();
            charges.push_back((at, charge.amount));
            *total = total.plus(charge.amount);
        }
    }
}

/// Whether a call waits for this reason whatever the `allow` rules say, because of what else was going on then.
fn is_circumstance(reason: Reason) -> bool {
    use Reason::*;
    !matches!(
        reason,
        NeedsApproval | ProposedByRule | ProposeMode | OverBudget | OutsideProject | RunsAsCode | OpenSlots
    )
}

/// Whether a rule or a budget of the tool asks about a `before` that is not on record, or was of other reads.
fn lacks_before(policy: &Policy, opened: &Opened, details: &Details) -> bool {
    let recorded = details.check.iter().flat_map(|check| &check.named).map(|read| &read.name);
    let is_alike = || match details.settings(opened, policy).named_before.as_slice() {
        [] => recorded.clone().next().is_none(),
        wanted => wanted.iter().all(|read| recorded.clone().any(|name| *name == read.name)),
    };
    policy.judges_by(&opened.tool, &["before"]) && !(details.before.is_some() && is_alike())
}

impl Actions {
    /// Puts each action since that time through the gate again, oldest first, and then each call that a rule denied.
    pub async fn replay(&self, since: Time, mut each: impl FnMut(PastCall)) -> Result<Replayed, Error> {
        let (policy, mut summary, mut spent) = (self.journal.policy(), Replayed::default(), Spent::default());
        // What came before counts towards the budgets of the first calls.
        let window = |per| if let Per::Window(span) = per { Some(span.0) } else { None };
        let lead = policy.budgets.iter().filter_map(|budget| window(budget.per)).max().unwrap_or_default();
        let (mut listing, mut ids) = (Listing { since: Some(since - lead), ..Listing::default() }, Vec::new());
        loop {
            let pick = |_: &mut Transaction<'_>, action: Action| {
                let is_call = action.opened.undoes.is_none() && !OWN_TOOLS.contains(&action.opened.tool.as_str());
                Ok(is_call.then_some(action.opened.id))
            };
            let page = self.journal.page(listing.clone(), ACTIONS_PER_STEP, pick).await?;
            ids.extend(page.items);
            listing.before = page.next;
            summary.partial = listing.before.is_some() && ids.len() >= OBSERVED_MAX;
            if listing.before.is_none() || summary.partial {
                break;
            }
        }
        let mut count = |past: Option<PastCall>| match past {
            Some(past) => {
                summary.checked += 1;
                each(past);
            }
            None => summary.unchecked += 1,
        };
        for id in ids.into_iter().rev() {
            let (action, details, proposed_for) = self.recall(id).await?;
            // An edit is a person's call, which always waits. It only spends.
            let is_wanted = action.created >= since && action.opened.edits.is_none();
            let past = Box::pin(self.replay_action(action, details, proposed_for, &mut spent)).await;
            if is_wanted {
                count(past);
            }
        }
        let denied = move |journal: &mut Transaction<'_>| {
            let mut found = Vec::new();
            journal.each_refusal(|_, _, refused| {
                found.extend((refused.last >= since && refused.reason == Reason::DeniedByRule).then_some(refused));
                Ok(())
            })?;
            Ok((found, journal.clock.periods.clone()))
        };
        let (mut denied, periods) = self.journal.inspect(denied).await?;
        denied.sort_by_key(|refused| refused.last);
        for refused in denied {
            let at = periods.wall(refused.last);
            count(Box::pin(self.replay_refusal(refused, at)).await);
        }
        Ok(summary)
    }

    async fn recall(&self, id: ActionId) -> Result<(Action, Details, Option<Reason>), StoreError> {
        let recall = move |journal: &mut Transaction<'_>| {
            let action = journal.action(&id)?;
            let (details, proposed_for) = (journal.details(&action, Reveal::Whole)?, journal.proposed_for(&action)?);
            Ok((action, details, proposed_for))
        };
        self.journal.inspect(recall).await
    }

    async fn replay_action(
        &self,
        action: Action,
        details: Details,
        proposed_for: Option<Reason>,
        spent: &mut Spent,
    ) -> Option<PastCall> {
        let (policy, opened, args) = (self.journal.policy(), &action.opened, details.args.clone()?);
        if lacks_before(policy, opened, &details) {
            return None;
        }
        let scope = details.scope_when_called(&action, policy);
        let (mut decision, tier) =
            self.decide_again(Call::of(&action, &details, args.clone()), opened.tier, &scope).await;
        let was_prompted = action.attempt.as_ref().is_some_and(|attempt| attempt.grantor == Grantor::Prompt);
        if let Some(reason) = proposed_for.filter(|reason| is_circumstance(*reason)) {
            decision = decision.asking(reason);
        } else if was_prompted && decision == Decision::Grant(Grantor::Tier) && details.rule.is_none() {
            // No rule asked then, and none allows it now, so it was for what its snapshot could not hold.
            decision = decision.asking(Refusal::new(Reason::NotRestorable, details.waits.clone().unwrap_or_default()));
        }
        let mut draws = self.journal.settings.draws(&opened.tool, tier, &opened.connection, &scope);
        if details.slots.is_none() {
            decision =
                draws.iter().fold(decision, |so_far, draw| so_far.within(draw, spent.before(draw, action.created)));
        }
        let had_run = action.started.is_some() && action.state != State::Unsent;
        let masker = self.journal.mask_for(&action, &details);
        let (now, stop) = self.in_words(decision);
        if action.state != State::Superseded && (now == Then::Allow || (now == Then::Propose && had_run)) {
            draws.retain(|draw| !(draw.charge.refundable && details.was_declined(&action)));
            spent.add(draws, action.created);
        }
        Some(PastCall {
            tool: opened.tool.clone(),
            args: masker.raw(&args),
            was: if proposed_for.is_some() || was_prompted { Then::Propose } else { Then::Allow },
            now,
            stop: stop.map(|stop| crate::error::masked(stop, &masker)),
            action: Some(action),
        })
    }

    /// A refusal keeps no `before`, no secret, and no long arguments.
    async fn replay_refusal(
        &self,
        Refused { tool, args, labels, caller, run, .. }: Refused,
        at: Time,
    ) -> Option<PastCall> {
        let (policy, value) = (self.journal.policy(), args.to_json());
        let is_masked = labels.iter().chain([&args]).any(|raw| raw.get().contains(MASK));
        if policy.judges_by(&tool, &["before"]) || is_masked || !matches!(value, Json::Object(_)) {
            return None;
        }
        let labels = Labels::recorded(labels.as_ref());
        let found = self.catalog.find_tool(&tool, None).await;
        let scope = Scope::of_call(&value, &caller, &policy.vars).in_run(&run, &labels).at(Some(at), None);
        let scope = scope.by_caller(found.is_ok_and(|tool| tool.source.settings().by_caller));
        let call = Call::new(&tool, args.clone(), Caller { labels, ..Caller::new(&caller, run) });
        let (now, stop) = self.in_words(self.decide_again(call, Tier::Irreversible, &scope).await.0);
        Some(PastCall { action: None, tool, args, was: Then::Deny, now, stop })
    }

    /// Gate steps 1 to 3 and 5, and the call's tier. `last_tier` serves for a tool that cannot be reached from here.
    async fn decide_again(&self, call: Call, last_tier: Tier, scope: &Scope<'_>) -> (Decision, Tier) {
        let (policy, name) = (self.journal.policy(), call.tool.clone());
        let checked = match self.gate.check_call(call).await {
            Ok(checked) => checked,
            Err(refusal) => {
                let settings = policy.tools.get(&name).cloned().unwrap_or_default();
                let is_programs = async || {
                    self.journal.remembered_tools().await.is_ok_and(|tools| tools.iter().any(|tool| tool.name == name))
                };
                let is_away = refusal.reason == Reason::ToolUnavailable
                    || (refusal.reason == Reason::UnknownTool && is_programs().await);
                let tier = settings.tier.unwrap_or(last_tier);
                return match is_away && !settings.hidden {
                    true => (gate::decide_judged(policy.mode, tier, None, &policy.rules_for(&name), scope), tier),
                    false => (Decision::Refuse(refusal), tier),
                };
            }
        };
        let (tool, rules) =
            (&checked.tool, gate::rules_before_slots(checked.tool.rules(policy), &checked.open_slots, scope));
        let mut decision = gate::decide_judged(policy.mode, tool.tier, checked.waits(), &rules, scope);
        if !checked.open_slots.is_empty() {
            decision = decision.asking(Reason::OpenSlots);
        }
        if !checked.reaches_project() {
            let places = self.gate.places(&checked, scope).ok().flatten();
            if let Some(why) = self.gate.code_files.check(tool, &checked.args, places.as_deref()) {
                decision = decision.asking(why);
            }
        }
        (checked.observed.clone().map_or(decision, Decision::Refuse), tool.tier)
    }

    fn in_words(&self, decision: Decision) -> (Then, Option<Refusal>) {
        let (then, stop) = match decision {
            Decision::Grant(_) => return (Then::Allow, None),
            Decision::Propose { why, .. } => (Then::Propose, why),
            Decision::Refuse(why) => (Then::Deny, why),
        };
        let is_let_through = self.journal.policy().mode == Mode::Observe
            && !matches!(stop.reason, Reason::OwnFiles | Reason::OutsideRoot | Reason::UnknownTool);
        (if is_let_through { Then::Allow } else { then }, Some(stop))
    }

    /// Why a call like this action would still wait, or be refused, under `policy`, whose `allow` rules are meant to
    /// let it through.
    pub async fn still_stopped(&self, id: &ActionId, policy: &Policy) -> Result<Option<String>, Error> {
        let (action, details, proposed_for) = self.recall(id.clone()).await?;
        let (rules, scope) = (policy.rules_for(&action.opened.tool), details.scope_when_called(&action, policy));
        let by_rule = |then| gate::deciding_rule(&rules, then, &scope).map(ToString::to_string).unwrap_or_default();
        let (mode, tier) = (policy.mode, Tier::Irreversible);
        let why = match gate::decide_judged(mode, tier, None, &rules, &scope) {
            Decision::Refuse(_) => format!("a `deny` rule wins over it: {}.", by_rule(Then::Deny)),
            Decision::Propose { why, .. } => match why.reason {
                Reason::ProposedByRule => format!("a `propose` rule wins over it: {}.", by_rule(Then::Propose)),
                Reason::ProposeMode => "under mode = \"propose\", every change waits.".to_owned(),
                _ => "its `when` does not hold for this call.".to_owned(),
            },
            Decision::Grant(_) => match proposed_for {
                Some(reason)
                    if is_circumstance(reason) || matches!(reason, Reason::OverBudget | Reason::RunsAsCode) =>
                {
                    format!(
                        "no rule lifts the reason for which this one waited. {}",
                        details.waits.as_deref().unwrap_or_default()
                    )
                }
                _ => return Ok(None),
            },
        };
        Ok(Some(self.journal.mask_for(&action, &details).text(&why)))
    }
}
