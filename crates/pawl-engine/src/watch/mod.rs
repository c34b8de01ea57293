//! Actions that their caller executes, as a coding agent does its commands.
//!
//! The caller asks before each call, and may report afterwards. Calls overlap, reports go missing, jobs outlive them,
//! and a person edits in between. So an action's state and its files are settled apart: the state by its report, here,
//! and the files by `changes`, which shares out what has changed since the project was last seen.

mod changes;
mod enclosing;
mod jobs;
mod open;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pawl_core::watch::Phase;
use pawl_core::{ActionId, Event, State, Time};
use pawl_limits::coding::{PROJECT_LOCK_WAIT, REPORT_DELAY_MAX};

use self::changes::Note;
pub use self::open::CallName;
use self::open::{OpenCall, OpenCalls, Sight};
use crate::action::{Actions, Permit};
use crate::error::Error;
use crate::gate::{Call, Executor, Lasting, LockSet, Locks};
use crate::journal::{Journal, Transaction};
use crate::snapshot::Disk;
use crate::store::StoreError;
use crate::tools::Outcome;

/// Takes the word of callers that execute their own calls, and watches the project for what those change.
#[derive(Clone)]
pub struct Watch {
    pub(crate) journal: Arc<Journal>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) actions: Actions,
}

/// The sole right to share out the project's changes, and what is yet to be written of that.
pub(crate) struct Turn {
    open: OpenCalls,
    notes: Vec<Note>,
    /// When the last action was made that holds changes apart from their call's.
    last_apart: Time,
    _lock: Locks,
}

/// Files have the clock's times, and not the journal's.
fn by_clock(time: SystemTime) -> Time {
    Time(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64))
}

fn now() -> Time {
    by_clock(SystemTime::now())
}

impl Watch {
    /// Decides on a call that its caller is about to execute. If it may, its start is on disk when this returns.
    pub async fn begin(&self, call: &Call, name: CallName) -> Result<Permit, Error> {
        let permit = Box::pin(self.try_begin(call, name)).await;
        if let Err(Error::Refused(refusal)) = &permit {
            self.actions.note_refusal(call, refusal);
        }
        permit
    }

    async fn try_begin(&self, call: &Call, name: CallName) -> Result<Permit, Error> {
        let checked = self.actions.gate.check_call(call.clone()).await?;
        let mut turn = self.take_turn().await?;
        let Executor { lasting, may_ask_twice, .. } = call.executor.clone().unwrap_or_default();
        let content = checked.content(self.journal.key());
        let is_twin = |OpenCall { name: other, content: same, phase, .. }: &OpenCall| {
            matches!(phase, Phase::Running | Phase::Overtaken)
                && (same, &other.run, &other.call) == (&content, &name.run, &name.call)
                && (other.via != name.via || may_ask_twice)
        };
        if turn.open.calls.iter().any(is_twin) {
            return Ok(Permit::Passed);
        }
        if turn.open.calls.iter().any(|open| open.phase != Phase::Closed) {
            self.catch_up(&mut turn).await?;
            for open in turn.open.calls.iter_mut().filter(|open| open.phase == Phase::Running) {
                open.phase = Phase::Overtaken;
                // The agent has gone on without a word of it. If one still comes, it settles the action.
                if open.name.run == name.run && !self.journal.current(&open.action).await?.needs_no_report() {
                    self.give_up_on(&open.action).await?;
                }
            }
            self.commit(&mut turn).await?;
        }
        let leaves_job = lasting == Lasting::InBackground || checked.judged.as_ref().is_some_and(|it| it.background);
        let reaches_project = checked.reaches_project();
        let permit = self.actions.permit(checked).await?;
        let Permit::Granted(report) = &permit else { return Ok(permit) };
        let snapshot = self.journal.with_secrets(report.action.id()).await?.1.snapshot.filter(|it| it.lost.is_none());
        let sight = match &snapshot {
            None => Sight::Nothing,
            Some(_) if reaches_project => Sight::Project,
            Some(own) if self.disk.is_within_project(own) => Sight::Files(own.roots.clone()),
            Some(_) => Sight::Own,
        };
        if let (Some(own), Sight::Project | Sight::Files(_)) = (snapshot, &sight) {
            match turn.open.seen.as_ref().filter(|_| turn.open.is_watching()) {
                None => (turn.open.seen, turn.open.latest) = (Some(own), None),
                Some(seen) if seen.covers(&own) => {}
                Some(_) => self.catch_up_with(&mut turn, Some(&own)).await?,
            }
        }
        let (encloses, is_noted) = (lasting == Lasting::WithThisProcess, sight == Sight::Nothing);
        turn.open.calls.push(OpenCall {
            action: report.action.id().clone(),
            name,
            content,
            phase: if encloses { Phase::Enclosing } else { Phase::Running },
            last_word: now(),
            sight,
            can_take: report.action.started > Some(turn.last_apart),
            leaves_job,
            process: encloses.then(|| self.journal.settings.owner.clone()),
            is_noted,
            has_reported: false,
            really_began: None,
            doubtful: Vec::new(),
        });
        self.commit(&mut turn).await?;
        Ok(permit)
    }

