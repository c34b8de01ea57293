//! Runs the jobs that write. All that are queued share a transaction, which usually takes two round trips: one to
//! lock and read, and one to write and commit.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::Shared;
use super::connection::{Connection, Request, Role};
use super::failure::Failure;
use super::limits::{BREAKS_MAX, JOBS_PER_TRANSACTION_MAX, LOCKS_MAX, LOOK_UP_WAIT, RACES_LOST_MAX, RECONNECT_PAUSE};
use super::locks::{COMMIT, LockMode, ROLL_BACK};
use super::pool::{Entry, Pool, PoolSlot};
use super::prefetch::Prefetcher;
use super::tables::Snapshot;
use super::{lease, listener, schema};
use crate::store::{Access, StoreError, Topic};

const COUNT: &str = "UPDATE receipts SET commits = $3 WHERE owner = $1 AND connection = $2";
/// Writing the receipt waits for a transaction that is committing, and dooms one that has not got so far.
const LOOK_UP: &str = "UPDATE receipts SET commits = commits WHERE owner = $1 AND connection = $2 RETURNING commits";

pub(super) struct Writer {
    shared: Arc<Shared>,
    /// Where a job goes whose scope is busy, so that the others need not wait with it. That pool's writer has none.
    patient: Option<Arc<Pool>>,
    link: Option<Link>,
}

struct Link {
    connection: Connection,
    receipt: i64,
    commits: i64,
}

/// Why a transaction is not known to have committed.
enum CommitFailure {
    /// A job locked a scope that was not held, or the whole journal. Its entry now says so.
    Unlocked,
    /// A job failed after it had written, and has been finished. Or the journal was upgraded, and no job has run.
    Spoiled,
    Failed(Failure),
    /// The commit was sent, and not answered.
    InDoubt(Failure),
}

impl From<Failure> for CommitFailure {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Writer {
    pub(super) fn serve(shared: Arc<Shared>, patient: Option<Arc<Pool>>, slot: &mut PoolSlot) {
        let mut writer = Self { shared, patient, link: None };
        while let Some((entries, _)) = slot.next(JOBS_PER_TRANSACTION_MAX) {
            writer.write(entries, slot);
        }
    }

    fn write(&mut self, mut entries: Vec<Entry>, slot: &mut PoolSlot) {
        let (address, mut prefetch) = (self.shared.address.clone(), Prefetcher::default());
        entries.iter_mut().for_each(|entry| prefetch.watch(&mut *entry.job));
        let (mut races, mut breaks) = (0, 0);
        let result = loop {
            if entries.is_empty() {
                return;
            }
            let mut link = match self.link.take().map_or_else(|| self.connect(), Ok) {
                Ok(link) => link,
                Err(failure) => {
                    break Err(failure.explain(&address)).inspect_err(|error| slot.fail_queued(error));
                }
            };
            let failure = self.transact(&mut link, &mut entries, &prefetch, races >= RACES_LOST_MAX).err();
            let (receipt, commits) = (link.receipt, link.commits);
            let usable = match failure {
                None => true,
                Some(CommitFailure::InDoubt(_) | CommitFailure::Failed(Failure::Broken(_))) => false,
                Some(_) => link.connection.script(ROLL_BACK).is_ok(),
            };
            self.link = usable.then_some(link);
            let failure = match failure {
                None => break Ok(()),
                Some(CommitFailure::Spoiled) => continue,
                Some(CommitFailure::Unlocked) => Failure::Race(String::new()),
                Some(CommitFailure::Failed(failure)) => failure,
                Some(CommitFailure::InDoubt(failure)) => match self.look_up(receipt) {
                    Ok(counted) if counted == commits => {
                        self.announce_everything();
                        break Ok(());
                    }
                    Ok(_) => failure,
                    Err(error) => break Err(error),
                },
            };
            match failure {
                Failure::Race(_) if races < RACES_LOST_MAX => races += 1,
                Failure::Broken(_) if breaks < BREAKS_MAX => breaks += 1,
                // One job is at fault, and there is no telling which.
                Failure::Race(_) | Failure::Row(_) if entries.len() > 1 => {
                    return entries.into_iter().for_each(|entry| self.write(vec![entry], slot));
                }
                failure => break Err(failure.explain(&address)),
            }
        };
        slot.rest();
        let mut jobs: Vec<_> = entries.into_iter().map(|entry| entry.job).collect();
        if result.is_ok() {
            self.shared.overlap.finish(jobs.extract_if(.., |job| job.access() == Access::Lazy).collect());
            self.shared.committed.notify_waiters();
        }
        jobs.into_iter().for_each(|job| job.finish(result.clone()));
    }

    fn connect(&self) -> Result<Link, Failure> {
        let mut connection = Connection::open(&self.shared.address, Role::Writer)?;
        connection.script(&self.shared.space.statements())?;
        let receipt = lease::begin(&mut connection)?;
        self.shared.keep_lease()?;
        Ok(Link { connection, receipt, commits: 0 })
    }

