//! `pawl guard`, and what other commands say when they are run under it.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use pawl_coding::guard::{self, Outside, Request};

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::terminal::{self, shell_word};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also let the command change this file or folder. An undo does not cover it. Repeatable
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Record the command for undo, but do not confine it
    #[arg(long)]
    unconfined: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(crate) struct KeeperArgs {
    channel: i32,
    socket: Option<PathBuf>,
}

pub(crate) fn run(here: &Invocation, args: Args) -> ExitCode {
    match super::block_on(guarded(here, args)) {
        Ok(Ok(status)) => guard::end_like(status),
        Ok(Err(error)) => {
            terminal::error(&error.to_string());
            error.exit_code().into()
        }
        Err(failure) => failure.report(false).into(),
    }
}

async fn guarded(here: &Invocation, args: Args) -> Result<Result<ExitStatus, guard::Error>, Failure> {
    let Args { allow_write, unconfined, command } = args;
    if Outside::find().is_some() {
        return Err(Failure::usage(
            "This is already running under `pawl guard`, and a second guard cannot start inside the first. Run the \
             command by itself: the first guard confines and records it.",
        ));
    }
    let project = here.project()?;
    if !std::env::current_dir().and_then(|at| at.canonicalize()).is_ok_and(|at| at.starts_with(project.folder())) {
        return Err(Failure::usage("--config names another project. Start `pawl guard` in the project to be guarded."));
    }
    let shown = command.iter().map(|word| shell_word(&word.to_string_lossy())).collect::<Vec<_>>().join(" ");
    let request = Request { command, shown, allow_write, unconfined, answer_hook: super::hook::answer_relayed };
    let ended = guard::run(&project, request, &terminal::note).await;
    if ended.is_ok() && std::io::stderr().is_terminal() {
        terminal::note(&format!("The guard has ended. `{}` shows what can be undone.", here.command("list")));
    }
    Ok(ended)
}

pub(crate) fn keep(args: &KeeperArgs) -> Result<Exit, Failure> {
    let kept = guard::keep(args.channel, args.socket.as_deref());
    kept.map(|()| Exit::Done).map_err(|error| Failure::usage(format!("The guard's keeper cannot work: {error}.")))
}

/// For the commands that decide, and those that need the journal which a guard closes.
pub(crate) fn refuse_inside() -> Result<(), Failure> {
    match Outside::find() {
        None => Ok(()),
        Some(_) => Err(Failure::usage(
            "This cannot be done under `pawl guard`, which keeps Pawl's journal and decisions from the command that it \
             runs. A person can do it in another terminal, in the same project.",
        )),
    }
}
