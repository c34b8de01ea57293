//! What an action's call and those of its undo, taken together, say about each part of its target.

use super::arguments::Arguments;
use super::compare::Change;
use super::parts::{Part, equal};
use crate::Json;

/// Arguments that only explain a call. Any other that an undo adds, such as `op: "refund"`, may make it do more.
const REMARKS: [&str; 5] = ["comment", "message", "note", "reason", "why"];

pub(super) struct Calls<'a> {
    change: &'a Change<'a>,
    pub(super) action: Arguments<'a>,
    pub(super) undo: Arguments<'a>,
    before: Arguments<'a>,
}

impl<'a> Calls<'a> {
    pub(super) fn of(change: &'a Change<'a>) -> Self {
        let [action, before] = [change.args, change.before].map(|value| Arguments::of([value]));
        Self { change, action, undo: Arguments::of(change.undo_args), before }
    }

    /// Whether a text that the action put into a plain text is still in it.
    pub(super) fn is_still_in(&self, undone: &Json) -> bool {
        let has = |value: &Json, text: &str| value.as_str().is_some_and(|whole| whole.contains(text));
        let is_left = |text| !has(self.change.before, text) && has(self.change.after, text) && has(undone, text);
        self.action.plain.iter().any(|(_, value)| value.as_str().is_some_and(is_left) && !self.undo.holds(Some(value)))
    }

    /// Whether the undo only sets the part back: the argument that had the new value in the action now has the old one.
    /// Holding the old value is not enough, since a refund of 30 holds that of a balance which went from 30 to 0.
    pub(super) fn sets_back(&self, Part { name, values: [before, after, _], .. }: &Part<'_>) -> bool {
        let (has_old, had_new) = (self.undo.names_of(*before), self.action.names_of(*after));
        // Any switch may have these values by chance.
        let is_switch = matches!(after, Some(Json::Bool(_) | Json::Null));
        !self.change.has_undo_function
            && (has_old.contains(name) && had_new.contains(name) || !is_switch && !has_old.is_disjoint(had_new))
    }

    /// Whether the undo differs from the action only by old values. One that negates an amount, turns a transfer round or
    /// adds a `refund` does more than set a value, whatever the state shows of it.
    pub(super) fn only_swaps(&self) -> bool {
        self.undo.plain.iter().all(|&(name, value)| {
            let is_kept = self.action.names_of(Some(value)).contains(name);
            let is_remark = !self.action.names(name) && REMARKS.contains(&name);
            // A new argument may equal an old number or switch by chance.
            let is_old = if self.action.names(name) {
                self.before.holds(Some(value))
            } else {
                self.before.gives(name, Some(value))
            };
            is_kept || is_old || is_remark
        })
    }

    /// Whether the undo's arguments hold a part's old value. One that is named after another part with the same value
    /// speaks only for that part: `title: ""` does not ask for an empty `owner`.
    pub(super) fn asks_back(&self, part @ Part { name, values: [before, after, _], .. }: &Part<'_>) -> bool {
        let (has_old, parts_with_old) = (self.undo.names_of(*before), self.before.names_of(*before));
        let is_held = has_old.contains(name) || !has_old.is_subset(parts_with_old);
        match self.change.has_undo_function {
            true => is_held && (self.action.gives(name, *after) || !part.may_be_trace()),
            false => is_held || self.sets_back(part),
        }
    }

    /// Whether an argument is named after the part. A `comment` that went into a log counts only if the undo has one too.
    pub(super) fn names(&self, part: &Part<'_>) -> bool {
        let is_log = part.has_grown() && (self.change.has_undo_function || !self.undo.names(part.name));
        self.action.names(part.name) && !is_log
    }

    /// Whether the action was to change this part, and its one undo call sets it to the old value, which it has.
    pub(super) fn was_spared(&self, Part { values: [before, _, undone], .. }: &Part<'_>) -> bool {
        let mut differing = self.undo.names_of(*before).difference(self.action.names_of(*before));
        equal(*before, *undone) && self.change.undo_args.len() == 1 && differing.any(|name| self.action.names(name))
    }
}
