//! Says in a few words what changed in git's own files, whose diffs tell a person little.

use super::{FileChange, FileEffect, some_of};

/// The part of a path that lies in a `.git` folder.
fn within_git(path: &str) -> Option<&str> {
    path.strip_prefix(".git/").or_else(|| Some(path.split_once("/.git/")?.1))
}

/// Whether git keeps this file for itself. Its settings and hooks are written by people, and can start programs.
pub(super) fn is_git_record(path: &str) -> bool {
    within_git(path)
        .is_some_and(|rest| !rest.split('/').any(is_setting) || rest.starts_with("refs/") || rest.starts_with("logs/"))
}

fn is_setting(name: &str) -> bool {
    matches!(name, "config" | "config.worktree" | "hooks" | "info")
}

/// Such as `set the branch main to 665fb8d, updated the index`. `None` if none of the files is git's.
pub(crate) fn git_words(files: &[FileChange]) -> Option<String> {
    let records: Vec<_> = files.iter().filter(|file| is_git_record(&file.path)).collect();
    // Packing moves refs into one file, and loses none.
    let packs = records.iter().any(|file| file.path.ends_with("/packed-refs") && file.lines_added > 0);
    let describe = |file: &&FileChange| {
        let now = file.diff.iter().flat_map(|diff| diff.lines().skip(2)).find_map(|line| line.strip_prefix('+'));
        let named = |kind: &str, name: &str| match (file.effect, now) {
            (FileEffect::Deleted, _) if file.lines_removed > 0 && !packs => Some(format!("deleted the {kind} {name}")),
            (FileEffect::Moved, _) => Some(format!("renamed a {kind} to {name}")),
            (_, now) => now.map(|commit| format!("set the {kind} {name} to {commit:.7}")),
        };
        let path = within_git(&file.path)?;
        match (path, path.strip_prefix("refs/").and_then(|rest| rest.split_once('/'))) {
            (_, Some(("heads", name))) => named("branch", name),
            (_, Some(("tags", name))) => named("tag", name),
            (_, Some(("remotes", name))) => named("remote branch", name),
            ("HEAD", _) => now.map(|now| match now.strip_prefix("ref: refs/heads/") {
                Some(branch) => format!("switched to {branch}"),
                None => format!("switched to {now:.7}"),
            }),
            ("logs/refs/stash", _) if file.effect == FileEffect::Deleted => Some("emptied the stash".to_owned()),
            ("logs/refs/stash", _) => Some("changed the stash".to_owned()),
            ("packed-refs", _) => Some("changed its packed branches and tags".to_owned()),
            ("index", _) => Some("updated the index".to_owned()),
            _ => None,
        }
    };
    let words: Vec<_> = records.iter().rev().filter_map(describe).collect();
    (!records.is_empty())
        .then(|| if words.is_empty() { "updated its records".to_owned() } else { some_of(&words, ", ") })
}
