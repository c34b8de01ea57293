//! Remembers which files a secret was written to, so that no later diff shows what they hold or held.
//!
//! Each has an empty file in `.pawl/secret-files`, named by a keyed digest of its path, and another for its text, by
//! which it is known under any other name.

use std::path::{Path, PathBuf};

use pawl_core::{Digest, Masker};
use pawl_snapshot::{Difference, Kind};

use super::changes::text;
use super::credentials::{is_credentials_file, mask_credentials};
use super::diff::{Diff, compare, read};
use super::{Disk, Snapshot, words};
use crate::home;

const MARKS: &str = "secret-files";

impl Disk {
    fn mark_of(&self, path: &Path) -> PathBuf {
        self.home.path.join(MARKS).join(Digest::of(&[&self.key.0, self.name_of(path).as_bytes()]).to_string())
    }

    pub(super) fn is_secret(&self, path: &Path) -> bool {
        self.mark_of(path).exists()
    }

    fn mark_of_text(&self, text: &str) -> PathBuf {
        self.home.path.join(MARKS).join(Digest::of(&[&self.key.0, b"text", text.as_bytes()]).to_string())
    }

    /// Whether any of `texts` is that of a file that a secret was written to.
    pub(super) fn has_secret_text(&self, texts: [&Option<String>; 2]) -> bool {
        let mut texts = texts.into_iter().flatten().filter(|text| !text.is_empty());
        self.home.path.join(MARKS).exists() && texts.any(|text| self.mark_of_text(text).exists())
    }

    /// Whether no diff may show a file of this snapshot, whatever it holds.
    pub(super) fn hides(&self, snapshot: &Snapshot, path: &Path) -> bool {
        snapshot.secret || self.is_secret(path) || (snapshot.is_of_project() && is_credentials_file(path))
    }

    /// Compares two texts of a file of this snapshot. `None` if they may not be shown.
    pub(super) fn compare_saved(
        &self,
        snapshot: &Snapshot,
        name: &str,
        (old, new): (Option<String>, Option<String>),
        masker: &Masker,
    ) -> Option<Diff> {
        if self.has_secret_text([&old, &new]) {
            return None;
        }
        let mut diff = compare(name, old.as_deref(), new.as_deref(), masker);
        if snapshot.is_of_project() {
            diff.text = mask_credentials(&diff.text, old.iter().chain(&new));
        }
        Some(diff)
    }

    /// Marks the path, and the text that it holds now.
    pub(super) fn mark_secret(&self, path: &Path) -> Result<(), String> {
        let text = read(&self.folder.join(path)).ok().flatten().map(|text| self.mark_of_text(&text));
        let mut marks = text.into_iter().chain([self.mark_of(path)]).filter(|mark| !mark.exists());
        let marked = marks.try_for_each(|mark| self.home.folder(MARKS).and_then(|_| home::write_once(&mark, b"")));
        marked.map_err(|error| format!("{} cannot be written: {error}", self.home.path.join(MARKS).display()))
    }

    /// Marks the files that a call with a secret changed, and those that a marked file became by an edit or a move.
    pub(super) fn spread_secrets(&self, before: &Snapshot, after: &Snapshot) -> Result<(), String> {
        if !before.secret && !self.home.path.join(MARKS).exists() {
            return Ok(());
        }
        let old = self.open(before)?;
        let changed = old.differences(&self.open(after)?).map_err(words)?;
        let held_secret = |change: &Difference| {
            let text = || text(&old, &change.path, change.before.as_ref()).unwrap_or_default();
            self.is_secret(&change.path) || self.has_secret_text([&text(), &None])
        };
        let secrets: Vec<_> = changed.iter().filter(|change| held_secret(change)).collect();
        for change in &changed {
            let Some(entry) = change.after.as_ref().filter(|entry| entry.kind == Kind::File) else { continue };
            let is_source = |secret: &&Difference| {
                secret.path == change.path || secret.before.as_ref().is_some_and(|was| was.same_contents(entry))
            };
            if before.secret || secrets.iter().any(is_source) {
                self.mark_secret(&change.path)?;
            }
        }
        Ok(())
    }
}
