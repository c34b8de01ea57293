//! Makes a transaction's work into a job for the store, and brings its value back.

use std::sync::Arc;

use pawl_core::Digest;
use tokio::sync::oneshot;

use super::clock::{self, Ran};
use super::marker::Marker;
use super::{Journal, Transaction, Work, keys};
use crate::settings::Settings;
use crate::store::{Access, Head, Job, StoreError, Tables};

type Answer<T> = oneshot::Receiver<Result<(T, Ran), StoreError>>;

impl Journal {
    pub(super) fn job<T: Send + 'static>(
        &self,
        access: Access,
        scopes: Vec<Digest>,
        work: impl Work<T>,
    ) -> (Box<dyn Job>, Answer<T>) {
        let (reply, answer) = oneshot::channel();
        (self.queued(access, scopes, Box::new(Asked { work, value: None, reply })), answer)
    }

    fn queued(&self, access: Access, scopes: Vec<Digest>, task: Box<dyn Task>) -> Box<dyn Job> {
        let (settings, marker) = (self.settings.clone(), self.marker.clone());
        // It is taken now, since a later one might not be in the transaction's snapshot.
        let expected = marker.as_ref().filter(|_| access != Access::Read).and_then(|marker| marker.newest());
        Box::new(Queued { access, scopes, settings, marker, expected, task, ran: None })
    }
}

pub(super) async fn answered<T>(answer: Answer<T>) -> Result<T, StoreError> {
    ran(answer).await.map(|(value, _)| value)
}

pub(super) async fn ran<T>(answer: Answer<T>) -> Result<(T, Ran), StoreError> {
    answer.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the journal stopped before it answered".into())))
}

/// Work without its types. There are hundreds of kinds, and each would otherwise have a copy of all that runs it.
trait Task: Send {
    fn run(&mut self, journal: &mut Transaction<'_>) -> Result<(), StoreError>;

    fn reply(self: Box<Self>, committed: Result<Option<Ran>, StoreError>);
}

struct Asked<W, T> {
    work: W,
    /// What its last run gave.
    value: Option<T>,
    reply: oneshot::Sender<Result<(T, Ran), StoreError>>,
}

impl<T: Send, W: Work<T>> Task for Asked<W, T> {
    fn run(&mut self, journal: &mut Transaction<'_>) -> Result<(), StoreError> {
        (self.work)(journal).map(|value| self.value = Some(value))
    }

    fn reply(self: Box<Self>, committed: Result<Option<Ran>, StoreError>) {
        let Self { work, value, reply } = *self;
        // What the work holds is let go before its caller goes on.
        drop(work);
        let never_ran = || StoreError::Unavailable("the journal did not run the transaction".into());
        _ = reply.send(committed.and_then(|ran| value.zip(ran).ok_or_else(never_ran)));
    }
}

struct Queued {
    access: Access,
    scopes: Vec<Digest>,
    settings: Arc<Settings>,
    marker: Option<Arc<Marker>>,
    /// An event that is known to have been committed.
    expected: Option<Head>,
    task: Box<dyn Task>,
    ran: Option<Ran>,
}

impl Job for Queued {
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
        let work = |journal: &mut Transaction<'_>| self.task.run(journal);
        self.ran = Some(clock::run(tables, &self.settings, self.marker.as_deref(), self.access, work)?);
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
        self.task.reply(committed.and(Ok(self.ran)));
    }
}
