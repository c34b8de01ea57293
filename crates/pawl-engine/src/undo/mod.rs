//! Puts actions back, newest first, takes such an undo back, and says truly how far that went.
//!
//! `select` finds the actions. For each, `history` reads what was tried before, `conflict` looks for later work, `steps`
//! makes the calls and restores the files, and `confirm` reads the target again. `redo` goes the other way.

mod accept;
mod by_caller;
mod changes;
mod confirm;
mod conflict;
mod errands;
mod history;
mod in_parts;
mod redo;
mod select;
mod states;
mod steps;

use std::sync::Arc;

use pawl_core::undo::{Record, may_need_undo};
use pawl_core::{Action, ActionId, Raw, Reason, Refusal, State};
use serde::{Deserialize, Serialize};

pub use self::accept::Conflict;
use self::accept::ShownConflicts;
pub use self::changes::Changes;
use self::confirm::Confirmation;
use self::conflict::{DryRun, Inspection};
pub(crate) use self::errands::LastErrand;
pub(crate) use self::errands::{ANSWERS, waiting_for_programs};
use self::history::{Direction, History, read_history};
pub use self::in_parts::InParts;
pub use self::redo::Undos;
use self::select::latest_repeat;
pub use self::select::{LatestUndo, Selection};
use self::steps::{Plan, unknown};
use crate::action::Actions;
use crate::error::Error;
use crate::gate::{LockSet, Locks};
use crate::journal::Journal;
use crate::report::{Details, Report};
use crate::snapshot::{Disk, FileRestore};
use crate::tools::{Catalog, PlannedCall, RESTORE};
use crate::watch::{Turn, Watch};

/// Undoes and redoes actions, and says what they changed.
#[derive(Clone)]
pub struct Undoer {
    pub(crate) journal: Arc<Journal>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) actions: Actions,
    pub(crate) watch: Watch,
}

/// Who asks for an undo, and how.
#[derive(Clone, Default)]
pub struct UndoOptions {
    pub by: String,
    /// Reads, and changes nothing.
    pub dry_run: bool,
    /// Goes ahead despite the conflicts that `by` was last shown, or despite any if they were shown none.
    pub force: bool,
    /// Goes ahead despite the conflicts with these ids.
    pub accept: Vec<String>,
    /// Of the selected actions, takes only these.
    pub only: Option<Vec<ActionId>>,
    /// Nobody reads the answer, so its conflicts do not count as shown.
    pub unseen: bool,
    /// It is one part of a request that spans several journals.
    pub in_parts: Option<InParts>,
}

/// What an undo or a redo did, or would do.
#[derive(Clone, Debug, Serialize)]
pub struct Undo {
    /// Every action that may have had an effect is undone (or redone), or would be.
    pub complete: bool,
    pub dry_run: bool,
    /// Newest first for an undo, and oldest first for a redo.
    pub actions: Vec<Undoing>,
}

