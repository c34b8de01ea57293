//! What is spent of each budget. Each charge is an item, and each account keeps the running sum of its window, so a
//! call reads only the charges that have left the window since the last one.

use pawl_core::gate::{Decision, Draw};
use pawl_core::{Action, ActionId, Amount, Charge, Digest, Event, Time};
use serde::{Deserialize, Serialize};

use super::payload::Reveal;
use super::{Transaction, decode, encode};
use crate::store::StoreError;

pub(crate) const CHARGES: &str = "charge/";
pub(crate) const ACCOUNTS: &str = "account/";

/// `total` is the sum of the account's charges from `since` on.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) since: Time,
    pub(crate) total: Amount,
}

pub(crate) fn charges_from(account: &str, at: Time) -> String {
    format!("{CHARGES}{account}/{:016x}/", at.0.max(0))
}

pub(crate) fn charge_key(id: &ActionId, started: Option<Time>, charge: &Charge) -> String {
    charges_from(&charge.account.to_string(), started.unwrap_or_default()) + &id.0
}

impl Transaction<'_> {
    /// Gate step 6.
    pub(crate) fn within_budgets(&mut self, decision: Decision, draws: &[Draw]) -> Result<Decision, StoreError> {
        draws.iter().try_fold(decision, |decision, draw| {
            let (spent, moved) = self.spent(draw.charge.account, self.window_start(&draw.budget, None))?;
            if moved {
                self.put_account(draw.charge.account, &spent)?;
            }
            Ok(decision.within(draw, spent.total))
        })
    }

    /// The account with its window moved to `since`, and whether any charge has left or entered it.
    pub(crate) fn spent(&mut self, name: Digest, since: Time) -> Result<(Account, bool), StoreError> {
        let account = self.account(name)?;
        let between = self.sum(&name.to_string(), since.min(account.since), since.max(account.since))?;
        let total = if since > account.since { account.total.minus(between) } else { account.total.plus(between) };
        Ok((Account { since, total }, between != Amount::default()))
    }

    /// The account's charges from `from` up to `to`.
    pub(crate) fn sum(&mut self, account: &str, from: Time, to: Time) -> Result<Amount, StoreError> {
        let mut sum = Amount::default();
        self.each_item(&charges_from(account, from), &charges_from(account, to), |_, _, amount| {
            sum = sum.plus(decode(amount, "a charge")?);
            Ok(())
        })?;
        Ok(sum)
    }

    /// Gives a failed action's charges back to the budgets that count no failures.
    pub(crate) fn refund_if_declined(&mut self, action: &mut Action) -> Result<(), StoreError> {
        if action.accepts(&Event::Refunded) && self.details(action, Reveal::Whole)?.was_declined(action) {
            self.apply(action, &Event::Refunded, None)?;
        }
        Ok(())
    }

    /// Brings the accounts in line with an action that used to spend `earlier`.
    pub(super) fn update_accounts(
        &mut self,
        action: &Action,
        earlier: &[Charge],
        began: Option<Time>,
    ) -> Result<(), StoreError> {
        // An action whose tool has asked for input is no longer started.
        let started = action.started.or(began);
        let returned = earlier.iter().filter(|charge| !action.spends().contains(charge)).map(|charge| (charge, false));
        let added = action.spends().iter().filter(|charge| !earlier.contains(charge)).map(|charge| (charge, true));
        for (charge, spends) in returned.chain(added) {
            let mut account = self.account(charge.account)?;
            if started >= Some(account.since) {
                account.total =
                    if spends { account.total.plus(charge.amount) } else { account.total.minus(charge.amount) };
            }
            self.put_account(charge.account, &account)?;
            let amount = spends.then(|| encode(&charge.amount)).transpose()?;
            self.tables.put_item(&charge_key(action.id(), started, charge), amount.as_deref())?;
        }
        Ok(())
    }

    fn account(&mut self, name: Digest) -> Result<Account, StoreError> {
        self.tables.lock(name)?;
        self.tables.item(&format!("{ACCOUNTS}{name}"))?.map_or(Ok(Account::default()), |text| decode(&text, "a budget"))
    }

    fn put_account(&mut self, name: Digest, account: &Account) -> Result<(), StoreError> {
        self.tables.put_item(&format!("{ACCOUNTS}{name}"), Some(&encode(account)?))
    }
}
