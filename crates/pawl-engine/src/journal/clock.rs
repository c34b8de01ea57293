//! Gives each transaction its time, and records when the store's clock is found to have been set.

use std::time::Duration;

use pawl_core::limits::CLOCK_SILENCE_MAX;
use pawl_core::{Budget, Clock, Per, Periods, Time};

use super::marker::Marker;
use super::{Transaction, decode};
use crate::settings::Settings;
use crate::store::{Access, CLOCK, EventQuery, Head, StoreError, Tables};

/// What one run of some work came to.
pub(super) struct Ran {
    /// It only read, and found that the clock has been set.
    pub(super) step_unrecorded: bool,
    /// The time of the events that it appended, if any.
    pub(super) appended: Option<Time>,
    /// The last of them, if the journal cannot do without one.
    pub(super) needed: Option<Head>,
}

/// Runs the work at the journal's time.
pub(super) fn run(
    tables: &mut dyn Tables,
    settings: &Settings,
    marker: Option<&Marker>,
    access: Access,
    work: impl FnOnce(&mut Transaction<'_>) -> Result<(), StoreError>,
) -> Result<Ran, StoreError> {
    let writes = access != Access::Read;
    let (periods, version) = match periods(tables) {
        // `verify` must get far enough to say what is wrong.
        Err(StoreError::Damaged(_)) if !writes => Default::default(),
        periods => periods?,
    };
    let reading = tables.reading()?;
    let clock = Clock::read(periods, reading, |last| marker?.elapsed_since(last));
    let mut journal = Transaction { tables, settings, now: clock.now, clock, epoch: None, irreplaceable: false };
    if !writes {
        work(&mut journal)?;
        return Ok(Ran { step_unrecorded: journal.clock.stepped, appended: None, needed: None });
    } else if journal.clock.stepped {
        journal.record_clock(version)?;
    }
    work(&mut journal)?;
    let mut appended = journal.tables.reading()?.last != reading.last;
    // Items hold times too, such as when to try again. A false future must leave a trace, or they would wait for it.
    if !appended && reading.last.is_some_and(|last| last + CLOCK_SILENCE_MAX < journal.now) {
        journal.record_clock(version)?;
        appended = true;
    }
    let needed = (journal.irreplaceable && access != Access::Lazy).then(|| journal.tables.head()).transpose()?;
    Ok(Ran { step_unrecorded: false, appended: appended.then_some(journal.now), needed })
}

/// The recorded periods, and their version.
fn periods(tables: &mut dyn Tables) -> Result<(Periods, u64), StoreError> {
    let Some(last) = tables.events(&EventQuery::LastOf(CLOCK), 1)?.pop() else { return Ok(Default::default()) };
    Ok((decode(&last.body, "the record of the clock")?, last.version))
}

impl Transaction<'_> {
    fn record_clock(&mut self, version: u64) -> Result<(), StoreError> {
        self.append(CLOCK, version + 1, &self.clock.periods.clone(), None).map(drop)
    }

    /// Spending from this time on counts against the budget. One that is per run looks back by `run`, if that is given.
    pub(crate) fn window_start(&self, budget: &Budget, run: Option<Duration>) -> Time {
        match budget.per {
            Per::Window(span) => self.clock.ago(span.0),
            Per::Run => run.map_or(Time(0), |span| self.clock.ago(span)),
        }
    }
}