/// One action of an undo. It serialises as the action, with `undo` added.
#[derive(Clone, Debug, Serialize)]
pub struct Undoing {
    #[serde(flatten)]
    pub report: Report,
    pub undo: UndoResult,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UndoResult {
    pub outcome: UndoOutcome,
    /// Why it is left, if it is.
    #[serde(flatten)]
    pub refusal: Option<Refusal>,
    /// The calls that put it back, with secrets masked.
    pub calls: Vec<PlannedCall>,
    /// The paths that are put back.
    pub paths: Vec<String>,
    /// What becomes of each of them.
    pub files: Vec<FileRestore>,
    /// The later work that is in the way, or that was overwritten.
    pub conflicts: Vec<Conflict>,
    /// What could not be put back as it was, each as a clause that begins with its path.
    pub not_restored: Vec<String>,
    /// For a redo that makes the change again, the action that does.
    pub action: Option<ActionId>,
    /// What the outcome does not speak for, such as what an unknown program did outside the project.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoOutcome {
    Undone,
    WouldUndo,
    AlreadyUndone,
    Redone,
    WouldRedo,
    AlreadyRedone,
    /// A redo makes the change again, and that needs a person's approval. Or it is left for a program to do.
    Waits,
    /// It never ran, or left its target as it found it.
    NoEffect,
    /// Its changes may be a person's, so it is undone only when it is named.
    Kept,
    Left,
    /// A step of its undo may or may not have taken effect.
    Unknown,
}

impl From<UndoOutcome> for UndoResult {
    fn from(outcome: UndoOutcome) -> Self {
        let (paths, files, conflicts, not_restored) = Default::default();
        Self {
            outcome,
            refusal: None,
            calls: Vec::new(),
            paths,
            files,
            conflicts,
            not_restored,
            action: None,
            note: None,
        }
    }
}

impl From<Error> for UndoResult {
    fn from(error: Error) -> Self {
        let refusal = match error {
            Error::Store(error) => Refusal::new(Reason::JournalUnavailable, format!("It stopped, because {error}.")),
            Error::Refused(refusal) => refusal,
        };
        Self { refusal: Some(refusal), ..UndoOutcome::Left.into() }
    }
}

/// One request for an undo or a redo, as it goes from action to action.
struct Request {
    options: UndoOptions,
    /// Recorded with each step, so that a redo can take them all back.
    name: String,
    assumed: DryRun,
    /// Names a selection that is not one action, such as `last`.
    selection: Option<String>,
    shown_conflicts: ShownConflicts,
    /// One of its actions waits for a program, so the others that need one queue behind it.
    has_waiting_errand: bool,
}

fn refusal(reason: Reason, why: impl Into<String>) -> Error {
    Refusal::new(reason, why).into()
}

impl Undoer {
    /// It goes on if the caller leaves, since its steps must keep their locks.
    pub async fn undo(&self, selection: Selection, options: &UndoOptions) -> Result<Undo, Error> {
        let words = match &selection {
            Selection::One(_) => None,
            Selection::Run(run) => Some(format!("run/{run}")),
            Selection::Since(_) => Some("since/".into()),
            Selection::Last(_) => Some("last/".into()),
        };
        let request = self.request(options, words);
        self.actions.tasks.detached(self, |this| async move { this.undo_selected(selection, request).await }).await
    }

    async fn undo_selected(&self, selection: Selection, request: Request) -> Result<Undo, Error> {
        let (named, mut direction) = (matches!(selection, Selection::One(_)), Direction::Undo);
        let paused = self.watch.pause().await?;
        let mut ids = self.select_recorded(selection).await?;
        if let ([id], true) = (ids.as_mut_slice(), named) {
            let action = self.journal.current(id).await?;
            // To undo a step of an undo is to redo its target, and the other way round.
            if action.opened.undoes.as_ref().is_some_and(|step| !step.redo) {
                direction = Direction::Redo;
            } else if action.redone_by_repeat {
                *id = self.journal.read(move |journal| latest_repeat(journal, action.clone(), false)).await?.opened.id;
            }
        }
        Box::pin(self.each(ids, direction, request, paused)).await
    }

    fn request(&self, options: &UndoOptions, selection: Option<String>) -> Request {
        let (name, assumed) = options.in_parts.clone().unwrap_or_default().join(self);
        let shown_conflicts = ShownConflicts::default();
        Request { options: options.clone(), name, assumed, selection, shown_conflicts, has_waiting_errand: false }
    }

    async fn each(
        &self,
        ids: Vec<ActionId>,
        direction: Direction,
        request: Request,
        paused: Option<Turn>,
    ) -> Result<Undo, Error> {
        let undo = self.each_in_turn(ids, direction, request).await?;
        if let Some(turn) = paused.filter(|_| !undo.dry_run) {
            let ids: Vec<_> = undo.actions.iter().map(|action| action.report.action.id().clone()).collect();
            // The undo stands, and must be reported, even if the journal can take no more.
            _ = self.watch.resume(turn, &ids).await;
        }
        Ok(undo)
    }

