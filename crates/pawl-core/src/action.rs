//! An action's state, which is nothing but its events folded by [`Action::apply`].

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};

use crate::limits::OVERDUE_GRACE;
use crate::{Account, ActionId, Approver};
use crate::{Attempt, Charge, Digest, Event, Grantor, Json, Opened, Reason, Settler, Tier, Time, Waits};

/// Where an action is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Proposed,
    Approved,
    Started,
    Done,
    Failed,
    Unsent,
    Unknown,
    Abandoned,
    Undone,
    Denied,
    Expired,
    Superseded,
    Stale,
}

use State::*;

impl State {
    pub const ALL: [Self; 13] = [
        Proposed, Approved, Started, Done, Failed, Unsent, Unknown, Abandoned, Undone, Denied, Expired, Superseded,
        Stale,
    ];

    /// Not yet claimed.
    pub fn is_waiting(self) -> bool {
        matches!(self, Proposed | Approved)
    }

    pub fn is_pending(self) -> bool {
        matches!(self, Proposed | Approved | Started)
    }

    pub fn is_settled(self) -> bool {
        !self.is_pending() && self != Unknown
    }

    pub fn may_have_had_effect(self) -> bool {
        matches!(self, Started | Done | Failed | Unknown | Abandoned | Undone)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(text)).map_err(|_| {
            let names = Self::ALL.map(|state| state.to_string());
            let hint = crate::did_you_mean(text, names.iter().map(String::as_str));
            format!("the states are {}.{hint}", names.join(", "))
        })
    }
}

/// Which of an action's events has a payload, and that payload's salted digest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PayloadRef(pub u64, pub Digest);

/// A call that changes something, and all that has become of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub opened: Opened,
    /// How many events it has.
    pub version: u64,
    pub state: State,
    pub created: Time,
    /// When it entered its state.
    pub changed: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits: Option<Waits>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// The accounts of those approvers who have one, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub accounts: BTreeMap<String, Account>,
    /// Those approvers who were declared principals.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declared: Vec<String>,
    /// The process of its server ended while it waited.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub server_restarted: bool,
    /// The last person who decided anything about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_after: Option<Digest>,
    /// Its changes may be a person's, so it is undone only when it is named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_doubtful: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handed_over: Option<Time>,
    /// The state that a late answer showed to be wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overrode: Option<State>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<ActionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<ActionId>,
    /// Its repeat was made to take its undo back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redone_by_repeat: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub snapshot_dropped: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joined: Vec<String>,
    pub payloads: Vec<PayloadRef>,
    /// What turns its times into dates. It is the journal's, and not stored with the action.
    #[serde(skip)]
    pub periods: crate::Periods,
}

/// An event that cannot happen to an action in its state.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct IllegalEvent(String);

impl Action {
    /// The action that a first event makes.
    pub fn open(event: &Event, at: Time, payload: Option<Digest>) -> Result<Self, IllegalEvent> {
        let (opened, state, waits, attempt, reason) = match event {
            Event::Granted { opened, attempt } => (opened, Started, None, Some(attempt.clone()), None),
            Event::Proposed { opened, waits, reason } => (opened, Proposed, Some(waits.clone()), None, Some(*reason)),
            other => return Err(IllegalEvent(format!("an action cannot begin with {other:?}"))),
        };
        let asked = attempt.as_ref().is_some_and(|attempt| attempt.grantor == Grantor::Person);
        Ok(Self {
            decided_by: asked.then(|| opened.caller.clone()),
            opened: Opened::clone(opened),
            version: 1,
            state,
            created: at,
            changed: at,
            reason,
            waits,
            approvers: Vec::new(),
            accounts: BTreeMap::new(),
            declared: Vec::new(),
            server_restarted: false,
            started: attempt.is_some().then_some(at),
            attempt,
            files_after: None,
            is_doubtful: false,
            handed_over: None,
            overrode: None,
            successor: None,
            repeat: None,
            redone_by_repeat: false,
            snapshot_dropped: false,
            joined: Vec::new(),
            payloads: payload.map(|digest| PayloadRef(1, digest)).into_iter().collect(),
            periods: Default::default(),
        })
    }

    pub fn id(&self) -> &ActionId {
        &self.opened.id
    }

