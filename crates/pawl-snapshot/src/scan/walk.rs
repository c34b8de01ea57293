//! Visits folders and files.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use pawl_limits::snapshot::{FOLDER_DEPTH_MAX, READ_TRIES_MAX};

use super::cache::Cache;
use super::gaps::obstacle;
use super::parallel::Threads;
use super::{GapKind, Scan};
use crate::content::Content;
use crate::entry::{Attributes, Body, Entry, Kind, Time, encode};
use crate::error::{At, Error};
use crate::place::to_bytes;
use crate::store::PackId;
use crate::sys::{self, Handle, Status};

pub(super) struct Folder<'a> {
    pub(super) handle: Handle,
    pub(super) status: Status,
    pub(super) path: &'a Path,
    /// Zero for the folder that holds a root.
    pub(super) depth: usize,
}

impl Folder<'_> {
    fn path_of(&self, name: &OsStr) -> PathBuf {
        if name == "." { self.path.to_owned() } else { self.path.join(name) }
    }
}

struct Visited {
    entry: Entry,
    changed: Option<Time>,
    packs: BTreeSet<PackId>,
}

/// Why one try at a path gave no entry.
enum Setback {
    Gap(GapKind),
    Fatal(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// Sorts out an error in reading `path`.
fn reading<T>(result: io::Result<T>, path: &Path) -> Result<T, Setback> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound || sys::is_not_a_folder(&error) => {
            Err(Setback::Gap(GapKind::Changing))
        }
        Err(error) if !sys::is_exhaustion(&error) => Err(Setback::Gap(GapKind::Unreadable)),
        result => Ok(result.at(path)?),
    }
}

/// A large folder is visited in groups, which bounds memory and the size of a cache record. About one name in 256 ends
/// a group, so that a new name moves no other to another group.
fn ends_group(name: &OsStr) -> bool {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name).is_multiple_of(256)
}

