//! The indexed tables, and the SQL that reads and writes them.

use std::time::{SystemTime, UNIX_EPOCH};

use pawl_core::{ActionId, Digest, Owner, Reading, State, Time};
use rusqlite::types::{FromSqlError, ToSql};
use rusqlite::{Params, Row, params};

use super::connect::Database;
use super::liveness::Liveness;
use crate::store::{ActionQuery, ActionRow, EventQuery, EventRow, Head, Listing, StoreError, Tables};

/// SQLite's own transaction, which is rolled back unless it is committed. As [`Tables`], it knows nothing of the tail.
pub(super) struct Sql<'a> {
    database: &'a Database,
    liveness: &'a Liveness,
    /// The last event's place and time, once read.
    last: Option<(Head, Time)>,
    /// The disk's free space is looked at only once.
    has_room: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Begin {
    Read,
    Write,
    /// Fails at once if another process is writing.
    WriteIfFree,
}

impl<'a> Sql<'a> {
    pub(super) fn begin(database: &'a mut Database, liveness: &'a Liveness, begin: Begin) -> Result<Self, StoreError> {
        if begin != Begin::Read {
            database.check_files()?;
        }
        database.wait_for_locks(begin != Begin::WriteIfFree)?;
        let transaction = Self { database, liveness, last: None, has_room: false };
        transaction.execute(if begin == Begin::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }, [])?;
        transaction.database.look_for_upgrade()?;
        if begin != Begin::Read {
            transaction.database.upgrade(liveness)?;
            liveness.begin()?;
        }
        Ok(transaction)
    }

    /// Format 1 has none, and one that this transaction has just made is empty.
    pub(super) fn has_tail(&self) -> bool {
        !self.database.is_outdated()
    }

    pub(super) fn pad_log(&self) {
        self.database.pad_log();
    }

    pub(super) fn wall() -> Time {
        Time(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    pub(super) fn commit(self) -> Result<(), StoreError> {
        self.execute("COMMIT", [])
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<(), StoreError> {
        self.change(sql, params).map(drop)
    }

    /// Returns how many rows it changed.
    fn change(&self, sql: &str, params: impl Params) -> Result<usize, StoreError> {
        let executed = self.database.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params));
        executed.map_err(|error| self.database.explain(error))
    }

    /// The limit is kept here, since SQLite plans a statement afresh each time that a bound `LIMIT` is set.
    pub(super) fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        limit: usize,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let select = || self.database.connection.prepare_cached(sql)?.query_map(params, read)?.take(limit).collect();
        let rows: rusqlite::Result<Vec<T>> = select();
        rows.map_err(|error| self.database.explain(error))
    }

    /// Stops at the first row for which `read` gives nothing.
    pub(super) fn select_while<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<Option<T>>,
    ) -> Result<Vec<T>, StoreError> {
        let connection = &self.database.connection;
        let select = || connection.prepare_cached(sql)?.query_map(params, read)?.map_while(Result::transpose).collect();
        let rows: rusqlite::Result<Vec<T>> = select();
        rows.map_err(|error| self.database.explain(error))
    }

    /// Whether `row` has the id or the time of another action.
    pub(super) fn clashes_with(&self, row: &ActionRow) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM actions WHERE created = ? UNION ALL SELECT 1 FROM actions WHERE id = ?";
        Ok(!self.select(sql, params![row.created.0, row.id.0], 1, |_| Ok(()))?.is_empty())
    }

    fn last(&mut self) -> Result<(Head, Time), StoreError> {
        if self.last.is_none() {
            let read = |row: &Row<'_>| {
                Ok((Head { lane: 0, seq: count(row, 0)?, mac: Digest(row.get(1)?) }, Time(row.get(2)?)))
            };
            let rows = self.select("SELECT seq, mac, at FROM events ORDER BY seq DESC LIMIT 1", [], 1, read)?;
            self.last = Some(rows.first().copied().unwrap_or_default());
        }
        Ok(self.last.unwrap_or_default())
    }

    fn listed(&self, listing: &Listing, limit: usize) -> Result<Vec<ActionRow>, StoreError> {
        let since = listing.since.map_or(i64::MIN, |since| since.0);
        let before = listing.before.as_ref().map_or(i64::MAX, |(created, _)| created.0);
        let mut sql = format!("{ACTIONS} WHERE created >= ?1 AND created < ?2");
        let mut values: Vec<&dyn ToSql> = vec![&since, &before];
        if let Some(run) = &listing.run {
            sql += " AND run = ?3";
            values.push(run);
        }
        match listing.state {
            None => {}
            Some(State::Done) => sql += " AND state = 'done'",
            Some(state) => sql += &format!(" AND state = '{state}' AND state <> 'done'"),
        }
        self.select(&(sql + " ORDER BY created DESC"), values.as_slice(), limit, action)
    }
}

