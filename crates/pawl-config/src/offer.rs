//! The tools that each source turns out to have, for the commands that look at a set-up with no engine.

use std::sync::Arc;

use pawl_core::{Definition, Policy, Tier, ToolPolicy};
use pawl_engine::{Source, SourceSettings};

/// What one source offers, or why that is not known.
#[derive(Clone)]
pub struct SourceOffer {
    pub settings: SourceSettings,
    /// Whether `pawl.lock` applies to it.
    pub is_pinned: bool,
    /// Those that are switched on.
    pub tools: Result<Arc<[Definition]>, String>,
    /// The names of the others, without the prefix.
    pub switched_off: Vec<String>,
}

/// One tool of an offer.
#[derive(Clone)]
pub struct Offered<'a> {
    /// With its source's prefix.
    pub name: String,
    pub definition: &'a Definition,
    pub offer: &'a SourceOffer,
}

impl SourceOffer {
    /// Asks all the sources at once, which starts them.
    pub async fn gather(sources: &[Arc<dyn Source>]) -> Vec<Self> {
        let lists = futures_util::future::join_all(sources.iter().map(|source| source.definitions())).await;
        sources.iter().zip(lists).map(|(source, tools)| Self::of(&**source, tools)).collect()
    }

    /// The same, taking a source that has not answered in time for one that is down.
    pub async fn gather_within(sources: &[Arc<dyn Source>], patience: std::time::Duration) -> Vec<Self> {
        let ask = |source: &Arc<dyn Source>| {
            let source = source.clone();
            async move {
                let tools = tokio::time::timeout(patience, source.definitions()).await;
                Self::of(&*source, tools.unwrap_or_else(|_| Err("It has not listed its tools yet.".into())))
            }
        };
        futures_util::future::join_all(Vec::from_iter(sources.iter().map(ask))).await
    }

    pub(crate) fn of(source: &dyn Source, tools: Result<Arc<[Definition]>, String>) -> Self {
        let settings = source.settings().clone();
        let is_on = |tool: &&Definition| settings.filter.allows(&tool.name);
        let all = tools.as_deref().unwrap_or(&[]);
        let switched_off: Vec<_> = all.iter().filter(|tool| !is_on(tool)).map(|tool| tool.name.clone()).collect();
        let tools =
            tools.map(|all| if switched_off.is_empty() { all } else { all.iter().filter(is_on).cloned().collect() });
        Self { settings, is_pinned: source.is_pinned(), tools, switched_off }
    }

    /// The names that callers would know its tools by, if they were not switched off.
    pub(crate) fn off(&self) -> impl Iterator<Item = String> {
        self.switched_off.iter().map(|name| format!("{}{name}", self.settings.prefix))
    }

    /// Its tools; none if it is unavailable.
    pub fn offered(&self) -> impl Iterator<Item = Offered<'_>> {
        let definitions = self.tools.as_deref().unwrap_or(&[]).iter();
        definitions.map(move |definition| Offered { name: self.settings.name_of(definition), definition, offer: self })
    }

    /// Whether it is unavailable, and might have had a tool of this name. The tools that need no pin are those that
    /// `pawl.toml` names itself, so there is no doubt about them.
    pub fn might_offer(&self, name: &str) -> bool {
        self.is_pinned && self.tools.is_err() && name.starts_with(&self.settings.prefix)
    }
}

impl Offered<'_> {
    pub fn tier(&self, policy: &Policy) -> Tier {
        self.offer.settings.tier_of(self.definition, self.settings(policy).tier)
    }

    pub fn settings(&self, policy: &Policy) -> Arc<ToolPolicy> {
        policy.tool_of(&self.offer.settings.label, &self.name)
    }

    /// Whether some of its calls are changes.
    pub(crate) fn may_change(&self, policy: &Policy) -> bool {
        self.settings(policy).tier_of_any_call(self.tier(policy)) != Tier::Read
    }
}

/// A prefix made from a server's name.
pub(crate) fn prefix_for(server: &str) -> String {
    let words: Vec<_> = server.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{}_", if words.is_empty() { "server".to_owned() } else { words.join("_") })
}
