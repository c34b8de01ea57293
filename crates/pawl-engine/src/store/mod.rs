//! What the engine asks of a database: rows in and rows out, in transactions. A store decides nothing.

mod news;
#[cfg(feature = "postgres")]
pub mod postgres;
pub(crate) mod sqlite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use pawl_core::{ActionId, Digest, Owner, Reading, State, Time};
use serde::{Deserialize, Serialize};

pub use self::news::{Subscription, Topic};

/// The newest layout of rows and events that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 2;

/// The oldest format that this release reads. A store reads it as it is, and upgrades it with its first write.
const FORMAT_VERSION_MIN: u32 = 1;

/// Why a journal of this format cannot be used, if it cannot. The words follow the journal's name.
fn check_format(version: i64) -> Result<(), String> {
    if (FORMAT_VERSION_MIN.into()..=FORMAT_VERSION.into()).contains(&version) {
        return Ok(());
    }
    Err(format!(
        "has format {version}, and this Pawl reads format {FORMAT_VERSION}. Use a newer Pawl; nothing was changed"
    ))
}

/// A database that runs the engine's transactions.
#[async_trait]
pub trait Store: Send + Sync {
    /// Names this process in the actions that it starts. Others see it as alive from now until it ends.
    fn owner(&self) -> Owner;

    /// Queues a transaction, and always finishes it. Jobs may share a commit.
    fn submit(&self, job: Box<dyn Job>);

    /// The same, for a short write that is not likely to have company. It may be done before this returns.
    fn submit_alone(&self, job: Box<dyn Job>) {
        self.submit(job);
    }

    /// Returns when any process may have written something, and in any case soon.
    async fn changed(&self);

    /// Hears what any process [announces](Tables::announce), if the store can carry that.
    fn subscribe(&self, _: Topic) -> Subscription {
        Subscription::default()
    }

    /// Frees the space in which dropped payloads linger.
    async fn scrub(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// The same, and leaves none of their bytes in the database's files. Others may have to wait meanwhile.
    async fn purge(&self) -> Result<(), StoreError> {
        self.scrub().await
    }

    /// Whether processes on other machines may use it.
    fn is_shared(&self) -> bool {
        false
    }

    /// Finishes the jobs that are queued.
    async fn close(&self);
}

/// Opens the journal in a SQLite file, making it if need be.
pub fn open_sqlite(path: &Path, owner: Owner) -> Result<Arc<dyn Store>, StoreError> {
    Ok(Arc::new(sqlite::Sqlite::open(Some(path), owner, false)?))
}

/// One transaction.
pub trait Job: Send {
    fn access(&self) -> Access;

    /// What to [`Tables::lock`] before it runs.
    fn scopes(&self) -> &[Digest];

    /// The digests by which it is likely to look for actions, for a store that fetches ahead.
    fn sought(&self) -> Vec<Digest> {
        self.scopes().to_vec()
    }

    /// Does the work. It may be rolled back and run again, or first be run on tables that answer nothing, so it has no
    /// other effect. After an error, nothing that it wrote may be kept.
    fn run(&mut self, tables: &mut dyn Tables) -> Result<(), StoreError>;

    /// A store may call this on the jobs of one commit, the last first, before it finishes them. What a job notes
    /// outside the store then needs to be written only once.
    fn note_commit(&self) {}

    /// `Ok` says that the last run is on disk. After an error it may or may not be.
    fn finish(self: Box<Self>, committed: Result<(), StoreError>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Sees one consistent state, and writes nothing.
    Read,
    /// Nobody waits for it, so it may wait a moment to share a commit.
    Lazy,
    Write,
}

/// Why a transaction did not commit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Unavailable(String),
    #[error("the journal is damaged or was edited: {0}. Run `pawl verify`, and restore a backup if it fails")]
    Damaged(String),
}

impl StoreError {
    /// `what` says how the journal differs from the one that was in use.
    pub(crate) fn lost(what: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!(
            "{what}, so Pawl cannot tell what has been done already, and runs no change. Stop every Pawl process that \
             uses it, and put the journal back or restore its newest backup. To go on without what was lost, which may \
             then be done a second time, run `pawl accept-journal`"
        ))
    }
}

/// The subject whose last event holds the [`Periods`](pawl_core::Periods). Every transaction reads it first.
pub(crate) const CLOCK: &str = "clock";

/// The subject that has an event for each rotation of the key. Every transaction reads its last one too.
pub(crate) const KEYS: &str = "key";

/// The rows of one transaction.
///
/// A writing job must behave as if it ran alone among those that lock the same scope or append to the same subject.
pub trait Tables {
    /// The store's clock, and the time of its newest event, this transaction's included.
    fn reading(&mut self) -> Result<Reading, StoreError>;

