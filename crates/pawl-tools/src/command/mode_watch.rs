//! Keeps a command from opening private files to other users.
//!
//! Landlock does not stop `chmod` or `chown`. So modes and owners are noted before the command starts, and restored
//! when it ends.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// What running commands have noted. One that starts meanwhile must not take a mode that they set for the right one.
static NOTED: Mutex<Vec<Weak<Noted>>> = Mutex::new(Vec::new());

/// Restores when it is dropped, if that has not been done.
pub struct ModeWatch(Vec<Arc<Noted>>);

struct Noted {
    path: PathBuf,
    before: Metadata,
}

impl ModeWatch {
    /// Watches `places`, and what is directly in them. A private folder hides all that lies deeper.
    pub fn start(places: Vec<PathBuf>) -> Self {
        let inside = |place: &PathBuf| place.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let inside: Vec<_> = places.iter().flat_map(inside).filter(|path| !path.is_symlink()).collect();
        let mut shared = NOTED.lock().unwrap_or_else(PoisonError::into_inner);
        shared.retain(|noted| noted.strong_count() > 0);
        let running: Vec<_> = shared.iter().filter_map(Weak::upgrade).collect();
        let note = |path: PathBuf| {
            let before = path.metadata().ok()?;
            let known = running.iter().find(|noted| noted.path == path && noted.is_same_file(&before));
            Some(known.cloned().unwrap_or_else(|| {
                let noted = Arc::new(Noted { path, before });
                shared.push(Arc::downgrade(&noted));
                noted
            }))
        };
        Self(places.into_iter().chain(inside).filter_map(note).collect())
    }

    /// Restores what has changed, and says so.
    pub fn finish(&mut self) -> Option<String> {
        let told = self.0.drain(..).filter_map(|noted| match noted.restore() {
            Ok(changed) => changed.then(|| noted.path.display().to_string()),
            Err(error) => Some(format!("{} (NOT restored: {error})", noted.path.display())),
        });
        let told = told.collect::<Vec<_>>().join(", ");
        (!told.is_empty()).then(|| {
            format!("pawl: the mode or owner of private files changed while the command ran, and was restored: {told}.")
        })
    }
}

impl Drop for ModeWatch {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Noted {
    fn is_same_file(&self, now: &Metadata) -> bool {
        (now.dev(), now.ino(), now.created().ok()) == (self.before.dev(), self.before.ino(), self.before.created().ok())
    }

    /// Whether there was anything to restore. A file that has become more private stays so.
    fn restore(&self) -> io::Result<bool> {
        let Some(now) = self.path.metadata().ok().filter(|now| self.is_same_file(now)) else { return Ok(false) };
        let before = &self.before;
        let has_new_owner = (now.uid(), now.gid()) != (before.uid(), before.gid());
        if has_new_owner {
            chown(&self.path, Some(before.uid()), Some(before.gid()))?;
        }
        // The group's bits also limit every entry of an ACL.
        let mode = (before.mode() & 0o7700) | (before.mode() & now.mode() & 0o077);
        let has_new_mode = mode != now.mode() & 0o7777;
        if has_new_mode {
            fs::set_permissions(&self.path, Permissions::from_mode(mode))?;
        }
        Ok(has_new_owner || has_new_mode)
    }
}
