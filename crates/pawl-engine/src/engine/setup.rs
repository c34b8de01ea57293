//! All that an engine is made from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::{Digest, Policy, State};

use crate::journal::Marker;
use crate::store::StoreAt;
use crate::tools::{Confirm, Source};

/// What [`Engine::open`](crate::Engine::open) needs. Making one starts nothing.
pub struct Setup {
    pub policy: Policy,
    pub sources: Vec<Arc<dyn Source>>,
    pub store: StoreAt,
    pub on_loss: OnLoss,
    /// The journal key. Without it, one is made once, as `.pawl/key`.
    pub key: Option<String>,
    /// The folder of `pawl.toml`. The key, snapshots and locks go in its `.pawl`, unless the store is in memory.
    pub folder: PathBuf,
    /// The folder that holds `.pawl` in place of `folder`, for a journal that is kept outside its project.
    pub state_folder: Option<PathBuf>,
    /// Files and folders that cannot be rebuilt, and that snapshots of the whole project leave out all the same.
    pub leave_out: Vec<PathBuf>,
    /// `pawl.toml`, `pawl.lock` and the env file, whether they exist or not. The engine adds its store and `.pawl`.
    pub own_files: Vec<PathBuf>,
    /// The programs and scripts that the configuration runs. A change to one waits for a person.
    pub programs: Vec<PathBuf>,
    /// Values from the environment, which never reach the journal in the clear.
    pub env_values: Vec<String>,
    /// `pawl.lock`: the accepted `Definition::digest` of each tool, by its prefixed name. `None` pins nothing.
    pub pins: Option<BTreeMap<String, Digest>>,
    /// An action that enters one of these states is queued in the outbox, in the same transaction.
    pub notify_on: Vec<State>,
    /// So is what becomes of it afterwards, for receivers that keep their messages up to date.
    pub notify_updates: bool,
    /// Holds the policy against what the sources offer. No call to a source passes until it has succeeded for that one.
    pub confirm: Option<Confirm>,
    /// Makes ids repeatable, for simulation. Two engines must never share one.
    pub seed: Option<u64>,
}

/// What opening does if the journal is gone, or lacks events that were written to it from this folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLoss {
    Refuse,
    /// Opens one that is there, so that `verify` can say what is wrong. Nothing can be written.
    Inspect,
    /// Goes on with what is there, or with a new journal.
    Accept,
}

impl Setup {
    /// Whether this folder has used the store, so that its journal must exist.
    pub fn expects_journal(&self) -> bool {
        let folder = self.state_folder.as_ref().unwrap_or(&self.folder);
        let marker = folder.canonicalize().ok().and_then(|folder| Marker::of(&self.store, &folder).ok()?);
        marker.is_some_and(|marker| marker.expects_journal())
    }

    /// The default policy and store, and no tools.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self {
            policy: Policy::default(),
            sources: Vec::new(),
            store: StoreAt::Sqlite(folder.join(".pawl/journal.db")),
            on_loss: OnLoss::Refuse,
            key: None,
            folder,
            state_folder: None,
            leave_out: Vec::new(),
            own_files: Vec::new(),
            programs: Vec::new(),
            env_values: Vec::new(),
            pins: None,
            notify_on: Vec::new(),
            notify_updates: false,
            confirm: None,
            seed: None,
        }
    }
}
