//! Gate step 4: finds the earlier actions that a call may be the same as.

use std::collections::BTreeMap;
use std::sync::Arc;

use pawl_core::identity::{self, Match};
use pawl_core::limits::SAME_CONTENT_MAX;
use pawl_core::{Action, ActionId, Digest, Reason, Refusal, Repeat, Scope, State, Tier, Time, gate};

use super::check::{Checked, key_of};
use super::hand_overs::PendingHandOvers;
use super::{Call, Gate};
use crate::journal::Transaction;
use crate::store::{ActionQuery, StoreError};

/// What identifies a call.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) content: Digest,
    pub(crate) key: Option<Digest>,
    step_of: Option<String>,
    repeat: Repeat,
    files: Option<Digest>,
    pub(crate) caller: String,
    pub(crate) labels: Option<Digest>,
    recipient: Recipient,
    hand_overs: Arc<PendingHandOvers>,
}

/// Where a call would go.
#[derive(Clone)]
enum Recipient {
    Known {
        address: Digest,
        bindings: [Digest; 2],
    },
    /// Its tool cannot be listed now. These are the addresses of all the sources that could offer it.
    OneOf(Vec<Digest>),
}

/// The earlier action that a call stands for.
#[derive(Clone)]
pub(crate) struct Earlier {
    pub(crate) id: ActionId,
    pub(crate) state: State,
    pub(crate) tier: Tier,
    /// A person changed the call before it ran.
    pub(crate) edited: bool,
    /// The caller has had its outcome, and would take it for a new one if it came again.
    pub(crate) was_handed_over: bool,
}

impl Earlier {
    pub(crate) fn of(action: &Action, call: &Identity) -> Self {
        let (opened, was_handed_over) = (&action.opened, call.key.is_none() && action.handed_over.is_some());
        let edited = opened.content != call.content;
        Self { id: opened.id.clone(), state: action.state, tier: opened.tier, edited, was_handed_over }
    }
}

impl Identity {
    pub(crate) fn scopes(&self) -> Vec<Digest> {
        self.key.into_iter().chain([self.content]).collect()
    }

    /// Whether `action` was for another address. Format 1 recorded none, so only unchanged settings vouch for those.
    pub(crate) fn has_moved_since(&self, action: &Action) -> bool {
        match (&self.recipient, action.opened.address) {
            (Recipient::Known { address, .. }, Some(then)) => *address != then,
            (Recipient::Known { bindings, .. }, None) => !bindings.contains(&action.opened.binding.tool),
            (Recipient::OneOf(addresses), then) => then.is_some_and(|then| !addresses.contains(&then)),
        }
    }

    /// Counts a hand-over that this process has made and not yet recorded.
    pub(crate) fn mark_handed_over(&self, action: &mut Action, now: Time) {
        self.hand_overs.mark(action, now);
    }
}

/// The actions with the call's content or key, newest first.
fn alike_actions(journal: &mut Transaction<'_>, call: &Identity) -> Result<Vec<Action>, StoreError> {
    let mut found = journal.actions(&ActionQuery::Content(call.content), SAME_CONTENT_MAX)?;
    if found.len() == SAME_CONTENT_MAX {
        found.extend(journal.actions(&ActionQuery::UnsettledContent(call.content), usize::MAX)?);
    }
    if let Some(key) = call.key {
        found.extend(journal.actions(&ActionQuery::Key(key), usize::MAX)?);
    }
    found.sort_by(|a, b| (b.created, b.id()).cmp(&(a.created, a.id())));
    found.dedup_by(|a, b| a.id() == b.id());
    Ok(found)
}

/// The same, refreshed, with what the identity table needs to know of each.
pub(crate) fn earlier_actions(
    journal: &mut Transaction<'_>,
    call: &Identity,
) -> Result<Vec<identity::Earlier>, StoreError> {
    let (mut earlier, mut last_changes) = (Vec::<identity::Earlier>::new(), BTreeMap::new());
    for action in alike_actions(journal, call)? {
        let (content, key) = (action.opened.content, action.opened.key);
        let action = journal.successor(action)?;
        let mut action = match earlier.iter().find(|newer| newer.action.id() == action.id()) {
            Some(newer) => newer.action.clone(),
            None => journal.refresh(action)?,
        };
        if !identity::bears_on_same_call(&action) {
            continue;
        }
        call.mark_handed_over(&mut action, journal.now);
        let caller = (action.opened.caller.clone(), action.opened.labels);
        let was_proposed = action.waits.is_some() && action.files_after.is_some();
        let matters =
            call.key.is_none() && (was_proposed || (call.repeat != Repeat::Always && action.handed_over.is_some()));
        if matters && !last_changes.contains_key(&caller) {
            last_changes.insert(caller.clone(), last_change(journal, &caller.0, caller.1)?);
        }
        let changed_since = last_changes.get(&caller).is_some_and(|last| *last > action.started);
        let (own, moved) =
            (action.is_callers(&call.caller) && action.opened.labels == call.labels, call.has_moved_since(&action));
        earlier.push(identity::Earlier { content, key, action, own, moved, changed_since });
    }
    // The windows are measured from these two, and must not close because the clock once jumped.
    for identity::Earlier { action, .. } in &mut earlier {
        action.changed = journal.clock.latest(action.changed);
        action.handed_over = action.handed_over.map(|at| journal.clock.latest(at));
    }
    Ok(earlier)
}

