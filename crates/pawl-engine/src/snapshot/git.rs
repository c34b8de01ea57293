//! What a snapshot of a project needs to know of Git's own files. It never runs `git`, which a repository's settings
//! can make run anything.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// The part of a recorded path that lies in a repository's own folder. One outside the project may be bare.
pub(super) fn inside(path: &Path) -> Option<&Path> {
    let is_repository = |folder: &&Path| {
        folder.ends_with(".git") || (folder.is_absolute() && folder.extension() == Some(OsStr::new("git")))
    };
    path.strip_prefix(path.ancestors().skip(1).find(is_repository)?).ok()
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Whether the recorded `path`, which is at `place` on disk, is a repository's store of objects.
pub(super) fn is_objects(path: &Path, place: &Path) -> bool {
    matches!(name(path), "objects" | "lfs")
        && inside(path).is_some()
        && ["HEAD", "refs"].iter().all(|beside| place.with_file_name(beside).exists())
}

/// The name of a lock or a daemon's file. Putting one back in a repository would only get in Git's way.
pub(super) fn is_transient_name(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.ends_with(b".lock") || name.starts_with(b"fsmonitor--daemon") || name == b"gc.pid" || name == b"gc.log"
}

/// What Git writes as a diary. If it has grown since, it is left as it is. The stash's log is the stash itself.
pub(super) fn is_log(path: &Path) -> bool {
    inside(path).is_some_and(|inner| {
        let is_reflog = inner.iter().take_while(|part| *part != "refs").any(|part| part == "logs");
        (is_reflog && !inner.ends_with("logs/refs/stash"))
            || ["ORIG_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE"].contains(&name(inner))
    })
}

/// What Git knows of remotes. An undo does not change those, and editors fetch all the time.
pub(super) fn is_of_remotes(path: &Path) -> bool {
    inside(path).is_some_and(|inner| {
        name(inner) == "FETCH_HEAD" || inner.ancestors().any(|above| above.ends_with("refs/remotes"))
    })
}

/// The folder that `file` names on its first line, after `prefix`.
fn named_folder(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
    let folder = file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()?;
    folder.join("HEAD").is_file().then_some(folder)
}

/// Where a linked worktree or a submodule keeps its index, and where it shares its refs with other worktrees.
pub(super) fn outer_folders(project: &Path) -> (Option<PathBuf>, Option<PathBuf>) {
    let own = named_folder(&project.join(".git"), "gitdir:");
    let shared = own.as_ref().and_then(|own| named_folder(&own.join("commondir"), ""));
    (own, shared)
}

/// Those of a project's refs, index, stash and config that lie outside it.
pub(super) fn outer_roots(project: &Path) -> Vec<PathBuf> {
    let (own, shared) = outer_folders(project);
    let shared = shared.iter().flat_map(|at| ["refs", "packed-refs", "config", "logs/refs"].map(|name| at.join(name)));
    own.into_iter().chain(shared).collect()
}

/// The store of objects of a linked worktree or a submodule.
pub(super) fn outer_objects(project: &Path) -> Option<PathBuf> {
    let (own, shared) = outer_folders(project);
    Some(shared.or(own)?.join("objects")).filter(|objects| objects.is_dir())
}

/// The files of the branches that other worktrees have checked out. Whoever works there moves them.
pub(super) fn others_branches(project: &Path) -> Vec<PathBuf> {
    let (Some(own), Some(shared)) = outer_folders(project) else { return Vec::new() };
    let linked = shared.join("worktrees").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let heads = linked.chain([shared.clone()]).filter(|folder| *folder != own);
    let branches = heads.filter_map(|folder| fs::read_to_string(folder.join("HEAD")).ok());
    let files =
        |head: String| Some(["", "logs"].map(|at| shared.join(at).join(head.trim_start_matches("ref:").trim())));
    branches.filter_map(files).flatten().collect()
}

/// Whether an absolute path is among the refs and config that a linked worktree shares, and is not its own branch.
pub(super) fn is_shared(project: &Path, path: &Path) -> bool {
    let (Some(own), Some(shared)) = outer_folders(project) else { return false };
    let head = fs::read_to_string(own.join("HEAD")).unwrap_or_default();
    path.starts_with(shared) && !path.starts_with(own) && !branch_of(&head).is_some_and(|branch| path.ends_with(branch))
}

/// The ref that the text of a `HEAD` names.
pub(super) fn branch_of(head: &str) -> Option<&str> {
    head.strip_prefix("ref:").map(str::trim)
}
