//! A transaction, which reads the tail and the indexed tables as one, and writes to either.

use pawl_core::{Digest, Owner, Reading};

use super::recent::Write;
use super::tables::Sql;
use super::tail::Tail;
use crate::store::{ActionQuery, ActionRow, EventQuery, EventRow, Head, StoreError, Tables};

/// Where a transaction's writes go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteTo {
    /// Until it is full.
    Tail,
    /// They catch up with the tail first.
    Tables,
}

/// It is rolled back unless it is committed.
pub(super) struct Transaction<'a> {
    sql: Sql<'a>,
    /// Its connection has it back only after a commit. After anything else it is read again.
    tail: Tail,
    write_to: WriteTo,
}

impl<'a> Transaction<'a> {
    /// `tail` is what the connection's last transaction left.
    pub(super) fn new(mut sql: Sql<'a>, mut tail: Tail, write_to: WriteTo) -> Result<Self, StoreError> {
        if sql.has_tail() {
            tail.catch_up(&sql)?;
        } else {
            tail = Tail::default();
        }
        if write_to == WriteTo::Tables {
            tail.clear(&mut sql)?;
        }
        Ok(Self { sql, tail, write_to })
    }

    pub(super) fn commit(mut self) -> Result<Tail, StoreError> {
        self.tail.save(&self.sql)?;
        self.sql.commit().map(|()| self.tail)
    }

    fn write(&mut self, write: Write) -> Result<(), StoreError> {
        self.tail.add(write)?;
        if self.tail.is_full() {
            self.write_to = WriteTo::Tables;
            self.tail.fold(&mut self.sql)?;
        }
        Ok(())
    }

    fn last_event_of(&mut self, subject: &str) -> Result<Option<EventRow>, StoreError> {
        if let Some(row) = self.tail.recent.events_of(subject).next_back() {
            return Ok(Some(row.clone()));
        } else if let Some(known) = self.tail.last_in_tables.get(subject) {
            return Ok(known.clone());
        }
        let row = self.sql.events(&EventQuery::LastOf(subject), 1)?.pop();
        // Every job asks for the few subjects that are one word, such as `clock`.
        if self.write_to == WriteTo::Tail && !subject.contains('/') {
            self.tail.last_in_tables.insert(subject.to_owned(), row.clone());
        }
        Ok(row)
    }
}

/// What the tables would refuse must be refused now, or they could never catch up.
fn clash<T>(what: impl std::fmt::Display) -> Result<T, StoreError> {
    Err(StoreError::Damaged(format!("{what} is there already")))
}

impl Tables for Transaction<'_> {
    fn reading(&mut self) -> Result<Reading, StoreError> {
        let of_tail = |last: &EventRow| Ok(Reading { wall: Sql::wall(), last: Some(last.at) });
        self.tail.recent.last_event().map_or_else(|| self.sql.reading(), of_tail)
    }

    fn has_event(&mut self, event: &Head) -> Result<bool, StoreError> {
        self.tail.recent.event(event.seq).map_or_else(|| self.sql.has_event(event), |row| Ok(row.mac == event.mac))
    }

    fn is_alive(&mut self, owner: &Owner) -> Result<bool, StoreError> {
        self.sql.is_alive(owner)
    }

    fn lock(&mut self, scope: Digest) -> Result<(), StoreError> {
        self.sql.lock(scope)
    }

    fn check_room(&mut self) -> Result<(), StoreError> {
        self.sql.check_room()
    }

    fn head(&mut self) -> Result<Head, StoreError> {
        let of_tail = |last: &EventRow| Ok(Head { lane: 0, seq: last.seq, mac: last.mac });
        self.tail.recent.last_event().map_or_else(|| self.sql.head(), of_tail)
    }

    fn append(&mut self, row: EventRow) -> Result<(), StoreError> {
        if self.write_to == WriteTo::Tables {
            return self.sql.append(row);
        }
        let in_tail = self.tail.recent.events_of(&row.subject).next_back().map(|last| last.version);
        let last = if in_tail.is_some() { in_tail } else { self.last_event_of(&row.subject)?.map(|last| last.version) };
        if last >= Some(row.version) || self.head()?.seq >= row.seq {
            return clash(format_args!("event {} of {}", row.version, row.subject));
        }
        self.write(Write::Event(row))
    }

    fn events(&mut self, query: &EventQuery<'_>, limit: usize) -> Result<Vec<EventRow>, StoreError> {
        match (query, limit) {
            (EventQuery::LastOf(subject), 1) => self.last_event_of(subject).map(Vec::from_iter),
            _ => self.tail.recent.events(&mut self.sql, query, limit),
        }
    }

    fn drop_payloads(&mut self, subject: &str) -> Result<(), StoreError> {
        self.write_to = WriteTo::Tables;
        self.tail.clear(&mut self.sql)?;
        self.sql.drop_payloads(subject)
    }

    fn actions(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<ActionRow>, StoreError> {
        self.tail.recent.actions(&mut self.sql, query, limit)
    }

    fn put_action(&mut self, row: ActionRow, new: bool) -> Result<(), StoreError> {
        if self.write_to == WriteTo::Tables {
            return self.sql.put_action(row, new);
        } else if new && (self.tail.recent.clashes_with(&row) || self.sql.clashes_with(&row)?) {
            return clash(format_args!("action {}", row.id));
        }
        self.write(Write::Action(row, new))
    }

    fn items(&mut self, from: &str, to: &str, limit: usize) -> Result<Vec<(String, String)>, StoreError> {
        self.tail.recent.items(&mut self.sql, from, to, limit)
    }

    fn item(&mut self, key: &str) -> Result<Option<String>, StoreError> {
        self.tail.recent.item(&mut self.sql, key)
    }

    fn put_item(&mut self, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        match self.write_to {
            WriteTo::Tables => self.sql.put_item(key, value),
            WriteTo::Tail => self.write(Write::Item(key.to_owned(), value.map(str::to_owned))),
        }
    }
}
