//! Opens a database, makes or upgrades its tables once, and refuses what this release cannot read.

use std::cell::Cell;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pawl_core::limits::{START_FREE_BYTES_MIN, STORE_BUSY_WAIT};
use pawl_limits::coding::KEPT_LOG_BYTES_MAX;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::liveness::Liveness;
use crate::home;
use crate::kill::kill_point;
use crate::store::{FORMAT_VERSION, StoreError, check_format};

/// "PAWL", which tells a journal from any other SQLite file.
const APPLICATION_ID: i64 = 0x5041_574c;
const PAGE_BYTES: u64 = 2048;
const LOG_PADDING_BYTES: u64 = 256 << 10;

pub(super) struct Database {
    pub(super) connection: Connection,
    path: Option<PathBuf>,
    /// It had an older format when that was last looked at.
    outdated: Cell<bool>,
    /// The files that hold its commits, and what each was when it was opened.
    files: Vec<(PathBuf, FileId)>,
    /// The size of the write-ahead log when the files were last checked.
    log_bytes: Cell<u64>,
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Database {
    pub(super) fn open(path: Option<&Path>) -> Result<Self, StoreError> {
        let cannot = |path: &Path, error: std::io::Error| {
            StoreError::Unavailable(format!("the journal {} cannot be opened: {error}", path.display()))
        };
        let path = path.map(|path| make_file(path).map_err(|error| cannot(path, error))).transpose()?;
        let mut database = Self::connect(path)?;
        // Two processes that switch a new file to WAL at once are refused without waiting.
        let patience = Instant::now() + STORE_BUSY_WAIT;
        loop {
            match database.prepare() {
                Err(error) if is_busy(&error) && Instant::now() < patience => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                prepared => break prepared.map_err(|error| database.explain(error))??,
            }
        }
        let files = database.path.iter().flat_map(|path| [path.clone(), beside(path, "-wal")]);
        database.files = files.filter_map(|path| identify(&path).ok().map(|(id, _)| (path, id))).collect();
        Ok(database)
    }

    /// SQLite goes on writing to a file that was deleted, where no other process would ever see it.
    pub(super) fn check_files(&self) -> Result<(), StoreError> {
        for (path, opened) in &self.files {
            let what = match identify(path) {
                Ok((id, _)) if id != *opened => "was replaced",
                Ok((_, 0)) if self.path() == Some(path) => "was emptied",
                Ok((_, bytes)) => {
                    // The log is the last of the files.
                    self.log_bytes.set(bytes);
                    continue;
                }
                Err(_) => "was deleted or moved",
            };
            return Err(StoreError::lost(format_args!("the journal's file {} {what}", path.display())));
        }
        Ok(())
    }

    /// On a full disk the log may still have room for an intent, and then none for its outcome.
    pub(super) fn check_room(&self) -> Result<(), StoreError> {
        match self.path().and_then(free_bytes) {
            Some(free) if free < START_FREE_BYTES_MIN => Err(StoreError::Unavailable(format!(
                "{} has no room for a change: the disk is full. Free at least {} MiB, and try again",
                name(self.path()),
                START_FREE_BYTES_MIN >> 20
            ))),
            _ => Ok(()),
        }
    }

    /// Pads the log with zeros once commits have outgrown it. A sync that must also record a file's new size takes
    /// nearly twice as long. SQLite reads no further than the last valid frame, and writes over what follows.
    ///
    /// The caller holds the write lock. If this fails, the log grows as it would have.
    pub(super) fn pad_log(&self) {
        let bytes = self.log_bytes.get();
        if let Some(path) =
            self.path().filter(|_| bytes > LOG_PADDING_BYTES / 4 && !bytes.is_multiple_of(LOG_PADDING_BYTES))
        {
            _ = File::options().append(true).open(beside(path, "-wal")).and_then(|mut log| {
                let end = log.seek(SeekFrom::End(0))?;
                log.write_all(&vec![0; (end.next_multiple_of(LOG_PADDING_BYTES) - end) as usize])
            });
        }
    }

    /// Leaves the log for the next process to go on with, while it is short. Folding it in and starting another takes
    /// three syncs. A new journal is folded in once, so that its file always holds its tables.
    pub(super) fn keep_short_log(&self) -> Result<(), StoreError> {
        let bytes = |suffix| self.path().and_then(|path| identify(&beside(path, suffix)).ok()).map_or(0, |it| it.1);
        let is_kept = bytes("") > PAGE_BYTES && bytes("-wal") < KEPT_LOG_BYTES_MAX;
        let set = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_kept);
        set.map(drop).map_err(|error| self.explain(error))
    }

