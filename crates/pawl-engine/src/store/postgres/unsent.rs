//! Writes that wait to be sent together, as one statement for each kind.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tokio_postgres::types::ToSql;

use super::connection::{Answer, Connection, Request, Value};
use super::failure::Failure;
use super::rows::escape;
use crate::store::{ActionRow, EventRow};

const APPEND: &str = "INSERT INTO events (lane, seq, subject, version, at, body, payload_digest, mac, payload)
    SELECT * FROM unnest($1::int4[], $2::int8[], $3::text[], $4::int8[], $5::int8[], $6::text[], $7::bytea[],
                         $8::bytea[], $9::text[])";
const DROP_PAYLOADS: &str = "UPDATE events SET payload = NULL WHERE subject = ANY($1) AND payload IS NOT NULL";
const INSERT_ACTIONS: &str = "INSERT INTO actions (id, started, state, body, mac, created, run, caller, content, key)
    SELECT * FROM unnest($1::text[], $2::int8[], $3::text[], $4::text[], $5::bytea[], $6::int8[], $7::text[],
                         $8::text[], $9::bytea[], $10::bytea[])";
const UPDATE_ACTIONS: &str =
    "UPDATE actions SET started = new.started, state = new.state, body = new.body, mac = new.mac
    FROM unnest($1::text[], $2::int8[], $3::text[], $4::text[], $5::bytea[]) new (id, started, state, body, mac)
    WHERE actions.id = ANY(ARRAY[new.id])";
const SET_ITEMS: &str = "INSERT INTO items SELECT * FROM unnest($1::text[], $2::text[])
    ON CONFLICT (key) DO UPDATE SET value = excluded.value";
const REMOVE_ITEMS: &str = "DELETE FROM items WHERE key = ANY($1)";

/// Rows are written in the order of their keys, so that two transactions seldom wait for each other.
#[derive(Default)]
pub(super) struct Unsent {
    events: Vec<EventRow>,
    pruned: BTreeSet<String>,
    /// By id, each with whether it is new.
    actions: BTreeMap<String, (ActionRow, bool)>,
    items: BTreeMap<String, Option<String>>,
    pub(super) bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Table {
    Events,
    Actions,
    Items,
}

type Array<'a> = Box<dyn ToSql + Sync + 'a>;

fn array<'a, R, T: ToSql + Sync + 'a>(rows: &[&'a R], field: impl Fn(&'a R) -> T) -> Array<'a> {
    Box::new(rows.iter().copied().map(field).collect::<Vec<T>>())
}

impl Unsent {
    pub(super) fn touches(&self, table: Table) -> bool {
        match table {
            Table::Events => !self.events.is_empty() || !self.pruned.is_empty(),
            Table::Actions => !self.actions.is_empty(),
            Table::Items => !self.items.is_empty(),
        }
    }

    /// Whether payloads wait to be dropped, which must not befall an event that is appended after them.
    pub(super) fn prunes(&self, subject: &str) -> bool {
        self.pruned.contains(subject)
    }

    pub(super) fn append(&mut self, row: EventRow) {
        self.bytes += row.body.len() + row.payload.as_ref().map_or(0, String::len);
        self.events.push(row);
    }

    pub(super) fn drop_payloads(&mut self, subject: &str) {
        self.bytes += subject.len();
        self.pruned.insert(subject.into());
    }

    pub(super) fn put_action(&mut self, row: ActionRow, new: bool) {
        self.bytes += row.body.len();
        let new = new || self.actions.get(&row.id.0).is_some_and(|(_, new)| *new);
        self.actions.insert(row.id.0.clone(), (row, new));
    }

    pub(super) fn put_item(&mut self, key: &str, value: Option<&str>) {
        self.bytes += key.len() + value.map_or(0, str::len);
        self.items.insert(key.into(), value.map(Into::into));
    }

    /// Sends the writes and then `after`, in one round trip. The answers to `after` come last.
    pub(super) fn send(&self, connection: &mut Connection, after: Vec<Request<'_>>) -> Result<Vec<Answer>, Failure> {
        let statements = self.statements();
        let writes = statements
            .iter()
            .map(|(sql, arrays)| Request::Query(sql, arrays.iter().map(|array| -> Value<'_> { &**array }).collect()));
        connection.send(&writes.chain(after).collect::<Vec<_>>())
    }

    fn statements(&self) -> Vec<(&'static str, Vec<Array<'_>>)> {
        let mut events: Vec<_> = self.events.iter().collect();
        events.sort_by_key(|row| (&row.subject, row.version));
        let pruned: Vec<_> = self.pruned.iter().collect();
        let actions = |new| self.actions.values().filter(|row| row.1 == new).map(|row| &row.0).collect::<Vec<_>>();
        let (new, changed) = (actions(true), actions(false));
        let (set, removed): (Vec<_>, Vec<_>) = self.items.iter().partition(|(_, value)| value.is_some());
        let (keys, values): (Vec<_>, Vec<_>) = set.into_iter().unzip();
        let removed: Vec<_> = removed.into_iter().map(|(key, _)| key).collect();
        let statements = [
            (events.len(), APPEND, event_arrays(&events)),
            (pruned.len(), DROP_PAYLOADS, vec![array(&pruned, |subject| escape(subject))]),
            (new.len(), INSERT_ACTIONS, changing_arrays(&new).into_iter().chain(fixed_arrays(&new)).collect()),
            (changed.len(), UPDATE_ACTIONS, changing_arrays(&changed).into()),
            (keys.len(), SET_ITEMS, vec![array(&keys, |key| escape(key)), array(&values, optional)]),
            (removed.len(), REMOVE_ITEMS, vec![array(&removed, |key| escape(key))]),
        ];
        statements.into_iter().filter(|(rows, ..)| *rows > 0).map(|(_, sql, arrays)| (sql, arrays)).collect()
    }
}

fn optional(text: &Option<String>) -> Option<Cow<'_, str>> {
    text.as_deref().map(escape)
}

fn event_arrays<'a>(rows: &[&'a EventRow]) -> Vec<Array<'a>> {
    vec![
        array(rows, |row| row.lane.cast_signed()),
        array(rows, |row| row.seq.cast_signed()),
        array(rows, |row| escape(&row.subject)),
        array(rows, |row| row.version.cast_signed()),
        array(rows, |row| row.at.0),
        array(rows, |row| escape(&row.body)),
        array(rows, |row| row.payload_digest.as_ref().map(|digest| &digest.0[..])),
        array(rows, |row| &row.mac.0[..]),
        array(rows, |row| optional(&row.payload)),
    ]
}

fn changing_arrays<'a>(rows: &[&'a ActionRow]) -> [Array<'a>; 5] {
    [
        array(rows, |row| escape(&row.id.0)),
        array(rows, |row| row.started.map(|started| started.0)),
        array(rows, |row| row.state.to_string()),
        array(rows, |row| escape(&row.body)),
        array(rows, |row| &row.mac.0[..]),
    ]
}

fn fixed_arrays<'a>(rows: &[&'a ActionRow]) -> [Array<'a>; 5] {
    [
        array(rows, |row| row.created.0),
        array(rows, |row| escape(&row.run)),
        array(rows, |row| escape(&row.caller)),
        array(rows, |row| &row.content.0[..]),
        array(rows, |row| row.key.as_ref().map(|key| &key.0[..])),
    ]
}
