//! Saves files before an action and after it, and finds out beforehand what could not be put back.

use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::limits::SNAPSHOT_GROWTH_MAX;
use pawl_snapshot::{Error, GapKind, Kind, Options, Snapshot as Tree};

use super::project::Omissions;
use super::{Disk, Snapshot, words};
use crate::tools::Judged;

/// The files that a call may change.
pub(crate) struct SnapshotRequest {
    pub(crate) places: Vec<PathBuf>,
    /// See [`Snapshot::spellings`].
    pub(crate) spellings: Vec<PathBuf>,
    /// The call is about to run. Otherwise the files are only looked at.
    pub(crate) save: bool,
    pub(crate) secret: bool,
    /// What the call's source makes of it, if it is a coding agent's.
    pub(crate) judged: Option<Arc<Judged>>,
}

impl Disk {
    /// The files before a call, and a clause for each thing that its undo could not put back.
    pub(crate) fn before(&self, wanted: &SnapshotRequest) -> Result<(Snapshot, Vec<String>), String> {
        let names = |places: &[PathBuf]| places.iter().map(|place| self.name_of(place)).collect();
        let (roots, spellings) = (names(&wanted.places), names(&wanted.spellings));
        let mut snapshot = Snapshot { roots, spellings, secret: wanted.secret, ..Snapshot::default() };
        if let Some(judged) = &wanted.judged {
            return self.project_before(snapshot, judged, wanted.save);
        }
        let holds_secret =
            |place: &&PathBuf| wanted.save && (wanted.secret || self.is_secret(place)) && !place.is_dir();
        wanted.places.iter().filter(holds_secret).try_for_each(|place| self.mark_secret(place))?;
        let tree = match self.read(&snapshot, wanted.save, 1) {
            Ok((tree, _)) => tree,
            Err(error) => {
                let why = over_limit(&error).ok_or_else(|| words(error))?;
                snapshot.lost = Some(why.clone());
                return Ok((snapshot, vec![format!("nothing can be saved, as {why}")]));
            }
        };
        if let Some(gap) = tree.gaps().iter().find(|gap| gap.kind == GapKind::BehindLink) {
            return Err(gap.to_string());
        }
        for gap in tree.gaps() {
            if tree.entry(&gap.path).map_err(words)?.is_some_and(|at| at.kind == Kind::Folder && !at.is_saved()) {
                snapshot.unsaved.push(self.name_of(&gap.path));
            }
        }
        let losses = tree.gaps().iter().map(ToString::to_string).collect();
        Ok((self.holding(snapshot, tree, wanted.save)?, losses))
    }

    /// Saves the files of `before` as they are after a change.
    pub(crate) fn after(&self, before: &Snapshot) -> Result<Snapshot, String> {
        let after = self.again(before, true)?;
        self.spread_secrets(before, &after).map(|()| after)
    }

    /// The files of `like` as they are now. There may be more of them than a call may start with.
    pub(crate) fn again(&self, like: &Snapshot, save: bool) -> Result<Snapshot, String> {
        let growth = if save { SNAPSHOT_GROWTH_MAX } else { usize::MAX };
        let (tree, project) =
            self.read(like, save, growth).map_err(|error| over_limit(&error).unwrap_or_else(|| words(error)))?;
        let (roots, spellings) = (like.roots.clone(), like.spellings.clone());
        let (secret, git_objects) = (like.secret, like.git_objects);
        self.holding(Snapshot { roots, spellings, secret, project, git_objects, ..Snapshot::default() }, tree, save)
    }

    pub(super) fn holding(&self, snapshot: Snapshot, tree: Tree, saved: bool) -> Result<Snapshot, String> {
        let machine = if saved { self.machine()? } else { String::new() };
        Ok(Snapshot { machine, reference: saved.then(|| tree.reference()), tree: Some(tree), ..snapshot })
    }

    /// Reads at most `growth` times the limits.
    pub(super) fn read(
        &self,
        snapshot: &Snapshot,
        save: bool,
        growth: usize,
    ) -> Result<(Tree, Option<Omissions>), Error> {
        let roots: Vec<_> = snapshot.roots.iter().chain(&snapshot.spellings).map(|root| self.path_of(root)).collect();
        let progress = self.counter(if save { "Paths saved" } else { "Paths compared" });
        let options = Options {
            bytes_max: self.limits.snapshot_bytes_max.saturating_mul(growth as u64),
            entries_max: self.limits.snapshot_entries_max.saturating_mul(growth),
            progress: Some(&progress),
            ..Options::default()
        };
        let read = |options: &Options<'_>| {
            if save { self.store().take(&roots, options) } else { self.store().scan(&roots, options) }
        };
        match snapshot.project {
            Some(_) => self.read_project(snapshot, options, read).map(|(tree, omissions)| (tree, Some(omissions))),
            None => Ok((read(&options)?, None)),
        }
    }
}

pub(super) fn over_limit(error: &Error) -> Option<String> {
    match error {
        Error::TooManyBytes(max) => Some(format!("the files hold over {max} bytes (see `snapshot_bytes_max`)")),
        Error::TooManyEntries(max) => Some(format!("there are over {max} files (see `snapshot_entries_max`)")),
        _ => None,
    }
}
