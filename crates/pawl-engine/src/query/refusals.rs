//! Finds the calls that were refused.

use std::collections::BTreeMap;

use pawl_core::Time;

use super::Query;
use super::words::Words;
use crate::journal::{Refused, Transaction};
use crate::store::StoreError;

/// Which refusals to find. Every part that is set must hold. The times are the journal's.
#[derive(Clone, Debug, Default)]
pub struct RefusalSearch {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub tool: Option<String>,
    pub caller: Option<String>,
    pub run: Option<String>,
    pub budget: Option<String>,
    pub words: Words,
    /// How many of the newest that match are passed over.
    pub skip: usize,
}

impl RefusalSearch {
    fn matches(&self, refused: &Refused) -> bool {
        let is = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        let Refused { tool, caller, run, why, reason, args, labels, .. } = refused;
        self.since.is_none_or(|since| refused.last >= since)
            && self.until.is_none_or(|until| refused.first < until)
            && (is(&self.tool, tool) && is(&self.caller, caller) && is(&self.run, run))
            && is(&self.budget, refused.budget.as_deref().unwrap_or_default())
            && self.words.occur_in(["refused", tool, caller, run, why, reason.code()], labels.iter().chain([args]))
    }
}

impl Query {
    /// At most `limit` of them, the last refused first, with times by the clock.
    pub async fn refusals(&self, search: RefusalSearch, limit: usize) -> Result<Vec<Refused>, StoreError> {
        let find = move |journal: &mut Transaction<'_>| {
            let mut found = BTreeMap::new();
            journal.each_refusal(|_, place, refused| {
                if search.matches(&refused) {
                    found.insert((std::cmp::Reverse(refused.last), place.to_owned()), refused);
                }
                if found.len() > search.skip.saturating_add(limit) {
                    found.pop_last();
                }
                Ok(())
            })?;
            let wall = |time| journal.clock.periods.wall(time);
            let dated = |refused: Refused| Refused { first: wall(refused.first), last: wall(refused.last), ..refused };
            Ok(found.into_values().skip(search.skip).map(dated).collect())
        };
        self.journal.read(find).await
    }
}
