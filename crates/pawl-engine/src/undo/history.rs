//! What earlier undos and redos of an action came to.
//!
//! They form rounds. A round is one undo or one redo, however often it was asked for before it was through. A step is
//! known by its target, round and position, so two processes that ask at once make one step.

use pawl_core::undo::compare::is_work_of;
use pawl_core::{Action, ActionId, Digest, Key, Raw, State};

use super::Undoer;
use crate::error::Error;
use crate::journal::{Reveal, Transaction};
use crate::report::Details;
use crate::snapshot::Change;
use crate::store::{ActionQuery, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Undo,
    Redo,
}

pub(super) fn step_content(key: &Key, target: &ActionId, round: u32, step: usize) -> Digest {
    let parts: [&[u8]; 3] = [target.0.as_bytes(), &(step as u64).to_be_bytes(), &round.to_be_bytes()];
    key.digest("undo", &parts[..if round == 0 { 2 } else { 3 }])
}

/// An undo's calls, and then its snapshot. A redo only puts files back.
pub(super) fn step_count(details: &Details, direction: Direction) -> usize {
    match direction {
        Direction::Undo => details.undo.as_ref().map_or(0, Vec::len) + usize::from(details.snapshot.is_some()),
        Direction::Redo => 1,
    }
}

/// One try at a step.
pub(super) struct Attempt {
    pub(super) action: Action,
    pub(super) details: Details,
}

impl Attempt {
    /// Whether the state after it is its own doing, as far as that can be told. A forced step that failed may have left
    /// later work in place, which the next request must meet again.
    fn accounts_for_its_state(&self, target: &Details) -> bool {
        let Details { before, after, forced, .. } = &self.details;
        let states = [&target.before, before, after].map(|state| state.as_ref().map(Raw::to_json));
        let calls = Vec::from_iter(target.undo.iter().flatten().map(|call| call.args.to_json()));
        let is_done = self.action.state == State::Done;
        (is_done || forced.is_none()) && is_work_of(&calls, is_done, states.each_ref().map(Option::as_ref))
    }
}

/// The attempt that says most about a step has the least weight. That need not be the last: a retry that came to
/// nothing does not take back an earlier attempt that was abandoned, or that a late answer has shown to be done.
pub(super) fn weight(attempt: &Action) -> u8 {
    match attempt.state {
        state if !state.is_settled() => 0,
        State::Done => 1,
        State::Abandoned => 2,
        _ => 3,
    }
}

pub(super) struct Round {
    pub(super) direction: Direction,
    /// For each step that was reached, its attempts, newest first.
    steps: Vec<Vec<Attempt>>,
}

impl Round {
    /// For each step that was reached, the attempt that says most.
    pub(super) fn decisive(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.steps.iter().filter_map(|attempts| attempts.iter().min_by_key(|attempt| weight(&attempt.action)))
    }

    /// Oldest first.
    pub(super) fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.steps.iter().flat_map(|attempts| attempts.iter().rev())
    }

    pub(super) fn is_complete(&self, target: &Details) -> bool {
        self.decisive().filter(|step| step.action.state == State::Done).count() >= step_count(target, self.direction)
    }
}

/// An action's rounds, oldest first.
pub(super) struct History(pub(super) Vec<Round>);

/// How far the round has come that a new request goes on with.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) round: u32,
    /// For each step that was reached, the state of its telling attempt.
    pub(super) states: Vec<State>,
    /// What the target's `before` read after each step, unless that shows somebody else's work.
    pub(super) afters: Vec<String>,
    /// Some of it may have been put back already.
    pub(super) begun: bool,
}

impl Progress {
    pub(super) fn any(&self, state: State) -> bool {
        self.states.contains(&state)
    }

    /// For sending every step once more.
    pub(super) fn afresh(self) -> Self {
        Self { round: self.round + 1, states: Vec::new(), ..self }
    }
}

impl History {
    /// The last round, if it goes this way.
    pub(super) fn last(&self, direction: Direction) -> Option<&Round> {
        self.0.last().filter(|round| round.direction == direction)
    }

    pub(super) fn has_redo(&self) -> bool {
        self.0.iter().any(|round| round.direction == Direction::Redo)
    }

