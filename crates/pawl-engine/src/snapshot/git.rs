//! What a snapshot of a project needs to know of Git's own files. It never runs `git`, which a repository's settings
//! can make run anything.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use pawl_snapshot::Snapshot as Tree;

use super::Disk;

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

/// A lock or a daemon's file. Putting one back would only get in Git's way.
pub(super) fn is_transient(path: &Path) -> bool {
    let name = name(path);
    (name.ends_with(".lock") || name.starts_with("fsmonitor--daemon") || ["gc.pid", "gc.log"].contains(&name))
        && inside(path).is_some()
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
fn outer_folders(project: &Path) -> (Option<PathBuf>, Option<PathBuf>) {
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

impl Disk {
    /// Whether `path` is an index that stages the same in both. Even `git status` rewrites the times in it.
    pub(super) fn has_same_staged_files(&self, path: &Path, saved: &Tree, other: &Tree) -> bool {
        if name(path) != "index" || inside(path).is_none() {
            return false;
        }
        let contents = |tree: &Tree| {
            let mut bytes = Vec::new();
            tree.read(path, &mut bytes).ok().map(|()| bytes)
        };
        // Files that were only looked at are not in the store.
        let on_disk = || other.entry(path).ok()?.and_then(|_| fs::read(self.folder.join(path)).ok());
        let [one, other] = [contents(saved), contents(other).or_else(on_disk)].map(|index| staged_files(&index?));
        one.is_some() && one == other
    }
}

/// The mode, object, flags and name of each entry of an index, as `gitformat-index` lays them out.
fn staged_files(index: &[u8]) -> Option<Vec<u8>> {
    // The index does not say whether its objects are named by SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|id_bytes| entries(index, id_bytes))
}

fn entries(index: &[u8], id_bytes: usize) -> Option<Vec<u8>> {
    let number = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
    let (version, count) = (number(index.strip_prefix(b"DIRC")?, 0)?, number(index, 8)?);
    let (mut rest, mut staged) = (index.get(12..index.len().checked_sub(id_bytes)?)?, Vec::new());
    for _ in 0..count {
        let is_extended = rest.get(40 + id_bytes)? & 0x40 != 0;
        let mut name = 42 + id_bytes + if is_extended { 2 } else { 0 };
        if version == 4 {
            name += rest.get(name..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let end = name + rest.get(name..)?.iter().position(|byte| *byte == 0)? + 1;
        staged.extend([rest.get(24..28)?, rest.get(40..end)?].concat());
        rest = rest.get(if version == 4 { end } else { end.next_multiple_of(8) }..)?;
    }
    // One that is split keeps most of its entries in another file.
    while !rest.is_empty() {
        rest = rest.get(8 + number(rest, 4)? as usize..).filter(|_| !rest.starts_with(b"link"))?;
    }
    Some(staged)
}
