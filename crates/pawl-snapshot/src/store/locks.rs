//! Keeps collections from dropping what other threads and processes are using. The system frees a dead process's locks.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use pawl_limits::snapshot::ABANDONED_LEASE_AGE_MIN;

use super::{LEASES, Store, random};
use crate::Reference;
use crate::error::{At, Error, if_found};

/// Shared by those who add objects, and held alone by whoever drops some.
const OBJECTS: &str = "objects.lock";
/// Passed on the way to `OBJECTS`, so that a stream of snapshots cannot keep a collection waiting for ever.
const QUEUE: &str = "queue.lock";
/// Held by the one collection.
const COLLECTOR: &str = "collector.lock";
/// Held by it too. Others only test this one, so that a test is never mistaken for a collection.
const COLLECTING: &str = "collecting.lock";
const INDEX_CREATION: &str = "index.lock";

/// Ends a lease's file once its holder has let it go.
const RELEASED: &str = "\n";

pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that was just forked has the file open too.
        _ = self.0.unlock();
    }
}

impl Store {
    fn lock(&self, name: &str, take: fn(&File) -> io::Result<()>) -> Result<Lock, Error> {
        let path = self.path(name);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path).at(&path)?;
        loop {
            match take(&file) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                taken => return taken.map(|()| Lock(file)).at(&path),
            }
        }
    }

    pub(super) fn lock_to_add(&self) -> Result<Lock, Error> {
        let _queue = self.lock(QUEUE, File::lock)?;
        self.lock(OBJECTS, File::lock_shared)
    }

    pub(super) fn lock_to_drop(&self) -> Result<Lock, Error> {
        let _queue = self.lock(QUEUE, File::lock)?;
        self.lock(OBJECTS, File::lock)
    }

    pub(super) fn lock_to_create_index(&self) -> Result<Lock, Error> {
        self.lock(INDEX_CREATION, File::lock)
    }

    /// `None` if another collection is under way.
    pub(super) fn lock_to_collect(&self) -> Result<Option<[Lock; 2]>, Error> {
        match self.lock(COLLECTOR, |file| Ok(file.try_lock()?)) {
            Err(Error::Io { error, .. }) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            collector => Ok(Some([collector?, self.lock(COLLECTING, File::lock)?])),
        }
    }

    /// Removes the leases that are over. Whatever their holders committed is in the journal by now.
    pub(super) fn remove_ended_leases(&self) -> Result<(), Error> {
        for path in self.list(LEASES)?.iter().map(fs::DirEntry::path) {
            let remove = || {
                let file = File::open(&path)?;
                match file.try_lock_shared() {
                    Err(TryLockError::WouldBlock) => return Ok(()),
                    locked => locked?,
                }
                let is_old = file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_LEASE_AGE_MIN);
                if is_old || fs::read(&path)?.ends_with(RELEASED.as_bytes()) { fs::remove_file(&path) } else { Ok(()) }
            };
            if_found(remove()).at(&path)?;
        }
        Ok(())
    }

    /// The snapshots that processes hold, whether or not the journal knows of them.
    pub fn leased(&self) -> Result<Vec<Reference>, Error> {
        let mut references = Vec::new();
        for path in self.list(LEASES)?.iter().map(fs::DirEntry::path) {
            let text = if_found(fs::read(&path)).at(&path)?.unwrap_or_default();
            references.extend(String::from_utf8_lossy(&text).trim().parse::<Reference>());
        }
        Ok(references)
    }
}

/// A locked file that names a snapshot which the journal may not know of yet.
pub(crate) struct Lease {
    store: Store,
    path: PathBuf,
    lock: Lock,
}

impl Lease {
    pub(super) fn new(store: &Store) -> Result<Self, Error> {
        let folder = store.path(LEASES);
        let path = folder.join(format!("{:016x}", random().at(&folder)?));
        let lease = Self { store: store.clone(), lock: Lock(File::create_new(&path).at(&path)?), path };
        // Windows would let nobody read a file that is locked.
        if cfg!(unix) {
            lease.lock.0.lock().at(&lease.path)?;
        }
        Ok(lease)
    }

    /// When it was made, by the file system's clock.
    pub(super) fn made(&self) -> Result<SystemTime, Error> {
        self.lock.0.metadata().and_then(|metadata| metadata.modified()).at(&self.path)
    }

    pub(super) fn cover(&self, reference: Reference) -> Result<(), Error> {
        (&self.lock.0).write_all(reference.to_string().as_bytes()).at(&self.path)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A collection that is under way may have read the journal before the commit, so it must still find the lease.
        _ = match self.store.lock(COLLECTING, |file| Ok(file.try_lock_shared()?)) {
            Ok(_no_collection) => fs::remove_file(&self.path),
            Err(_) => (&self.lock.0).write_all(RELEASED.as_bytes()),
        };
    }
}