    pub(super) fn reopen(&self) -> Result<Self, StoreError> {
        Ok(Self { outdated: self.outdated.clone(), ..Self::connect(self.path.clone())? })
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn connect(path: Option<PathBuf>) -> Result<Self, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connect = || {
            let file = path.as_deref().unwrap_or(Path::new(":memory:"));
            let mut connection = Connection::open_with_flags_and_vfs(file, flags, super::log_sync::vfs())?;
            connection.busy_handler(Some(wait_while_busy))?;
            connection.set_prepared_statement_cache_capacity(64);
            Ok(connection)
        };
        Ok(Self {
            connection: connect().map_err(|error| explain(path.as_deref(), error))?,
            path,
            outdated: false.into(),
            files: Vec::new(),
            log_bytes: 0.into(),
        })
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.outdated.get()
    }

    /// Comes first in each transaction, since any process may have upgraded the file, also one of a later release.
    pub(super) fn look_for_upgrade(&self) -> Result<(), StoreError> {
        let read = || self.connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0));
        let version = read().map_err(|error| self.explain(error))?;
        if self.is_outdated() || version > i64::from(FORMAT_VERSION) {
            check_format(version).map_err(|why| StoreError::Unavailable(format!("{} {why}", name(self.path()))))?;
            self.outdated.set(version < i64::from(FORMAT_VERSION));
        }
        Ok(())
    }

    /// Brings an older format up to date, as a part of the writing transaction that is open. That may be rolled back,
    /// so only the next one can tell that the upgrade is done.
    pub(super) fn upgrade(&self, liveness: &Liveness) -> Result<(), StoreError> {
        if !self.is_outdated() {
            return Ok(());
        } else if liveness.has_older_owner()? {
            return Err(StoreError::Unavailable(format!(
                "{} is in use by an older Pawl, and this one must upgrade it before it writes. Stop that process, such as \
                 an MCP client's `pawl mcp` or a `pawl serve`, and try again",
                name(self.path())
            )));
        }
        let upgrade = concat!(include_str!("tail.sql"), include_str!("upgrade.sql"));
        self.connection.execute_batch(upgrade).map_err(|error| self.explain(error))?;
        kill_point("upgraded");
        Ok(())
    }

    /// The outer error is SQLite's; the inner one refuses the file, which is left as it was.
    fn prepare(&self) -> rusqlite::Result<Result<(), StoreError>> {
        let connection = &self.connection;
        let identify = || {
            let sql = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
            connection
                .query_row(sql, [], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?, row.get::<_, i64>(2)?)))
        };
        if identify()? == (0, 0, 0) {
            // A commit writes each page that it touches whole, so small pages make it cheaper.
            connection.execute_batch(&format!(
                "PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
            ))?;
            let transaction =
                rusqlite::Transaction::new_unchecked(connection, rusqlite::TransactionBehavior::Immediate)?;
            if identify()? == (0, 0, 0) {
                transaction.execute_batch(concat!(include_str!("schema.sql"), include_str!("tail.sql")))?;
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
            }
            transaction.commit()?;
        }
        let name = name(self.path());
        let refuse = |why: String| Ok(Err(StoreError::Unavailable(why)));
        match identify()? {
            (APPLICATION_ID, version, _) => match check_format(version) {
                Ok(()) => self.outdated.set(version < i64::from(FORMAT_VERSION)),
                Err(why) => return refuse(format!("{name} {why}")),
            },
            _ => return refuse(format!("{name} is another program's database. Point `store` at another file")),
        }
        let upgraded = "SELECT count(*) FROM sqlite_schema WHERE name = 'format_1_events'";
        if self.outdated.get() || connection.query_row(upgraded, [], |row| row.get(0))? {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        }
        // `fullfsync` matters on macOS, where a plain sync stops at the drive's cache. Pruned payloads are overwritten.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432",
        )?;
        Ok(Ok(()))
    }

    pub(super) fn wait_for_locks(&mut self, wait: bool) -> Result<(), StoreError> {
        self.connection.busy_handler(wait.then_some(wait_while_busy)).map_err(|error| self.explain(error))
    }

    pub(super) fn explain(&self, error: rusqlite::Error) -> StoreError {
        explain(self.path(), error)
    }
}

