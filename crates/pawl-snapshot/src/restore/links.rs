//! Makes hard links again, to names that are not being restored.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::Restore;
use super::metadata::with_write_access;
use crate::entry::{Entry, Inode};
use crate::place::from_bytes;
use crate::scan::search_for_links;
use crate::sys::Handle;
use crate::{Error, Kind, Options};

impl Restore<'_> {
    /// For each of `paths` that had other names, finds one of those to link it to, or says that there is none.
    pub(super) fn find_links(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        // One path of each file, what it should be, and how many of its names are not chosen.
        let mut files: BTreeMap<Inode, (&Path, Entry, u64)> = BTreeMap::new();
        for path in paths {
            if let Some(wanted) = self.wanted_at(path).filter(|wanted| wanted.names > 1) {
                let (_, _, unchosen) = files.entry(wanted.inode).or_insert((path, wanted.clone(), wanted.names));
                *unchosen = unchosen.saturating_sub(1);
            }
        }
        files.retain(|inode, (_, _, unchosen)| *unchosen > 0 && !self.linked.contains_key(inode));
        let Some(near) = files.values().map(|(path, ..)| *path).min() else { return Ok(()) };

        let mut known: HashMap<Inode, Vec<PathBuf>> = HashMap::new();
        let mut note = |inode: Inode, path: &Path| {
            if files.contains_key(&inode) && !self.wanted.contains_key(path) {
                known.entry(inode).or_default().push(path.to_owned());
            }
        };
        for (root, entry) in self.target.absolute_roots().zip(&self.target.top().roots) {
            entry
                .1
                .iter()
                .try_for_each(|entry| self.target.walk(&root, entry, &mut |path, entry| note(entry.inode, path)))?;
        }
        for (inode, path) in &self.target.top().outside_links {
            note(*inode, &self.base.absolute(&from_bytes(path)));
        }
        let mut lost = Vec::new();
        for (inode, (path, wanted, _)) in &files {
            let others = known.get(inode).map_or(&[][..], Vec::as_slice);
            if others.iter().any(|other| self.adopt(other, wanted, false)) {
                continue;
            } else if self.is_remade(path, wanted, others) {
                self.remade.insert(path.to_path_buf());
            } else {
                lost.push(*inode);
            }
        }
        // The other name may have been moved since.
        for (inode, other) in search_for_links(self.base, near, lost.clone(), &|path| self.is_being_replaced(path)) {
            files.get(&inode).map(|(_, wanted, _)| self.adopt(&other, wanted, true));
        }
        for (inode, (path, ..)) in &files {
            // If its other names have all been deleted since, there is no link to make.
            let is_alone =
                known.get(inode).is_some_and(|others| others.iter().all(|other| other.symlink_metadata().is_err()));
            if !self.linked.contains_key(inode) && !self.remade.contains(*path) && !is_alone {
                self.fail(
                    path,
                    "could not be given its hard link: the other name has changed, or was not found".to_owned(),
                );
            }
        }
        Ok(())
    }

    /// Whether the file at `path` has as many names as it should, and is still one file with one of its old `others`.
    fn is_remade(&self, path: &Path, wanted: &Entry, others: &[PathBuf]) -> bool {
        let Some(present) = self.present.get(path) else { return false };
        let options = Options { bytes_max: present.size, entries_max: 1, ..Options::default() };
        let is_twin =
            |other: &PathBuf| self.target.store().entry_now(other, &options).is_some_and(|it| it.same_inode(present));
        [present.kind, wanted.kind] == [Kind::File; 2]
            && present.names == wanted.names
            && wanted.is_saved()
            && others.iter().any(is_twin)
    }

    fn is_being_replaced(&self, path: &Path) -> bool {
        self.wanted_at(path).is_some_and(|wanted| !wanted.is_folder())
    }

    /// Takes `other` as the name to link to, if it is as `wanted` should be. An earlier restore may have given it a
    /// new inode.
    fn adopt(&mut self, other: &Path, wanted: &Entry, needs_same_inode: bool) -> bool {
        let options = Options { bytes_max: wanted.size, entries_max: 1, ..Options::default() };
        let found = self.target.store().entry_now(other, &options);
        let found = found.filter(|found| found == wanted && (!needs_same_inode || found.same_inode(wanted)));
        found.map(|found| self.linked.insert(wanted.inode, (other.to_owned(), found.inode.number))).is_some()
    }

    /// Makes `name` in `folder` another name of the inode `number`, which is at `other`.
    pub(super) fn link(&self, other: &Path, number: u64, folder: &Handle, name: &OsStr) -> io::Result<()> {
        let (from, other_name) = self.base.locate(other)?;
        with_write_access(folder, || from.hard_link(other_name, folder, name))?;
        match folder.status_of(name)? {
            Some(status) if status.number == number => Ok(()),
            _ => Err(io::Error::other("its other name was changed meanwhile")),
        }
    }
}