    /// Whether `event` can happen now. This is the whole state machine.
    pub fn accepts(&self, event: &Event) -> bool {
        match (self.state, event) {
            (Proposed, Event::Approved { by, .. }) => !self.approvers.contains(by),
            (Proposed | Approved, Event::ApprovalsVoided(names)) => names.iter().any(|it| self.approvers.contains(it)),
            (Proposed | Approved, Event::ApprovalsRaised(needed)) => {
                self.waits.as_ref().is_some_and(|waits| waits.approvals < *needed)
            }
            (Started, Event::InputAsked(_)) => self.opened.undoes.is_none() && !self.opened.binding.by_caller,
            (Proposed, Event::ServerRestarted) => self.opened.binding.server.is_some() && !self.server_restarted,
            (Approved, Event::Started(attempt)) => attempt.grantor == Grantor::Person,
            (Proposed | Approved, Event::Closed { state: Denied | Expired | Stale, .. } | Event::Superseded { .. }) => {
                true
            }
            (Unknown, Event::Resent { .. }) | (Unknown | Done, Event::Inquired { .. }) | (Approved, Event::Delayed) => {
                true
            }
            (Started, Event::Settled { state: Done, by: Settler::Silence, .. }) => self.needs_no_report(),
            (Started | Done | Failed | Unknown | Abandoned, Event::FilesNoted { .. }) => self.opened.binding.by_caller,
            (from, Event::Settled { state: to, by, .. }) => matches!(
                (from, by, to),
                (Started, Settler::Answer, Done | Failed | Unsent | Unknown)
                    | (Started, Settler::Silence, Unknown)
                    | (Started | Unknown | Unsent | Abandoned, Settler::LateAnswer, Done | Failed)
                    | (Unknown, Settler::LateAnswer, Unsent)
                    | (Unknown, Settler::Probe, Done | Unsent)
                    | (Unknown, Settler::Person(_), Done | Unsent | Abandoned)
            ),
            (Done | Failed | Abandoned, Event::Undone { .. }) => self.opened.undoes.is_none(),
            (Undone, Event::Redone { state: Done | Failed | Abandoned, .. }) => !self.redone_by_repeat,
            (Undone, Event::Redone { state: Undone, .. }) => !self.redone_by_repeat && self.repeat.is_some(),
            (state, Event::SnapshotDropped) => state.is_settled() && !self.snapshot_dropped,
            (Done | Failed, Event::HandedOver) => self.handed_over.is_none(),
            (_, Event::Joined { caller }) => !self.is_callers(caller) && !self.joined.contains(caller),
            (state, Event::Repeated { .. }) => state.is_settled() && self.repeat.is_none(),
            (_, Event::Charged(_)) => self.attempt.is_some(),
            (Failed, Event::Refunded) => self.spends().iter().any(|charge| charge.refundable),
            (state, Event::Pruned | Event::Erased { .. }) => state.is_settled() && !self.payloads.is_empty(),
            _ => false,
        }
    }

    /// Moves on by one event, or stays as it is.
    pub fn apply(&mut self, event: &Event, at: Time, payload: Option<Digest>) -> Result<(), IllegalEvent> {
        if !self.accepts(event) {
            return Err(IllegalEvent(format!("action {} is {}, and cannot take {event:?}", self.id(), self.state)));
        }
        self.version += 1;
        self.payloads.extend(payload.map(|digest| PayloadRef(self.version, digest)));
        match event {
            Event::Granted { .. } | Event::Proposed { .. } => {}
            Event::Approved { by, account, is_declared } => {
                self.declared.extend(is_declared.then(|| by.clone()));
                self.approvers.push(by.clone());
                self.accounts.extend(account.clone().map(|account| (by.clone(), account)));
                self.decided_by = Some(by.clone());
                if self.approvals_missing() == 0 {
                    self.enter(Approved, None, at);
                }
            }
            Event::ApprovalsRaised(needed) => {
                self.waits.iter_mut().for_each(|waits| waits.approvals = *needed);
                if self.state == Approved {
                    self.enter(Proposed, Some(Reason::ProposedByRule), at);
                }
            }
            Event::ApprovalsVoided(names) => {
                self.approvers.retain(|name| !names.contains(name));
                self.declared.retain(|name| !names.contains(name));
                self.accounts.retain(|name, _| !names.contains(name));
                self.decided_by = self.approvers.last().cloned();
                if self.state == Approved {
                    self.enter(Proposed, Some(Reason::ProposedByRule), at);
                }
            }
            Event::ServerRestarted => self.server_restarted = true,
            Event::Started(attempt) => {
                (self.started, self.attempt) = (Some(at), Some(attempt.clone()));
                self.enter(Started, None, at);
            }
            Event::InputAsked(waits) => {
                (self.started, self.attempt, self.waits) = (None, None, Some(waits.clone()));
                self.approvers.clear();
                self.accounts.clear();
                self.declared.clear();
                self.enter(Proposed, Some(Reason::InputRequired), at);
            }
            Event::Resent { owner, deadline } => {
                if let Some(attempt) = &mut self.attempt {
                    (attempt.owner, attempt.deadline) = (owner.clone(), attempt.deadline.max(*deadline));
                }
                self.enter(Started, None, at);
            }
            Event::Closed { state, reason, by } => {
                self.decided_by = by.clone().or(self.decided_by.take());
                self.enter(*state, Some(*reason), at);
            }
            Event::Superseded { successor, by } => {
                (self.successor, self.decided_by) = (Some(successor.clone()), Some(by.clone()));
                self.enter(Superseded, Some(Reason::Edited), at);
            }
            Event::Settled { state, reason, by, files } => {
                if let Settler::Person(person) = by {
                    self.decided_by = Some(person.clone());
                }
                self.overrode = Some(self.state).filter(|state| matches!(state, Unsent | Abandoned));
                self.files_after = files.or(self.files_after);
                self.enter(*state, *reason, at);
            }
            Event::Inquired { .. } | Event::Delayed => {}
            Event::FilesNoted { files, is_doubtful } => (self.files_after, self.is_doubtful) = (*files, *is_doubtful),
            Event::Undone { .. } => self.enter(Undone, None, at),
            Event::Redone { state: Undone, .. } => self.redone_by_repeat = true,
            Event::Redone { state, reason, .. } => self.enter(*state, *reason, at),
            Event::SnapshotDropped => self.snapshot_dropped = true,
            Event::HandedOver => self.handed_over = Some(at),
            Event::Joined { caller } => self.joined.push(caller.clone()),
            Event::Repeated { repeat } => self.repeat = Some(repeat.clone()),
            Event::Charged(charges) => self.attempt.iter_mut().for_each(|a| a.charges.extend_from_slice(charges)),
            Event::Refunded => self.attempt.iter_mut().for_each(|a| a.charges.retain(|charge| !charge.refundable)),
            Event::Pruned | Event::Erased { .. } => self.payloads.clear(),
        }
        Ok(())
    }

