//! Looks at files and trees, and saves their contents. No link is followed.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_core::Digest;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use super::{Disk, Entry, Saved, Snapshot, name};
use crate::audit::Tally;
use crate::home;

impl Disk {
    /// What is under `roots` now. With `save_as`, the contents are on disk under that name when it returns.
    pub(crate) fn scan(&self, roots: &[String], save_as: Option<&str>) -> Result<Snapshot, String> {
        let tally = self.tallies.begin(if save_as.is_some() { "Paths saved" } else { "Paths compared" });
        let mut scan =
            Scan { disk: self, saving: save_as.is_some(), pack: None, bytes: 0, snapshot: Snapshot::default(), tally };
        for root in roots {
            let path = self.path_of(root);
            let missing =
                missing_folders(&path).map_err(|error| format!("{} cannot be reached: {error}", path.display()))?;
            scan.snapshot.missing_folders.extend(missing.iter().map(|folder| self.name_of(folder)));
            let mut waiting = vec![path];
            while let Some(path) = waiting.pop() {
                scan.visit(&path, &mut waiting).map_err(|error| format!("{}: {error}", path.display()))?;
            }
        }
        let Scan { pack, mut snapshot, .. } = scan;
        if let Some(name) = save_as {
            (snapshot.machine, snapshot.pack) = (self.machine()?, name.to_owned());
            let kept = pack.map_or(Ok(()), |pack| keep(pack, &self.pack_path(name)));
            kept.map_err(|error| format!("{} cannot be written: {error}", self.pack_path(name).display()))?;
        }
        Ok(Snapshot { roots: roots.to_vec(), ..snapshot })
    }
}

/// The folders above `path` that do not exist. The nearest that does must be a folder, reached through no link.
pub(super) fn missing_folders(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut missing = Vec::new();
    for folder in path.ancestors().skip(1) {
        match folder.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => missing.push(folder.to_owned()),
            Err(error) => return Err(error),
            Ok(metadata) if metadata.is_dir() && !folder.ancestors().any(Path::is_symlink) => break,
            Ok(_) => return Err(io::Error::other(format!("{} is a file or is behind a link", folder.display()))),
        }
    }
    Ok(missing)
}

fn keep(pack: BufWriter<NamedTempFile>, path: &Path) -> io::Result<()> {
    let file = pack.into_inner().map_err(io::IntoInnerError::into_error)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    home::sync_folder(path.parent().unwrap_or(path))
}

struct Scan<'a> {
    disk: &'a Disk,
    saving: bool,
    pack: Option<BufWriter<NamedTempFile>>,
    bytes: u64,
    snapshot: Snapshot,
    tally: Tally,
}

impl Scan<'_> {
    fn visit(&mut self, path: &Path, waiting: &mut Vec<PathBuf>) -> io::Result<()> {
        let name = self.disk.name_of(path);
        let metadata = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            _ if self.snapshot.entries.contains_key(&name) => return Ok(()),
            metadata => metadata?,
        };
        let (mode, saved) = describe(&metadata, self.bytes);
        let entry = if metadata.is_file() {
            self.read_file(path, mode, metadata.len())?
        } else if metadata.is_dir() {
            for child in fs::read_dir(path)? {
                waiting.push(child?.path());
                self.check_count(waiting.len())?;
            }
            Entry::Folder { mode }
        } else if metadata.is_symlink() {
            Entry::Link { target: name::encode(&path.read_link()?) }
        } else {
            Entry::Special
        };
        if self.saving {
            Arc::make_mut(&mut self.snapshot.saved).insert(name.clone(), saved);
        }
        Arc::make_mut(&mut self.snapshot.entries).insert(name, entry);
        self.tally.add(1);
        self.check_count(waiting.len())
    }

    fn check_count(&self, waiting: usize) -> io::Result<()> {
        let max = self.disk.limits.snapshot_entries_max;
        if self.snapshot.entries.len() + waiting <= max {
            return Ok(());
        }
        Err(io::Error::other(format!("there are over {max} files. Name fewer, or raise `snapshot_entries_max`")))
    }

    fn read_file(&mut self, path: &Path, mode: u32, length: u64) -> io::Result<Entry> {
        let max = self.disk.limits.snapshot_bytes_max;
        let too_much =
            || io::Error::other(format!("the files hold over {max} bytes. Name fewer, or raise `snapshot_bytes_max`"));
        let room = max.saturating_sub(self.bytes);
        if length > room {
            return Err(too_much());
        }
        if self.saving && self.pack.is_none() {
            self.pack = Some(BufWriter::new(NamedTempFile::new_in(self.disk.home.folder("snapshots")?)?));
        }
        let mut file = File::open(path)?.take(room.saturating_add(1));
        let (size, digest) = match &mut self.pack {
            Some(pack) => copy(&mut file, pack)?,
            None => copy(&mut file, &mut io::sink())?,
        };
        self.bytes += size;
        if size > room { Err(too_much()) } else { Ok(Entry::File { mode, size, digest }) }
    }
}

/// Returns how many bytes were copied, and their SHA-256.
pub(super) fn copy(from: &mut impl Read, to: &mut impl Write) -> io::Result<(u64, Digest)> {
    let (mut hash, mut size, mut buffer) = (Sha256::new(), 0, [0; 32 << 10]);
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok((size, Digest(hash.finalize().into()))),
            Ok(count) => {
                hash.update(&buffer[..count]);
                to.write_all(&buffer[..count])?;
                size += count as u64;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[cfg(unix)]
pub(super) fn describe(metadata: &Metadata, offset: u64) -> (u32, Saved) {
    use std::os::unix::fs::MetadataExt;
    let shared_inode = (metadata.is_file() && metadata.nlink() > 1).then(|| metadata.ino());
    (metadata.mode() & 0o7777, Saved { offset, owner: (metadata.uid(), metadata.gid()), shared_inode })
}

#[cfg(not(unix))]
pub(super) fn describe(metadata: &Metadata, offset: u64) -> (u32, Saved) {
    (if metadata.permissions().readonly() { 0o444 } else { 0o644 }, Saved { offset, ..Saved::default() })
}
