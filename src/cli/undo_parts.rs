//! Cuts an undo, a redo or a diff that spans both of a project's journals into parts, so that it keeps the order of time.

use pawl_core::{ActionId, Time};
use pawl_engine::{Engine, InParts, Selection, Undo, UndoOptions, UndoOutcome};

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::journals::{Holding, began};
use super::undo::Target;

/// Actions that follow one another in one journal.
pub(super) struct Part {
    pub(super) journal: Invocation,
    /// `None` if it is all that the command selects there.
    pub(super) only: Option<Vec<ActionId>>,
}

impl Part {
    pub(super) fn whole(journal: Invocation) -> Self {
        Self { journal, only: None }
    }
}

/// The parts of `--since` or `--last`, the latest first.
pub(super) async fn of_changes(here: &Invocation, which: &Target) -> Vec<Part> {
    let (journals, mut changes, mut last) = (here.journals(), Vec::new(), usize::MAX);
    for (at, journal) in journals.iter().enumerate().filter(|_| journals.len() > 1) {
        let look = async |engine: &Engine| {
            let selection = which.clone().selection(engine).await?.0;
            if let Selection::Last(count) = selection {
                last = count;
            }
            for id in engine.undoer.select(selection).await? {
                let report = engine.journal.report(&id).await?;
                changes.push(((began(&report), at, id), !report.action.is_doubtful));
            }
            Ok(())
        };
        // The command will say why, and still do what it can in the other.
        if journal.with_engine(look).await.is_err() && !which.is_last() {
            return journals.into_iter().map(Part::whole).collect();
        }
    }
    changes.sort_by_key(|((time, ..), _)| std::cmp::Reverse(*time));
    let mut counted = 0;
    changes.retain(|(_, counts)| {
        let is_among = counted < last;
        counted += usize::from(*counts);
        is_among
    });
    match cut(&journals, changes.into_iter().map(|(change, _)| change).collect()) {
        Some(parts) => parts,
        None if which.is_last() => vec![Part::whole(here.holding(Holding::LatestChange).await)],
        None => journals.into_iter().map(Part::whole).collect(),
    }
}

/// The parts of the latest undo, the one where it ended first.
pub(super) async fn of_latest_undo(here: &Invocation) -> Vec<Part> {
    let (journals, look) = (here.journals(), async |engine: &Engine| Ok(engine.undoer.latest_undo().await?));
    if let [hooks, tools] = &journals[..]
        && let (Ok(Some(one)), Ok(Some(other))) = (hooks.with_engine(look).await, tools.with_engine(look).await)
        && one.request.is_some()
        && one.request == other.request
    {
        let steps = [one, other].into_iter().enumerate();
        let mut steps: Vec<_> =
            steps.flat_map(|(at, undo)| undo.targets.into_iter().map(move |(time, id)| (time, at, id))).collect();
        steps.sort_by_key(|(time, ..)| std::cmp::Reverse(*time));
        if let Some(parts) = cut(&journals, steps) {
            return parts;
        }
    }
    vec![Part::whole(here.holding(Holding::LatestUndo).await)]
}

/// `None` unless both journals have some of these actions.
fn cut(journals: &[Invocation], actions: Vec<(Time, usize, ActionId)>) -> Option<Vec<Part>> {
    let part = |actions: &[(Time, usize, ActionId)]| {
        let only = Some(actions.iter().map(|(.., id)| id.clone()).collect());
        Some(Part { journal: journals.get(actions.first()?.1)?.clone(), only })
    };
    let parts: Vec<_> = actions.chunk_by(|one, next| one.1 == next.1).filter_map(part).collect();
    (parts.len() > 1).then_some(parts)
}

/// Does each part in turn, as one request.
pub(super) async fn in_turn(
    parts: Vec<Part>,
    options: UndoOptions,
    mut work: impl AsyncFnMut(&Engine, &UndoOptions) -> Result<Undo, Failure>,
) -> Result<Undo, Failure> {
    let mut whole = Undo { complete: true, dry_run: options.dry_run, actions: Vec::new() };
    let options = UndoOptions { in_parts: Some(InParts::default()), ..options };
    for Part { journal, only } in parts {
        let options = UndoOptions { only, ..options.clone() };
        let undo = match journal.with_notices(async |engine| work(engine, &options).await).await {
            // What has been put back is told all the same.
            Err(failure) if !whole.actions.is_empty() => {
                whole.complete &= failure.report(false) == Exit::Done;
                break;
            }
            undo => undo?,
        };
        let is_unsettled =
            |outcome| outcome == UndoOutcome::Unknown || (outcome == UndoOutcome::Waits && !undo.dry_run);
        let must_stop = undo.actions.iter().any(|action| is_unsettled(action.undo.outcome));
        whole.complete &= undo.complete;
        whole.actions.extend(undo.actions);
        // Those that follow may rest on it.
        if must_stop {
            break;
        }
    }
    Ok(whole)
}
