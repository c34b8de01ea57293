//! Copies a journal, row for row, into an empty one in PostgreSQL.

use std::sync::mpsc::sync_channel;

use pawl_core::limits::ROWS_PER_PAGE;
use pawl_core::{Digest, Owner};
use pawl_limits::postgres::EVENTS_PER_PAGE;

use super::Audit;
use super::verify::Progress;
use crate::journal::{Journal, Transaction};
use crate::store::{
    ActionQuery, ActionRow, EventQuery, EventRow, KEY_CHECK, LAST_KEY, Listing, StoreError, Tables, postgres,
};

enum Page {
    Events(Vec<EventRow>),
    Actions(Vec<ActionRow>),
    Items(Vec<(String, String)>),
}

/// Copies one state of the journal, and returns its [`fingerprint`]. It takes one transaction, so the copy is
/// whole or absent. `progress` is told how many events have been copied.
pub async fn copy(audit: &Audit, url: &str, progress: Progress) -> Result<Digest, StoreError> {
    let source = audit.journal.clone();
    let target = Journal {
        store: postgres::open(url, Owner(source.new_name())).await?,
        marker: None,
        ..Journal::clone(&source)
    };
    let runtime = tokio::runtime::Handle::current();
    let fill = move |journal: &mut Transaction<'_>| {
        let tables = &mut *journal.tables;
        // A journal that was only opened holds the check of its key, which gives way to the source's.
        if !tables.events(&EventQuery::AfterPlace(0, 0), 1)?.is_empty()
            || tables.items("", LAST_KEY, 2)?.iter().any(|(key, _)| key != KEY_CHECK)
        {
            return Err(refusal("the database already holds a journal. Name an empty one, or another `schema`"));
        }
        let ((send, pages), source) = (sync_channel(1), source.clone());
        let pass_on = move |journal: &mut Transaction<'_>| {
            walk(journal.tables, |page| send.send(page).map_err(|_| refusal("the copy was given up")))
        };
        let reading = runtime.spawn(async move { source.inspect(pass_on).await });
        let mut events = 0;
        for page in pages {
            match page {
                Page::Events(rows) => {
                    events += rows.len() as u64;
                    progress(events);
                    rows.into_iter().try_for_each(|row| tables.append(row))?;
                }
                Page::Actions(rows) => rows.into_iter().try_for_each(|row| tables.put_action(row, true))?,
                Page::Items(rows) => rows.iter().try_for_each(|(key, value)| tables.put_item(key, Some(value)))?,
            }
        }
        runtime.block_on(reading).map_err(|_| refusal("the journal was closed while it was being copied"))?
    };
    // An engine that opens the empty journal meanwhile takes this scope too.
    let copied = target.write(vec![Digest::default()], fill).await;
    target.store.close().await;
    copied
}

/// A digest of all that the journal holds. Two journals that pass `verify` and share it are the same.
pub async fn fingerprint(audit: &Audit) -> Result<Digest, StoreError> {
    audit.journal.inspect(|journal| walk(journal.tables, |_| Ok(()))).await
}

fn refusal(why: &str) -> StoreError {
    StoreError::Unavailable(why.into())
}

/// Visits every row, and returns their fingerprint.
fn walk(tables: &mut dyn Tables, visit: impl Fn(Page) -> Result<(), StoreError>) -> Result<Digest, StoreError> {
    let mut sum = Digest::default();
    let mut add = |part: &[u8]| sum = Digest::of(&[&sum.0, part]);
    let mut place = Some((0, 0));
    while let Some((lane, seq)) = place {
        let rows = tables.events(&EventQuery::AfterPlace(lane, seq), EVENTS_PER_PAGE)?;
        place = rows.last().map(|last| (last.lane, last.seq));
        rows.iter().for_each(|row| add(&row.mac.0));
        visit(Page::Events(rows))?;
    }
    let mut listing = Some(Listing::default());
    while let Some(next) = listing {
        let rows = tables.actions(&ActionQuery::Listed(&next), ROWS_PER_PAGE)?;
        listing = rows.last().map(|last| Listing { before: Some((last.created, last.id.clone())), ..next });
        rows.iter().for_each(|row| add(&row.mac.0));
        visit(Page::Actions(rows))?;
    }
    let mut from = Some(String::new());
    while let Some(start) = from {
        let rows = tables.items(&start, LAST_KEY, ROWS_PER_PAGE)?;
        from = rows.last().map(|(last, _)| format!("{last}\0"));
        rows.iter().flat_map(|(key, value)| [key, value]).for_each(|part| add(part.as_bytes()));
        visit(Page::Items(rows))?;
    }
    Ok(sum)
}
