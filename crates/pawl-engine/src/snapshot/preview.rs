//! What an undo does to each file, for a person to read.

use pawl_core::Masker;
use pawl_core::limits::ACTION_DIFF_BYTES_MAX;
use pawl_snapshot::{Difference, Kind};
use serde::Serialize;

use super::changes::{text, with_moves};
use super::diff::read;
use super::reversal::{DryRunFiles, Projection, Reversal, Source};
use super::{Disk, name};

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct FileRestore {
    pub path: String,
    pub effect: RestoreEffect,
    /// Where it is moved back from.
    pub from: Option<String>,
    /// In a dry run, a unified diff from the file as it is now, with secrets masked.
    pub diff: Option<String>,
    /// Git keeps it for itself, as it does its index.
    pub git_record: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestoreEffect {
    Deleted,
    Restored,
    MovedBack,
}

impl Disk {
    /// `assumed` is what the dry run has put back before this reversal.
    pub(crate) fn preview(
        &self,
        reversal: &Reversal,
        assumed: &DryRunFiles,
        masker: &Masker,
        with_diffs: bool,
    ) -> Result<Vec<FileRestore>, String> {
        let (now, assumed) = (self.open(&reversal.now)?, assumed.0.lock());
        let [start, end] =
            [&[][..], &reversal.parts].map(|parts| Projection { disk: self, now: &now, parts, assumed: &assumed });
        let mut differences = Vec::new();
        for path in reversal.paths.iter().map(|path| name::decode(path)) {
            let after = end.entry(&path)?.filter(|_| end.exists(&path) == Ok(true));
            differences.push(Difference { before: start.entry(&path)?, after, path });
        }
        let (mut files, mut room) = (Vec::new(), if with_diffs { ACTION_DIFF_BYTES_MAX } else { 0 });
        for (Difference { path, .. }, from) in with_moves(&differences) {
            let effect = match from {
                Some(_) => RestoreEffect::MovedBack,
                None if end.exists(path)? => RestoreEffect::Restored,
                None => RestoreEffect::Deleted,
            };
            let text_in = |projection: &Projection<'_>| {
                let entry = projection.entry(path).ok()?.filter(|entry| entry.kind == Kind::File);
                match (projection.source(path), entry) {
                    (Some(Source::Packed(snapshot)), _) => self.packed_text(snapshot, path),
                    (_, None) => Some(None),
                    (Some(Source::Tree(tree)), entry) => text(tree, path, entry.as_ref()).ok(),
                    (None, Some(_)) => read(&self.folder.join(path)).ok(),
                }
            };
            let (shown, is_secret) = (masker.text(&name::encode(path)), self.hides(&reversal.now, path));
            let texts =
                (room > 0 && from.is_none() && !is_secret).then(|| text_in(&start).zip(text_in(&end))).flatten();
            let diff = texts.and_then(|texts| Some(self.compare_saved(&reversal.now, &shown, texts, masker)?.text));
            room = room.saturating_sub(diff.as_ref().map_or(0, String::len));
            let from = from.map(|from| masker.text(&name::encode(from)));
            let (diff, git_record) = (diff.filter(|diff| !diff.is_empty()), super::is_git_record(&shown));
            files.push(FileRestore { path: shown, effect, from, diff, git_record });
        }
        Ok(files)
    }
}
