//! Finds and reads the files that may be packed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use ignore::WalkBuilder;
use same_file::Handle;
use serde::Serialize;

use super::{Source, Tree};
use crate::limits::FILE_BYTES_MAX;
use crate::progress::Progress;
use crate::{Error, Request, parallel};

/// How many files were found but not searched, by cause. Ignored, hidden and left-out files are not counted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// They hold a NUL byte.
    pub binary: usize,
    /// They are over 1 MiB.
    pub huge: usize,
    /// Symbolic links are never followed. A target within the tree is read under its own path.
    pub links: usize,
    /// They cannot be opened, are not regular files, or have names that are not UTF-8.
    pub unreadable: usize,
}

enum Skip {
    Binary,
    Huge,
    Unreadable,
    LeftOut,
}

pub(crate) fn read(request: &Request, progress: &Progress) -> Result<(Tree, Skipped), Error> {
    let (folder, root) = fs::read_dir(&request.root)
        .and_then(|_| request.root.canonicalize())
        .and_then(|root| Ok((Dir::open_ambient_dir(&root, ambient_authority())?, root)))
        .map_err(|cause| Error::Root { root: request.root.clone(), cause })?;
    let leave_out: Vec<_> = request.leave_out.iter().map(|path| resolve(path)).collect();
    // Known by identity too, so that a hard link or a rename during the walk does not bring one back.
    let handles: Vec<_> = leave_out.iter().filter(|path| path.is_file()).flat_map(Handle::from_path).collect();

    let mut skipped = Skipped::default();
    let paths = list(&root, request.hidden, leave_out, &mut skipped, progress);
    let mut sources = Vec::new();
    for result in parallel::map("reading", progress, &paths, |(), path| load(&folder, path, &handles)) {
        match result {
            Ok(source) => sources.push(source),
            Err(Skip::Binary) => skipped.binary += 1,
            Err(Skip::Huge) => skipped.huge += 1,
            Err(Skip::Unreadable) => skipped.unreadable += 1,
            Err(Skip::LeftOut) => {}
        }
    }
    sources.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok((Tree::new(sources), skipped))
}

/// The path with no links in it, as far as it exists.
fn resolve(path: &Path) -> PathBuf {
    let resolved = |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(resolved).map_or_else(|| path.to_owned(), |path| path.components().collect())
}

/// The regular files, relative to the root.
fn list(
    root: &Path,
    hidden: bool,
    leave_out: Vec<PathBuf>,
    skipped: &mut Skipped,
    progress: &Progress,
) -> Vec<PathBuf> {
    // In a repository, ignore files apply from its top. Elsewhere those above the root are somebody else's.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .git_global(false)
        .require_git(in_repository)
        .parents(in_repository)
        .filter_entry(move |entry| {
            is_visible(entry.file_name(), hidden) && !leave_out.iter().any(|path| entry.path().starts_with(path))
        })
        .build();

    let mut paths = Vec::new();
    for entry in walk {
        progress.report("listing", paths.len(), None);
        match entry.map(|entry| (entry.file_type(), entry.into_path())) {
            Ok((Some(kind), path)) if kind.is_file() => paths.extend(path.strip_prefix(root).map(Path::to_owned)),
            Ok((Some(kind), _)) if kind.is_dir() => {}
            Ok((Some(kind), _)) if kind.is_symlink() => skipped.links += 1,
            // A pattern that does not parse is passed over, as git does.
            Err(error) if !error.is_io() => {}
            _ => skipped.unreadable += 1,
        }
    }
    paths
}

fn is_visible(name: &OsStr, hidden: bool) -> bool {
    match name.as_encoded_bytes() {
        b".git" | b".hg" | b".svn" | b".jj" | b".pawl" => false,
        b".github" => true,
        name => hidden || !name.starts_with(b"."),
    }
}

/// Whether a path beneath the root is hidden or left out. It need not exist.
pub(crate) fn is_passed_over(request: &Request, path: &Path) -> bool {
    let whole = resolve(&request.root).join(path);
    !path.iter().all(|name| is_visible(name, request.hidden))
        || request.leave_out.iter().any(|left_out| whole.starts_with(resolve(left_out)))
}

/// Opens through the root's handle, since a link that leaves the tree may have taken the file's place by now.
fn load(root: &Dir, path: &Path, leave_out: &[Handle]) -> Result<Source, Skip> {
    let parts: Option<Vec<_>> = path.iter().map(|part| part.to_str()).collect();
    let name = parts.ok_or(Skip::Unreadable)?.join("/");
    let handle = root.open(path).and_then(|file| Handle::from_file(file.into_std())).map_err(|_| Skip::Unreadable)?;
    if leave_out.contains(&handle) {
        return Err(Skip::LeftOut);
    }
    let bytes = read_at_most(handle.as_file(), FILE_BYTES_MAX).map_err(|_| Skip::Unreadable)?.ok_or(Skip::Huge)?;
    Source::new(name, &bytes).ok_or(Skip::Binary)
}

/// The whole file, or `None` if it is longer than `bytes_max`.
pub(crate) fn read_at_most(file: &File, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
    let Some(expected) = usize::try_from(file.metadata()?.len()).ok().filter(|&size| size <= bytes_max) else {
        return Ok(None);
    };
    let mut bytes = Vec::with_capacity(expected);
    // A pipe has no size, and a file may grow.
    file.take(bytes_max as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= bytes_max).then_some(bytes))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_became_a_link_after_it_was_listed_does_not_lead_outside() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for folder in [&inside, &outside] {
            fs::create_dir(folder.path().join("src")).unwrap();
            fs::write(folder.path().join("src/a.py"), "text").unwrap();
        }
        let root = Dir::open_ambient_dir(inside.path(), ambient_authority()).unwrap();
        let path = Path::new("src/a.py");
        assert!(load(&root, path, &[]).is_ok());
        for name in ["src/a.py", "src"] {
            fs::rename(inside.path().join(name), inside.path().join(name).with_extension("old")).unwrap();
            std::os::unix::fs::symlink(outside.path().join(name), inside.path().join(name)).unwrap();
            assert!(matches!(load(&root, path, &[]), Err(Skip::Unreadable)), "{name}");
        }
    }
}
