//! Actions and their events over a store's rows. All that is read is authenticated, and all that is written is chained.

mod actions;
mod batch;
mod chain;
pub(crate) mod chunks;
mod clock;
mod follow;
mod items;
mod keys;
mod lanes;
mod leases;
mod marker;
mod pages;
mod payload;
mod policy;
mod programs;
mod refusals;
mod sessions;
mod sign_ins;
mod sign_outs;
mod snapshots;
mod spending;
mod triggers;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use pawl_core::{Action, ActionId, Clock, Digest, Json, Key, Masker, Policy, Time};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OnceCell, oneshot};

pub(crate) use self::actions::{row_of, subject_of};
pub(crate) use self::batch::Queue;
pub use self::chain::Anchor;
pub(crate) use self::chain::{event_mac, payload_digest};
use self::clock::Ran;
pub(crate) use self::items::{HAS_OBSERVED, end_of};
pub(crate) use self::lanes::{ACTIONS, SEQ_MAX};
pub(crate) use self::leases::{LEASES, Lease};
pub(crate) use self::marker::Marker;
pub use self::pages::Page;
pub(crate) use self::payload::{Payload, Reveal};
pub(crate) use self::programs::Presence;
pub use self::programs::RememberedTool;
pub(crate) use self::refusals::LATEST;
pub use self::refusals::Refused;
pub(crate) use self::snapshots::Indexed;
pub(crate) use self::spending::{ACCOUNTS, Account, CHARGES, charge_key, charges_from};
pub use self::triggers::Notice;
pub(crate) use self::triggers::{AWAITED, OUTBOX, READY, awaited_scope, queue_key};
use crate::progress::ProgressReporter;
use crate::report::Details;
use crate::settings::Settings;
use crate::store::{Access, Head, Job, Store, StoreError, Tables};

/// Runs transactions.
#[derive(Clone)]
pub struct Journal {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) settings: Arc<Settings>,
    /// `None` for a store that is in memory, or the caller's own.
    pub(crate) marker: Option<Arc<Marker>>,
    pub(crate) names: Arc<Names>,
    pub(crate) reporter: ProgressReporter,
    /// Set once new budgets have counted the actions before them.
    pub(crate) counted: Arc<OnceCell<()>>,
}

/// Makes names that nobody can guess.
pub(crate) struct Names {
    seed: Key,
    made: AtomicU64,
}

impl Names {
    pub(crate) fn new(seed: &[u8]) -> Self {
        Self { seed: Key::new(seed), made: 0.into() }
    }

    pub(crate) fn next(&self) -> String {
        self.seed.digest("name", &[&self.made.fetch_add(1, Ordering::Relaxed).to_be_bytes()]).to_name()
    }
}

/// One transaction.
pub(crate) struct Transaction<'a> {
    pub(crate) tables: &'a mut dyn Tables,
    pub(crate) settings: &'a Settings,
    /// The time of all that it writes. It is later than every event, so `created` orders actions.
    pub(crate) now: Time,
    /// Measures back from `now`. Plain subtraction would count the jumps of a clock that was set wrongly.
    pub(crate) clock: Clock,
    /// The highest epoch, once it has been read.
    epoch: Option<u64>,
    /// It has appended an event whose loss must be noticed.
    irreplaceable: bool,
}

