//! The store in one SQLite file, shared by every process on a machine.
//!
//! A commit that somebody waits for only adds to the `tail`, and each connection holds the tail's rows in memory, as
//! `recent`. The indexed `tables` catch up many commits at a time. A `transaction` reads the two as one.

mod connect;
#[cfg(test)]
mod differential;
mod link;
mod liveness;
mod log_sync;
mod recent;
mod tables;
mod tail;
mod transaction;
mod worker;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use pawl_core::Owner;
use pawl_core::limits::POLL_INTERVAL;
use tokio::sync::Notify;

use self::connect::Database;
use self::link::Link;
use self::liveness::Liveness;
use self::tables::{Begin, Sql};
use self::tail::Tail;
use self::transaction::{Transaction, WriteTo};
use self::worker::Worker;
use super::{Access, Job, Store, StoreError};

pub(crate) struct Sqlite {
    liveness: Arc<Liveness>,
    writer: Worker,
    /// Long reads run on a connection of their own, where they delay no change. A store in memory has only one.
    reader: Option<Worker>,
    committed: Arc<Notify>,
}

impl Sqlite {
    /// Opens the file, or a database in memory, making it if need be. `is_brief` is for one that a new process opens for
    /// every action.
    pub(crate) fn open(path: Option<&Path>, owner: Owner, is_brief: bool) -> Result<Self, StoreError> {
        let database = Database::open(path)?;
        let reading = path.map(|_| database.reopen()).transpose()?;
        reading.iter().chain([&database]).filter(|_| is_brief).try_for_each(Database::keep_short_log)?;
        let liveness = Arc::new(Liveness::new(database.path(), owner));
        let committed = Arc::new(Notify::new());
        let start = |database| Worker::start(Link::new(database, liveness.clone(), is_brief), committed.clone());
        Ok(Self { writer: start(database)?, reader: reading.map(start).transpose()?, liveness, committed })
    }

    pub(crate) fn scrub(path: &Path) -> Result<(), StoreError> {
        let mut database = Database::open(Some(path))?;
        if !database.is_outdated() {
            let nobody = Liveness::new(None, Owner::NONE);
            let sql = Sql::begin(&mut database, &nobody, Begin::Write)?;
            Transaction::new(sql, Tail::default(), WriteTo::Tables)?.commit()?;
        }
        let connection = &database.connection;
        let checkpoint = |()| connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        match connection.execute_batch("VACUUM").and_then(checkpoint).map_err(|error| database.explain(error))? {
            false => Ok(()),
            true => {
                Err(StoreError::Unavailable("a reader keeps the journal's log in use. Try again when it ends".into()))
            }
        }
    }

    /// Whether there is a file, and something in it.
    pub(crate) fn exists(path: &Path) -> bool {
        path.metadata().map_or_else(|error| error.kind() != std::io::ErrorKind::NotFound, |found| found.len() > 0)
    }

    /// Whether a store at `path` has ever been written, as far as what lies beside it shows.
    pub(crate) fn was_used(path: &Path) -> bool {
        connect::beside(path, liveness::SUFFIX).exists()
    }

    /// Removes what is left of a store that is gone. A process that still has it open must share nothing with the next.
    pub(crate) fn clear_remains(path: &Path) {
        if !Self::exists(path) {
            let path = path.canonicalize().unwrap_or(path.to_owned());
            Self::files(&path).into_iter().for_each(|file| _ = std::fs::remove_file(file));
        }
    }

    /// The files that make up the store at `path`.
    pub(crate) fn files(path: &Path) -> [std::path::PathBuf; 5] {
        ["", "-wal", "-shm", "-journal", liveness::SUFFIX].map(|suffix| connect::beside(path, suffix))
    }
}

#[async_trait]
impl Store for Sqlite {
    fn owner(&self) -> Owner {
        self.liveness.owner().clone()
    }

    fn submit(&self, job: Box<dyn Job>) {
        self.reader.as_ref().filter(|_| job.access() == Access::Read).unwrap_or(&self.writer).submit(job);
    }

    fn submit_alone(&self, job: Box<dyn Job>) {
        self.writer.submit_alone(job);
    }

    async fn changed(&self) {
        _ = tokio::time::timeout(POLL_INTERVAL, self.committed.notified()).await;
    }

    async fn close(&self) {
        if let Some(reader) = &self.reader {
            reader.stop().await;
        }
        self.writer.stop().await;
        self.liveness.end();
    }
}
