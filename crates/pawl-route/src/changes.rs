//! Asks git which paths have changed since the base.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::git::Git;
use crate::limits::GIT_ARGUMENT_PATHS_MAX;

/// Each changed path as git spells it, from the top of the repository, in byte order.
pub(crate) type Changes = BTreeMap<String, Change>;

#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub(crate) deleted: bool,
    /// Git knows nothing of it: it is in neither the base, HEAD nor the index.
    pub(crate) untracked: bool,
    /// If not, its name here holds `\xNN` escapes and is not its real one.
    pub(crate) utf8: bool,
}

/// The union of what differs from `base` to `head`, from there to the index, and from there to the disk.
///
/// Rename detection is off, so a rename is a deletion and an addition, and both sides count.
pub(crate) fn since(git: &Git, base: &str, head: &str) -> Result<Changes> {
    let mut changes = Changes::new();
    let whole = ["-z", "--no-renames", "--ignore-submodules=none"];

    let committed = git.bytes(&[&["diff-tree", "-r", "--name-status"], &whole[..], &[base, head, "--"]].concat())?;
    let mut fields = records(&committed);
    while let (Some(status), Some(path)) = (fields.next(), fields.next()) {
        note(&mut changes, path, status == b"D", false);
    }

    let uncommitted = git.bytes(&[&["status", "--porcelain", "--untracked-files=all"], &whole[..]].concat())?;
    for (status, path) in records(&uncommitted).filter_map(|record| record.split_at_checked(3)) {
        // In a conflict, `UD` and `DU` leave the file on disk.
        let deleted = status != b"UD " && matches!(status, b"D  " | [_, b'D', _]);
        // An untracked repository within this one is listed as a folder.
        note(&mut changes, path.strip_suffix(b"/").unwrap_or(path), deleted, status == b"?? ");
    }

    note_hidden(git, &mut changes)?;
    Ok(changes)
}

/// `git status` does not look at files marked assume-unchanged or skip-worktree, but the checks would.
fn note_hidden(git: &Git, changes: &mut Changes) -> Result<()> {
    let index = git.bytes(&["ls-files", "-z", "-v", "--stage"])?;
    let mut to_compare = Vec::new();
    for record in records(&index).filter(|record| matches!(record, [b'S' | b's' | b'h', ..])) {
        // TAG MODE ID STAGE, a tab, the path.
        let mut halves = record.splitn(2, |&byte| byte == b'\t');
        let (Some(entry), Some(bytes)) = (halves.next(), halves.next()) else { continue };
        let (Some(id), Ok(path)) = (entry.split(|&byte| byte == b' ').nth(2), str::from_utf8(bytes)) else {
            note(changes, bytes, false, false);
            continue;
        };
        match git.top.join(path).symlink_metadata() {
            Ok(found) if found.is_file() => to_compare.push((path, id)),
            Ok(_) => note(changes, bytes, false, false),
            Err(_) if entry.starts_with(b"h") => note(changes, bytes, true, false),
            // A sparse checkout leaves out files that have not changed.
            Err(_) => {}
        }
    }
    for files in to_compare.chunks(GIT_ARGUMENT_PATHS_MAX) {
        let arguments: Vec<_> = ["hash-object", "--"].into_iter().chain(files.iter().map(|(path, _)| *path)).collect();
        for ((path, indexed), on_disk) in files.iter().zip(git.text(&arguments)?.lines()) {
            if on_disk.as_bytes() != *indexed {
                note(changes, path.as_bytes(), false, false);
            }
        }
    }
    Ok(())
}

/// A later note is nearer to the disk, so it decides whether the path is deleted.
fn note(changes: &mut Changes, path: &[u8], deleted: bool, untracked: bool) {
    let (name, utf8) = match str::from_utf8(path) {
        Ok(name) => (name.to_owned(), true),
        Err(_) => (path.escape_ascii().to_string(), false),
    };
    let change = changes.entry(name).or_insert(Change { deleted, untracked, utf8 });
    change.deleted = deleted;
    change.utf8 &= utf8;
}

fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
