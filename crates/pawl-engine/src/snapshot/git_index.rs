//! Reads Git's index, as `gitformat-index` lays it out.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pawl_snapshot::Snapshot as Tree;

use super::{Disk, git};

#[derive(PartialEq)]
struct Entry {
    name: Vec<u8>,
    /// Its mode, object and flags, without its times.
    staged: Vec<u8>,
}

impl Disk {
    /// Whether `path` is an index that stages the same in both. Even `git status` rewrites the times in it.
    pub(super) fn has_same_staged_files(&self, path: &Path, saved: &Tree, other: &Tree) -> bool {
        if !path.ends_with("index") || git::inside(path).is_none() {
            return false;
        }
        let contents = |tree: &Tree| {
            let mut bytes = Vec::new();
            tree.read(path, &mut bytes).ok().map(|()| bytes)
        };
        // Files that were only looked at are not in the store.
        let on_disk = || other.entry(path).ok()?.and_then(|_| fs::read(self.folder.join(path)).ok());
        let [one, other] = [contents(saved), contents(other).or_else(on_disk)].map(|index| entries(&index?));
        one.is_some() && one == other
    }
}

/// The project's folders that hold a file in its index, at any depth.
pub(super) fn tracked_folders(project: &Path) -> BTreeSet<PathBuf> {
    let index = git::outer_folders(project).0.unwrap_or_else(|| project.join(".git")).join("index");
    let files = index.is_file().then(|| entries(&fs::read(index).ok()?)).flatten().unwrap_or_default();
    let mut folders = BTreeSet::new();
    for file in files {
        let name = String::from_utf8_lossy(&file.name);
        _ = Path::new(&*name).ancestors().skip(1).all(|folder| folders.insert(folder.to_owned()));
    }
    folders
}

fn entries(index: &[u8]) -> Option<Vec<Entry>> {
    // The index does not say whether its objects are named by SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|id_bytes| entries_with(index, id_bytes))
}

fn entries_with(index: &[u8], id_bytes: usize) -> Option<Vec<Entry>> {
    let number = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
    let (version, count) = (number(index.strip_prefix(b"DIRC")?, 0)?, number(index, 8)?);
    let (mut rest, mut entries) = (index.get(12..index.len().checked_sub(id_bytes)?)?, Vec::<Entry>::new());
    for _ in 0..count {
        let is_extended = rest.get(40 + id_bytes)? & 0x40 != 0;
        let mut start = 42 + id_bytes + if is_extended { 2 } else { 0 };
        let (staged, mut name) = ([rest.get(24..28)?, rest.get(40..start)?].concat(), Vec::new());
        // Version 4 gives how much to drop from the end of the name before, seven bits to a byte.
        if version == 4 {
            let digits =
                rest.get(start..=start + rest.get(start..)?.iter().take(4).position(|byte| byte & 0x80 == 0)?)?;
            let dropped = digits.iter().fold(-1, |sum, byte| ((sum + 1) << 7) | i64::from(byte & 0x7f));
            let last = entries.last().map_or(&[][..], |last| &last.name);
            name.extend(&last[..last.len().saturating_sub(dropped.try_into().ok()?)]);
            start += digits.len();
        }
        let end = start + rest.get(start..)?.iter().position(|byte| *byte == 0)?;
        name.extend(&rest[start..end]);
        entries.push(Entry { name, staged });
        rest = rest.get(if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
    }
    // One that is split keeps most of its entries in another file.
    while !rest.is_empty() {
        rest = rest.get(8 + number(rest, 4)? as usize..).filter(|_| !rest.starts_with(b"link"))?;
    }
    Some(entries)
}
