//! [`Tables`] over one snapshot.

use std::collections::{BTreeSet, HashMap, HashSet};

use pawl_core::{Digest, Owner, Reading, Time};
use tokio_postgres::Row;

use super::connection::{Answer, Connection, Request, column};
use super::failure::Failure;
use super::known::RowCache;
use super::limits::UNSENT_BYTES_MAX;
use super::prefetch::Prefetcher;
use super::rows::{self, ACTIONS, EVENTS, Select, escape};
use super::unsent::{Table, Unsent};
use super::{lease, schema};
use crate::store::{
    ActionQuery, ActionRow, CLOCK, EventQuery, EventRow, FORMAT_VERSION, Head, Job, KEYS, StoreError, Tables, Topic,
};

/// The clock, the format, the schema's OID and the MACs at some places, beside the last event of each lane.
const OPENING: &str = "WITH RECURSIVE heads AS (
        (SELECT lane, seq, mac, at FROM events ORDER BY lane DESC, seq DESC LIMIT 1)
        UNION ALL
        SELECT below.* FROM heads, LATERAL (
            SELECT lane, seq, mac, at FROM events WHERE lane < heads.lane ORDER BY lane DESC, seq DESC LIMIT 1
        ) below
    )
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8, format, heads.*,
           (SELECT relnamespace::int4 FROM pg_class WHERE oid = 'pawl_format'::regclass),
           ARRAY(SELECT (SELECT mac FROM events WHERE lane = place.l AND seq = place.s)
                 FROM unnest($1::int4[], $2::int8[]) place (l, s))
    FROM (SELECT max(version) AS format FROM pawl_format) f LEFT JOIN heads ON true";
const UNUSED: &str = "SELECT digest FROM unnest($1::bytea[]) digest
    WHERE (SELECT 1 FROM actions WHERE content = digest LIMIT 1) IS NULL
      AND (SELECT 1 FROM actions WHERE key = digest LIMIT 1) IS NULL";

/// An open transaction, apart from its connection.
#[derive(Default)]
pub(super) struct Snapshot {
    reading: Reading,
    /// The schema's OID.
    pub(super) space: i32,
    /// The MACs of the events that the jobs expect to find, and that are there.
    found: Vec<Digest>,
    /// The journal has an older format, and must be upgraded before it is written.
    pub(super) outdated: bool,
    /// No other writer runs meanwhile.
    pub(super) alone: bool,
    heads: HashMap<u32, Head>,
    /// A reader has none.
    pub(super) lane: Option<u32>,
    known: RowCache,
    alive: HashMap<String, bool>,
    pub(super) unsent: Unsent,
    /// How many writes it has been asked for.
    pub(super) writes: usize,
    pub(super) announced: BTreeSet<Topic>,
}

/// What one run of a job came to.
pub(super) struct Ran {
    pub(super) result: Result<(), StoreError>,
    /// The scopes that it locked as it ran.
    pub(super) locked: HashSet<Digest>,
    /// It stopped because it must be the only writer, and is not.
    pub(super) crowded: bool,
    /// What befell the transaction, whatever the job made of it.
    pub(super) failure: Option<Failure>,
}

