//! Keeps actions on the same files, `before` read or `lock` from running at once in any process on this machine.
//!
//! Names are hashed into a fixed number of lock files. A clash costs a wait, and never an error.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use pawl_core::limits::{LOCKED_PATHS_MAX, POLL_INTERVAL};
use pawl_core::{Digest, Reason, Refusal};
use tokio::time::Instant;

use crate::home::Home;
use crate::tools::{PlannedCall, Tool, fold};

const BUCKETS: u16 = 1024;

/// Lock files by name, each with whether it is needed alone.
#[derive(Default)]
pub(crate) struct LockSet(BTreeMap<String, bool>);

/// Locks that end when this is dropped, or with the process.
#[derive(Default)]
pub(crate) struct Locks(Vec<File>);

fn bucket(kind: &str, name: &[u8]) -> String {
    let digest = Digest::of(&[name]).0;
    format!("{kind}-{:03x}", u16::from_be_bytes([digest[0], digest[1]]) % BUCKETS)
}

impl LockSet {
    /// The tool's `lock`, if it has one. Always taken before [`LockSet::calls`].
    pub(crate) fn named(tool: &Tool) -> Option<Self> {
        let name = format!("{} {}", tool.source.settings().label, tool.policy.lock.as_ref()?);
        Some(Self([(bucket("named", name.as_bytes()), true)].into()))
    }

    /// Always taken before [`LockSet::paths`].
    pub(crate) fn calls(calls: impl IntoIterator<Item = PlannedCall>) -> Self {
        let name = |call: PlannedCall| bucket("call", (call.call + &call.args.to_json().canonical()).as_bytes());
        Self(calls.into_iter().map(|call| (name(call), true)).collect())
    }

    /// Adds `more`, and gives the part of it that is new.
    pub(crate) fn add(&mut self, mut more: Self) -> Self {
        more.0.retain(|name, _| !self.0.contains_key(name));
        self.0.extend(more.0.clone());
        more
    }

    /// Held while the project's changes are shared out among actions. Always taken first.
    pub(crate) fn project() -> Self {
        Self([("project".to_owned(), true)].into())
    }

    /// Each path alone and its folders shared, so that two sets of paths clash exactly when they overlap.
    pub(crate) fn paths(paths: &[PathBuf]) -> Self {
        let mut wanted = BTreeMap::new();
        for path in paths {
            let skipped = if paths.len() > LOCKED_PATHS_MAX { path.ancestors().count() - 1 } else { 0 };
            for (depth, place) in path.ancestors().skip(skipped).enumerate() {
                // Some file systems and servers ignore case and Unicode form.
                *wanted.entry(bucket("path", fold(&place.to_string_lossy()).as_bytes())).or_default() |= depth == 0;
            }
        }
        Self(wanted)
    }

    fn try_take(&self, home: &Home) -> io::Result<Option<Vec<File>>> {
        if self.0.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let (folder, mut files) = (home.folder("locks")?, Vec::new());
        for (name, alone) in &self.0 {
            let file = File::options().create(true).append(true).read(true).open(folder.join(name))?;
            match if *alone { file.try_lock() } else { file.try_lock_shared() } {
                Ok(()) => files.push(file),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(Some(files))
    }
}

impl Locks {
    pub(crate) fn keep(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Adds all that is wanted, or none of it.
    pub(crate) async fn take(&mut self, home: &Home, wanted: &LockSet, patience: Duration) -> Result<(), Refusal> {
        let (give_up, mut pause) = (Instant::now() + patience, Duration::from_millis(1));
        loop {
            let taken = wanted.try_take(home).map_err(|error| {
                Refusal::new(
                    Reason::JournalUnavailable,
                    format!("The locks in {} cannot be used: {error}.", home.path.display()),
                )
            })?;
            if let Some(files) = taken {
                self.0.extend(files);
                return Ok(());
            } else if Instant::now() >= give_up {
                return Err(Refusal::new(Reason::Busy, "Another action is still changing the same thing. Try again."));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(POLL_INTERVAL);
        }
    }
}
