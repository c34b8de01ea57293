//! A thread that owns one connection. All the writes that are queued when it is free share one commit.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use pawl_core::limits::{JOBS_PER_COMMIT_MAX, LAZY_WRITE_WAIT};
use tokio::sync::{Notify, watch};

use super::connect::Database;
use super::liveness::Liveness;
use super::tables::Transaction;
use crate::store::{Access, Job, StoreError};

pub(super) struct Worker {
    queue: Arc<Queue>,
    /// Its sender is dropped when the thread has closed its connection.
    running: watch::Receiver<()>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<Queued>,
    filled: Condvar,
}

#[derive(Default)]
struct Queued {
    jobs: VecDeque<Box<dyn Job>>,
    stopping: bool,
}

impl Worker {
    pub(super) fn start(
        database: Database,
        liveness: Arc<Liveness>,
        committed: Arc<Notify>,
    ) -> Result<Self, StoreError> {
        let (queue, (alive, running)) = (Arc::new(Queue::default()), watch::channel(()));
        let jobs = queue.clone();
        let work = move || {
            while let Some(batch) = jobs.next_batch() {
                // A job that panics takes its batch with it, whose callers get an error, and not the store.
                if catch_unwind(AssertUnwindSafe(|| run(&database, &liveness, batch))).unwrap_or(false) {
                    committed.notify_waiters();
                }
            }
            drop((database, liveness));
            drop(alive);
        };
        let spawned = std::thread::Builder::new().name("pawl-store".into()).stack_size(8 << 20).spawn(work);
        spawned.map_err(|error| StoreError::Unavailable(format!("the journal's thread cannot start: {error}")))?;
        Ok(Self { queue, running })
    }

    pub(super) fn submit(&self, job: Box<dyn Job>) {
        let mut queued = self.queue.state.lock();
        if queued.stopping {
            drop(queued);
            return job.finish(Err(StoreError::Unavailable("the journal has been closed".into())));
        }
        let wake = queued.jobs.is_empty() || job.access() != Access::Lazy;
        queued.jobs.push_back(job);
        drop(queued);
        if wake {
            self.queue.filled.notify_one();
        }
    }

    pub(super) async fn stop(&self) {
        self.queue.stop();
        _ = self.running.clone().changed().await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.queue.stop();
    }
}

impl Queue {
    fn stop(&self) {
        self.state.lock().stopping = true;
        self.filled.notify_one();
    }

    fn next_batch(&self) -> Option<Vec<Box<dyn Job>>> {
        let mut queued = self.state.lock();
        self.filled.wait_while(&mut queued, |queued| queued.jobs.is_empty() && !queued.stopping);
        let all_lazy =
            |queued: &mut Queued| !queued.stopping && queued.jobs.iter().all(|job| job.access() == Access::Lazy);
        self.filled.wait_while_until(&mut queued, all_lazy, Instant::now() + LAZY_WRITE_WAIT);
        let count = queued.jobs.len().min(JOBS_PER_COMMIT_MAX);
        (count > 0).then(|| queued.jobs.drain(..count).collect())
    }
}

/// Runs the jobs in one transaction, and says whether it wrote. One that fails is dropped, and the others run again.
fn run(database: &Database, liveness: &Liveness, mut jobs: Vec<Box<dyn Job>>) -> bool {
    let writes = jobs.iter().any(|job| job.access() != Access::Read);
    loop {
        let mut transaction = match Transaction::begin(database, liveness, writes) {
            Ok(transaction) => transaction,
            Err(error) => return finish(jobs, &Err(error)),
        };
        let failure = jobs.iter_mut().enumerate().find_map(|(at, job)| Some((at, job.run(&mut transaction).err()?)));
        let Some((at, error)) = failure else { return finish(jobs, &transaction.commit()) && writes };
        drop(transaction);
        jobs.remove(at).finish(Err(error));
    }
}

fn finish(jobs: Vec<Box<dyn Job>>, committed: &Result<(), StoreError>) -> bool {
    jobs.into_iter().for_each(|job| job.finish(committed.clone()));
    committed.is_ok()
}