impl Drop for Sql<'_> {
    fn drop(&mut self) {
        if !self.database.connection.is_autocommit() {
            _ = self.execute("ROLLBACK", []);
        }
    }
}

macro_rules! actions {
    ($rest:literal) => {
        concat!("SELECT id, created, started, state, run, caller, content, key, body, mac FROM actions ", $rest)
    };
}

macro_rules! events {
    ($rest:literal) => {
        concat!("SELECT seq, subject, version, at, body, payload_digest, mac, payload FROM events ", $rest)
    };
}

const ACTIONS: &str = actions!("");

fn count(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(i64::cast_unsigned)
}

fn action(row: &Row<'_>) -> rusqlite::Result<ActionRow> {
    Ok(ActionRow {
        id: ActionId(row.get(0)?),
        created: Time(row.get(1)?),
        started: row.get::<_, Option<i64>>(2)?.map(Time),
        state: row.get_ref(3)?.as_str()?.parse().map_err(|_| FromSqlError::InvalidType)?,
        run: row.get(4)?,
        caller: row.get(5)?,
        content: Digest(row.get(6)?),
        key: row.get::<_, Option<[u8; 32]>>(7)?.map(Digest),
        body: row.get(8)?,
        mac: Digest(row.get(9)?),
    })
}

fn event(row: &Row<'_>) -> rusqlite::Result<EventRow> {
    Ok(EventRow {
        lane: 0,
        seq: count(row, 0)?,
        subject: row.get(1)?,
        version: count(row, 2)?,
        at: Time(row.get(3)?),
        body: row.get(4)?,
        payload_digest: row.get::<_, Option<[u8; 32]>>(5)?.map(Digest),
        mac: Digest(row.get(6)?),
        payload: row.get(7)?,
    })
}

