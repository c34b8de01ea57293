//! A live run. The processes, from the top:
//!
//! ```text
//! driver ─ stage (one for each case: the agent, P, Q and the canary)
//!            ├─ anchor (the first process in the namespaces)
//!            └─ keeper (one for each launch) ─ guard ─ tool server
//! ```

mod agent;
pub(crate) mod canary;
mod client;
pub(crate) mod clock;
pub(crate) mod driver;
mod http;
pub(crate) mod keeper;
pub(crate) mod launcher;
#[cfg(target_os = "linux")]
mod namespace;
pub(crate) mod origin;
mod recipient;
pub(crate) mod setup;
pub(crate) mod stage;
pub(crate) mod tool_server;
mod tool_switches;
mod tools;
mod tree;
pub(crate) mod watched;
pub(crate) mod wire;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Context, Error, Result};

pub(crate) fn own_program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find this program's own file")
}

/// `pawl drill …`, as an argument list.
pub(crate) fn own_arguments(arguments: &[&str]) -> Result<Vec<String>> {
    let program = path_text(&own_program()?)?;
    Ok([program.as_str(), "drill"].iter().chain(arguments).map(|argument| (*argument).to_owned()).collect())
}

pub(crate) fn own_command(arguments: &[&str]) -> Result<Command> {
    command(&own_arguments(arguments)?)
}

pub(crate) fn command(arguments: &[String]) -> Result<Command> {
    let (program, arguments) = arguments.split_first().ok_or_else(|| Error::new("the command is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Paths reach a guard in JSON, so they must be text.
pub(crate) fn path_text(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| Error::new(format!("the path {} is not UTF-8; use one that is", path.display())))
}
