//! Looks at an action's target for later work, before anything is put back.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pawl_core::limits::ROWS_PER_PAGE;
use pawl_core::undo::compare::has_only_new_stamps;
use pawl_core::undo::{LaterWork, Values, later_work};
use pawl_core::{Action, Digest, Json, Raw, Reason, State};

use super::accept::Obstacle;
use super::history::{Direction, History, Progress, read_history};
use super::states::States;
use super::{Request, Undoer, refusal};
use crate::error::Error;
use crate::journal::{Reveal, Transaction};
use crate::report::Details;
use crate::snapshot::{Disk, DryRunFiles, Reversal, some_of};
use crate::store::{ActionQuery, Listing, StoreError};
use crate::tools::{ReadFailure, StateRead};

const UNSEEN: &str = "The state in which it left its target was not seen, so later work cannot be ruled out.";
const NOT_ITS_OWN: &str = "It failed, and its target changed meanwhile in a way that its arguments do not explain.";

/// What was found.
#[derive(Default)]
pub(super) struct Inspection {
    /// The action is seen to have changed nothing.
    pub(super) untouched: bool,
    pub(super) obstacles: Vec<Obstacle>,
    /// What its `before` reads now.
    pub(super) state: Option<Json>,
    pub(super) files: Option<Reversal>,
}

/// What a dry run would have put back so far, on which the actions that follow are judged. Clones share it.
#[derive(Clone, Default)]
pub(super) struct DryRun {
    pub(super) files: DryRunFiles,
    pub(super) states: Arc<Mutex<HashMap<Digest, Json>>>,
}

fn canonical(value: &Option<Raw>) -> Option<String> {
    value.as_ref().map(|value| value.to_json().canonical())
}

impl Undoer {
    pub(super) async fn inspect_target(
        &self,
        (action, details): (&Action, &Details),
        view: Option<&StateRead>,
        (history, progress): (&History, &Progress),
        request: &Request,
    ) -> Result<Inspection, Error> {
        let is_readable = details.check.is_some() || details.snapshot.is_some();
        let doubt = (!is_readable && action.state != State::Done).then(|| {
            format!("It is {}, so it may have changed nothing, and its undo could then do harm.", action.state)
        });
        let mut inspection = Inspection {
            untouched: is_readable,
            obstacles: doubt.map(Obstacle::doubt).into_iter().collect(),
            ..Inspection::default()
        };
        if let Some(view) = view {
            inspection = self.inspect_state(action, details, view, progress, &request.assumed).await?;
        }
        if details.snapshot.is_some() {
            let save = !request.options.dry_run;
            let (files, obstacles) = self.inspect_files(details, history, Direction::Undo, save, request).await?;
            inspection.untouched &= files.untouched;
            inspection.obstacles.extend(obstacles);
            inspection.files = Some(files);
        }
        if let Some(obstacle) = self.other_recipient(action, details).await {
            inspection.untouched = false;
            inspection.obstacles.insert(0, obstacle);
        }
        if progress.any(State::Abandoned) {
            let why = "An earlier undo of it was abandoned, and may have taken effect.";
            inspection.obstacles.insert(0, Obstacle::doubt(why));
        }
        Ok(inspection)
    }

    pub(super) async fn other_recipient(&self, action: &Action, details: &Details) -> Option<Obstacle> {
        let recipient = details.recipient?;
        match self.catalog.find_tool(&action.opened.tool, None).await {
            Ok(tool) if tool.recipient(self.journal.key()) == recipient => None,
            Ok(_) => Some(Obstacle::doubt("Its server has other settings now, so this may reach another recipient.")),
            Err(refusal) => Some(Obstacle::outage(format!("Its recipient cannot be checked now: {refusal}"))),
        }
    }

    pub(super) fn view_of(&self, action: &Action, details: &Details) -> Option<StateRead> {
        details.state_read(Some(&details.settings(&action.opened, self.journal.policy())))
    }

    /// What putting the files back would do, and what is in the way. With `save`, they are saved as they are now.
    pub(super) async fn inspect_files(
        &self,
        details: &Details,
        history: &History,
        direction: Direction,
        save: bool,
        request: &Request,
    ) -> Result<(Reversal, Vec<Obstacle>), Error> {
        for step in history.to_take_back(details, direction).0 {
            if step.action.payloads.is_empty() {
                return Err(refusal(Reason::Pruned, "The files that were replaced last time have been pruned."));
            } else if step.action.snapshot_dropped {
                let why = "The files that were replaced last time have been dropped, to free disk space.";
                return Err(refusal(Reason::SnapshotDropped, why));
            }
        }
        self.journal.find_snapshots(&self.disk, !request.options.dry_run).await?;
        let changes = history.changes(details, direction);
        if let Some(why) = changes.iter().find_map(|change| change.before.lost.as_ref()) {
            return Err(refusal(Reason::NoUndo, format!("The files were not saved, as {why}.")));
        }
        let (resumed, assumed) = (history.progress(details, direction).begun, request.assumed.files.clone());
        let plan = move |disk: &Disk| {
            let own = changes.first().map_or(Ok(true), |change| disk.took(&change.before))?;
            own.then(|| disk.plan_reversal(&changes, resumed, save, &assumed)).transpose()
        };
        let files = match self.disk.run(plan).await {
            Ok(Some(files)) => files,
            Ok(None) => {
                return Err(refusal(
                    Reason::NoUndo,
                    "Its snapshot belongs to the machine that took it. Run the undo there.",
                ));
            }
            Err(why) => return Err(refusal(Reason::UndoFailed, format!("Its files cannot be put back: {why}."))),
        };
        let since = if direction == Direction::Undo { "the action" } else { "the undo" };
        // A forced undo that was taken back has left the later work in place again.
        let is_back = history.last(direction).is_none_or(|round| !round.is_complete(details)) && history.has_redo();
        let changed = files.conflicts.iter().map(|(path, version)| Obstacle {
            path: Some(path.clone()),
            version: version.clone(),
            ..Obstacle::doubt(format!("{path} has changed since {since}."))
        });
        let doubts = [
            (is_back && history.overwrote(direction))
                .then(|| "Its files hold the later work that was overwritten once, and then brought back.".to_owned()),
            files.unsaved.as_ref().map(|why| format!("What it would replace cannot be saved first: {why}.")),
        ];
        let unseen = files.unseen.clone().map(|version| Obstacle {
            version,
            ..Obstacle::doubt(format!("{UNSEEN} It would overwrite {}.", some_of(&files.paths, ", ")))
        });
        let obstacles = changed.chain(unseen).chain(doubts.into_iter().flatten().map(Obstacle::doubt)).collect();
        Ok((files, obstacles))
    }

