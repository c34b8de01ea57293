//! Holds the tools' names in `pawl.toml` against those that the sources offer.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use pawl_core::{Globs, Tier, did_you_mean};
use pawl_engine::{OWN_TOOLS, Source};
use tokio::time::{Instant, timeout_at};

use crate::coding::CODING_TOOLS;
use crate::config::Config;
use crate::document::Node;
use crate::error::ConfigError;
use crate::limits::{CONFIRM_WAIT, CONFIRM_WAIT_MAX, FINDINGS_MAX};
use crate::lock::Lock;
use crate::offer::{Offered, SourceOffer, prefix_for};
use crate::tool::{before_calls, undo_calls};
use crate::{servers, sources};

/// The tools on offer, by name.
pub(crate) struct Names<'a> {
    pub tools: BTreeMap<String, Offered<'a>>,
    pub unavailable: Vec<&'a SourceOffer>,
    /// Tools that a server has, and `pawl.toml` switches off. Their settings may stay for the day that they are back.
    off: HashSet<String>,
    /// Tools that programs have declared.
    declared: HashSet<String>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(offers: &'a [SourceOffer]) -> Self {
        let tools = offers.iter().rev().flat_map(SourceOffer::offered).map(|tool| (tool.name.clone(), tool)).collect();
        let off = offers.iter().flat_map(SourceOffer::off).collect();
        Self {
            tools,
            off,
            declared: HashSet::new(),
            unavailable: offers.iter().filter(|offer| offer.tools.is_err()).collect(),
        }
    }

    /// The source that is down, and might have had a tool of this name.
    fn unavailable_source(&self, name: &str) -> Option<&SourceOffer> {
        self.unavailable.iter().copied().find(|offer| offer.might_offer(name))
    }

    /// A source that is down must not make its tools' names an error.
    fn unknown(&self, name: &str, at: Node<'_>) -> Option<ConfigError> {
        if self.unavailable_source(name).is_some() {
            return None;
        }
        let prefixed = self.tools.values().find(|tool| tool.definition.name == name);
        let hint = match prefixed {
            Some(tool) => format!(" Did you mean `{}`, with its server's prefix?", tool.name),
            None => did_you_mean(name, self.tools.keys().map(String::as_str).chain(CODING_TOOLS)),
        };
        let hint = if hint.is_empty() {
            " `pawl tools` lists what is on offer. For a program's function, run the program once, or set `program = true` in the tool's table."
        } else {
            &hint
        };
        Some(at.error(format!("Nothing offers a tool `{name}`.{hint}")))
    }
}

impl Config {
    /// The first error of [`Self::check_against`], for a command to ask before it lets a call through: a `deny` rule with
    /// a misspelt name denies nothing. It waits for slow sources only while some name is not yet accounted for.
    pub(crate) async fn confirm(&self, sources: &[Arc<dyn Source>], declared: Vec<String>) -> Result<(), ConfigError> {
        let mut wanted: HashSet<_> = self.named().into_iter().map(|(name, _)| name).collect();
        declared.iter().map(String::as_str).chain(self.programs_names()).for_each(|name| _ = wanted.remove(name));
        let mut offers: Vec<_> = sources.iter().map(|source| SourceOffer::of(&**source, Err(String::new()))).collect();
        let lists =
            sources.iter().enumerate().map(|(index, source)| source.definitions().map(move |tools| (index, tools)));
        let mut lists: FuturesUnordered<_> = lists.collect();
        let mut deadline = Instant::now() + CONFIRM_WAIT_MAX;
        while !wanted.is_empty()
            && let Ok(Some((index, tools))) = timeout_at(deadline, lists.next()).await
        {
            offers[index] = SourceOffer::of(&*sources[index], tools);
            offers[index].off().for_each(|name| _ = wanted.remove(name.as_str()));
            offers[index].offered().for_each(|tool| _ = wanted.remove(tool.name.as_str()));
            deadline = deadline.min(Instant::now() + CONFIRM_WAIT);
        }
        // The engine refuses the names that collide, and the other tools go on working.
        self.misnamed(&Names { declared: declared.into_iter().collect(), ..Names::new(&offers) })
            .next()
            .map_or(Ok(()), Err)
    }

    /// The errors that only the sources' lists can show: a name that nothing offers or two sources do, and a
    /// `before` or `probe` that is not a read.
    pub fn check_against(&self, offers: &[SourceOffer]) -> Vec<ConfigError> {
        let names = Names::new(offers);
        let mut errors: Vec<_> =
            self.collisions(offers, &names).chain(self.misnamed(&names)).take(FINDINGS_MAX).collect();
        errors.sort_by_key(ConfigError::line);
        errors
    }

