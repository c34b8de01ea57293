//! Looks at what is on disk, and makes a snapshot of it.

mod cache;
mod gaps;
mod links;
mod parallel;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

pub(crate) use gaps::shown;
pub use gaps::{Gap, GapKind};
pub(crate) use links::search_for_links;
use parking_lot::Mutex;
use pawl_limits::engine::{SNAPSHOT_BYTES_DEFAULT, SNAPSHOT_ENTRIES_DEFAULT};

use self::gaps::Gaps;
use self::parallel::Threads;
use self::walk::Folder;
use crate::codec::Id;
use crate::content::Content;
use crate::entry::{Body, Entry, Inode, Time, encoded};
use crate::error::{At, Error};
use crate::place::to_bytes;
use crate::snapshot::{Scanned, Top};
use crate::store::{PackId, Reader, Writer};
use crate::sys::{self, Powers};
use crate::{Reference, Snapshot, Store};

type Filter<'a> = dyn Fn(&Path, bool) -> bool + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub bytes_max: u64,
    pub entries_max: usize,
    /// A larger file is a gap, and does not count towards `bytes_max`.
    pub file_bytes_max: u64,
    /// Given an absolute path and whether it is a folder, it says whether to leave that out, with all beneath it. It
    /// is not heeded for roots. The store's own folder is always left out.
    pub skip: Option<&'a Filter<'a>>,
    /// It is told how many more paths are done.
    pub progress: Option<&'a (dyn Fn(usize) + Sync)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            bytes_max: SNAPSHOT_BYTES_DEFAULT,
            entries_max: SNAPSHOT_ENTRIES_DEFAULT,
            file_bytes_max: u64::MAX,
            skip: None,
            progress: None,
        }
    }
}

/// Where a scan's objects go.
#[expect(clippy::large_enum_variant, reason = "a scan has one, and never moves it")]
enum Sink {
    Store {
        writer: Writer,
        began: Time,
    },
    /// Only the folders' lists are kept. The reader is for the status cache.
    Memory {
        lists: Mutex<HashMap<Id, Vec<u8>>>,
        reader: Option<Mutex<Reader>>,
    },
}

struct Scan<'a> {
    store: &'a Store,
    options: &'a Options<'a>,
    /// Absolute, and with those that lie in another.
    roots: BTreeSet<PathBuf>,
    sink: Sink,
    threads: Threads,
    powers: Powers,
    entries: AtomicUsize,
    bytes: AtomicU64,
    gaps: Gaps,
    /// For each file with hard links, one of its paths and how many of its names have not been met.
    linked: Mutex<HashMap<Inode, (PathBuf, u64)>>,
}

impl Store {
    /// Saves what is under `roots`, which are files, trees or absent paths. It is on disk when this returns.
    ///
    /// No collection drops it while the snapshot or a clone lives, so keep it until its reference is in the journal.
    pub fn take(&self, roots: &[PathBuf], options: &Options<'_>) -> Result<Snapshot, Error> {
        let writer = Writer::begin(self)?;
        Scan::new(self, roots, options, Sink::Store { began: sys::time_of(writer.began()?), writer }).run()
    }

    /// Gives the same digest, gaps, entries and differences as [`Self::take`], and saves nothing.
    pub fn scan(&self, roots: &[PathBuf], options: &Options<'_>) -> Result<Snapshot, Error> {
        let reader = Reader::open(self).ok().map(Mutex::new);
        Scan::new(self, roots, options, Sink::Memory { lists: Mutex::default(), reader }).run()
    }

    /// What is at one absolute path, if that can be told.
    pub(crate) fn entry_now(&self, path: &Path, options: &Options<'_>) -> Option<Entry> {
        Scan::new(self, &[], options, Sink::Memory { lists: Mutex::default(), reader: None }).visit_root(path).ok()?
    }
}

impl<'a> Scan<'a> {
    fn new(store: &'a Store, roots: &[PathBuf], options: &'a Options<'a>, sink: Sink) -> Self {
        Self {
            store,
            options,
            roots: roots.iter().map(|root| store.base().absolute(root)).collect(),
            sink,
            threads: Threads::new(),
            powers: sys::powers(),
            entries: AtomicUsize::new(0),
            bytes: AtomicU64::new(0),
            gaps: Gaps::default(),
            linked: Mutex::default(),
        }
    }

