//! Drops old payloads and snapshots. The chain, identities and amounts stay, and so does all that unfinished work needs.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::limits::POLL_INTERVAL;
use pawl_core::{Action, ActionId, Event, Json, Raw, Time};
use pawl_limits::audit::{ACTIONS_PER_STEP, STRAY_PACK_AGE_MIN};
use pawl_snapshot::Effort;
use serde::Serialize;

use super::Audit;
use crate::journal::{Transaction, decode, subject_of};
use crate::runs;
use crate::runs::{PRUNED, Record};
use crate::store::{ActionQuery, EventQuery, Listing, StoreError};
use crate::undo::waiting_for_programs;

/// What was pruned, or would be.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Pruning {
    pub actions: usize,
    /// Agents' runs.
    pub runs: usize,
    pub snapshots: usize,
    /// Notifications that were never sent.
    pub notifications: usize,
    /// Old actions that are unsettled, or that an undo or an unfinished run still needs.
    pub kept: usize,
    /// The disk space that was freed on this machine. A dry run counts only that of the snapshots.
    pub bytes: u64,
}

/// How often a prune looks whether another process's collection has ended.
const COLLECTION_POLLS_MAX: u32 = 1500;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    DryRun,
    /// Frees the snapshots of the actions that are due, and writes nothing to the journal.
    SnapshotsOnly,
    All,
}

/// The file of a snapshot of format 1.
pub(super) struct Pack {
    pub(super) path: PathBuf,
    pub(super) action: ActionId,
    written: Option<Time>,
    bytes: u64,
}

pub(super) fn outcome_of(record: &Record) -> Option<String> {
    record.facts.to_json().get("outcome")?.as_str().map(str::to_owned)
}

/// Whether a run whose last record this is has finished.
pub(super) fn has_ended(record: &Record) -> bool {
    outcome_of(record).is_some_and(|outcome| !matches!(outcome.as_str(), "waiting" | "unknown"))
}

impl Audit {
    /// Prunes what was settled before `before`, a step at a time, so that changes go on meanwhile. If it is cut short,
    /// asking again finishes it.
    pub async fn prune(&self, before: Time, dry_run: bool) -> Result<Pruning, StoreError> {
        if dry_run {
            return self.prune_parts(before, Pass::DryRun).await;
        }
        self.journal.sweep().await?;
        let journal_bytes = self.retention.journal_bytes();
        let mut pruning = match self.prune_parts(before, Pass::All).await {
            // The disk may be too full for the journal to record anything until the snapshots have made room.
            Err(error) => {
                let first = self.prune_parts(before, Pass::SnapshotsOnly).await.map_err(|_| error.clone())?;
                if first.bytes == 0 {
                    return Err(error);
                }
                let rest = self.prune_parts(before, Pass::All).await?;
                Pruning { snapshots: first.snapshots, bytes: first.bytes + rest.bytes, ..rest }
            }
            Ok(pruning) => pruning,
        };
        self.scrub().await?;
        pruning.bytes +=
            journal_bytes.zip(self.retention.journal_bytes()).map_or(0, |(was, is)| was.saturating_sub(is));
        Ok(pruning)
    }

    pub(super) async fn prune_parts(&self, before: Time, pass: Pass) -> Result<Pruning, StoreError> {
        let (mut pruning, reads_only) = (Pruning::default(), pass != Pass::All);
        let unfinished = self.prune_runs(before, reads_only, &mut pruning).await?;
        let (packs, saved) = (self.packs()?, self.retention.own_snapshots().await?);
        let holders = packs.iter().map(|pack| &pack.action).chain(saved.iter().map(|saved| &saved.action)).collect();
        let pruned = self.prune_actions(before, &unfinished, &holders, reads_only, &mut pruning).await?;
        pruning.snapshots = saved.iter().filter(|saved| pruned.contains(&saved.action)).count();
        // After a real pass, the journal says which snapshots are still needed.
        let would_prune = if reads_only { pruned } else { HashSet::new() };
        let effort = if pass == Pass::DryRun { Effort::DryRun } else { Effort::Erase };
        pruning.bytes = self.free_snapshots(effort, &would_prune).await?;
        self.prune_packs(before, packs, would_prune, pass == Pass::DryRun, &mut pruning).await?;
        pruning.notifications = self.outbox.drop_notices(move |notice| notice.at < before, reads_only).await?;
        if !reads_only {
            self.journal.drop_refusals(move |refused| refused.last < before, false).await?;
        }
        Ok(pruning)
    }

