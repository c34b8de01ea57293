//! Actions and their events over a store's rows. All that is read is authenticated, and all that is written is chained.

mod actions;
mod batch;
mod chain;
pub(crate) mod chunks;
mod clock;
mod follow;
mod items;
mod job;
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
use tokio::sync::OnceCell;

pub(crate) use self::actions::{row_of, subject_of};
pub(crate) use self::batch::Queue;
pub use self::chain::Anchor;
pub(crate) use self::chain::{event_mac, payload_digest};
pub(crate) use self::items::{HAS_OBSERVED, end_of};
use self::job::{answered, ran};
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
use crate::store::{Access, Store, StoreError, Tables};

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
        let (value, ran) = ran(answer).await?;
        // Time stands still until the step is recorded. A store that cannot be written can still be read.
        if ran.step_unrecorded {
            _ = self.write(Vec::new(), |_| Ok(())).await;
        }
        Ok(value)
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
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value)
        .map_err(|error| StoreError::Unavailable(format!("a record cannot be written: {error}")))
}

/// `what` names the record in an error.
pub(crate) fn decode<T: DeserializeOwned>(text: &str, what: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| StoreError::Damaged(format!("{what} cannot be read ({error})")))
}
