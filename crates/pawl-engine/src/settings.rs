//! What never changes in an engine. A reload makes another engine, on the same store.

use pawl_core::gate::Draw;
use pawl_core::{Digest, Json, Key, Masker, Opened, Owner, Policy, Scope, State, Tier};

use crate::keyring::Keyring;

#[derive(Clone)]
pub(crate) struct Settings {
    /// [`Keyring::combined`].
    pub(crate) key: Key,
    pub(crate) keys: Keyring,
    pub(crate) policy: Policy,
    /// One for each of the policy's budgets.
    pub(crate) meters: Vec<Digest>,
    pub(crate) owner: Owner,
    pub(crate) notify_on: Vec<State>,
    pub(crate) notify_updates: bool,
    /// Masks values from the environment.
    pub(crate) masker: Masker,
    /// Those values.
    pub(crate) env_values: Vec<String>,
}

impl Settings {
    pub(crate) fn new(
        keys: Keyring,
        policy: Policy,
        owner: Owner,
        notify_on: Vec<State>,
        env_values: Vec<String>,
    ) -> Self {
        let key = keys.combined();
        let meters = policy.budgets.iter().map(|budget| budget.meter(&key, &policy.vars)).collect();
        let masker = Masker::for_env(env_values.iter().cloned());
        Self { masker, key, keys, policy, meters, owner, notify_on, notify_updates: false, env_values }
    }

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
