//! A tool with all that the policy says of it.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use pawl_core::object::Object;
use pawl_core::{
    Binding, Definition, Digest, Json, Policy, Raw, Reason, Refusal, Rule, Span, Then, Tier, ToolPolicy, gate,
};

use super::grant::Read;
use super::source::{Context, Outcome, Source};
use crate::settings::Settings;

/// One tool on offer.
pub struct Tool {
    /// Its name, with its source's prefix.
    pub name: String,
    pub tier: Tier,
    pub definition: Definition,
    pub policy: Arc<ToolPolicy>,
    /// Whether `pawl.lock` lacks this definition, so that it cannot be called.
    pub held: bool,
    pub source: Arc<dyn Source>,
    /// Where its calls go.
    pub(crate) address: Digest,
    rules: OnceLock<Vec<Rule>>,
    binding: OnceLock<Digest>,
}

impl Tool {
    pub(crate) fn new(source: &Arc<dyn Source>, address: Digest, definition: &Definition, policy: &Policy) -> Self {
        let settings = source.settings();
        let name = settings.name_of(definition);
        let policy = policy.tools.get(&name).cloned().unwrap_or_default();
        Self {
            tier: settings.tier_of(definition, policy.tier),
            name,
            definition: definition.clone(),
            policy,
            held: false,
            source: source.clone(),
            address,
            rules: OnceLock::new(),
            binding: OnceLock::new(),
        }
    }

    /// The same tool, for one call that its source has judged.
    pub(crate) fn with_tier(&self, tier: Tier, settings: &Settings) -> Self {
        Self {
            name: self.name.clone(),
            tier,
            definition: self.definition.clone(),
            policy: self.policy.clone(),
            held: self.held,
            source: self.source.clone(),
            address: self.address,
            rules: self.rules.clone(),
            binding: self.binding(settings).into(),
        }
    }

    /// Its whole definition as a caller sees it: under its prefixed name, and not requiring its slots.
    pub fn listing(&self) -> Raw {
        if self.name == self.definition.name && self.policy.slots.is_empty() {
            return self.definition.offered().clone();
        }
        let mut whole = Object::lenient(self.definition.offered().get());
        whole.set("name", Raw::of(&self.name).get().to_owned());
        let mut schema = Object::lenient(whole.get("inputSchema").unwrap_or_default());
        if let Some(Ok(mut required)) = schema.get("required").map(serde_json::from_str::<Vec<String>>) {
            required.retain(|name| !self.policy.slots.contains(name));
            schema.set("required", Raw::of(&required).get().to_owned());
            let schema = schema.text();
            whole.set("inputSchema", schema);
        }
        whole.to_raw()
    }

    pub fn timeout(&self) -> Duration {
        self.policy.timeout.map_or(self.source.settings().timeout, |span| span.0)
    }

    /// The rules that name it.
    pub fn rules(&self, policy: &Policy) -> &[Rule] {
        self.rules.get_or_init(|| policy.rules.iter().filter(|rule| rule.tools.matches(&self.name)).cloned().collect())
    }

    pub fn is_always_denied(&self, policy: &Policy) -> bool {
        // A listing asks this of every tool, so it gathers no rules.
        policy.rules.iter().any(|rule| rule.then == Then::Deny && rule.when.is_none() && rule.tools.matches(&self.name))
    }

    /// What an approval of it is bound to: its definition, its settings and its recipient.
    pub(crate) fn binding(&self, settings: &Settings) -> Digest {
        *self.binding.get_or_init(|| {
            let (policy, tier) = (Raw::of(&self.policy), self.tier.to_string());
            let recipient = self.source.settings().recipient.as_bytes();
            settings
                .key
                .digest("tool", &[&self.definition.digest().0, policy.get().as_bytes(), tier.as_bytes(), recipient])
        })
    }

    /// All of an action's binding that does not depend on its target.
    pub(crate) fn bind(&self, settings: &Settings) -> Binding {
        let source = self.source.settings();
        Binding {
            tool: self.binding(settings),
            in_program: source.in_program,
            principal: source.principal.clone(),
            secret: if source.in_program { self.policy.secret.clone() } else { Vec::new() },
            by_caller: source.by_caller,
            ..Binding::default()
        }
    }

    pub(crate) fn ready(&self) -> Result<(), Refusal> {
        self.source.ready(&self.definition.name)
    }

    pub(crate) fn recipient(&self, key: &pawl_core::Key) -> Digest {
        key.digest("recipient", &[self.source.settings().recipient.as_bytes()])
    }

    /// Gate step 2, as [`gate::check_arguments`] has it, and then the source's own check.
    pub(crate) fn check(&self, args: &Json, strict: bool, open: &[String]) -> Result<(), Refusal> {
        gate::check_arguments(&self.definition, args, strict, open).map_err(|refusal| match refusal.reason {
            Reason::ToolUnavailable => {
                let (name, label) = (&self.name, &self.source.settings().label);
                Refusal::new(refusal.reason, format!("`{name}` of {label} cannot be used: {refusal}. Fix it there."))
            }
            _ => refusal,
        })?;
        if open.is_empty() { self.source.check(&self.definition.name, args) } else { Ok(()) }
    }

    pub(crate) fn permit(&self, args: Raw, caller: &str, context: Context) -> Read {
        Read { tool: self.definition.name.clone(), args, caller: caller.to_owned(), context }
    }

    /// Calls it as a read, within its time-out.
    pub(crate) async fn read(&self, read: Read) -> Outcome {
        let answer = tokio::time::timeout(self.timeout(), catch_panic(self.source.read(read))).await;
        answer.unwrap_or_else(|_| Outcome::Unknown(self.timed_out()))
    }

    pub(crate) fn timed_out(&self) -> String {
        format!("{} did not answer `{}` within {}.", self.source.settings().label, self.name, Span(self.timeout()))
    }
}

/// A tool written in Rust may panic, at any point in its work.
pub(crate) async fn catch_panic(call: impl Future<Output = Outcome>) -> Outcome {
    AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| Outcome::Unknown("The tool panicked.".into()))
}
