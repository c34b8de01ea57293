//! Which process a server is now, and its end when the settings no longer have it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pawl_core::limits::POLL_INTERVAL;
use pawl_engine::Source;
use tokio::time::{sleep, timeout};

use super::{Transport, Upstream};
use crate::limits::RETIRE_WAIT;

impl Upstream {
    pub(super) fn begin_life(&self) {
        static LIVES: AtomicU64 = AtomicU64::new(0);
        self.0.life.store(LIVES.fetch_add(1, Relaxed), Relaxed);
    }

    /// Of a server over HTTP, Pawl knows no process.
    pub(super) fn life(&self) -> Option<u64> {
        let is_child = matches!(self.server().transport, Transport::Stdio { .. });
        self.connected().filter(|_| is_child).map(|_| self.0.life.load(Relaxed))
    }

    /// Whether the two are clones of one another.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Stops it once it has answered its calls.
    pub async fn retire(&self) {
        let is_busy = || self.connected().is_some_and(|connection| connection.pending.lock().has_calls());
        // One call may be several requests, with a commit between them.
        let drained = async {
            let mut was_busy = true;
            while std::mem::replace(&mut was_busy, is_busy()) || was_busy {
                sleep(POLL_INTERVAL).await;
            }
        };
        _ = timeout(RETIRE_WAIT, drained).await;
        self.close().await;
    }
}