impl Snapshot {
    /// Runs the script, which begins a transaction, and returns its numbers too. The clock is read once the snapshot
    /// is taken, so it is later than all that the snapshot holds.
    pub(super) fn begin(
        connection: &mut Connection,
        script: &str,
        prefetch: &Prefetcher,
    ) -> Result<(Self, Vec<i64>), Failure> {
        let ids: Vec<_> = prefetch.ids.iter().map(|id| escape(id)).collect();
        let wanted = || prefetch.subjects.iter().map(String::as_str).chain([CLOCK, KEYS]);
        let subjects: Vec<_> = wanted().map(escape).collect();
        let places = prefetch.events.iter().map(|event| (event.lane.cast_signed(), event.seq.cast_signed()));
        let (lanes, seqs): (Vec<_>, Vec<_>) = places.unzip();
        let scopes: Vec<_> = prefetch.scopes.iter().map(|scope| &scope.0[..]).collect();
        let by_id = format!("{ACTIONS} WHERE id = ANY($1)");
        let last = format!(
            "SELECT e.* FROM unnest($1::text[]) s, LATERAL ({EVENTS} WHERE subject = s ORDER BY version DESC LIMIT 1) e"
        );
        let requests = [
            Some(Request::Script(script)),
            Some(Request::Query(OPENING, vec![&lanes, &seqs])),
            (!ids.is_empty()).then(|| Request::Query(&by_id, vec![&ids])),
            Some(Request::Query(&last, vec![&subjects])),
            (!scopes.is_empty()).then(|| Request::Query(UNUSED, vec![&scopes])),
        ];
        let asked = requests.each_ref().map(Option::is_some);
        let mut answers = connection.send(&requests.into_iter().flatten().collect::<Vec<_>>())?.into_iter();
        let [begun, opening, actions, events, unused] =
            asked.map(|asked| asked.then(|| answers.next()).flatten().unwrap_or_default());

        let mut snapshot = Self::default();
        for row in &opening.rows {
            let format = column(row, 1)?;
            schema::check_format(&connection.address, format)?;
            snapshot.outdated = format < Some(FORMAT_VERSION.cast_signed());
            (snapshot.reading.wall, snapshot.space) = (Time(column(row, 0)?), column(row, 6)?);
            let macs = column::<Vec<Option<&[u8]>>>(row, 7)?.into_iter().flatten();
            snapshot.found = macs.flat_map(|mac| mac.try_into().map(Digest)).collect();
            // A head that was edited is left for `verify` to find.
            if let (Ok(lane), Ok(mac)) = (column(row, 2).map(i32::cast_unsigned), rows::digest(row, 4)) {
                snapshot.heads.insert(lane, Head { lane, seq: rows::count(row, 3)?, mac });
                snapshot.pass(Time(column(row, 5)?));
            }
        }
        // A damaged row is passed over here, so that it fails only the job that asks for it.
        let known = &mut snapshot.known;
        known.actions = actions.rows.iter().flat_map(rows::action).map(|row| (row.id.0.clone(), row)).collect();
        known.unused = unused.rows.iter().flat_map(|row| rows::digest(row, 0)).collect();
        if let Ok(events) = events.rows.iter().map(rows::event).collect::<Result<Vec<_>, _>>() {
            known.last_events = wanted().map(|subject| (subject.to_owned(), None)).collect();
            known.last_events.extend(events.into_iter().map(|row| (row.subject.clone(), Some(row))));
        }
        Ok((snapshot, begun.numbers))
    }

    fn pass(&mut self, at: Time) {
        self.reading.last = self.reading.last.max(Some(at));
    }

    pub(super) fn run(&mut self, connection: &mut Connection, job: &mut dyn Job) -> Ran {
        let mut running = Running { snapshot: self, connection, locked: HashSet::new(), crowded: false, failure: None };
        Ran {
            result: job.run(&mut running),
            locked: running.locked,
            crowded: running.crowded,
            failure: running.failure,
        }
    }
}

struct Running<'a> {
    snapshot: &'a mut Snapshot,
    connection: &'a mut Connection,
    locked: HashSet<Digest>,
    crowded: bool,
    failure: Option<Failure>,
}

impl Running<'_> {
    /// Sends the request, after the unsent writes if `flush`.
    fn send(&mut self, flush: bool, request: Option<Request<'_>>) -> Result<Answer, StoreError> {
        let unsent = if flush { std::mem::take(&mut self.snapshot.unsent) } else { Unsent::default() };
        let sent = self.failure.clone().map_or_else(|| unsent.send(self.connection, Vec::from_iter(request)), Err);
        match sent {
            Ok(mut answers) => Ok(answers.pop().unwrap_or_default()),
            Err(failure) => {
                self.failure = Some(failure.clone());
                // Not as damage, which a job may note and go on from.
                Err(StoreError::Unavailable(failure.explain(&self.connection.address).to_string()))
            }
        }
    }

    fn select<T>(
        &mut self,
        table: Table,
        select: &Select,
        read: fn(&Row) -> Result<T, Failure>,
    ) -> Result<Vec<T>, StoreError> {
        let answer = self.send(self.snapshot.unsent.touches(table), Some(select.request()))?;
        let rows: Result<_, _> = answer.rows.iter().map(read).collect();
        rows.map_err(|failure| failure.explain(&self.connection.address))
    }

    fn write(&mut self, write: impl FnOnce(&mut Unsent)) -> Result<(), StoreError> {
        self.lane()?;
        self.snapshot.writes += 1;
        write(&mut self.snapshot.unsent);
        if self.snapshot.unsent.bytes > UNSENT_BYTES_MAX { self.send(true, None).map(drop) } else { Ok(()) }
    }

    fn lane(&self) -> Result<u32, StoreError> {
        self.snapshot.lane.ok_or_else(|| StoreError::Unavailable("a transaction that only reads tried to write".into()))
    }

    /// A reader may walk the whole journal, and so keeps nothing.
    fn known(&mut self) -> Option<&mut RowCache> {
        self.snapshot.lane.map(|_| &mut self.snapshot.known)
    }
}

