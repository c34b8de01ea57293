//! Whose changes these are, in a project where agents run commands, may not report them, and people edit too.
//!
//! The project is saved at each word from an agent. What differs from the time before goes to one open call at most.

use pawl_limits::coding::{OWN_CHANGE_WINDOW, WATCH_TIME_MAX};
use serde::{Deserialize, Serialize};

use crate::Time;

/// Where a call stands that has begun, and may still change files. The later ones have the better claim to a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Its turn has ended. It is remembered only in case it still reports.
    Closed,
    /// Another call has begun since. It may be running beside that one, or may never report.
    Overtaken,
    /// It is a whole program under `pawl guard`, and the other calls are made within it.
    Enclosing,
    /// It has left a job running, and its turn has ended, so its person is at work again.
    Lingering,
    /// It has reported, and left a job running.
    Background,
    Running,
    /// Its report has just come.
    Reporting,
}

/// An open call that may have changed a path.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub phase: Phase,
    /// It is an edit of that very file, and no command.
    pub is_edit: bool,
}

/// Which of these the change goes to. They are oldest first. `None` leaves it to the person.
pub fn claimant<T>(claims: impl Iterator<Item = (T, Claim)>) -> Option<T> {
    let strength = |claim: &Claim| (claim.is_edit && claim.phase >= Phase::Running, claim.phase, claim.is_edit);
    claims.filter(|(_, claim)| claim.phase != Phase::Closed).max_by_key(|(_, claim)| strength(claim)).map(|it| it.0)
}

/// What is known of a change to one path.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// When it was made, at the latest, by the clock.
    pub at: Time,
    pub is_deletion: bool,
    /// The command names the path, or a folder that holds it, among what it deletes or overwrites.
    pub is_named: bool,
    /// What it names is the whole project, as with `git reset --hard`.
    pub names_all: bool,
    /// It was made before the command really began, or to what other worktrees share while the command ran no Git.
    pub is_unlikely: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Call,
    /// It is recorded apart, and is undone only when a person names it.
    CallOrPerson,
    Person,
}

/// Who made a change. `last_word` is when the call began or reported, by the clock.
pub fn author(Claim { phase, is_edit }: Claim, last_word: Time, change: Change) -> Author {
    let is_soon = change.at <= last_word + OWN_CHANGE_WINDOW;
    match phase {
        Phase::Closed => Author::Person,
        _ if change.is_unlikely => Author::CallOrPerson,
        Phase::Reporting | Phase::Enclosing => Author::Call,
        Phase::Running if is_soon || (change.is_named && change.is_deletion) => Author::Call,
        Phase::Background if is_soon => Author::Call,
        Phase::Background | Phase::Lingering if change.is_named && !change.names_all => Author::Call,
        Phase::Overtaken if is_soon && is_edit => Author::Call,
        _ if change.at > last_word + WATCH_TIME_MAX => Author::Person,
        _ => Author::CallOrPerson,
    }
}
