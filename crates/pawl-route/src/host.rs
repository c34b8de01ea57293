//! The folder and environment that the command runs in: a parameter, so that tests need not change the process's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::limits::FILE_BYTES_MAX;

#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) folder: PathBuf,
    pub(crate) environment: BTreeMap<OsString, OsString>,
}

impl Host {
    /// An empty variable counts as unset, since that is what a CI template makes of a value that it lacks.
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(folder).stdin(Stdio::null());
        command
    }

    /// A file's text, less any BOM. A file that is too large or not UTF-8 gives `InvalidData`.
    pub(crate) fn read_text(&self, file: &Path) -> io::Result<String> {
        let invalid = |why| io::Error::new(io::ErrorKind::InvalidData, why);
        let mut bytes = Vec::new();
        File::open(self.folder.join(file))?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > FILE_BYTES_MAX {
            return Err(invalid(format!("it is larger than {FILE_BYTES_MAX} bytes")));
        }
        match str::from_utf8(&bytes) {
            Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text).to_owned()),
            Err(error) => Err(invalid(format!("line {} is not UTF-8", line_at(&bytes, error.valid_up_to())))),
        }
    }

    /// Where `file` is, with links among its folders followed. The file itself need not exist.
    pub(crate) fn locate(&self, file: &Path) -> io::Result<PathBuf> {
        let file = self.folder.join(file);
        match (file.parent(), file.file_name()) {
            (Some(folder), Some(name)) => Ok(folder.canonicalize()?.join(name)),
            _ => file.canonicalize(),
        }
    }
}

/// The line, from 1, that holds a byte.
pub(crate) fn line_at(text: &[u8], offset_bytes: usize) -> usize {
    1 + text.iter().take(offset_bytes).filter(|&&byte| byte == b'\n').count()
}