    /// Whether this event is in the chain.
    fn has_event(&mut self, event: &Head) -> Result<bool, StoreError> {
        let found = self.events(&EventQuery::AfterPlace(event.lane, event.seq.saturating_sub(1)), 1)?;
        Ok(found.first().is_some_and(|row| row.mac == event.mac))
    }

    fn is_alive(&mut self, owner: &Owner) -> Result<bool, StoreError>;

    /// Keeps other writers that lock `scope` waiting until this transaction ends. One that is not among the job's
    /// [`Job::scopes`] may cost it another run.
    fn lock(&mut self, scope: Digest) -> Result<(), StoreError>;

    /// Makes this transaction the only writer: it sees all that others have written, and later ones see all that it
    /// writes. It may cost the job another run. A store that has one writer at a time has nothing to do.
    fn lock_all(&mut self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Fails if the store can tell that it has too little room for the outcome of an action that started now.
    fn check_room(&mut self) -> Result<(), StoreError> {
        Ok(())
    }

    /// The end of the chain that this transaction appends to. A store may keep several, so that writers need not queue.
    fn head(&mut self) -> Result<Head, StoreError>;

    /// The job fails, now or at its commit, if the subject already has an event of that version.
    fn append(&mut self, event: EventRow) -> Result<(), StoreError>;

    fn events(&mut self, query: &EventQuery<'_>, limit: usize) -> Result<Vec<EventRow>, StoreError>;

    fn drop_payloads(&mut self, subject: &str) -> Result<(), StoreError>;

    /// Newest first, by `created` and then `id`, unless the query says otherwise.
    fn actions(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<ActionRow>, StoreError>;

    /// Inserts the row if it is `new`, and otherwise replaces its `state`, `started`, `body` and `mac`.
    fn put_action(&mut self, row: ActionRow, new: bool) -> Result<(), StoreError>;

    /// The items whose keys are from `from` up to but not including `to`, in the order of their bytes.
    fn items(&mut self, from: &str, to: &str, limit: usize) -> Result<Vec<(String, String)>, StoreError>;

    fn item(&mut self, key: &str) -> Result<Option<String>, StoreError>;

    /// Sets an item, or removes it.
    fn put_item(&mut self, key: &str, value: Option<&str>) -> Result<(), StoreError>;

    /// Wakes the topic's subscriptions once this transaction's writes are committed.
    fn announce(&mut self, _: Topic) {}
}

/// The last event of a lane. An empty lane has `seq` 0 and a zero `mac`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub lane: u32,
    pub seq: u64,
    pub mac: Digest,
}

/// One link of a chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventRow {
    pub lane: u32,
    /// Its place in its lane, from 1.
    pub seq: u64,
    /// The action, run or other thing that it happened to.
    pub subject: String,
    /// Its place among its subject's events, from 1.
    pub version: u64,
    pub at: Time,
    pub body: String,
    pub payload_digest: Option<Digest>,
    /// Covers all of the above, and the `mac` before it in its lane.
    pub mac: Digest,
    pub payload: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum EventQuery<'a> {
    /// One subject's events, oldest first.
    Of(&'a str),
    /// One subject's events, newest first.
    LastOf(&'a str),
    /// All that follow this lane and `seq`, in that order.
    AfterPlace(u32, u64),
    /// All that follow this subject and version, in that order. Subjects are ordered by their bytes.
    AfterSubject(&'a str, u64),
}

/// An action's current state as `body`, beside the columns that it is found by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionRow {
    pub id: ActionId,
    pub created: Time,
    pub started: Option<Time>,
    pub state: State,
    pub run: String,
    pub caller: String,
    pub content: Digest,
    pub key: Option<Digest>,
    pub body: String,
    pub mac: Digest,
}

#[derive(Clone, Copy, Debug)]
pub enum ActionQuery<'a> {
    Id(&'a ActionId),
    /// In any order.
    IdPrefix(&'a str),
    Content(Digest),
    /// Those with this content that are pending or unknown.
    UnsettledContent(Digest),
    Key(Digest),
    /// This caller's started actions, last started first.
    StartedBy(&'a str),
    Listed(&'a Listing),
}

/// Which actions to list. Every part that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub state: Option<State>,
    pub run: Option<String>,
    /// Created at or after this time.
    pub since: Option<Time>,
    /// Older than the action with this `created` and `id`: the last of the page before.
    pub before: Option<(Time, ActionId)>,
}

/// Where the journal is kept.
pub enum StoreAt {
    Sqlite(PathBuf),
    /// A `postgres://` URL.
    Postgres(String),
    /// Gone with the process.
    Memory,
    Given(Arc<dyn Store>),
}

/// The item that tells whether a key is the one that the journal was written with.
pub(crate) const KEY_CHECK: &str = "key";

/// Sorts after every item's key.
pub(crate) const LAST_KEY: &str = "\u{10ffff}";
