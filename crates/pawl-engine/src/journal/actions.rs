//! Reads actions, and moves them on by events, keeping all that is derived in step.

use std::borrow::Cow;

use pawl_core::limits::{EDITS_IN_A_ROW_MAX, ROWS_PER_PAGE};
use pawl_core::{Action, ActionId, Event, IllegalEvent, Owner, Reason, Settler, State};

use super::payload::{Payload, Reveal};
use super::{Transaction, decode, encode};
use crate::keyring::Keyring;
use crate::report::Details;
use crate::store::{ActionQuery, ActionRow, EventQuery, Listing, StoreError};

/// An action before an event.
struct Earlier {
    state: State,
    spent: Vec<pawl_core::Charge>,
    started: Option<pawl_core::Time>,
}

/// It begins with the time, so that the events of recent actions lie together.
pub(crate) fn subject_of(action: &Action) -> String {
    format!("action/{:014x}/{}", action.created.0, action.id())
}

pub(crate) fn row_of(keys: &Keyring, action: &Action) -> Result<ActionRow, StoreError> {
    let (opened, number, mut stored) = (&action.opened, keys.number_at(action.created), Cow::Borrowed(action));
    if number > 0 {
        keys.toggle_digests(&mut stored.to_mut().opened, action.created);
    }
    let body = encode(&stored)?;
    Ok(ActionRow {
        id: opened.id.clone(),
        created: action.created,
        started: action.started,
        state: action.state,
        run: opened.run.clone(),
        caller: opened.caller.clone(),
        content: keys.index(number, opened.content),
        key: opened.key.map(|key| keys.index(number, key)),
        mac: keys.current().digest("action", &[body.as_bytes()]),
        body,
    })
}

fn illegal(error: IllegalEvent) -> StoreError {
    StoreError::Damaged(error.to_string())
}

