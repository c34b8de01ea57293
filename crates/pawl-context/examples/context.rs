//! The two commands on their own, without the rest of Pawl.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use pawl_context::{BenchmarkArgs, ContextArgs, run_benchmark, run_context};

#[derive(Parser)]
struct Cli {
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Context(ContextArgs),
    ContextBenchmark(BenchmarkArgs),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command {
        Command::Context(args) => run_context(args, cli.json),
        Command::ContextBenchmark(args) => run_benchmark(args),
    }
}