    /// What the `before` read gives now, or would give at this point of a dry run. An error of the tool's is a value,
    /// and comes with the outage that it may as well be.
    pub(super) async fn state_now(
        &self,
        (action, details): (&Action, &Details),
        view: &StateRead,
        assumed: &DryRun,
    ) -> Result<(Json, Option<Obstacle>), Obstacle> {
        let outage = |why: &str| Obstacle::outage(format!("`{}` cannot read its state now: {why}", view.check.call));
        if let Some(state) = details.view.and_then(|view| assumed.states.lock().get(&view).cloned()) {
            return Ok((state, None));
        }
        let read = self.catalog.read_state(view, &action.opened.caller).await;
        let may_be_outage = if let Err(ReadFailure::Answered(why)) = &read { Some(outage(why)) } else { None };
        Ok((read.or_else(ReadFailure::into_state).map_err(|why| outage(&why))?, may_be_outage))
    }

    async fn inspect_state(
        &self,
        action: &Action,
        details: &Details,
        view: &StateRead,
        progress: &Progress,
        assumed: &DryRun,
    ) -> Result<Inspection, Error> {
        let (is_mixed, check) = (States::of(action, details).has_met_other_work, &view.check.call);
        let (before, after) = (canonical(&details.before), canonical(&details.after));
        let read = self.state_now((action, details), view, assumed).await;
        let state = read.as_ref().ok().map(|(state, _)| state.clone());
        let now = state.as_ref().map(Json::canonical);
        let untouched = before.is_some() && after.as_ref().or(now.as_ref()) == before.as_ref();
        let after = after.filter(|_| !is_mixed);
        let inspection =
            |obstacle: Option<_>| Inspection { untouched, obstacles: Vec::from_iter(obstacle), state, files: None };
        let ((value, may_be_outage), now) = match read {
            Err(outage) => return Ok(inspection(Some(outage))),
            Ok(read) => (read, now.unwrap_or_default()),
        };
        let restored = match after.clone().filter(|after| *after != now) {
            Some(after) => self.restored_states(action, details.view, after).await?,
            None => Vec::new(),
        };
        let values = Values {
            before: before.as_deref(),
            after: after.as_deref(),
            now: &now,
            restored: &restored,
            after_steps: progress.begun.then_some(&progress.afters),
            has_done_step: progress.any(State::Done),
        };
        let then =
            if is_mixed { &details.before } else { &details.after }.as_ref().map(Raw::to_json).unwrap_or_default();
        let why = format!("What `{check}` reads has changed since the action.");
        Ok(inspection(match later_work(&values) {
            LaterWork::None => None,
            LaterWork::Found => may_be_outage.or(Some(Obstacle::changed_value(why, then, value))),
            LaterWork::Unknown if is_mixed => Some(Obstacle::changed_value(NOT_ITS_OWN.into(), then, value)),
            LaterWork::Unknown => Some(Obstacle::changed_value(UNSEEN.into(), then, value)),
        }))
    }

    /// The states that stand for `after`, because undoing later actions led back to it. They differ from it where the
    /// recipient counts versions or stamps times.
    async fn restored_states(
        &self,
        action: &Action,
        view: Option<Digest>,
        after: String,
    ) -> Result<Vec<String>, StoreError> {
        let listing = Listing { state: Some(State::Undone), since: Some(action.created), ..Listing::default() };

        let gather = move |journal: &mut Transaction<'_>| {
            let mut states = vec![after.clone()];
            for later in journal.actions(&ActionQuery::Listed(&listing), ROWS_PER_PAGE)?.iter().rev() {
                let details = journal.details(later, Reveal::Whole)?;
                let follows =
                    details.view == view && canonical(&details.before).is_some_and(|before| states.contains(&before));
                let Some(last) = details.undo.filter(|_| follows).and_then(|calls| calls.len().checked_sub(1)) else {
                    continue;
                };
                let history = read_history(journal, later.id())?;
                // A forced undo may have left later work in place.
                let forced =
                    history.0.iter().flat_map(|round| round.attempts()).any(|step| step.details.forced.is_some());
                let step =
                    history.last(Direction::Undo).filter(|_| !forced).and_then(|round| round.decisive().nth(last));
                let undone = step.and_then(|step| step.details.after.clone());
                let [before, after, undone] = [details.before, details.after, undone].map(|raw| Some(raw?.to_json()));
                if has_only_new_stamps(before.as_ref(), after.as_ref(), undone.as_ref()) {
                    states.extend(undone.as_ref().map(Json::canonical));
                }
            }
            Ok(states)
        };
        self.journal.read(gather).await
    }
}
