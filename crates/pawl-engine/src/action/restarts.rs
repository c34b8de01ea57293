//! Notices that the server of a proposal is no longer the process that it was proposed to.
//!
//! The proposer records that while it lives. Its own end is found by whoever next reads the action.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use pawl_core::limits::RESTART_LOOK_INTERVAL;
use pawl_core::{Action, Digest, Reason, Refusal, ServerProcess, State};

use super::Actions;
use crate::journal::Transaction;
use crate::store::{Listing, StoreError};
use crate::tools::{Source, Tool};

/// The processes that proposals may be bound to.
#[derive(Default)]
pub(super) struct Servers {
    is_watched: AtomicBool,
    sources: Mutex<HashMap<u64, Arc<dyn Source>>>,
}

impl Servers {
    pub(super) fn begin_watching(&self) {
        self.is_watched.store(true, Relaxed);
    }
}

impl Actions {
    fn process_id(&self, process: u64) -> Digest {
        self.journal.key().digest("server", &[self.journal.settings.owner.0.as_bytes(), &process.to_be_bytes()])
    }

    /// What a proposal for `tool` is to be bound to. A command starts a server for its one call, so there the end of
    /// that server is no news, unless the tool says that it matters.
    pub(super) fn watch_server(&self, tool: &Tool) -> Option<ServerProcess> {
        let (servers, must_last) = (&self.local.servers, tool.policy.stale_on_restart);
        let process = tool.source.process().filter(|_| must_last || servers.is_watched.load(Relaxed))?;
        servers.sources.lock().entry(process).or_insert_with(|| tool.source.clone());
        Some(ServerProcess { id: self.process_id(process), must_last })
    }

    /// Refuses to send an action to another process than the one that it needs.
    pub(super) fn check_server(&self, action: &Action, tool: &Tool) -> Result<(), Refusal> {
        let needed = action.opened.binding.server.filter(|server| server.must_last || tool.policy.stale_on_restart);
        let now = tool.source.process().map(|process| self.process_id(process));
        if needed.is_some_and(|server| Some(server.id) != now) { Err(Reason::ServerRestarted.into()) } else { Ok(()) }
    }

    /// Runs for ever.
    pub(super) async fn note_restarts(&self) {
        let sources = &self.local.servers.sources;
        self.first_proposal().await;
        loop {
            tokio::time::sleep(RESTART_LOOK_INTERVAL).await;
            let has_ended = |(process, source): &(&u64, &Arc<dyn Source>)| source.process() != Some(**process);
            let ended = Vec::from_iter(sources.lock().iter().filter(has_ended).map(|(process, _)| *process));
            for process in ended {
                if self.note_restart(self.process_id(process)).await.is_ok() {
                    sources.lock().remove(&process);
                }
            }
        }
    }

    async fn note_restart(&self, process: Digest) -> Result<(), StoreError> {
        let note = move |journal: &mut Transaction<'_>| {
            [State::Proposed, State::Approved].into_iter().try_for_each(|state| {
                journal.each_action(Listing { state: Some(state), ..Listing::default() }, |journal, mut action| {
                    let was_for_it = action.opened.binding.server.is_some_and(|server| server.id == process);
                    let ended = action.server_ended().filter(|_| was_for_it);
                    ended.map_or(Ok(()), |event| journal.apply(&mut action, &event, None))
                })
            })
        };
        self.journal.write(Vec::new(), note).await
    }
}
