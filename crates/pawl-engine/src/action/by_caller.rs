//! The caller as the executor of an action: Pawl grants it and records its start, and later the caller's report.

use pawl_core::{ActionId, Masker, State};

use super::Actions;
use super::admit::{Admitted, Origin};
use super::finish::Ending;
use crate::error::Error;
use crate::gate::Checked;
use crate::report::Report;
use crate::tools::Outcome;

/// What a caller that executes its own calls is told of one.
#[derive(Debug)]
pub enum Permit {
    /// It may run, and needs no action of its own.
    Passed,
    /// It may run now, once, as this action.
    Granted(Box<Report>),
    /// It may not run. This action stands for it, and says why.
    Withheld(Box<Report>),
}

impl Actions {
    /// Puts the call through the gate. If it is the very call that a person has approved, that action starts.
    pub(crate) async fn permit(&self, mut call: Checked) -> Result<Permit, Error> {
        if self.passes_as_read(&mut call)? {
            return Ok(Permit::Passed);
        }
        let earlier = match Box::pin(self.attempt(&mut call, &Origin::Call)).await? {
            Admitted::New(report) if report.action.state == State::Started => return Ok(Permit::Granted(report)),
            Admitted::New(report) => return Ok(Permit::Withheld(report)),
            Admitted::Earlier(earlier) => earlier,
        };
        if !earlier.edited
            && let Some(report) = Box::pin(self.claim_for(&earlier.id, None, call.executor)).await?
        {
            return Ok(Permit::Granted(report));
        }
        Ok(Permit::Withheld(Box::new(Report { edited: earlier.edited, ..self.journal.report(&earlier.id).await? })))
    }

    /// Records what the caller says came of an action. If it had been given up on, this is a late answer.
    pub(crate) async fn take_report(&self, id: &ActionId, outcome: Outcome, masker: Masker) -> Result<(), Error> {
        if let Some(started) = self.resume(id).await? {
            self.finish(started, Ending::of(outcome, masker)).await;
            self.retention.sweep_snapshots_in_background();
        }
        Ok(())
    }
}
