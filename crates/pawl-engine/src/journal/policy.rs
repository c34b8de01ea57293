//! What the journal knows of the policy: the highest epoch seen, and which budgets have counted every action.

use pawl_core::limits::LOST_ANSWER_WINDOW;
use pawl_core::{Action, Digest, Event, Reason, Refusal, Tier, Time};
use pawl_limits::audit::{ACTIONS_PER_STEP, POLICY_RECORDS_READ_MAX};
use serde::{Deserialize, Serialize};

use super::payload::Reveal;
use super::{Journal, Transaction, decode};
use crate::caller::Fence;
use crate::store::{ActionQuery, EventQuery, Listing, StoreError, Topic};

pub(crate) const SUBJECT: &str = "policy";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PolicyRecord {
    pub(crate) epoch: u64,
    meters: Vec<Digest>,
}

/// One of the policy's budgets, by its position, and the time from which actions may not have been charged to it.
pub(crate) type Uncounted = (usize, Time);

impl Journal {
    /// The highest epoch that the journal has seen, or this process's if that is higher.
    pub async fn epoch(&self) -> Result<u64, StoreError> {
        self.read(|journal| journal.epoch()).await
    }

    /// Comes before a change, whose deadline would otherwise pass while a new budget counts a long journal.
    pub(crate) async fn count_new_budgets(&self) {
        if !self.settings.meters.is_empty() && !self.counted.initialized() {
            let count = async || _ = self.count_in_steps().await;
            Box::pin(self.counted.get_or_init(count)).await;
        }
    }

    /// Records this process's policy ahead of its first change, if a new budget has many actions to count. It goes a step
    /// at a time, since one long transaction would keep other processes from writing. What an error leaves undone falls
    /// to [`Transaction::record_policy`].
    pub(crate) async fn count_in_steps(&self) -> Result<(), StoreError> {
        let plan = |journal: &mut Transaction<'_>| {
            let uncounted = journal.uncounted()?;
            let since = uncounted.iter().map(|(_, since)| *since).min();
            let is_past = journal.epoch()? > journal.settings.policy.epoch;
            let Some(since) = since.filter(|_| !is_past) else { return Ok(None) };
            let listing = Listing { since: Some(since), ..Listing::default() };
            let rows = journal.tables.actions(&ActionQuery::Listed(&listing), ACTIONS_PER_STEP + 1)?;
            if rows.len() <= ACTIONS_PER_STEP {
                return Ok(None);
            }
            // A proposal may have started long after it was made, under a longer `proposal_ttl` than today's.
            Ok(Some((uncounted, Vec::from_iter(journal.older_but_changed(since)?), listing)))
        };
        if self.read(|journal| journal.uncounted()).await?.is_empty() {
            return Ok(());
        }
        // All that is stamped before this time is committed, so the steps will see it.
        let counted = self.write(Vec::new(), |journal| journal.tables.lock_all().map(|()| journal.now)).await?;
        let Some((uncounted, older, mut listing)) = self.read(plan).await? else { return Ok(()) };
        for ids in older.chunks(ACTIONS_PER_STEP) {
            let (uncounted, ids) = (uncounted.clone(), ids.to_vec());
            let step = move |journal: &mut Transaction<'_>| {
                ids.iter()
                    .try_for_each(|id| journal.action(id).and_then(|it| journal.charge_retroactively(it, &uncounted)))
            };
            self.write(Vec::new(), step).await?;
        }
        let mut counter = self.reporter.begin("Actions counted for a new budget");
        loop {
            let (uncounted, from) = (uncounted.clone(), listing.clone());
            let step = move |journal: &mut Transaction<'_>| {
                let page = journal.actions(&ActionQuery::Listed(&from), ACTIONS_PER_STEP)?;
                let next = page.get(ACTIONS_PER_STEP - 1).map(|last| (last.created, last.id().clone()));
                page.into_iter().try_for_each(|action| journal.charge_retroactively(action, &uncounted)).map(|()| next)
            };
            listing.before = self.write(Vec::new(), step).await?;
            if listing.before.is_none() {
                return self.write(Vec::new(), move |journal| journal.record_policy_counted(counted)).await.map(drop);
            }
            counter.add(ACTIONS_PER_STEP);
        }
    }
}

