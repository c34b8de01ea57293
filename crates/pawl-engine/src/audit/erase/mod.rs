//! Removes all that holds one text. `search` finds it, `plan` decides what can go, and this file carries that out.
//!
//! Each step can be done again, and the last ones run even if nothing was found. So an erasure that was cut short is
//! finished by asking for it again.

mod needle;
mod plan;
mod search;

use std::collections::HashSet;

use pawl_core::{ActionId, Event, Raw};
use pawl_limits::audit::ACTIONS_PER_STEP;
use pawl_snapshot::Effort;
use serde::Serialize;
use serde_json::json;

pub use self::needle::Needle;
use self::plan::Plan;
use super::prune::Pack;
use super::{Audit, Pruning};
use crate::journal::{Refused, Transaction, subject_of};
use crate::kill::kill_point;
use crate::snapshot::words;
use crate::store::StoreError;
use crate::undo::ANSWERS;
use crate::units::Units;

const MOVED_ON: &str = "it changed during the erasure";

/// What was erased, or would be.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Erasure {
    pub actions: Vec<ActionId>,
    /// The actions of which only the snapshots held the text, and were dropped.
    pub snapshots: Vec<ActionId>,
    /// Agents' runs.
    pub runs: Vec<String>,
    pub messages: Vec<String>,
    pub refusals: usize,
    /// Those that were never sent.
    pub notifications: usize,
    /// What holds the text still, and can be erased later.
    pub left: Vec<Left>,
    /// Names of runs, principals and tools that hold the text. They are in the chain, and stay.
    pub names: Vec<String>,
    /// Actions whose snapshots are on other machines, and were not searched.
    pub snapshots_elsewhere: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Left {
    pub kind: &'static str,
    pub id: String,
    pub why: String,
}

impl Left {
    fn new(kind: &'static str, id: &str, why: &str) -> Self {
        Self { kind, id: id.to_owned(), why: why.to_owned() }
    }
}

impl Audit {
    pub async fn erase(&self, needle: &Needle, by: &str, dry_run: bool) -> Result<Erasure, StoreError> {
        if !dry_run {
            self.journal.sweep().await?;
        }
        let mut plan = self.plan_erasure(needle).await?;
        if !dry_run {
            self.record_erasure(&plan, by).await?;
            kill_point("erasure_recorded");
            self.drop_planned(&mut plan, by).await?;
            kill_point("erasure_committed");
        }
        let (sought, erased) = (needle.clone(), HashSet::<_>::from_iter(plan.actions.clone()));
        let holds_text = move |refused: &Refused| {
            sought.is_in(refused.args.get()) || !sought.strings_in(Raw::of(refused).get()).is_empty()
        };
        let refusals = self.journal.drop_refusals(holds_text, dry_run).await?;
        let notifications = self.outbox.drop_notices(move |notice| erased.contains(&notice.action), dry_run).await?;
        plan.left.extend(self.earlier_journal());
        self.erase_items(needle, dry_run, &mut plan.left).await?;
        if !dry_run {
            self.erase_files(needle, &mut plan).await?;
            kill_point("erasure_collected");
            if self.retention.file.is_some() { self.scrub().await } else { self.journal.store.purge().await }?;
        }
        Ok(Erasure {
            actions: plan.actions,
            snapshots: plan.snapshots,
            runs: plan.runs.into_iter().map(|(name, _)| name).collect(),
            messages: plan.messages.into_iter().map(|message| message.id).collect(),
            refusals,
            notifications,
            left: plan.left,
            names: plan.names.into_iter().collect(),
            snapshots_elsewhere: plan.snapshots_elsewhere,
        })
    }

    /// The default SQLite file, if `store` has moved on from it, as after `copy-store`.
    fn earlier_journal(&self) -> Option<Left> {
        let file = self.retention.disk.home.path.join("journal.db");
        let is_in_use =
            self.retention.file.as_ref().is_some_and(|own| own.canonicalize().ok() == file.canonicalize().ok());
        let why = "it is an earlier journal, which was not searched. Delete it, with its -wal file";
        (file.exists() && !is_in_use).then(|| Left::new("file", &file.to_string_lossy(), why))
    }

