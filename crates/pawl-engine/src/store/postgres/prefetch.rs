//! Learns what each job reads first, so that all of it can be fetched at once. A wrong guess costs only time.

use std::collections::BTreeSet;

use pawl_core::{Digest, Owner, Reading};

use crate::store::{ActionQuery, ActionRow, CLOCK, EventQuery, EventRow, Head, Job, StoreError, Tables};

/// Tables that note what they are asked, and answer nothing.
#[derive(Default)]
pub(super) struct Prefetcher {
    pub(super) ids: BTreeSet<String>,
    /// Those whose last event is wanted.
    pub(super) subjects: BTreeSet<String>,
    /// Those that must still be in the chain.
    pub(super) events: Vec<Head>,
    /// Any of them may be an action's content or key.
    pub(super) scopes: BTreeSet<Digest>,
}

impl Prefetcher {
    pub(super) fn watch(&mut self, job: &mut dyn Job) {
        self.scopes.extend(job.sought());
        _ = job.run(self);
    }
}

fn stop<T>() -> Result<T, StoreError> {
    Err(StoreError::Unavailable(String::new()))
}

impl Tables for Prefetcher {
    fn reading(&mut self) -> Result<Reading, StoreError> {
        Ok(Reading::default())
    }

    fn has_event(&mut self, event: &Head) -> Result<bool, StoreError> {
        if !self.events.contains(event) {
            self.events.push(*event);
        }
        Ok(true)
    }

    fn is_alive(&mut self, _: &Owner) -> Result<bool, StoreError> {
        stop()
    }

    fn lock(&mut self, _: Digest) -> Result<(), StoreError> {
        Ok(())
    }

    fn head(&mut self) -> Result<Head, StoreError> {
        stop()
    }

    fn append(&mut self, _: EventRow) -> Result<(), StoreError> {
        stop()
    }

    fn events(&mut self, query: &EventQuery<'_>, _: usize) -> Result<Vec<EventRow>, StoreError> {
        match *query {
            // Every snapshot fetches it.
            EventQuery::LastOf(CLOCK) => return Ok(Vec::new()),
            EventQuery::LastOf(subject) => _ = self.subjects.insert(subject.into()),
            _ => {}
        }
        stop()
    }

    fn drop_payloads(&mut self, _: &str) -> Result<(), StoreError> {
        stop()
    }

    fn actions(&mut self, query: &ActionQuery<'_>, _: usize) -> Result<Vec<ActionRow>, StoreError> {
        if let ActionQuery::Id(id) = *query {
            self.ids.insert(id.0.clone());
        }
        stop()
    }

    fn put_action(&mut self, _: ActionRow, _: bool) -> Result<(), StoreError> {
        stop()
    }

    fn items(&mut self, _: &str, _: &str, _: usize) -> Result<Vec<(String, String)>, StoreError> {
        stop()
    }

    fn item(&mut self, _: &str) -> Result<Option<String>, StoreError> {
        stop()
    }

    fn put_item(&mut self, _: &str, _: Option<&str>) -> Result<(), StoreError> {
        stop()
    }
}
