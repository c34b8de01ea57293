//! Runs git: reading only, offline, and whatever the user's settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Output;

use crate::error::{Error, Fault, Result};
use crate::host::Host;

/// A git hook exports these. The repository that counts is the one that holds `checks.toml`.
const REPOSITORY_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"];

const SETTINGS: [(&str, &str); 4] =
    [("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("LC_ALL", "C")];

pub(crate) struct Git<'a> {
    host: &'a Host,
    /// The top of the working tree, with no links on the way.
    pub(crate) top: PathBuf,
}

impl<'a> Git<'a> {
    /// The repository that holds `folder`, which has no links on the way.
    pub(crate) fn open(host: &'a Host, folder: &Path) -> Result<Self> {
        let within = Self { host, top: folder.to_owned() };
        // Counting the steps up works for any name of a folder, UTF-8 or not.
        let steps_up = within.text(&["rev-parse", "--show-cdup"])?.matches("..").count();
        Ok(Self { host, top: folder.ancestors().nth(steps_up).unwrap_or(folder).to_owned() })
    }

    /// How git spells `file`, if it is in the working tree.
    pub(crate) fn spelling(&self, file: &Path) -> Option<String> {
        let parts: Option<Vec<_>> = file.strip_prefix(&self.top).ok()?.iter().map(OsStr::to_str).collect();
        Some(parts?.join("/"))
    }

    pub(crate) fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.output(arguments)?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(arguments, &output)) }
    }

    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(trimmed(&self.bytes(arguments)?))
    }

    /// For a command that says no by exiting with 1.
    pub(crate) fn answer(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments)?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(arguments, &output)),
        }
    }

    fn output(&self, arguments: &[&str]) -> Result<Output> {
        let mut command = self.host.command("git", &self.top);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        // A file system monitor is a program of the user's choosing, and may lag behind the disk.
        command.envs(SETTINGS).args(["-c", "core.fsmonitor="]).args(arguments).output().map_err(|error| {
            Error::new(Fault::GitError, format!("cannot start git: {error}"), "install git, or use the profile `full`")
        })
    }

    fn failure(&self, arguments: &[&str], output: &Output) -> Error {
        let said = trimmed(&output.stderr).lines().collect::<Vec<_>>().join(" ");
        let why = format!("`git {}` failed in {}: {said}", arguments.first().unwrap_or(&""), self.top.display());
        Error::new(Fault::GitError, why, "`changed` needs a working git repository; the profile `full` does not")
    }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}
