//! Puts files back as a snapshot has them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::scan::{copy, describe, missing_folders};
use super::{Disk, Entry, Manifest, Saved, Snapshot, name};
use crate::home;

impl Disk {
    /// Fails unless each of `names` could be put back from what is saved.
    pub(crate) fn check_saved(&self, snapshot: &Snapshot, names: &BTreeSet<String>) -> Result<(), String> {
        let restore = Restore { disk: self, snapshot };
        let mut tally = self.tallies.begin("Saved copies checked");
        names.iter().inspect(|_| tally.add(1)).try_for_each(|name| match snapshot.entries.get(name) {
            Some(Entry::Special) => Err(format!("{name} was a pipe, socket or device, which cannot be made again")),
            _ => restore.copy_out(name, &mut io::sink()).map_err(|error| format!("{name}: {error}")),
        })
    }

    /// Puts `names` back, from how they are `now`. Nothing else is touched, so a folder that the action made stays if
    /// it has since been given other files.
    pub(crate) fn restore(&self, snapshot: &Snapshot, now: &Manifest, names: &BTreeSet<String>) -> Result<(), String> {
        let restore = Restore { disk: self, snapshot };
        let each = |names: &mut dyn Iterator<Item = &String>, step: &dyn Fn(&str, &Path) -> io::Result<()>| {
            for name in names {
                step(name, &self.path_of(name)).map_err(|error| format!("{name} could not be put back: {error}"))?;
            }
            Ok::<(), String>(())
        };
        // A folder that is read-only would keep its own contents from being changed.
        each(&mut names.iter(), &|name, path| match now.get(name) {
            Some(Entry::Folder { mode }) if mode & 0o700 != 0o700 => set_mode(path, mode | 0o700),
            _ => Ok(()),
        })?;
        each(&mut names.iter().rev(), &|name, path| clear(path, now.get(name), snapshot.entries.get(name)))?;
        let mut tally = self.tallies.begin("Paths put back");
        each(&mut names.iter().inspect(|_| tally.add(1)), &|name, path| restore.put(name, path))?;
        each(&mut names.iter().rev(), &|name, path| match snapshot.entries.get(name) {
            Some(Entry::Folder { mode }) => set_mode(path, *mode),
            _ => Ok(()),
        })?;
        snapshot.missing_folders.iter().rev().for_each(|name| _ = fs::remove_dir(self.path_of(name)));
        let touched = names.iter().chain(&snapshot.missing_folders).map(|name| self.path_of(name));
        let folders: BTreeSet<_> = touched.filter_map(|path| Some(path.parent()?.to_owned())).collect();
        folders.iter().filter(|folder| folder.is_dir()).try_for_each(|folder| {
            home::sync_folder(folder).map_err(|error| format!("{} could not be synced: {error}", folder.display()))
        })
    }
}

/// Removes what is at `path`, unless the wanted entry can take its place in one step.
fn clear(path: &Path, now: Option<&Entry>, wanted: Option<&Entry>) -> io::Result<()> {
    match (now, wanted) {
        (None, _)
        | (Some(Entry::Folder { .. }), Some(Entry::Folder { .. }))
        | (Some(Entry::File { .. } | Entry::Link { .. }), Some(Entry::File { .. })) => Ok(()),
        (Some(Entry::Folder { .. }), _) => match fs::remove_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && wanted.is_none() => Ok(()),
            removed => removed,
        },
        _ => fs::remove_file(path),
    }
}

struct Restore<'a> {
    disk: &'a Disk,
    snapshot: &'a Snapshot,
}

impl Restore<'_> {
    fn saved(&self, name: &str) -> Saved {
        self.snapshot.saved.get(name).copied().unwrap_or_default()
    }

    fn copy_out(&self, name: &str, to: &mut impl Write) -> io::Result<()> {
        let Some(Entry::File { size, digest, .. }) = self.snapshot.entries.get(name) else { return Ok(()) };
        let path = self.disk.pack_path(&self.snapshot.pack);
        let lost =
            |why: &dyn std::fmt::Display| io::Error::other(format!("its saved copy in {} {why}", path.display()));
        let mut pack = File::open(&path).map_err(|error| lost(&format!("cannot be read: {error}")))?;
        pack.seek(SeekFrom::Start(self.saved(name).offset))?;
        if copy(&mut pack.take(*size), to)? == (*size, *digest) { Ok(()) } else { Err(lost(&"is damaged")) }
    }

    fn put(&self, name: &str, path: &Path) -> io::Result<()> {
        let Some(entry) = self.snapshot.entries.get(name) else { return Ok(()) };
        missing_folders(path)?.iter().rev().try_for_each(fs::create_dir)?;
        let saved = self.saved(name);
        match entry {
            Entry::File { mode, .. } => return self.put_file(name, path, *mode, saved),
            Entry::Folder { .. } if path.is_dir() => {}
            Entry::Folder { .. } => fs::create_dir(path).and_then(|()| set_mode(path, 0o700))?,
            Entry::Link { target } => link(&name::decode(target), path)?,
            Entry::Special => return Err(io::ErrorKind::Unsupported.into()),
        }
        set_owner(path, saved);
        Ok(())
    }

    fn put_file(&self, name: &str, path: &Path, mode: u32, saved: Saved) -> io::Result<()> {
        let inode_now = path.symlink_metadata().ok().and_then(|metadata| describe(&metadata, 0).1.shared_inode);
        let fill = |mut file: &File, path: &Path| {
            self.copy_out(name, &mut file)?;
            set_owner(path, saved);
            set_mode(path, mode)?;
            file.sync_all()
        };
        if saved.shared_inode.is_some() && saved.shared_inode == inode_now {
            set_mode(path, mode | 0o200)?;
            return fill(&File::create(path)?, path);
        }
        let file = NamedTempFile::with_prefix_in(".pawl-", path.parent().unwrap_or(path))?;
        fill(file.as_file(), file.path())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

/// Only a privileged user can give a file away, and only for one does it differ.
#[cfg(unix)]
fn set_owner(path: &Path, saved: Saved) {
    _ = std::os::unix::fs::lchown(path, Some(saved.owner.0), Some(saved.owner.1));
}

#[cfg(unix)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

#[cfg(not(unix))]
fn set_owner(_path: &Path, _saved: Saved) {}

#[cfg(not(unix))]
fn link(_target: &Path, _path: &Path) -> io::Result<()> {
    Err(io::Error::other("links can be put back only on Unix"))
}
