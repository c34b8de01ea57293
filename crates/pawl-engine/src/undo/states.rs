//! What the journal knows of an action's target, in the form in which the core compares it.

use pawl_core::undo::compare::Change;
use pawl_core::{Action, Json, Raw, State};

use crate::report::Details;

pub(super) struct States {
    args: Json,
    undo_args: Vec<Json>,
    before: Json,
    /// `None` if it could not be read just after the action.
    pub(super) after: Option<Json>,
    has_undo_function: bool,
    /// It failed, and its target came out of it with what may be somebody else's work.
    pub(super) has_met_other_work: bool,
}

impl States {
    pub(super) fn of(action: &Action, details: &Details) -> Self {
        let [args, before, after] =
            [&details.args, &details.before, &details.after].map(|raw| raw.as_ref().map(Raw::to_json));
        let calls = details.undo.as_deref().unwrap_or_default();
        let mut found = Self {
            args: args.unwrap_or_default(),
            undo_args: calls.iter().map(|call| call.args.to_json()).collect(),
            before: before.unwrap_or_default(),
            after,
            // A program's undo is a hidden tool of this name.
            has_undo_function: calls.iter().any(|call| call.call.strip_suffix(".undo") == Some(&action.opened.tool)),
            has_met_other_work: false,
        };
        let failed = found.after.as_ref().filter(|_| action.state == State::Failed);
        found.has_met_other_work = failed.is_some_and(|after| !found.change_to(after).explains_itself());
        found
    }

    /// The action, as if it had left this state.
    pub(super) fn change_to<'a>(&'a self, after: &'a Json) -> Change<'a> {
        let Self { args, undo_args, before, has_undo_function, has_met_other_work, .. } = self;
        Change {
            args,
            undo_args,
            before,
            after,
            has_undo_function: *has_undo_function,
            has_met_other_work: *has_met_other_work,
        }
    }
}
