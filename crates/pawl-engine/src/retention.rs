//! Keeps the snapshot store within its bounds, says what it holds, and checks it.
//!
//! No daemon does this. The first change of each day starts a sweep, which nobody waits for until Pawl closes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use parking_lot::Mutex;
use pawl_core::limits::{SNAPSHOT_AGE_MIN, SNAPSHOT_SWEEP_GAP_MAX, SNAPSHOT_SWEEP_INTERVAL};
use pawl_core::{ActionId, Event, State, Time};
use pawl_limits::audit::ACTIONS_PER_STEP;
use pawl_snapshot::{Effort, Reference, Store};
use serde::Serialize;

use crate::home::Home;
use crate::journal::{Indexed, Journal, Transaction};
use crate::report::format_time;
use crate::snapshot::{CONTENTS, Disk, words};
use crate::store::sqlite::Sqlite;
use crate::store::{Listing, StoreError};
use crate::tasks::Tasks;

/// Ends the name of the file beside the store that says when the last sweep began, in seconds since 1970.
const SWEPT: &str = "swept";
const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long a process goes without reading [`SWEPT`] again.
const CHECK_INTERVAL: Duration = Duration::from_secs(600);

/// Looks after what Pawl keeps on this machine's disk.
pub struct Retention {
    pub(crate) journal: Arc<Journal>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) tasks: Arc<Tasks>,
    /// The SQLite store's file.
    pub(crate) file: Option<PathBuf>,
    /// When this process last looked whether a sweep is due.
    pub(crate) last_check: Mutex<Option<Instant>>,
}

/// What Pawl keeps on this machine's disk.
#[derive(Clone, Debug, Serialize)]
pub struct DiskUse {
    /// `None` for a journal that is not a file here.
    pub journal_bytes: Option<u64>,
    pub snapshot_bytes: u64,
    /// Actions, and steps of undos, whose files are saved.
    pub snapshots: usize,
    pub oldest_snapshot: Option<String>,
    /// Snapshots that an earlier release took, which only `prune` drops.
    pub old_format_bytes: u64,
    pub snapshot_total_bytes_max: u64,
    pub snapshot_days_max: u32,
}

impl DiskUse {
    /// What two journals keep together. The limits are the first one's.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            journal_bytes: [self.journal_bytes, other.journal_bytes].into_iter().flatten().reduce(|a, b| a + b),
            snapshot_bytes: self.snapshot_bytes + other.snapshot_bytes,
            snapshots: self.snapshots + other.snapshots,
            oldest_snapshot: [self.oldest_snapshot, other.oldest_snapshot].into_iter().flatten().min(),
            old_format_bytes: self.old_format_bytes + other.old_format_bytes,
            ..self
        }
    }
}

/// Gives up the room that the store keeps for this moment: a journal on a full disk cannot even be opened without it.
pub fn release_reserve(folder: &Path) {
    for store in Home::within(folder).path.join(CONTENTS).read_dir().into_iter().flatten().flatten() {
        Store::release_reserves(&store.path());
    }
}

fn unavailable(why: String) -> StoreError {
    StoreError::Unavailable(format!("the snapshots cannot be looked after: {why}"))
}

fn references<'a>(indexed: impl IntoIterator<Item = &'a Indexed>) -> Vec<Reference> {
    indexed.into_iter().flat_map(|indexed| &indexed.references).copied().collect()
}

/// How many of `droppable` fit in `max` bytes beside `kept`. `sizes` has one for each of their references, in order.
fn fitting(kept: &[Indexed], droppable: &[Indexed], sizes: &[u64], max: u64) -> usize {
    let mut sizes = sizes.iter();
    let mut total: u64 = sizes.by_ref().take(references(kept).len()).sum();
    let fits = |indexed: &&Indexed| {
        total += sizes.by_ref().take(indexed.references.len()).sum::<u64>();
        total <= max
    };
    droppable.iter().take_while(fits).count()
}

/// Those that must be kept, those that may go to make room, and those that have expired, each newest first.
fn by_age(all: Vec<Indexed>, needed: &HashSet<ActionId>, young: Time, expired: Time) -> [Vec<Indexed>; 3] {
    let is_kept = |indexed: &Indexed| indexed.at > young || needed.contains(&indexed.action);
    let (kept, rest): (Vec<_>, Vec<_>) = all.into_iter().rev().partition(is_kept);
    let (droppable, expired) = rest.into_iter().partition(|indexed| indexed.at > expired);
    [kept, droppable, expired]
}