    async fn each_in_turn(
        &self,
        mut ids: Vec<ActionId>,
        direction: Direction,
        mut request: Request,
    ) -> Result<Undo, Error> {
        let (mut actions, mut halted, dry_run) = (Vec::new(), false, request.options.dry_run);
        ids.retain(|id| request.options.only.as_ref().is_none_or(|only| only.contains(id)));
        // Only an action that is named can be a step, which stands for its target.
        let mut files_only = false;
        if let [id] = ids.as_mut_slice() {
            let named = self.journal.current(id).await?.opened;
            files_only = named.tool == RESTORE;
            *id = named.undoes.map_or(named.id, |step| step.target);
        }
        request.shown_conflicts = self.recall_shown(&ids, direction, &request).await?;
        for id in ids {
            let earlier = match self.journal.report(&id).await {
                Ok(report) => report,
                Err(error) if actions.is_empty() => return Err(error.into()),
                Err(_) => return Ok(Undo { complete: false, dry_run, actions }),
            };
            // Those that follow may rest on the one whose outcome is unknown.
            let result = match direction {
                _ if (!halted || request.has_waiting_errand) && self.needs_program(&earlier).await => {
                    Box::pin(self.hand_to_program(&earlier, (direction, files_only), actions.len(), &mut request)).await
                }
                Direction::Undo if halted => {
                    Err(refusal(Reason::Unsettled, "The undo of a later action is not settled yet."))
                }
                Direction::Redo if halted => {
                    Err(refusal(Reason::Unsettled, "The redo of an earlier action is not settled yet."))
                }
                Direction::Undo if earlier.action.opened.binding.by_caller => {
                    Box::pin(self.undo_callers(&earlier.action, &mut request)).await
                }
                Direction::Undo => self.undo_own(&earlier, &mut request).await,
                Direction::Redo => Box::pin(self.redo_one(&id, files_only, &mut request)).await,
            };
            let undo = result.unwrap_or_else(UndoResult::from);
            halted |= undo.outcome == UndoOutcome::Unknown || (undo.outcome == UndoOutcome::Waits && !dry_run);
            actions.push(Undoing { report: self.journal.report(&id).await.unwrap_or(earlier), undo });
        }
        // A preview must work on a full disk too.
        _ = self.keep_shown(request, direction, &actions).await;
        let complete = actions.iter().all(|action| action.undo.refusal.is_none());
        Ok(Undo { complete, dry_run, actions })
    }

    async fn undo_one(&self, id: &ActionId, request: &mut Request) -> Result<UndoResult, Error> {
        let (action, details) = self.journal.with_secrets(id).await?;
        // A redo that stopped part of the way has left something to undo.
        let is_partly_redone =
            |history: &History| history.last(Direction::Redo).is_some_and(|round| !round.is_complete(&details));
        if action.state == State::Undone {
            let id = id.clone();
            if !is_partly_redone(&self.journal.read(move |journal| read_history(journal, &id)).await?) {
                return Ok(UndoOutcome::AlreadyUndone.into());
            }
        }
        let record =
            match (&details.args, details.undo.is_some() || details.no_undo.is_some() || details.snapshot.is_some()) {
                (None, _) => Record::Pruned,
                (_, false) => Record::Nothing,
                (_, true) => Record::Undo,
            };
        if !may_need_undo(&action, record)? {
            return Ok(UndoOutcome::NoEffect.into());
        }
        let (_locks, target) = (self.lock_target(&details).await?, (&action, &details));
        let history = match self.settled_history(id, !request.options.dry_run).await? {
            Ok(history) => history,
            Err(step) => return Ok(unknown(&step)),
        };
        if self.journal.current(id).await?.state == State::Undone && !is_partly_redone(&history) {
            return Ok(UndoOutcome::AlreadyUndone.into());
        } else if action.snapshot_dropped && history.to_take_back(&details, Direction::Undo).1 {
            return Err(Refusal::from(Reason::SnapshotDropped).into());
        }
        // After a redo, only its files are put back, and what `before` once read says nothing of them.
        let view = self.view_of(&action, &details).filter(|_| !history.has_redo());
        let mut progress = history.progress(&details, Direction::Undo);
        if let Some(view) = &view
            && history.last(Direction::Undo).is_some_and(|round| round.is_complete(&details))
        {
            match self.confirm(target, view, &history, &request.options, false).await? {
                Confirmation::Took if request.options.dry_run => return Ok(UndoOutcome::WouldUndo.into()),
                Confirmation::Took => return Ok(UndoOutcome::Undone.into()),
                Confirmation::NotTaken { may_resend: true, .. } => progress = progress.afresh(),
                Confirmation::NotTaken { why, .. } => return Err(why),
            }
        } else if history.has_redo() && details.undo.is_some() {
            let why = "Its files were brought back after its calls were undone. Put the rest right by hand.";
            return Err(refusal(Reason::NoUndo, why));
        }
        let inspection = self.inspect_target(target, view.as_ref(), (&history, &progress), request).await?;
        if action.state != State::Done && inspection.untouched {
            return Ok(UndoOutcome::NoEffect.into());
        } else if let (None, Some(why)) = (&details.undo, &details.no_undo) {
            return Err(refusal(
                Reason::NoUndo,
                format!("Its undo could not be worked out: {}.", self.journal.mask_for(&action, &details).text(why)),
            ));
        }
        let plan = Plan {
            direction: Direction::Undo,
            progress,
            view: view.clone(),
            last: view.is_none() && details.beyond_undo.is_none(),
        };
        let result = self.put_back(target, plan, inspection, request).await?;
        let Some(view) = view.filter(|_| result.outcome == UndoOutcome::Undone) else { return Ok(result) };
        let id = id.clone();
        let history = self.journal.read(move |journal| read_history(journal, &id)).await?;
        Ok(match self.confirm(target, &view, &history, &request.options, true).await? {
            Confirmation::Took => result,
            Confirmation::NotTaken { why, .. } => {
                UndoResult { outcome: UndoOutcome::Left, refusal: UndoResult::from(why).refusal, ..result }
            }
        })
    }

