//! Drops the objects that no snapshot needs.

use std::collections::HashMap;
use std::fs;

use pawl_limits::snapshot::{PACK_BYTES_MIN, PACK_WASTE_PERCENT_MAX, RECORD_IDLE_GENERATIONS_MAX, SMALL_PACKS_MAX};

use super::index::Index;
use super::locks::Lock;
use super::pack::{MAGIC, PackId};
use super::reach::Reach;
use super::{Store, allocated_bytes};
use crate::Reference;
use crate::error::{At, Error, if_found};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effort {
    /// Changes nothing, and estimates what `Erase` would free.
    DryRun,
    /// Rewrites only the packs of which much is unused.
    Quick,
    /// Leaves no dropped byte in any pack.
    Erase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Freed {
    pub bytes: u64,
    pub objects: u64,
}

/// A collection that has begun. Every snapshot that lives at any moment from now on is safe from it.
pub struct Collection {
    store: Store,
    /// `None` if there was no store.
    locks: Option<[Lock; 2]>,
}

/// How many bytes of objects a pack holds, and how many of those are needed.
#[derive(Clone, Copy)]
struct Use {
    held: u64,
    needed: u64,
}

impl Store {
    /// Call this first, then read the live references from the journal, then [`Collection::finish`]. It gives `None`
    /// if another collection is under way.
    pub fn begin_collection(&self) -> Result<Option<Collection>, Error> {
        if !self.exists()? {
            return Ok(Some(Collection { store: self.clone(), locks: None }));
        }
        let Some(locks) = self.lock_to_collect()? else { return Ok(None) };
        self.remove_ended_leases()?;
        Ok(Some(Collection { store: self.clone(), locks: Some(locks) }))
    }

    /// Empties the status cache, which names files that no snapshot holds any more, and leaves no trace of it.
    pub fn erase_statuses(&self) -> Result<(), Error> {
        if self.exists()? { Index::open(self)?.erase_statuses() } else { Ok(()) }
    }

    /// Gives the bytes freed.
    pub(super) fn remove_pack_files(&self, packs: &[PackId]) -> Result<u64, Error> {
        let remove = |pack: &PackId| {
            let path = self.pack_path(*pack);
            let bytes = allocated_bytes(&path);
            if_found(fs::remove_file(&path)).at(&path).map(|_| bytes)
        };
        packs.iter().map(remove).sum()
    }
}

impl Collection {
    /// Drops all that neither `live` nor a living [`Snapshot`](crate::Snapshot) needs. It works on a full disk.
    pub fn finish(self, live: &[Reference], effort: Effort) -> Result<Freed, Error> {
        let store = &self.store;
        if self.locks.is_none() {
            return Ok(Freed::default());
        } else if effort != Effort::DryRun && store.is_nearly_full() {
            store.release_reserve();
        }
        // The long walk comes before the lock, which makes new snapshots wait.
        let mut reach = Reach::new(store)?;
        reach.reader.catch_up()?;
        live.iter().try_for_each(|reference| reach.add(*reference).map(drop))?;

        let alone = store.lock_to_drop()?;
        let unfinished = reach.reader.index.catch_up(store)?;
        reach.reader.has_caught_up = true;
        for reference in store.leased()? {
            // It was taken under a newer key than this process has, so what it needs cannot be told.
            if let Err(unreadable @ Error::Damaged(_)) = reach.reader.get(&reference.0.id) {
                return Err(unreadable);
            }
            _ = reach.add(reference)?;
        }
        if reach.has_met_losses() {
            // A snapshot taken meanwhile may have stored a lost list again, and so made its children reachable.
            reach.forget_walks();
            live.iter().chain(&store.leased()?).try_for_each(|reference| reach.add(*reference).map(drop))?;
        }
        let index = &reach.reader.index;
        let unused =
            |(pack, end): (PackId, u64)| (pack, Use { held: end.saturating_sub(MAGIC.len() as u64), needed: 0 });
        let (mut packs, mut dead): (HashMap<_, _>, _) =
            (index.pack_ends()?.into_iter().map(unused).collect(), Vec::new());
        index.each_object(|id, location| match packs.get_mut(&location.pack) {
            Some(pack) if reach.contains(&id) => pack.needed += u64::from(location.length),
            _ => dead.push(id),
        })?;
        let empty: Vec<PackId> =
            packs.extract_if(|_, pack| pack.needed == 0).map(|(id, _)| id).chain(unfinished).collect();
        let objects = dead.len() as u64;
        if effort == Effort::DryRun {
            let whole = empty.iter().map(|pack| allocated_bytes(&store.pack_path(*pack)));
            return Ok(Freed { objects, bytes: whole.chain(packs.values().map(Use::waste)).sum() });
        }
        // Files go first, to make room for the index's log. No writer trusts a row whose pack is gone.
        let mut bytes = store.remove_pack_files(&empty)?;
        index.remove_objects(&dead)?;
        index.remove_packs(&empty)?;
        drop(alone);

        let oldest = if effort == Effort::Erase && objects > 0 { 0 } else { RECORD_IDLE_GENERATIONS_MAX };
        index.remove_statuses_before(index.generation()? - oldest)?;
        bytes += store.rewrite(index, &to_rewrite(&packs, effort))?;
        index.empty_log();
        Ok(Freed { bytes, objects })
    }
}

impl Use {
    fn waste(&self) -> u64 {
        self.held.saturating_sub(self.needed)
    }
}

/// Those with least to copy come first, since each makes room for the next.
fn to_rewrite(packs: &HashMap<PackId, Use>, effort: Effort) -> Vec<PackId> {
    let is_small = |pack: &Use| pack.held < PACK_BYTES_MIN;
    let merges = packs.values().filter(|pack| is_small(pack)).count() > SMALL_PACKS_MAX;
    let percent = if effort == Effort::Erase { 0 } else { PACK_WASTE_PERCENT_MAX };
    let is_due = |pack: &Use| pack.waste() * 100 > pack.held * percent || (merges && is_small(pack));
    let mut due: Vec<_> = packs.iter().filter(|(_, pack)| is_due(pack)).map(|(id, pack)| (pack.needed, *id)).collect();
    due.sort_unstable();
    due.into_iter().map(|(_, id)| id).collect()
}