    fn run(self) -> Result<Snapshot, Error> {
        let base = self.store.base();
        let (mut roots, mut parents) = (BTreeMap::new(), BTreeMap::new());
        for root in self.roots.iter().filter(|root| !root.ancestors().skip(1).any(|above| self.roots.contains(above))) {
            roots.insert(base.recorded(root), self.visit_root(root)?);
            for parent in root.ancestors().skip(1).take_while(|parent| !base.0.starts_with(parent)) {
                if !parents.contains_key(&base.recorded(parent)) {
                    parents.extend(self.describe_parent(parent).map(|entry| (base.recorded(parent), entry)));
                }
            }
        }
        let recorded = |paths: BTreeMap<PathBuf, _>| {
            paths.into_iter().map(|(path, entry)| (to_bytes(&path).to_vec(), entry)).collect()
        };
        let top = Top { roots: recorded(roots), parents: recorded(parents), outside_links: self.find_outside_links() };
        let reference = Reference(self.put_list(&encoded(&top))?);
        let mut scanned = Scanned { gaps: self.gaps.into_list(base), ..Scanned::default() };
        match self.sink {
            Sink::Store { writer, .. } => scanned._lease = Some(writer.finish(reference)?),
            Sink::Memory { lists, .. } => scanned.lists = lists.into_inner(),
        }
        Ok(Snapshot::new(self.store, reference, top, scanned))
    }

    fn visit_root(&self, root: &Path) -> Result<Option<Entry>, Error> {
        let (handle, name) = match self.store.base().locate(root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if sys::is_not_a_folder(&error) => {
                self.gaps.add(root, GapKind::BehindLink);
                return Ok(None);
            }
            located => located.at(root)?,
        };
        let path = if name == "." { root } else { root.parent().unwrap_or(root) };
        let folder = Folder { status: handle.status().at(root)?, handle, path, depth: 0 };
        // A root that cannot even be looked at must not pass for one that is absent.
        let is_there = folder.handle.status_of(name).at(root)?.is_some();
        if is_there && folder.status.owner.0 != self.powers.user && !folder.handle.may_write() {
            self.gaps.add(path, GapKind::Owner);
        }
        self.count_entries(1)?;
        Ok(self.visit_group(&folder, &[name.to_owned()])?.pop().flatten())
    }

    /// What is needed to make a folder above a root again. The outer `None` means that it cannot be told.
    fn describe_parent(&self, path: &Path) -> Option<Option<Entry>> {
        let handle = match self.store.base().open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Some(None),
            handle => handle.ok()?,
        };
        let entry = Entry::new(&handle.status().ok()?, Time::default(), handle.attributes().ok()?, Body::Unsaved);
        // Without its time, since the same files should give the same snapshot.
        Some(Some(Entry { modified: Time::default(), ..entry }))
    }

    fn is_skipped(&self, path: &Path, is_folder: bool) -> bool {
        let leads_to_root = || self.roots.range(path.to_owned()..).next().is_some_and(|root| root.starts_with(path));
        (is_folder && path == self.store.folder())
            || self.options.skip.is_some_and(|skip| skip(path, is_folder) && !leads_to_root())
    }

    fn count_entries(&self, count: usize) -> Result<(), Error> {
        let max = self.options.entries_max;
        if self.entries.fetch_add(count, Ordering::Relaxed) + count > max {
            Err(Error::TooManyEntries(max))
        } else {
            Ok(())
        }
    }

    fn count_bytes(&self, count: u64) -> Result<(), Error> {
        let max = self.options.bytes_max;
        let total = self.bytes.fetch_add(count, Ordering::Relaxed).saturating_add(count);
        if total > max { Err(Error::TooManyBytes(max)) } else { Ok(()) }
    }

    /// Stores a chunk of a file, and notes the pack that holds it.
    fn put_chunk(&self, bytes: &[u8], packs: &mut BTreeSet<PackId>) -> Result<Id, Error> {
        let id = self.store.codec().id(bytes);
        if let Sink::Store { writer, .. } = &self.sink {
            packs.insert(writer.put(id, bytes)?);
        }
        Ok(id)
    }

    fn put_list(&self, list: &[u8]) -> Result<Content, Error> {
        Content::write(list, &mut |bytes| {
            let id = self.store.codec().id(bytes);
            match &self.sink {
                Sink::Store { writer, .. } => _ = writer.put(id, bytes)?,
                Sink::Memory { lists, .. } => _ = lists.lock().insert(id, bytes.to_vec()),
            }
            Ok(id)
        })
    }
}
