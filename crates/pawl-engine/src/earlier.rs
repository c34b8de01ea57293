//! Gate step 4: finds the earlier actions that a call may be the same as.

use std::sync::Arc;

use pawl_core::identity::{self, Match};
use pawl_core::limits::SAME_CONTENT_MAX;
use pawl_core::{Action, ActionId, Digest, Event, Reason, Refusal, Repeat, State};

use crate::Engine;
use crate::checked::Checked;
use crate::hand_over::Told;
use crate::journal::Transaction;
use crate::store::{ActionQuery, StoreError};

/// What identifies a call.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) content: Digest,
    pub(crate) key: Option<Digest>,
    pub(crate) repeat: Repeat,
    pub(crate) files: Option<Digest>,
    pub(crate) caller: String,
    told: Arc<Told>,
}

/// The earlier action that a call stands for.
#[derive(Clone)]
pub(crate) struct Earlier {
    pub(crate) id: ActionId,
    pub(crate) state: State,
    /// A person changed the call before it ran.
    pub(crate) edited: bool,
}

impl Identity {
    pub(crate) fn scopes(&self) -> Vec<Digest> {
        self.key.into_iter().chain([self.content]).collect()
    }
}

impl Transaction<'_> {
    /// The actions with the call's content or key, refreshed, newest first.
    pub(crate) fn earlier(&mut self, call: &Identity) -> Result<Vec<identity::Earlier>, StoreError> {
        let mut found = self.actions(&ActionQuery::Content(call.content), SAME_CONTENT_MAX)?;
        if found.len() == SAME_CONTENT_MAX {
            found.extend(self.actions(&ActionQuery::UnsettledContent(call.content), usize::MAX)?);
        }
        if let Some(key) = call.key {
            found.extend(self.actions(&ActionQuery::Key(key), usize::MAX)?);
        }
        found.sort_by(|a, b| (b.created, b.id()).cmp(&(a.created, a.id())));
        found.dedup_by(|a, b| a.id() == b.id());
        let mut earlier: Vec<identity::Earlier> = Vec::new();
        for action in found {
            let (content, key) = (action.opened.content, action.opened.key);
            let action = self.successor(action)?;
            let mut action = match earlier.iter().find(|newer| newer.action.id() == action.id()) {
                Some(newer) => newer.action.clone(),
                None => self.refresh(action)?,
            };
            call.told.mark(&mut action, self.now);
            earlier.push(identity::Earlier { content, key, action });
        }
        Ok(earlier)
    }

    /// The identity table.
    pub(crate) fn find(&mut self, call: &Identity, earlier: &[identity::Earlier]) -> Result<Match, StoreError> {
        let needs_latest = call.repeat == Repeat::AfterChange && !earlier.is_empty();
        let latest = if needs_latest {
            self.actions(&ActionQuery::StartedBy(&call.caller), SAME_CONTENT_MAX)?
        } else {
            Vec::new()
        };
        let call = identity::Call {
            content: call.content,
            key: call.key,
            repeat: call.repeat,
            repeat_window: self.terms.policy.repeat_window,
            now: self.now,
            latest_change: latest.iter().find(|action| action.state != State::Unsent).map(Action::id),
            files: call.files,
        };
        Ok(identity::find(&call, earlier))
    }

    /// Lets the caller follow an action that may be another's.
    pub(crate) fn join(&mut self, action: &Action, call: &Identity) -> Result<Earlier, StoreError> {
        if !action.is_callers(&call.caller) {
            let mut stored = self.action(action.id())?;
            self.apply(&mut stored, &Event::Joined { caller: call.caller.clone() }, None)?;
        }
        Ok(Earlier { id: action.id().clone(), state: action.state, edited: action.opened.content != call.content })
    }
}

impl Engine {
    pub(crate) fn identity(&self, call: &Checked, files: Option<Digest>) -> Identity {
        Identity {
            content: call.content(self.key()),
            key: call.key,
            repeat: call.tool.policy.repeat_for(call.tool.tier),
            files,
            caller: call.caller.name.clone(),
            told: self.0.told.clone(),
        }
    }

    /// The earlier action to answer with in place of `refusal`. The first sending of a call can be the very reason why
    /// its resend is refused, as when it deleted what `before` reads; "refused" would then say that nothing happened.
    pub(crate) async fn stands_in(&self, call: &Checked, refusal: &Refusal) -> Result<Option<Earlier>, StoreError> {
        let identity = self.identity(call, None);
        let own_doing = refusal.reason != Reason::Busy && call.tool.policy.before.is_some();
        let look = move |journal: &mut Transaction<'_>| {
            let earlier = journal.earlier(&identity)?;
            let at = match journal.find(&identity, &earlier)? {
                Match::Held(at) | Match::Join(at) | Match::Replay(at) => Some(at),
                Match::Recent(at) if own_doing => Some(at),
                _ => None,
            };
            let action = at.map(|at| &earlier[at].action).filter(|action| action.state.may_have_had_effect());
            action.map(|action| journal.join(action, &identity)).transpose()
        };
        self.journal().write(Vec::new(), look).await
    }
}
