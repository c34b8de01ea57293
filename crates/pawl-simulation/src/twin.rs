//! The real SQLite store, which in some seeds runs every transaction beside the simulated one and must answer alike.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use pawl_core::{Digest, Owner, Reading};
use pawl_engine::store::{
    Access, ActionQuery, ActionRow, EventQuery, EventRow, Head, Job, Store, StoreError, Tables, open_sqlite,
};
use tempfile::TempDir;

pub(crate) struct Twin {
    /// One for each process.
    stores: Mutex<HashMap<Owner, Arc<dyn Store>>>,
    folder: TempDir,
}

type Work = Box<dyn FnMut(&mut dyn Tables) -> Result<(), StoreError> + Send>;

struct Waited {
    access: Access,
    work: Work,
    tell: mpsc::Sender<Result<(), StoreError>>,
}

impl Twin {
    pub(crate) fn new() -> std::io::Result<Self> {
        Ok(Self { stores: Mutex::default(), folder: tempfile::tempdir()? })
    }

    /// Runs the work in a transaction of that process. The simulation stands still meanwhile.
    pub(crate) fn transact(&self, owner: Owner, access: Access, work: Work) -> Result<(), StoreError> {
        let (mut stores, (tell, told)) = (self.stores.lock(), mpsc::channel());
        if !stores.contains_key(&owner) {
            stores.insert(owner.clone(), open_sqlite(&self.folder.path().join("journal.db"), owner.clone())?);
        }
        stores[&owner].submit(Box::new(Waited { access, work, tell }));
        told.recv().unwrap_or_else(|_| Err(StoreError::Unavailable("a job panicked".into())))
    }
}

impl Job for Waited {
    fn access(&self) -> Access {
        self.access
    }

    fn scopes(&self) -> &[Digest] {
        &[]
    }

    fn run(&mut self, tables: &mut dyn Tables) -> Result<(), StoreError> {
        (self.work)(tables)
    }

    fn finish(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self { work, tell, .. } = *self;
        drop(work);
        _ = tell.send(committed);
    }
}

/// Gives the simulated answers. One that the real store would not give is damage.
pub(crate) struct Both<'a> {
    pub(crate) simulated: &'a mut dyn Tables,
    pub(crate) real: &'a mut dyn Tables,
}

impl Both<'_> {
    fn ask<T: PartialEq + Debug>(
        &mut self,
        ask: impl Fn(&mut dyn Tables) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let (simulated, real) = (ask(self.simulated)?, ask(self.real)?);
        if simulated == real {
            return Ok(simulated);
        }
        Err(StoreError::Damaged(format!("SQLite answers {real:?}, and not {simulated:?}")))
    }
}

impl Tables for Both<'_> {
    fn reading(&mut self) -> Result<Reading, StoreError> {
        self.ask(|tables| Ok(tables.reading()?.last)).and(self.simulated.reading())
    }

    fn has_event(&mut self, event: &Head) -> Result<bool, StoreError> {
        self.ask(|tables| tables.has_event(event))
    }

    fn is_alive(&mut self, owner: &Owner) -> Result<bool, StoreError> {
        self.simulated.is_alive(owner)
    }

    fn lock(&mut self, scope: Digest) -> Result<(), StoreError> {
        self.ask(|tables| tables.lock(scope))
    }

    fn head(&mut self) -> Result<Head, StoreError> {
        self.ask(|tables| tables.head())
    }

    fn append(&mut self, event: EventRow) -> Result<(), StoreError> {
        self.ask(|tables| tables.append(event.clone()))
    }

    fn events(&mut self, query: &EventQuery<'_>, limit: usize) -> Result<Vec<EventRow>, StoreError> {
        self.ask(|tables| tables.events(query, limit))
    }

    fn drop_payloads(&mut self, subject: &str) -> Result<(), StoreError> {
        self.ask(|tables| tables.drop_payloads(subject))
    }

    fn actions(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<ActionRow>, StoreError> {
        self.ask(|tables| tables.actions(query, limit))
    }

    fn put_action(&mut self, row: ActionRow, new: bool) -> Result<(), StoreError> {
        self.ask(|tables| tables.put_action(row.clone(), new))
    }

    fn items(&mut self, from: &str, to: &str, limit: usize) -> Result<Vec<(String, String)>, StoreError> {
        self.ask(|tables| tables.items(from, to, limit))
    }

    fn item(&mut self, key: &str) -> Result<Option<String>, StoreError> {
        self.ask(|tables| tables.item(key))
    }

    fn put_item(&mut self, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        self.ask(|tables| tables.put_item(key, value))
    }
}
