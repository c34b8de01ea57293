//! One process's way to the disk, with all that can go wrong before, in and after a commit.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use pawl_core::Owner;
use pawl_engine::store::{Access, ActionRow, Job, Store, StoreError, Tables};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::history::{Fact, Link, Row};
use crate::limits::STALL_MS_MAX;
use crate::tables::Transaction;
use crate::twin::Both;
use crate::world::{Harm, Life, World};

/// How long a waiter goes without looking, if nobody commits.
const POLL: Duration = Duration::from_millis(250);

type SharedJob = Arc<Mutex<Box<dyn Job>>>;

/// What a task of a crashed process unwinds with.
struct Crashed;

#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) world: Arc<World>,
    pub(crate) life: Arc<Life>,
}

#[async_trait]
impl Store for Connection {
    fn owner(&self) -> Owner {
        Owner(self.life.process.to_string())
    }

    fn submit(&self, job: Box<dyn Job>) {
        if !self.life.goes_on() {
            // The engine's own tasks cannot be aborted from outside, so each ends here, which drops its locks.
            std::panic::resume_unwind(Box::new(Crashed));
        }
        let this = self.clone();
        tokio::spawn(async move {
            let job = Arc::new(Mutex::new(job));
            if let Some(Some(committed)) = this.life.during(this.transact(&job)).await
                && let Some(job) = Arc::into_inner(job)
            {
                job.into_inner().finish(committed);
            }
        });
    }

    async fn changed(&self) {
        _ = tokio::time::timeout(POLL, self.world.committed.notified()).await;
    }

    async fn close(&self) {}
}

impl Connection {
    /// `None` if the process crashes.
    async fn transact(&self, job: &SharedJob) -> Option<Result<(), StoreError>> {
        let (world, failed) = (&self.world, || Some(Err(StoreError::Unavailable("the disk failed".into()))));
        if job.lock().access() == Access::Read {
            world.pause(0, 3).await;
            return if world.injects(Harm::Commit, 3, "read fails") { failed() } else { Some(self.run(job, true)) };
        }
        self.wait("commit is slow").await;
        world.survives(&self.life, 8, "crash before a commit").then_some(())?;
        if world.injects(Harm::Commit, 20, "transaction runs twice") {
            _ = self.run(job, false);
        }
        if world.injects(Harm::Commit, 20, "commit fails") {
            _ = self.run(job, false);
            return failed();
        }
        let committed = self.run(job, true);
        world.committed.notify_waiters();
        world.survives(&self.life, 8, "crash after a commit").then_some(())?;
        self.wait("process stalls after a commit").await;
        if world.injects(Harm::Commit, 20, "commit is ambiguous") { failed() } else { Some(committed) }
    }

    async fn wait(&self, stall: &'static str) {
        let stalls = self.world.injects(Harm::Stall, 10, stall);
        self.world.pause(0, if stalls { STALL_MS_MAX } else { 15 }).await;
    }

    fn run(&self, job: &SharedJob, commits: bool) -> Result<(), StoreError> {
        let ran = match &self.world.twin {
            None => self.run_beside(None, job, commits),
            Some(twin) => {
                let (this, job, runtime, access) = (self.clone(), job.clone(), Handle::current(), job.lock().access());
                let rolled_back = || StoreError::Unavailable("it was rolled back".into());
                let work = move |real: &mut dyn Tables| {
                    // The simulated clock is the runtime's.
                    let _entered = runtime.enter();
                    this.run_beside(Some(real), &job, commits)?;
                    if commits { Ok(()) } else { Err(rolled_back()) }
                };
                let ran = twin.transact(self.owner(), access, Box::new(work));
                ran.or_else(|error| if error == rolled_back() { Ok(()) } else { Err(error) })
            }
        };
        ran.inspect_err(|error| self.world.note(Fact::Unverified { problem: error.to_string() }))
    }

    fn run_beside(&self, real: Option<&mut dyn Tables>, job: &SharedJob, commits: bool) -> Result<(), StoreError> {
        let (mut disk, mut job) = (self.world.disk.lock(), job.lock());
        let mut transaction = Transaction::begin(&self.world, &mut disk, job.access() != Access::Read);
        match real {
            Some(real) => job.run(&mut Both { simulated: &mut transaction, real })?,
            None => job.run(&mut transaction)?,
        }
        if commits {
            let handed_over = std::mem::take(&mut transaction.handed_over);
            handed_over.into_iter().for_each(|id| self.world.note(Fact::HandOverStored { id }));
            transaction.commit().into_iter().for_each(|row| self.world.note(Fact::Stored(self.describe(row))));
        }
        Ok(())
    }

    fn describe(&self, row: ActionRow) -> Row {
        let body: Value = serde_json::from_str(&row.body).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let (opened, undoes) = (&body["opened"], &body["opened"]["undoes"]);
        let undoes = text(&undoes["target"]).zip(undoes["step"].as_u64());
        Row {
            process: self.life.process,
            id: row.id.0,
            state: row.state.to_string(),
            reason: text(&body["reason"]),
            run: row.run,
            caller: row.caller,
            link: (text(&opened["repeats"]).map(Link::Repeats))
                .or(text(&opened["edits"]).map(Link::Edits))
                .or(undoes.map(|(target, step)| Link::Undoes { target, step })),
        }
    }
}
