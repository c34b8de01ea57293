//! Pages of actions and of runs. A page looks at a bounded number of actions, so it may be short and still not the last.

use std::collections::{BTreeMap, HashSet};

use pawl_core::{Action, ActionId, State, Tier, Time};
use pawl_limits::audit::COUNTED_MAX;

use super::Query;
use super::list::RunSummary;
use super::words::Words;
use crate::journal::{Page, Transaction};
use crate::report::Report;
use crate::store::{ActionQuery, Listing, StoreError};

/// Which actions to find. Every part that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub listing: Listing,
    pub tool: Option<String>,
    /// Only the actions that this principal sent.
    pub caller: Option<String>,
    /// Only the actions that have just these.
    pub labels: Option<pawl_core::Labels>,
    /// They are sought in what is shown of the action, and so not in its secrets.
    pub words: Words,
}

pub struct RunCount {
    pub summary: RunSummary,
    /// It has more actions than were counted, so `first` and `caller` are those of the oldest that was.
    pub partial: bool,
    /// All that it changed has been put back.
    pub undone: bool,
}

impl Query {
    /// At most `limit` actions, newest first.
    pub async fn search_actions(&self, search: Search, limit: usize) -> Result<Page<Report>, StoreError> {
        let Search { listing, tool, caller, labels, words } = search;
        let labels = labels.map(|labels| labels.digest(self.journal.key()));
        if listing.before.is_none() {
            self.journal.sweep().await?;
        }
        let pick = move |journal: &mut Transaction<'_>, action: Action| {
            if tool.as_ref().is_some_and(|tool| *tool != action.opened.tool)
                || caller.as_ref().is_some_and(|caller| !action.is_callers(caller))
                || labels.is_some_and(|labels| labels != action.opened.labels)
            {
                return Ok(None);
            }
            Ok(Some(journal.report(action)?).filter(|report| words.is_empty() || mentions(report, &words)))
        };
        self.journal.page(listing, limit, pick).await
    }

    /// At most `limit` runs, the one with the newest action first. `words` are sought in their names and callers.
    pub async fn recent_runs(
        &self,
        words: Words,
        before: Option<(Time, ActionId)>,
        limit: usize,
    ) -> Result<Page<RunCount>, StoreError> {
        let counted = parking_lot::Mutex::new(HashSet::new());
        let pick = move |journal: &mut Transaction<'_>, action: Action| {
            let (run, caller) = (action.opened.run.as_str(), action.opened.caller.as_str());
            if counted.lock().contains(run) {
                return Ok(None);
            }
            let listing = Listing { run: Some(action.opened.run.clone()), ..Listing::default() };
            if journal.tables.actions(&ActionQuery::Listed(&listing), 1)?.first().map(|row| &row.id)
                != Some(action.id())
            {
                counted.lock().insert(action.opened.run);
                return Ok(None);
            }
            let mut rows = journal.tables.actions(&ActionQuery::Listed(&listing), COUNTED_MAX + 1)?;
            if !words.occur_in([run, caller, rows.last().map_or("", |oldest| &oldest.caller)], []) {
                return Ok(None);
            }
            let partial = rows.drain(COUNTED_MAX.min(rows.len())..).count() > 0;
            let mut states = BTreeMap::new();
            rows.iter().for_each(|row| *states.entry(row.state).or_default() += 1);
            let remains = |action: &Action| {
                let is_change = action.opened.undoes.is_none() && action.opened.tier != Tier::Read;
                is_change && action.state != State::Undone && action.state.may_have_had_effect()
            };
            let undone = !partial
                && states.contains_key(&State::Undone)
                && !journal.actions(&ActionQuery::Listed(&listing), COUNTED_MAX)?.iter().any(remains);
            Ok(rows.pop().map(|oldest| {
                let (run, caller, first) = (oldest.run, oldest.caller, oldest.created);
                RunCount { summary: RunSummary { run, caller, first, last: action.created, states }, partial, undone }
            }))
        };
        self.journal.page(Listing { before, ..Listing::default() }, limit, pick).await
    }
}

fn mentions(report: &Report, words: &Words) -> bool {
    let (action, opened, details) = (&report.action, &report.action.opened, &report.details);
    let said = [action.state.to_string(), report.ask(), report.why().unwrap_or_default()];
    let names = [&opened.id.0, &opened.tool, &opened.run, &opened.caller];
    let texts = said.iter().chain(names).chain(&action.approvers).chain(&action.decided_by);
    words.occur_in(texts.map(String::as_str), [&details.args, &details.labels, &details.result].into_iter().flatten())
}
