//! A request that goes from one of a project's journals to the other and back.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Undoer;
use super::conflict::DryRun;

/// What the parts of one request have in common. Clones share it.
#[derive(Clone, Default)]
pub struct InParts {
    /// So that a redo takes back all the parts.
    name: Arc<OnceLock<String>>,
    /// Each journal has its own, since files that were saved under different keys cannot be compared.
    assumed: Arc<Mutex<HashMap<PathBuf, DryRun>>>,
}

impl InParts {
    /// The request's name, and what a dry run has put back so far in this journal.
    pub(super) fn join(&self, undoer: &Undoer) -> (String, DryRun) {
        let name = self.name.get_or_init(|| undoer.journal.new_name()).clone();
        (name, self.assumed.lock().entry(undoer.disk.home.path.clone()).or_default().clone())
    }
}
