//! Puts actions back, newest first, and says truly how far that went.

mod conflict;
mod steps;

use pawl_core::{Action, ActionId, Reason, Refusal, State, Tier, Time};
use serde::Serialize;

use self::conflict::{Imagined, Sight};
use crate::journal::Transaction;
use crate::locks::{Locks, Wanted};
use crate::store::Listing;
use crate::{Details, Engine, Error, PlannedCall, Report};

/// The tool under whose name the restoring of a snapshot is recorded.
pub const RESTORE: &str = "pawl_restore";

/// Which actions to undo.
#[derive(Clone, Debug)]
pub enum Selection {
    One(ActionId),
    Run(String),
    /// Those that started at or after this time.
    Since(Time),
}

/// Who asks for an undo, and how.
#[derive(Clone, Debug, Default)]
pub struct UndoOptions {
    pub by: String,
    /// Reads, and changes nothing.
    pub dry_run: bool,
    /// Goes ahead despite a conflict.
    pub force: bool,
}

/// What an undo did, or would do.
#[derive(Clone, Debug, Serialize)]
pub struct Undo {
    /// Every action that may have had an effect is undone, or would be.
    pub complete: bool,
    pub dry_run: bool,
    /// Newest first.
    pub actions: Vec<Undoing>,
}

/// One action of an undo. It serialises as the action, with `undo` added.
#[derive(Clone, Debug, Serialize)]
pub struct Undoing {
    #[serde(flatten)]
    pub report: Report,
    pub undo: UndoResult,
}

#[derive(Clone, Debug, Serialize)]
pub struct UndoResult {
    pub outcome: UndoOutcome,
    /// Why it is left, if it is.
    #[serde(flatten)]
    pub refusal: Option<Refusal>,
    /// The calls that put it back, with secrets masked.
    pub calls: Vec<PlannedCall>,
    /// The paths that are put back.
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoOutcome {
    Undone,
    WouldUndo,
    AlreadyUndone,
    /// It never ran, or left its target as it found it.
    NoEffect,
    Left,
    /// A step of its undo may or may not have taken effect.
    Unknown,
}

impl From<UndoOutcome> for UndoResult {
    fn from(outcome: UndoOutcome) -> Self {
        Self { outcome, refusal: None, calls: Vec::new(), paths: Vec::new() }
    }
}

fn left(reason: Reason, why: impl Into<String>) -> Error {
    Refusal::new(reason, why).into()
}

impl Engine {
    /// It goes on if the caller leaves, since its steps must keep their locks.
    pub async fn undo(&self, selection: Selection, options: &UndoOptions) -> Result<Undo, Error> {
        let options = options.clone();
        self.detached(|engine| async move { Box::pin(engine.undo_each(selection, &options)).await }).await
    }

    async fn undo_each(&self, selection: Selection, options: &UndoOptions) -> Result<Undo, Error> {
        let (mut actions, mut imagined, mut halted) = (Vec::new(), Imagined::default(), false);
        for id in self.select(selection).await? {
            let earlier = match self.report(&id).await {
                Ok(report) => report,
                Err(error) if actions.is_empty() => return Err(error.into()),
                Err(_) => return Ok(Undo { complete: false, dry_run: options.dry_run, actions }),
            };
            // Older undos may rest on the one whose outcome is unknown.
            let result = match halted {
                true => Err(left(Reason::Unsettled, "The undo of a later action is not settled yet.")),
                false => self.undo_one(&id, options, &mut imagined).await,
            };
            let refusal = |error| match error {
                Error::Store(error) => {
                    Refusal::new(Reason::JournalUnavailable, format!("Its undo stopped, because {error}."))
                }
                Error::Refused(refusal) => refusal,
            };
            let undo =
                result.unwrap_or_else(|error| UndoResult { refusal: Some(refusal(error)), ..UndoOutcome::Left.into() });
            halted |= undo.outcome == UndoOutcome::Unknown;
            actions.push(Undoing { report: self.report(&id).await.unwrap_or(earlier), undo });
        }
        let complete = actions.iter().all(|action| action.undo.refusal.is_none());
        Ok(Undo { complete, dry_run: options.dry_run, actions })
    }