    /// Collects, after any collection that is under way. Returns the bytes.
    pub(super) async fn free_snapshots(&self, effort: Effort, dropped: &HashSet<ActionId>) -> Result<u64, StoreError> {
        for _ in 0..=COLLECTION_POLLS_MAX {
            match self.retention.collect_snapshots(effort, dropped).await? {
                Some(bytes) => return Ok(bytes),
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
        Err(StoreError::Unavailable("another process is dropping snapshots. Try again when it ends".into()))
    }

    /// Returns the names of the runs that are not finished.
    async fn prune_runs(
        &self,
        before: Time,
        dry_run: bool,
        pruning: &mut Pruning,
    ) -> Result<HashSet<String>, StoreError> {
        let (mut unfinished, mut after) = (HashSet::new(), (runs::SUBJECTS.to_owned(), 0));
        loop {
            let next = move |journal: &mut Transaction<'_>| {
                let first = journal.tables.events(&EventQuery::AfterSubject(&after.0, after.1), 1)?.pop();
                let Some(first) = first.filter(|row| row.subject.starts_with(runs::SUBJECTS)) else { return Ok(None) };
                journal.tables.events(&EventQuery::LastOf(&first.subject), 1).map(|mut last| last.pop())
            };
            let Some(last) = self.journal.read(next).await? else { return Ok(unfinished) };
            after = (last.subject.clone(), last.version);
            let (run, record) =
                (&last.subject[runs::SUBJECTS.len()..], decode::<Record>(&last.body, "a run's record")?);
            if record.kind == PRUNED {
                continue;
            }
            if !has_ended(&record) || (last.at < before && !dry_run && !self.prune_run(run, last.version).await?) {
                unfinished.insert(run.to_owned());
            } else {
                pruning.runs += usize::from(last.at < before);
            }
        }
    }

    /// False if the run has moved on from `version`.
    pub(super) async fn prune_run(&self, run: &str, version: u64) -> Result<bool, StoreError> {
        let subject = format!("{}{run}", runs::SUBJECTS);
        let prune = move |journal: &mut Transaction<'_>| {
            if journal.tables.events(&EventQuery::LastOf(&subject), 1)?.pop().map(|row| row.version) != Some(version) {
                return Ok(false);
            }
            journal.append(&subject, version + 1, &Record::new(PRUNED, Raw::from(&Json::object([])), None), None)?;
            journal.drop_payloads(&subject).map(|()| true)
        };
        self.journal.write(vec![self.journal.key().digest("run", &[run.as_bytes()])], prune).await
    }

