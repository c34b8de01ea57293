//! The calls that have begun and may still change files. Each hook is a process of its own, so the journal holds them.

use pawl_core::watch::{Claim, Phase};
use pawl_core::{ActionId, Digest, Owner, Time};
use pawl_limits::coding::{OPEN_CALLS_MAX, WATCH_TIME_MAX};
use serde::{Deserialize, Serialize};

use crate::journal::Transaction;
use crate::snapshot::Snapshot;
use crate::store::StoreError;

const ITEM: &str = "watch/calls";

/// How a caller's report is matched to its call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallName {
    pub run: String,
    /// The caller's id for the call, or else a digest of it.
    pub call: String,
    /// Which installation of the hooks tells of it. Where there are two, each tells of every call.
    pub via: String,
}

/// The files that a call may change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sight {
    Nothing,
    Project,
    /// Some of the project's, by their names.
    Files(Vec<String>),
    /// Those of its own snapshot, which the project's do not hold. No other call is taken to change them.
    Own,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenCall {
    pub(super) action: ActionId,
    pub(super) name: CallName,
    pub(super) content: Digest,
    pub(super) phase: Phase,
    /// When it began or reported, by the clock.
    pub(super) last_word: Time,
    pub(super) has_reported: bool,
    /// When its report says that it began to run, at the earliest.
    #[serde(skip)]
    pub(super) really_began: Option<Time>,
    pub(super) sight: Sight,
    /// An undo goes by the order in which actions started. So an action can take changes only until it has some, or a
    /// later action has changed what it may.
    pub(super) can_take: bool,
    pub(super) leaves_job: bool,
    /// The process that it cannot outlive.
    pub(super) process: Option<Owner>,
    /// Its action records how it left its files, even if that is as it found them.
    pub(super) is_noted: bool,
    /// The changes that are its own if it turns out to have been running.
    pub(super) doubtful: Vec<ActionId>,
}

/// The action that took all of the project's last changes. It can take the next ones too, if they are of the same kind.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Latest {
    pub(super) action: ActionId,
    /// The call whose changes they are.
    pub(super) call: ActionId,
    pub(super) is_doubtful: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct OpenCalls {
    /// Oldest first.
    pub(super) calls: Vec<OpenCall>,
    pub(super) latest: Option<Latest>,
    /// The files that they may change, as those were last seen.
    #[serde(skip)]
    pub(super) seen: Option<Snapshot>,
}

impl OpenCall {
    pub(super) fn shares_files(&self) -> bool {
        matches!(self.sight, Sight::Project | Sight::Files(_))
    }

    pub(super) fn claim(&self) -> Claim {
        Claim { phase: self.phase, is_edit: self.sight != Sight::Project }
    }
}

impl OpenCalls {
    pub(super) fn read(journal: &mut Transaction<'_>) -> Result<Self, StoreError> {
        Ok(Self { seen: journal.last_seen()?, ..journal.record(ITEM)?.unwrap_or_default() })
    }

    pub(super) fn write(&self, journal: &mut Transaction<'_>) -> Result<(), StoreError> {
        journal.put_last_seen(self.seen.as_ref().filter(|_| self.calls.iter().any(OpenCall::shares_files)))?;
        journal.put_record(ITEM, self)
    }

    /// Whether a change to the project may be one of theirs.
    pub(super) fn is_watching(&self) -> bool {
        self.calls.iter().any(|call| call.shares_files() && call.phase != Phase::Closed)
    }

    /// No action that has started so far takes any more changes.
    pub(super) fn seal(&mut self) {
        self.calls.iter_mut().for_each(|call| call.can_take = false);
        self.latest = None;
    }

    /// Stops watching for those that have long been silent, and forgets the oldest.
    pub(super) fn age(&mut self, now: Time) {
        let is_silent = |call: &&mut OpenCall| call.phase != Phase::Enclosing && now > call.last_word + WATCH_TIME_MAX;
        self.calls.iter_mut().filter(is_silent).for_each(|call| call.phase = Phase::Closed);
        self.calls.retain(|call| !(call.has_reported && call.phase == Phase::Closed));
        while self.calls.len() > OPEN_CALLS_MAX {
            let weakest = self.calls.iter().enumerate().min_by_key(|(_, call)| call.phase);
            self.calls.remove(weakest.map_or(0, |(at, _)| at));
        }
    }
}
