//! `hook`: what a coding agent calls, and how that is set up.

mod answer;

use std::process::ExitCode;

use pawl_hooks::Agent;

pub(crate) use self::answer::{answer_relayed, from_arguments};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent that calls, with its payload on standard input: claude, codex, gemini, copilot or opencode
    agent: Agent,
    /// The call comes from the user's settings, and not from the project's
    #[arg(long)]
    user: bool,
}

pub(crate) fn run(Args { agent, user }: Args) -> ExitCode {
    answer::run(agent, user)
}
