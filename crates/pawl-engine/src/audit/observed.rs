//! What `enforce` would have stopped, of all that ran under `observe`.

use std::collections::BTreeMap;

use pawl_core::{ActionId, Reason, Time};
use serde::Deserialize;

use super::limits::{ACTIONS_PER_STEP, OBSERVED_MAX};
use crate::Engine;
use crate::journal::{Transaction, decode};
use crate::store::{EventQuery, Listing, StoreError};

#[derive(Debug, Default)]
pub struct Observed {
    /// How many actions and reads were looked at.
    pub calls: u64,
    /// The commonest first.
    pub stops: Vec<Stop>,
    /// There were more calls than were looked at.
    pub partial: bool,
}

/// The calls to one tool that would have been stopped for one reason.
#[derive(Debug)]
pub struct Stop {
    pub tool: String,
    pub reason: Reason,
    pub count: u64,
    /// The newest of them, unless they are reads.
    pub example: Option<ActionId>,
}

#[derive(Deserialize)]
struct Read {
    tool: String,
    observed: Option<Reason>,
}

impl Engine {
    pub async fn observed(&self, since: Time) -> Result<Observed, StoreError> {
        let (mut summary, mut stops) = (Observed::default(), BTreeMap::new());
        let mut count = |tool: String, reason: Option<Reason>, example: Option<ActionId>| {
            summary.calls += 1;
            if let Some(reason) = reason {
                stops.entry((tool.clone(), reason.code())).or_insert(Stop { tool, reason, count: 0, example }).count +=
                    1;
            }
        };
        let (mut listing, mut looked) = (Listing { since: Some(since), ..Listing::default() }, 0);
        let more_actions = loop {
            let page = self.page(listing.clone(), ACTIONS_PER_STEP, |_, action| Ok(Some(action.opened))).await?;
            page.items.into_iter().for_each(|opened| count(opened.tool, opened.observed, Some(opened.id)));
            (listing.before, looked) = (page.next, looked + ACTIONS_PER_STEP);
            if listing.before.is_none() || looked >= OBSERVED_MAX {
                break listing.before.is_some();
            }
        };
        let (mut after, mut looked) = (format!("reads/{:014x}", since.0.max(0)), 0);
        let more_reads = loop {
            let from = after.clone();
            let read = move |journal: &mut Transaction<'_>| {
                journal.tables.events(&EventQuery::AfterSubject(&from, 1), ACTIONS_PER_STEP)
            };
            let mut rows = self.journal().read(read).await?;
            rows.retain(|row| row.subject.starts_with("reads/"));
            let is_last = rows.len() < ACTIONS_PER_STEP;
            for row in rows {
                let reads: Vec<Read> = decode(&row.body, "a note of reads")?;
                (after, looked) = (row.subject, looked + 1);
                reads.into_iter().for_each(|read| count(read.tool, read.observed, None));
            }
            if is_last || looked >= OBSERVED_MAX {
                break !is_last;
            }
        };
        (summary.stops, summary.partial) = (stops.into_values().collect(), more_actions || more_reads);
        summary.stops.sort_by_key(|stop| std::cmp::Reverse(stop.count));
        Ok(summary)
    }
}