    /// Runs the plan's steps, unless there is a conflict or this is a dry run.
    async fn put_back(
        &self,
        (action, details): (&Action, &Details),
        plan: Plan,
        inspection: Inspection,
        request: &mut Request,
    ) -> Result<UndoResult, Error> {
        let (masker, is_undo) = (self.journal.mask_for(action, details), plan.direction == Direction::Undo);
        let conflicts =
            match self.pass_obstacles((action.id(), plan.direction), &inspection.obstacles, &masker, request) {
                Ok(conflicts) => conflicts,
                Err(left) => return Ok(*left),
            };
        let paths = inspection.files.iter().flat_map(|files| &files.paths).map(|path| masker.text(path)).collect();
        let planned = details.undo.as_deref().filter(|_| is_undo).unwrap_or_default();
        let calls = planned.iter().map(|call| PlannedCall { call: call.call.clone(), args: masker.raw(&call.args) });
        let (tools, inspection, files) = self.check_steps(planned, inspection, &masker, request).await?;
        let result = match request.options.dry_run {
            true if is_undo => {
                request.assumed.states.lock().extend(details.view.zip(details.before.as_ref().map(Raw::to_json)));
                UndoOutcome::WouldUndo.into()
            }
            true => UndoOutcome::WouldRedo.into(),
            false => self.run_steps((action, details), &plan, tools, inspection, request).await?,
        };
        Ok(UndoResult { calls: calls.collect(), paths, files, conflicts, ..result })
    }

    async fn lock_target(&self, details: &Details) -> Result<Locks, Refusal> {
        let (mut locks, disk, patience) = (Locks::default(), &self.disk, pawl_core::limits::TIMEOUT_DEFAULT);
        if let Some(check) = &details.check {
            locks.take(&disk.home, &LockSet::calls(check.calls()), patience).await?;
        }
        if let Some(snapshot) = &details.snapshot {
            let places: Vec<_> = snapshot.roots.iter().map(|root| disk.path_of(root)).collect();
            // A project's snapshot leaves Pawl's own files out.
            if !snapshot.is_of_project() {
                self.catalog.own_files.check(&places, true)?;
            }
            locks.take(&disk.home, &LockSet::paths(&places), patience).await?;
        }
        Ok(locks)
    }
}