type FileId = (u64, u64);

/// Which file is at `path`, and its size. It asks for no times, since Linux then updates the inode at each commit.
#[cfg(target_os = "linux")]
fn identify(path: &Path) -> std::io::Result<(FileId, u64)> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
    match statx(CWD, path, AtFlags::empty(), StatxFlags::INO | StatxFlags::SIZE) {
        Err(rustix::io::Errno::NOSYS) => identify_by_metadata(path),
        found => Ok(found.map(|it| ((makedev(it.stx_dev_major, it.stx_dev_minor), it.stx_ino), it.stx_size))?),
    }
}

#[cfg(not(target_os = "linux"))]
use identify_by_metadata as identify;

fn identify_by_metadata(path: &Path) -> std::io::Result<(FileId, u64)> {
    let found = path.metadata()?;
    #[cfg(unix)]
    let id = (std::os::unix::fs::MetadataExt::dev(&found), std::os::unix::fs::MetadataExt::ino(&found));
    // Windows lets nobody replace a database that is open.
    #[cfg(not(unix))]
    let id = (0, 0);
    Ok((id, found.len()))
}

/// What this process may still write to the disk that holds `path`. Some file systems give no sizes.
fn free_bytes(path: &Path) -> Option<u64> {
    cfg_select! {
        unix => {
            let disk = rustix::fs::statvfs(path).ok().filter(|disk| disk.f_blocks > 0)?;
            let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
            Some(blocks.saturating_mul(disk.f_frsize))
        }
        _ => {
            _ = path;
            None
        }
    }
}

/// Makes the file private before SQLite, whose other files copy its mode, can make it otherwise.
fn make_file(path: &Path) -> std::io::Result<PathBuf> {
    // Closing any descriptor of a database drops this process's locks on it, so one that exists is never opened here.
    if !path.try_exists()? {
        let folder = path.parent().unwrap_or(Path::new("."));
        home::make_folder(folder)?;
        home::write_once(path, b"")?;
    }
    path.canonicalize()
}

/// SQLite's own waits grow to 100 ms, which would starve a process among busy ones.
fn wait_while_busy(tries: i32) -> bool {
    const STEP: Duration = Duration::from_millis(1);
    std::thread::sleep(if tries < 10 { STEP / 10 } else { STEP });
    STEP * tries.unsigned_abs() < STORE_BUSY_WAIT
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn name(path: Option<&Path>) -> String {
    path.map_or("the journal".to_owned(), |path| format!("the journal {}", path.display()))
}

fn explain(path: Option<&Path>, error: rusqlite::Error) -> StoreError {
    let advice = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "is locked by another program. Close that program, and try again"
        }
        Some(ErrorCode::DiskFull) => "cannot grow, because the disk is full. Free some space, and try again",
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
            "cannot be opened for writing. Check the permissions of the file and its folder"
        }
        Some(ErrorCode::SystemIoFailure) => "could not be read or written. Check the disk and its free space",
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => "is damaged. Restore it from a backup",
        _ => return StoreError::Damaged(error.to_string()),
    };
    StoreError::Unavailable(format!("{} {advice} ({error})", name(path)))
}
