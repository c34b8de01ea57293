//! Records that a caller was told of an outcome, which starts the repeat window.
//!
//! The record follows the telling and waits for no sync. If it is lost, the same call gets the outcome once more,
//! which is the safe way to be wrong.

use std::sync::Arc;

use parking_lot::Mutex;
use pawl_core::{Action, ActionId, Event, Time};

use crate::{Engine, Report, kill_point};

/// The actions that are being handed over, and whose record is not on disk yet. A caller can answer faster than that.
#[derive(Default)]
pub(crate) struct Told(Mutex<Vec<ActionId>>);

impl Told {
    pub(crate) fn mark(&self, action: &mut Action, now: Time) {
        if action.accepts(&Event::HandedOver) && self.0.lock().contains(action.id()) {
            action.handed_over = Some(now);
        }
    }
}

struct Telling(Arc<Told>, ActionId);

impl Drop for Telling {
    fn drop(&mut self) {
        let mut told = self.0.0.lock();
        if let Some(at) = told.iter().position(|id| *id == self.1) {
            told.swap_remove(at);
        }
    }
}

/// Made just before an outcome is written to its caller. Dropping it means that the caller was not told.
#[must_use]
pub struct HandOver(Option<(Engine, Telling)>);

impl Engine {
    pub fn hand_over(&self, report: &Report) -> HandOver {
        HandOver(report.action.accepts(&Event::HandedOver).then(|| {
            kill_point("before_told");
            let id = report.action.id();
            self.0.told.0.lock().push(id.clone());
            (self.clone(), Telling(self.0.told.clone(), id.clone()))
        }))
    }
}

impl HandOver {
    /// The outcome has been written to a call that was not cancelled.
    pub fn written(self) {
        let Some((engine, telling)) = self.0 else { return };
        engine.journal().write_lazily(move |journal| {
            let Telling(_, id) = &telling;
            let mut action = journal.action(id)?;
            if action.accepts(&Event::HandedOver) {
                journal.apply(&mut action, &Event::HandedOver, None)
            } else {
                Ok(())
            }
        });
    }
}
