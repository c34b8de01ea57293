//! Changes to files. Each takes effect in one step, and is on disk before it is reported.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use super::look::regular;
use super::root::parent;

/// Why a change cannot be reported as done.
pub(super) enum Fault {
    Failed(io::Error),
    /// It took effect, but might not outlast a power cut.
    Unsynced(io::Error),
    /// Nothing was touched, for this reason.
    Unsent(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

/// Makes changes in a root, at places that `Root::locate` gave.
pub(super) struct Changer<'a> {
    pub(super) root: &'a Dir,
    /// Asked just before the step that takes effect.
    pub(super) is_late: &'a dyn Fn() -> bool,
}

impl Changer<'_> {
    pub(super) fn create(&self, place: &Path, content: &str) -> Result<(), Fault> {
        self.put(place, content, None, rename_new)
    }

    pub(super) fn write(&self, place: &Path, content: &str) -> Result<(), Fault> {
        let old = match in_parent(self.root, place, |folder, name| folder.symlink_metadata(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?),
        };
        if let Some(old) = &old {
            regular(old.file_type())?;
            may_write(&Spot::find(self.root, place)?)?;
        }
        self.put(place, content, old.as_ref(), |from, name, to| from.rename(name, &to.folder, to.name))
    }

    pub(super) fn rename(&self, from: &Path, to: &Path) -> Result<(), Fault> {
        let source = Spot::find(self.root, from)?;
        source.folder.symlink_metadata(source.name)?;
        if to != from && to.starts_with(from) {
            return Err(io::Error::other("nothing can be moved into itself").into());
        }
        let target = Spot::make(self.root, to)?;
        self.in_time()?;
        rename_new(&source.folder, source.name, &target)?;
        target.keep()?;
        if from.parent() == to.parent() { Ok(()) } else { source.keep() }
    }

    pub(super) fn delete(&self, place: &Path) -> Result<(), Fault> {
        let spot = Spot::find(self.root, place)?;
        let is_folder = spot.folder.symlink_metadata(spot.name)?.is_dir();
        self.in_time()?;
        if is_folder { spot.folder.remove_dir_all(spot.name) } else { spot.folder.remove_file(spot.name) }?;
        spot.keep()
    }

    /// Writes a draft beside the place, and has `publish` give it the place's name.
    fn put(
        &self,
        place: &Path,
        content: &str,
        old: Option<&Metadata>,
        publish: impl FnOnce(&Dir, &OsStr, &Spot<'_>) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let spot = Spot::make(self.root, place)?;
        let draft =
            format!(".pawl-{:016x}.tmp", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?);
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, if old.is_some() { 0o600 } else { 0o666 });
        let mut file = spot.folder.open_with(&draft, options.write(true).create_new(true))?;
        let fill = || {
            file.write_all(content.as_bytes())?;
            old.map_or(Ok(()), |old| inherit(&file, old))?;
            file.sync_all()?;
            self.in_time()?;
            Ok::<_, Fault>(publish(&spot.folder, draft.as_ref(), &spot)?)
        };
        fill().inspect_err(|_| _ = spot.folder.remove_file(&draft))?;
        spot.keep()
    }

    fn in_time(&self) -> Result<(), Fault> {
        if (self.is_late)() { Err(Fault::Unsent(crate::LATE.to_owned())) } else { Ok(()) }
    }
}

/// A name in an open folder.
struct Spot<'a> {
    folder: Dir,
    name: &'a OsStr,
    made: Made<'a>,
}

/// Folders that were made on the way, outermost first. A change that fails takes them away again.
struct Made<'a> {
    root: &'a Dir,
    folders: Vec<PathBuf>,
}

impl Drop for Made<'_> {
    fn drop(&mut self) {
        for folder in self.folders.iter().rev() {
            _ = in_parent(self.root, folder, |above, name| above.remove_dir(name));
        }
    }
}

impl<'a> Spot<'a> {
    fn find(root: &'a Dir, place: &'a Path) -> io::Result<Self> {
        let name =
            place.file_name().ok_or_else(|| io::Error::other("that is the root itself. Name something in it"))?;
        Ok(Self { folder: parent(root, place)?, name, made: Made { root, folders: Vec::new() } })
    }

    fn make(root: &'a Dir, place: &'a Path) -> io::Result<Self> {
        let absent = |folder: &&Path| !folder.as_os_str().is_empty() && root.symlink_metadata(folder).is_err();
        let missing: Vec<_> = place.ancestors().skip(1).take_while(absent).collect();
        let mut made = Made { root, folders: Vec::new() };
        for folder in missing.into_iter().rev() {
            match in_parent(root, folder, |above, name| above.create_dir(name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => created.map(|()| made.folders.push(folder.to_owned()))?,
            }
        }
        Ok(Self { made, ..Self::find(root, place)? })
    }

    /// Makes what was done here last.
    fn keep(mut self) -> Result<(), Fault> {
        let made = std::mem::take(&mut self.made.folders);
        let above = |folder: &PathBuf| sync(&parent(self.made.root, folder)?);
        sync(&self.folder).and_then(|()| made.iter().try_for_each(above)).map_err(Fault::Unsynced)
    }
}

fn in_parent<T>(root: &Dir, place: &Path, work: impl FnOnce(&Dir, &OsStr) -> io::Result<T>) -> io::Result<T> {
    work(&parent(root, place)?, place.file_name().unwrap_or(".".as_ref()))
}

fn sync(folder: &Dir) -> io::Result<()> {
    // Opened afresh, because a `Dir` may hold a descriptor that only names the folder.
    match folder.open(".").and_then(|folder| folder.sync_all()) {
        Err(error) if cfg!(not(unix)) || matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

/// Renames, unless the new name is taken, in a way that two callers cannot both win.
fn rename_new(from: &Dir, name: &OsStr, to: &Spot<'_>) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    {
        use rustix::fs::{RenameFlags, renameat_with};
        use rustix::io::Errno;
        match renameat_with(from, name, &to.folder, to.name, RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            renamed => return Ok(renamed?),
        }
    }
    if from.symlink_metadata(name)?.is_dir() {
        return Err(io::Error::other("this file system cannot move a folder without the risk of replacing another"));
    }
    from.hard_link(name, &to.folder, to.name)?;
    from.remove_file(name).inspect_err(|_| _ = to.folder.remove_file(to.name))
}

/// A rename needs no right to the file that it replaces, so a read-only file is protected here.
#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix can be asked"))]
fn may_write(spot: &Spot<'_>) -> io::Result<()> {
    #[cfg(unix)]
    rustix::fs::accessat(&spot.folder, spot.name, rustix::fs::Access::WRITE_OK, rustix::fs::AtFlags::empty())?;
    Ok(())
}

#[cfg(unix)]
fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    use cap_std::fs::{MetadataExt, Permissions, PermissionsExt};
    use std::os::unix::fs::fchown;
    // Only root may give a file away; others may still be able to keep its group.
    _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    // New content does not inherit set-user-id or set-group-id, just as after a write in place.
    file.set_permissions(Permissions::from_mode(old.mode() & 0o1777))
}

#[cfg(not(unix))]
fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    file.set_permissions(old.permissions())
}
