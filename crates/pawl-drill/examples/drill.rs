use clap::Parser;

#[derive(Parser)]
struct Cli {
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Drill(pawl_drill::Args),
}

fn main() -> std::process::ExitCode {
    let Cli { json, command: Command::Drill(args) } = Cli::parse();
    pawl_drill::run(args, json)
}
