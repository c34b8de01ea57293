//! An undo was asked for, runs once, spares later work, and is called complete only if it is.

use super::Findings;
use super::Promise::{Grant, Once, Undo};
use super::index::{Action, Index};
use crate::history::{Fact, Link, Row, Target};

/// One request of an undo.
struct Step<'i, 'a> {
    action: &'i Action<'a>,
    target: &'i Action<'a>,
    position: u64,
    asked: usize,
    /// When the undo of its target was last forced, by this asking or by one that it carries on.
    forced: Option<usize>,
}

pub(super) fn check(index: &Index<'_>, findings: &mut Findings) {
    let mut steps = Vec::new();
    for (action, at, request) in index.sent() {
        let Some(Link::Undoes { target, step }) = action.link() else { continue };
        let target = &index.actions[target.as_str()];
        match asking(index, &request.caller).filter(|(asked, chosen, _)| *asked < at && covers(chosen, target)) {
            Some((asked, ..)) => {
                let forced = last_forced(index, target, action.started());
                steps.push(Step { action, target, position: *step, asked, forced });
            }
            None => findings.require(false, Grant, at, format_args!("nobody asked to undo {}", target.id)),
        }
    }
    for step in &steps {
        let (id, target, at) = (step.action.id, step.target.id, step.action.started());
        for earlier in steps.iter().filter(|earlier| earlier.action.started() < at) {
            findings.require(!doubles(earlier, step), Once, at, format_args!("{id} undoes {target} a second time"));
            let in_order = earlier.asked != step.asked || earlier.target.started() >= step.target.started();
            findings.require(in_order, Undo, at, format_args!("{target} is undone after an older action"));
        }
        let lost = ["title", "owner"].into_iter().find_map(|field| later_work(index, &steps, step, field));
        let what = format_args!("{id}, unforced, undoes {target} over later work: {}", lost.unwrap_or_default());
        findings.require(lost.is_none(), Undo, at, what);
    }
    for (at, fact) in index.facts() {
        match fact {
            Fact::Stored(row) if row.state == "undone" => {
                let undone = is_undone(&steps, &index.actions[row.id.as_str()], at);
                findings.require(undone, Undo, at, format_args!("{} is called undone, and is not", row.id));
            }
            Fact::UndoTold { by, complete: true } => {
                let Some((asked, chosen, _)) = asking(index, by) else { continue };
                for (action, ..) in index.sent().filter(|(action, ..)| !action.is_undo() && covers(chosen, action)) {
                    let gone = !remains(index, action, asked, at) || is_undone(&steps, action, at);
                    findings.require(
                        gone,
                        Undo,
                        at,
                        format_args!("the undo is called complete, and left {}", action.id),
                    );
                }
            }
            _ => {}
        }
    }
}

fn asking<'a>(index: &Index<'a>, name: &str) -> Option<(usize, &'a Target, bool)> {
    index.facts().find_map(|(at, fact)| match fact {
        Fact::UndoAsked { by, target, force } if by == name => Some((at, target, *force)),
        _ => None,
    })
}

fn last_forced(index: &Index<'_>, target: &Action<'_>, place: usize) -> Option<usize> {
    index.before(place + 1).rev().find_map(|(at, fact)| {
        let Fact::Stored(row @ Row { link: Some(Link::Undoes { target: of, .. }), .. }) = fact else { return None };
        (of == target.id && row.state == "started" && asking(index, &row.caller)?.2).then_some(at)
    })
}

fn covers(chosen: &Target, action: &Action<'_>) -> bool {
    match chosen {
        Target::Action(id) => id == action.id,
        Target::Run(run) => action.rows.first().is_some_and(|(_, row)| row.run == *run),
    }
}

/// A step may be sent again after it failed or passed for unsent, and by force after it was abandoned.
fn doubles(earlier: &Step<'_, '_>, step: &Step<'_, '_>) -> bool {
    let same = (earlier.target.id, earlier.position) == (step.target.id, step.position);
    let state = earlier.action.state_at(step.action.started());
    let passed_for_unsent = earlier.action.entered(&["unsent"]).any(|at| at < step.action.started());
    let overruled = step.forced > earlier.action.entered(&["abandoned"]).next();
    let may_run_again = state == "failed" || passed_for_unsent || (state == "abandoned" && overruled);
    same && !earlier.action.effects.is_empty() && !may_run_again
}

/// The value that an unforced step overwrites, if it was there to be seen, and is not the target's own.
///
/// Checking a remote system and changing it are not atomic, so what is written while the target or a step of an undo
/// is under way is not counted.
fn later_work<'a>(index: &Index<'a>, steps: &[Step<'_, 'a>], step: &Step<'_, 'a>, field: &str) -> Option<&'a str> {
    let (doc, restored) = (step.action.args["doc"].as_str()?, step.action.args[field].as_str()?);
    let [value] = index.values(doc, field, step.asked, step.action.started())[..] else { return None };
    let settled = |action: &Action<'_>| action.entered(&["done", "failed", "abandoned"]).next_back().unwrap_or(0);
    let unseen = |at: usize| {
        let in_a_step = |other: &Step<'_, '_>| {
            other.action.args["doc"] == doc && other.asked < at && at < settled(other.action).min(step.asked)
        };
        at < settled(step.target) || steps.iter().any(in_a_step)
    };
    let first_written = index.writes(doc, field).into_iter().find(|(_, other)| *other == value)?.0;
    let spared = step.forced > Some(first_written)
        || value == restored
        || step.target.args[field] == value
        || unseen(first_written);
    (!spared).then_some(value)
}

/// Whether each step of the action's undo has taken effect.
fn is_undone(steps: &[Step<'_, '_>], action: &Action<'_>, at: usize) -> bool {
    let landed = |position| {
        let mut own = steps.iter().filter(|step| step.target.id == action.id && step.position == position);
        own.any(|step| step.action.effects.iter().any(|effect| *effect < at))
    };
    landed(0) && (action.args.get("owner").is_none() || landed(1))
}

/// Whether the action had changed something when the undo was asked for, and that stood until it was answered.
fn remains(index: &Index<'_>, action: &Action<'_>, asked: usize, told: usize) -> bool {
    let Some(&effect) = action.effects.first().filter(|effect| **effect < asked) else { return false };
    let stands = |doc: &str| {
        let own = |value: &&str| action.args["title"] == *value;
        !index.values(doc, "title", 0, effect).iter().any(own)
            && index.values(doc, "title", effect + 1, told).iter().all(own)
    };
    // A wrong `unsent` is judged with the other claims.
    action.entered(&["unsent"]).next().is_none() && action.args["doc"].as_str().is_none_or(stands)
}
