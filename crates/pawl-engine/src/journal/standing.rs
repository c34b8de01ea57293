//! What the journal knows of the policy: the highest epoch seen, and which budgets have counted every action.

use pawl_core::limits::UNTOLD_WINDOW;
use pawl_core::{Action, Digest, Event, Json, Per, Reason, Refusal, Scope, Tier};
use serde::{Deserialize, Serialize};

use super::{Reveal, Transaction, decode};
use crate::store::{EventQuery, Listing, StoreError};

pub(crate) const SUBJECT: &str = "policy";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) epoch: u64,
    meters: Vec<Digest>,
}

impl Transaction<'_> {
    /// The last standing, and its version.
    pub(crate) fn standing(&mut self) -> Result<(Standing, u64), StoreError> {
        let Some(last) = self.tables.events(&EventQuery::LastOf(SUBJECT), 1)?.pop() else {
            return Ok(Default::default());
        };
        Ok((decode(&last.body, "the epoch")?, last.version))
    }

    /// The highest epoch, this process's included.
    pub(crate) fn epoch(&mut self) -> Result<u64, StoreError> {
        if self.epoch.is_none() {
            self.epoch = Some(self.standing()?.0.epoch.max(self.terms.policy.epoch));
        }
        Ok(self.epoch.unwrap_or_default())
    }

    /// Records this process's epoch and budgets, as it must before it changes anything. Refuses if its epoch is past.
    pub(crate) fn take_stand(&mut self) -> Result<Result<(), Refusal>, StoreError> {
        let (last, version) = self.standing()?;
        let own = Standing { epoch: self.terms.policy.epoch, meters: self.terms.meters.clone() };
        self.epoch = Some(last.epoch.max(own.epoch));
        if own.epoch < last.epoch {
            let why = format!(
                "The journal has seen epoch {}, and this process has {}. Set `epoch` to at least {0}, and restart it.",
                last.epoch, own.epoch
            );
            return Ok(Err(Refusal::new(Reason::PolicyEpochRevoked, why)));
        }
        if own != last {
            self.append(SUBJECT, version + 1, &own, None)?;
            for at in (0..own.meters.len()).filter(|at| !last.meters.contains(&own.meters[*at])) {
                self.count_earlier_actions(at)?;
            }
        }
        Ok(Ok(()))
    }

    /// Charges a new budget with what ran before it was declared, so that editing a budget never empties it.
    fn count_earlier_actions(&mut self, at: usize) -> Result<(), StoreError> {
        let terms = self.terms;
        let (budget, meter) = (&terms.policy.budgets[at], terms.meters[at]);
        let since = if budget.per == Per::Run { self.now - UNTOLD_WINDOW } else { budget.since(self.now) };
        let counts = |action: &Action| {
            let opened = &action.opened;
            let own_doing = opened.undoes.is_none() && opened.tier != Tier::Read;
            action.started >= Some(since) && own_doing && budget.tools.matches(&opened.tool)
        };
        let listing = Listing { since: Some(since - terms.policy.proposal_ttl), ..Listing::default() };
        self.each_action(listing, |this, mut action| {
            if !counts(&action) {
                return Ok(());
            }
            let details = this.details(&action, Reveal::Whole)?;
            let (args, before) = (details.args.map(|raw| raw.to_json()), details.before.map(|raw| raw.to_json()));
            let caller = Json::from(action.opened.caller.as_str());
            let scope = Scope::default().with("args", args.as_ref()).with("before", before.as_ref());
            let scope = scope.with("caller", &caller).with("vars", &terms.policy.vars);
            let (charge, _) = budget.charge(&terms.key, meter, &scope, &action.opened.connection);
            let mut charges = action.attempt.iter().flat_map(|attempt| &attempt.charges);
            if charges.any(|other| other.account == charge.account) {
                return Ok(());
            }
            this.apply(&mut action, &Event::Charged(vec![charge]), None)
        })
    }
}
