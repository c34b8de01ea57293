//! Reads and replaces a settings file.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

pub(super) fn read(path: &Path) -> Result<Option<String>, String> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
            Err("it is a link to a file that does not exist. Make that file, or remove the link.".into())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(about) if !about.is_file() => Err("it is not a file. Move it away.".into()),
        _ => fs::read_to_string(path).map(Some).map_err(|error| format!("it cannot be read ({error}).")),
    }
}

/// Replaces the text in one step, so that a running agent never reads half of it. Links, mode and owner stay.
pub(super) fn replace(path: &Path, text: &str) -> Result<(), String> {
    let replace = || -> io::Result<()> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        let target = if old.is_some() { fs::canonicalize(path)? } else { path.to_owned() };
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if old.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut new = builder.tempfile_in(folder)?;
        new.write_all(text.as_bytes())?;
        if let Some(old) = old {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away, and only root is likely to be writing another user's.
                _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
            }
            new.as_file().set_permissions(old.permissions())?;
        }
        new.as_file().sync_all()?;
        new.persist(&target).map(drop).map_err(|failed| failed.error)
    };
    replace().map_err(|error| format!("it cannot be written ({error})."))
}

/// Removes a file, and the folders above it that are then empty, up to and including `top`.
pub(super) fn remove(path: &Path, top: &Path) -> Result<(), String> {
    fs::remove_file(path).map_err(|error| format!("it cannot be removed ({error})."))?;
    _ = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).try_for_each(fs::remove_dir);
    Ok(())
}
