//! Whether the refs that an undo has put back still lead anywhere. Snapshots do not hold Git's objects, and a script may
//! have pruned those that nothing referred to.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::git;

/// A clause for each of these files that names an object which is gone. The paths are recorded ones.
pub(super) fn dangling(project: &Path, paths: impl Iterator<Item = PathBuf>) -> Vec<String> {
    let check = |path: PathBuf| {
        let (inner, place) = (git::inside(&path).filter(|_| !git::is_log(&path))?, project.join(&path));
        let is_ref =
            inner.iter().any(|part| part == "refs") || inner.ends_with("HEAD") || inner.ends_with("packed-refs");
        let text = fs::read_to_string(Some(&place).filter(|_| is_ref && !git::is_of_remotes(&path))?).ok()?;
        let is_store = |objects: &PathBuf| objects.join("pack").is_dir();
        let objects = place.ancestors().map(|above| above.join("objects")).find(is_store)?;
        // A repository that borrows objects may have any of them elsewhere.
        let is_whole = !objects.join("info/alternates").exists();
        // A line of the stash's log gives the entry before it, and then its own.
        let column = usize::from(inner.ends_with("logs/refs/stash"));
        let mut ids = text.lines().filter_map(|line| line.split(' ').nth(column)).filter(|id| id.len() >= 40);
        let gone = ids.find(|id| is_whole && hex::decode(id).is_ok_and(|id| !has(&objects, &id)))?;
        Some(format!("{} names {gone:.12}, which Git has pruned", path.display()))
    };
    paths.filter_map(check).collect()
}

fn has(objects: &Path, id: &[u8]) -> bool {
    let packs = objects.join("pack").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut indexes = packs.filter(|path| path.extension().is_some_and(|ending| ending == "idx"));
    objects.join(hex::encode(&id[..1])).join(hex::encode(&id[1..])).exists()
        || indexes.any(|index| is_listed(&index, id).unwrap_or(false))
}

/// A pack's index has eight bytes of header, then for each first byte how many ids go up to it, and then the sorted ids.
fn is_listed(index: &Path, id: &[u8]) -> std::io::Result<bool> {
    let (mut file, mut head) = (File::open(index)?, [0; 8 + 256 * 4]);
    file.read_exact(&mut head)?;
    let count = |first: usize| head[8..].as_chunks().0.get(first).map_or(0, |bytes| u32::from_be_bytes(*bytes));
    let (start, end) = (count(usize::from(id[0]).wrapping_sub(1)), count(id[0].into()));
    file.seek(SeekFrom::Current(i64::from(start) * id.len() as i64))?;
    let mut alike = Vec::new();
    file.take(u64::from(end.saturating_sub(start)) * id.len() as u64).read_to_end(&mut alike)?;
    Ok(alike.chunks(id.len()).any(|other| other == id))
}