    /// Returns those of `asked` that were due.
    async fn prune_actions(
        &self,
        before: Time,
        unfinished: &HashSet<String>,
        asked: &HashSet<&ActionId>,
        dry_run: bool,
        pruning: &mut Pruning,
    ) -> Result<HashSet<ActionId>, StoreError> {
        let (mut listing, mut would_prune) = (Listing::default(), HashSet::new());
        let mut undoing = HashSet::<_>::from_iter(self.journal.read(waiting_for_programs).await?);
        let mut counter = self.journal.reporter.begin("Actions looked at");
        loop {
            let page = self.journal.page(listing.clone(), ACTIONS_PER_STEP, |_, action| Ok(Some(action))).await?;
            counter.add(page.items.len());
            let mut due = Vec::new();
            for action in page.items.into_iter().filter(|action| !action.payloads.is_empty()) {
                // An undo's steps are newer than its target, so they are met first, and the last of them before all.
                let target = action.opened.undoes.as_ref().map_or(action.id(), |undoes| &undoes.target);
                let is_old = action.changed < before;
                if is_old
                    && action.state.is_settled()
                    && !undoing.contains(target)
                    && !unfinished.contains(&action.opened.run)
                {
                    due.push(action);
                    continue;
                } else if action.opened.undoes.is_some() {
                    undoing.insert(target.clone());
                }
                pruning.kept += usize::from(is_old);
            }
            would_prune.extend(due.iter().map(Action::id).filter(|id| asked.contains(id)).cloned());
            if dry_run {
                pruning.actions += due.len();
            } else if !due.is_empty() {
                pruning.actions +=
                    self.journal.write(Vec::new(), move |journal| prune_unchanged(journal, &due)).await?;
            }
            listing.before = page.next;
            if listing.before.is_none() {
                return Ok(would_prune);
            }
        }
    }

    /// Goes by the folder, so it also finds what an interrupted prune, or one on another machine, left here.
    pub(super) fn packs(&self) -> Result<Vec<Pack>, StoreError> {
        let pack = |entry: std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let action = ActionId(name.split_once('-').map_or(name.as_str(), |(id, _)| id).to_owned());
            let written = entry.metadata().and_then(|metadata| metadata.modified()).ok();
            let written = written.and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok()).map(|age| Time(0) + age);
            Pack { path: entry.path(), action, written, bytes: entry.metadata().map_or(0, |metadata| metadata.len()) }
        };
        match std::fs::read_dir(self.retention.disk.pack_path("")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries.and_then(|entries| entries.map(|entry| entry.map(pack)).collect()),
        }
        .map_err(|error| self.unprunable(&error))
    }

    pub(super) fn unprunable(&self, error: &std::io::Error) -> StoreError {
        StoreError::Unavailable(format!("{} cannot be pruned: {error}", self.retention.disk.pack_path("").display()))
    }

    pub(super) async fn prune_packs(
        &self,
        before: Time,
        packs: Vec<Pack>,
        would_prune: HashSet<ActionId>,
        dry_run: bool,
        pruning: &mut Pruning,
    ) -> Result<(), StoreError> {
        let would_prune = Arc::new(would_prune);
        for Pack { path, action: id, written, bytes } in packs {
            let would_prune = would_prune.clone();
            let is_due = move |journal: &mut Transaction<'_>| {
                Ok(match journal.actions(&ActionQuery::Id(&id), 1)?.pop() {
                    Some(action) => action.payloads.is_empty() || would_prune.contains(&id),
                    None => written.is_some_and(|at| {
                        at < journal.clock.date(before).min(journal.clock.wall() - STRAY_PACK_AGE_MIN)
                    }),
                })
            };
            if self.journal.read(is_due).await? {
                match if dry_run { Ok(()) } else { std::fs::remove_file(&path) } {
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(self.unprunable(&error)),
                    _ => (pruning.snapshots, pruning.bytes) = (pruning.snapshots + 1, pruning.bytes + bytes),
                }
            }
        }
        Ok(())
    }
}

/// Prunes those of the actions that are still as they were seen, and counts them.
fn prune_unchanged(journal: &mut Transaction<'_>, seen: &[Action]) -> Result<usize, StoreError> {
    let (mut count, undoing) = (0, waiting_for_programs(journal)?);
    for seen in seen {
        let mut action = journal.action(seen.id())?;
        let target = action.opened.undoes.as_ref().map_or(action.id(), |undoes| &undoes.target);
        if action.changed == seen.changed && !undoing.contains(target) && action.accepts(&Event::Pruned) {
            journal.apply(&mut action, &Event::Pruned, None)?;
            journal.drop_payloads(&subject_of(&action))?;
            journal.forget_snapshots(&action)?;
            count += 1;
        }
    }
    Ok(count)
}
