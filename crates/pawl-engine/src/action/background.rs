//! The chores of a long-lived process.

use std::collections::HashMap;
use std::future::{pending, ready};
use std::time::Duration;

use pawl_core::limits::{CLAIM_REST, POLL_INTERVAL, SWEEP_INTERVAL};
use pawl_core::{Action, ActionId, State};
use tokio::time::{Instant, sleep};

use super::Actions;
use crate::store::{ActionQuery, Listing, StoreError, Topic};

impl Actions {
    /// Runs for ever. It records this process's policy, tries to settle each unknown action once, and runs approved
    /// actions: its own at once, and those of processes that have ended when it can. Those of a program's
    /// functions are left to [`Program`](crate::Program).
    pub async fn run_background(&self) {
        self.local.servers.begin_watching();
        _ = self.announce_policy().await;
        tokio::join!(self.recover_all(), self.claim_own(), self.claim_orphans(), self.note_restarts(), async {
            while !self.journal.settings.notify_on.is_empty() {
                sleep(SWEEP_INTERVAL).await;
                _ = self.journal.sweep().await;
            }
        });
    }

    /// Tries to settle each unknown action.
    pub async fn recover_all(&self) {
        _ = self.journal.sweep().await;
        for action in self.in_state(State::Unknown).await.unwrap_or_default() {
            _ = self.recover(action.id(), None).await;
        }
    }

    /// Waits until this process has proposed something, and passes that on to the next chore that waits for it.
    pub(super) async fn first_proposal(&self) {
        self.local.proposed.notified().await;
        self.local.proposed.notify_one();
    }

    async fn claim_own(&self) {
        let mut tried = HashMap::<(ActionId, i64), Instant>::new();
        self.first_proposal().await;
        let mut news = self.journal.subscribe(Topic::REQUESTS);
        loop {
            tried.retain(|_, at| at.elapsed() < CLAIM_REST);
            let approved = self.in_state(State::Approved).await;
            let mut rest = if approved.is_ok() { Duration::MAX } else { POLL_INTERVAL };
            let is_own = |action: &Action| self.proposed(action) && !action.opened.binding.in_program;
            for action in approved.into_iter().flatten().filter(is_own) {
                // One whose tool asked for input is approved a second time.
                let tried_at = tried.entry((action.id().clone(), action.changed.0)).or_insert_with(|| {
                    let this = self.clone();
                    tokio::spawn(async move { this.claim(action.id(), None).await });
                    Instant::now()
                });
                rest = rest.min(CLAIM_REST.saturating_sub(tried_at.elapsed()));
            }
            news.wait(sleep(rest), sleep(POLL_INTERVAL)).await;
        }
    }

    /// An action that was approved while its server was down runs once the server is back. A process with other
    /// settings for the tool leaves it alone: nobody asked that one, so it must not make the action stale.
    async fn claim_orphans(&self) {
        let mut news = self.journal.subscribe(Topic::REQUESTS);
        loop {
            sleep(CLAIM_REST).await;
            let Ok(approved) = self.in_state(State::Approved).await else { continue };
            if approved.iter().all(|action| action.opened.binding.in_program) {
                news.wait(pending(), ready(())).await;
            }
            for action in approved.iter().filter(|action| !self.proposed(action) && !action.opened.binding.in_program) {
                if self.has_live_proposer(action).await == Ok(false)
                    && self
                        .tool_of(action)
                        .await
                        .is_ok_and(|tool| !tool.held && tool.is_tool_of(action, &self.journal.settings))
                {
                    _ = Box::pin(self.claim(action.id(), None)).await;
                }
            }
        }
    }

    fn proposed(&self, action: &Action) -> bool {
        action.waits.as_ref().is_some_and(|waits| waits.proposer == self.journal.settings.owner)
    }

    pub(crate) async fn in_state(&self, state: State) -> Result<Vec<Action>, StoreError> {
        let listing = Listing { state: Some(state), ..Listing::default() };
        self.journal.read(move |journal| journal.actions(&ActionQuery::Listed(&listing), usize::MAX)).await
    }
}
