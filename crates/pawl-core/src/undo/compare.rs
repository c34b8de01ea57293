//! Compares the values of a `before` read, to tell whether an undo took.
//!
//! A value often holds parts that no undo brings back: a version, the time of the last change, a counter or a log. So
//! each part that the action changed is judged by itself, with the calls' arguments as evidence of which ones matter.

use super::arguments::{any_argument, gives, holds, names};
use super::parts::{Part, amount, equal, names_stamp, parts, rises, same};
use crate::Json;

/// What stands for a `before` read that the tool answered with an error.
pub const ERROR: &str = "pawl/error";

/// What a target's state says of its undo. Each names the part that shows it.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    PutBack,
    /// It is still as the undo found it. With `sets_old_value`, nothing at all went back and the undo names the old
    /// value, so sending it once more cannot do anything twice.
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
    fn gave_text(&self, value: Option<&Json>) -> bool {
        value.and_then(Json::as_str).is_some() && holds(self.args, value, &|_| true)
    }

    fn undo_holds(&self, value: Option<&Json>, fits: &dyn Fn(&str) -> bool) -> bool {
        self.undo_args.iter().any(|args| holds(args, value, fits))
    }

    /// Whether a text that the action put into a plain text is still in it.
    fn is_still_in(&self, args: &Json, undone: &Json) -> bool {
        let has = |value: &Json, text: &str| value.as_str().is_some_and(|whole| whole.contains(text));
        args.as_str().is_some_and(|text| !has(self.before, text) && has(self.after, text) && has(undone, text))
            && !self.undo_holds(Some(args), &|_| true)
            || args.members().iter().any(|(_, member)| self.is_still_in(member, undone))
    }

    /// Whether the undo only sets the part back: the argument that had the new value in the action now has the old one.
    /// Holding the old value is not enough, since a refund of 30 holds that of a balance which went from 30 to 0.
    fn sets_back(&self, Part { name, values: [before, after, _], .. }: &Part<'_>) -> bool {
        // Any switch may have these values by chance.
        let is_switch = matches!(after, Some(Json::Bool(_) | Json::Null));
        let had_new = |under: &str| (under == *name || !is_switch) && holds(self.args, *after, &|own| own == under);
        !self.has_undo_function && self.undo_holds(*before, &had_new)
    }

    /// Whether the undo's arguments hold a part's old value. One that is named after another part with the same value
    /// speaks only for that part: `title: ""` does not ask for an empty `owner`.
    fn asks_back(&self, part @ Part { name, values: [before, after, _], .. }: &Part<'_>) -> bool {
        let fits = |under: &str| under == *name || !holds(self.before, *before, &|other| other == under);
        match self.has_undo_function {
            true => gives(self.args, name, *after) && self.undo_holds(*before, &fits),
            false => self.sets_back(part) || self.undo_holds(*before, &fits),
        }
    }

    /// Whether the part moved by one of the action's arguments.
    fn has_moved_by_argument(&self, part: &Part<'_>) -> bool {
        // A subtraction is rounded.
        let is_near = |given: f64, step: f64| (given.abs() - step).abs() <= step * 1e-6;
        let is_step = |value: &Json| amount(value).zip(step_of(part)).is_some_and(|(given, step)| is_near(given, step));
        any_argument(self.args, &|_, value| is_step(value))
    }

    /// Whether the action was to change this part, and its one undo call sets it to the old value, which it has.
    fn was_spared(&self, Part { values: [before, _, undone], .. }: &Part<'_>) -> bool {
        let differs = |under: &str| names(self.args, under) && !holds(self.args, *before, &|own| own == under);
        equal(*before, *undone) && self.undo_args.len() == 1 && self.undo_holds(*before, &differs)
    }

    /// Whether all that changed while an action failed is that action's own work. Some part must have a value that it
    /// gave, since a new stamp alone may as well be another's, and nothing else that the undo would set may have moved.
    pub fn explains_itself(&self) -> bool {
        let (args, states) = (std::slice::from_ref(self.args), [self.before, self.before, self.after].map(Some));
        let mut changed = parts([self.before, self.after, self.after].map(Some));
        changed.retain(|part| !equal(part.values[0], part.values[1]));
        let (given, rest): (Vec<_>, Vec<_>) =
            changed.iter().partition(|part| is_given(args, part.name, part.values[1]));
        is_work_of(args, false, states)
            && (rest.is_empty() || !given.is_empty())
            && !rest.iter().any(|part| self.undo_args.iter().any(|undo| gives(undo, part.name, part.values[0])))
    }

    /// `undone` is what was read after the undo.
    pub fn judge(&self, undone: &Json) -> Verdict {
        if undone.get(ERROR).is_some() && self.after.get(ERROR).is_none() {
            return Verdict::Differs { part: String::new() };
        }
        let mut all = parts([self.before, self.after, undone].map(Some));
        // A call often fails because of somebody else's write to another part, which is not to go back.
        let any_spared = self.has_met_other_work && all.iter().any(|part| self.was_spared(part));
        all.retain(|part| !equal(part.values[0], part.values[1]));
        let only_stamps = all.iter().all(Part::is_stamp);
        // Where the action only changed the order of a list, the order is what must go back.
        let (back, left): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|&Part { values: [before, after, undone], .. }| {
                equal(before, undone) || (same(before, undone) && !same(before, after))
            });
        let (any_back, mut verdict) = (any_spared || !back.is_empty(), Verdict::PutBack);
        // If a balance has gone back, a running total of the same payments need not.
        let any_amount_back = back.iter().any(|part| step_of(part).is_some());
        for part in left {
            let (values @ [before, after, undone], path) = (part.values, part.path.clone());
            let (written, asked_back) = (gives(self.args, part.name, after), self.asks_back(&part));
            let is_owed = !any_amount_back && self.has_moved_by_argument(&part);
            let matters = written || asked_back || is_owed || names(self.args, part.name);
            let stuck = equal(after, undone)
                || (path.is_empty() && undone.is_some_and(|text| self.is_still_in(self.args, text)));
            // A field named `version` may be the very thing that the action set, as in a deploy.
            let was_set = (written && (stuck || !names_stamp(part.name)))
                || (stuck && asked_back && !any_back)
                || self.gave_text(after);
            // `edited` may stay switched on, if the edit itself has gone back.
            if (part.is_stamp() || (any_back && names_stamp(part.name))) && !was_set {
                // A time may stay the same within a second. A version that is all there is to go by may not.
                let is_count = matches!(after, Some(Json::Number(count)) if count.rounded() < 1e9);
                if stuck && only_stamps && is_count && !any_spared {
                    verdict = Verdict::Unchanged { part: path, sets_old_value: false };
                }
            } else if stuck {
                // Something that the action only caused on the side, such as a count of edits, may stay.
                let sets_old_value = self.sets_back(&part) && !any_back;
                if (matters || !any_back) && (verdict == Verdict::PutBack || sets_old_value) {
                    verdict = Verdict::Unchanged { part: path, sets_old_value };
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
        verdict
    }

    /// Whether `now` is the state that the undo left, but for stamps and counters.
    pub fn is_as_undone(&self, undone: &Json, now: &Json) -> bool {
        // What an undo has put back is no stamp, whatever its name.
        let mut put_back = parts([self.before, self.after, undone].map(Some));
        put_back
            .retain(|Part { values: [before, after, undone], .. }| equal(*before, *undone) && !equal(*before, *after));
        parts([self.before, undone, now].map(Some)).iter().all(|part @ Part { path, name, values }| {
            let was_set = self.args.get(name).is_some() || put_back.iter().any(|part| part.path == *path);
            equal(values[1], values[2]) || (!was_set && (part.is_stamp() || rises(*values)))
        })
    }
}

/// By how much the action moved a number. A step of one may be any counter's, and so says nothing.
fn step_of(Part { values: [before, after, _], .. }: &Part<'_>) -> Option<f64> {
    Some((amount((*after)?)? - amount((*before)?)?).abs()).filter(|step| *step != 1.0)
}

/// Whether one of the calls gives the part this value. A state that is one value has no name to go by.
fn is_given(calls: &[Json], name: &str, value: Option<&Json>) -> bool {
    calls.iter().any(|args| gives(args, name, value) || (name.is_empty() && holds(args, value, &|_| true)))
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
    parts([before, found, left]).iter().all(|part @ Part { name, values: values @ [before, found, left], .. }| {
        let is_set = || is_given(calls, name, *before) || calls.iter().any(|args| names(args, name));
        let moves_by_itself = part.is_stamp() || (is_done && rises(*values));
        equal(*left, *found) || same(*left, *before) || is_given(calls, name, *left) || (moves_by_itself && !is_set())
    })
}