    fn enter(&mut self, state: State, reason: Option<Reason>, at: Time) {
        (self.state, self.reason, self.changed) = (state, reason, at);
    }

    /// Who has approved it.
    pub fn approvals(&self) -> Vec<Approver> {
        let approver = |name: &String| Approver {
            name: name.clone(),
            account: self.accounts.get(name).cloned(),
            is_declared: self.declared.contains(name),
        };
        self.approvers.iter().map(approver).collect()
    }

    pub fn approvals_missing(&self) -> usize {
        self.waits.as_ref().map_or(0, |waits| usize::from(waits.approvals).saturating_sub(self.approvers.len()))
    }

    /// Whether `caller` sent this call.
    pub fn is_callers(&self, caller: &str) -> bool {
        self.opened.caller == caller
    }

    /// How a message names it that `caller` reads, under these labels. Its id is its idempotency key, so no other
    /// caller is given that.
    pub fn name_for(&self, caller: &str, labels: Option<Digest>) -> String {
        match self.is_callers(caller) && self.opened.labels == labels {
            true => format!("action {}", self.id()),
            false => "another caller's action".into(),
        }
    }

    /// Whether it failed, and all that Pawl can look at is as it was. `states` are what its `before` read before and
    /// after it. A look that is missing shows nothing, and Pawl learns too late what a call did that its caller executes.
    pub fn was_declined(&self, states: Option<(&Json, &Json)>) -> bool {
        let binding = &self.opened.binding;
        let is_same = states.is_some_and(|(before, after)| before.canonical() == after.canonical());
        self.state == Failed
            && !binding.by_caller
            && self.files_after == binding.files
            && (binding.before.is_none() || is_same)
    }

    /// What it holds of the budgets. Only `unsent`, and [`Event::Refunded`], give anything back.
    pub fn spends(&self) -> &[Charge] {
        self.attempt.as_ref().filter(|_| self.state != Unsent).map_or(&[], |attempt| &attempt.charges)
    }

    /// Whether its caller executes it, and snapshots show all that Pawl promises of it.
    pub fn needs_no_report(&self) -> bool {
        self.opened.binding.by_caller && matches!(self.opened.tier, Tier::Read | Tier::Reversible)
    }

    /// What becomes of a started action whose caller does not say how it ended.
    pub fn unreported(&self) -> Event {
        let state = if self.needs_no_report() { Done } else { Unknown };
        Event::Settled { state, reason: Some(Reason::NotReported), by: Settler::Silence, files: None }
    }

    /// The event that is due, if any, once the process of its server has ended.
    pub fn server_ended(&self) -> Option<Event> {
        let event = match self.opened.binding.server?.must_last {
            true => Event::Closed { state: Stale, reason: Reason::ServerRestarted, by: None },
            false => Event::ServerRestarted,
        };
        self.accepts(&event).then_some(event)
    }

    /// The event that is due because time has passed, the epoch has risen, or the process running it has ended.
    pub fn lapse(&self, now: Time, epoch: u64, owner_alive: bool) -> Option<Event> {
        let closed = |state, reason| Some(Event::Closed { state, reason, by: None });
        let unknown =
            |reason| Some(Event::Settled { state: Unknown, reason: Some(reason), by: Settler::Silence, files: None });
        match (self.state, &self.waits, &self.attempt) {
            (Proposed | Approved, ..) if self.opened.epoch < epoch => closed(Stale, Reason::PolicyEpochRevoked),
            (Proposed | Approved, Some(waits), _) if now >= waits.expires => closed(Expired, Reason::NobodyAnswered),
            (Started, _, Some(attempt)) if self.opened.binding.by_caller => {
                (!owner_alive || now > attempt.deadline).then(|| self.unreported())
            }
            (Started, ..) if !owner_alive => unknown(Reason::ProcessDied),
            (Started, _, Some(attempt)) if now > attempt.deadline + OVERDUE_GRACE => unknown(Reason::TimedOut),
            _ => None,
        }
    }
}
