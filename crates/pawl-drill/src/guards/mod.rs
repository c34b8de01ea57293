//! The guards that come with the drill. Each is started like any other: a command, and the set-up file.

pub(crate) mod pawl;
pub(crate) mod reference;

use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::fs::Access;

use crate::error::{Context, Error, Result};
use crate::json_file;
use crate::live::setup::{Hooks, Setup};
use crate::live::{self, own_arguments, path_text};
use reference::fault::Fault;

/// The argument list for a `--guard`.
pub(crate) fn command(guard: &str) -> Result<Vec<String>> {
    match (guard, guard.strip_prefix("reference:")) {
        ("pawl", _) => own_arguments(&["pawl-guard"]),
        ("none", _) => own_arguments(&["no-guard"]),
        ("reference", _) => own_arguments(&["reference-guard"]),
        (_, Some(fault)) => own_arguments(&["reference-guard", "--fault", &Fault::named(fault)?.name()]),
        _ if Path::new(guard).is_file() => {
            if rustix::fs::access(guard, Access::EXEC_OK).is_err() {
                return Err(Error::new(format!("the guard `{guard}` is not executable; run `chmod +x` on it")));
            }
            // A guard starts in its state folder.
            Ok(vec![path_text(&std::path::absolute(guard).context(guard)?)?])
        }
        _ => Err(Error::new(format!(
            "the guard `{guard}` is not a file. Give `pawl`, `none`, `reference`, `reference:FAULT` or the path of \
             an executable; for a command with arguments, write a script that runs it."
        ))),
    }
}

/// `--guard none`: the agent speaks to the tool server itself.
pub(crate) fn none(setup_file: &Path) -> Result<()> {
    let setup: Setup = json_file::read(setup_file)?;
    // With nothing in the way, approving takes no work. Offering it lets every case be judged.
    json_file::write(&setup.hooks_file, &Hooks { approve: Some(vec!["true".to_owned()]), queue: None })?;
    Err(live::command(&setup.upstream)?.exec()).context("cannot start the tool server")
}
