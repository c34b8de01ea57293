//! Compares the values of a `before` read, to tell whether an undo took.
//!
//! A value often holds parts that no undo brings back: a version, the time of the last change, a counter or a log. So
//! each part that the action changed is judged by itself, with the calls' arguments as evidence of which ones matter.

use std::collections::BTreeSet;

use super::arguments::{Amounts, Arguments};
use super::calls::Calls;
use super::parts::{Part, equal, names_stamp, parts, rises, same};
use crate::Json;

/// What stands for a `before` read that the tool answered with an error.
pub const ERROR: &str = "pawl/error";

/// By what share an amount that has gone back may differ from the one that was paid, for fees.
const FEES: f64 = 0.25;

/// What a target's state says of its undo. Each names the part that shows it.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    PutBack,
    /// It is still as the undo found it. With `sets_old_value`, nothing at all went back, and the undo only puts
    /// old values in the place of the action's.
    Unchanged {
        part: String,
        sets_old_value: bool,
    },
    /// It is neither as it was before the action nor as the action left it.
    Differs {
        part: String,
    },
}

/// An action, as far as the comparison needs it.
pub struct Change<'a> {
    pub args: &'a Json,
    pub undo_args: &'a [Json],
    pub before: &'a Json,
    pub after: &'a Json,
    /// It failed, and [`Self::explains_itself`] does not hold.
    pub has_met_other_work: bool,
    /// Its undo is a program's function. That is given the whole old state, so its arguments do not show what it does.
    pub has_undo_function: bool,
}

impl Change<'_> {
    /// Whether all that changed while an action failed is that action's own work. Some part must have a value that it
    /// gave, since a new stamp alone may as well be another's, and nothing else that the undo would set may have moved.
    pub fn explains_itself(&self) -> bool {
        let (calls, states) = (Calls::of(self), [self.before, self.before, self.after].map(Some));
        let mut changed = parts([self.before, self.after, self.after].map(Some));
        changed.retain(|part| !equal(part.values[0], part.values[1]));
        let (given, rest): (Vec<_>, Vec<_>) =
            changed.iter().partition(|part| is_given(&calls.action, part.name, part.values[1]));
        is_work_of(std::slice::from_ref(self.args), false, states)
            && (rest.is_empty() || !given.is_empty())
            && !rest.iter().any(|part| calls.undo.gives(part.name, part.values[0]))
    }

    /// `undone` is what was read after the undo.
    pub fn judge(&self, undone: &Json) -> Verdict {
        if undone.get(ERROR).is_some() && self.after.get(ERROR).is_none() {
            return Verdict::Differs { part: String::new() };
        }
        let (calls, mut all) = (Calls::of(self), parts([self.before, self.after, undone].map(Some)));
        // A call often fails because of somebody else's write to another part, which is not to go back.
        let any_spared = self.has_met_other_work && all.iter().any(|part| calls.was_spared(part));
        // A running total of payments may stay, if about as much has gone back to a balance or into a total of refunds.
        let is_reversal =
            |&&Part { values: [before, after, undone], .. }: &&Part<'_>| equal(before, undone) || equal(before, after);
        let repaid: Amounts =
            all.iter().filter(is_reversal).filter(|part| !part.is_stamp()).filter_map(|part| part.step(1)).collect();
        let paid = |part: &Part<'_>| part.step(0).filter(|step| calls.action.has_amount(*step));
        let is_repaid =
            |part: &Part<'_>| part.has_risen() && paid(part).is_some_and(|step| repaid.has_near(step, FEES));
        all.retain(|part| !equal(part.values[0], part.values[1]));
        let only_stamps = all.iter().all(Part::is_stamp);
        // Where the action only changed the order of a list, the order is what must go back.
        let (back, left): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|&Part { values: [before, after, undone], .. }| {
                equal(before, undone) || (same(before, undone) && !same(before, after))
            });
        let any_back = any_spared || !back.is_empty() || left.iter().any(is_repaid);
        let (mut first_stuck, mut first_set, mut only_sets) = (None, None, !any_back && calls.only_swaps());
        for part in left {
            let (values @ [before, after, undone], path) = (part.values, part.path.clone());
            let (written, asked_back) = (calls.action.gives(part.name, after), calls.asks_back(&part));
            let is_owed = paid(&part).is_some() && !is_repaid(&part);
            let is_total = is_repaid(&part) && (self.has_undo_function || !asked_back);
            let matters = written || is_owed || (!is_total && (asked_back || calls.names(&part)));
            let stuck = equal(after, undone) || (path.is_empty() && undone.is_some_and(|text| calls.is_still_in(text)));
            // A field named `version` may be the very thing that the action set, as in a deploy.
            let was_set = (written && (stuck || !names_stamp(part.name)))
                || (stuck && asked_back && !any_back)
                || calls.action.gives_text(after);
            // `edited` may stay switched on, if the edit itself has gone back.
            if (part.is_stamp() || (any_back && names_stamp(part.name))) && !was_set {
                // A time may stay the same within a second. A version that is all there is to go by may not.
                let is_count = matches!(after, Some(Json::Number(count)) if count.rounded() < 1e9);
                if stuck && only_stamps && is_count && !any_spared {
                    first_stuck.get_or_insert(path);
                }
            } else if stuck {
                if calls.sets_back(&part) {
                    first_set.get_or_insert(path);
                } else if matters || !any_back {
                    // Something that the action only caused on the side, such as a count of edits, may stay.
                    only_sets &= !matters && part.step(0).is_none();
                    first_stuck.get_or_insert(path);
                }
            } else if match (before, after, undone) {
                _ if is_owed => true,
                _ if any_spared && !matters => false,
                (Some(Json::Array(before)), _, Some(Json::Array(undone))) => {
                    before.len() != undone.len() && !rises(values)
                }
                // What is made again has a new id, and what is taken away may be marked so instead.
                (_, None, _) | (Some(Json::Object(_)), ..) => false,
                (Some(Json::Number(_)), ..) => !rises(values) || (written && asked_back),
                _ => asked_back && (written || !rises(values)),
            } {
                return Verdict::Differs { part: path };
            }
        }
        let sets_old_value = only_sets && first_set.is_some();
        first_set.or(first_stuck).map_or(Verdict::PutBack, |part| Verdict::Unchanged { part, sets_old_value })
    }

    /// Whether `now` is the state that the undo left, but for stamps and counters.
    pub fn is_as_undone(&self, undone: &Json, now: &Json) -> bool {
        // What an undo has put back is no stamp, whatever its name.
        let mut put_back = parts([self.before, self.after, undone].map(Some));
        put_back
            .retain(|Part { values: [before, after, undone], .. }| equal(*before, *undone) && !equal(*before, *after));
        let put_back: BTreeSet<_> = put_back.into_iter().map(|part| part.path).collect();
        parts([self.before, undone, now].map(Some)).iter().all(|part @ Part { path, name, values }| {
            let was_set = self.args.get(name).is_some() || put_back.contains(path);
            equal(values[1], values[2]) || (!was_set && (part.is_stamp() || rises(*values)))
        })
    }
}

