//! Sends an unknown action again, to a recipient that deduplicates.

use std::sync::Arc;

use pawl_core::recover::may_resend;
use pawl_core::{Action, Reason, Refusal};

use super::Actions;
use super::execute::Outgoing;
use super::start::{Entry, Next, StartOptions};
use crate::caller::Fence;
use crate::error::Error;
use crate::gate::{Call, Locks};
use crate::journal::Transaction;
use crate::report::{Details, Report};
use crate::tools::Tool;

impl Actions {
    /// `None` if it may not be sent.
    pub(crate) async fn resend(
        &self,
        action: &Action,
        details: &Details,
        tool: Arc<Tool>,
        fence: Option<&Fence>,
    ) -> Result<Option<Box<Report>>, Error> {
        let (Some(window), Some(args)) = (tool.policy.idempotent, &details.args) else { return Ok(None) };
        let Ok(call) = self.gate.check_against(tool.clone(), Call::of(action, details, args.clone()), false) else {
            return Ok(None);
        };
        if tool.ready().is_err() {
            return Ok(None);
        }
        let (id, timeout) = (action.id().clone(), tool.timeout());
        let outgoing = Outgoing::of(&call, details, self.deadline(timeout));
        let decide = move |journal: &mut Transaction<'_>, _: &StartOptions, allowed: Result<(), Refusal>| {
            let action = journal.action(&id)?;
            let now = journal.clock.at_most_since(action.started.unwrap_or_default());
            let goes = allowed.is_ok() && may_resend(&action, journal.epoch()?, now, timeout, window.0);
            Ok(if goes { Next::Start(Entry::Unknown(action.into())) } else { Next::Answer(()) })
        };
        let options = StartOptions { timeout, fence: fence.cloned(), ..StartOptions::default() };
        let run = |this: Self| async move { Ok(this.run(options, decide, outgoing, Locks::default()).await?.ok()) };
        self.tasks.detached(self, run).await.map_err(|error| match error {
            Error::Store(error) => {
                let why = format!("It may already have taken effect, and was not sent again, because {error}.");
                Refusal::new(Reason::Unsettled, why).into()
            }
            refused => refused,
        })
    }
}