/// Of `droppable`, which is newest first, those that do not fit beside `kept`.
fn over_total(disk: &Disk, kept: &[Indexed], mut droppable: Vec<Indexed>) -> Result<Vec<Indexed>, String> {
    let max = disk.limits.snapshot_total_bytes_max;
    if droppable.is_empty() || disk.store().usage().map_err(words)? <= max {
        return Ok(Vec::new());
    }
    let sizes = disk.store().sizes(&references(kept.iter().chain(&droppable))).map_err(words)?;
    Ok(droppable.split_off(fitting(kept, &droppable, &sizes, max)))
}

impl Retention {
    /// The store's folder, if anything has been saved on this machine.
    fn contents(&self) -> Option<&Path> {
        self.disk.contents().filter(|contents| contents.exists())
    }

    /// Whether it is worth finding out if a sweep is due. Most calls end here.
    fn should_check(&self) -> bool {
        let mut checked = self.last_check.lock();
        if checked.is_some_and(|at| at.elapsed() < CHECK_INTERVAL) {
            return false;
        }
        *checked = Some(Instant::now());
        self.disk.home.path.join(CONTENTS).exists()
    }

    /// Whether a sweep is due. If so, it is noted as begun.
    fn begin_sweep(&self) -> bool {
        let Some(path) = self.contents().map(|contents| contents.with_extension(SWEPT)) else { return false };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let last = std::fs::read_to_string(&path).ok().map(|text| text.trim().parse().unwrap_or(0));
        if last.is_some_and(|last| now.abs_diff(last) < SNAPSHOT_SWEEP_INTERVAL.as_secs()) {
            return false;
        }
        _ = std::fs::write(path, format!("{now}\n"));
        // A new store has nothing to drop. After a long gap the clock may be wrong, so it must still say so tomorrow.
        last.is_some_and(|last| now.abs_diff(last) < SNAPSHOT_SWEEP_GAP_MAX.as_secs())
    }

    /// Starts a sweep if one is due, and does not wait for it.
    pub(crate) fn sweep_snapshots_in_background(self: &Arc<Self>) {
        if self.should_check() {
            // The first poll starts the task.
            _ = self.tasks.detached(self, |this| async move { Ok(this.sweep_snapshots().await?) }).now_or_never();
        }
    }

    /// Once a day, drops the snapshots that are too old, and then the oldest while there are too many.
    async fn sweep_snapshots(&self) -> Result<(), StoreError> {
        self.journal.find_snapshots(&self.disk, false).await?;
        if !self.begin_sweep() {
            return Ok(());
        }
        let (disk, all) = (&self.disk, self.own_snapshots().await?);
        let ages = [SNAPSHOT_AGE_MIN, DAY * disk.limits.snapshot_days_max];
        let look = move |journal: &mut Transaction<'_>| {
            Ok((ages.map(|age| journal.clock.ago(age)), unsettled_and_targets(journal)?))
        };
        let ([young, expired], needed) = self.journal.read(look).await?;
        let [kept, droppable, mut due] = by_age(all, &needed, young, expired);
        due.extend(disk.run(move |disk| over_total(disk, &kept, droppable)).await.map_err(unavailable)?);
        for some in due.chunks(ACTIONS_PER_STEP) {
            let ids: Vec<_> = some.iter().map(|indexed| indexed.action.clone()).collect();
            self.journal.write(Vec::new(), move |journal| drop_snapshots(journal, &ids, young)).await?;
        }
        self.collect_snapshots(Effort::Quick, &HashSet::new()).await.map(drop)
    }

    /// Frees what no action needs, or only those in `dropped`. Returns the bytes, or `None` if another process is at it.
    pub(crate) async fn collect_snapshots(
        &self,
        effort: Effort,
        dropped: &HashSet<ActionId>,
    ) -> Result<Option<u64>, StoreError> {
        let disk = &self.disk;
        self.journal.find_snapshots(&self.disk, false).await?;
        if self.contents().is_none() {
            return Ok(Some(0));
        }
        // It begins before the journal is read, so that it spares whatever is saved from now on.
        let begun = disk.run(|disk| disk.store().begin_collection().map_err(words)).await.map_err(unavailable)?;
        let Some(collection) = begun else { return Ok(None) };
        let (all, seen) = self.journal.read(|journal| Ok((journal.indexed_snapshots()?, journal.last_seen()?))).await?;
        let mut live = references(all.iter().filter(|indexed| !dropped.contains(&indexed.action)));
        live.extend(seen.iter().flat_map(|seen| seen.references()));
        let freed = disk.run(move |_| collection.finish(&live, effort).map_err(words)).await.map_err(unavailable)?;
        Ok(Some(freed.bytes))
    }

    /// Those that this machine took, oldest first.
    pub(crate) async fn own_snapshots(&self) -> Result<Vec<Indexed>, StoreError> {
        self.journal.find_snapshots(&self.disk, false).await?;
        let mut all = self.journal.read(|journal| journal.indexed_snapshots()).await?;
        if !all.is_empty() {
            let machine = self.disk.machine().map_err(unavailable)?;
            all.retain(|indexed| indexed.machine == machine);
        }
        Ok(all)
    }

    /// What is on the disk, after a sweep if one is due.
    pub async fn disk_use(&self) -> Result<DiskUse, StoreError> {
        let disk = &self.disk;
        // A journal that cannot be written can still be measured.
        _ = self.sweep_snapshots().await;
        let (own, clock) = (self.own_snapshots().await?, self.journal.clock().await?);
        let packs = std::fs::read_dir(disk.pack_path("")).into_iter().flatten().flatten();
        Ok(DiskUse {
            journal_bytes: self.journal_bytes(),
            snapshot_bytes: disk.run(|disk| disk.store().usage().map_err(words)).await.map_err(unavailable)?,
            snapshots: own.len(),
            oldest_snapshot: own.first().map(|oldest| format_time(clock.periods.wall(oldest.at))),
            old_format_bytes: packs.filter_map(|pack| pack.metadata().ok()).map(|pack| pack.len()).sum(),
            snapshot_total_bytes_max: disk.limits.snapshot_total_bytes_max,
            snapshot_days_max: disk.limits.snapshot_days_max,
        })
    }

    /// The size of the SQLite file, with its log.
    pub(crate) fn journal_bytes(&self) -> Option<u64> {
        let files = Sqlite::files(self.file.as_ref()?);
        Some(files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum())
    }

    /// Reads all that this machine's snapshots hold, and says which are not whole.
    pub(crate) async fn verify_snapshots(&self) -> Result<Vec<String>, StoreError> {
        let all = references(&self.own_snapshots().await?);
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let broken = self.disk.run(move |disk| disk.store().verify(&all).map_err(words)).await.map_err(unavailable)?;
        let broken: std::collections::HashMap<_, _> = broken.into_iter().collect();
        // One may have been dropped meanwhile.
        let still = if broken.is_empty() { Vec::new() } else { self.own_snapshots().await? };
        let problem = |indexed: &Indexed| {
            let error = indexed.references.iter().find_map(|reference| broken.get(reference))?;
            Some(format!("the snapshot of action {} cannot be put back: {error}", indexed.action))
        };
        Ok(still.iter().filter_map(problem).collect())
    }
}

