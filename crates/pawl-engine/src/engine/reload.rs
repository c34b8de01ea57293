//! Puts other settings in force without closing the store.
//!
//! A reload makes new parts over the same store, key and owner. Whatever is in flight keeps the parts that it began with.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::open::record_epoch;
use super::{Engine, Kept, Setup};
use crate::journal::Journal;
use crate::settings::Settings;
use crate::snapshot::Disk;
use crate::tools::{Catalog, CodeFiles, OwnFiles};

impl Engine {
    /// The engine of the last reload.
    #[must_use]
    pub fn newest(&self) -> Self {
        self.newest.read().as_ref().unwrap_or(self).clone()
    }

    /// Takes all of `setup` but its store, key and folders. It closes no source: that is for whoever knows which are gone.
    pub async fn reload(&self, setup: Setup) -> Self {
        let (old, code_files) = (self.newest(), CodeFiles::new(&setup.programs));
        let notify_updates = setup.notify_updates;
        let Setup { policy, sources, leave_out, own_files, env_values, pins, notify_on, confirm, .. } = setup;
        let was = &old.journal.settings;
        // A secret that was rotated, and the files of the store that is open, stay as much Pawl's own as they were.
        let env_values = BTreeSet::from_iter(env_values.into_iter().chain(was.env_values.iter().cloned()));
        let own_files = BTreeSet::from_iter(own_files.into_iter().chain(old.own_files().iter().cloned()));
        let settings =
            Settings::new(was.keys.clone(), policy, was.owner.clone(), notify_on, Vec::from_iter(env_values));
        let settings = Settings { notify_updates, ..settings };
        let journal = Journal { settings: Arc::new(settings), counted: Arc::default(), ..Journal::clone(&old.journal) };
        let disk = Disk::clone(&old.retention.disk).leaving_out(&leave_out);
        let own_files = OwnFiles::new(&disk.folder, own_files);
        let catalog = Catalog::new(journal.settings.clone(), disk.folder.clone(), own_files, sources, pins, confirm);
        let kept = Kept {
            tasks: old.actions.tasks.clone(),
            local: old.actions.local.clone(),
            hand_overs: old.actions.gate.hand_overs.clone(),
            newest: old.newest.clone(),
            file: old.retention.file.clone(),
            is_simulated: old.actions.is_simulated,
        };
        let new = Self::assemble(journal, catalog, disk, code_files, kept);
        *new.actions.local.newest.write() = Some(new.actions.clone());
        *new.newest.write() = Some(new.clone());
        record_epoch(&new.journal).await;
        new
    }
}
