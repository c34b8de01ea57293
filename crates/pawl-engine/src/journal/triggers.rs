//! What a change in an action's state sets off, in the same transaction, so that no crash can come between the two.

use pawl_core::{Action, ActionId, Digest, Event, Key, Owner, State, Time};
use serde::{Deserialize, Serialize};

use super::actions::subject_of;
use super::items::end_of;
use super::{Transaction, decode, encode};
use crate::store::{EventQuery, StoreError, Topic};

pub(crate) const READY: &str = "ready/";
pub(crate) const AWAITED: &str = "awaited/";
pub(crate) const OUTBOX: &str = "outbox/";

/// That an action entered a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub action: ActionId,
    pub state: State,
    /// Tells it from the action's other notices.
    pub version: u64,
    pub at: Time,
    /// It is only for bringing earlier messages about the action up to date.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_update: bool,
    /// How often it has been taken for sending.
    #[serde(default)]
    pub tries: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lease: Option<(Owner, Time)>,
}

impl Notice {
    pub(crate) fn key(&self, prefix: &str, due: Time) -> String {
        format!("{prefix}{:016x}/{}/{}", due.0, self.action, self.version)
    }
}

/// The key that puts a unit, as `AGENT/NAME`, in a queue of units from the time `at` on.
pub(crate) fn queue_key(queue: &str, unit: &str, at: Time) -> String {
    let (agent, name) = unit.split_once('/').unwrap_or((unit, ""));
    format!("{queue}{agent}/{:016x}/{name}", at.0.max(0))
}

pub(crate) fn awaited_scope(key: &Key, id: &ActionId) -> Digest {
    key.digest("awaited", &[id.0.as_bytes()])
}

impl Transaction<'_> {
    pub(crate) fn enqueue_notice(&mut self, action: &Action, is_update: bool) -> Result<(), StoreError> {
        let (id, state, version) = (action.id().clone(), action.state, action.version);
        let notice = Notice { action: id, state, version, at: self.now, is_update, tries: 0, lease: None };
        self.put_notice(OUTBOX, self.now, &notice)
    }

    /// For an action that a message may have been sent about. One that ran unasked and was answered costs nothing.
    pub(crate) fn enqueue_update(&mut self, action: &Action) -> Result<(), StoreError> {
        let may_have_message = action.version > if action.waits.is_some() { 1 } else { 2 };
        if self.settings.notify_updates && may_have_message { self.enqueue_notice(action, true) } else { Ok(()) }
    }

    pub(crate) fn put_notice(&mut self, prefix: &str, due: Time, notice: &Notice) -> Result<(), StoreError> {
        self.tables.announce(Topic::NOTICES);
        self.tables.put_item(&notice.key(prefix, due), Some(&encode(notice)?))
    }

    /// Wakes those who wait for an action that was proposed, as it leaves the state `earlier`.
    pub(crate) fn announce_state(&mut self, earlier: Option<State>, action: &Action) {
        if earlier.is_some() && action.waits.is_some() {
            self.tables.announce(Topic::action(action.id()));
        }
        if action.state == State::Approved {
            self.tables.announce(Topic::REQUESTS);
        }
    }

    /// Makes the units that wait for an action ready, as it leaves the state `earlier`. It locks no unit, so that a
    /// decision never waits for a worker.
    pub(crate) fn wake_units(&mut self, earlier: Option<State>, action: &Action) -> Result<(), StoreError> {
        if !matches!(earlier, Some(State::Proposed | State::Unknown)) {
            return Ok(());
        }
        self.tables.lock(awaited_scope(&self.settings.key, action.id()))?;
        let folder = format!("{AWAITED}{}/", action.id());
        self.each_item(&folder, &end_of(&folder), |journal, key, _| {
            journal.tables.announce(Topic::UNITS);
            journal.tables.put_item(&queue_key(READY, &key[folder.len()..], journal.now), Some(""))
        })
    }

    /// However the last step of an undo or a redo comes to be done, its target follows in the same transaction.
    pub(crate) fn follow_step(&mut self, step: &Action) -> Result<(), StoreError> {
        let Some(undoes) = step.opened.undoes.as_ref().filter(|undoes| undoes.last && step.state == State::Done) else {
            return Ok(());
        };
        let (mut target, id, by) = (self.action(&undoes.target)?, step.id().clone(), step.opened.caller.clone());
        let event = if undoes.redo {
            let (mut state, mut reason) = (State::Done, None);
            for row in self.tables.events(&EventQuery::Of(&subject_of(&target)), usize::MAX)? {
                if let Event::Settled { state: to, reason: why, .. } = decode(&row.body, "an event")? {
                    (state, reason) = (to, why);
                }
            }
            Event::Redone { redo: id, by, state, reason }
        } else {
            Event::Undone { undo: id, by }
        };
        if target.accepts(&event) { self.apply(&mut target, &event, None) } else { Ok(()) }
    }
}
