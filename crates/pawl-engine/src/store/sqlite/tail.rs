//! The table `tail`, which holds the commits that the indexed tables have yet to catch up with.
//!
//! Each row is a slot that fills one page. Slots are written over in place, so a commit touches no page but its own.
//! The tail is the slots from 0 on that have the `round` of slot 0. Any others are left from an earlier round.

use std::collections::HashMap;

use pawl_core::limits::TAIL_SLOTS_MAX;
use rusqlite::types::FromSqlError;
use rusqlite::{Row, params};

use super::recent::{Recent, Write};
use super::tables::Sql;
use crate::store::{EventRow, StoreError};

/// With the other columns, it just fits a page.
const SLOT_BYTES: usize = 1980;

/// The tail as one connection knows it. It is true from [`Tail::catch_up`] until that transaction ends.
#[derive(Default)]
pub(super) struct Tail {
    pub(super) recent: Recent,
    /// The last event in the tables, for some subjects. The tables do not change within a round.
    pub(super) last_in_tables: HashMap<String, Option<EventRow>>,
    /// The last slot that `recent` includes.
    last: Option<Slot>,
    /// The writes of the open transaction, which `recent` includes too.
    unsaved: Vec<u8>,
}

#[derive(PartialEq)]
struct Slot {
    number: i64,
    round: i64,
    writes: Vec<u8>,
}

fn slot(row: &Row<'_>) -> rusqlite::Result<Slot> {
    let writes = row.get_ref(3)?.as_blob()?.get(..row.get::<_, u16>(2)?.into()).ok_or(FromSqlError::InvalidType)?;
    Ok(Slot { number: row.get(0)?, round: row.get(1)?, writes: writes.to_vec() })
}

fn damaged() -> StoreError {
    StoreError::Damaged("its newest records, in the table `tail`, cannot be read".into())
}

impl Tail {
    /// Reads what other connections have committed since this one last looked.
    pub(super) fn catch_up(&mut self, sql: &Sql<'_>) -> Result<(), StoreError> {
        let round = sql.select("SELECT round FROM tail WHERE slot = 0", [], 1, |row| row.get::<_, i64>(0))?.pop();
        let last = self.last.take().filter(|last| Some(last.round) == round);
        let read_from = |first: i64| {
            let query = "SELECT slot, round, length, writes FROM tail WHERE slot >= ? ORDER BY slot";
            let of_round = |row: &Row<'_>| (row.get::<_, i64>(1).ok() == round).then(|| slot(row)).transpose();
            if round.is_some() { sql.select_while(query, [first], of_round) } else { Ok(Vec::new()) }
        };
        let mut slots = read_from(last.as_ref().map_or(0, |last| last.number))?;
        // The slot is compared, in case the file was put back to an earlier time in this round.
        let known = usize::from(last.is_some() && slots.first() == last.as_ref());
        if known == 0 {
            *self = Self::default();
            if last.is_some() {
                slots = read_from(0)?;
            }
        }
        if !slots.is_sorted_by(|one, next| one.number + 1 == next.number) {
            return Err(damaged());
        }
        let writes = Vec::from_iter(slots[known..].iter().map(|slot| &slot.writes[..])).concat();
        let last = slots.into_iter().next_back();
        let mut rest = &writes[..];
        while !rest.is_empty() {
            let write;
            (write, rest) = postcard::take_from_bytes(rest).map_err(|_| damaged())?;
            self.recent.add(write);
        }
        self.last = last;
        Ok(())
    }

    pub(super) fn add(&mut self, write: Write) -> Result<(), StoreError> {
        let unsaved = postcard::to_extend(&write, std::mem::take(&mut self.unsaved));
        self.unsaved =
            unsaved.map_err(|error| StoreError::Unavailable(format!("a record cannot be written: {error}")))?;
        self.recent.add(write);
        Ok(())
    }

    fn next_slot(&self) -> i64 {
        self.last.as_ref().map_or(0, |last| last.number + 1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    pub(super) fn is_full(&self) -> bool {
        self.next_slot().unsigned_abs() + self.unsaved.len().div_ceil(SLOT_BYTES) as u64 > TAIL_SLOTS_MAX
    }

    /// Puts the transaction's writes in the next slots.
    pub(super) fn save(&mut self, sql: &Sql<'_>) -> Result<(), StoreError> {
        let mut unsaved = std::mem::take(&mut self.unsaved);
        unsaved.chunks(SLOT_BYTES).try_for_each(|writes| self.fill_next(sql, writes))?;
        unsaved.clear();
        self.unsaved = unsaved;
        Ok(())
    }

    /// Writes all that it holds to the tables, and begins a new round with an empty slot.
    pub(super) fn fold(&mut self, sql: &mut Sql<'_>) -> Result<(), StoreError> {
        let Self { recent, last, mut unsaved, .. } = std::mem::take(self);
        // Growing another for each round would leave the allocator with large holes.
        unsaved.clear();
        self.unsaved = unsaved;
        recent.write_to(sql)?;
        if last.is_some() { self.fill_next(sql, &[]) } else { Ok(()) }
    }

    /// The same, and overwrites every slot, since they hold copies of what may later be pruned or erased.
    pub(super) fn clear(&mut self, sql: &mut Sql<'_>) -> Result<(), StoreError> {
        let Self { recent, last, .. } = std::mem::take(self);
        recent.write_to(sql)?;
        if last.is_some() { sql.execute("DELETE FROM tail", []) } else { Ok(()) }
    }

    fn fill_next(&mut self, sql: &Sql<'_>, writes: &[u8]) -> Result<(), StoreError> {
        let round = self.last.as_ref().map_or_else(new_round, |last| Ok(last.round))?;
        let (number, mut padded) = (self.next_slot(), [0; SLOT_BYTES]);
        padded[..writes.len()].copy_from_slice(writes);
        sql.execute(
            "INSERT INTO tail VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET round = ?2, length = ?3, writes = ?4",
            params![number, round, writes.len().cast_signed(), &padded[..]],
        )?;
        self.last = Some(Slot { number, round, writes: writes.to_vec() });
        Ok(())
    }
}

/// It is random, so that it differs from every round that a connection may remember or a slot may still have.
fn new_round() -> Result<i64, StoreError> {
    let round = getrandom::u64().map(u64::cast_signed);
    round.map_err(|error| StoreError::Unavailable(format!("the system gives no random numbers: {error}")))
}
