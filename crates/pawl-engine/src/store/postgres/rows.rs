//! The SQL that reads rows, and the rows that it gives.

use std::borrow::Cow;

use pawl_core::{ActionId, Digest, State, Time};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::connection::{Request, Value, column};
use super::failure::Failure;
use crate::store::{ActionQuery, ActionRow, EventQuery, EventRow, Listing};

const ESCAPE: char = '\u{1}';

/// PostgreSQL's text cannot hold U+0000. This spelling keeps the order of the bytes.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if text.as_bytes().contains(&0) || text.as_bytes().contains(&1) {
        text.replace(ESCAPE, "\u{1}\u{2}").replace('\0', "\u{1}\u{1}").into()
    } else {
        text.into()
    }
}

fn unescape(text: &str) -> String {
    if text.contains(ESCAPE) { text.replace("\u{1}\u{1}", "\0").replace("\u{1}\u{2}", "\u{1}") } else { text.into() }
}

/// A query with its values.
pub(super) struct Select {
    sql: String,
    values: Vec<Box<dyn ToSql + Sync>>,
}

impl Select {
    pub(super) fn new(sql: &str) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    fn then(mut self, sql: &str) -> Self {
        self.sql += sql;
        self
    }

    /// Adds `sql`, and the value after it.
    fn with(mut self, sql: &str, value: impl ToSql + Sync + 'static) -> Self {
        self.values.push(Box::new(value));
        self.sql += &format!("{sql} ${}", self.values.len());
        self
    }

    pub(super) fn with_text(self, sql: &str, text: &str) -> Self {
        self.with(sql, escape(text).into_owned())
    }

    fn limit(self, limit: usize) -> Self {
        self.with(" LIMIT", i64::try_from(limit).unwrap_or(i64::MAX))
    }

