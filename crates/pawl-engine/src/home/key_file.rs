//! Changes `.pawl/key` in step with the journal, though the two cannot be written together.
//!
//! The next key is put in `.pawl/keys` before the journal takes it, under a name that follows from the check which the
//! journal then holds. So whoever opens the journal after a crash finds it, and no other rotation can overwrite it.

use std::fs;
use std::io;
use std::path::PathBuf;

use pawl_core::Digest;

use super::{Home, sync_folder, write_once};

const FOLDER: &str = "keys";

impl Home {
    /// The check comes from an item, which can be edited, so it is not itself used as a path.
    fn kept_key(&self, check: &str, ending: &str) -> PathBuf {
        self.path.join(FOLDER).join(format!("{}.{ending}", Digest::of(&[check.as_bytes()]).to_name()))
    }

    /// Where a key is kept once it is retired, for the backups that need it.
    pub(crate) fn old_key_path(&self, check: &str) -> PathBuf {
        self.kept_key(check, "old")
    }

    /// Saves both keys of a rotation that is about to be recorded, each given with its check.
    pub(crate) fn stage_key(&self, old: (&str, &str), next: (&str, &str)) -> io::Result<()> {
        let (folder, staged) = (self.folder(FOLDER)?, self.kept_key(next.1, "next"));
        write_once(&self.old_key_path(old.1), format!("{}\n", old.0).as_bytes())?;
        write_once(&staged, format!("{}\n", next.0).as_bytes())?;
        // Root may rotate the key of a service, which must still be able to read it.
        #[cfg(unix)]
        for path in [folder, self.old_key_path(old.1), staged] {
            use std::os::unix::fs::{MetadataExt, chown};
            let owner = self.path.join("key").metadata()?.uid();
            if path.metadata()?.uid() != owner {
                chown(path, Some(owner), None)?;
            }
        }
        #[cfg(not(unix))]
        drop(folder);
        Ok(())
    }

    pub(crate) fn staged_key(&self, check: &str) -> Option<String> {
        Some(fs::read_to_string(self.kept_key(check, "next")).ok()?.trim().to_owned())
    }

    /// Makes the staged key the folder's own, unless another process has done so.
    pub(crate) fn adopt_key(&self, check: &str) -> io::Result<()> {
        match fs::rename(self.kept_key(check, "next"), self.path.join("key")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => sync_folder(&self.path),
        }
    }

    /// For a rotation that is known not to have been recorded.
    pub(crate) fn unstage_key(&self, check: &str) {
        _ = fs::remove_file(self.kept_key(check, "next"));
    }
}
