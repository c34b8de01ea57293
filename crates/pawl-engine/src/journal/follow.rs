//! Looks at actions as they are now, and waits for them.

use std::time::Duration;

use pawl_core::limits::{STATUS_WAIT_MAX, SWEEP_INTERVAL};
use pawl_core::{Action, ActionId, Clock, Event, Reason, Refusal, State, cut};
use tokio::time::{Instant, sleep, timeout};

use super::payload::Reveal;
use super::{Journal, Transaction};
use crate::caller::{Caller, Fence};
use crate::error::Error;
use crate::report::{Details, Reply, Report};
use crate::store::{ActionQuery, Listing, StoreError, Subscription, Topic};

impl Transaction<'_> {
    pub(crate) fn report(&mut self, action: Action) -> Result<Report, StoreError> {
        let mut shown = self.details(&action, Reveal::Masked)?;
        let sealed = shown.sealed.take().is_some() && shown.result.is_some();
        let result = if sealed { self.details(&action, Reveal::Whole)?.result } else { shown.result.clone() };
        Ok(Report { result, ..Report::new(action, shown) })
    }
}

/// A store's error about an action that may have run, for which "nothing was run" would be a lie.
pub(crate) fn unreadable(id: &dyn std::fmt::Display, error: &StoreError) -> Refusal {
    Refusal::new(
        Reason::Unsettled,
        format!("What came of action {id} cannot be read, because {error}. Ask again later."),
    )
}

impl Journal {
    /// The action whose id begins with `prefix`. With a caller, another's action does not exist.
    pub async fn find(&self, prefix: &str, caller: Option<&Caller>) -> Result<ActionId, Error> {
        self.find_among(prefix, |action| caller.is_none_or(|caller| action.is_callers(&caller.name))).await
    }

    /// The same for an id that a model gives. One principal may serve many customers, so an action with other labels
    /// does not exist either.
    pub async fn find_for_model(&self, prefix: &str, caller: &Caller) -> Result<ActionId, Error> {
        let labels = caller.labels.digest(self.key());
        self.find_among(prefix, |action| action.is_callers(&caller.name) && action.opened.labels == labels).await
    }

    async fn find_among(&self, prefix: &str, exists: impl Fn(&Action) -> bool) -> Result<ActionId, Error> {
        let start = prefix.trim().to_lowercase();
        let plausible = (1..=64).contains(&start.len()) && start.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let look = move |journal: &mut Transaction<'_>| journal.actions(&ActionQuery::IdPrefix(&start), 16);
        let mut found = if plausible { self.read(look).await? } else { Vec::new() };
        let crowded = found.len() == 16;
        found.retain(exists);
        let why = match found.as_slice() {
            [action] if !crowded => return Ok(action.id().clone()),
            [] if !crowded => format!("No action has the id `{}`.", cut(prefix)),
            _ => format!("The ids of several actions begin with `{prefix}`. Give more of it."),
        };
        Err(Refusal::new(Reason::UnknownAction, why).into())
    }

