//! An action's payloads: all that it holds of arguments, results and people's words.

use pawl_core::{Action, Json, Labels, Needs, Opened, Policy, Quorum, Raw, Scope, Time, ToolPolicy, claim, gate};
use serde::{Deserialize, Serialize};

use crate::snapshot::{Change, Manifest, Snapshot};
use crate::tools::{Check, PlannedCall, StateRead};

macro_rules! details {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $kind:ty,)*) => {
        /// One payload, or all of an action's laid over one another. It is empty once they are pruned.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub struct Details {
            $($(#[$doc])* #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
            $visibility $name: Option<$kind>,)*
        }

        impl Details {
            pub(crate) fn merge(&mut self, newer: Self) {
                // The words for one state do not explain the next.
                self.why = self.why.take().filter(|_| newer.inquiry.is_some());
                // A question is open until it is answered, and an answer holds until the next question.
                self.slots = self.slots.take().filter(|_| newer.answers.is_none());
                self.answers = self.answers.take().filter(|_| newer.slots.is_none());
                $(self.$name = newer.$name.or(self.$name.take());)*
            }
        }
    };
}

details! {
    pub args: Raw,
    /// What the calling program said of it: an object of strings.
    pub labels: Raw,
    /// What the clock read when its caller made it, if its rules asked or it is an edit.
    pub(crate) called_at: Time,
    /// The question for a person.
    pub ask: String,
    /// Why it was proposed.
    pub waits: String,
    /// Why it is in its state, if there is more to say than its reason.
    pub why: String,
    /// What `enforce` would have said, under `observe`.
    pub observed: String,
    /// The rule that let it run, made it wait or, under `observe`, would have stopped it.
    pub rule: String,
    /// Whom the rules asked for when it was proposed, if they said.
    pub quorums: Vec<Quorum>,
    /// An approver's reason.
    pub note: String,
    /// Why it has not run, while it is approved.
    pub delay: String,
    /// The last [`Inquiry`](crate::Inquiry).
    pub inquiry: Raw,
    /// The arguments that a person must fill, each with its schema.
    pub slots: Raw,
    /// What its source needs to go on, if its slots are for input that the tool asked for.
    pub(crate) input_state: Raw,
    /// What a person filled those slots with.
    pub answers: Raw,
    /// The value of its `before` read.
    pub before: Raw,
    /// The change to its file, as a unified diff.
    pub diff: String,
    /// The tool's result.
    pub result: Raw,
    /// The JSON-RPC error that came in place of a result.
    pub error: Raw,
    /// Its `before` read, and what that gave after the action.
    pub(crate) check: Check,
    pub(crate) after: Raw,
    /// Equal for actions whose `before` values can be compared.
    pub(crate) view: pawl_core::Digest,
    pub(crate) undo: Vec<PlannedCall>,
    /// Why there is no `undo`, for a tool that declares one.
    pub(crate) no_undo: String,
    /// What it was seen to do that its snapshot cannot take back.
    pub(crate) beyond_undo: String,
    /// What it may have done unseen.
    pub(crate) not_covered: String,
    /// Whom it was sent to, and so where its undo belongs.
    pub(crate) recipient: pawl_core::Digest,
    /// It is a step of an undo that was forced.
    pub(crate) forced: bool,
    /// It is a step that was forced over a conflict.
    pub(crate) overwrote: bool,
    pub(crate) snapshot: Snapshot,
    /// Its files as it left them. Format 1 has `files_after` instead.
    pub(crate) snapshot_after: Snapshot,
    pub(crate) files_after: Manifest,
    /// The whole payload, encrypted, if it holds a secret. The fields beside it are then masked.
    pub(crate) sealed: String,
    /// What is encrypted holds an undo or a snapshot.
    pub(crate) sealed_undo: bool,
}

