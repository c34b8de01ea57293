//! Finds `checks.toml`, and holds what it says.

mod parse;

use std::path::{Path, PathBuf};

use globset::GlobSet;

use crate::error::{Error, Fault, Result};
use crate::host::Host;

const FILE_NAME: &str = "checks.toml";

/// A valid `checks.toml`: every name in it is a declared check.
pub(crate) struct Checks {
    /// The file, in a folder with no links on the way.
    pub(crate) file: PathBuf,
    /// Checks run here, and patterns start here.
    pub(crate) folder: PathBuf,
    /// In the order of the file.
    pub(crate) declared: Vec<Check>,
    pub(crate) quick: Option<Vec<String>>,
    pub(crate) full: Vec<String>,
    pub(crate) mappings: Vec<Mapping>,
    /// The CI's own files, beyond those that every project has.
    pub(crate) ci: GlobSet,
}

pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
}

/// One `[[paths]]` entry.
pub(crate) struct Mapping {
    pub(crate) patterns: GlobSet,
    pub(crate) invariant: Option<String>,
    pub(crate) checks: Vec<String>,
}

impl Checks {
    pub(crate) fn load(host: &Host, named: Option<&Path>) -> Result<Self> {
        let file = match named {
            Some(folder) if host.folder.join(folder).is_dir() => folder.join(FILE_NAME),
            Some(file) => file.to_owned(),
            None => nearest(host)?,
        };
        let unreadable = |error| {
            let why = format!("cannot read {}: {error}", file.display());
            Error::new(Fault::FileError, why, "pass --checks with a checks.toml that is saved as UTF-8")
        };
        let text = host.read_text(&file).map_err(unreadable)?;
        parse::parse(host.locate(&file).map_err(unreadable)?, &text)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Check> {
        self.declared.iter().find(|check| check.name == name)
    }
}

impl Check {
    /// The program's file, if it is given as a path and not looked up in `PATH`.
    pub(crate) fn script(&self, folder: &Path) -> Option<PathBuf> {
        self.program.contains('/').then(|| folder.join(&self.program))
    }
}

/// The search ends at the top of the repository: a `checks.toml` above it is another project's, and names commands.
fn nearest(host: &Host) -> Result<PathBuf> {
    let help = "write a checks.toml at the top of the repository, or pass --checks FILE";
    let start = (host.folder.canonicalize())
        .map_err(|error| Error::new(Fault::FileError, format!("cannot find the current folder: {error}"), help))?;
    for folder in start.ancestors() {
        if folder.join(FILE_NAME).symlink_metadata().is_ok() {
            return Ok(folder.join(FILE_NAME));
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    let why = format!("there is no {FILE_NAME} in {}, or above it in its repository", start.display());
    Err(Error::new(Fault::FileError, why, help))
}