    /// The action as it is now: one whose time has run out, or whose process has ended, is recorded so first.
    pub(crate) async fn current(&self, id: &ActionId) -> Result<Action, StoreError> {
        let (read, write) = (id.clone(), id.clone());
        let look = move |journal: &mut Transaction<'_>| {
            let action = journal.action(&read)?;
            Ok((journal.lapse(&action)?, journal.now, action))
        };
        let (lapse, now, mut action) = self.read(look).await?;
        let Some(lapse) = lapse else { return Ok(action) };
        // Where the store cannot be written, the action is still shown as it is.
        let recorded = self.write(Vec::new(), move |journal| journal.current(&write)).await;
        Ok(recorded.unwrap_or_else(|_| {
            _ = action.apply(&lapse, now, None);
            action
        }))
    }

    /// The action as it is now, with its secrets.
    pub(crate) async fn with_secrets(&self, id: &ActionId) -> Result<(Action, Details), Error> {
        let action = self.current(id).await?;
        Ok(self.read(move |journal| Ok((action.clone(), journal.details(&action, Reveal::Whole)?))).await?)
    }

    /// Applies an event if the action accepts it, and says whether it did.
    pub(crate) async fn try_apply(
        &self,
        id: &ActionId,
        event: Event,
        why: Option<String>,
        fence: Option<&Fence>,
    ) -> Result<(Action, bool), Error> {
        let (id, scopes, fence) = (id.clone(), self.fence_scopes(fence), fence.cloned());
        let apply = move |journal: &mut Transaction<'_>| {
            if let Err(lost) = journal.check_fence(fence.as_ref())? {
                return Ok(Err(lost));
            }
            let mut action = journal.current(&id)?;
            journal.try_apply(&mut action, &event, why.clone().map(Details::saying)).map(|given| Ok((action, given)))
        };
        Ok(self.write(scopes, apply).await??)
    }

    /// All that is known of an action.
    pub async fn report(&self, id: &ActionId) -> Result<Report, StoreError> {
        self.report_on(self.current(id).await?).await
    }

    pub(crate) async fn report_on(&self, action: Action) -> Result<Report, StoreError> {
        self.read(move |journal| journal.report(action.clone())).await
    }

    /// Waits, for at most `patience`, while the action's state is one for which `waits` is true. Edits are followed.
    pub async fn wait_while(
        &self,
        id: &ActionId,
        waits: fn(State) -> bool,
        patience: Duration,
    ) -> Result<Report, StoreError> {
        let (mut at, mut news, began) = (id.clone(), self.subscribe(Topic::action(id)), Instant::now());
        loop {
            let action = self.current(&at).await?;
            let left = patience.saturating_sub(began.elapsed());
            if let Some(successor) = &action.successor {
                (at, news) = (successor.clone(), self.subscribe(Topic::action(successor)));
            } else if waits(action.state) && !left.is_zero() {
                let due = async { _ = timeout(left, self.may_have_lapsed(&action)).await };
                Box::pin(news.wait(due, self.changed())).await;
            } else {
                return Ok(Report { edited: at != *id, ..self.report_on(action).await? });
            }
        }
    }

    /// Returns when the action may have moved on unannounced. One that runs may do so at any moment.
    async fn may_have_lapsed(&self, action: &Action) {
        let Some(waits) = action.waits.as_ref().filter(|_| action.state.is_waiting()) else {
            return self.changed().await;
        };
        let Ok(clock) = self.clock().await else { return };
        let expires_in = clock.at_most_since(action.created).until(waits.expires);
        // The end of the process that proposed it would end its server too, and that would void it.
        let may_be_voided = action.server_ended().is_some() && waits.proposer != self.settings.owner;
        sleep(if may_be_voided { expires_in.min(SWEEP_INTERVAL) } else { expires_in }).await;
    }

    /// Waits for a started action, which its deadline bounds.
    pub(crate) async fn outcome(&self, id: &ActionId) -> Result<Report, Refusal> {
        self.wait_while(id, |state| state == State::Started, Duration::MAX)
            .await
            .map_err(|error| unreadable(id, &error))
    }

    /// `pawl_status`: one of the caller's own actions, once it is no longer pending or `wait` is over.
    pub async fn status(&self, id: &str, caller: &Caller, wait: Duration) -> Reply {
        let status = async {
            let id = self.find_for_model(id, caller).await?;
            Ok::<_, Error>(self.wait_while(&id, State::is_pending, wait.min(STATUS_WAIT_MAX)).await?)
        };
        match status.await {
            Err(Error::Store(error)) => Reply::Refused(unreadable(&cut(id), &error)),
            other => other.into(),
        }
    }

    /// Returns when any process may have written to the journal, and in any case soon.
    pub async fn changed(&self) {
        self.store.changed().await;
    }

    /// Hears when any process announces the topic, on a store that can tell.
    pub fn subscribe(&self, topic: Topic) -> Subscription {
        self.store.subscribe(topic)
    }

    /// The journal's time, and what the store's clock reads.
    pub async fn clock(&self) -> Result<Clock, StoreError> {
        self.read(|journal| Ok(journal.clock.clone())).await
    }

    /// Records all that has lapsed, so that a list by state is true.
    pub async fn sweep(&self) -> Result<(), StoreError> {
        let due = self.read(|journal| {
            let mut due = Vec::new();
            for state in State::ALL.into_iter().filter(|state| state.is_pending()) {
                journal.each_action(Listing { state: Some(state), ..Listing::default() }, |journal, action| {
                    due.extend(journal.lapse(&action)?.map(|_| action.id().clone()));
                    Ok(())
                })?;
            }
            Ok(due)
        });
        let due = due.await?;
        if !due.is_empty() {
            // A store that cannot be written can still be listed.
            _ = self
                .write(Vec::new(), move |journal| due.iter().try_for_each(|id| journal.current(id).map(drop)))
                .await;
        }
        Ok(())
    }
}
