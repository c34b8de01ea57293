//! How much of each budget is spent, from the accounts that the gate itself keeps.

use std::collections::HashMap;

use pawl_core::limits::LOST_ANSWER_WINDOW;
use pawl_core::{ActionId, Amount, Budget, Digest, Per, Scope, State, Time, cut};
use pawl_limits::audit::ACCOUNTS_SHOWN_MAX;

use super::Query;
use crate::journal::{ACCOUNTS, Account, CHARGES, Reveal, Transaction, charges_from, decode};
use crate::store::{Listing, StoreError};

/// What is spent of one budget.
#[derive(Clone, Debug, Default)]
pub struct Spending {
    /// The fullest first. An account with nothing spent is left out, unless it is the budget's only one.
    pub accounts: Vec<Balance>,
    /// More accounts than these have something spent.
    pub partial: bool,
    /// How many of the refusals on record were for going over it.
    pub refused: u64,
}

/// One account of a budget.
#[derive(Clone, Debug, Default)]
pub struct Balance {
    /// The value of its `by`, masked, and its run if the budget is per run. A budget with neither has one account.
    pub label: Option<String>,
    pub spent: Amount,
    /// The part of `spent` from actions that failed. They count, since they may have changed something.
    pub failed: Amount,
    /// The part from actions whose outcome is not known.
    pub unknown: Amount,
}

impl Query {
    /// For each of the policy's budgets.
    pub async fn spending(&self) -> Result<Vec<Spending>, StoreError> {
        // A new budget counts earlier actions at the first change, so that is what the gate would find.
        if !self.journal.read(|journal| journal.uncounted()).await?.is_empty() {
            self.journal.count_new_budgets().await;
            _ = self.journal.write(Vec::new(), |journal| journal.record_policy()).await;
        }
        let read = |journal: &mut Transaction<'_>| {
            let (settings, mut refused) = (journal.settings, HashMap::<_, u64>::new());
            journal.each_refusal(|_, _, refusal| {
                *refused.entry(refusal.budget).or_default() += refusal.count;
                Ok(())
            })?;
            let spending = |(budget, meter): (&Budget, &Digest)| {
                let mut accounts = balances(journal, budget, *meter)?;
                accounts.sort_by_key(|balance| std::cmp::Reverse(balance.spent));
                let partial = accounts.drain(ACCOUNTS_SHOWN_MAX.min(accounts.len())..).count() > 0;
                Ok(Spending { accounts, partial, refused: refused.get(&Some(budget.id())).copied().unwrap_or(0) })
            };
            settings.policy.budgets.iter().zip(&settings.meters).map(spending).collect()
        };
        self.journal.read(read).await
    }
}

fn balances(journal: &mut Transaction<'_>, budget: &Budget, meter: Digest) -> Result<Vec<Balance>, StoreError> {
    let (since, mut balances) = (journal.window_start(budget, None), HashMap::new());
    if budget.by.is_none() && budget.per != Per::Run {
        let name = budget.charge(&journal.settings.key, meter, &Scope::default(), "").0.account.to_string();
        let spent =
            journal.tables.item(&format!("{ACCOUNTS}{name}"))?.map(|text| balance(journal, &name, &text, since));
        balances.insert(name, Balance { spent: spent.transpose()?.unwrap_or_default(), ..Balance::default() });
    } else {
        // A run's account never empties, so only those of recent runs are shown.
        let active = journal.window_start(budget, Some(LOST_ANSWER_WINDOW));
        journal.each_item(ACCOUNTS, &format!("{ACCOUNTS}~"), |journal, key, text| {
            let name = &key[ACCOUNTS.len()..];
            if let Some(label) = label(journal, budget, meter, name, active)? {
                let spent = balance(journal, name, text, since)?;
                balances.insert(name.to_owned(), Balance { label: Some(label), spent, ..Balance::default() });
            }
            Ok(())
        })?;
    }
    for state in [State::Failed, State::Started, State::Unknown, State::Abandoned] {
        // A proposal may start long after it was made.
        let made = journal.window_start(budget, Some(LOST_ANSWER_WINDOW)) - journal.settings.policy.proposal_ttl;
        journal.each_action(Listing { state: Some(state), since: Some(made), ..Listing::default() }, |_, action| {
            for charge in action.spends().iter().filter(|_| action.started >= Some(since)) {
                let Some(balance) = balances.get_mut(&charge.account.to_string()) else { continue };
                let part = if state == State::Failed { &mut balance.failed } else { &mut balance.unknown };
                *part = part.plus(charge.amount);
            }
            Ok(())
        })?;
    }
    let mut balances: Vec<_> = balances.into_values().collect();
    balances.sort_by(|a, b| a.label.cmp(&b.label));
    Ok(balances)
}

/// The label of an account, if it is this budget's and was charged from `since` on. Only a charge's action can say.
fn label(
    journal: &mut Transaction<'_>,
    budget: &Budget,
    meter: Digest,
    name: &str,
    since: Time,
) -> Result<Option<String>, StoreError> {
    let (from, to) = (charges_from(name, since), format!("{CHARGES}{name}/~"));
    let Some((key, _)) = journal.tables.items(&from, &to, 1)?.pop() else { return Ok(None) };
    let action = journal.action(&ActionId(key.rsplit('/').next().unwrap_or_default().to_owned()))?;
    if !budget.tools.matches(&action.opened.tool) {
        return Ok(None);
    } else if action.payloads.is_empty() && budget.by.as_ref().is_some_and(|by| !by.names("caller") && !by.names("run"))
    {
        return Ok(Some(format!("of action {}, which is pruned", action.id())));
    }
    let (settings, connection) = (journal.settings, &action.opened.connection);
    let scope = journal.details(&action, Reveal::Whole)?.scope_when_started(&action, &settings.policy);
    if budget.charge(&settings.key, meter, &scope, connection).0.account.to_string() != name {
        return Ok(None);
    }
    // The label is made from what anybody may see, so that no expression can spell out a secret.
    let scope = journal.details(&action, Reveal::Masked)?.scope_when_started(&action, &settings.policy);
    let by = budget.by.as_ref().map(|by| by.evaluate(&scope).map_or("?".into(), |by| cut(&by.to_text())));
    let run = (budget.per == Per::Run).then(|| connection.clone());
    Ok(Some(by.into_iter().chain(run).collect::<Vec<_>>().join(", ")))
}

/// What [`Transaction::spent`] gives, without the lock that would hold up a change.
fn balance(journal: &mut Transaction<'_>, name: &str, stored: &str, since: Time) -> Result<Amount, StoreError> {
    let account: Account = decode(stored, "a budget")?;
    let between = journal.sum(name, since.min(account.since), since.max(account.since))?;
    Ok(if since > account.since { account.total.minus(between) } else { account.total.plus(between) })
}