impl Tables for Sql<'_> {
    fn reading(&mut self) -> Result<Reading, StoreError> {
        let (head, at) = self.last()?;
        Ok(Reading { wall: Self::wall(), last: (head.seq > 0).then_some(at) })
    }

    fn has_event(&mut self, event: &Head) -> Result<bool, StoreError> {
        let values = params![event.seq.cast_signed(), event.mac.0];
        let sql = "SELECT 1 FROM events WHERE seq = ? AND mac = ?";
        Ok(self.last()?.0 == *event || !self.select(sql, values, 1, |_| Ok(()))?.is_empty())
    }

    fn is_alive(&mut self, owner: &Owner) -> Result<bool, StoreError> {
        self.liveness.is_alive(owner)
    }

    /// SQLite has one writer at a time.
    fn lock(&mut self, _scope: Digest) -> Result<(), StoreError> {
        Ok(())
    }

    fn check_room(&mut self) -> Result<(), StoreError> {
        if !self.has_room {
            self.database.check_room()?;
            self.has_room = true;
        }
        Ok(())
    }

    fn head(&mut self) -> Result<Head, StoreError> {
        Ok(self.last()?.0)
    }

    fn append(&mut self, row: EventRow) -> Result<(), StoreError> {
        let EventRow { seq, subject, version, at, body, payload_digest, mac, payload, .. } = row;
        let digest = payload_digest.map(|digest| digest.0);
        let values = params![seq.cast_signed(), subject, version.cast_signed(), at.0, body, digest, mac.0, payload];
        self.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        self.last = Some((Head { lane: 0, seq, mac }, at));
        Ok(())
    }

    fn events(&mut self, query: &EventQuery<'_>, limit: usize) -> Result<Vec<EventRow>, StoreError> {
        let select = |sql: &str, values: &[&dyn ToSql]| self.select(sql, values, limit, event);
        match *query {
            EventQuery::Of(subject) => select(events!("WHERE subject = ? ORDER BY version"), &[&subject]),
            EventQuery::LastOf(subject) => select(events!("WHERE subject = ? ORDER BY version DESC"), &[&subject]),
            EventQuery::AfterPlace(0, 0) => select(events!("ORDER BY seq"), &[]),
            EventQuery::AfterPlace(0, seq) => select(events!("WHERE seq > ? ORDER BY seq"), &[&seq.cast_signed()]),
            EventQuery::AfterPlace(..) => Ok(Vec::new()),
            EventQuery::AfterSubject(subject, version) => select(
                events!("WHERE (subject, version) > (?, ?) ORDER BY subject, version"),
                &[&subject, &version.cast_signed()],
            ),
        }
    }

    fn drop_payloads(&mut self, subject: &str) -> Result<(), StoreError> {
        self.execute("UPDATE events SET payload = NULL WHERE subject = ? AND payload IS NOT NULL", [subject])
    }

    fn actions(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<ActionRow>, StoreError> {
        let select = |sql: &str, value: &dyn ToSql| self.select(sql, [value], limit, action);
        match *query {
            ActionQuery::Id(id) => select(actions!("WHERE id = ?"), &id.0),
            ActionQuery::IdPrefix(prefix) => select(actions!("WHERE id >= ?1 AND id < ?1 || '~'"), &prefix),
            ActionQuery::Content(content) => select(actions!("WHERE content = ? ORDER BY created DESC"), &content.0),
            ActionQuery::UnsettledContent(content) => select(
                actions!(
                    "WHERE content = ? AND +state IN ('proposed', 'approved', 'started', 'unknown') ORDER BY created DESC"
                ),
                &content.0,
            ),
            ActionQuery::Key(key) => select(actions!("WHERE key = ? ORDER BY created DESC"), &key.0),
            ActionQuery::StartedBy(caller) => {
                select(actions!("WHERE caller = ? AND started IS NOT NULL ORDER BY started DESC"), &caller)
            }
            ActionQuery::Listed(listing) => self.listed(listing, limit),
        }
    }

    fn put_action(&mut self, row: ActionRow, new: bool) -> Result<(), StoreError> {
        let ActionRow { id, created, started, state, run, caller, content, key, body, mac } = row;
        let (started, state) = (started.map(|started| started.0), state.to_string());
        if new {
            let values =
                params![created.0, id.0, started, state, run, caller, content.0, key.map(|key| key.0), body, mac.0];
            return self.execute("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values);
        }
        // SQLite rewrites the index of every column that is set, changed or not, and each is one more page to sync.
        let values = params![created.0, state, body, mac.0, started];
        let sql = "UPDATE actions SET state = ?2, body = ?3, mac = ?4 WHERE created = ?1 AND started IS ?5";
        if self.change(sql, values)? > 0 {
            return Ok(());
        }
        self.execute("UPDATE actions SET state = ?2, body = ?3, mac = ?4, started = ?5 WHERE created = ?1", values)
    }

    fn items(&mut self, from: &str, to: &str, limit: usize) -> Result<Vec<(String, String)>, StoreError> {
        let sql = "SELECT key, value FROM items WHERE key >= ? AND key < ? ORDER BY key";
        self.select(sql, [from, to], limit, |row| Ok((row.get(0)?, row.get(1)?)))
    }

    fn item(&mut self, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self.select("SELECT value FROM items WHERE key = ?", [key], 1, |row| row.get(0))?.pop())
    }

    fn put_item(&mut self, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        match value {
            Some(value) => self.execute("INSERT OR REPLACE INTO items VALUES (?, ?)", [key, value]),
            None => self.execute("DELETE FROM items WHERE key = ?", [key]),
        }
    }
}