/// When `caller` last started something with these labels that may have changed anything.
fn last_change(
    journal: &mut Transaction<'_>,
    caller: &str,
    labels: Option<Digest>,
) -> Result<Option<Time>, StoreError> {
    let latest = journal.actions(&ActionQuery::StartedBy(caller), SAME_CONTENT_MAX)?;
    let changes = |action: &&Action| action.state != State::Unsent && action.opened.tier != Tier::Read;
    Ok(latest.iter().filter(|action| action.opened.labels == labels).find(changes).and_then(|action| action.started))
}

/// The identity table.
pub(crate) fn match_earlier(journal: &Transaction<'_>, call: &Identity, earlier: &[identity::Earlier]) -> Match {
    let call = identity::Call {
        content: call.content,
        key: call.key,
        step_of: call.step_of.as_deref(),
        repeat: call.repeat,
        repeat_window: journal.settings.policy.repeat_window,
        now: journal.now,
        files: call.files,
    };
    identity::find(&call, earlier)
}

impl Gate {
    pub(crate) fn identity(&self, call: &Checked, files: Option<Digest>) -> Identity {
        Identity {
            content: call.content(self.journal.key()),
            key: call.key,
            step_of: call.step.then(|| call.run.clone()),
            repeat: call.tool.policy.repeat_for(call.tool.tier),
            files,
            caller: call.caller.name.clone(),
            labels: call.caller.labels.digest(self.journal.key()),
            recipient: Recipient::Known {
                address: call.tool.address,
                bindings: call.tool.bindings(&self.journal.settings),
            },
            hand_overs: self.hand_overs.clone(),
        }
    }

    /// The earlier action to answer with in place of `refusal`. The first sending of a call can be the very reason why
    /// its resend is refused, as when it deleted what `before` reads; "refused" would then say that nothing happened.
    pub(crate) async fn recorded_answer(
        &self,
        call: &Checked,
        refusal: &Refusal,
    ) -> Result<Option<Earlier>, StoreError> {
        let own_doing = refusal.reason != Reason::Busy && call.tool.policy.has_before();
        self.recorded(self.identity(call, None), refusal, own_doing).await
    }

    /// The same for a call that was refused for its tool or its arguments. Its server may be down, or its pin or its
    /// schema may have changed, since it was first sent, so this needs nothing of the tool but the policy's word.
    pub(crate) async fn recorded_answer_unchecked(&self, call: &Call, refusal: &Refusal) -> Option<Earlier> {
        let (policy, caller) = (self.journal.policy(), call.caller.name.clone());
        let args = gate::parse_arguments(policy, &call.args).ok()?;
        let run = call.run.as_ref().unwrap_or(&call.caller.connection);
        let scope = Scope::of_call(&args, &caller, &policy.vars).in_run(run, &call.caller.labels);
        let tool = policy.settings_for(&call.tool, &scope);
        let key = key_of(&tool, &args, &scope).ok()?.or(call.key.as_deref().map(Into::into));
        let identity = Identity {
            content: identity::content_for(self.journal.key(), &call.tool, &args, &tool),
            key: key.map(|key| identity::key(self.journal.key(), &call.tool, &key)),
            step_of: None,
            repeat: Repeat::Always,
            files: None,
            caller,
            labels: call.caller.labels.digest(self.journal.key()),
            recipient: Recipient::OneOf(self.catalog.addresses_for(&call.tool)),
            hand_overs: self.hand_overs.clone(),
        };
        // Most refusals are of calls that were never made before, and need no write.
        let sought = identity.clone();
        self.journal.read(move |journal| alike_actions(journal, &sought)).await.ok()?.first()?;
        self.recorded(identity, refusal, false).await.ok()?
    }

    async fn recorded(&self, call: Identity, refusal: &Refusal, recent: bool) -> Result<Option<Earlier>, StoreError> {
        // A proposal outlives an outage, so its caller must not be told that it was refused.
        let outage = matches!(refusal.reason, Reason::ToolUnavailable | Reason::UnknownTool | Reason::BeforeFailed);
        let look = move |journal: &mut Transaction<'_>| {
            let earlier = earlier_actions(journal, &call)?;
            let action = match match_earlier(journal, &call, &earlier) {
                Match::Held(at) | Match::Join(at) | Match::Replay(at) => &earlier[at].action,
                Match::Recent(at) if recent => &earlier[at].action,
                _ => return Ok(None),
            };
            Ok((outage || action.state.may_have_had_effect()).then(|| Earlier::of(action, &call)))
        };
        self.journal.write(Vec::new(), look).await
    }
}
