//! What an undo adds for a command, whether its caller or a server ran it. Pawl saw its project, and nothing else of it.

use pawl_core::{Action, Reason, Refusal, State};

use super::{Request, UndoOutcome, UndoResult, Undoer};
use crate::error::Error;
use crate::report::{Details, Report};
use crate::snapshot::some_of;

impl Undoer {
    pub(super) async fn undo_callers(&self, action: &Action, request: &mut Request) -> Result<UndoResult, Error> {
        let id = action.id();
        if action.is_doubtful && action.state != State::Undone && request.selection.is_some() {
            let note = format!("These changes may be yours, so they stay. If they are not: pawl undo {:.8}", id.0);
            return Ok(UndoResult { note: Some(note), ..UndoOutcome::Kept.into() });
        } else if !request.options.dry_run {
            self.watch.give_up_on(id).await?;
        }
        let (action, details) = self.journal.with_secrets(id).await?;
        let changed_nothing = details.snapshot.is_none()
            || (details.snapshot_after.is_some() && action.files_after == action.opened.binding.files);
        let is_unsettled = !action.state.is_settled() && !action.needs_no_report();
        let result = match changed_nothing && !is_unsettled && details.args.is_some() && action.started.is_some() {
            true => UndoOutcome::NoEffect.into(),
            false => self.undo_one(id, request).await?,
        };
        Ok(self.within_sight(&action, details, result))
    }

    pub(super) async fn undo_own(&self, earlier: &Report, request: &mut Request) -> Result<UndoResult, Error> {
        let result = self.undo_one(earlier.action.id(), request).await?;
        Ok(self.within_sight(&earlier.action, earlier.details.clone(), result))
    }

    /// Says what the action did, or may have done, that no snapshot holds.
    fn within_sight(&self, action: &Action, details: Details, mut result: UndoResult) -> UndoResult {
        if !action.state.may_have_had_effect() {
            return result;
        } else if let Some(beyond) = details.beyond_undo.filter(|_| result.refusal.is_none()) {
            let files = match result.outcome {
                UndoOutcome::Undone => " Its changes to the project are put back.",
                UndoOutcome::WouldUndo => " Its changes to the project would be put back.",
                _ => "",
            };
            let why = format!("{beyond} Pawl cannot undo that.{files}");
            (result.outcome, result.refusal) = (UndoOutcome::Left, Some(Refusal::new(Reason::NoUndo, why)));
        }
        let left_out = self.disk.left_out_folders();
        let also =
            (!left_out.is_empty()).then(|| format!(" Nor is {}, which snapshots leave out.", some_of(&left_out, ", ")));
        UndoResult { note: details.not_covered.map(|note| note + &also.unwrap_or_default()).or(result.note), ..result }
    }
}
