//! `serve` and `inbox`.

use super::failure::{Exit, Failure};
use super::invocation::Invocation;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) fn run(_here: &Invocation, command: Command) -> Result<Exit, Failure> {
    match command {}
}
