//! The one way in which an action starts: a call, a claim, a resend and a step of an undo all come through here.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pawl_core::gate::Draw;
use pawl_core::{Action, ActionId, Attempt, Digest, Event, Grantor, Opened, Owner, Probed, Reason, Refusal, Time};

use super::Actions;
use super::finish::Ending;
use crate::caller::Fence;
use crate::error::Error;
use crate::journal::{Payload, Reveal, Transaction};
use crate::kill::kill_point;
use crate::report::{Details, Report};
use crate::store::StoreError;
use crate::tools::Outcome;

/// The terms on which an action starts.
#[derive(Default)]
pub(crate) struct StartOptions {
    pub(crate) timeout: Duration,
    pub(crate) draws: Vec<Draw>,
    pub(crate) probed: Option<Probed>,
    pub(crate) fence: Option<Fence>,
    /// Its caller runs it, in a process that Pawl cannot watch.
    pub(crate) runs_elsewhere: bool,
    /// It is only being recorded, so a lack of room is no reason to hold it back.
    pub(crate) has_happened: bool,
    /// What the transaction locks, besides the budgets and the lease.
    pub(crate) scopes: Vec<Digest>,
}

/// The action that is to start.
pub(crate) enum Entry {
    New(Box<Opened>, Grantor, Box<Payload>),
    Approved(Box<Action>, Grantor, Box<Payload>),
    /// It is sent again, to a recipient that deduplicates.
    Unknown(Box<Action>),
}

/// What the starting transaction has decided.
pub(crate) enum Next<T> {
    Start(Entry),
    /// Nothing starts, and this is the answer.
    Answer(T),
    Refuse(Refusal),
}

/// Decides, in the starting transaction. It is told whether this process may start anything.
pub(crate) trait Decide<T>:
    FnMut(&mut Transaction<'_>, &StartOptions, Result<(), Refusal>) -> Result<Next<T>, StoreError> + Send + 'static
{
}

impl<T, F> Decide<T> for F where
    F: FnMut(&mut Transaction<'_>, &StartOptions, Result<(), Refusal>) -> Result<Next<T>, StoreError> + Send + 'static
{
}

/// An action whose start is on disk, and that [`Actions::finish`] has not had yet. Whoever holds it is the action's
/// executor. Only this file makes one, and a `Grant` is made only from one.
pub(crate) struct Started {
    pub(super) report: Box<Report>,
    pub(super) is_resend: bool,
    /// Keeps other files from making one.
    _committed: (),
}

impl Started {
    fn new(action: Action, shown: Details, is_resend: bool) -> Self {
        Self { report: Box::new(Report::new(action, shown)), is_resend, _committed: () }
    }

    pub(crate) fn action(&self) -> &Action {
        &self.report.action
    }
}

impl Actions {
    /// Takes up an action that its caller has executed, so that the caller's report can be recorded.
    pub(super) async fn resume(&self, id: &ActionId) -> Result<Option<Started>, StoreError> {
        let Report { action, details, .. } = self.journal.report(id).await?;
        Ok((action.opened.binding.by_caller && action.started.is_some()).then(|| Started::new(action, details, false)))
    }

    /// Records that an action has started, unless `decide` gives another answer, which is then the inner error.
    pub(crate) async fn start<T: Send + 'static>(
        &self,
        mut options: StartOptions,
        mut decide: impl Decide<T>,
    ) -> Result<Result<Started, T>, Error> {
        let mut scopes = std::mem::take(&mut options.scopes);
        scopes.extend(options.draws.iter().map(|draw| draw.charge.account));
        scopes.extend(self.journal.fence_scopes(options.fence.as_ref()));
        let written = Arc::new(Mutex::new(None));
        let noted = written.clone();
        let start = move |journal: &mut Transaction<'_>| {
            noted.lock().take();
            let allowed = journal.may_start(options.fence.as_ref())?;
            Ok(match decide(journal, &options, allowed)? {
                Next::Start(entry) => {
                    let started = write_start(journal, entry, &options)?;
                    *noted.lock() = Some((Box::new(started.action().clone()), started.is_resend));
                    Ok(Ok(started))
                }
                Next::Answer(answer) => Ok(Err(answer)),
                Next::Refuse(refusal) => Err(refusal),
            })
        };
        kill_point("before_intent");
        let committed = self.journal.write_change(self.tasks.is_alone(), scopes, start).await;
        let (Err(error), Some((action, is_resend))) = (&committed, written.lock().take()) else {
            return Ok(committed??);
        };
        // A commit that reports an error may be on disk all the same. Nothing was sent, so that is recorded.
        let tool = self.journal.policy().tools.get(&action.opened.tool);
        let may_be_resent = tool.is_some_and(|tool| tool.with_cases().any(|case| case.idempotent.is_some()));
        let mut unsent =
            Ending::of(Outcome::Unsent(format!("It was not sent, because {error}.")), self.journal.masker().clone());
        unsent.answer.is_resend = is_resend;
        let this = self.clone();
        tokio::spawn(async move { this.keep_recording(*action, unsent).await });
        if !may_be_resent || is_resend {
            return Ok(committed??);
        }
        // Should this process die before it records that, another would find the action unknown and send it.
        let why = format!("It was not sent, because {error}. It may yet be: send the same call again to learn.");
        Err(Refusal::new(Reason::Unsettled, why).into())
    }
}

fn write_start(journal: &mut Transaction<'_>, entry: Entry, options: &StartOptions) -> Result<Started, StoreError> {
    if !options.has_happened {
        journal.tables.check_room()?;
    }
    let owner = if options.runs_elsewhere { Owner::NONE } else { journal.settings.owner.clone() };
    let deadline = journal.now + options.timeout;
    let attempt = |grantor| {
        let mut charges: Vec<_> = options.draws.iter().map(|draw| draw.charge.clone()).collect();
        // Two budgets that differ only in `max` or `then` share an account.
        charges.dedup();
        Attempt { grantor, owner: owner.clone(), deadline, charges, probed: options.probed.clone() }
    };
    let (mut action, event, payload) = match entry {
        Entry::New(opened, grantor, payload) => {
            let action = journal.open(&Event::Granted { opened, attempt: attempt(grantor) }, &payload)?;
            return Ok(Started::new(action, payload.shown, false));
        }
        Entry::Approved(action, grantor, payload) => (action, Event::Started(attempt(grantor)), Some(payload)),
        Entry::Unknown(action) => {
            // Each sending has a later deadline than the last, which is what tells their answers apart.
            let last = action.attempt.as_ref().map_or(Time(0), |attempt| attempt.deadline);
            (action, Event::Resent { owner, deadline: deadline.max(Time(last.0 + 1)) }, None)
        }
    };
    journal.apply(&mut action, &event, payload.as_deref())?;
    let shown = journal.details(&action, Reveal::Masked)?;
    Ok(Started::new(*action, shown, matches!(event, Event::Resent { .. })))
}
