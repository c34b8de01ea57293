//! Finds the command that may have written a file.

use pawl_core::{ActionId, Json, State, Time};
use pawl_limits::audit::ACTIONS_PER_STEP;

use super::Query;
use crate::journal::{Reveal, Transaction};
use crate::store::{ActionQuery, Listing, StoreError};

/// Whether a call's arguments are those of a terminal: a command to run, or input for a process.
fn is_for_terminal(args: &Json) -> bool {
    ["command", "cmd", "script"].iter().any(|name| args.get(name).is_some())
        || (args.get("pid").is_some() && args.get("input").is_some())
}

impl Query {
    /// A recent call of a terminal tool that was running at this time by the clock, and the name of its tool.
    pub async fn command_running_at(&self, time: Time) -> Result<Option<(ActionId, String)>, StoreError> {
        let find = move |journal: &mut Transaction<'_>| {
            for action in journal.actions(&ActionQuery::Listed(&Listing::default()), ACTIONS_PER_STEP)? {
                let wall = |at| action.periods.wall(at);
                let had_begun = action.started.is_some_and(|started| wall(started) <= time);
                let had_not_ended = match action.state {
                    State::Started => journal.lapse(&action)?.is_none(),
                    state => {
                        matches!(state, State::Done | State::Failed | State::Unknown) && time <= wall(action.changed)
                    }
                };
                if had_begun
                    && had_not_ended
                    && journal
                        .details(&action, Reveal::Masked)?
                        .args
                        .is_some_and(|args| is_for_terminal(&args.to_json()))
                {
                    return Ok(Some((action.opened.id, action.opened.tool)));
                }
            }
            Ok(None)
        };
        self.journal.read(find).await
    }
}
