//! What a project's snapshot leaves out, and whether the rest is within the limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use pawl_core::Limits;
use pawl_limits::coding::FILE_SHARE_OF_SNAPSHOT;
use pawl_snapshot::Error;

use super::take::over_limit;
use super::{git, git_index};

/// Folders that a build or an install makes again, wherever they are.
const REBUILT: &[&str] = &[
    "node_modules",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".pnpm-store",
    ".tox",
    ".nox",
    ".dart_tool",
    ".zig-cache",
];
/// Files that show the same of a `target` beside them. Without one, that may be anybody's folder.
const BUILD_FILES: &[&str] = &["Cargo.toml", "pom.xml", "build.sbt"];
/// All that Python's virtual environments hold by themselves.
const OF_ENVIRONMENTS: &str =
    "pyvenv.cfg bin lib lib64 include share etc man Scripts Lib Include .gitignore .lock .DS_Store";

#[derive(PartialEq)]
pub(super) enum Omit {
    /// It is never saved, and nobody misses it.
    Always,
    /// It can be rebuilt, as far as can be told now.
    Rebuildable,
    Irreplaceable,
}

pub(super) struct Sieve<'a> {
    project: &'a Path,
    /// Absolute paths.
    leave_out: &'a [PathBuf],
    /// The folders that hold a file that Git tracks.
    tracked: OnceLock<BTreeSet<PathBuf>>,
}

impl<'a> Sieve<'a> {
    pub(super) fn new(project: &'a Path, leave_out: &'a [PathBuf]) -> Self {
        Self { project, leave_out, tracked: OnceLock::new() }
    }

    /// Why the absolute path `place` is left out, if it is.
    pub(super) fn omits(&self, place: &Path, is_folder: bool) -> Option<Omit> {
        let is_it = |left_out: &PathBuf| left_out.as_os_str() == place.as_os_str();
        let (is_listed, name) = (self.leave_out.iter().any(is_it), place.file_name()?);
        // Nearly every path is an ordinary file, and taking a path apart is slow.
        if !(is_folder || is_listed || git::is_transient_name(name)) {
            return None;
        }
        let path = place.strip_prefix(self.project).unwrap_or(place);
        // Putting back a journal of tools would make it forget what it has sent.
        if name == ".pawl" || is_listed {
            Some(Omit::Irreplaceable)
        } else if (git::is_transient_name(name) && git::inside(path).is_some()) || (is_folder && name == "__pycache__")
        {
            Some(Omit::Always)
        } else if !is_folder {
            None
        } else if git::is_objects(path, place) {
            Some(Omit::Irreplaceable)
        } else {
            let is_built = REBUILT.iter().any(|rebuilt| name == *rebuilt)
                || (name == "target" && BUILD_FILES.iter().any(|file| place.with_file_name(file).exists()))
                || ["CACHEDIR.TAG", "conda-meta"].iter().any(|mark| place.join(mark).exists())
                || is_only_environment(place);
            let tracked = || self.tracked.get_or_init(|| git_index::tracked_folders(self.project));
            (is_built && !tracked().contains(path)).then_some(Omit::Rebuildable)
        }
    }
}

/// `python -m venv` also takes a folder that has somebody's work in it.
fn is_only_environment(place: &Path) -> bool {
    let is_usual = |entry: std::fs::DirEntry| OF_ENVIRONMENTS.split(' ').any(|usual| entry.file_name() == usual);
    place.join("pyvenv.cfg").exists() && place.read_dir().is_ok_and(|entries| entries.flatten().all(is_usual))
}

/// Says why a project cannot be saved, if it is over the limits. It reads no file, and stops as soon as it knows.
pub fn check_project_size(project: &Path, limits: &Limits, leave_out: &[PathBuf]) -> Result<(), String> {
    let leave_out: Vec<PathBuf> = leave_out.iter().map(|path| project.join(path).components().collect()).collect();
    let sieve = Sieve::new(project, &leave_out);
    let (mut folders, mut entries, mut bytes) = (vec![project.to_owned()], 0, 0);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let (place, Ok(status)) = (entry.path(), entry.metadata()) else { continue };
            if sieve.omits(&place, status.is_dir()).is_some() {
                continue;
            } else if status.is_dir() {
                folders.push(place);
            } else if status.len() <= limits.snapshot_bytes_max / FILE_SHARE_OF_SNAPSHOT {
                bytes += status.len();
            }
            entries += 1;
            if entries > limits.snapshot_entries_max {
                return Err(too_large(&Error::TooManyEntries(limits.snapshot_entries_max)));
            } else if bytes > limits.snapshot_bytes_max {
                return Err(too_large(&Error::TooManyBytes(limits.snapshot_bytes_max)));
            }
        }
    }
    Ok(())
}

pub(super) fn too_large(error: &Error) -> String {
    format!(
        "the project is too large: {}. Start the agent in a smaller folder, or name the large folders in pawl.toml, as \
         `[coding] leave_out = [\"data\"]`, and run `pawl trust`",
        over_limit(error).unwrap_or_default()
    )
}
