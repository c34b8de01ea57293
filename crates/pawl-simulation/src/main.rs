//! `pawl-simulation SEED` prints one run's trace. `pawl-simulation FROM..TO` runs many, on every core.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

const USAGE: &str = "Give a seed, such as 7, or a range, such as 0..1000. With --all, a range goes on after a failure.";

#[derive(Default)]
struct Totals {
    seeds: u64,
    failed: u64,
    sent: usize,
    /// How many seeds met each kind of fault, state and reason.
    reached: BTreeMap<String, u64>,
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let range = |text: &str| text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    let passed = match args.as_slice() {
        [seed] if !seed.contains("..") => seed.parse().ok().map(one),
        [seeds] => range(seeds).filter(|seeds| !seeds.is_empty()).map(|seeds| many(seeds, false)),
        [seeds, all] if all == "--all" => range(seeds).filter(|seeds| !seeds.is_empty()).map(|seeds| many(seeds, true)),
        _ => None,
    };
    match passed.unwrap_or_else(|| Err(io::Error::other(USAGE))) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}

fn one(seed: u64) -> io::Result<bool> {
    let (run, mut out) = (pawl_simulation::run(seed, tempfile::tempdir()?.path())?, io::stdout().lock());
    run.trace().try_for_each(|line| writeln!(out, "{line}"))?;
    run.violations.iter().try_for_each(|violation| writeln!(out, "seed {seed}: {violation}"))?;
    Ok(run.violations.is_empty())
}

fn many(seeds: Range<u64>, all: bool) -> io::Result<bool> {
    let (next, totals) = (AtomicU64::new(seeds.start), Mutex::new(Totals::default()));
    let work = || -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= seeds.end || (!all && totals.lock().failed > 0) {
                return Ok(());
            }
            let (run, mut totals) = (pawl_simulation::run(seed, folder.path())?, totals.lock());
            (totals.seeds, totals.sent) = (totals.seeds + 1, totals.sent + run.sent());
            run.reached().into_iter().for_each(|kind| *totals.reached.entry(kind).or_default() += 1);
            totals.failed += u64::from(!run.violations.is_empty());
            let mut shown = BTreeSet::new();
            for violation in run.violations.iter().filter(|violation| shown.insert(violation.promise)) {
                writeln!(io::stdout(), "seed {seed}: {violation}")?;
            }
        }
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| io::Error::other("A run panicked."))?)
    })?;
    let (Totals { seeds, failed, sent, reached }, mut out) = (totals.into_inner(), io::stdout().lock());
    reached.iter().filter(|_| failed == 0 || all).try_for_each(|(kind, count)| writeln!(out, "{count:8}  {kind}"))?;
    writeln!(out, "{seeds} seeds, {sent} changes sent, {failed} seeds failed")?;
    Ok(failed == 0)
}