    pub(super) fn progress(&self, target: &Details, direction: Direction) -> Progress {
        let Some(last) = self.last(direction) else {
            return Progress { round: self.0.len() as u32, ..Progress::default() };
        };
        let alike = || self.0.iter().rev().take_while(|round| round.direction == direction).flat_map(Round::decisive);
        let own = alike().filter(|step| step.accounts_for_its_state(target));
        Progress {
            round: self.0.len() as u32 - 1,
            states: last.decisive().map(|step| step.action.state).collect(),
            afters: own.filter_map(|step| Some(step.details.after.as_ref()?.to_json().canonical())).collect(),
            // A restore that was cut short may have got some way, whatever a person said of it.
            begun: alike().any(|step| step.action.state.may_have_had_effect() || step.details.snapshot.is_some()),
        }
    }

    /// The steps whose changes to files a request in `direction` takes back, oldest first: all since the last round
    /// that went the same way and got through. The flag says that there was none, so that they follow the action itself.
    pub(super) fn to_take_back(&self, target: &Details, direction: Direction) -> (Vec<&Attempt>, bool) {
        let own = self.0.iter().rev().take_while(|round| round.direction == direction).count();
        let earlier = &self.0[..self.0.len() - own];
        let through = earlier.iter().rposition(|round| round.direction == direction && round.is_complete(target));
        let steps = earlier[through.map_or(0, |at| at + 1)..].iter().flat_map(Round::attempts);
        (
            steps.filter(|step| step.details.snapshot.is_some() || step.action.payloads.is_empty()).collect(),
            through.is_none(),
        )
    }

    /// The changes of [`Self::to_take_back`], and for an undo the action's own where that is still in place.
    pub(super) fn changes(&self, target: &Details, direction: Direction) -> Vec<Change> {
        let (steps, from_start) = self.to_take_back(target, direction);
        let own = Some(target).filter(|_| from_start && direction == Direction::Undo);
        own.into_iter().chain(steps.iter().map(|step| &step.details)).filter_map(Details::change).collect()
    }

    /// Whether the last round in `direction` was forced over later work.
    pub(super) fn overwrote(&self, direction: Direction) -> bool {
        let rounds = self.0.iter().rev().skip_while(|round| round.direction != direction);
        let mut attempts = rounds.take_while(|round| round.direction == direction).flat_map(Round::attempts);
        attempts.any(|step| step.details.overwrote.is_some())
    }

    /// What the target's `before` read just before its undo began.
    pub(super) fn replaced_state(&self) -> Option<&Raw> {
        self.last(Direction::Undo)?.decisive().next()?.details.before.as_ref()
    }
}

pub(super) fn read_history(journal: &mut Transaction<'_>, target: &ActionId) -> Result<History, StoreError> {
    let mut rounds = Vec::new();
    loop {
        let mut steps = Vec::<Vec<Attempt>>::new();
        loop {
            let content = step_content(&journal.settings.key, target, rounds.len() as u32, steps.len());
            let attempts = journal.actions(&ActionQuery::Content(content), usize::MAX)?;
            if attempts.is_empty() {
                break;
            }
            let whole = |action| Ok(Attempt { details: journal.details(&action, Reveal::Whole)?, action });
            steps.push(attempts.into_iter().map(whole).collect::<Result<_, StoreError>>()?);
        }
        let Some(first) = steps.iter().flatten().next() else { return Ok(History(rounds)) };
        let redo = first.action.opened.undoes.as_ref().is_some_and(|undoes| undoes.redo);
        rounds.push(Round { direction: if redo { Direction::Redo } else { Direction::Undo }, steps });
    }
}

impl Undoer {
    /// Waits for a step that is under way, and with `recover` tries to settle one that is unknown. The inner error is a
    /// step whose outcome is still unknown.
    pub(super) async fn settled_history(
        &self,
        id: &ActionId,
        recover: bool,
    ) -> Result<Result<History, ActionId>, Error> {
        let mut tried = None;
        loop {
            let target = id.clone();
            let history = self.journal.read(move |journal| read_history(journal, &target)).await?;
            let open = history.0.iter().flat_map(Round::decisive).find(|step| !step.action.state.is_settled());
            let Some(step) = open.map(|step| step.action.id().clone()) else { return Ok(Ok(history)) };
            if tried.replace(step.clone()).as_ref() == Some(&step) {
                return Ok(Err(step));
            } else if self.journal.outcome(&step).await?.action.state == State::Unknown && recover {
                self.actions.recover(&step, None).await?;
            }
        }
    }
}