    /// Leaves in `entries` those that are still this writer's to finish.
    fn transact(
        &self,
        link: &mut Link,
        entries: &mut Vec<Entry>,
        prefetch: &Prefetcher,
        alone: bool,
    ) -> Result<(), CommitFailure> {
        let Shared { address, space, overlap, .. } = &*self.shared;
        let keys: BTreeSet<_> = entries.iter().flat_map(|entry| &entry.locks).copied().collect();
        let mode = match &self.patient {
            _ if alone || keys.len() > LOCKS_MAX || entries.iter().any(|entry| entry.alone) => LockMode::Alone,
            Some(_) => LockMode::Trying,
            None => LockMode::Waiting,
        };
        let looking = overlap.look();
        let (mut snapshot, mut busy) = Snapshot::begin(&mut link.connection, &mode.script(&keys), prefetch)?;
        // Its locks would be others than those of the processes that have started since.
        if snapshot.space != space.0 {
            let lost = StoreError::lost(format_args!("{} was dropped and made again", address.name()));
            return Err(Failure::Final(lost).into());
        } else if snapshot.outdated {
            link.connection.script(ROLL_BACK)?;
            schema::upgrade(&mut link.connection, *space)?;
            return Err(CommitFailure::Spoiled);
        }
        snapshot.alone = mode == LockMode::Alone;
        let lane = busy.pop().and_then(|lane| u32::try_from(lane).ok());
        snapshot.lane = Some(lane.ok_or_else(|| Failure::Broken("every lane is in use".into()))?);
        let busy = HashSet::<i64>::from_iter(busy);
        if let Some(patient) = &self.patient {
            let blocked = entries.extract_if(.., |entry| entry.locks.iter().any(|key| busy.contains(key)));
            blocked.for_each(|entry| patient.submit(entry));
        }

        let holds = |key: &i64| mode == LockMode::Alone || (keys.contains(key) && !busy.contains(key));
        let (mut at, mut unlocked) = (0, false);
        while let Some(entry) = entries.get_mut(at) {
            let writes = snapshot.writes;
            let ran = snapshot.run(&mut link.connection, &mut *entry.job);
            // The others run all the same, so that one more try will do for them all.
            for key in ran.locked.iter().map(|scope| space.key(scope)).filter(|key| !holds(key)) {
                entry.locks.push(key);
                unlocked = true;
            }
            entry.alone |= ran.crowded;
            unlocked |= ran.crowded;
            match (ran.failure, ran.result) {
                (Some(failure), _) => return Err(failure.into()),
                (None, Err(error)) if !unlocked => {
                    entries.remove(at).job.finish(Err(error));
                    if snapshot.writes > writes {
                        return Err(CommitFailure::Spoiled);
                    }
                }
                (None, _) => at += 1,
            }
        }
        drop(looking);
        if unlocked {
            return Err(CommitFailure::Unlocked);
        } else if snapshot.writes == 0 {
            return Ok(link.connection.script(ROLL_BACK).map(drop)?);
        }
        link.commits += 1;
        let count = Request::Query(COUNT, vec![&address.owner.0, &link.receipt, &link.commits]);
        // It is sent with the commit, so the server gets to it even if this process dies.
        let announcement = listener::announcement(*space, &snapshot.announced);
        let mut ending = vec![count, Request::Script(COMMIT)];
        ending.extend(announcement.as_deref().map(Request::Optional));
        match snapshot.unsent.send(&mut link.connection, ending) {
            Ok(_) => Ok(()),
            Err(refused @ (Failure::Race(_) | Failure::Row(_))) => Err(refused.into()),
            Err(failure) => Err(CommitFailure::InDoubt(failure)),
        }
    }

    /// A session that is lost at its commit may not have got as far as its announcement.
    fn announce_everything(&self) {
        if let Some(sql) = listener::announcement(self.shared.space, &[Topic::EVERYTHING].into()) {
            _ = Connection::bare(&self.shared.address).and_then(|mut connection| connection.script(&sql));
        }
    }

    /// How many transactions a lost connection committed. It can commit no more after this.
    fn look_up(&self, receipt: i64) -> Result<i64, StoreError> {
        let (address, give_up) = (&self.shared.address, Instant::now() + LOOK_UP_WAIT);
        let why = loop {
            let asked = Connection::open(address, Role::Writer)
                .and_then(|mut connection| connection.value(LOOK_UP, &[&address.owner.0, &receipt]));
            match asked {
                Ok(Some(commits)) => return Ok(commits),
                Ok(None) => break format!("{} has lost this process's receipts", address.name()),
                Err(failure) if Instant::now() >= give_up => {
                    break failure.explain(address).to_string();
                }
                Err(_) => std::thread::sleep(RECONNECT_PAUSE),
            }
        };
        Err(StoreError::Unavailable(format!("a commit was not answered, and cannot be looked up: {why}")))
    }
}
