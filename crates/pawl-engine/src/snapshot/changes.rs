//! What an action changed, file by file, for a person to read.

use std::collections::HashMap;
use std::path::Path;

use pawl_core::Masker;
use pawl_core::limits::{ACTION_DIFF_BYTES_MAX, DIFF_INPUT_BYTES_MAX};
use pawl_snapshot::{Difference, Entry, Kind, Snapshot as Tree};
use serde::Serialize;

use super::reversal::Change;
use super::{Disk, format_1, name, words};

#[derive(Clone, Debug, Serialize)]
pub struct FileChange {
    pub path: String,
    pub effect: FileEffect,
    /// Where it was moved from.
    pub from: Option<String>,
    pub lines_added: usize,
    pub lines_removed: usize,
    /// A unified diff, with secrets masked.
    pub diff: Option<String>,
    /// What a diff does not show, such as a change of mode, or that the file is binary.
    pub notes: Vec<String>,
    /// Git keeps it for itself, as it does its index.
    pub git_record: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEffect {
    Created,
    Deleted,
    Changed,
    Moved,
}

impl FileChange {
    fn new(path: String, was_there: bool, is_there: bool) -> Self {
        let effect = match (was_there, is_there) {
            (false, _) => FileEffect::Created,
            (_, false) => FileEffect::Deleted,
            _ => FileEffect::Changed,
        };
        let git_record = super::is_git_record(&path);
        Self { path, effect, from: None, lines_added: 0, lines_removed: 0, diff: None, notes: Vec::new(), git_record }
    }
}

impl Disk {
    /// `proposed` is the diff that was worked out before the call.
    pub(crate) fn file_changes(
        &self,
        change: &Change,
        masker: &Masker,
        proposed: Option<String>,
    ) -> Result<Vec<FileChange>, String> {
        const UNSEEN: &str = "how it left them was not recorded";
        if let Some(why) = &change.before.lost {
            return Err(format!("they were not saved, as {why}"));
        } else if let Some(packed) = &change.before.format_1 {
            // Only the digests of what it wrote were kept.
            let after = change.format_1_after.as_ref().ok_or(UNSEEN)?;
            let names = format_1::differences(&packed.entries, after);
            let diff = proposed.filter(|_| names.len() == 1).map(|diff| masker.text(&diff));
            let describe = |name: &String| FileChange {
                diff: diff.clone().filter(|_| !self.is_secret(&name::decode(name))),
                notes: vec!["an earlier release saved it, without its new contents".to_owned()],
                ..FileChange::new(masker.text(name), packed.entries.contains_key(name), after.contains_key(name))
            };
            return Ok(names.into_iter().map(describe).collect());
        } else if !self.took(&change.before)? {
            return Err("they were saved on another machine".to_owned());
        }
        let after = change.after.as_ref().ok_or(UNSEEN)?;
        let differences = self.differences(&change.before, after)?;
        let (before, after) = (self.open(&change.before)?, self.open(after)?);
        let (mut files, mut room) = (Vec::new(), ACTION_DIFF_BYTES_MAX);
        for (difference, from) in with_moves(&differences) {
            let (path, was, is) = (&difference.path, difference.before.as_ref(), difference.after.as_ref());
            let mut file = FileChange::new(masker.text(&name::encode(path)), was.is_some(), is.is_some());
            if let Some(from) = from {
                (file.effect, file.from) = (FileEffect::Moved, Some(masker.text(&name::encode(from))));
                files.push(file);
                continue;
            }
            file.notes = notes(difference).iter().map(|note| masker.text(note)).collect();
            let is_file = |entry: Option<&Entry>| entry.is_some_and(|entry| entry.kind == Kind::File);
            if (is_file(was) || is_file(is)) && !was.zip(is).is_some_and(|(was, is)| was.same_contents(is)) {
                let diff = || {
                    let secret = || "it has held a secret, so its text is not shown".to_owned();
                    if self.hides(&change.before, path) {
                        return Err(secret());
                    }
                    let texts = (text(&before, path, was)?, text(&after, path, is)?);
                    self.compare_saved(&change.before, &file.path, texts, masker).ok_or_else(secret)
                };
                match diff() {
                    Err(why) => file.notes.push(why),
                    Ok(diff) => {
                        (file.lines_added, file.lines_removed) = (diff.added, diff.removed);
                        room = room.saturating_sub(diff.text.len());
                        file.notes
                            .extend((room == 0).then(|| "the action's diff is too long to include it".to_owned()));
                        file.diff = Some(diff.text).filter(|_| room > 0);
                    }
                }
            }
            files.push(file);
        }
        Ok(files)
    }
}

/// Each difference, with where it came from if it was moved there. The place that it left is not listed again.
pub(super) fn with_moves(differences: &[Difference]) -> Vec<(&Difference, Option<&Path>)> {
    let mut gone = HashMap::<_, Vec<_>>::new();
    for (at, difference) in differences.iter().enumerate().rev().filter(|(_, gone)| gone.after.is_none()) {
        difference.before.iter().for_each(|entry| gone.entry(entry.size).or_default().push((at, entry)));
    }
    let mut sources = HashMap::new();
    for (at, difference) in differences.iter().enumerate().filter(|(_, new)| new.before.is_none()) {
        let Some((entry, alike)) = difference.after.as_ref().and_then(|new| Some((new, gone.get_mut(&new.size)?)))
        else {
            continue;
        };
        if let Some(found) = alike.iter().rposition(|(_, old)| old.same_inode(entry) && *old == entry) {
            sources.insert(at, alike.remove(found).0);
        }
    }
    let left: std::collections::HashSet<_> = sources.values().collect();
    let listed = differences.iter().enumerate().filter(|(at, _)| !left.contains(at));
    listed.map(|(at, difference)| (difference, sources.get(&at).map(|from| &*differences[*from].path))).collect()
}

fn notes(difference: &Difference) -> Vec<String> {
    let kind = |entry: &Entry| match entry.kind {
        Kind::File => "a file".to_owned(),
        Kind::Folder => "a folder".to_owned(),
        Kind::Link => format!("a link to {}", name::encode(&entry.link_target().unwrap_or_default())),
        Kind::Pipe => "a pipe".to_owned(),
        Kind::Socket => "a socket".to_owned(),
        Kind::BlockDevice | Kind::CharacterDevice => "a device".to_owned(),
    };
    let (was, is) = match (&difference.before, &difference.after) {
        (Some(was), Some(is)) => (was, is),
        (was, is) => return was.iter().chain(is).filter(|entry| entry.kind != Kind::File).map(kind).collect(),
    };
    let owner = |entry: &Entry| format!("{}:{}", entry.owner.0, entry.owner.1);
    let notes = [
        (kind(was) != kind(is)).then(|| format!("{} became {}", kind(was), kind(is))),
        (was.kind == is.kind && was.mode != is.mode).then(|| format!("mode {:o} became {:o}", was.mode, is.mode)),
        (was.owner != is.owner).then(|| format!("owner {} became {}", owner(was), owner(is))),
        (!was.same_attributes(is)).then(|| "its ACL or extended attributes changed".to_owned()),
        difference.is_relink().then(|| "a hard link was made or broken".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}

/// `None` if no file is there. The error says why there is no text.
pub(super) fn text(tree: &Tree, path: &Path, entry: Option<&Entry>) -> Result<Option<String>, String> {
    let Some(entry) = entry.filter(|entry| entry.kind == Kind::File) else { return Ok(None) };
    if entry.size > DIFF_INPUT_BYTES_MAX {
        return Err(format!("too long to compare: {} bytes", entry.size));
    }
    let mut bytes = Vec::new();
    tree.read(path, &mut bytes).map_err(words)?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map(Some).ok_or_else(|| format!("not text: {} bytes", entry.size))
}