impl Tables for Running<'_> {
    fn reading(&mut self) -> Result<Reading, StoreError> {
        Ok(self.snapshot.reading)
    }

    fn has_event(&mut self, event: &Head) -> Result<bool, StoreError> {
        let query = EventQuery::AfterPlace(event.lane, event.seq.saturating_sub(1));
        Ok(self.snapshot.found.contains(&event.mac) || self.events(&query, 1)?.iter().any(|row| row.mac == event.mac))
    }

    fn is_alive(&mut self, owner: &Owner) -> Result<bool, StoreError> {
        if *owner == self.connection.address.owner {
            return Ok(true);
        } else if let Some(alive) = self.snapshot.alive.get(&owner.0) {
            return Ok(*alive);
        }
        let alive = !self.send(false, Some(Request::Query(lease::ALIVE, vec![&escape(&owner.0)])))?.rows.is_empty();
        self.snapshot.alive.insert(owner.0.clone(), alive);
        Ok(alive)
    }

    /// A lock is worth something only if it was taken before the snapshot. The writer sees to that, and runs the job
    /// again if it was not.
    fn lock(&mut self, scope: Digest) -> Result<(), StoreError> {
        self.locked.insert(scope);
        Ok(())
    }

    fn lock_all(&mut self) -> Result<(), StoreError> {
        self.crowded = !self.snapshot.alone;
        if self.crowded { Err(StoreError::Unavailable("other writers are at work".into())) } else { Ok(()) }
    }

    fn head(&mut self) -> Result<Head, StoreError> {
        let lane = self.snapshot.lane.unwrap_or_default();
        Ok(self.snapshot.heads.get(&lane).copied().unwrap_or(Head { lane, ..Head::default() }))
    }

    fn append(&mut self, row: EventRow) -> Result<(), StoreError> {
        self.lane()?;
        if self.snapshot.unsent.prunes(&row.subject) && row.payload.is_some() {
            self.send(true, None)?;
        }
        self.snapshot.heads.insert(row.lane, Head { lane: row.lane, seq: row.seq, mac: row.mac });
        self.snapshot.pass(row.at);
        self.snapshot.known.last_events.remove(&row.subject);
        self.write(|unsent| unsent.append(row))
    }

    fn events(&mut self, query: &EventQuery<'_>, limit: usize) -> Result<Vec<EventRow>, StoreError> {
        if let Some(rows) = self.snapshot.known.events(query, limit) {
            return Ok(rows);
        }
        let rows = self.select(Table::Events, &Select::events(query, limit), rows::event)?;
        if let (EventQuery::LastOf(subject), 1) = (*query, limit) {
            self.snapshot.known.last_events.insert(subject.into(), rows.first().cloned());
        }
        Ok(rows)
    }

    fn drop_payloads(&mut self, subject: &str) -> Result<(), StoreError> {
        self.snapshot.known.last_events.remove(subject);
        self.write(|unsent| unsent.drop_payloads(subject))
    }

    fn actions(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<ActionRow>, StoreError> {
        match self.snapshot.known.actions(query, limit) {
            Some(rows) => Ok(rows),
            None => self.select(Table::Actions, &Select::actions(query, limit), rows::action),
        }
    }

    fn put_action(&mut self, row: ActionRow, new: bool) -> Result<(), StoreError> {
        self.snapshot.known.put_action(&row);
        self.write(|unsent| unsent.put_action(row, new))
    }

    fn items(&mut self, from: &str, to: &str, limit: usize) -> Result<Vec<(String, String)>, StoreError> {
        if from >= to {
            return Ok(Vec::new());
        } else if let Some(items) = self.snapshot.known.items(from, to, limit) {
            return Ok(items);
        }
        let mut rows = self.select(Table::Items, &Select::items(from, to, limit), rows::item)?;
        let next = rows.pop_if(|(_, value)| value.is_none()).map(|(key, _)| key);
        // Each call under a budget asks for a range that ends a little later than the last one's.
        if let Some(known) = self.known().filter(|_| rows.len() < limit) {
            known.items.extend(rows.iter().cloned());
            known.ranges.insert(from.into(), next);
        }
        Ok(rows.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }

    fn item(&mut self, key: &str) -> Result<Option<String>, StoreError> {
        if let Some(value) = self.snapshot.known.items.get(key) {
            return Ok(value.clone());
        }
        let select = Select::new("SELECT key, value FROM items").with_text(" WHERE key =", key);
        let value = self.select(Table::Items, &select, rows::item)?.pop().and_then(|(_, value)| value);
        if let Some(known) = self.known() {
            known.items.insert(key.into(), value.clone());
        }
        Ok(value)
    }

    fn put_item(&mut self, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        if let Some(known) = self.known() {
            known.items.insert(key.into(), value.map(Into::into));
        }
        self.write(|unsent| unsent.put_item(key, value))
    }

    fn announce(&mut self, topic: Topic) {
        self.snapshot.announced.insert(topic);
    }
}
