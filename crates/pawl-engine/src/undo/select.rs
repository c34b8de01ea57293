//! Which actions a request is about.

use pawl_core::{Action, ActionId, Reason, State, Tier, Time};

use super::history::{Direction, read_history};
use super::{Undoer, refusal};
use crate::error::Error;
use crate::journal::{Reveal, Transaction};
use crate::store::{Listing, StoreError};

/// Which actions to undo, or to show the changes of.
#[derive(Clone, Debug)]
pub enum Selection {
    One(ActionId),
    Run(String),
    /// Those that started at or after this time.
    Since(Time),
    /// So many of the latest changes that are not yet undone.
    Last(usize),
}

fn is_change(action: &Action) -> bool {
    action.opened.undoes.is_none() && action.state.may_have_had_effect()
}

/// Whether it is not undone, and was not seen to leave its target as it found it.
fn is_in_place(journal: &mut Transaction<'_>, action: &Action) -> Result<bool, StoreError> {
    if !is_change(action) || action.state == State::Undone || action.opened.tier == Tier::Read {
        return Ok(false);
    }
    let (binding, failed) = (&action.opened.binding, action.state == State::Failed);
    let same_files = binding.files == action.files_after;
    if binding.by_caller {
        return Ok(!same_files || journal.details(action, Reveal::Whole)?.beyond_undo.is_some());
    }
    if !same_files || (binding.files.is_none() && !(failed && binding.before.is_some())) {
        return Ok(true);
    }
    let details = journal.details(action, Reveal::Whole)?;
    let [before, after] = [&details.before, &details.after].map(|raw| Some(raw.as_ref()?.to_json().canonical()));
    Ok(before != after || (details.undo.is_some() && !failed))
}

/// One whose changes may be a person's is shown among the latest, and does not count as one of them.
fn counted(actions: &[Action]) -> usize {
    actions.iter().filter(|action| !action.is_doubtful).count()
}

fn last_changes(journal: &mut Transaction<'_>, count: usize) -> Result<Vec<Action>, StoreError> {
    let mut found = Vec::new();
    journal.walk(Listing::default(), |journal, action| {
        found.extend(is_in_place(journal, &action)?.then_some(action));
        Ok(counted(&found) < count)
    })?;
    // A proposal that is older than all of these may have started after them.
    if let Some(oldest) = found.last().filter(|_| counted(&found) == count).map(|oldest| oldest.created) {
        found.clear();
        journal.each_recent_action(oldest, |journal, action| {
            found.extend(is_in_place(journal, &action)?.then_some(action));
            Ok(())
        })?;
    }
    Ok(found)
}

/// The latest request for an undo that is not yet taken back.
pub struct LatestUndo {
    pub began: Time,
    pub request: Option<String>,
    /// In the order in which they ran, each with the time of its undo's last step.
    pub targets: Vec<(Time, ActionId)>,
}

pub(super) fn latest_undo(journal: &mut Transaction<'_>) -> Result<Option<LatestUndo>, StoreError> {
    let (mut request, mut targets) = (None::<(Option<String>, Time)>, Vec::new());
    journal.walk(Listing::default(), |journal, step| {
        let is_older = |(_, at): &(_, Time)| step.created < *at - pawl_core::limits::RESTORE_TIMEOUT;
        let Some(undoes) = step.opened.undoes.as_ref().filter(|undoes| !undoes.redo) else {
            return Ok(!request.as_ref().is_some_and(is_older));
        };
        match &mut request {
            Some((name, at)) if *name == undoes.request => *at = step.created,
            Some(request) => return Ok(!is_older(request)),
            None if awaits_redo(journal, &undoes.target, undoes.round)? => {
                request = Some((undoes.request.clone(), step.created));
            }
            None => return Ok(true),
        }
        if !targets.iter().any(|(_, id)| *id == undoes.target) {
            targets.push((step.periods.wall(step.created), undoes.target.clone()));
        }
        // Format 1 did not record which steps were asked for together.
        Ok(undoes.request.is_some())
    })?;
    Ok(request.map(|(request, at)| LatestUndo { began: journal.clock.periods.wall(at), request, targets }))
}

/// Those of `ids` whose undo stands, in the other order.
pub(super) fn undone_among(journal: &mut Transaction<'_>, ids: &[ActionId]) -> Result<Vec<ActionId>, StoreError> {
    let mut undone = Vec::new();
    for id in ids.iter().rev() {
        if let Some(round) = read_history(journal, id)?.0.iter().rposition(|round| round.direction == Direction::Undo)
            && awaits_redo(journal, id, round as u32)?
        {
            undone.push(id.clone());
        }
    }
    Ok(undone)
}