/// The work of a transaction. It may be run again, so it has no effect but through the transaction.
pub(crate) trait Work<T>: FnMut(&mut Transaction<'_>) -> Result<T, StoreError> + Send + 'static {}
impl<T, F: FnMut(&mut Transaction<'_>) -> Result<T, StoreError> + Send + 'static> Work<T> for F {}

impl Journal {
    pub fn policy(&self) -> &Policy {
        &self.settings.policy
    }

    /// For digests that must not be open to guessing.
    pub fn key(&self) -> &Key {
        &self.settings.key
    }

    /// Whether processes on other machines may use it.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Masks the values from the environment.
    pub fn masker(&self) -> &Masker {
        &self.settings.masker
    }

    /// The same, and the `secret` fields of a call to `tool`.
    pub fn masker_for(&self, tool: &str, args: &Json) -> Masker {
        self.settings.masker_for(tool, args)
    }

    /// Masks the secrets that the action has met.
    pub(crate) fn mask_for(&self, action: &Action, details: &Details) -> Masker {
        let mut masker = self
            .settings
            .masker_of(&action.opened, &details.args.as_ref().map(|args| args.to_json()).unwrap_or_default());
        details.before.iter().chain(&details.labels).for_each(|value| masker.learn(&value.to_json()));
        details.result.iter().for_each(|result| masker.learn(&pawl_core::result::value(result)));
        masker
    }

    /// A name that nobody can guess, for a run or a connection.
    pub fn new_name(&self) -> String {
        self.names.next()
    }

    pub(crate) fn new_id(&self) -> ActionId {
        ActionId(self.new_name())
    }

    /// Has snapshots, evidence, pruning and a new budget say how far they have come. Only the first listener is kept.
    pub fn on_progress(&self, listener: impl Fn(Option<(&'static str, u64)>) + Send + Sync + 'static) {
        self.reporter.listen(Box::new(listener));
    }

    pub(crate) async fn read<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T, StoreError> {
        let (job, answer) = self.job(Access::Read, Vec::new(), work);
        self.store.submit(job);
        let ran = ran(answer).await?;
        // Time stands still until the step is recorded. A store that cannot be written can still be read.
        if ran.step_unrecorded {
            _ = self.write(Vec::new(), |_| Ok(())).await;
        }
        Ok(ran.value)
    }

    /// The same, for a reader that must leave the journal exactly as it is.
    pub(crate) async fn inspect<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T, StoreError> {
        let (job, answer) = self.job(Access::Read, Vec::new(), work);
        self.store.submit(job);
        answered(answer).await
    }

    /// Returns once the work is on disk. Writers that share one of the `scopes` run one after the other.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        scopes: Vec<Digest>,
        work: impl Work<T>,
    ) -> Result<T, StoreError> {
        let (job, answer) = self.job(Access::Write, scopes, work);
        self.store.submit(job);
        answered(answer).await
    }

    /// The same for an intent or an outcome. If no other change is in flight, there is no commit to share.
    pub(crate) fn write_change<T: Send + 'static, W: Work<T>>(
        &self,
        alone: bool,
        scopes: Vec<Digest>,
        work: W,
    ) -> impl Future<Output = Result<T, StoreError>> + use<T, W> {
        let (job, answer) = self.job(Access::Write, scopes, work);
        if alone {
            self.store.submit_alone(job)
        } else {
            self.store.submit(job)
        }
        answered(answer)
    }

    /// Queues a write that nobody waits for.
    pub(crate) fn write_lazily(&self, work: impl Work<()>) {
        self.store.submit(self.job(Access::Lazy, Vec::new(), work).0);
    }

    fn job<T: Send + 'static>(
        &self,
        access: Access,
        scopes: Vec<Digest>,
        work: impl Work<T>,
    ) -> (Box<dyn Job>, Answer<T>) {
        let (reply, answer) = oneshot::channel();
        let (settings, marker) = (self.settings.clone(), self.marker.clone());
        // It is taken now, since a later one might not be in the transaction's snapshot.
        let expected = marker.as_ref().filter(|_| access != Access::Read).and_then(|marker| marker.newest());
        (Box::new(Queued { access, scopes, settings, marker, expected, work, ran: None, reply }), answer)
    }
}

async fn answered<T>(answer: Answer<T>) -> Result<T, StoreError> {
    ran(answer).await.map(|ran| ran.value)
}

async fn ran<T>(answer: Answer<T>) -> Result<Ran<T>, StoreError> {
    answer.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the journal stopped before it answered".into())))
}

type Answer<T> = oneshot::Receiver<Result<Ran<T>, StoreError>>;
type Reply<T> = oneshot::Sender<Result<Ran<T>, StoreError>>;

struct Queued<W, T> {
    access: Access,
    scopes: Vec<Digest>,
    settings: Arc<Settings>,
    marker: Option<Arc<Marker>>,
    /// An event that is known to have been committed.
    expected: Option<Head>,
    work: W,
    ran: Option<Ran<T>>,
    reply: Reply<T>,
}

impl<T: Send, W: Work<T>> Job for Queued<W, T> {
    fn access(&self) -> Access {
        self.access
    }

    fn scopes(&self) -> &[Digest] {
        &self.scopes
    }

    fn sought(&self) -> Vec<Digest> {
        self.scopes.iter().flat_map(|scope| self.settings.keys.indexes(*scope)).collect()
    }

    fn run(&mut self, tables: &mut dyn Tables) -> Result<(), StoreError> {
        if let (Some(marker), Some(expected)) = (&self.marker, &self.expected)
            && !tables.has_event(expected)?
        {
            return Err(marker.outdated());
        }
        keys::check_current(tables, &self.settings.keys)?;
        self.ran = Some(clock::run(tables, &self.settings, self.marker.as_deref(), self.access, &mut self.work)?);
        Ok(())
    }

    fn note_commit(&self) {
        if let (Some(marker), Some(Ran { appended: Some(at), needed, .. })) = (&self.marker, &self.ran) {
            marker.committed(*at, *needed);
        }
    }

    fn finish(self: Box<Self>, committed: Result<(), StoreError>) {
        match (&committed, &self.marker) {
            (Ok(()), _) => self.note_commit(),
            (Err(_), marker) => marker.iter().for_each(|marker| marker.outlive_home()),
        }
        let Self { work, ran, reply, .. } = *self;
        // What the work holds is let go before its caller goes on.
        drop(work);
        let never_ran = || StoreError::Unavailable("the journal did not run the transaction".into());
        _ = reply.send(committed.and_then(|()| ran.ok_or_else(never_ran)));
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value)
        .map_err(|error| StoreError::Unavailable(format!("a record cannot be written: {error}")))
}

/// `what` names the record in an error.
pub(crate) fn decode<T: DeserializeOwned>(text: &str, what: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| StoreError::Damaged(format!("{what} cannot be read ({error})")))
}
