//! Reads an action's target again after the steps of its undo. Only if that shows that the undo took is it `undone`.

use pawl_core::limits::{ROWS_PER_PAGE, UNDO_SHOWS_WAIT};
use pawl_core::undo::compare::Verdict;
use pawl_core::undo::may_land_after;
use pawl_core::{Action, Event, Json, Raw, Reason};

use super::history::{Direction, History};
use super::states::States;
use super::{UndoOptions, Undoer, refusal};
use crate::error::Error;
use crate::report::Details;
use crate::store::{ActionQuery, StoreError};
use crate::tools::StateRead;

/// What the target says of an undo whose steps are all done.
pub(super) enum Confirmation {
    Took,
    /// `may_resend` says that this request may send the steps once more.
    NotTaken {
        why: Error,
        may_resend: bool,
    },
}

impl Undoer {
    /// `patient` gives a change that does not show at once a moment more.
    pub(super) async fn confirm(
        &self,
        (action, details): (&Action, &Details),
        view: &StateRead,
        history: &History,
        options: &UndoOptions,
        patient: bool,
    ) -> Result<Confirmation, Error> {
        let Some(last) = history.last(Direction::Undo).and_then(|round| round.decisive().next_back()) else {
            return Err(refusal(Reason::UndoFailed, "No step of its undo is on record. Ask again."));
        };
        let value = |raw: Option<&Raw>| raw.map(Raw::to_json);
        let (states, replaced) = (States::of(action, details), value(history.replaced_state()));
        let (after, is_mixed) = (&states.after, states.has_met_other_work);
        let judge = |undone: &Json| {
            let judge = |after| states.change_to(after).judge(undone);
            match (judge(after.as_ref().or(replaced.as_ref()).unwrap_or(undone)), &replaced) {
                // A forced undo began from later work, and that may be what it has left in place.
                (differs @ Verdict::Differs { .. }, Some(replaced)) => {
                    Some(judge(replaced)).filter(|verdict| *verdict != Verdict::PutBack).unwrap_or(differs)
                }
                (verdict, _) => verdict,
            }
        };
        let at_once = value(last.details.after.as_ref()).as_ref().map(judge);
        let mut verdict = Ok(Verdict::PutBack);
        if at_once != Some(Verdict::PutBack) {
            if patient && at_once.is_some() {
                tokio::time::sleep(UNDO_SHOWS_WAIT).await;
            }
            verdict =
                self.catalog.state_of(view, &action.opened.caller).await.as_ref().map(judge).map_err(String::clone);
        }
        let (read, step) = (&view.check.call, last.action.id());
        let subject = |part: &str| match part {
            "" => format!("what `{read}` reads"),
            _ => format!("`{part}` in what `{read}` reads"),
        };
        let (why, may_resend) = match verdict {
            Ok(Verdict::PutBack) if options.dry_run => return Ok(Confirmation::Took),
            Ok(Verdict::PutBack) => {
                let undone = Event::Undone { undo: step.clone(), by: last.action.opened.caller.clone() };
                return self.journal.try_apply(action.id(), undone, None, None).await.map(|_| Confirmation::Took);
            }
            Ok(Verdict::Unchanged { part, sets_old_value }) => {
                // Unless the target was read just after both the action and the step, the value may be another's work.
                let was_declined =
                    after.is_some() && matches!(at_once, Some(Verdict::Unchanged { sets_old_value: true, .. }));
                // Only a tool that is its own undo is known to do no more with the old value than it did with the new.
                let may_resend = was_declined
                    && !is_mixed
                    && sets_old_value
                    && matches!(details.undo.as_deref(), Some([call]) if call.call == action.opened.tool)
                    && !self.has_late_twin(action, &last.action).await?;
                let advice = match may_resend {
                    true => "The recipient may have declined it. Ask again to send it once more.",
                    false if is_mixed => {
                        "That may be somebody else's work. If it is not, fix it by hand, and ask again."
                    }
                    false => "Sending it again could do it twice. Fix that by hand, and ask again.",
                };
                (format!("{} has not gone back. {advice}", subject(&part)), may_resend)
            }
            Ok(Verdict::Differs { part }) => (
                format!("{} is not as it was before the action. Put that right, and ask again.", subject(&part)),
                false,
            ),
            Err(why) => (format!("`{read}` cannot show whether it took, so ask again later: {why}"), false),
        };
        let why = self.journal.mask_for(action, details).text(&format!("Its undo, action {step}, is done, but {why}"));
        Ok(Confirmation::NotTaken { why: refusal(Reason::UndoFailed, why), may_resend })
    }

    /// Whether an identical call may have written the action's value again just after the `step` took it away.
    async fn has_late_twin(&self, action: &Action, step: &Action) -> Result<bool, StoreError> {
        let content = action.opened.content;
        let twins = self.journal.read(move |journal| journal.actions(&ActionQuery::Content(content), ROWS_PER_PAGE));
        Ok(twins.await?.iter().any(|twin| twin.id() != action.id() && may_land_after(twin, step.created)))
    }
}
