//! A SQLite database of where each object is, which also holds the status cache.
//!
//! A snapshot's commit to it is not synced. A power cut may lose the commit, and the pack is then indexed again.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use pawl_limits::snapshot::{INDEX_BUSY_WAIT, INDEX_LOG_BYTES_MAX, ROWS_PER_DELETION_MAX};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, Transaction, TransactionBehavior, params};

use super::Store;
use super::pack::{Location, Pack, PackId};
use crate::Error;
use crate::codec::Id;

const SCHEMA: &str = "
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE objects (id BLOB PRIMARY KEY, pack INTEGER, offset INTEGER, length INTEGER) WITHOUT ROWID;
    CREATE TABLE packs (id INTEGER PRIMARY KEY, end INTEGER);
    CREATE TABLE statuses (id BLOB PRIMARY KEY, generation INTEGER, record BLOB);
    CREATE TABLE generation AS SELECT 0 AS number;
    PRAGMA user_version = 1;
    COMMIT";

pub(super) struct Index {
    connection: Connection,
    path: PathBuf,
    log: PathBuf,
}

impl Index {
    pub(super) fn open(store: &Store) -> Result<Self, Error> {
        let path = store.path("index");
        let connection = Connection::open(&path).map_err(|error| explain(path.clone(), error))?;
        let index = Self { connection, path, log: store.path("index-wal") };
        index.run(|connection| {
            connection.busy_timeout(INDEX_BUSY_WAIT)?;
            // Closing would otherwise cost each snapshot two more syncs.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON; PRAGMA wal_autocheckpoint = 0;
                 PRAGMA temp_store = MEMORY",
            )
        })?;
        let is_new = || index.number("PRAGMA user_version").map(|version| version == 0);
        if is_new()? {
            let _alone = store.lock_to_create_index()?;
            if is_new()? {
                index.run(|connection| connection.execute_batch(SCHEMA))?;
            }
        }
        Ok(index)
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&self.connection).map_err(|error| explain(self.path.clone(), error))
    }

    fn number(&self, query: &str) -> Result<i64, Error> {
        self.run(|connection| connection.query_row(query, [], |row| row.get(0)))
    }

    fn write(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<(), Error> {
        self.run(|connection| {
            if !connection.is_autocommit() {
                connection.execute_batch("COMMIT")?;
            }
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            work(&transaction)?;
            transaction.commit()
        })?;
        if self.log.metadata().is_ok_and(|log| log.len() > INDEX_LOG_BYTES_MAX) {
            self.empty_log();
        }
        Ok(())
    }

    /// Does nothing while others are reading. A later writer tries again.
    pub(super) fn empty_log(&self) {
        _ = self.connection.busy_timeout(Duration::ZERO);
        _ = self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        _ = self.connection.busy_timeout(INDEX_BUSY_WAIT);
    }

    /// Makes lookups cheaper, until the next write.
    pub(super) fn begin_reading(&self) -> Result<(), Error> {
        self.run(|connection| connection.execute_batch("BEGIN"))
    }

    /// Whether later commits, and all before them, must survive a power cut.
    pub(super) fn set_durable(&self, is_durable: bool) -> Result<(), Error> {
        let level = if is_durable { "FULL" } else { "NORMAL" };
        self.run(|connection| connection.execute_batch(&format!("PRAGMA synchronous = {level}; PRAGMA fullfsync = ON")))
    }

    /// It rises whenever objects are dropped.
    pub(super) fn generation(&self) -> Result<i64, Error> {
        self.number("SELECT number FROM generation")
    }

    pub(super) fn find(&self, id: &Id) -> Result<Option<Location>, Error> {
        let query = "SELECT pack, offset, length FROM objects WHERE id = ?";
        self.run(|connection| connection.prepare_cached(query)?.query_row([id], location).optional())
    }

    /// In the order of their ids.
    pub(super) fn each_object(&self, mut each: impl FnMut(Id, Location)) -> Result<(), Error> {
        self.run(|connection| {
            let mut query = connection.prepare("SELECT pack, offset, length, id FROM objects ORDER BY id")?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                each(row.get(3)?, location(row)?);
            }
            Ok(())
        })
    }

    /// Where the pack's last object ends.
    pub(super) fn pack_end(&self, pack: PackId) -> Result<Option<u64>, Error> {
        let query = "SELECT end FROM packs WHERE id = ?";
        self.run(|connection| connection.prepare_cached(query)?.query_row([pack], |row| size(row, 0)).optional())
    }

    pub(super) fn pack_ends(&self) -> Result<HashMap<PackId, u64>, Error> {
        let query = "SELECT id, end FROM packs";
        self.run(|connection| {
            connection.prepare(query)?.query_map([], |row| Ok((row.get(0)?, size(row, 1)?)))?.collect()
        })
    }

    /// A record of the status cache, and the generation in which its contents were last seen to be stored.
    pub(super) fn status(&self, id: &Id) -> Result<Option<(i64, Vec<u8>)>, Error> {
        let query = "SELECT generation, record FROM statuses WHERE id = ?";
        self.run(|connection| {
            connection.prepare_cached(query)?.query_row([id], |row| Ok((row.get(0)?, row.get(1)?))).optional()
        })
    }

    pub(super) fn add(&self, pack: Option<Pack>, statuses: &[(Id, i64, Vec<u8>)]) -> Result<(), Error> {
        self.write(|connection| {
            if let Some(Pack { id, end, mut objects }) = pack {
                connection.execute("REPLACE INTO packs VALUES (?, ?)", [id, end.cast_signed()])?;
                objects.sort_unstable_by_key(|(id, _)| *id);
                let mut insert = connection.prepare("REPLACE INTO objects VALUES (?, ?, ?, ?)")?;
                for (id, at) in objects {
                    insert.execute(params![id, at.pack, at.offset.cast_signed(), at.length])?;
                }
            }
            let mut insert = connection.prepare("REPLACE INTO statuses VALUES (?, ?, ?)")?;
            statuses
                .iter()
                .try_for_each(|(id, generation, record)| insert.execute(params![id, generation, record]).map(drop))
        })
    }

    /// Indexes the whole packs that it does not know, and gives the unfinished ones. The caller holds a lock on objects.
    pub(super) fn catch_up(&self, store: &Store) -> Result<Vec<PackId>, Error> {
        // In this order, since a pack's file is removed before its row.
        let (listed, known, mut unfinished) = (store.pack_ids()?, self.pack_ends()?, Vec::new());
        for id in listed.into_iter().filter(|id| !known.contains_key(id)) {
            match store.read_pack(id)? {
                None => unfinished.push(id),
                pack => self.add(pack, &[])?,
            }
        }
        Ok(unfinished)
    }

    /// Forgets objects, durably. The caller holds the lock to drop them.
    pub(super) fn remove_objects(&self, ids: &[Id]) -> Result<(), Error> {
        let next_generation =
            || self.write(|connection| connection.execute_batch("UPDATE generation SET number = number + 1"));
        if ids.is_empty() {
            return Ok(());
        }
        next_generation()?;
        self.delete("DELETE FROM objects WHERE id = ?", ids)?;
        self.set_durable(true)?;
        next_generation()?;
        self.set_durable(false)
    }

    pub(super) fn remove_packs(&self, packs: &[PackId]) -> Result<(), Error> {
        self.delete("DELETE FROM packs WHERE id = ?", packs)
    }

    pub(super) fn remove_statuses_before(&self, generation: i64) -> Result<(), Error> {
        let query = "SELECT rowid FROM statuses WHERE generation < ?";
        let rows: Vec<i64> =
            self.run(|connection| connection.prepare(query)?.query_map([generation], |row| row.get(0))?.collect())?;
        self.delete("DELETE FROM statuses WHERE rowid = ?", &rows)
    }

    pub(super) fn erase_statuses(&self) -> Result<(), Error> {
        let is_busy = self.run(|connection| {
            connection.execute_batch("DELETE FROM statuses; VACUUM")?;
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
        })?;
        let error = io::Error::other("another process keeps its log in use. Try again when that ends");
        if is_busy { Err(Error::Io { path: self.path.clone(), error }) } else { Ok(()) }
    }

    /// In small steps, so that the log needs little room.
    fn delete(&self, statement: &str, keys: &[impl rusqlite::ToSql]) -> Result<(), Error> {
        keys.chunks(ROWS_PER_DELETION_MAX).try_for_each(|keys| {
            self.write(|connection| {
                let mut delete = connection.prepare_cached(statement)?;
                keys.iter().try_for_each(|key| delete.execute([key]).map(drop))
            })
        })
    }
}

fn size(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn location(row: &Row<'_>) -> rusqlite::Result<Location> {
    Ok(Location { pack: row.get(0)?, offset: size(row, 1)?, length: row.get(2)? })
}

/// Never `Damaged`, which would tell a collection that objects are lost.
fn explain(path: PathBuf, error: rusqlite::Error) -> Error {
    let error = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => io::ErrorKind::StorageFull.into(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            io::Error::other("it is damaged. Remove this file, and it will be made again from the packs")
        }
        _ => io::Error::other(error),
    };
    Error::Io { path, error }
}
