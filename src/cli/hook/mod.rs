//! `hook`: what a coding agent calls, and how that is set up.

mod answer;
mod install;
mod status;

use std::process::ExitCode;

use pawl_hooks::Agent;

pub(crate) use self::answer::{answer_relayed, from_arguments};
pub(crate) use self::status::Hooks;
use super::failure::Failure;
use super::invocation::Invocation;

#[derive(clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    override_usage = "pawl hook <COMMAND> [--user] <AGENT>\n       pawl hook [--user] <AGENT>"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The agent that calls, with its payload on standard input: claude, codex, gemini, copilot or opencode
    #[arg(required = true)]
    agent: Option<Agent>,
    /// The call comes from the user's settings, and not from the project's
    #[arg(long, requires = "agent")]
    user: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add Pawl's hooks to an agent's settings, and keep all that is there
    Install(install::Args),
    /// Take Pawl's hooks out of an agent's settings. The journal stays
    Uninstall(install::Args),
}

pub(crate) fn run(here: &Invocation, Args { command, agent, user }: Args) -> ExitCode {
    let ended = match (command, agent) {
        (Some(Command::Install(args)), None) => install::install(here, args),
        (Some(Command::Uninstall(args)), None) => install::uninstall(here, args),
        (None, Some(agent)) => return answer::run(agent, user),
        _ => Err(Failure::usage("The agent comes last, as in `pawl hook install claude`.")),
    };
    ended.unwrap_or_else(|failure| failure.report(here.json)).into()
}
