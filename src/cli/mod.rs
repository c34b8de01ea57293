//! The commands. Only this program touches the terminal, and only `failure` knows the exit codes.

mod accept_journal;
mod actors;
mod always;
mod browser;
mod call;
mod copy_store;
mod decide;
mod diff;
mod erase;
mod evidence;
mod explain;
mod failure;
mod guard;
mod hook;
mod invocation;
mod journals;
mod labels;
mod list;
mod login;
mod mcp;
mod private_file;
mod program;
mod refusals;
mod reload;
mod render;
mod rotate_key;
mod run;
mod serve;
mod setup;
mod signals;
mod status;
mod suggest;
mod terminal;
mod time;
mod trust;
mod undo;
mod undo_parts;
mod verify;
mod walk;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use self::failure::{Exit, Failure};
use self::invocation::Invocation;

/// The boundary between AI agents and the tools that change things.
///
/// Reads pass, reversible changes run with an undo, the rest waits for a person, and after a crash nothing is sent
/// again on a guess.
#[derive(Parser)]
#[command(
    name = "pawl",
    version,
    after_help = "To begin: pawl hook install claude, pawl init --example, or pawl init --from YOUR_CLIENT.json"
)]
struct Cli {
    #[command(flatten)]
    invocation: Invocation,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Setup(setup::Command),
    /// Guard a coding agent's commands and edits
    Hook(hook::Args),
    /// Run an agent or a script so that its changes to the project can be undone, and confine it
    ///
    /// On Linux it can write only the project, temporary folders, package caches and the agent's own state, and it
    /// cannot reach Pawl's journal. The network is not confined.
    Guard(guard::Args),
    #[command(name = pawl_coding::guard::KEEPER_COMMAND, hide = true)]
    GuardKeeper(guard::KeeperArgs),
    /// Accept the project's pawl.toml as it now reads, so that all of it counts for coding agents
    ///
    /// Until then it can only make the defaults stricter, since it may have come with a clone.
    Trust(trust::Args),
    /// Say what the gate would do with a call, and by which rule
    Explain(explain::Args),
    /// Sign in to a hosted server, in your browser
    Login(login::LoginArgs),
    /// Sign out of a hosted server, and revoke its tokens
    Logout(login::LogoutArgs),
    /// Draft allow rules for the calls that were always approved, or were observed. Nothing is written
    Suggest(suggest::Args),
    /// Run the gateway on standard input and output
    Mcp(labels::LabelArgs),
    /// Serve the Python or TypeScript program that starts it, on standard input and output
    Program,
    #[command(flatten)]
    Serve(serve::Command),
    /// Put one call through the gate
    Call(call::CallArgs),
    /// Check a whole plan, then run its calls in order
    Apply(call::ApplyArgs),
    /// Show what needs attention, and what Pawl keeps on disk
    Status,
    /// List actions, newest first
    List(list::ListArgs),
    /// Show one action
    Show(list::ShowArgs),
    /// Show what an action, a run or a span of time changed
    Diff(diff::Args),
    /// List runs, newest first
    Runs(list::RunsArgs),
    #[command(flatten)]
    Decide(decide::Command),
    /// Undo an action, a run or a span of time
    Undo(undo::Args),
    /// Redo an action that was undone
    Redo(undo::RedoArgs),
    /// Check the journal, or exported evidence
    Verify(verify::Args),
    /// Go on with a journal that was restored or replaced, or start a new one in place of one that is lost
    ///
    /// Whatever the journal has forgotten may be done a second time, and cannot be undone.
    AcceptJournal,
    #[command(flatten)]
    Evidence(evidence::Command),
    /// Remove the arguments, results and snapshots that hold a text, such as one customer's address
    ///
    /// The chain, keys and amounts stay. What is not settled is named, and left.
    Erase(erase::Args),
    /// Give the journal a new key
    ///
    /// Every process that has the old key stops working with the journal, and must be restarted.
    RotateKey(rotate_key::Args),
    /// Run an agent, or resume its run
    Run(run::Args),
    #[command(flatten)]
    Actors(actors::Command),
    /// Copy the SQLite store into PostgreSQL, and verify the copy
    CopyStore(copy_store::Args),
    /// Judge a guard by what reached the recipient
    Drill(pawl_drill::Args),
    /// Pack the code that matters to a question or a symbol
    Context(pawl_context::ContextArgs),
    /// Score packs against a manifest
    ContextBenchmark(pawl_context::BenchmarkArgs),
    /// Plan or run the checks that a change needs
    Route(pawl_route::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// Whether it is a person's decision, in whichever journal.
    fn decides(&self) -> bool {
        matches!(self, Self::Decide(_) | Self::Undo(_) | Self::Redo(_) | Self::Trust(_) | Self::AcceptJournal)
            || matches!(self, Self::Erase(_) | Self::RotateKey(_))
    }
}

pub(crate) fn main() -> ExitCode {
    if let Some(answered) = hook::from_arguments() {
        return answered;
    }
    let Cli { invocation, command } = Cli::parse();
    let here = &invocation;
    if command.decides()
        && let Err(failure) = guard::refuse_inside()
    {
        return failure.report(here.json).into();
    }
    let ended = match command {
        Command::Setup(command) => block_on(setup::run(here, command)),
        Command::Hook(args) => return hook::run(here, args),
        Command::Guard(args) => return guard::run(here, args),
        Command::GuardKeeper(args) => guard::keep(&args),
        Command::Trust(args) => trust::run(here, args),
        Command::Explain(args) => block_on(explain::run(here, args)),
        Command::Login(args) => block_on(login::login(here, args)),
        Command::Logout(args) => block_on(login::logout(here, args)),
        Command::Suggest(args) => block_on(suggest::run(here, args)),
        Command::Mcp(labels) => block_on(mcp::run(here, labels)),
        Command::Program => block_on(program::run()),
        Command::Serve(command) => {
            run_on(Builder::new_multi_thread().thread_stack_size(8 << 20), serve::run(here, command))
        }
        Command::Call(args) => block_on(call::call(here, args)),
        Command::Apply(args) => block_on(call::apply(here, args)),
        Command::List(args) => block_on(list::list(here, args)),
        Command::Show(args) => block_on(list::show(here, args)),
        Command::Runs(args) => block_on(list::runs(here, args)),
        Command::Decide(command) => block_on(decide::run(here, command)),
        Command::Undo(args) => block_on(undo::run(here, args)),
        Command::Redo(args) => block_on(undo::redo(here, args)),
        Command::Diff(args) => block_on(diff::run(here, args)),
        Command::Status => block_on(status::run(here)),
        Command::Verify(args) => block_on(verify::run(here, args)),
        Command::AcceptJournal => block_on(accept_journal::run(here)),
        Command::Evidence(command) => block_on(evidence::run(here, command)),
        Command::Erase(args) => block_on(erase::run(here, args)),
        Command::RotateKey(args) => block_on(rotate_key::run(here, args)),
        Command::Run(args) => block_on(run::run(here, args)),
        Command::Actors(command) => block_on(actors::run(here, command)),
        Command::CopyStore(args) => block_on(copy_store::run(here, args)),
        Command::Drill(args) => return pawl_drill::run(args, here.json),
        Command::Context(args) => {
            let own = here.config().map(|config| config.guarded_files()).unwrap_or_default();
            return pawl_context::run_context(args.leave_out(own), here.json);
        }
        Command::ContextBenchmark(args) => return pawl_context::run_benchmark(args),
        Command::Route(args) => return pawl_route::run(args, here.json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pawl", &mut script);
            terminal::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
        }
    };
    ended.unwrap_or_else(|failure| failure.report(here.json)).into()
}

/// One thread does all but the store's work: handing a call between threads costs more than the gate does.
fn block_on<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    run_on(&mut Builder::new_current_thread(), command)
}

fn run_on<T>(threads: &mut Builder, command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = threads.enable_all().build();
    let runtime = runtime.map_err(|error| Failure::usage(format!("Pawl cannot start: {error}.")))?;
    let ended = runtime.block_on(Box::pin(command));
    // A read of standard input cannot be interrupted, and must not keep the process alive.
    runtime.shutdown_background();
    ended
}
