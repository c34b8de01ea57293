//! The chores of a long-lived process.

use std::collections::HashMap;

use pawl_core::limits::{CLAIM_REST, POLL_INTERVAL, SWEEP_INTERVAL};
use pawl_core::{Action, ActionId, State};
use tokio::time::Instant;

use super::Actions;
use crate::store::{ActionQuery, Listing, StoreError};

impl Actions {
    /// Runs for ever. It records this process's policy, tries to settle each unknown action once, and runs approved
    /// actions: its own at once, and those of processes that have ended when it can. Those of a program's
    /// functions are left to [`Program`](crate::Program).
    pub async fn run_background(&self) {
        self.local.servers.begin_watching();
        _ = self.announce_policy().await;
        tokio::join!(self.recover_all(), self.claim_own(), self.claim_orphans(), self.note_restarts(), async {
            while !self.journal.settings.notify_on.is_empty() {
                tokio::time::sleep(SWEEP_INTERVAL).await;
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
        loop {
            tried.retain(|_, at| at.elapsed() < CLAIM_REST);
            let approved = self.in_state(State::Approved).await.unwrap_or_default();
            for action in
                approved.into_iter().filter(|action| self.proposed(action) && !action.opened.binding.in_program)
            {
                // One whose tool asked for input is approved a second time.
                tried.entry((action.id().clone(), action.changed.0)).or_insert_with(|| {
                    let this = self.clone();
                    tokio::spawn(async move { this.claim(action.id(), None).await });
                    Instant::now()
                });
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// An action that was approved while its server was down runs once the server is back. A process with other
    /// settings for the tool leaves it alone: nobody asked that one, so it must not make the action stale.
    async fn claim_orphans(&self) {
        loop {
            tokio::time::sleep(CLAIM_REST).await;
            let approved = self.in_state(State::Approved).await.unwrap_or_default();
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
