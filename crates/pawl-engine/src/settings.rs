//! What never changes while an engine is open.

use pawl_core::gate::Draw;
use pawl_core::{Digest, Json, Key, Masker, Opened, Owner, Policy, Scope, State, Tier};

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) key: Key,
    pub(crate) policy: Policy,
    /// One for each of the policy's budgets.
    pub(crate) meters: Vec<Digest>,
    pub(crate) owner: Owner,
    pub(crate) notify_on: Vec<State>,
    /// Masks values from the environment.
    pub(crate) masker: Masker,
}

impl Settings {
    /// Masks the values from the environment, and the `secret` fields of a call to `tool`.
    pub(crate) fn masker_for(&self, tool: &str, args: &Json) -> Masker {
        self.masker.with_secrets(self.policy.tools.get(tool).map_or(&[], |tool| &tool.secret), args)
    }

    /// The same for a call that is on record, whose tool may be another program's.
    pub(crate) fn masker_of(&self, opened: &Opened, args: &Json) -> Masker {
        self.masker_for(&opened.tool, args).with_secrets(&opened.binding.secret, args)
    }

    /// What a call would take from the budgets.
    pub(crate) fn draws(&self, tool: &str, tier: Tier, connection: &str, scope: &Scope<'_>) -> Vec<Draw> {
        pawl_core::gate::draws(&self.policy, &self.meters, &self.key, (tool, tier, connection), scope)
    }
}