impl Transaction<'_> {
    /// The last record, and its version.
    pub(crate) fn last_policy(&mut self) -> Result<(PolicyRecord, u64), StoreError> {
        let Some(last) = self.tables.events(&EventQuery::LastOf(SUBJECT), 1)?.pop() else {
            return Ok(Default::default());
        };
        Ok((decode(&last.body, "the epoch")?, last.version))
    }

    /// The highest epoch, this process's included.
    pub(crate) fn epoch(&mut self) -> Result<u64, StoreError> {
        if self.epoch.is_none() {
            self.epoch = Some(self.last_policy()?.0.epoch.max(self.settings.policy.epoch));
        }
        Ok(self.epoch.unwrap_or_default())
    }

    /// Records this process's epoch and budgets, as it must before it changes anything. Refuses if its epoch is past.
    pub(crate) fn record_policy(&mut self) -> Result<Result<(), Refusal>, StoreError> {
        self.record_policy_counted(Time(0))
    }

    /// Refuses if this process's epoch is past, or its lease is lost.
    pub(crate) fn may_start(&mut self, fence: Option<&Fence>) -> Result<Result<(), Refusal>, StoreError> {
        if let Some(fence) = fence
            && !self.holds(fence)?
        {
            return Ok(Err(Reason::LeaseLost.into()));
        }
        self.record_policy()
    }

    /// What started before `counted` has been charged already.
    fn record_policy_counted(&mut self, counted: Time) -> Result<Result<(), Refusal>, StoreError> {
        let (last, version) = self.last_policy()?;
        let own = PolicyRecord { epoch: self.settings.policy.epoch, meters: self.settings.meters.clone() };
        self.epoch = Some(last.epoch.max(own.epoch));
        if own.epoch < last.epoch {
            let why = format!(
                "The journal has seen epoch {}, and this process has {}. Set `epoch` to at least {0}, and restart it.",
                last.epoch, own.epoch
            );
            return Ok(Err(Refusal::new(Reason::PolicyEpochRevoked, why)));
        }
        if own != last {
            // A change that another process has yet to commit would be counted neither here nor by that process.
            self.tables.lock_all()?;
            let uncounted = self.uncounted()?;
            self.append(SUBJECT, version + 1, &own, None)?;
            // A new epoch ends every proposal.
            self.tables.announce(Topic::EVERYTHING);
            if let Some(since) = uncounted.iter().map(|(_, since)| *since).min() {
                self.each_recent_action(since.max(counted), |this, action| {
                    this.charge_retroactively(action, &uncounted)
                })?;
            }
        }
        Ok(Ok(()))
    }

    /// This process's budgets that the last record lacks. One that an earlier record had has missed only what started since
    /// it was dropped, so two processes with different budgets do not make each other count a window again.
    pub(crate) fn uncounted(&mut self) -> Result<Vec<Uncounted>, StoreError> {
        let (settings, mut records) = (self.settings, Vec::new());
        for row in self.tables.events(&EventQuery::LastOf(SUBJECT), POLICY_RECORDS_READ_MAX)? {
            records.push((decode::<PolicyRecord>(&row.body, "the epoch")?, row.at));
        }
        let budgets = settings.policy.budgets.iter().zip(&settings.meters).enumerate();
        let uncounted = budgets.filter_map(|(at, (budget, meter))| {
            let window = self.window_start(budget, Some(LOST_ANSWER_WINDOW));
            match records.iter().position(|(record, _)| record.meters.contains(meter)) {
                Some(last) => records[..last].last().map(|(_, dropped)| (at, window.max(*dropped))),
                None => Some((at, window)),
            }
        });
        Ok(uncounted.collect())
    }

    /// Charges budgets with an action that ran before they were declared, so that editing a budget never empties it.
    fn charge_retroactively(&mut self, mut action: Action, uncounted: &[Uncounted]) -> Result<(), StoreError> {
        let settings = self.settings;
        for &(at, since) in uncounted {
            let (budget, opened) = (&settings.policy.budgets[at], &action.opened);
            let own_doing = opened.undoes.is_none() && opened.tier != Tier::Read;
            if action.started < Some(since) || !own_doing || !budget.tools.matches(&opened.tool) {
                continue;
            }
            let scope = self.details(&action, Reveal::Whole)?.scope_when_started(&action, &settings.policy);
            let (mut charge, fault) = budget.charge(&settings.key, settings.meters[at], &scope, &opened.connection);
            let mut charges = action.attempt.iter().flat_map(|attempt| &attempt.charges);
            // Its arguments are gone. If this `sum` has counted it before, one of its charges has the amount.
            if action.payloads.is_empty() && fault.is_some() && charge.amount == Default::default() {
                charge.amount = charges.clone().map(|earlier| earlier.amount).max().unwrap_or_default();
            }
            if !charges.any(|other| other.account == charge.account) {
                self.apply(&mut action, &Event::Charged(vec![charge]), None)?;
                self.refund_if_declined(&mut action)?;
            }
        }
        Ok(())
    }
}