    /// The actions that have started, the last first.
    async fn select(&self, selection: Selection) -> Result<Vec<ActionId>, Error> {
        let (run, since) = match selection {
            Selection::One(id) => {
                return Ok(vec![self.wait_while(&id, |_| false, Default::default()).await?.action.opened.id]);
            }
            Selection::Run(run) => (Some(run), None),
            Selection::Since(since) => (None, Some(since)),
        };
        let unknown =
            run.as_ref().map(|run| left(Reason::UnknownAction, format!("No action belongs to a run named `{run}`.")));
        let select = move |journal: &mut Transaction<'_>| {
            let (mut started, mut any) = (Vec::new(), false);
            let visit = |_: &mut Transaction<'_>, action: Action| {
                let wanted =
                    action.started >= since && action.opened.undoes.is_none() && action.state.may_have_had_effect();
                started.extend(wanted.then_some((action.started, action.opened.id)));
                any = true;
                Ok(())
            };
            match since {
                // A proposal may have started long after it was made.
                Some(since) => journal.each_recent_action(since, visit)?,
                None => journal.each_action(Listing { run: run.clone(), ..Listing::default() }, visit)?,
            }
            started.sort_by(|a, b| b.cmp(a));
            Ok((any, started.into_iter().map(|(_, id)| id).collect()))
        };
        match (self.journal().read(select).await?, unknown) {
            ((false, _), Some(unknown)) => Err(unknown),
            ((_, ids), _) => Ok(ids),
        }
    }

    async fn undo_one(
        &self,
        id: &ActionId,
        options: &UndoOptions,
        imagined: &mut Imagined,
    ) -> Result<UndoResult, Error> {
        let (action, details) = self.whole(id).await?;
        if let Some(outcome) = standing(&action, &details)? {
            return Ok(outcome.into());
        }
        let _locks = self.lock_target(&details).await?;
        let attempts = match self.earlier_steps(&action, &details, options).await? {
            Ok(attempts) => attempts,
            Err(unknown) => return Ok(unknown),
        };
        if self.current(id).await?.state == State::Undone {
            return Ok(UndoOutcome::AlreadyUndone.into());
        }
        let sight = self.look(&action, &details, &attempts, options, imagined).await?;
        if action.state != State::Done && sight.untouched {
            return Ok(UndoOutcome::NoEffect.into());
        } else if let (None, Some(why)) = (&details.undo, &details.no_undo) {
            return Err(left(
                Reason::NoUndo,
                format!("Its undo could not be worked out: {}.", self.mask_for(&action, &details).text(why)),
            ));
        }
        let Sight { conflict, restore, .. } = sight;
        if let Some(why) = conflict.filter(|_| !options.force) {
            return Err(left(
                Reason::UndoConflict,
                format!("{why} Nothing was touched; `--force` puts it back all the same."),
            ));
        }
        let masker = self.mask_for(&action, &details);
        let masked = |call: &PlannedCall| PlannedCall { call: call.call.clone(), args: masker.raw(&call.args) };
        let calls = details.undo.iter().flatten().map(masked).collect();
        let paths = restore.iter().flat_map(|restore| &restore.names).map(|name| masker.text(name)).collect();
        let tools = self.check_steps(&details, restore.as_ref()).await?;
        if options.dry_run {
            imagined.undo(&details, restore.as_ref());
            return Ok(UndoResult { calls, paths, ..UndoOutcome::WouldUndo.into() });
        }
        let result = self.run_steps(&action, &details, &attempts, tools, restore, options).await?;
        Ok(UndoResult { calls, paths, ..result })
    }

    async fn lock_target(&self, details: &Details) -> Result<Locks, Refusal> {
        let (mut locks, disk, patience) = (Locks::default(), &self.0.disk, pawl_core::limits::TIMEOUT_DEFAULT);
        if let Some(check) = &details.check {
            locks.take(&disk.home, &Wanted::call(check), patience).await?;
        }
        if let Some(snapshot) = &details.snapshot {
            let places: Vec<_> = snapshot.roots.iter().map(|root| disk.path_of(root)).collect();
            self.0.own_files.check(&places, true)?;
            locks.take(&disk.home, &Wanted::paths(&places), patience).await?;
        }
        Ok(locks)
    }

    /// Masks the secrets that the action has met.
    fn mask_for(&self, action: &Action, details: &Details) -> pawl_core::Masker {
        let mut masker =
            self.masker_for(&action.opened.tool, &details.args.as_ref().map(|args| args.to_json()).unwrap_or_default());
        details.before.iter().for_each(|before| masker.learn(&before.to_json()));
        details.result.iter().for_each(|result| masker.learn(&pawl_core::result::value(result)));
        masker
    }
}

/// What can be said without looking at the target.
fn standing(action: &Action, details: &Details) -> Result<Option<UndoOutcome>, Error> {
    let (id, opened) = (action.id(), &action.opened);
    match action.state {
        State::Undone => Ok(Some(UndoOutcome::AlreadyUndone)),
        state if state.is_waiting() => {
            Err(left(Reason::WrongState, format!("It has not run. To keep it from running: pawl deny {id}")))
        }
        state if !state.may_have_had_effect() || opened.tier == Tier::Read => Ok(Some(UndoOutcome::NoEffect)),
        State::Started => Err(left(Reason::Unsettled, "It is still running. Ask again when it has ended.")),
        State::Unknown => Err(left(
            Reason::Unsettled,
            format!("Whether it took effect is not known. Settle it first: pawl resolve {id}"),
        )),
        _ if opened.undoes.is_some() => {
            Err(left(Reason::NoUndo, "It is itself an undo. To do the first action again, repeat that."))
        }
        _ if details.args.is_none() => Err(Refusal::from(Reason::Pruned).into()),
        _ if details.undo.is_none() && details.no_undo.is_none() && details.snapshot.is_none() => Err(left(
            Reason::NoUndo,
            format!("`{}` is {}, and nothing was recorded that would put it back.", opened.tool, opened.tier),
        )),
        _ => Ok(None),
    }
}
