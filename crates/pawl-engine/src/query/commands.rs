//! Finds the command that may have written a file.

use pawl_core::{ActionId, Raw, State, Time};
use pawl_limits::audit::ACTIONS_PER_STEP;
use pawl_limits::config::FILE_TIME_LAG_MAX;

use super::Query;
use crate::journal::{Reveal, Transaction};
use crate::store::{ActionQuery, Listing, StoreError};

impl Query {
    /// A recent call of a terminal tool that was running at this time by the clock, and the name of its tool.
    pub async fn command_running_at(&self, time: Time) -> Result<Option<(ActionId, String)>, StoreError> {
        let find = move |journal: &mut Transaction<'_>| {
            let policy = &journal.settings.policy;
            for action in journal.actions(&ActionQuery::Listed(&Listing::default()), ACTIONS_PER_STEP)? {
                let wall = |at| action.periods.wall(at);
                let had_begun = action.started.is_some_and(|started| wall(started) <= time + FILE_TIME_LAG_MAX);
                let had_not_ended = match action.state {
                    State::Started => journal.lapse(&action)?.is_none(),
                    state => {
                        matches!(state, State::Done | State::Failed | State::Unknown) && time <= wall(action.changed)
                    }
                };
                let is_command = |args: Raw| policy.is_terminal_call(&action.opened.tool, &args.to_json());
                if had_begun && had_not_ended && journal.details(&action, Reveal::Masked)?.args.is_some_and(is_command)
                {
                    return Ok(Some((action.opened.id, action.opened.tool)));
                }
            }
            Ok(None)
        };
        self.journal.read(find).await
    }
}