/// A field that is there is `Some`, even if it is `null`.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Details {
    pub(crate) fn labels(&self) -> Labels {
        Labels::recorded(self.labels.as_ref())
    }

    pub(crate) fn called_at(&self, action: &Action) -> Time {
        self.called_at.unwrap_or_else(|| action.periods.wall(action.created))
    }

    /// What rules and budgets can name when they judge the action at this reading of the clock.
    pub(crate) fn scope_at<'a>(&self, action: &Action, policy: &'a Policy, now: impl Into<Option<Time>>) -> Scope<'a> {
        self.scope(&action.opened, policy).at(now.into(), Some(self.called_at(action)))
    }

    /// The same, as they saw it when it was called.
    pub(crate) fn scope_when_called<'a>(&self, action: &Action, policy: &'a Policy) -> Scope<'a> {
        self.scope_at(action, policy, self.called_at(action))
    }

    /// The same, as budgets saw it when it started.
    pub(crate) fn scope_when_started<'a>(&self, action: &Action, policy: &'a Policy) -> Scope<'a> {
        match action.started.filter(|_| action.waits.is_some()) {
            Some(started) => self.scope_at(action, policy, action.periods.wall(started)),
            None => self.scope_when_called(action, policy),
        }
    }

    /// See [`Action::was_declined`].
    pub(crate) fn was_declined(&self, action: &Action) -> bool {
        let [before, after] = [&self.before, &self.after].map(|raw| raw.as_ref().map(Raw::to_json));
        action.was_declined(before.as_ref().zip(after.as_ref()))
    }

    /// Whether `now`, which is of another call, has a named read that this one has too, and got another value by it.
    pub(crate) fn has_moved(&self, now: &Self) -> bool {
        let (Some(then), Some(check)) = (&self.check, &now.check) else { return false };
        let [old, new] = [&self.before, &now.before].map(|raw| raw.as_ref().map(Raw::to_json).unwrap_or_default());
        let differs = |name| old.get(name).map(Json::canonical) != new.get(name).map(Json::canonical);
        check.named.iter().any(|read| then.named.contains(read) && differs(&read.name))
    }

    /// What expressions about the action can name, but for the time.
    pub(crate) fn scope<'a>(&self, opened: &Opened, policy: &'a Policy) -> Scope<'a> {
        let [args, before] = [&self.args, &self.before].map(|raw| raw.as_ref().map(Raw::to_json));
        let scope = Scope::of_call(None, &opened.caller, &policy.vars).with_action(&opened.id);
        let scope = scope.by_caller(opened.binding.by_caller);
        scope.in_run(&opened.run, &self.labels()).with_owned("args", args).with_owned("before", before)
    }

    /// What `policy` makes of the action, which never needs less than it did when it was proposed.
    pub(crate) fn review(&self, action: &Action, policy: &Policy, now: impl Into<Option<Time>>) -> claim::Review {
        let mut review = claim::review(policy, &action.opened, &self.scope_at(action, policy, now));
        let approvals = action.waits.as_ref().map_or(1, |waits| waits.approvals);
        review.needs = review.needs.and(approvals, self.quorums.as_deref().unwrap_or_default());
        review
    }

    /// Whom a proposal needs before it is edited. A rule that waits for an open slot is left to the edit.
    pub(crate) fn needs_before_edit(&self, action: &Action, policy: &Policy, now: Time) -> Needs {
        let slots = self.slots.as_ref().map(Raw::to_json).unwrap_or_default();
        let open = Vec::from_iter(slots.members().iter().map(|(name, _)| name.clone()));
        let (rules, scope) = (policy.rules_for(&action.opened.tool), self.scope_at(action, policy, now));
        let quorums = gate::quorums(policy, &gate::rules_before_slots(&rules, &open, &scope), &scope);
        let approvals = quorums.iter().map(|quorum| quorum.approvals).max().unwrap_or(1);
        Needs { approvals, quorums }.and(1, self.quorums.as_deref().unwrap_or_default())
    }

    /// Its tool's settings, as the case that it matches has them.
    pub(crate) fn settings(&self, opened: &Opened, policy: &Policy) -> std::sync::Arc<ToolPolicy> {
        policy.settings_for(&opened.tool, &self.scope(opened, policy))
    }

    /// How its target is read again.
    pub(crate) fn state_read(&self, tool: Option<&ToolPolicy>) -> Option<StateRead> {
        let keep = tool.and_then(|tool| tool.keep.clone());
        let named = tool.into_iter().flat_map(|tool| &tool.named_before);
        let keeps = named.filter_map(|read| Some((read.name.clone(), read.keep.clone()?))).collect();
        Some(StateRead { check: self.check.clone()?, keep, keeps, args: self.args.clone()? })
    }

    /// What it did to its files.
    pub(crate) fn change(&self) -> Option<Change> {
        let (after, format_1_after) = (self.snapshot_after.clone(), self.files_after.clone());
        Some(Change { before: self.snapshot.clone()?, after, format_1_after })
    }

    /// The paths that its snapshot covers.
    pub(crate) fn roots(&self) -> Option<&[String]> {
        self.snapshot.as_ref().map(|snapshot| &*snapshot.roots)
    }

    /// Only words.
    pub(crate) fn saying(why: impl Into<Option<String>>) -> Self {
        Self { why: why.into(), ..Self::default() }
    }

    /// An approver's reason, unless it is blank.
    pub(crate) fn noting(note: Option<String>) -> Option<Self> {
        note.filter(|note| !note.trim().is_empty()).map(|note| Self { note: Some(note), ..Self::default() })
    }
}
