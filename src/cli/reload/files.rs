//! Tells that a file has been saved.
//!
//! It asks for each file's status by path, so a save by rename, a link that is turned and a network disk all count.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use pawl_core::Time;

/// Some files as they were at one moment.
#[derive(Clone, PartialEq)]
pub(super) struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    bytes: u64,
    identity: u64,
    changed: Time,
}

impl Stamp {
    /// A program can set a file's time of modification, but not the time at which its status changed.
    #[cfg(unix)]
    fn of(status: Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let changed = Time(status.ctime().saturating_mul(1_000_000).saturating_add(status.ctime_nsec() / 1000));
        Self { bytes: status.len(), identity: status.ino() ^ modified(&status).0.cast_unsigned(), changed }
    }

    #[cfg(not(unix))]
    fn of(status: Metadata) -> Self {
        Self { bytes: status.len(), identity: 0, changed: modified(&status) }
    }
}

fn modified(status: &Metadata) -> Time {
    Time(0) + status.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default()
}

impl Stamps {
    pub(super) fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(files.into_iter().map(|file| (file.clone(), file.metadata().ok().map(Stamp::of))).collect())
    }

    /// The same files as they are now.
    pub(super) fn again(&self) -> Self {
        Self::of(self.0.iter().map(|(file, _)| file.clone()))
    }

    /// The stamps of `files`, taking those that it has as they were.
    pub(super) fn for_files(&self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        let known = |fresh: (PathBuf, _)| self.0.iter().find(|(file, _)| *file == fresh.0).cloned().unwrap_or(fresh);
        Self(Self::of(files).0.into_iter().map(known).collect())
    }

    /// Whether `file` has been written since `earlier`. A new mode or owner does not count.
    pub(super) fn is_rewritten(&self, file: &Path, earlier: &Self) -> bool {
        let identity = |stamps: &Self| Some(stamps.0.iter().find(|(path, _)| path == file)?.1?.identity);
        identity(self) != identity(earlier)
    }

    /// When each file that is not as it was `earlier` changed. For one that is gone, its folder tells.
    pub(super) fn times_since(&self, earlier: &Self) -> Vec<Time> {
        let changed = self.0.iter().filter(|entry| !earlier.0.contains(entry));
        let stamps =
            changed.filter_map(|(file, stamp)| stamp.or_else(|| file.parent()?.metadata().ok().map(Stamp::of)));
        stamps.map(|stamp| stamp.changed).collect()
    }
}
