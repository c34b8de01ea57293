//! The rows that the tail holds, in memory, and how they are laid over what the tables answer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};

use pawl_core::{ActionId, Time};
use serde::{Deserialize, Serialize};

use crate::store::{ActionQuery, ActionRow, EventQuery, EventRow, StoreError, Tables};

/// One write, as the tail stores it. The order of variants and fields, here and in the rows, is part of the format.
#[derive(Serialize, Deserialize)]
pub(super) enum Write {
    Event(EventRow),
    /// With whether it is new.
    Action(ActionRow, bool),
    Item(String, Option<String>),
}

#[derive(Default)]
pub(super) struct Recent {
    /// In the order of `seq`. All of them follow the events in the tables.
    events: Vec<EventRow>,
    /// Where each subject's events are in `events`.
    subjects: BTreeMap<String, Vec<usize>>,
    /// By `created`, each with whether the tables lack it.
    actions: BTreeMap<Time, (ActionRow, bool)>,
    /// The `created` of each of those.
    ids: HashMap<ActionId, Time>,
    /// How many of them have an older row in the tables.
    outdated: usize,
    items: BTreeMap<String, Option<String>>,
}

impl Recent {
    pub(super) fn add(&mut self, write: Write) {
        match write {
            Write::Event(row) => {
                match self.subjects.get_mut(&row.subject) {
                    Some(places) => places.push(self.events.len()),
                    None => _ = self.subjects.insert(row.subject.clone(), vec![self.events.len()]),
                }
                self.events.push(row);
            }
            Write::Action(row, new) => {
                if let Some((older, _)) = self.actions.get_mut(&row.created) {
                    return *older = row;
                }
                self.outdated += usize::from(!new);
                self.ids.insert(row.id.clone(), row.created);
                self.actions.insert(row.created, (row, new));
            }
            Write::Item(key, value) => _ = self.items.insert(key, value),
        }
    }

    /// An action's row is written once, however often it has changed.
    pub(super) fn write_to(self, tables: &mut impl Tables) -> Result<(), StoreError> {
        self.events.into_iter().try_for_each(|row| tables.append(row))?;
        self.actions.into_values().try_for_each(|(row, new)| tables.put_action(row, new))?;
        self.items.iter().try_for_each(|(key, value)| tables.put_item(key, value.as_deref()))
    }

    pub(super) fn last_event(&self) -> Option<&EventRow> {
        self.events.last()
    }

    pub(super) fn event(&self, seq: u64) -> Option<&EventRow> {
        self.events.binary_search_by_key(&seq, |row| row.seq).ok().map(|at| &self.events[at])
    }

    pub(super) fn events_of(&self, subject: &str) -> impl DoubleEndedIterator<Item = &EventRow> {
        self.subjects.get(subject).into_iter().flatten().map(|at| &self.events[*at])
    }

    pub(super) fn events(
        &self,
        tables: &mut impl Tables,
        query: &EventQuery<'_>,
        limit: usize,
    ) -> Result<Vec<EventRow>, StoreError> {
        let own: Vec<_> = match *query {
            EventQuery::Of(subject) => self.events_of(subject).take(limit).collect(),
            EventQuery::LastOf(subject) => self.events_of(subject).rev().take(limit).collect(),
            EventQuery::AfterPlace(lane, seq) => {
                self.events.iter().filter(|row| (row.lane, row.seq) > (lane, seq)).take(limit).collect()
            }
            EventQuery::AfterSubject(subject, version) => {
                let places = self.subjects.range::<str, _>((Included(subject), Unbounded)).flat_map(|(_, at)| at);
                let rows = places.map(|at| &self.events[*at]);
                rows.filter(|row| (&*row.subject, row.version) > (subject, version)).take(limit).collect()
            }
        };
        let mut rows = tables.events(query, limit)?;
        if !own.is_empty() {
            rows.extend(own.into_iter().cloned());
            match query {
                EventQuery::AfterPlace(..) => rows.sort_by_key(|row| row.seq),
                EventQuery::LastOf(_) => rows.sort_by_key(|row| Reverse(row.version)),
                _ => rows.sort_by(|a, b| (&a.subject, a.version).cmp(&(&b.subject, b.version))),
            }
            rows.truncate(limit);
        }
        Ok(rows)
    }

    /// Whether `row` has the id or the time of an action that is here.
    pub(super) fn clashes_with(&self, row: &ActionRow) -> bool {
        self.actions.contains_key(&row.created) || self.ids.contains_key(&row.id)
    }

    pub(super) fn actions(
        &self,
        tables: &mut impl Tables,
        query: &ActionQuery<'_>,
        limit: usize,
    ) -> Result<Vec<ActionRow>, StoreError> {
        if let (ActionQuery::Id(id), 1..) = (query, limit)
            && let Some((row, _)) = self.ids.get(id).and_then(|created| self.actions.get(created))
        {
            return Ok(vec![row.clone()]);
        }
        let own = self.actions.values().rev().map(|(row, _)| row).filter(|row| matches(query, row));
        let mut rows = tables.actions(query, limit.saturating_add(self.outdated))?;
        rows.retain(|row| !self.actions.contains_key(&row.created));
        if let ActionQuery::StartedBy(_) = query {
            rows.extend(own.cloned());
            rows.sort_by_key(|row| Reverse((row.started, row.created)));
        } else {
            rows.extend(own.take(limit).cloned());
            rows.sort_by_key(|row| Reverse(row.created));
        }
        rows.truncate(limit);
        Ok(rows)
    }

    pub(super) fn item(&self, tables: &mut impl Tables, key: &str) -> Result<Option<String>, StoreError> {
        self.items.get(key).map_or_else(|| tables.item(key), |value| Ok(value.clone()))
    }

    pub(super) fn items(
        &self,
        tables: &mut impl Tables,
        from: &str,
        to: &str,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let own = self.items.range::<str, _>((Included(from), Excluded(to.max(from))));
        let removed = own.clone().filter(|(_, value)| value.is_none()).count();
        let mut items = tables.items(from, to, limit.saturating_add(removed))?;
        items.retain(|(key, _)| !self.items.contains_key(key));
        items.extend(own.filter_map(|(key, value)| Some((key.clone(), value.clone()?))).take(limit));
        items.sort();
        items.truncate(limit);
        Ok(items)
    }
}

fn matches(query: &ActionQuery<'_>, row: &ActionRow) -> bool {
    match *query {
        ActionQuery::Id(id) => row.id == *id,
        ActionQuery::IdPrefix(prefix) => row.id.0.starts_with(prefix),
        ActionQuery::Content(content) => row.content == content,
        ActionQuery::UnsettledContent(content) => row.content == content && !row.state.is_settled(),
        ActionQuery::Key(key) => row.key == Some(key),
        ActionQuery::StartedBy(caller) => row.started.is_some() && row.caller == caller,
        ActionQuery::Listed(listing) => {
            listing.state.is_none_or(|state| row.state == state)
                && listing.run.as_ref().is_none_or(|run| row.run == *run)
                && listing.since.is_none_or(|since| row.created >= since)
                && listing.before.as_ref().is_none_or(|(created, _)| row.created < *created)
        }
    }
}
