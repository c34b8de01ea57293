//! Runs the real engine against a simulated clock, store, network and recipient, under faults drawn from one seed.
//!
//! `cluster` keeps Pawl's processes, `agents` and `people` use them, and `storm` does the harm that is not tied to one
//! step. All that happens goes into a `history`, which `check` judges once `calm` has let the work finish.

mod agents;
mod calm;
mod check;
mod cluster;
mod history;
mod limits;
mod network;
mod people;
mod policy;
mod random;
mod recipient;
mod store;
mod storm;
mod tables;
mod twin;
mod world;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use tokio::task::JoinSet;

pub use self::check::{Promise, Violation};
use self::cluster::Cluster;
use self::history::{Entry, Fact};
use self::twin::Twin;
use self::world::World;

/// What came of one seed.
pub struct Run {
    pub violations: Vec<Violation>,
    history: Vec<Entry>,
}

impl Run {
    /// All that happened, a line for each fact.
    pub fn trace(&self) -> impl Iterator<Item = String> {
        self.history.iter().enumerate().map(|(at, entry)| format!("{at:5} {:7} ms  {:?}", entry.steady_ms, entry.fact))
    }

    /// How many calls that change something were sent to the recipient.
    pub fn sent(&self) -> usize {
        self.history.iter().filter(|entry| matches!(entry.fact, Fact::Sent(_))).count()
    }

    /// The kinds of fault, state and reason that it met.
    pub fn reached(&self) -> BTreeSet<String> {
        self.history.iter().filter_map(|entry| entry.fact.kind()).collect()
    }
}

/// Runs one seed. The engine keeps its lock files in `folder`, which no other run may use meanwhile.
pub fn run(seed: u64, folder: &Path) -> io::Result<Run> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let twin = seed.is_multiple_of(limits::SEEDS_PER_TWIN).then(Twin::new).transpose()?;
    let history = runtime.block_on(async {
        let world = World::new(seed, twin);
        let cluster = Cluster::new(&world, folder);
        let mut tasks = JoinSet::new();
        storm::begin(&cluster, &mut tasks);
        people::begin(&cluster, &mut tasks);
        let agents = agents::begin(&cluster);
        tokio::time::sleep(limits::STORM).await;
        world.end_faults();
        tasks.join_all().await;
        let unfinished: Vec<_> = agents.join_all().await.into_iter().flatten().collect();
        calm::finish(&cluster, &unfinished).await;
        world.take_history()
    });
    Ok(Run { violations: check::judge(&history), history })
}
