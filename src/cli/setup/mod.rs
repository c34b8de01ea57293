//! `init`, `check`, `tools` and `pin`. Only `check` opens the store.

mod against;
mod check;
mod init;
mod pin;
mod tools;

pub(super) use against::replay;
use pawl_config::{Drift, SourceOffer};
use serde::Serialize;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::render;
use super::terminal::{self, BOLD, WAITS, paint};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Draft a pawl.toml. Nothing is overwritten
    Init(init::Args),
    /// Validate the set-up, its store and its agents, starting each server. Tell whether coding agents' hooks fire
    Check(check::Args),
    /// List the tools and their tiers
    Tools,
    /// Accept tool definitions into pawl.lock
    Pin(pin::Args),
}

pub(crate) async fn run(here: &Invocation, command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Init(args) => init::run(here, args).await,
        Command::Check(args) => check::run(here, args).await,
        Command::Tools => tools::run(here).await,
        Command::Pin(args) => pin::run(here, args).await,
    }
}

/// A source, or one tool of it, that cannot be used.
#[derive(Serialize)]
struct Unavailable {
    source: String,
    error: String,
}

fn unavailable(offers: &[SourceOffer]) -> Vec<Unavailable> {
    let down = offers.iter().filter_map(|offer| Some((&offer.settings.label, offer.tools.as_ref().err()?)));
    down.map(|(source, error)| Unavailable { source: source.clone(), error: error.clone() }).collect()
}

impl Unavailable {
    fn report(&self) {
        let Self { source, error } = self;
        terminal::error(&if error.contains(source) { error.clone() } else { format!("{source}: {error}") });
    }
}

fn show_drift(drift: &Drift) -> String {
    let how = if drift.new { "is new" } else { "has changed" };
    format!("{} {}:\n{}\n", paint(BOLD, &drift.tool), paint(WAITS, how), render::diff(&drift.diff, 2))
}

/// The tools that programs have declared. It makes no journal, and leaves one that cannot be opened to `check`.
async fn remembered_tools(config: &pawl_config::Config) -> Vec<pawl_engine::RememberedTool> {
    let Ok(mut setup) = config.setup().map(|assembled| assembled.setup) else { return Vec::new() };
    if matches!(&setup.store, pawl_engine::StoreAt::Sqlite(file) if !file.exists()) {
        return Vec::new();
    }
    // Opening records a raised epoch, and merely looking must revoke nothing.
    setup.policy.epoch = 0;
    let Ok(engine) = pawl_engine::Engine::open(setup).await else { return Vec::new() };
    let remembered = engine.journal.remembered_tools().await;
    engine.close().await;
    remembered.unwrap_or_default()
}
