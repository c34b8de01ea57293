//! Looks after the record as a whole: evidence, verifying, pruning, erasing, its key and copying.

#[cfg(feature = "postgres")]
pub mod copy;
mod erase;
mod evidence;
mod expire;
mod prune;
mod rotate;
mod verify;

use std::sync::Arc;

pub use self::erase::{Erasure, Left, Needle};
pub use self::evidence::{Evidence, Extent};
pub use self::prune::Pruning;
pub use self::verify::{Progress, Verdict};
use crate::journal::Journal;
use crate::outbox::Outbox;
use crate::retention::Retention;
use crate::store::StoreError;
use crate::store::sqlite::Sqlite;

/// Checks, exports, prunes and erases.
#[derive(Clone)]
pub struct Audit {
    pub(crate) journal: Arc<Journal>,
    pub(crate) retention: Arc<Retention>,
    pub(crate) outbox: Outbox,
}

impl Audit {
    /// Takes what was pruned out of the SQLite store's files, where it lingers in the log and in free space.
    pub async fn scrub(&self) -> Result<(), StoreError> {
        let Some(file) = self.retention.file.clone() else { return self.journal.store.scrub().await };
        let scrubbed = tokio::task::spawn_blocking(move || Sqlite::scrub(&file)).await;
        scrubbed.unwrap_or_else(|error| Err(StoreError::Unavailable(error.to_string())))
    }
}
