//! Records what came of a round, and wakes the units that wait for an action.

use std::time::Duration;

use pawl_core::{Action, ActionId, Digest, Key, Reason, Refusal, State};

use super::limits::{OUTCOME_LOOK_INTERVAL, PROPOSAL_LOOK_INTERVAL, UNKNOWN_LOOK_INTERVAL};
use super::message::{Event, binds};
use super::{AWAITED, Holding, Inbox, Message, READY, Unit, WAITING, end_of};
use crate::journal::Transaction;
use crate::store::StoreError;
use crate::{Engine, Error, kill_point};

/// What becomes of a message after a round.
#[derive(Clone, Debug)]
pub enum Fate {
    /// It leaves the inbox. Unless the holder `yields`, it keeps the lease for the next message.
    Handled { yields: bool },
    /// It stays first until one of its run's open actions moves.
    Waits,
    /// It stays first, and is tried again.
    Fails(Failure),
    /// It leaves the inbox, and is kept for a person.
    SetAside,
}

/// How a failed round is tried again.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub pause: Duration,
    /// The run has recorded what made it fail, so it would only fail again. If it has done nothing, a new one begins.
    pub is_recorded: bool,
}

fn awaited_scope(key: &Key, id: &ActionId) -> Digest {
    key.digest("awaited", &[id.0.as_bytes()])
}

impl Engine {
    /// Ends a round, whose run has `actions`. It gives the next message if the lease is kept, and is refused as
    /// `lease_lost` if the lease was not held. The holder sets the message's `reason` and `why`.
    pub async fn end_round(
        &self,
        holding: &Holding,
        fate: Fate,
        actions: Vec<(ActionId, State)>,
    ) -> Result<Option<Message>, Error> {
        let Holding { fence, mut message } = holding.clone();
        message.acted |= actions.iter().any(|(_, state)| binds(*state));
        let waits = matches!(fate, Fate::Waits);
        let open: Vec<_> = actions.into_iter().filter(|(_, state)| waits && !state.is_settled()).collect();
        let awaited = open.iter().map(|(id, _)| awaited_scope(self.key(), id));
        let scopes = awaited.chain([message.unit.scope(self.key())]).collect();
        let end = move |journal: &mut Transaction<'_>| {
            if !journal.holds(&fence)? {
                return Ok(Err(Refusal::from(Reason::LeaseLost)));
            } else if !matches!(fate, Fate::Handled { .. })
                && let Err(refusal) = journal.check_epoch()?
            {
                return journal.let_go(&message.unit, journal.now).map(|()| Err(refusal));
            }
            journal.end_round(message.clone(), &fate, &open).map(Ok)
        };
        kill_point("round_ended");
        Ok(self.journal().write(scopes, end).await??)
    }
}

impl Transaction<'_> {
    fn end_round(
        &mut self,
        mut message: Message,
        fate: &Fate,
        open: &[(ActionId, State)],
    ) -> Result<Option<Message>, StoreError> {
        let (unit, run) = (message.unit.clone(), message.run());
        match fate {
            Fate::Handled { yields } => {
                self.take_out(&mut message, &Event::Handled { run })?;
                if !yields && let Some(next) = self.first_message(&unit)? {
                    return Ok(Some(next));
                }
                self.let_go(&unit, self.now)?;
            }
            Fate::Waits => {
                message.migrates = false;
                self.put_message(&message)?;
                self.wait(&unit, open)?;
            }
            Fate::Fails(Failure { pause, is_recorded }) => {
                message.failures += 1;
                if *is_recorded && !self.has_acted(&message)? {
                    message.leave_run();
                }
                self.put_message(&message)?;
                self.let_go(&unit, self.now + *pause)?;
            }
            Fate::SetAside => {
                message.failures += 1;
                self.set_aside(&mut message)?;
                self.let_go(&unit, self.now)?;
            }
        }
        Ok(None)
    }

    /// Lets go of a unit until one of the `open` actions leaves the state in which its round saw it.
    fn wait(&mut self, unit: &Unit, open: &[(ActionId, State)]) -> Result<(), StoreError> {
        if open.is_empty() {
            return self.let_go(unit, self.now);
        }
        let mut look_at = self.now + PROPOSAL_LOOK_INTERVAL;
        for (id, seen) in open {
            let action = self.action(id)?;
            look_at = look_at.min(match action.state {
                state if state != *seen => return self.let_go(unit, self.now),
                State::Proposed => action.waits.map_or(look_at, |waits| waits.expires),
                State::Unknown => self.now + UNKNOWN_LOOK_INTERVAL,
                _ => return self.let_go(unit, self.now + OUTCOME_LOOK_INTERVAL),
            });
        }
        for (id, _) in open {
            self.tables.put_item(&format!("{AWAITED}{id}/{unit}"), Some(""))?;
        }
        self.drop_lease(unit)?;
        let awaited = open.iter().map(|(id, _)| id.clone()).collect();
        let inbox = Inbox { awaited, ..self.inbox(unit)?.unwrap_or_default() };
        self.line_up(unit, inbox, WAITING, look_at)
    }

    /// Makes the units that wait for an action ready, as it leaves the state `earlier`. It locks no unit, so that a
    /// decision never waits for a worker.
    pub(crate) fn wake_units(&mut self, earlier: Option<State>, action: &Action) -> Result<(), StoreError> {
        if !matches!(earlier, Some(State::Proposed | State::Unknown)) {
            return Ok(());
        }
        self.tables.lock(awaited_scope(&self.terms.key, action.id()))?;
        let folder = format!("{AWAITED}{}/", action.id());
        self.each_item(&folder, &end_of(&folder), |journal, key, _| {
            journal.tables.put_item(&Unit::parse(&key[folder.len()..]).entry(READY, journal.now), Some(""))
        })
    }
}