impl Scan<'_> {
    /// What is at each of `names`, which are sorted. It is `None` for one that is gone or left out.
    pub(super) fn visit_group(&self, folder: &Folder<'_>, names: &[OsString]) -> Result<Vec<Option<Entry>>, Error> {
        let first = names.first().map(|name| folder.path_of(name)).unwrap_or_default();
        let mut cache = Cache::load(self, &first, folder.depth == 0)?;
        let (mut found, mut unread) = (Vec::with_capacity(names.len()), Vec::new());
        for name in names {
            let status = folder.handle.status_of(name).at(folder.path)?;
            let cached = match status {
                Some(status) if status.size > self.options.file_bytes_max => {
                    unread.push((found.len(), status));
                    None
                }
                Some(status) => {
                    self.count_bytes(status.size)?;
                    let cached = cache.take(name, &status)?;
                    unread.extend(cached.is_none().then_some((found.len(), status)));
                    cached.map(|entry| (entry, status.changed))
                }
                None => None,
            };
            found.push(cached);
        }
        let visits = self.threads.map(&unread, |(position, status)| self.visit(folder, &names[*position], *status))?;
        for ((position, _), visited) in unread.iter().zip(visits) {
            found[*position] = visited.map(|Visited { entry, changed, packs }| {
                cache.packs.extend(packs);
                (entry, changed)
            });
        }
        let present = || names.iter().zip(&found).filter_map(|(name, found)| Some((&**name, found.as_ref()?)));
        cache.save(present().filter_map(|(name, (entry, changed))| Some((name, (*changed)?, entry))));
        for (name, (entry, _)) in present() {
            if let Some(gap) = obstacle(entry, &folder.status, &self.powers) {
                self.gaps.add(&folder.path_of(name), gap);
            }
            if entry.names > 1 {
                self.note_link(&folder.path_of(name), entry);
            }
        }
        self.options.progress.inspect(|progress| progress(names.len()));
        Ok(found.into_iter().map(|found| found.map(|(entry, _)| entry)).collect())
    }

    fn visit(&self, folder: &Folder<'_>, name: &OsStr, mut status: Status) -> Result<Option<Visited>, Error> {
        let (path, mut tries) = (folder.path_of(name), 1);
        loop {
            match self.try_visit(folder, name, &path, &status) {
                Ok(visited) => return Ok(Some(visited)),
                Err(Setback::Fatal(error)) => return Err(error),
                Err(Setback::Gap(GapKind::Changing)) if tries < READ_TRIES_MAX => tries += 1,
                Err(Setback::Gap(gap)) => {
                    self.gaps.add(&path, gap);
                    let handle = folder.handle.open(name, status.kind).ok();
                    let born = handle.as_ref().map(Handle::born).unwrap_or_default();
                    let attributes = handle.and_then(|handle| handle.attributes().ok()).unwrap_or_default();
                    let entry = Entry::new(&status, born, attributes, Body::Unsaved);
                    return Ok(Some(Visited { entry, changed: None, packs: BTreeSet::new() }));
                }
            }
            let Some(newer) = folder.handle.status_of(name).at(&path)? else { return Ok(None) };
            self.count_bytes(newer.size.saturating_sub(status.size))?;
            status = newer;
        }
    }

    fn try_visit(&self, folder: &Folder<'_>, name: &OsStr, path: &Path, status: &Status) -> Result<Visited, Setback> {
        if status.kind == Kind::Folder {
            let entry = Threads::descend(folder.depth, || self.visit_folder(folder, name, path, status))?;
            return Ok(Visited { entry, changed: None, packs: BTreeSet::new() });
        } else if status.size > self.options.file_bytes_max {
            return Err(Setback::Gap(GapKind::TooLarge));
        }
        let handle = match folder.handle.open(name, status.kind) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported && status.kind != Kind::File => None,
            handle => Some(reading(handle, path)?),
        };
        let is_unchanged = || {
            let now = handle.as_ref().map_or(Ok(*status), Handle::status);
            if reading(now, path)? == *status { Ok(()) } else { Err(Setback::Gap(GapKind::Changing)) }
        };
        is_unchanged()?;
        let mut packs = BTreeSet::new();
        let body = match (status.kind, &handle) {
            (Kind::File, Some(handle)) => self.read_file(handle, path, status.size, &mut packs)?,
            (Kind::Link, _) => Body::Link(reading(folder.handle.read_link(name), path)?),
            _ => Body::Special(status.special),
        };
        let attributes = reading(handle.as_ref().map_or(Ok(Attributes::new()), Handle::attributes), path)?;
        is_unchanged()?;
        let entry = Entry::new(status, handle.as_ref().map(Handle::born).unwrap_or_default(), attributes, body);
        Ok(Visited { entry, changed: status.changed, packs })
    }

    fn read_file(
        &self,
        handle: &Handle,
        path: &Path,
        size: u64,
        packs: &mut BTreeSet<PackId>,
    ) -> Result<Body, Setback> {
        let mut file = reading(handle.file(), path)?;
        // One byte more is asked for, since a file such as those in /proc holds more than its size says.
        let content = Content::copy(file, size.saturating_add(1), &mut |bytes| self.put_chunk(bytes, packs))?;
        let content = reading(content, path)?;
        if reading(file.stream_position(), path)? != size {
            return Err(Setback::Gap(GapKind::Changing));
        }
        Ok(Body::File { content, holes: handle.holes(size) })
    }

    fn visit_folder(&self, parent: &Folder<'_>, name: &OsStr, path: &Path, status: &Status) -> Result<Entry, Setback> {
        if parent.depth > 0 && status.device != parent.status.device {
            return Err(Setback::Gap(GapKind::MountPoint));
        } else if parent.depth > FOLDER_DEPTH_MAX {
            return Err(Setback::Gap(GapKind::TooDeep));
        }
        let handle = reading(parent.handle.open(name, Kind::Folder), path)?;
        let folder = Folder { status: reading(handle.status(), path)?, handle, path, depth: parent.depth + 1 };
        let attributes = reading(folder.handle.attributes(), path)?;
        let names = self.list(&folder)?;
        let groups: Vec<_> = names.split_inclusive(|name| ends_group(name)).collect();
        let encoded = self.threads.map(&groups, |names| {
            let (mut list, mut state) = (Vec::new(), Vec::new());
            for (name, entry) in names.iter().zip(self.visit_group(&folder, names)?) {
                if let Some(entry) = entry {
                    encode(&(to_bytes(name), &entry), &mut list);
                    entry.encode_state(to_bytes(name), &mut state);
                }
            }
            Ok((list, state))
        })?;
        let (mut list, mut state) = (Vec::new(), blake3::Hasher::new());
        for (more_list, more_state) in encoded {
            list.extend(more_list);
            state.update(&more_state);
        }
        let body = Body::Folder { list: self.put_list(&list)?, state: state.finalize().into() };
        Ok(Entry::new(&folder.status, folder.handle.born(), attributes, body))
    }

    /// The names in a folder that are not left out, sorted.
    fn list(&self, folder: &Folder<'_>) -> Result<Vec<OsString>, Setback> {
        let (mut names, mut counted) = (Vec::new(), Ok(()));
        let listed = folder.handle.list(&mut |listed| {
            let status = || folder.handle.status_of(&listed.name).ok().flatten();
            let is_folder = listed.may_be_folder && status().is_some_and(|status| status.kind == Kind::Folder);
            let may_skip = is_folder || self.options.skip.is_some();
            if !may_skip || !self.is_skipped(&folder.path.join(&listed.name), is_folder) {
                counted = self.count_entries(1);
                names.push(listed.name);
            }
            counted.is_ok()
        });
        counted?;
        reading(listed, folder.path)?;
        names.sort_unstable_by(|one, other| to_bytes(one).cmp(to_bytes(other)));
        names.dedup();
        Ok(names)
    }
}
