//! `evidence`, `public-key`, `prune`, and `verify` of a file.

use super::failure::{Exit, Failure};
use super::invocation::Invocation;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) async fn run(_here: &Invocation, command: Command) -> Result<Exit, Failure> {
    match command {}
}

pub(crate) async fn verify_file(
    _here: &Invocation,
    _file: &std::path::Path,
    _key: Option<&str>,
) -> Result<Exit, Failure> {
    Err(Failure::usage("This build does not check evidence."))
}