/// The actions that are unsettled, and those whose undo is.
fn unsettled_and_targets(journal: &mut Transaction<'_>) -> Result<HashSet<ActionId>, StoreError> {
    let mut ids = HashSet::new();
    for state in State::ALL.into_iter().filter(|state| !state.is_settled()) {
        journal.each_action(Listing { state: Some(state), ..Listing::default() }, |_, action| {
            ids.extend(action.opened.undoes.map(|undoes| undoes.target).into_iter().chain([action.opened.id]));
            Ok(())
        })?;
    }
    Ok(ids)
}

/// An action whose state has changed since `young`, as one that a person has only just settled, keeps its snapshots.
fn drop_snapshots(journal: &mut Transaction<'_>, ids: &[ActionId], young: Time) -> Result<(), StoreError> {
    for id in ids {
        let mut action = journal.action(id)?;
        if action.changed <= young && action.accepts(&Event::SnapshotDropped) {
            journal.apply(&mut action, &Event::SnapshotDropped, None)?;
            journal.forget_snapshots(&action)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An action named after the time of its two snapshots.
    fn at(time: i64) -> Indexed {
        let reference = "0".repeat(66).parse().ok().unwrap();
        Indexed {
            action: ActionId(time.to_string()),
            machine: String::new(),
            references: vec![reference; 2],
            at: Time(time),
        }
    }

    #[test]
    fn none_goes_within_a_week_or_while_it_is_needed() {
        let sorted = |expired| {
            let groups = by_age([1, 2, 3, 20, 30].map(at).into(), &[at(2).action].into(), Time(25), Time(expired));
            groups.map(|group| group.iter().map(|indexed| indexed.at.0).collect::<Vec<_>>())
        };
        assert_eq!(sorted(10), [vec![30, 2], vec![20], vec![3, 1]]);
        assert_eq!(sorted(40), [vec![30, 2], vec![], vec![20, 3, 1]]);
    }

    #[test]
    fn the_oldest_go_first_past_the_total() {
        let fit = |max| fitting(&[at(9)], &[at(3), at(2), at(1)], &[5, 5, 10, 0, 20, 10, 0, 0], max);
        assert_eq!([1, 19, 20, 49, 50].map(fit), [0, 0, 1, 1, 3]);
    }
}
