//! Finds events by their time, which never falls along a lane, so that what is recent costs no walk through what is old.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use pawl_core::{Action, ActionId, Event, Time};
use pawl_limits::audit::EVENTS_PER_PAGE;

use super::actions::subject_of;
use super::{Anchor, Transaction, decode};
use crate::store::{ActionQuery, EventQuery, EventRow, Listing, StoreError};

/// No lane is this long, and every store can hold the number.
pub(crate) const SEQ_MAX: u64 = i64::MAX as u64;
pub(crate) const ACTIONS: &str = "action/";

impl Transaction<'_> {
    /// The first event from this place on, which may be in a later lane.
    fn event_from(&mut self, lane: u32, seq: u64) -> Result<Option<EventRow>, StoreError> {
        Ok(self.tables.events(&EventQuery::AfterPlace(lane, seq.saturating_sub(1).min(SEQ_MAX)), 1)?.pop())
    }

    pub(crate) fn event_at(&mut self, lane: u32, seq: u64) -> Result<Option<EventRow>, StoreError> {
        Ok(self.event_from(lane, seq)?.filter(|row| (row.lane, row.seq) == (lane, seq)))
    }

    pub(crate) fn lanes(&mut self) -> Result<Vec<u32>, StoreError> {
        let (mut lanes, mut next) = (Vec::new(), self.event_from(0, 0)?);
        while let Some(EventRow { lane, .. }) = next {
            lanes.push(lane);
            next = self.event_from(lane, u64::MAX)?;
        }
        Ok(lanes)
    }

    /// The last event of each lane.
    pub(crate) fn heads(&mut self) -> Result<Vec<Anchor>, StoreError> {
        let mut heads = Vec::new();
        for lane in self.lanes()? {
            let seq = self.last_before(lane, Time(i64::MAX))?;
            heads.extend(self.event_at(lane, seq)?.map(|row| Anchor { lane, seq, mac: row.mac }));
        }
        Ok(heads)
    }

    /// The `seq` of the lane's last event before `time`, or zero. It strides until it is past, and then halves.
    pub(crate) fn last_before(&mut self, lane: u32, time: Time) -> Result<u64, StoreError> {
        let (mut last, mut beyond) = (0_u64, SEQ_MAX);
        while last < beyond - 1 {
            let guess = last.midpoint(beyond).min(last.saturating_mul(16).saturating_add(1));
            match self.event_from(lane, guess)? {
                Some(row) if row.lane == lane && row.at < time => last = row.seq.max(guess),
                _ => beyond = guess,
            }
        }
        Ok(last)
    }

    /// Visits part of a lane, in order, a page at a time.
    pub(crate) fn each_event(
        &mut self,
        lane: u32,
        seqs: RangeInclusive<u64>,
        mut visit: impl FnMut(EventRow) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut last = seqs.start().saturating_sub(1).min(SEQ_MAX);
        loop {
            let page = self.tables.events(&EventQuery::AfterPlace(lane, last), EVENTS_PER_PAGE)?;
            let is_full = page.len() == EVENTS_PER_PAGE;
            for row in page {
                if row.lane != lane || row.seq > *seqs.end() {
                    return Ok(());
                } else if row.seq <= last {
                    return Err(StoreError::Damaged(format!("an event of {} is out of its place", row.subject)));
                }
                last = row.seq;
                visit(row)?;
            }
            if !is_full {
                return Ok(());
            }
        }
    }

    /// Visits, once each, the actions that were made from `since` on, and the older ones that have since been sent,
    /// settled or undone.
    pub(crate) fn each_recent_action(
        &mut self,
        since: Time,
        mut visit: impl FnMut(&mut Self, Action) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let older = self.older_but_changed(since)?;
        self.each_action(Listing { since: Some(since), ..Listing::default() }, &mut visit)?;
        older.iter().try_for_each(|id| self.action(id).and_then(|action| visit(self, action)))
    }

    /// The actions that were made before `since`, and have been sent, settled or undone from then on.
    pub(crate) fn older_but_changed(&mut self, since: Time) -> Result<BTreeSet<ActionId>, StoreError> {
        let older = Listing { before: Some((since, ActionId(String::new()))), ..Listing::default() };
        let mut moved = BTreeSet::new();
        let Some(newest) = self.actions(&ActionQuery::Listed(&older), 1)?.pop() else { return Ok(moved) };
        // Subjects sort as their actions do, by time, and end with the id.
        let newest = subject_of(&newest);
        for lane in self.lanes()? {
            let first = self.last_before(lane, since)?.saturating_add(1);
            self.each_event(lane, first..=SEQ_MAX, |row| {
                if row.subject.starts_with(ACTIONS)
                    && row.subject <= newest
                    && let Event::Started(_) | Event::Resent { .. } | Event::Settled { .. } | Event::Undone { .. } =
                        decode(&row.body, "an event")?
                {
                    moved.extend(row.subject.rsplit('/').next().map(|id| ActionId(id.to_owned())));
                }
                Ok(())
            })?;
        }
        Ok(moved)
    }
}
