//! Puts chosen paths back as a snapshot has them.
//!
//! Each step leaves a state from which a new restore can go on: folders are made and what was moved is moved back,
//! then what must go is removed, then files are written, and last the folders get their own modes and times.

mod files;
mod links;
mod metadata;
mod moves;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use pawl_limits::snapshot::SYNCED_FILES_MAX;

use self::metadata::{apply, with_write_access};
use crate::entry::{Entry, Inode, Kind};
use crate::place::{Base, from_bytes};
use crate::scan::shown;
use crate::sys::{Handle, Status};
use crate::{Error, Snapshot};

#[derive(Clone, Copy, Default)]
pub struct RestoreOptions<'a> {
    /// Also remove what `now` has inside a folder that must go, though it is not among the paths.
    pub remove_later_work: bool,
    /// It is told how many more paths are done.
    pub progress: Option<&'a (dyn Fn(usize) + Sync)>,
}

#[derive(Clone, Debug, Default)]
pub struct Restored {
    /// What is not as it was. The restore is complete only if this is empty.
    pub failures: Vec<Failure>,
    /// Folders that the snapshot lacks, and that stay because they hold later work.
    pub kept_folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub path: PathBuf,
    /// What follows the path in a sentence, as in "could not be given its owner".
    pub why: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", shown(&self.path).display(), self.why)
    }
}

/// Its paths are absolute.
struct Restore<'a> {
    target: &'a Snapshot,
    now: &'a Snapshot,
    base: &'a Base,
    options: &'a RestoreOptions<'a>,
    /// What each chosen path should be.
    wanted: BTreeMap<PathBuf, Option<Box<Entry>>>,
    /// What each chosen path is, kept up to date.
    present: BTreeMap<PathBuf, Box<Entry>>,
    /// For each inode that is in the way of another, a chosen path at which it should be.
    homes: HashMap<Inode, PathBuf>,
    /// Folders that are being filled, and so must stay where they are.
    prepared: HashSet<PathBuf>,
    /// Paths that held a file with other contents. A build tool must see that they have changed.
    edited: HashSet<PathBuf>,
    /// For a file with hard links, a name of it that is as it should be, and the inode there.
    linked: HashMap<Inode, (PathBuf, u64)>,
    /// Paths whose file an earlier restore made anew, with all of its names. It stands for the one that is wanted.
    remade: HashSet<PathBuf>,
    /// The numbers of inodes that this restore may have changed through another of their names.
    altered: HashSet<u64>,
    touched_folders: BTreeSet<PathBuf>,
    syncs_each_file: bool,
    restored: Restored,
}

impl Snapshot {
    /// Makes each of `paths` as this snapshot has it, and removes those that it lacks. Nothing else is touched but the
    /// folders above them, which are made again, or removed if they are empty and the snapshot lacked them.
    ///
    /// `now` is a fresh snapshot or scan of the same roots. A path that has changed since is left, and named. Moves
    /// are found among `paths`, so give all that changed. To go on after a crash, take `now` again and call again.
    pub fn restore(&self, now: &Self, paths: &[PathBuf], options: &RestoreOptions<'_>) -> Result<Restored, Error> {
        let mut restore = Restore {
            target: self,
            now,
            base: self.store().base(),
            options,
            wanted: BTreeMap::new(),
            present: BTreeMap::new(),
            homes: HashMap::new(),
            prepared: HashSet::new(),
            edited: HashSet::new(),
            linked: HashMap::new(),
            remade: HashSet::new(),
            altered: HashSet::new(),
            touched_folders: BTreeSet::new(),
            syncs_each_file: paths.len() <= SYNCED_FILES_MAX || !cfg!(target_os = "linux"),
            restored: Restored::default(),
        };
        restore.plan(paths)?;
        let new_parents = restore.make_parents();
        restore.make_folders_and_move_back();
        restore.remove_unwanted();
        restore.put_files()?;
        restore.finish_folders(&new_parents);
        restore.sync();
        Ok(restore.restored)
    }
}

