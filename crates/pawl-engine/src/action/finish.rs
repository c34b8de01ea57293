//! The one way in which a started action ends, whoever has executed it.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::limits::OUTCOME_RETRIES_MAX;
use pawl_core::settle::{Answer, ask, settle};
use pawl_core::{Action, Charge, Masker, Reason, State, Waits};

use super::Actions;
use super::start::Started;
use crate::journal::{Payload, Transaction};
use crate::kill::kill_point;
use crate::report::{Details, Report};
use crate::snapshot::Snapshot;
use crate::store::{ActionQuery, StoreError};
use crate::tools::Outcome;

/// What came of an action, ready to be written.
#[derive(Clone)]
pub(crate) struct Ending {
    pub(super) answer: Answer,
    pub(super) details: Box<Details>,
    pub(super) masker: Masker,
}

/// An action as the journal has it, and what an ending added to it.
type Recorded = (Box<Action>, Option<Arc<Payload>>);

impl Ending {
    pub(crate) fn of(outcome: Outcome, masker: Masker) -> Self {
        let none = Details::default();
        let (state, reason, details) = match outcome {
            Outcome::Done(result) => (State::Done, None, Details { result: Some(result), ..none }),
            Outcome::Failed(result) => {
                (State::Failed, Some(Reason::ToolError), Details { result: Some(result), ..none })
            }
            Outcome::Rejected(error) => {
                (State::Failed, Some(Reason::ToolError), Details { error: Some(error), ..none })
            }
            Outcome::Unsent(why) => (State::Unsent, Some(Reason::NotSent), Details::saying(why)),
            Outcome::Unknown(why) => (State::Unknown, Some(Reason::NoAnswer), Details::saying(why)),
            Outcome::InputRequired(asked) => {
                let (waits, slots, input_state) = (Some(asked.question), Some(asked.slots), Some(asked.state));
                (
                    State::Unsent,
                    Some(Reason::InputRequired),
                    Details { why: waits.clone(), waits, slots, input_state, ..none },
                )
            }
        };
        let answer = Answer { state, reason, files: None, is_late: false, is_resend: false };
        Self { answer, details: Box::new(details), masker }
    }
}

impl Actions {
    /// Saves the files of `before` as the action has left them. If that fails, its undo will need `--force`.
    pub(crate) async fn note_files(&self, ending: &mut Ending, before: Snapshot) {
        if before.lost.is_none()
            && let Ok(after) = self.gate.disk.run(move |disk| disk.after(&before)).await
        {
            (ending.answer.files, ending.details.snapshot_after) =
                (Some(after.digest(self.journal.key())), Some(after));
        }
    }

    /// Records the outcome, and reports it only once it is on disk. Until then it is unknown.
    pub(crate) async fn finish(&self, started: Started, ending: Ending) -> Box<Report> {
        let mut report = started.report;
        let unrecorded = match self.record(&report.action, &ending).await {
            Ok(Some((settled, Some(payload)))) => {
                kill_point("after_outcome");
                report.details.merge(Arc::unwrap_or_clone(payload).shown);
                (report.action, report.result) = (*settled, ending.details.result);
                return report;
            }
            Ok(None) => StoreError::Damaged(format!("action {} is missing", report.action.id())),
            Ok(Some((settled, None))) => {
                report.action = *settled;
                return Box::pin(self.journal.report(report.action.id())).await.map_or(report, Box::new);
            }
            Err(error) => error,
        };
        let (this, action) = (self.clone(), report.action.clone());
        tokio::spawn(async move { this.keep_recording(action, ending).await });
        (report.action.state, report.action.reason) = (State::Unknown, Some(Reason::JournalUnavailable));
        report.details.why = Some(format!("It was sent, and its outcome is not recorded yet, because {unrecorded}."));
        report
    }

    pub(super) async fn keep_recording(&self, action: Action, ending: Ending) {
        for _ in 0..OUTCOME_RETRIES_MAX {
            if (ending.answer.is_late && ending.answer.state == State::Unknown)
                || self.record(&action, &ending).await.is_ok()
            {
                return;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// `sent` is the action as it was when this sending began. There is no payload if the ending changed nothing,
    /// and no action if the journal lacks it.
    async fn record(&self, sent: &Action, ending: &Ending) -> Result<Option<Recorded>, StoreError> {
        let payload =
            Arc::new(Payload::new(*ending.details.clone(), self.journal.key(), &ending.masker, &sent.id().0)?);
        let (sent, answer) = (Box::new(sent.clone()), ending.answer);
        let is_returned =
            |charge: &&Charge| answer.state == State::Unsent || (answer.state == State::Failed && charge.refundable);
        let returned = sent.spends().iter().filter(is_returned);
        let scopes = returned.map(|charge| charge.account).collect();
        let write = move |journal: &mut Transaction<'_>| {
            let Some(mut action) = journal.actions(&ActionQuery::Id(sent.id()), 1)?.pop().map(Box::new) else {
                return Ok(None);
            };
            let settlement = if answer.reason == Some(Reason::InputRequired) {
                let (expires, proposer) =
                    (journal.now + journal.settings.policy.proposal_ttl, journal.settings.owner.clone());
                ask(&action, &sent, answer, Waits { approvals: 1, expires, proposer })
            } else {
                settle(&action, &sent, answer)
            };
            let Some(settlement) = settlement else { return Ok(Some((action, None))) };
            let payload = settlement.keeps_answer.then(|| payload.clone());
            journal.apply(&mut action, &settlement.event, payload.as_deref())?;
            journal.refund_if_declined(&mut action)?;
            Ok(Some((action, payload)))
        };
        self.journal.write_change(self.tasks.is_alone(), scopes, write).await
    }
}
