//! One connection and its thread. All the writes that are queued when it is free share one commit.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pawl_core::limits::{JOBS_PER_COMMIT_MAX, LAZY_WRITE_WAIT, QUICK_COMMIT_MAX, TAIL_IDLE_WAIT};
use tokio::sync::{Notify, watch};

use super::link::{Jobs, Link};
use super::tables::Begin;
use crate::store::{Access, Job, StoreError};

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
    /// The link's last transaction was so short that waking a thread would have been much of it.
    quick: bool,
    /// When the tables are to catch up with the tail, unless there is another write first.
    idle: Option<Instant>,
    /// When the thread will look again by itself.
    wakes: Option<Instant>,
    stopping: bool,
}

impl Worker {
    pub(super) fn start(link: Link, committed: Arc<Notify>) -> Result<Self, StoreError> {
        let queued = Queued { link: Some(link), ..Queued::default() };
        let queue = Arc::new(Queue { state: Mutex::new(queued), changed: Condvar::new(), committed });
        let (served, (alive, running)) = (queue.clone(), watch::channel(()));
        let work = move || {
            while let Some((link, jobs)) = served.next_batch() {
                // While another process is writing, the tail can wait, unless this is the last chance.
                let can_wait = jobs.is_empty() && !served.state.lock().stopping;
                let begin = if can_wait { Begin::WriteIfFree } else { Begin::Write };
                served.run(link, jobs, begin);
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
        self.queue.wake_in_time(queued);
    }

    /// Runs the job on this thread, if the connection is free and the disk has been quick. It waits for no lock.
    pub(super) fn submit_alone(&self, job: Box<dyn Job>) {
        let mut queued = self.queue.state.lock();
        let free = queued.quick && !queued.stopping && queued.jobs.iter().all(|job| job.access() == Access::Lazy);
        let Some(link) = queued.link.take_if(|_| free) else {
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

impl Queued {
    /// When there is next something to do.
    fn next(&self) -> Option<Instant> {
        self.due.or(self.idle)
    }
}

impl Queue {
    fn stop(&self) {
        self.state.lock().stopping = true;
        self.changed.notify_one();
    }

    /// Wakes the thread if it would otherwise look too late. While the link is out, that is left to whoever has it.
    fn wake_in_time(&self, mut queued: MutexGuard<'_, Queued>) {
        let next = if queued.stopping { Some(Instant::now()) } else { queued.next() };
        if queued.link.is_some() && next.is_some_and(|next| queued.wakes.is_none_or(|wakes| next < wakes)) {
            queued.wakes = next;
            drop(queued);
            self.changed.notify_one();
        }
    }

    /// `None` once it has stopped, and closed the connection. A batch of no jobs is for the tables to catch up.
    fn next_batch(&self) -> Option<(Link, Jobs)> {
        let mut queued = self.state.lock();
        loop {
            let ripe = queued.stopping || queued.next().is_some_and(|next| next <= Instant::now());
            if let Some(link) = queued.link.take_if(|_| ripe) {
                let count = queued.jobs.len().min(JOBS_PER_COMMIT_MAX);
                let jobs: Jobs = queued.jobs.drain(..count).collect();
                queued.due = queued.due.filter(|_| !queued.jobs.is_empty());
                let has_work = queued.idle.take().is_some() || count > 0;
                drop(queued);
                return has_work.then_some((link, jobs));
            }
            queued.wakes = queued.next().filter(|_| !ripe);
            match queued.wakes {
                Some(wakes) => _ = self.changed.wait_until(&mut queued, wakes),
                None => self.changed.wait(&mut queued),
            }
        }
    }

    /// Gives the link back afterwards, with the jobs that met another process's lock.
    fn run(&self, mut link: Link, jobs: Jobs, begin: Begin) {
        let (is_idle, writes) = (jobs.is_empty(), jobs.iter().any(|job| job.access() != Access::Read));
        let (began, begin) = (Instant::now(), if writes || is_idle { begin } else { Begin::Read });
        // A job that panics takes its batch with it, whose callers get an error, and not the store.
        let ran = catch_unwind(AssertUnwindSafe(|| link.transact(jobs, begin)));
        let (tries_again, left) = (ran.is_ok() || !is_idle, ran.unwrap_or_default());
        let (mut queued, ended) = (self.state.lock(), Instant::now());
        queued.quick = left.is_empty() && ended - began <= QUICK_COMMIT_MAX;
        queued.idle = (link.has_left_tail() && tries_again).then(|| ended + TAIL_IDLE_WAIT);
        if !left.is_empty() {
            queued.due = Some(began);
            left.into_iter().rev().for_each(|job| queued.jobs.push_front(job));
        }
        queued.link = Some(link);
        self.wake_in_time(queued);
        if writes {
            self.committed.notify_waiters();
        }
    }
}
