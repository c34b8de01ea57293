//! Puts the parts together. The engine itself does nothing but open and close them.

mod key;
mod open;
mod reload;
mod setup;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::RwLock;
use pawl_core::{Policy, ToolPolicy};

pub use self::setup::{OnLoss, Setup};
use crate::action::{Actions, Local};
use crate::audit::Audit;
use crate::gate::{Gate, PendingHandOvers};
use crate::journal::Journal;
use crate::outbox::Outbox;
use crate::query::Query;
use crate::retention::Retention;
use crate::runs::Runs;
use crate::snapshot::Disk;
use crate::tasks::Tasks;
use crate::tools::{Catalog, CodeFiles, Source};
use crate::undo::Undoer;
use crate::units::Units;
use crate::watch::Watch;

/// All the parts, on one journal. Clones share them.
#[derive(Clone)]
pub struct Engine {
    pub journal: Arc<Journal>,
    pub catalog: Arc<Catalog>,
    pub actions: Actions,
    pub watch: Watch,
    pub undoer: Arc<Undoer>,
    pub query: Query,
    pub audit: Arc<Audit>,
    pub retention: Arc<Retention>,
    pub units: Units,
    pub runs: Runs,
    pub outbox: Outbox,
    /// That of the last reload, until it is closed.
    newest: Arc<RwLock<Option<Self>>>,
}

/// What an engine keeps through a reload, beside its store.
#[derive(Default)]
struct Kept {
    tasks: Arc<Tasks>,
    local: Arc<Local>,
    hand_overs: Arc<PendingHandOvers>,
    newest: Arc<RwLock<Option<Engine>>>,
    /// The SQLite store's file.
    file: Option<PathBuf>,
    is_simulated: bool,
}

impl Engine {
    fn assemble(journal: Journal, catalog: Catalog, disk: Disk, code_files: CodeFiles, kept: Kept) -> Self {
        let Kept { tasks, local, hand_overs, newest, file, is_simulated } = kept;
        let shared = (Arc::new(journal), Arc::new(catalog), Arc::new(disk));
        let (journal, catalog, disk) = (|| shared.0.clone(), || shared.1.clone(), || shared.2.clone());
        let gate = Arc::new(Gate { journal: journal(), catalog: catalog(), disk: disk(), code_files, hand_overs });
        let last_check = Default::default();
        let retention =
            Arc::new(Retention { journal: journal(), disk: disk(), tasks: tasks.clone(), file, last_check });
        let outbox = Outbox { journal: journal() };
        let actions = Actions {
            journal: journal(),
            catalog: catalog(),
            gate,
            retention: retention.clone(),
            tasks,
            local,
            is_simulated,
        };
        let watch = Watch { journal: journal(), disk: disk(), actions: actions.clone() };
        Self {
            undoer: Arc::new(Undoer {
                journal: journal(),
                catalog: catalog(),
                disk: disk(),
                actions: actions.clone(),
                watch: watch.clone(),
            }),
            watch,
            audit: Arc::new(Audit { journal: journal(), retention: retention.clone(), outbox: outbox.clone() }),
            query: Query { journal: journal() },
            units: Units { journal: journal() },
            runs: Runs { journal: journal() },
            journal: journal(),
            catalog: catalog(),
            actions,
            retention,
            outbox,
            newest,
        }
    }

    /// The same engine with a program's tools, and their policies, which only the result has. Close only one of the two.
    pub async fn with_program(&self, source: Arc<dyn Source>, policies: BTreeMap<String, Arc<ToolPolicy>>) -> Self {
        let actions = self.actions.with_program(source, policies).await;
        let (journal, catalog) = (actions.journal.clone(), actions.catalog.clone());
        let undoer = Undoer {
            journal: journal.clone(),
            catalog: catalog.clone(),
            actions: actions.clone(),
            ..Undoer::clone(&self.undoer)
        };
        Self { undoer: Arc::new(undoer), journal, catalog, actions, ..self.clone() }
    }

    /// Waits for the changes in flight, each for at most its time-out. Then stops the servers and closes the store.
    pub async fn close(&self) {
        let _stopped = self.actions.tasks.stop().await;
        let catalog = self.newest.write().take().map_or_else(|| self.catalog.clone(), |newest| newest.catalog);
        self.actions.local.newest.write().take();
        join_all(catalog.sources.iter().map(|entry| entry.source.close())).await;
        self.journal.store.close().await;
        self.journal.marker.iter().for_each(|marker| marker.outlive_home());
    }

    pub fn policy(&self) -> &Policy {
        self.journal.policy()
    }

    /// Pawl's own files and folders, which no tool may reach.
    pub fn own_files(&self) -> &[PathBuf] {
        self.catalog.own_files.places()
    }
}
