//! Puts back all that is not a folder. Each is made under a temporary name, and takes its own in one step.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use super::Restore;
use super::metadata::{apply, narrow, with_write_access};
use crate::entry::{Body, Entry, Kind};
use crate::error::{At, Error, if_found};
use crate::place::{from_bytes, to_bytes};
use crate::sys::Handle;

const BUFFER_BYTES: usize = 256 << 10;

/// It depends only on the name, so that a restore that goes on after a crash clears what the first one left.
fn temporary_name(name: &OsStr) -> OsString {
    format!(".pawl-{}", hex::encode(&blake3::hash(to_bytes(name)).as_bytes()[..8])).into()
}

impl Restore<'_> {
    pub(super) fn put_files(&mut self) -> Result<(), Error> {
        let paths = self.paths_where(|_, wanted| wanted.is_some_and(|wanted| !wanted.is_folder()));
        // Those that still have their inode go first, so that their other names can be linked to them.
        let (kept, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| {
            self.present.get(path).zip(self.wanted_at(path)).is_some_and(|(present, wanted)| present.same_inode(wanted))
        });
        kept.iter().for_each(|path| self.put(path));
        self.find_links(&others)?;
        others.iter().for_each(|path| self.put(path));
        Ok(())
    }

    fn put(&mut self, path: &Path) {
        let Some(wanted) = self.wanted_at(path).cloned() else { return };
        match self.try_put(path, &wanted) {
            Ok(faults) => faults.into_iter().for_each(|why| self.fail(path, why)),
            Err(error) => self.give_up(path, &error),
        }
        self.advance();
    }

    /// Gives what it could not do, as clauses.
    fn try_put(&mut self, path: &Path, wanted: &Entry) -> io::Result<Vec<String>> {
        // As is true of each file in a folder that was moved back.
        let is_back = |present: &Entry| present.same_inode(wanted) && present == wanted && wanted.names == 1;
        if self.present.get(path).is_some_and(|present| is_back(present)) && !self.edited.contains(path) {
            return Ok(Vec::new());
        }
        let (folder, name) = self.locate(path)?;
        let temporary = temporary_name(name);
        if folder.status_of(&temporary)?.is_some() {
            if_found(with_write_access(&folder, || folder.remove(&temporary, Kind::File)))?;
        }
        let (present, mut faults) = (self.present.get(path).cloned(), Vec::new());
        if let Some((other, number)) = self.linked.get(&wanted.inode).cloned() {
            self.altered.insert(number);
            if present.as_ref().is_some_and(|present| present.inode.number == number) {
                return self.set_time(&folder, name, path, None).map(|()| faults);
            }
            match self.replace(&folder, name, path, |restore| restore.link(&other, number, &folder, &temporary)) {
                Ok(()) => return self.set_time(&folder, name, path, None).map(|()| faults),
                Err(error) => faults.push(format!("could not be given its hard link: {error}")),
            }
        }
        match present.filter(|present| can_stay(present, wanted) || self.remade.contains(path)) {
            Some(present) => faults.extend(self.alter(&folder, name, path, &present, wanted)?),
            None => self.replace(&folder, name, path, |restore| {
                restore.make(&folder, &temporary, path, wanted).map(|more| faults.extend(more))
            })?,
        }
        if let Some(status) = folder.status_of(name)?.filter(|_| wanted.names > 1) {
            self.linked.entry(wanted.inode).or_insert((path.to_owned(), status.number));
        }
        Ok(faults)
    }

    /// Puts what `make` leaves under the temporary name in the place of `name`.
    fn replace(
        &self,
        folder: &Handle,
        name: &OsStr,
        path: &Path,
        make: impl FnOnce(&Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let temporary = temporary_name(name);
        let replaced = make(self).and_then(|()| {
            self.check_unchanged(path, folder.status_of(name)?)?;
            with_write_access(folder, || folder.rename(&temporary, folder, name))
        });
        replaced.inspect_err(|_| _ = with_write_access(folder, || folder.remove(&temporary, Kind::File)))
    }

    fn make(&self, folder: &Handle, name: &OsStr, path: &Path, wanted: &Entry) -> io::Result<Vec<String>> {
        let handle = match &wanted.body {
            Body::File { .. } => {
                let handle = with_write_access(folder, || folder.make_file(name))?;
                self.write_contents(&handle, path, wanted).map(|()| Some(handle))?
            }
            Body::Link(target) => {
                with_write_access(folder, || folder.make_link(name, &from_bytes(target)))?;
                open_new(folder, name, wanted.kind)?
            }
            Body::Special(device) => {
                with_write_access(folder, || folder.make_special(name, wanted.kind, *device))?;
                open_new(folder, name, wanted.kind)?
            }
            Body::Unsaved | Body::Folder { .. } => return Err(io::Error::other("it was not saved")),
        };
        self.set_time(folder, name, path, Some(wanted))?;
        let Some(handle) = handle else { return Ok(Vec::new()) };
        let faults = apply(&handle, wanted);
        // A power cut must not leave an empty file in place of the one that was there.
        if wanted.kind == Kind::File && (self.syncs_each_file || self.present.contains_key(path)) {
            handle.sync()?;
        }
        Ok(faults)
    }

    /// Changes a file where it is, so that it keeps its inode and its other names.
    fn alter(
        &mut self,
        folder: &Handle,
        name: &OsStr,
        path: &Path,
        present: &Entry,
        wanted: &Entry,
    ) -> io::Result<Vec<String>> {
        self.check_unchanged(path, folder.status_of(name)?)?;
        let mut faults = Vec::new();
        if present != wanted {
            let mut handle = self.open_present(path, wanted.kind)?;
            if let Body::File { content, .. } = wanted.body {
                // It is about to be emptied, so all of its contents must be at hand.
                let is_rewritten = !present.same_contents(wanted);
                is_rewritten
                    .then(|| self.target.each_chunk(content, &mut |_| Ok(())))
                    .transpose()
                    .map_err(io::Error::other)?;
            }
            if wanted.kind != Kind::Link {
                // Somebody else's file may be writable all the same.
                let narrowed = narrow(&handle, present, wanted, 0o600);
                if !present.same_metadata(wanted) {
                    narrowed?;
                }
            }
            if !present.same_contents(wanted) {
                handle = folder.open_to_write(name)?;
                self.check_unchanged(path, Some(handle.status()?))?;
                handle.file()?.set_len(0)?;
                self.write_contents(&handle, path, wanted)?;
            }
            faults = apply(&handle, wanted);
            handle.sync()?;
        }
        self.altered.insert(present.inode.number);
        let is_original = present.same_inode(wanted) && present.same_contents(wanted);
        self.set_time(folder, name, path, (!is_original).then_some(wanted)).map(|()| faults)
    }

    /// An edited file gets the present time. Any other gets that of `saved`, or keeps its own.
    fn set_time(&self, folder: &Handle, name: &OsStr, path: &Path, saved: Option<&Entry>) -> io::Result<()> {
        match saved {
            _ if self.edited.contains(path) => match folder.set_modified(name, None) {
                // Only its owner may ask, and writing it has set the time already.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
                set => set,
            },
            Some(saved) => folder.set_modified(name, Some(saved.modified)),
            None => Ok(()),
        }
    }

    /// Fills an empty file, and leaves its holes unwritten.
    fn write_contents(&self, handle: &Handle, path: &Path, wanted: &Entry) -> io::Result<()> {
        let Body::File { content, holes } = &wanted.body else { return Err(io::Error::other("it was not saved")) };
        let mut file = BufWriter::with_capacity(BUFFER_BYTES.min(wanted.size as usize), handle.file()?);
        let (mut holes, mut at) = (holes.iter().peekable(), 0);
        let mut write = |mut chunk: &[u8]| {
            while !chunk.is_empty() {
                while holes.next_if(|(_, end)| *end <= at).is_some() {}
                let (start, end) = holes.peek().map_or((u64::MAX, u64::MAX), |hole| **hole);
                let is_hole = start <= at;
                let (part, rest) =
                    chunk.split_at((if is_hole { end } else { start } - at).min(chunk.len() as u64) as usize);
                (at, chunk) = (at + part.len() as u64, rest);
                if is_hole && part.iter().all(|byte| *byte == 0) {
                    file.seek(SeekFrom::Start(at))?;
                } else {
                    file.write_all(part)?;
                }
            }
            Ok(())
        };
        self.target.each_chunk(*content, &mut |chunk| write(chunk).at(path)).map_err(|error| match error {
            Error::Io { path: about, error } if about == path => error,
            error => io::Error::other(error),
        })?;
        file.flush()?;
        handle.file()?.set_len(wanted.size)
    }
}

/// Whether the inode that is at a path can become what is wanted there.
fn can_stay(present: &Entry, wanted: &Entry) -> bool {
    if present.same_inode(wanted) {
        // A replacement would leave its other names with the wrong contents.
        present.same_contents(wanted) || (wanted.names > 1 && wanted.kind == Kind::File && wanted.is_saved())
    } else {
        present.same_contents(wanted) && present.names == 1 && wanted.is_saved()
    }
}

/// Opens a link or special file that was just made. `None` where the system cannot.
fn open_new(folder: &Handle, name: &OsStr, kind: Kind) -> io::Result<Option<Handle>> {
    match folder.open(name, kind) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(None),
        Ok(handle) if handle.status().is_ok_and(|status| (status.kind, status.names) != (kind, 1)) => {
            Err(io::Error::other("it was changed meanwhile"))
        }
        handle => handle.map(Some),
    }
}
