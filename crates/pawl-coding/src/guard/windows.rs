//! Running the command on Windows, where nothing is confined and the console gives it Ctrl-C.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use pawl_hooks::{Agent, Answer};

use super::{Error, Request};
use crate::Project;

pub(super) struct Prepared(Vec<OsString>);

impl Prepared {
    pub(super) fn new(_: &Project, request: Request, _: &dyn Fn(&str)) -> io::Result<Self> {
        Ok(Self(request.command))
    }

    pub(super) async fn run(self, _: &dyn Fn(&str)) -> Result<ExitStatus, Error> {
        let name = self.0.first().cloned().unwrap_or_default();
        // This also finds `claude.cmd` for `claude`.
        let program = which::which(&name).map_err(|_| Error::missing(&name))?;
        // The guard must outlive Ctrl-C, to record the end.
        let _caught = tokio::signal::windows::ctrl_c().map_err(Error::cannot_start)?;
        let status = tokio::process::Command::new(program).args(self.0.iter().skip(1)).status().await;
        status.map_err(|error| Error::not_executable(&name, &error.to_string()))
    }
}

/// The guard that confines this process. There never is one.
pub enum Outside {}

impl Outside {
    pub fn find() -> Option<Self> {
        None
    }

    pub fn answer_hook(&self, _: Agent, _: bool, _: &[u8]) -> Result<Answer, String> {
        match *self {}
    }
}

pub fn keep(_: i32, _: Option<&Path>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Exits with the command's code, which may not fit in an `ExitCode`.
pub fn end_like(status: ExitStatus) -> ExitCode {
    std::process::exit(status.code().unwrap_or(1))
}
