//! `worker`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use pawl_actors::{Options, Schedule, Totals, Worker, WorkerEvent};
use pawl_agent::Agent;
use pawl_core::Span;
use pawl_web::Telemetry;

use super::{read_agent, with_config_near};
use crate::cli::failure::Failure;
use crate::cli::invocation::{Invocation, send_notices};
use crate::cli::reload::Reloader;
use crate::cli::serve::notifier;
use crate::cli::signals::Signals;
use crate::cli::terminal::{self, count};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Agent files, or folders that have an agent.toml
    #[arg(required = true, value_name = "AGENT")]
    agents: Vec<PathBuf>,
    /// Stop when all that is left waits for a person or a later tick
    #[arg(long)]
    until_idle: bool,
    /// How many units to work on at once
    #[arg(long, value_name = "N", default_value_t = Options::default().concurrency)]
    concurrency: usize,
    /// How long a worker that stops responding keeps its units
    #[arg(long, value_name = "TIME", default_value_t = Span(Options::default().lease))]
    lease: Span,
    /// Rounds after which a busy unit goes to the back of the line
    #[arg(long, value_name = "N", default_value_t = Options::default().rounds_per_lease)]
    rounds_per_lease: u32,
    /// Failed rounds after which a message is set aside
    #[arg(long, value_name = "N", default_value_t = Options::default().attempts)]
    attempts: u32,
    /// The pause after a first failure, which then doubles
    #[arg(long, value_name = "TIME", default_value_t = Span(Options::default().backoff))]
    backoff: Span,
    /// Migrate runs that began under another revision of their agent
    #[arg(long)]
    migrate: bool,
    /// Do not print a line for each round
    #[arg(long, short)]
    quiet: bool,
}

pub(super) async fn run(here: &Invocation, args: Args) -> Result<(), Failure> {
    let here = &with_config_near(here, &args.agents)?;
    let config = here.config()?;
    let read = |path: &PathBuf| read_agent(path, &config, &|name| config.variable(name));
    let agents = args.agents.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let Args { until_idle, concurrency, lease, rounds_per_lease, attempts, backoff, migrate, quiet, .. } = args;
    let listener = Arc::new(move |event: &WorkerEvent| {
        if !quiet || matches!(event, WorkerEvent::StoreError { .. }) {
            narrate(&event.to_string());
        }
    });
    let options = Options {
        concurrency,
        lease: lease.0,
        rounds_per_lease,
        attempts,
        backoff: backoff.0,
        migrate,
        until_idle,
        listener: Some(listener),
        observer: None,
    };
    let mut signals = Signals::new()?;
    let mut live = Reloader::open(config.clone()).await?;
    let engine = live.engine.clone();
    let telemetry = Telemetry::start(&engine, &|name| config.variable(name), false);
    let worked = async {
        let now = engine.journal.clock().await?.wall();
        let serving: Vec<_> = agents.iter().map(|(agent, schedule)| serving(agent, schedule.as_ref(), now)).collect();
        let worker = Worker::new(&engine, agents, options).map_err(Failure::usage)?;
        serving.iter().filter(|_| !quiet && !until_idle).for_each(|line| narrate(line));
        config.has_notifications().then(|| notifier(&config, &engine)).transpose()?;
        live.start_chores();
        let totals = tokio::select! {
            totals = worker.run(signals.next()) => totals,
            never = live.run(&()) => match never {},
        };
        live.stop_chores().await;
        send_notices(&live.config, &live.engine).await;
        Ok::<_, Failure>(totals?)
    };
    let worked = worked.await;
    live.close().await;
    telemetry.flush().await;
    print_totals(here, &worked?)
}

fn narrate(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

fn serving(agent: &Agent, schedule: Option<&Schedule>, now: pawl_core::Time) -> String {
    let tick = schedule
        .and_then(|schedule| Some(format!(", next tick at {}", schedule.format_time(schedule.next_after(now)?))));
    format!("{:<10} {}{}", "working", agent.id, tick.unwrap_or_default())
}

fn print_totals(here: &Invocation, totals: &Totals) -> Result<(), Failure> {
    let mut line = format!("Handled {}", count(totals.handled as usize, "message"));
    let mut next = Vec::new();
    if totals.waited > 0 {
        line += &format!("; {} stopped for a person", count(totals.waited as usize, "round"));
        next.push((here.command("messages"), "see what still waits, and for what"));
    }
    if totals.set_aside > 0 {
        line += &format!("; set {} aside", totals.set_aside);
        next.push((here.command("messages --set-aside"), "see why"));
    }
    here.print(totals, || format!("{line}.\n{}", terminal::next(&next)))
}
