//! Which snapshots the journal refers to. Each has an item, written with its payload, so that finding them all needs no
//! walk through the actions.

use pawl_core::{Action, ActionId, Time};
use pawl_snapshot::Reference;
use serde::{Deserialize, Serialize};

use super::{Journal, Transaction, decode, encode};
use crate::snapshot::{Disk, Saved, Snapshot};
use crate::store::StoreError;

const ITEMS: &str = "snapshot/";
/// The item that names the journal's folder in `.pawl/contents`, on every machine.
const STORE: &str = "snapshots";

/// The item that holds the project as `watch` last saw it, while an agent's command may still be changing it.
const LAST_SEEN: &str = "watch/seen";

#[derive(Serialize, Deserialize)]
struct Item {
    action: ActionId,
    machine: String,
    reference: Reference,
    at: Time,
}

/// The snapshots of one action.
pub(crate) struct Indexed {
    pub(crate) action: ActionId,
    pub(crate) machine: String,
    pub(crate) references: Vec<Reference>,
    /// When the last of them was taken.
    pub(crate) at: Time,
}

fn prefix_of(action: &Action) -> String {
    format!("{ITEMS}{:014x}/{}/", action.created.0, action.id())
}

impl Journal {
    /// Comes before any use of the snapshot store. With `make`, a journal that has none is given one.
    pub(crate) async fn find_snapshots(&self, disk: &Disk, make: bool) -> Result<(), StoreError> {
        if disk.contents().is_some() {
            return Ok(());
        }
        let mut name = self.read(|journal| journal.tables.item(STORE)).await?;
        if name.is_none() && make {
            let new = self.new_name();
            let claim = move |journal: &mut Transaction<'_>| journal.item_or_insert(STORE, &new);
            name = Some(self.write(vec![self.key().digest("snapshots", &[b"name"])], claim).await?);
        }
        name.iter().for_each(|name| disk.use_store(name));
        Ok(())
    }
}

impl Transaction<'_> {
    /// `action` has just taken the event whose payload refers to `saved`.
    pub(crate) fn index_snapshot(&mut self, action: &Action, saved: &[Saved]) -> Result<(), StoreError> {
        for (position, Saved { machine, reference, .. }) in saved.iter().enumerate() {
            let item =
                Item { action: action.id().clone(), machine: machine.clone(), reference: *reference, at: self.now };
            let key = format!("{}{}{}", prefix_of(action), action.version, "+".repeat(position));
            self.tables.put_item(&key, Some(&encode(&item)?))?;
        }
        Ok(())
    }

    pub(crate) fn last_seen(&mut self) -> Result<Option<Snapshot>, StoreError> {
        self.record(LAST_SEEN)
    }

    pub(crate) fn put_last_seen(&mut self, seen: Option<&Snapshot>) -> Result<(), StoreError> {
        self.tables.put_item(LAST_SEEN, seen.map(encode).transpose()?.as_deref())
    }

    /// Leaves the action's snapshots to the next collection.
    pub(crate) fn forget_snapshots(&mut self, action: &Action) -> Result<(), StoreError> {
        let prefix = prefix_of(action);
        self.each_item(&prefix, &format!("{prefix}~"), |journal, key, _| journal.tables.put_item(key, None))
    }

    /// Oldest first.
    pub(crate) fn indexed_snapshots(&mut self) -> Result<Vec<Indexed>, StoreError> {
        let mut all = Vec::<Indexed>::new();
        self.each_item(ITEMS, &format!("{ITEMS}~"), |_, _, text| {
            let Item { action, machine, reference, at } = decode(text, "a snapshot's item")?;
            match all.last_mut().filter(|last| last.action == action) {
                Some(last) => {
                    last.references.push(reference);
                    last.at = last.at.max(at);
                }
                None => all.push(Indexed { action, machine, references: vec![reference], at }),
            }
            Ok(())
        })?;
        all.sort_by_key(|indexed| indexed.at);
        Ok(all)
    }
}
