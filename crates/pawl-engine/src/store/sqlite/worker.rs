//! One connection and its thread. All the writes that are queued when it is free share one commit.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use pawl_core::limits::{JOBS_PER_COMMIT_MAX, LAZY_WRITE_WAIT, QUICK_COMMIT_MAX};
use tokio::sync::{Notify, watch};

use super::connect::Database;
use super::liveness::Liveness;
use super::tables::{Begin, Transaction};
use crate::store::{Access, Job, StoreError};

type Jobs = Vec<Box<dyn Job>>;

pub(super) struct Worker {
    queue: Arc<Queue>,
    /// Its sender is dropped when the thread has closed the connection.
    running: watch::Receiver<()>,
}

struct Queue {
    state: Mutex<Queued>,
    changed: Condvar,
    committed: Arc<Notify>,
}

#[derive(Default)]
struct Queued {
    jobs: VecDeque<Box<dyn Job>>,
    /// When the jobs must run at the latest.
    due: Option<Instant>,
    /// Whoever runs jobs takes it, so they run in the order in which they came.
    link: Option<Link>,
    /// The thread has set itself no time to look again.
    asleep: bool,
    stopping: bool,
}

struct Link {
    database: Database,
    liveness: Arc<Liveness>,
    /// Its last transaction was so short that waking a thread would have been much of it.
    quick: bool,
}

impl Worker {
    pub(super) fn start(
        database: Database,
        liveness: Arc<Liveness>,
        committed: Arc<Notify>,
    ) -> Result<Self, StoreError> {
        let queued = Queued { link: Some(Link { database, liveness, quick: false }), ..Queued::default() };
        let queue = Arc::new(Queue { state: Mutex::new(queued), changed: Condvar::new(), committed });
        let (served, (alive, running)) = (queue.clone(), watch::channel(()));
        let work = move || {
            while let Some((link, jobs)) = served.next_batch() {
                served.run(link, jobs, Begin::Write);
            }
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
        let lazy = job.access() == Access::Lazy;
        let due = if lazy { Instant::now() + LAZY_WRITE_WAIT } else { Instant::now() };
        queued.due = Some(queued.due.map_or(due, |earlier| earlier.min(due)));
        queued.jobs.push_back(job);
        let wake = std::mem::take(&mut queued.asleep) || !lazy;
        drop(queued);
        if wake {
            self.queue.changed.notify_one();
        }
    }

    /// Runs the job on this thread, if the connection is free and the disk has been quick. It waits for no lock.
    pub(super) fn submit_alone(&self, job: Box<dyn Job>) {
        let mut queued = self.queue.state.lock();
        let free = !queued.stopping && queued.jobs.iter().all(|job| job.access() == Access::Lazy);
        let Some(link) = queued.link.take_if(|link| free && link.quick) else {
            drop(queued);
            return self.submit(job);
        };
        let jobs = queued.jobs.drain(..).chain([job]).collect();
        queued.due = None;
        drop(queued);
        self.queue.run(link, jobs, Begin::WriteIfFree);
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
        self.changed.notify_one();
    }

    /// `None` once it has stopped, and closed the connection.
    fn next_batch(&self) -> Option<(Link, Jobs)> {
        let mut queued = self.state.lock();
        loop {
            let ripe = queued.stopping || queued.due.is_some_and(|due| due <= Instant::now());
            if let Some(link) = queued.link.take_if(|_| ripe) {
                let count = queued.jobs.len().min(JOBS_PER_COMMIT_MAX);
                let jobs: Jobs = queued.jobs.drain(..count).collect();
                queued.due = queued.due.filter(|_| !queued.jobs.is_empty());
                drop(queued);
                return (count > 0).then_some((link, jobs));
            }
            queued.asleep = ripe || queued.due.is_none();
            match queued.due.filter(|_| !ripe) {
                Some(due) => _ = self.changed.wait_until(&mut queued, due),
                None => self.changed.wait(&mut queued),
            }
        }
    }

    /// Gives the link back afterwards, with the jobs that met another process's lock.
    fn run(&self, mut link: Link, jobs: Jobs, begin: Begin) {
        let writes = jobs.iter().any(|job| job.access() != Access::Read);
        let (began, begin) = (Instant::now(), if writes { begin } else { Begin::Read });
        // A job that panics takes its batch with it, whose callers get an error, and not the store.
        let left = catch_unwind(AssertUnwindSafe(|| link.transact(jobs, begin))).unwrap_or_default();
        link.quick = left.is_empty() && began.elapsed() <= QUICK_COMMIT_MAX;
        let mut queued = self.state.lock();
        if !left.is_empty() {
            queued.due = Some(began);
            left.into_iter().rev().for_each(|job| queued.jobs.push_front(job));
        }
        queued.link = Some(link);
        let wake = queued.stopping || queued.due.is_some();
        drop(queued);
        if wake {
            self.changed.notify_one();
        }
        if writes {
            self.committed.notify_waiters();
        }
    }
}

impl Link {
    /// Runs the jobs in one transaction. One that fails is dropped, and the others run again. Returns those that could
    /// not begin without waiting.
    fn transact(&mut self, mut jobs: Jobs, begin: Begin) -> Jobs {
        let committed = loop {
            let mut transaction = match Transaction::begin(&mut self.database, &self.liveness, begin) {
                Ok(transaction) => transaction,
                Err(_) if begin == Begin::WriteIfFree => return jobs,
                Err(error) => break Err(error),
            };
            let failed = |(at, job): (usize, &mut Box<dyn Job>)| Some((at, job.run(&mut transaction).err()?));
            let Some((at, error)) = jobs.iter_mut().enumerate().find_map(failed) else { break transaction.commit() };
            drop(transaction);
            jobs.remove(at).finish(Err(error));
        };
        jobs.into_iter().for_each(|job| job.finish(committed.clone()));
        Vec::new()
    }
}