/// Whether the undo of this round has put something back, and no redo has taken that back.
fn awaits_redo(journal: &mut Transaction<'_>, id: &ActionId, round: u32) -> Result<bool, StoreError> {
    let (target, history) = (journal.action(id)?, read_history(journal, id)?);
    let details = journal.details(&target, Reveal::Whole)?;
    let mut later = history.0.iter().skip(round as usize);
    if details.args.is_none() || later.any(|round| round.direction == Direction::Redo && round.is_complete(&details)) {
        return Ok(false);
    }
    Ok(match details.undo {
        None => history.0.iter().flat_map(|round| round.attempts()).any(|step| step.details.snapshot.is_some()),
        // A repeat that waits, or that came to nothing, has not taken it back.
        Some(_) if target.state == State::Undone => {
            let latest = latest_repeat(journal, target, true)?;
            latest.id() == id || !matches!(latest.state, State::Done | State::Undone | State::Denied)
        }
        Some(_) => false,
    })
}

/// The action that stands for one whose undo was taken back by a repeat. With `any`, a repeat counts whoever made it.
pub(super) fn latest_repeat(
    journal: &mut Transaction<'_>,
    mut action: Action,
    any: bool,
) -> Result<Action, StoreError> {
    let mut is_repeat = false;
    while let Some(repeat) = action.repeat.clone() {
        let came_to_nothing = is_repeat && !action.state.may_have_had_effect();
        if !(action.redone_by_repeat || came_to_nothing || (any && action.state == State::Undone)) {
            break;
        }
        let repeat = journal.action(&repeat)?;
        (action, is_repeat) = (journal.successor(repeat)?, true);
    }
    Ok(action)
}

impl Undoer {
    /// The actions that have started, the last first. One that is named is given whatever its state.
    pub async fn select(&self, selection: Selection) -> Result<Vec<ActionId>, Error> {
        self.watch.pause().await?;
        self.select_recorded(selection).await
    }

    /// The undo that [`Undos::Latest`](super::Undos::Latest) means.
    pub async fn latest_undo(&self) -> Result<Option<LatestUndo>, StoreError> {
        self.journal.read(latest_undo).await
    }

    /// The same as [`Self::select`], without first looking for what a coding agent has changed and not reported.
    pub(super) async fn select_recorded(&self, selection: Selection) -> Result<Vec<ActionId>, Error> {
        if let Selection::One(id) = &selection {
            return Ok(vec![self.journal.wait_while(id, |_| false, Default::default()).await?.action.opened.id]);
        }
        let unknown = match &selection {
            Selection::Run(run) => {
                Some(refusal(Reason::UnknownAction, format!("No action belongs to a run named `{run}`.")))
            }
            _ => None,
        };
        let select = move |journal: &mut Transaction<'_>| {
            let (mut started, mut any) = (Vec::new(), false);
            let mut visit = |action: Action, since| {
                started.extend((action.started >= since && is_change(&action)).then_some((
                    action.started,
                    action.opened.id,
                    action.is_doubtful,
                )));
                any = true;
                Ok(())
            };
            match &selection {
                // A proposal may have started long after it was made.
                Selection::Since(since) => {
                    journal.each_recent_action(*since, |_, action| visit(action, Some(*since)))?
                }
                Selection::Run(run) => {
                    let listing = Listing { run: Some(run.clone()), ..Listing::default() };
                    journal.each_action(listing, |_, action| visit(action, None))?;
                }
                Selection::Last(count) => {
                    last_changes(journal, *count)?.into_iter().try_for_each(|action| visit(action, None))?
                }
                Selection::One(_) => {}
            }
            started.sort_by(|a, b| b.cmp(a));
            if let Selection::Last(count) = selection {
                let last =
                    started.iter().enumerate().filter(|(_, (.., is_doubtful))| !is_doubtful).nth(count.max(1) - 1);
                started.truncate(last.map_or(usize::MAX, |(at, _)| at + count.min(1)));
            }
            Ok((any, started.into_iter().map(|(_, id, _)| id).collect()))
        };
        match (self.journal.read(select).await?, unknown) {
            ((false, _), Some(unknown)) => Err(unknown),
            ((_, ids), _) => Ok(ids),
        }
    }
}