    pub(super) fn request(&self) -> Request<'_> {
        Request::Query(&self.sql, self.values.iter().map(|value| -> Value<'_> { &**value }).collect())
    }

    pub(super) fn events(query: &EventQuery<'_>, limit: usize) -> Self {
        let all = Self::new(EVENTS);
        let number = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        match *query {
            EventQuery::Of(subject) => all.with_text(" WHERE subject =", subject).then(" ORDER BY version"),
            EventQuery::LastOf(subject) => all.with_text(" WHERE subject =", subject).then(" ORDER BY version DESC"),
            EventQuery::AfterPlace(0, 0) => all.then(" ORDER BY lane, seq"),
            EventQuery::AfterPlace(lane, seq) => all
                .with(" WHERE (lane, seq) > (", i32::try_from(lane).unwrap_or(i32::MAX))
                .with(",", number(seq))
                .then(") ORDER BY lane, seq"),
            EventQuery::AfterSubject(subject, version) => all
                .with_text(" WHERE (subject, version) > (", subject)
                .with(",", number(version))
                .then(") ORDER BY subject, version"),
        }
        .limit(limit)
    }

    pub(super) fn actions(query: &ActionQuery<'_>, limit: usize) -> Self {
        const NEWEST_FIRST: &str = " ORDER BY created DESC, id DESC";
        let all = Self::new(ACTIONS);
        match *query {
            ActionQuery::Id(id) => all.with_text(" WHERE id =", &id.0),
            ActionQuery::IdPrefix(prefix) => {
                all.with_text(" WHERE id >=", prefix).with_text(" AND id <", &format!("{prefix}~"))
            }
            ActionQuery::Content(content) => all.with(" WHERE content =", content.0.to_vec()).then(NEWEST_FIRST),
            ActionQuery::UnsettledContent(content) => all
                .with(" WHERE content =", content.0.to_vec())
                .then(" AND state || '' IN ('proposed', 'approved', 'started', 'unknown')")
                .then(NEWEST_FIRST),
            ActionQuery::Key(key) => all.with(" WHERE key =", key.0.to_vec()).then(NEWEST_FIRST),
            ActionQuery::StartedBy(caller) => {
                all.with_text(" WHERE caller =", caller).then(" AND started IS NOT NULL ORDER BY started DESC, id DESC")
            }
            ActionQuery::Listed(listing) => all.listed(listing).then(NEWEST_FIRST),
        }
        .limit(limit)
    }

    fn listed(self, Listing { state, run, since, before }: &Listing) -> Self {
        let mut select = self.then(" WHERE true");
        match state {
            None => {}
            Some(State::Done) => select = select.then(" AND state = 'done'"),
            Some(state) => select = select.then(&format!(" AND state = '{state}' AND state <> 'done'")),
        }
        if let Some(run) = run {
            select = select.with_text(" AND run =", run);
        }
        if let Some(since) = since {
            select = select.with(" AND created >=", since.0);
        }
        if let Some((created, id)) = before {
            select = select.with(" AND created <=", created.0);
            select = select.with(" AND (created <", created.0).with_text(" OR id <", &id.0).then(")");
        }
        select
    }

    /// The items in the range, and then the key of the next one, without its value.
    pub(super) fn items(from: &str, to: &str, limit: usize) -> Self {
        let within = Self::new("(SELECT key, value FROM items").with_text(" WHERE key >=", from);
        let within = within.with_text(" AND key <", to).then(" ORDER BY key").limit(limit);
        within.then(") UNION ALL (SELECT key, NULL FROM items WHERE key >= $2 ORDER BY key LIMIT 1)")
    }
}

pub(super) const EVENTS: &str =
    "SELECT lane, seq, subject, version, at, body, payload_digest, mac, payload FROM events";
pub(super) const ACTIONS: &str =
    "SELECT id, created, started, state, run, caller, content, key, body, mac FROM actions";

fn text(row: &Row, at: usize) -> Result<String, Failure> {
    column(row, at).map(unescape)
}

fn optional_text(row: &Row, at: usize) -> Result<Option<String>, Failure> {
    Ok(column::<Option<&str>>(row, at)?.map(unescape))
}

pub(super) fn count(row: &Row, at: usize) -> Result<u64, Failure> {
    column(row, at).map(i64::cast_unsigned)
}

pub(super) fn digest(row: &Row, at: usize) -> Result<Digest, Failure> {
    optional_digest(row, at)?.ok_or_else(|| Failure::damaged("a digest is missing"))
}

fn optional_digest(row: &Row, at: usize) -> Result<Option<Digest>, Failure> {
    let digest = column::<Option<&[u8]>>(row, at)?.map(|bytes| bytes.try_into().map(Digest));
    digest.transpose().map_err(|_| Failure::damaged("a digest has the wrong length"))
}

pub(super) fn event(row: &Row) -> Result<EventRow, Failure> {
    Ok(EventRow {
        lane: column::<i32>(row, 0)?.try_into().map_err(|_| Failure::damaged("an event is in no lane"))?,
        seq: count(row, 1)?,
        subject: text(row, 2)?,
        version: count(row, 3)?,
        at: Time(column(row, 4)?),
        body: text(row, 5)?,
        payload_digest: optional_digest(row, 6)?,
        mac: digest(row, 7)?,
        payload: optional_text(row, 8)?,
    })
}

pub(super) fn action(row: &Row) -> Result<ActionRow, Failure> {
    Ok(ActionRow {
        id: ActionId(text(row, 0)?),
        created: Time(column(row, 1)?),
        started: column::<Option<i64>>(row, 2)?.map(Time),
        state: column::<&str>(row, 3)?.parse().map_err(|_| Failure::damaged("an action is in no known state"))?,
        run: text(row, 4)?,
        caller: text(row, 5)?,
        content: digest(row, 6)?,
        key: optional_digest(row, 7)?,
        body: text(row, 8)?,
        mac: digest(row, 9)?,
    })
}

pub(super) fn item(row: &Row) -> Result<(String, Option<String>), Failure> {
    Ok((text(row, 0)?, optional_text(row, 1)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{escape, unescape};

    proptest! {
        #[test]
        fn escaping_keeps_the_text_and_its_order(a in "[\\x00-\\x03a]{0,6}", b in "[\\x00-\\x03a]{0,6}") {
            prop_assert!(!escape(&a).contains('\0'));
            prop_assert_eq!(unescape(&escape(&a)), a.clone());
            prop_assert_eq!(escape(&a).cmp(&escape(&b)), a.cmp(&b));
        }
    }
}
