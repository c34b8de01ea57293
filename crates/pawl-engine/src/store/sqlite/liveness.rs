//! Which processes are alive. Each holds an OS lock on a file of its own, which ends with it however it ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use pawl_core::Owner;

use super::connect::beside;
use crate::home;
use crate::store::StoreError;

pub(super) const SUFFIX: &str = "-owners";

pub(super) struct Liveness {
    owner: Owner,
    /// `None` for a store in memory, which no other process sees.
    folder: Option<PathBuf>,
    held: Mutex<Option<File>>,
}

impl Liveness {
    pub(super) fn new(store: Option<&Path>, owner: Owner) -> Self {
        Self { owner, folder: store.map(|path| beside(path, SUFFIX)), held: Mutex::new(None) }
    }

    pub(super) fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Takes this process's lock, once. It is called under the database's write lock, so no other process sweeps the
    /// new file away before it is locked, and no action names this owner before then.
    pub(super) fn begin(&self) -> Result<(), StoreError> {
        let mut held = self.held.lock();
        let (Some(folder), None) = (&self.folder, &*held) else { return Ok(()) };
        let take = || {
            home::make_folder(folder)?;
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if !is_locked(&path)? {
                    _ = fs::remove_file(path);
                }
            }
            let file = File::create(folder.join(&self.owner.0))?;
            file.lock().and_then(|()| file.set_len(1)).map(|()| file)
        };
        *held = Some(take().map_err(|error| unavailable(folder, &error))?);
        Ok(())
    }

    /// Whether a process of the first release is alive that has written to the store. Only their files are empty. It is
    /// called under the database's write lock.
    pub(super) fn has_older_owner(&self) -> Result<bool, StoreError> {
        let Some(folder) = self.folder.as_ref().filter(|folder| folder.exists()) else { return Ok(false) };
        let look = || {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if path.metadata().is_ok_and(|file| file.len() == 0) && is_locked(&path)? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        look().map_err(|error| unavailable(folder, &error))
    }

    pub(super) fn is_alive(&self, owner: &Owner) -> Result<bool, StoreError> {
        match &self.folder {
            Some(folder) if *owner != self.owner => {
                is_locked(&folder.join(&owner.0)).map_err(|error| unavailable(folder, &error))
            }
            _ => Ok(*owner == self.owner),
        }
    }

    pub(super) fn end(&self) {
        if let (Some(folder), Some(_)) = (&self.folder, self.held.lock().take()) {
            _ = fs::remove_file(folder.join(&self.owner.0));
        }
    }
}

impl Drop for Liveness {
    fn drop(&mut self) {
        self.end();
    }
}

/// The test is a shared lock, so that two processes that ask at once do not take each other for the owner.
fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    }
}

fn unavailable(folder: &Path, error: &io::Error) -> StoreError {
    StoreError::Unavailable(format!("the locks in {} cannot be used: {error}. Check that folder", folder.display()))
}