    /// It holds no digest of the text either, which the key's holder could test guesses against.
    async fn record_erasure(&self, plan: &Plan, by: &str) -> Result<(), StoreError> {
        let record = json!({
            "by": by,
            "actions": plan.actions.len(),
            "snapshots": plan.snapshots.len(),
            "runs": plan.runs.len(),
            "messages": plan.messages.len(),
            "left": plan.left.len(),
        });
        let name = self.journal.new_name();
        let append = move |journal: &mut Transaction<'_>| {
            journal.append(&format!("erasure/{:014x}/{name}", journal.now.0), 1, &record, None).map(drop)
        };
        self.journal.write(Vec::new(), append).await
    }

    /// What has changed since it was planned moves to [`Plan::left`].
    async fn drop_planned(&self, plan: &mut Plan, by: &str) -> Result<(), StoreError> {
        let units = Units { journal: self.journal.clone() };
        for message in std::mem::take(&mut plan.messages) {
            match units.erase_message(&message, by).await? {
                true => plan.messages.push(message),
                false => plan.left.push(Left::new("message", &message.id, MOVED_ON)),
            }
        }
        for (name, version) in std::mem::take(&mut plan.runs) {
            match self.prune_run(&name, version).await? {
                true => plan.runs.push((name, version)),
                false => plan.left.push(Left::new("run", &name, MOVED_ON)),
            }
        }
        let erased = Event::Erased { by: by.to_owned() };
        for (ids, event) in [(&mut plan.actions, erased), (&mut plan.snapshots, Event::SnapshotDropped)] {
            for some in std::mem::take(ids).chunks(ACTIONS_PER_STEP) {
                let (step, event) = (some.to_vec(), event.clone());
                let drop = move |journal: &mut Transaction<'_>| {
                    step.iter().map(|id| drop_settled(journal, id, &event)).collect::<Result<Vec<_>, _>>()
                };
                for (id, is_dropped) in some.iter().zip(self.journal.write(Vec::new(), drop).await?) {
                    match is_dropped {
                        true => ids.push(id.clone()),
                        false => plan.left.push(Left::new("action", &id.0, MOVED_ON)),
                    }
                }
            }
        }
        Ok(())
    }

    /// Drops what a program answered to an undo. Any other item that holds the text is in use, and is named.
    async fn erase_items(&self, needle: &Needle, dry_run: bool, left: &mut Vec<Left>) -> Result<(), StoreError> {
        for (item, in_value) in self.search_items(needle).await? {
            if item.starts_with(ANSWERS) {
                if !dry_run {
                    self.journal.write(Vec::new(), move |journal| journal.tables.put_item(&item, None)).await?;
                }
            // A unit's items, which have its name, go with its last message.
            } else if !dry_run || (in_value && !item.starts_with("unit/")) {
                left.push(Left::new("record", &item, "it is in use"));
            }
        }
        Ok(())
    }

    /// Takes what no action needs any more out of this machine's snapshots.
    async fn erase_files(&self, needle: &Needle, plan: &mut Plan) -> Result<(), StoreError> {
        self.free_snapshots(Effort::Erase, &HashSet::new()).await?;
        let (now, seen) = self.journal.inspect(|journal| Ok((journal.now, journal.last_seen()?))).await?;
        let is_due =
            |pack: &Pack| plan.actions.contains(&pack.action) || plan.packs.iter().any(|found| found.path == pack.path);
        let packs = self.packs()?.into_iter().filter(is_due).collect();
        self.prune_packs(now, packs, HashSet::new(), false, &mut Pruning::default()).await?;
        for pack in plan.packs.iter().filter(|pack| pack.path.exists()) {
            plan.left.push(Left::new("snapshot", &pack.path.to_string_lossy(), "it may still be needed"));
        }
        let held = self
            .retention
            .disk
            .run(|disk| disk.store().erase_statuses().and_then(|()| disk.store().leased()).map_err(words));
        let held = held.await.map_err(|why| StoreError::Unavailable(format!("the snapshots cannot be erased: {why}")));
        let held = held?.into_iter().chain(seen.iter().flat_map(|seen| seen.references())).collect();
        for reference in self.search_snapshots(needle, held).await? {
            let why = "a call that is running, or was until a minute ago, has taken it";
            plan.left.push(Left::new("snapshot", &reference.to_string()[2..14], why));
        }
        Ok(())
    }
}

/// Drops an action's snapshots and, if `event` is an erasure, its payloads. False if it is not settled.
fn drop_settled(journal: &mut Transaction<'_>, id: &ActionId, event: &Event) -> Result<bool, StoreError> {
    let mut action = journal.action(id)?;
    if !action.state.is_settled() {
        return Ok(false);
    }
    journal.try_apply(&mut action, event, None)?;
    if action.payloads.is_empty() {
        journal.drop_payloads(&subject_of(&action))?;
    }
    journal.forget_snapshots(&action).map(|()| true)
}