impl Restore<'_> {
    fn plan(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        for path in paths.iter().map(|path| self.base.absolute(path)).collect::<BTreeSet<_>>() {
            let Some(wanted) = self.target.lookup(&path)? else {
                self.fail(&path, "is not in the snapshot".to_owned());
                continue;
            };
            // The folders that it was in are wanted too, if they are gone.
            for folder in path.ancestors().skip(1).filter(|_| wanted.is_some()) {
                if self.wanted.contains_key(folder) || !matches!(self.now.lookup(folder)?, Some(None)) {
                    break;
                }
                self.wanted.extend(self.target.entry(folder)?.map(|entry| (folder.to_owned(), Some(entry.into()))));
            }
            let must_go = !wanted.as_ref().is_some_and(Entry::is_folder);
            if let Some(present) = self.now.entry(&path)? {
                if present.kind == Kind::File && wanted.as_ref().is_some_and(|wanted| !wanted.same_contents(&present)) {
                    self.edited.insert(path.clone());
                }
                if self.options.remove_later_work && must_go && !self.wanted.contains_key(&path) {
                    self.now.walk(&path, &present, &mut |path, entry| {
                        self.wanted.insert(path.to_owned(), None);
                        self.present.insert(path.to_owned(), entry.clone().into());
                    })?;
                }
                self.present.insert(path.clone(), present.into());
            }
            self.wanted.insert(path, wanted.map(Box::new));
        }
        Ok(())
    }

    fn fail(&mut self, path: &Path, why: String) {
        self.restored.failures.push(Failure { path: self.base.recorded(path), why });
    }

    /// Names a path that a step failed on, and leaves it out of the later steps.
    fn give_up(&mut self, path: &Path, error: &io::Error) {
        self.wanted.remove(path);
        self.fail(path, format!("could not be put back: {error}"));
    }

    fn wanted_at(&self, path: &Path) -> Option<&Entry> {
        self.wanted.get(path)?.as_deref()
    }

    fn paths_where(&self, is_due: impl Fn(&Path, Option<&Entry>) -> bool) -> Vec<PathBuf> {
        self.wanted
            .iter()
            .filter(|(path, wanted)| is_due(path, wanted.as_deref()))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// The folder that holds `path`, which is about to be changed, and the path's name in it.
    fn locate<'p>(&mut self, path: &'p Path) -> io::Result<(Handle, &'p OsStr)> {
        self.touched_folders.extend(path.parent().map(Path::to_owned));
        self.base.locate(path)
    }

    /// Fails unless `status` is that of what is believed to be at `path`.
    fn check_unchanged(&self, path: &Path, status: Option<Status>) -> io::Result<()> {
        let is_unchanged = match (self.present.get(path), status) {
            (Some(present), Some(status)) => {
                let is_as_read = (present.size, present.modified) == (status.size, status.modified);
                (present.kind, present.inode.number) == (status.kind, status.number)
                    && (is_as_read || present.is_folder() || self.altered.contains(&status.number))
            }
            (present, status) => present.is_none() && status.is_none(),
        };
        if is_unchanged { Ok(()) } else { Err(io::Error::other("it was changed meanwhile, and is left as it is")) }
    }

    /// Opens what is at `path`, if it is what is believed to be there.
    fn open_present(&self, path: &Path, kind: Kind) -> io::Result<Handle> {
        let (folder, name) = self.base.locate(path)?;
        let handle = folder.open(name, kind)?;
        self.check_unchanged(path, Some(handle.status()?)).map(|()| handle)
    }

    /// Makes the folders above the roots that are needed and gone. They are private until they are finished.
    fn make_parents(&mut self) -> Vec<(PathBuf, Entry)> {
        let mut made = Vec::new();
        for (path, entry) in &self.target.top().parents {
            let path = self.base.absolute(&from_bytes(path));
            let mut beneath = self.wanted.range(path.clone()..).take_while(|(inner, _)| inner.starts_with(&path));
            let (Some(entry), true) = (entry, beneath.any(|(_, wanted)| wanted.is_some())) else { continue };
            // If this fails for a reason that matters, so do the paths beneath.
            if self.base.open(&path).is_err() && self.make_folder(&path).is_ok() {
                made.push((path, entry.clone()));
            }
        }
        made
    }

    fn make_folder(&mut self, path: &Path) -> io::Result<Handle> {
        let (folder, name) = self.locate(path)?;
        with_write_access(&folder, || folder.make_folder(name))?;
        folder.open(name, Kind::Folder)
    }

    fn remove(&mut self, path: &Path) -> io::Result<()> {
        let (folder, name) = self.locate(path)?;
        if let Some(status) = folder.status_of(name)? {
            self.check_unchanged(path, Some(status))?;
            with_write_access(&folder, || folder.remove(name, status.kind))?;
        }
        self.present.remove(path);
        Ok(())
    }

    /// Removes what should be absent, and each folder where something else should be.
    fn remove_unwanted(&mut self) {
        let unwanted = self.paths_where(|path, wanted| {
            self.present
                .get(path)
                .is_some_and(|present| wanted.is_none_or(|wanted| present.is_folder() && !wanted.is_folder()))
        });
        for path in unwanted.iter().rev() {
            match self.remove(path) {
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && self.wanted_at(path).is_none() => {
                    self.restored.kept_folders.push(self.base.recorded(path));
                }
                Err(error) => self.give_up(path, &error),
                Ok(()) => self.advance(),
            }
        }
    }

    fn finish_folders(&mut self, new_parents: &[(PathBuf, Entry)]) {
        for path in self.paths_where(|_, wanted| wanted.is_some_and(Entry::is_folder)).iter().rev() {
            let Some(wanted) = self.wanted_at(path).cloned() else { continue };
            let finished = self.open_present(path, Kind::Folder).and_then(|handle| {
                let (folder, name) = self.base.locate(path)?;
                // Before the mode, which may take away the right to look in it.
                let timed = folder.set_modified(name, Some(wanted.modified));
                self.finish_folder(path, &handle, &wanted);
                timed
            });
            match finished {
                Err(error) => self.give_up(path, &error),
                Ok(()) => self.advance(),
            }
        }
        for (path, entry) in new_parents.iter().rev() {
            match self.base.open(path) {
                Ok(handle) => self.finish_folder(path, &handle, entry),
                Err(error) => self.give_up(path, &error),
            }
        }
        for path in self.target.missing_folders().iter().rev().map(|path| self.base.absolute(path)) {
            // One that holds anything stays.
            _ = self.locate(&path).and_then(|(folder, name)| folder.remove(name, Kind::Folder));
        }
    }

    fn finish_folder(&mut self, path: &Path, handle: &Handle, wanted: &Entry) {
        apply(handle, wanted).into_iter().for_each(|why| self.fail(path, why));
        self.touched_folders.insert(path.to_owned());
    }

    fn sync(&mut self) {
        let mut synced_devices = HashSet::new();
        for path in std::mem::take(&mut self.touched_folders) {
            let Ok(folder) = self.base.open(&path) else { continue };
            let synced = folder.status().and_then(|status| match self.syncs_each_file {
                true => folder.sync(),
                false if synced_devices.contains(&status.device) => Ok(()),
                false if folder.list(&mut |_| false).is_err() => Ok(()),
                false => folder.sync_file_system().map(|()| _ = synced_devices.insert(status.device)),
            });
            if let Err(error) = synced {
                self.fail(&path, format!("could not be synced: {error}"));
            }
        }
    }

    fn advance(&self) {
        self.options.progress.inspect(|progress| progress(1));
    }
}
