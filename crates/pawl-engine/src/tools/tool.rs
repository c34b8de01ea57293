//! A tool with all that the policy says of it.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use pawl_core::object::Object;
use pawl_core::{
    Action, Binding, Definition, Digest, Json, Policy, Raw, Reason, Refusal, Rule, Span, Then, Tier, ToolPolicy, gate,
};
use pawl_core::{ExprError, Scope};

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
    /// Who was signed in to its source when it was listed.
    pub(crate) account: Option<Arc<str>>,
    rules: OnceLock<Vec<Rule>>,
    /// Today's, and that of format 1.
    binding: OnceLock<[Digest; 2]>,
}

impl Tool {
    pub(crate) fn new(source: &Arc<dyn Source>, address: Digest, definition: &Definition, policy: &Policy) -> Self {
        let settings = source.settings();
        let name = settings.name_of(definition);
        let policy = policy.tool_of(&settings.label, &name);
        Self {
            tier: settings.tier_of(definition, policy.tier),
            name,
            definition: definition.clone(),
            policy,
            held: false,
            source: source.clone(),
            address,
            account: None,
            rules: OnceLock::new(),
            binding: OnceLock::new(),
        }
    }

    /// The tool as the case that matches this call has it, and why no case could be chosen, if so.
    pub(crate) fn for_call(self: &Arc<Self>, scope: &Scope<'_>, settings: &Settings) -> (Arc<Self>, Option<ExprError>) {
        let (policy, doubt) = self.policy.for_call(scope);
        if Arc::ptr_eq(&policy, &self.policy) {
            return (self.clone(), None);
        }
        (self.with_settings(policy.tier.unwrap_or(self.tier), policy, settings), doubt)
    }

    /// The same tool, for one call. An approval stays bound to the whole tool, with all its cases.
    pub(crate) fn with_settings(&self, tier: Tier, policy: Arc<ToolPolicy>, settings: &Settings) -> Arc<Self> {
        Arc::new(Self {
            name: self.name.clone(),
            tier,
            definition: self.definition.clone(),
            policy,
            held: self.held,
            source: self.source.clone(),
            address: self.address,
            account: self.account.clone(),
            rules: OnceLock::new(),
            binding: self.bindings(settings).into(),
        })
    }

    /// Its whole definition as a caller sees it: under its prefixed name, and not requiring its slots.
    pub fn listing(&self) -> Raw {
        let slots: Vec<_> = self.policy.with_cases().flat_map(|policy| &policy.slots).collect();
        if self.name == self.definition.name && slots.is_empty() {
            return self.definition.offered().clone();
        }
        let mut whole = Object::lenient(self.definition.offered().get());
        whole.set("name", Raw::of(&self.name).get().to_owned());
        let mut schema = Object::lenient(whole.get("inputSchema").unwrap_or_default());
        if let Some(Ok(mut required)) = schema.get("required").map(serde_json::from_str::<Vec<String>>) {
            required.retain(|name| !slots.contains(&name));
            schema.set("required", Raw::of(&required).get().to_owned());
            let schema = schema.text();
            whole.set("inputSchema", schema);
        }
        whole.to_raw()
    }

    pub fn timeout(&self) -> Duration {
        self.policy.timeout.map_or(self.source.settings().timeout, |span| span.0)
    }

    /// The rules that name it, and the one that its `allow_when` stands for.
    pub fn rules(&self, policy: &Policy) -> &[Rule] {
        self.rules.get_or_init(|| {
            let own = self.policy.allow_when.clone().map(|when| Rule::allowing(&self.name, when));
            policy.rules.iter().filter(|rule| rule.tools.matches(&self.name)).cloned().chain(own).collect()
        })
    }

    pub fn is_always_denied(&self, policy: &Policy) -> bool {
        // A listing asks this of every tool, so it gathers no rules.
        policy.rules.iter().any(|rule| rule.then == Then::Deny && rule.when.is_none() && rule.tools.matches(&self.name))
    }

    /// What an approval of it is bound to: its definition, its settings and its recipient.
    pub(crate) fn binding(&self, settings: &Settings) -> Digest {
        self.bindings(settings)[0]
    }

    /// Every binding that an action of this very tool may have. Format 1 also bound it to `ask` and `timeout`.
    pub(crate) fn bindings(&self, settings: &Settings) -> [Digest; 2] {
        *self.binding.get_or_init(|| {
            let format_1 =
                ToolPolicy { ask: self.policy.ask.clone(), timeout: self.policy.timeout, ..self.policy.bound() };
            [self.policy.bound(), format_1].map(|policy| self.binding_with(&policy, settings))
        })
    }

    fn binding_with(&self, policy: &ToolPolicy, settings: &Settings) -> Digest {
        let (policy, tier) = (Raw::of(policy), self.tier.to_string());
        let recipient = self.whom();
        settings.key.digest(
            "tool",
            &[&self.definition.digest().0, policy.get().as_bytes(), tier.as_bytes(), recipient.as_bytes()],
        )
    }

    /// Whether it is the tool that `action` was made for, with the same definition, settings and recipient.
    pub(crate) fn is_tool_of(&self, action: &Action, settings: &Settings) -> bool {
        self.bindings(settings).contains(&action.opened.binding.tool)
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
        key.digest("recipient", &[self.whom().as_bytes()])
    }

    fn whom(&self) -> String {
        format!("{}{}", self.source.settings().recipient, self.account.as_deref().unwrap_or_default())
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
