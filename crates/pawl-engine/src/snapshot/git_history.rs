//! Git's objects, which a project's snapshots leave out since a command that names them waits for a person.
//!
//! Nothing waits within a program that is recorded as a whole. So the objects are saved once, apart, as it starts, and
//! the snapshots that follow refer to that copy. An undo only ever adds the objects that have gone since.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use pawl_snapshot::{Error, Kind, Options, Reference, RestoreOptions, Snapshot as Tree};

use super::take::over_limit;
use super::{Disk, Snapshot, git, name, words};

/// What Git derives from the objects, or has not finished. An old one would not match the newer objects.
fn is_derived(place: &Path, _is_folder: bool) -> bool {
    let name = place.file_name().and_then(OsStr::to_str).unwrap_or_default();
    ["commit-graph", "multi-pack-index", "tmp", ".tmp", "packs"].iter().any(|start| name.starts_with(start))
}

fn bytes_under(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let size =
        |status: std::fs::Metadata, path: PathBuf| if status.is_dir() { bytes_under(&path) } else { status.len() };
    entries.filter_map(|entry| Some(size(entry.metadata().ok()?, entry.path()))).sum()
}

impl Disk {
    /// Saves the objects of the repositories in `snapshot`, which then refers to them. The tree keeps a collection from
    /// dropping them meanwhile. It also names all that neither holds, and that no build makes again.
    pub(crate) fn save_git_objects(&self, snapshot: &mut Snapshot) -> Result<(Option<Tree>, Vec<String>), String> {
        let is_store = |name: &&String| git::is_objects(&name::decode(name), &self.path_of(name));
        let (stores, others): (Vec<_>, Vec<_>) = snapshot.irreplaceable().partition(is_store);
        let mut unsaved: Vec<_> = others.into_iter().cloned().collect();
        let entries = self.open(snapshot)?.entries(Path::new("")).map_err(words)?;
        unsaved.extend(entries.iter().filter(|(_, entry)| !entry.is_saved()).map(|(path, _)| name::encode(path)));

        let inner = stores.into_iter().map(|name| self.path_of(name));
        let roots: Vec<_> = inner.chain(git::outer_objects(&self.folder)).collect();
        if roots.is_empty() {
            return Ok((None, unsaved));
        }
        let (bytes_max, entries_max) = (self.limits.snapshot_bytes_max, self.limits.snapshot_entries_max);
        let options = Options { bytes_max, entries_max, skip: Some(&is_derived), ..Options::default() };
        // Saving would find out too, but only after it had copied as much as the limit allows.
        let taken = match roots.iter().map(|root| bytes_under(root)).sum::<u64>() > bytes_max {
            true => Err(Error::TooManyBytes(bytes_max)),
            false => self.store().take(&roots, &options),
        };
        match taken {
            Ok(tree) => {
                snapshot.git_objects = Some(tree.reference());
                Ok((Some(tree), unsaved))
            }
            Err(error) => {
                let why = over_limit(&error).ok_or_else(|| words(error))?;
                unsaved.push(format!("Git's objects, as {why}"));
                Ok((None, unsaved))
            }
        }
    }

    /// The stores of objects that lack some of those which `snapshot` refers to.
    pub(crate) fn stores_that_lost_objects(&self, snapshot: &Snapshot) -> Vec<PathBuf> {
        let Some(tree) = snapshot.git_objects.and_then(|saved| self.store().open(&saved).ok()) else {
            return Vec::new();
        };
        let has_lost = |root: &PathBuf| {
            let gone = self.gone_under(&tree, root).unwrap_or_default();
            gone.iter().any(|(_, kind)| *kind != Kind::Folder)
        };
        tree.roots().into_iter().filter(has_lost).collect()
    }

    /// The saved copies that an undo to these snapshots must take objects from.
    pub(super) fn git_objects_to_restore<'a>(&self, snapshots: impl Iterator<Item = &'a Snapshot>) -> Vec<Reference> {
        let mut copies: Vec<_> = snapshots.filter(|snapshot| snapshot.git_objects.is_some()).collect();
        copies.dedup_by_key(|snapshot| snapshot.git_objects);
        copies.retain(|snapshot| !self.stores_that_lost_objects(snapshot).is_empty());
        copies.into_iter().filter_map(|snapshot| snapshot.git_objects).collect()
    }

    fn gone_under(&self, tree: &Tree, root: &Path) -> Result<Vec<(PathBuf, Kind)>, Error> {
        let saved = tree.entries(root)?.into_iter().map(|(path, entry)| (path, entry.kind));
        Ok(saved.filter(|(path, _)| self.folder.join(path).symlink_metadata().is_err()).collect())
    }

    /// Adds the objects that have gone, in each repository that is there. Returns a clause for each failure.
    pub(super) fn restore_git_objects(&self, saved: &Reference) -> Result<Vec<String>, Error> {
        let (tree, mut paths) = (self.store().open(saved)?, Vec::new());
        let roots: Vec<_> = tree.roots().iter().map(|root| self.folder.join(root)).collect();
        for root in tree.roots().iter().filter(|root| self.folder.join(root).with_file_name("HEAD").exists()) {
            paths.extend(self.gone_under(&tree, root)?.into_iter().map(|(path, _)| path));
        }
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let all =
            Options { bytes_max: u64::MAX, entries_max: usize::MAX, skip: Some(&is_derived), ..Options::default() };
        let restored = tree.restore(&self.store().scan(&roots, &all)?, &paths, &RestoreOptions::default())?;
        Ok(restored.failures.iter().map(ToString::to_string).collect())
    }
}