    fn misnamed<'a>(&'a self, names: &'a Names<'a>) -> impl Iterator<Item = ConfigError> {
        let unknown = self.unoffered(names).into_iter().filter_map(|(name, at)| names.unknown(name, at));
        let is_on = |tool: &Node<'_>| !names.off.contains(tool.key()) || names.tools.contains_key(tool.key());
        let calls = children(self.root(), "tools").into_iter().filter(is_on).flat_map(calls);
        unknown.chain(calls.filter_map(|(key, call)| self.misused(key, call, names)))
    }

    /// A warning for each name that only a source which is down excuses, unless it is pinned. It may be misspelt.
    pub fn unchecked(&self, offers: &[SourceOffer], lock: Option<&Lock>) -> Vec<ConfigError> {
        let (names, mut reported) = (Names::new(offers), HashSet::new());
        let pinned = || lock.into_iter().flat_map(|lock| lock.tools.keys());
        let mut unoffered = self.unoffered(&names);
        unoffered
            .retain(|(name, _)| !lock.is_some_and(|lock| lock.tools.contains_key(*name)) && reported.insert(*name));
        let warning = |(name, at): (&str, Node<'_>)| {
            let label = &names.unavailable_source(name)?.settings.label;
            let hint = did_you_mean(name, names.tools.keys().chain(pinned()).map(String::as_str));
            Some(at.error(format!("The name `{name}` cannot be checked while {label} is unavailable.{hint}")))
        };
        unoffered.into_iter().filter_map(warning).take(FINDINGS_MAX).collect()
    }

    /// Each place where the file names a tool that is not on offer, and is not one of its own.
    pub(crate) fn unoffered(&self, names: &Names<'_>) -> Vec<(&str, Node<'_>)> {
        let (own, mut named) = (sources::own_names(self.root()), self.named());
        named
            .retain(|(name, _)| !names.tools.contains_key(*name) && !own.contains(*name) && !names.off.contains(*name));
        named.retain(|(name, _)| !names.declared.contains(*name) && !self.is_programs(name));
        named
    }

    /// Each place where the file names one tool.
    pub(crate) fn named(&self) -> Vec<(&str, Node<'_>)> {
        let tools = children(self.root(), "tools");
        let called = tools.iter().flat_map(|tool| calls(*tool)).map(|(_, call)| call);
        let listed = self.tool_lists().into_iter().flat_map(Node::children);
        let listed = listed.filter(|name| !name.as_str().is_some_and(Globs::is_glob));
        let headed = tools.iter().map(|tool| (tool.key(), *tool));
        let named = headed.chain(called.chain(listed).filter_map(|node| Some((node.as_str()?, node))));
        named.filter(|(name, _)| !CODING_TOOLS.contains(name)).collect()
    }

    /// The `tools` of each rule, budget and principal.
    pub(crate) fn tool_lists(&self) -> Vec<Node<'_>> {
        let tables = ["rules", "budgets", "principals"].into_iter().flat_map(|key| children(self.root(), key));
        tables.filter_map(|table| table.get("tools")).collect()
    }

    fn misused(&self, key: &str, call: Node<'_>, names: &Names<'_>) -> Option<ConfigError> {
        let name = call.as_str()?;
        if names.off.contains(name) && !names.tools.contains_key(name) {
            let why = "is switched off by its server's `include_tools` or `exclude_tools`";
            return Some(call.error(format!("`{name}` {why}. To keep it only for Pawl's own use, make it `hidden`.")));
        }
        let tier = names.tools.get(name).map(|tool| tool.tier(&self.policy)).or(self
            .policy
            .tools
            .get(name)
            .and_then(|tool| tool.tier))?;
        // Which case the call matches is known only when it is made.
        let cases = self.policy.tools.get(name).map_or(&[][..], |tool| &tool.cases);
        let fits = |tier: Tier| (tier == Tier::Read) != (key == "undo");
        match (key, tier) {
            _ if cases.iter().filter_map(|case| case.settings.tier).any(fits) => None,
            ("undo", Tier::Read) => Some(call.error(format!("`{name}` is a read, so it cannot undo anything."))),
            ("undo", _) | (_, Tier::Read) => None,
            _ => Some(call.error(format!(
                "A `{key}` must be a read, and `{name}` is {tier}. If it changes nothing, set tier = \"read\" in [tools.{name}]."
            ))),
        }
    }

    /// One error for each pair of sources.
    fn collisions<'a>(&'a self, offers: &'a [SourceOffer], names: &'a Names<'a>) -> impl Iterator<Item = ConfigError> {
        let mut pairs = HashSet::new();
        offers.iter().flat_map(SourceOffer::offered).filter_map(move |tool| {
            let (name, label) = (&tool.name, &tool.offer.settings.label);
            let other = match names.tools.get(name).map(|first| first.offer) {
                _ if OWN_TOOLS.contains(&name.as_str()) => "Pawl itself",
                Some(first) if !std::ptr::eq(first, tool.offer) => &first.settings.label,
                _ => return None,
            };
            pairs.insert((other, label)).then(|| {
                let why = format!("Both {other} and {label} offer a tool `{name}`.");
                match self.prefixable(label).or_else(|| self.prefixable(other)) {
                    Some(at) => {
                        at.error(format!("{why} Give `{}` a prefix: prefix = \"{}\".", at.key(), prefix_for(at.key())))
                    }
                    None => {
                        let at = self.root().get("tools").and_then(|tools| tools.get(name));
                        at.unwrap_or(self.root()).error(format!("{why} Rename yours."))
                    }
                }
            })
        })
    }

    /// The table of the source with this label, if it can take a prefix.
    fn prefixable(&self, label: &str) -> Option<Node<'_>> {
        let server = children(self.root(), "servers").into_iter().find(|server| servers::label(server.key()) == label);
        server.or_else(|| {
            children(self.root(), "openapi").into_iter().find(|api| format!("[openapi.{}]", api.key()) == label)
        })
    }
}

pub(crate) fn children<'a>(table: Node<'a>, key: &str) -> Vec<Node<'a>> {
    table.get(key).map(Node::children).unwrap_or_default()
}

/// The `call` of each `before`, `probe` and `undo` of a tool and its cases.
fn calls(tool: Node<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    let tables = [tool].into_iter().chain(children(tool, "cases"));
    let plans = tables.flat_map(|table| {
        let plans = [
            ("before", before_calls(table)),
            ("probe", Vec::from_iter(table.get("probe"))),
            ("undo", undo_calls(table)),
        ];
        plans.into_iter().flat_map(|(key, plans)| plans.into_iter().map(move |plan| (key, plan)))
    });
    plans.filter_map(|(key, plan)| Some((key, plan.get("call")?)))
}
