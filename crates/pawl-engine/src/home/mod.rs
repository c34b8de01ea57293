//! Pawl's own folder, `.pawl`: the key, markers, snapshots and locks.

mod key_file;
pub(crate) mod uptime;
mod vault;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

pub use self::vault::Vault;

pub(crate) struct Home {
    pub(crate) path: PathBuf,
    _temporary: Option<TempDir>,
}

impl Home {
    pub(crate) fn within(folder: &Path) -> Self {
        Self { path: folder.join(".pawl"), _temporary: None }
    }

    /// One that is gone with the engine.
    pub(crate) fn temporary() -> io::Result<Self> {
        let temporary = tempfile::Builder::new().prefix("pawl-").tempdir()?;
        Ok(Self { path: temporary.path().canonicalize()?, _temporary: Some(temporary) })
    }

    /// Makes it, and keeps it out of git.
    pub(crate) fn make(&self) -> io::Result<()> {
        make_folder(&self.path)?;
        let ignore = self.path.join(".gitignore");
        if ignore.try_exists()? { Ok(()) } else { write_once(&ignore, b"*\n") }
    }

    /// Closes it and its key to other users again, as after a command that Pawl did not outlive. It may be another
    /// user's, or on a read-only disk, and can then still be read.
    pub(crate) fn make_private(&self) {
        #[cfg(unix)]
        for path in [self.path.clone(), self.path.join("key")] {
            use std::os::unix::fs::{MetadataExt, PermissionsExt};
            if let Some(mode) = path.metadata().ok().map(|found| found.mode()).filter(|mode| mode & 0o077 != 0) {
                _ = fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o7700));
            }
        }
    }

    /// A folder inside it, made if need be.
    pub(crate) fn folder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        make_folder(&path).map(|()| path)
    }

    /// The text of a file that holds 256 random bits. It is made once, however many processes race to make it.
    pub(crate) fn secret(&self, name: &str) -> io::Result<String> {
        let path = self.path.join(name);
        if !path.try_exists()? {
            self.make()?;
            write_once(&path, format!("{}\n", hex::encode(random()?)).as_bytes())?;
        }
        let text = pawl_text::decode(&fs::read(&path)?).map_err(io::Error::other)?.trim().to_owned();
        if text.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(text) }
    }
}

pub(crate) fn random() -> io::Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// Makes a private folder and those above it, so that they survive a power cut.
pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(Path::new(""));
    make_folder(parent)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    sync_folder(parent)
}

/// Makes a private file whole, unless it is there already.
pub(crate) fn write_once(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut file = NamedTempFile::new_in(or_here(folder))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    match file.into_temp_path().persist_noclobber(path) {
        Err(error) if error.error.kind() != io::ErrorKind::AlreadyExists => Err(error.error),
        _ => sync_folder(folder),
    }
}

/// Makes the folder's list of names survive a power cut.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(or_here(path))?.sync_all() } else { Ok(()) }
}

fn or_here(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}
