//! `copy-store`.

use super::failure::{Exit, Failure};
use super::invocation::Invocation;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_here: &Invocation, _args: Args) -> Result<Exit, Failure> {
    Err(Failure::usage("This build does not have that command."))
}