impl Transaction<'_> {
    /// Actions as they are stored, each authenticated, so that an edited row grants nothing.
    pub(crate) fn actions(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<Action>, StoreError> {
        let (keys, rows) = (&self.settings.keys, self.rows(query, limit)?);
        let authentic = |row: ActionRow| {
            let signed = keys.current().digest("action", &[row.body.as_bytes()]) == row.mac;
            let action = signed.then(|| decode::<Action>(&row.body, "an action")).transpose()?;
            action
                .filter(|action| (action.id(), action.created, action.state) == (&row.id, row.created, row.state))
                .map(|mut action| {
                    keys.toggle_digests(&mut action.opened, action.created);
                    Action { periods: self.clock.periods.clone(), ..action }
                })
                .ok_or_else(|| StoreError::Damaged(format!("the row of action {} is not one that Pawl wrote", row.id)))
        };
        rows.into_iter().map(authentic).collect()
    }

    /// A content or a key is sought as each of the journal's keys has filed it.
    fn rows(&mut self, query: &ActionQuery<'_>, limit: usize) -> Result<Vec<ActionRow>, StoreError> {
        let (digest, by): (_, fn(_) -> ActionQuery<'static>) = match *query {
            ActionQuery::Content(digest) => (digest, ActionQuery::Content),
            ActionQuery::UnsettledContent(digest) => (digest, ActionQuery::UnsettledContent),
            ActionQuery::Key(digest) => (digest, ActionQuery::Key),
            _ => return self.tables.actions(query, limit),
        };
        let mut rows = Vec::new();
        for index in self.settings.keys.indexes(digest) {
            if rows.len() < limit {
                rows.extend(self.tables.actions(&by(index), limit - rows.len())?);
            }
        }
        Ok(rows)
    }

    /// An action that is known to exist.
    pub(crate) fn action(&mut self, id: &ActionId) -> Result<Action, StoreError> {
        let missing = || StoreError::Damaged(format!("action {id} is missing"));
        self.actions(&ActionQuery::Id(id), 1)?.pop().ok_or_else(missing)
    }

    /// Why it was proposed, which it forgets once it is approved. `None` if it never was.
    pub(crate) fn proposed_for(&mut self, action: &Action) -> Result<Option<Reason>, StoreError> {
        let first = self.tables.events(&EventQuery::Of(&subject_of(action)), 1)?.pop();
        let first = first.map(|row| decode::<Event>(&row.body, "an event")).transpose()?;
        Ok(if let Some(Event::Proposed { reason, .. }) = first { Some(reason) } else { None })
    }

    /// Visits every listed action, newest first.
    pub(crate) fn each_action(
        &mut self,
        listing: Listing,
        mut visit: impl FnMut(&mut Self, Action) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.walk(listing, |this, action| visit(this, action).map(|()| true))
    }

    /// Visits the listed actions, newest first, for as long as `visit` asks for more.
    pub(crate) fn walk(
        &mut self,
        mut listing: Listing,
        mut visit: impl FnMut(&mut Self, Action) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        loop {
            let page = self.actions(&ActionQuery::Listed(&listing), ROWS_PER_PAGE)?;
            listing.before = page.get(ROWS_PER_PAGE - 1).map(|last| (last.created, last.id().clone()));
            for action in page {
                if !visit(self, action)? {
                    return Ok(());
                }
            }
            if listing.before.is_none() {
                return Ok(());
            }
        }
    }

    /// The event that time, the epoch or a process's death has made due.
    pub(crate) fn lapse(&mut self, action: &Action) -> Result<Option<Event>, StoreError> {
        if !action.state.is_pending() {
            return Ok(None);
        }
        let alive = match action.attempt.as_ref().filter(|_| action.state == State::Started) {
            Some(attempt) => attempt.owner == Owner::NONE || self.tables.is_alive(&attempt.owner)?,
            None => true,
        };
        let now = if action.state.is_waiting() { self.clock.at_most_since(action.created) } else { self.now };
        if let Some(lapse) = action.lapse(now, self.epoch()?, alive) {
            return Ok(Some(lapse));
        }
        let Some((ended, waits)) = action.server_ended().zip(action.waits.as_ref()) else { return Ok(None) };
        Ok((!self.tables.is_alive(&waits.proposer)?).then_some(ended))
    }

    /// Records what has lapsed. Only a writer may: a reader's view may be older than the outcome of a process that has
    /// since ended.
    pub(crate) fn refresh(&mut self, mut action: Action) -> Result<Action, StoreError> {
        if let Some(event) = self.lapse(&action)? {
            self.apply(&mut action, &event, None)?;
        }
        Ok(action)
    }

    /// An action, refreshed.
    pub(crate) fn current(&mut self, id: &ActionId) -> Result<Action, StoreError> {
        let action = self.action(id)?;
        self.refresh(action)
    }

    /// The action itself or, if it was edited, what it became.
    pub(crate) fn successor(&mut self, mut action: Action) -> Result<Action, StoreError> {
        for _ in 0..EDITS_IN_A_ROW_MAX {
            let Some(successor) = &action.successor else { break };
            action = self.action(successor)?;
        }
        Ok(action)
    }

    /// Records a new action.
    pub(crate) fn open(&mut self, event: &Event, payload: &Payload) -> Result<Action, StoreError> {
        let subject = subject_of(&Action::open(event, self.now, None).map_err(illegal)?);
        let mut stored = Cow::Borrowed(event);
        if self.settings.keys.rotations() > 0
            && let Event::Granted { opened, .. } | Event::Proposed { opened, .. } = stored.to_mut()
        {
            self.settings.keys.toggle_digests(opened, self.now);
        }
        let digest = self.append(&subject, 1, &stored, Some(&payload.text))?;
        let mut action = Action::open(event, self.now, digest).map_err(illegal)?;
        action.periods.clone_from(&self.clock.periods);
        self.index_snapshot(&action, &payload.saved)?;
        self.derive(None, &action)?;
        if let Some(id) = &action.opened.repeats {
            let mut repeated = self.action(id)?;
            self.apply(&mut repeated, &Event::Repeated { repeat: action.id().clone() }, None)?;
        }
        Ok(action)
    }

    pub(crate) fn apply(
        &mut self,
        action: &mut Action,
        event: &Event,
        payload: Option<&Payload>,
    ) -> Result<(), StoreError> {
        let earlier = Earlier { state: action.state, spent: action.spends().to_vec(), started: action.started };
        let text = payload.map(|payload| payload.text.as_str());
        let irreplaceable = self.irreplaceable;
        let digest = self.append(&subject_of(action), action.version + 1, event, text)?;
        // A journal that loses only this holds the call as unknown, or answers it once more.
        if matches!(event, Event::Settled { by: Settler::Answer | Settler::Silence, .. } | Event::HandedOver) {
            self.irreplaceable = irreplaceable;
        }
        action.apply(event, self.now, digest).map_err(illegal)?;
        action.periods.clone_from(&self.clock.periods);
        self.index_snapshot(action, payload.map_or(&[], |payload| &payload.saved))?;
        if earlier.state == action.state && matches!(event, Event::Approved { .. } | Event::ApprovalsVoided(_)) {
            self.enqueue_update(action)?;
        }
        self.derive(Some(earlier), action)
    }

    fn derive(&mut self, earlier: Option<Earlier>, action: &Action) -> Result<(), StoreError> {
        self.tables.put_action(row_of(&self.settings.keys, action)?, earlier.is_none())?;
        let (state, spent, started) =
            earlier.map_or_else(Default::default, |it| (Some(it.state), it.spent, it.started));
        self.update_accounts(action, &spent, started)?;
        if state == Some(action.state) {
            return Ok(());
        }
        self.announce_state(state, action);
        self.wake_units(state, action)?;
        // An edit that needs only its editor is approved in this very transaction, and asks nobody.
        let asks_nobody = state.is_none() && action.opened.edits.is_some() && action.approvals_missing() == 1;
        if self.settings.notify_on.contains(&action.state) && !asks_nobody {
            self.enqueue_notice(action, false)?;
        } else {
            self.enqueue_update(action)?;
        }
        self.follow_step(action)
    }

    /// Applies an event, with words that explain it, if the action accepts it. Says whether it did.
    pub(crate) fn try_apply(
        &mut self,
        action: &mut Action,
        event: &Event,
        words: Option<Details>,
    ) -> Result<bool, StoreError> {
        if !action.accepts(event) {
            return Ok(false);
        }
        let mut payload = None;
        if let Some(words) = words {
            let settings = self.settings;
            let args = self.details(action, Reveal::Whole)?.args.map(|args| args.to_json()).unwrap_or_default();
            let masker = settings.masker_of(&action.opened, &args);
            payload = Some(Payload::new(words, &settings.key, &masker, &action.id().0)?);
        }
        self.apply(action, event, payload.as_ref()).map(|()| true)
    }
}
