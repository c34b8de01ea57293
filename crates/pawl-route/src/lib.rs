//! Picks the checks that a change needs, and runs them: the `pawl route` command.
//!
//! `checks` reads `checks.toml`. `base` and `changes` ask git what changed. `plan` picks the checks, `saved` holds
//! a saved plan against a fresh one, `execute` runs it and `report` prints it. `command` puts these in order.

mod args;
mod base;
mod changes;
mod checks;
mod command;
mod error;
mod execute;
mod explicit;
mod git;
mod host;
mod names;
mod plan;
mod report;
mod saved;
#[cfg(test)]
mod tests;

use std::io;
use std::process::ExitCode;

use pawl_limits::route as limits;

pub use args::Args;

/// Runs `pawl route` in the current folder. With `json`, standard output gets exactly one JSON value.
///
/// Exits with 0 if it did what was asked, 1 if a check failed or a saved plan was refused, and 2 for wrong usage or
/// configuration.
pub fn run(args: Args, json: bool) -> ExitCode {
    let host = host::Host { folder: ".".into(), environment: std::env::vars_os().collect() };
    ExitCode::from(command::run(&args, json, &host, &mut io::stdout(), &mut io::stderr()))
}
