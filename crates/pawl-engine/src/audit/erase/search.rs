//! Looks for the text in all that Pawl keeps. It changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use pawl_core::{Action, ActionId, Time};
use pawl_limits::audit::{ACTIONS_PER_STEP, EVENTS_PER_PAGE, NAMES_LISTED_MAX};
use pawl_snapshot::{Reference, Window};
use serde::Deserialize;

use super::Needle;
use crate::audit::Audit;
use crate::audit::prune::has_ended;
use crate::journal::{ACTIONS, Transaction, chunks, decode, end_of};
use crate::runs::{self, Record};
use crate::snapshot::words;
use crate::store::{ActionQuery, EventQuery, EventRow, LAST_KEY, Listing, StoreError};

/// Folders of items, in order, that hold only ciphertext and numbers, or that are searched as what they are.
const PASSED_OVER: [&str; 6] = ["account/", "charge/", "chunk-count/", "chunk/", "message/", "refusal/"];

#[derive(Default)]
pub(super) struct InEvents {
    pub(super) actions: HashSet<ActionId>,
    /// The runs that hold the text or are unfinished, by name.
    pub(super) runs: BTreeMap<String, Run>,
    /// Those in the chain that hold the text.
    pub(super) names: BTreeSet<String>,
}

/// A run as of its last record.
pub(super) struct Run {
    pub(super) holds_text: bool,
    pub(super) has_ended: bool,
    pub(super) version: u64,
    pub(super) at: Time,
}

impl InEvents {
    fn take(&mut self, needle: &Needle, row: &EventRow, in_payload: bool) -> Result<(), StoreError> {
        let run = row.subject.strip_prefix(runs::SUBJECTS);
        let names = needle.strings_in(&row.body).into_iter().chain(run.filter(|run| needle.is_in(run)).map(Into::into));
        let room = NAMES_LISTED_MAX.saturating_sub(self.names.len());
        self.names.extend(names.take(room));
        if let Some(name) = run {
            let record: Record = decode(&row.body, "a run's record")?;
            let so_far = self.runs.remove(name).is_some_and(|run| run.holds_text);
            let (holds_text, has_ended) = (so_far || in_payload || needle.is_in(name), has_ended(&record));
            if record.kind != runs::PRUNED && (holds_text || !has_ended) {
                self.runs.insert(name.to_owned(), Run { holds_text, has_ended, version: row.version, at: row.at });
            }
        } else if in_payload && row.subject.starts_with(ACTIONS) {
            self.actions.extend(row.subject.rsplit('/').next().map(|id| ActionId(id.to_owned())));
        }
        Ok(())
    }
}

/// Whether the event's payload holds the text, in the clear or encrypted.
fn is_in_payload(journal: &mut Transaction<'_>, needle: &Needle, row: &EventRow) -> Result<bool, StoreError> {
    #[derive(Deserialize)]
    struct Payload {
        sealed: Option<String>,
    }
    let Some(stored) = &row.payload else { return Ok(false) };
    let text = journal.load_payload(stored)?;
    let Some(sealed) = decode::<Payload>(&text, "a payload")?.sealed else { return Ok(needle.is_in(&text)) };
    let whole = chunks::unseal(journal.settings.keys.of_event(row), &sealed);
    let whole = whole.ok_or_else(|| StoreError::Damaged(format!("a payload of {} was changed", row.subject)))?;
    Ok(needle.is_in(&whole) || needle.is_in(&text))
}

impl Audit {
    /// Reads every payload, since a later one of an action may hide an earlier one's field.
    pub(super) async fn search_events(&self, needle: &Needle) -> Result<InEvents, StoreError> {
        let (mut found, mut after) = (InEvents::default(), (String::new(), 0));
        let mut counter = self.journal.reporter.begin("Events searched");
        loop {
            let sought = needle.clone();
            let page = move |journal: &mut Transaction<'_>| {
                let rows = journal.tables.events(&EventQuery::AfterSubject(&after.0, after.1), EVENTS_PER_PAGE)?;
                let search = |row: EventRow| Ok((is_in_payload(journal, &sought, &row)?, row));
                rows.into_iter().map(search).collect::<Result<Vec<_>, _>>()
            };
            let page = self.journal.inspect(page).await?;
            let Some((_, last)) = page.last() else { return Ok(found) };
            after = (last.subject.clone(), last.version);
            counter.add(page.len());
            page.iter().try_for_each(|(in_payload, row)| found.take(needle, row, *in_payload))?;
        }
    }

    /// Visits every action, as it would be once what has lapsed is recorded.
    pub(super) async fn visit_actions(&self, mut visit: impl FnMut(Action)) -> Result<(), StoreError> {
        let mut listing = Listing::default();
        loop {
            let page = move |journal: &mut Transaction<'_>| {
                let mut actions = journal.actions(&ActionQuery::Listed(&listing), ACTIONS_PER_STEP)?;
                for action in &mut actions {
                    journal.lapse(action)?.iter().for_each(|event| _ = action.apply(event, journal.now, None));
                }
                Ok(actions)
            };
            let page = self.journal.inspect(page).await?;
            let Some(last) = page.last() else { return Ok(()) };
            listing = Listing { before: Some((last.created, last.id().clone())), ..Listing::default() };
            page.into_iter().for_each(&mut visit);
        }
    }

    /// Those of this machine's snapshots that hold the text.
    pub(super) async fn search_snapshots(
        &self,
        needle: &Needle,
        references: Vec<Reference>,
    ) -> Result<HashSet<Reference>, StoreError> {
        let needle = needle.clone();
        let searched = self.retention.disk.run(move |disk| {
            let found = disk.store().search(&references, needle.reach(), &|bytes| needle.is_in_bytes(bytes));
            Ok(references.into_iter().zip(found.map_err(words)?).filter(|(_, is)| *is).map(|(it, _)| it).collect())
        });
        searched.await.map_err(|why| StoreError::Unavailable(format!("the snapshots cannot be searched: {why}")))
    }

    /// The other items that hold the text, each with whether that is in its value and not only in its key.
    pub(super) async fn search_items(&self, needle: &Needle) -> Result<Vec<(String, bool)>, StoreError> {
        let needle = needle.clone();
        let search = move |journal: &mut Transaction<'_>| {
            let starts = [String::new()].into_iter().chain(PASSED_OVER.map(end_of));
            let mut found = Vec::new();
            for (from, to) in starts.zip(PASSED_OVER.into_iter().chain([LAST_KEY])) {
                journal.each_item(&from, to, |_, key, value| {
                    let in_value = !needle.strings_in(value).is_empty();
                    found.extend((in_value || needle.is_in(key)).then(|| (key.to_owned(), in_value)));
                    Ok(())
                })?;
            }
            Ok(found)
        };
        self.journal.inspect(search).await
    }
}

/// For a snapshot of format 1, which is not encrypted.
pub(super) fn is_in_file(needle: &Needle, path: &Path) -> io::Result<bool> {
    let (mut file, mut window) = (BufReader::with_capacity(1 << 20, File::open(path)?), Window::new(needle.reach()));
    loop {
        let piece = file.fill_buf()?;
        let length = piece.len();
        if length == 0 || needle.is_in_bytes(window.advance(piece)) {
            return Ok(length > 0);
        }
        file.consume(length);
    }
}