    /// Records a caller's report. `None` says that the call goes on in the background. A report of a call that was
    /// never granted changes nothing.
    pub async fn end(&self, name: &CallName, outcome: Option<Outcome>, took: Option<Duration>) -> Result<(), Error> {
        // It may have waited long at the agent's own prompt, while its person edited.
        let really_began = took.map(|took| now() - (took + REPORT_DELAY_MAX));
        let mut turn = self.take_turn().await?;
        let is_it = |open: &OpenCall| open.name == *name && !open.has_reported;
        let Some(at) = turn.open.calls.iter().rposition(is_it) else { return Ok(()) };
        let open = &mut turn.open.calls[at];
        // Its files have not been followed since it was closed.
        if open.phase == Phase::Closed && matches!(open.sight, Sight::Files(_)) {
            open.sight = Sight::Own;
        }
        (open.phase, open.really_began) = (Phase::Reporting, really_began);
        self.catch_up(&mut turn).await?;
        let mut open = turn.open.calls.remove(at);
        for id in std::mem::take(&mut open.doubtful) {
            match turn.notes.iter_mut().find(|note| note.action == id) {
                Some(unwritten) => unwritten.is_doubtful = false,
                None => turn.notes.push(Note::confirming(&self.journal.current(&id).await?)),
            }
            turn.open.latest = None;
        }
        let id = open.action.clone();
        let has_job = || open.leaves_job || outcome.is_none() || jobs::is_any_left(&self.disk.folder, open.last_word);
        if open.sight == Sight::Project && open.process.is_none() && has_job() {
            let (last_word, really_began) = (now(), None);
            turn.open.calls.push(OpenCall {
                phase: Phase::Background,
                has_reported: true,
                last_word,
                really_began,
                ..open
            });
        }
        self.commit(&mut turn).await?;
        let outcome = match outcome {
            Some(outcome) => outcome,
            None if self.journal.current(&id).await?.needs_no_report() => {
                Outcome::Done(pawl_core::result::of_text("It goes on in the background."))
            }
            None => {
                Outcome::Unknown("It went on in the background, and the agent does not report how that ends.".into())
            }
        };
        self.actions.take_report(&id, outcome, self.journal.masker().clone()).await
    }

    /// The agent has stopped to wait for its person, so the run's calls that have not reported are over.
    /// `was_declined` says, of a call's name, whether the person kept it from running.
    pub async fn end_turn(&self, run: &str, was_declined: &(dyn Fn(&str) -> bool + Sync)) -> Result<(), Error> {
        let mut turn = self.take_turn().await?;
        let is_over = |open: &OpenCall| {
            open.name.run == run && matches!(open.phase, Phase::Running | Phase::Overtaken | Phase::Background)
        };
        if !turn.open.calls.iter().any(is_over) {
            return Ok(());
        }
        for open in turn.open.calls.iter_mut().filter(|open| is_over(open) && was_declined(&open.name.call)) {
            let declined = Outcome::Unsent("The person declined it at the agent's own prompt.".into());
            self.actions.take_report(&open.action, declined, self.journal.masker().clone()).await?;
            open.phase = Phase::Closed;
        }
        self.catch_up(&mut turn).await?;
        for open in turn.open.calls.iter_mut().filter(|open| is_over(open)) {
            self.give_up_on(&open.action).await?;
            // An agent that moves a command to the background may never speak of it again.
            open.phase = if open.leaves_job || open.has_reported { Phase::Lingering } else { Phase::Closed };
        }
        Ok(self.commit(&mut turn).await?)
    }

    /// Brings the record of changes up to now, for a person who is about to look at it or undo it. No hook goes on
    /// while the result lives. It is `None` where no caller executes its own calls.
    pub(crate) async fn pause(&self) -> Result<Option<Turn>, Error> {
        if !self.actions.catalog.has_callers_tools() {
            return Ok(None);
        }
        let mut turn = self.take_turn().await?;
        if turn.open.calls.iter().any(|open| open.phase != Phase::Closed) {
            self.catch_up(&mut turn).await?;
            self.commit(&mut turn).await?;
        }
        Ok(Some(turn))
    }

    /// Goes on after an undo or a redo of `actions`, whose own changes are no call's.
    pub(crate) async fn resume(&self, mut turn: Turn, actions: &[ActionId]) -> Result<(), Error> {
        let is_over = |open: &&mut OpenCall| actions.contains(&open.action) && open.phase != Phase::Enclosing;
        turn.open.calls.iter_mut().filter(is_over).for_each(|open| open.phase = Phase::Closed);
        turn.open.seal();
        if let Some(seen) = turn.open.seen.take() {
            turn.open.seen = self.disk.run(move |disk| disk.again(&seen, true)).await.ok();
        }
        Ok(self.commit(&mut turn).await?)
    }

    /// Settles an action as unreported, if it is still waiting for its report.
    pub(crate) async fn give_up_on(&self, id: &ActionId) -> Result<(), Error> {
        let action = self.journal.current(id).await?;
        if action.state == State::Started && action.opened.binding.by_caller {
            self.journal.try_apply(id, action.unreported(), None, None).await?;
        }
        Ok(())
    }

    async fn take_turn(&self) -> Result<Turn, Error> {
        let mut lock = Locks::default();
        lock.take(&self.disk.home, &LockSet::project(), PROJECT_LOCK_WAIT).await?;
        self.journal.find_snapshots(&self.disk, false).await?;
        Ok(Turn {
            open: self.journal.read(OpenCalls::read).await?,
            notes: Vec::new(),
            last_apart: Time(0),
            _lock: lock,
        })
    }

    async fn commit(&self, turn: &mut Turn) -> Result<(), StoreError> {
        turn.open.age(now());
        let (open, notes) = (turn.open.clone(), std::mem::take(&mut turn.notes));
        let write = move |journal: &mut Transaction<'_>| {
            for Note { action, files, is_doubtful, payload } in &notes {
                let (mut action, event) =
                    (journal.action(action)?, Event::FilesNoted { files: *files, is_doubtful: *is_doubtful });
                if action.accepts(&event) {
                    journal.apply(&mut action, &event, payload.as_ref())?;
                }
            }
            open.write(journal)
        };
        self.journal.write(Vec::new(), write).await
    }
}