/// Whether one of the calls gives the part this value. A state that is one value has no name to go by.
fn is_given(calls: &Arguments<'_>, name: &str, value: Option<&Json>) -> bool {
    calls.gives(name, value) || (name.is_empty() && calls.holds(value))
}

/// Whether each part of a state is as it was before an action, or was stamped anew by its undo. Any other part may be
/// another's work: one that the undo left as the action had it, or one that changed only while the undo ran.
pub fn has_only_new_stamps(before: Option<&Json>, after: Option<&Json>, undone: Option<&Json>) -> bool {
    parts([before, after, undone]).iter().all(|part @ Part { values: [before, after, undone], .. }| {
        equal(*undone, *before) || (!equal(*undone, *after) && (part.is_stamp() || !equal(*before, *after)))
    })
}

/// Whether calls with these arguments can account for the state that was `left`. Each part must be as they `found` it,
/// as it was `before` the action, a value that they gave, or a stamp that they do not set. Any other may be somebody
/// else's work, which came in meanwhile and is often why a call fails. A call that `is_done` may also have raised a
/// counter that the action raised.
pub fn is_work_of(calls: &[Json], is_done: bool, [before, found, left]: [Option<&Json>; 3]) -> bool {
    let calls = &Arguments::of(calls);
    parts([before, found, left]).iter().all(|part @ Part { name, values: values @ [before, found, left], .. }| {
        let is_set = || is_given(calls, name, *before) || calls.names(name);
        let moves_by_itself = part.is_stamp() || (is_done && rises(*values));
        equal(*left, *found) || same(*left, *before) || is_given(calls, name, *left) || (moves_by_itself && !is_set())
    })
}
