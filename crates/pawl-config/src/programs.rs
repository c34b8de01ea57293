//! The tools that programs declare: `pawl.toml` is laid over them, and its names are held against them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use pawl_core::{Globs, Json, Mode, Repeat, Then, Tier, Time, ToolPolicy, is_near};
use pawl_engine::{OWN_TOOLS, RememberedTool, SourceSettings, format_time};
use pawl_limits::program::UNSEEN_WARNING;

use crate::config::Config;
use crate::document::{Document, Node};
use crate::error::ConfigError;
use crate::names::{Names, children};
use crate::offer::SourceOffer;
use crate::{sources, tool};

/// What a program says of one of its tools.
pub struct Declaration<'a> {
    pub name: &'a str,
    /// An object with keys of `[tools.NAME]`.
    pub settings: &'a Json,
    /// Set if it comes from a principal of `pawl serve`, to say whether a name is one of that program's tools.
    pub confined: Option<&'a dyn Fn(&str) -> bool>,
}

impl Config {
    /// The policy of a program's tool, with this file laid over it, and a warning if the program is overruled.
    pub fn declare(&self, declaration: &Declaration<'_>) -> Result<(ToolPolicy, Option<String>), String> {
        let Declaration { name, settings, confined } = *declaration;
        let text = format!("{} = {}", quoted(name), toml_of(settings));
        let words = |error: ConfigError| error.message().to_owned();
        let document = Document::parse(Path::new(name), text).map_err(words)?;
        let (table, own) = (self.table(name), self.policy.tools.get(name).cloned().unwrap_or_default());
        // What the file adds may be what makes the declaration whole.
        let base = ToolPolicy {
            before: own.before.clone(),
            named_before: own.named_before.clone(),
            undo: own.undo.clone(),
            snapshot: own.snapshot.clone(),
            ..ToolPolicy::default()
        };
        let (node, no_vars) = (document.root().need(name).map_err(words)?, Json::object([]));
        if let Some(is_own) = confined {
            check_confined(&tool::read(node, ToolPolicy::default(), &no_vars, true).map_err(words)?, is_own)?;
        }
        let mut declared = tool::read(node, base, self.vars(), false).map_err(words)?;
        let mut warnings = Vec::new();
        if confined.is_some() {
            self.check_yields(name, &declared, &own)?;
            warnings.extend(self.overrule_tier(name, &mut declared));
            warnings.extend(self.overrule_identity(name, &mut declared, &own));
        }
        let warning = (!warnings.is_empty()).then(|| warnings.join(" "));
        let Some(table) = table else { return Ok((declared, warning)) };
        let secret = declared.secret.clone();
        let mut laid = tool::read(table, declared, self.vars(), false).map_err(|error| error.to_string())?;
        // Neither side's secret is given away by the other's list.
        laid.secret.extend(Vec::from_iter(secret.into_iter().filter(|name| !laid.secret.contains(name))));
        Ok((laid, warning))
    }

    fn table(&self, name: &str) -> Option<Node<'_>> {
        self.root().get("tools")?.get(name)
    }

    /// Refuses what would get round the file, and cannot just be dropped: a secret would then be given away, and a
    /// reversible tool would have no undo.
    fn check_yields(&self, name: &str, declared: &ToolPolicy, own: &ToolPolicy) -> Result<(), String> {
        let probe = declared.probe.as_ref().map(|probe| probe.plan());
        let plans = [
            ("before", Vec::from_iter(declared.before_plans().filter(|_| !own.has_before()))),
            ("undo", Vec::from_iter(declared.undo.iter().filter(|_| own.undo.is_empty()))),
            ("probe", Vec::from_iter(probe.iter().filter(|_| own.probe.is_none()))),
        ];
        let is_denied = |tool: &str| self.policy.rules.iter().any(|it| it.then == Then::Deny && it.tools.matches(tool));
        for (part, plans) in plans {
            if let Some(plan) = plans.iter().find(|plan| plan.call != format!("{name}.{part}") && is_denied(&plan.call))
            {
                return Err(format!(
                    "The server has a `deny` rule for `{}`, so only its pawl.toml can make that the `{part}`.",
                    plan.call
                ));
            }
        }
        let rules = self.policy.rules.iter().filter(|rule| rule.tools.matches(name)).flat_map(|rule| &rule.when);
        let budgets = self.policy.budgets.iter().filter(|budget| budget.tools.matches(name));
        let judged = Vec::from_iter(rules.chain(budgets.flat_map(|budget| budget.sum.iter().chain(&budget.by))));
        let is_judged = |field: &str| {
            let mut words = judged.iter().flat_map(|it| it.source().split(|c: char| !c.is_alphanumeric() && c != '_'));
            self.table(name).is_some() || words.any(|word| word == field)
        };
        match declared.secret.iter().find(|field| !own.secret.contains(field) && is_judged(field)) {
            Some(field) => Err(format!(
                "Its `secret` would hide `{}` from the server's approvers. If that is meant, the server's pawl.toml \
                 must list it in the `secret` of [tools.{name}].",
                pawl_core::cut(field)
            )),
            None => Ok(()),
        }
    }

    /// Drops the settings by which one grant could cover more than one call, if the file has a say in the tool.
    fn overrule_identity(&self, name: &str, declared: &mut ToolPolicy, own: &ToolPolicy) -> Option<String> {
        let has_a_say = self.table(name).is_some()
            || self.policy.mode == Mode::Propose
            || self.policy.budgets.iter().any(|budget| singles_out(&budget.tools, name))
            || self.policy.rules.iter().any(|rule| match rule.then {
                Then::Propose => rule.tools.matches(name),
                Then::Allow | Then::Deny => singles_out(&rule.tools, name),
            });
        if !has_a_say {
            return None;
        }
        let dropped = [
            ("`idempotent`", declared.idempotent.take().is_some() && own.idempotent.is_none()),
            ("`ignore`", std::mem::take(&mut declared.ignore).iter().any(|field| !own.ignore.contains(field))),
            ("`repeat`", declared.repeat.take_if(|it| *it != Repeat::Never).is_some() && own.repeat.is_none()),
        ];
        let keys = Vec::from_iter(dropped.into_iter().filter(|(_, is_dropped)| *is_dropped).map(|(key, _)| key));
        (!keys.is_empty()).then(|| {
            format!(
                "`{name}` is declared without its {}, because the server has a policy for it. Its pawl.toml can set \
                 that in [tools.{name}], with `program = true`.",
                keys.join(" and ")
            )
        })
    }

    /// A principal's word is not taken where the file shows that it expects the tool to be held to more.
    fn overrule_tier(&self, name: &str, declared: &mut ToolPolicy) -> Option<String> {
        let (table, names) = (self.table(name), |tools: &Globs| singles_out(tools, name));
        let tier = declared.tier.filter(|tier| matches!(tier, Tier::Read | Tier::Reversible))?;
        let cause = match table {
            Some(table) if table.get("tier").is_some() => return None,
            Some(_) => "a table for it with no tier",
            None if self.policy.rules.iter().any(|rule| rule.then == Then::Allow && names(&rule.tools)) => {
                "an `allow` rule for it"
            }
            None if tier == Tier::Read && self.policy.budgets.iter().any(|budget| names(&budget.tools)) => {
                "a budget for it"
            }
            None => return None,
        };
        declared.tier = Some(Tier::Irreversible);
        Some(format!(
            "`{name}` is treated as irreversible, not as {tier}, because the server has {cause}. Its pawl.toml can set \
             the tier in [tools.{name}], with `program = true`."
        ))
    }

    /// Refuses a name that is Pawl's or a source's. A principal is also refused one that the file may mean for a source:
    /// taking it would give the principal that source's calls, or hide that a rule misspells it.
    pub fn check_free(&self, name: &str, offers: &[SourceOffer], is_confined: bool) -> Result<(), String> {
        let names = Names::new(offers);
        let is_pinned = || self.lock().ok().flatten().is_some_and(|lock| lock.tools.contains_key(name));
        let may_be_down = names.unavailable.iter().any(|offer| offer.might_offer(name));
        if OWN_TOOLS.contains(&name)
            || names.tools.contains_key(name)
            || sources::own_names(self.root()).contains(name)
            || (may_be_down && is_pinned())
        {
            return Err("Pawl or one of its servers has a tool of that name. Rename yours.".into());
        }
        if !is_confined || self.is_programs(name) || !self.named().iter().any(|(named, _)| *named == name) {
            return Ok(());
        }
        if may_be_down || names.tools.keys().any(|other| is_near(name, other)) {
            return Err(format!(
                "The server's pawl.toml may mean one of its own tools by that name. If it means yours, it needs \
                 `program = true` in [tools.{name}]."
            ));
        }
        Ok(())
    }

    /// Whether its table says `program = true`.
    pub(crate) fn is_programs(&self, name: &str) -> bool {
        self.table(name).is_some_and(tool::awaits_program)
    }

    /// Adds to `offers` the tools that the journal remembers, and gives the settings with their policies.
    #[must_use]
    pub fn with_programs(&self, offers: &mut Vec<SourceOffer>, remembered: &[RememberedTool]) -> Self {
        let mut taken: HashSet<_> = offers.iter().flat_map(SourceOffer::offered).map(|tool| tool.name).collect();
        taken.extend(sources::own_names(self.root()));
        let (mut policy, mut tools) = (pawl_core::Policy::clone(&self.policy), Vec::from_iter(remembered));
        tools.sort_by_key(|tool| (&tool.principal, &tool.name));
        tools.retain(|tool| taken.insert(tool.name.clone()));
        for tool in &tools {
            let laid = self.table(&tool.name).map(|table| tool::read(table, tool.policy.clone(), self.vars(), true));
            let laid = laid.and_then(Result::ok).unwrap_or_else(|| tool.policy.clone());
            policy.tools.insert(tool.name.clone(), Arc::new(laid));
        }
        for group in tools.chunk_by(|a, b| a.principal == b.principal) {
            let label = group[0].principal.as_ref().map_or("a program".into(), |name| format!("{name}'s program"));
            offers.push(SourceOffer {
                settings: SourceSettings { label, ..SourceSettings::of_program(group[0].principal.clone()) },
                is_pinned: false,
                tools: Ok(group.iter().map(|tool| tool.definition()).collect()),
                switched_off: Vec::new(),
            });
        }
        let mut config = self.clone();
        config.policy = Arc::new(policy);
        config
    }

    /// A warning for each name in the file that no program has declared lately. Its function may have been renamed.
    pub fn unseen(&self, remembered: &[RememberedTool], now: Time) -> Vec<ConfigError> {
        let warning = |(name, at): (&str, Node<'_>)| {
            let last = remembered.iter().filter(|tool| tool.name == name).map(|tool| tool.declared).max();
            let since = match last {
                None if self.is_programs(name) => "yet".to_owned(),
                Some(last) if last < now - UNSEEN_WARNING => format!("since {:.10}", format_time(last)),
                _ => return None,
            };
            Some(at.error(format!("No program has declared `{name}` {since}. Check that it is still so named.")))
        };
        let mut reported = HashSet::new();
        self.named().into_iter().filter(|(name, _)| reported.insert(*name)).filter_map(warning).collect()
    }

    /// Each name in the file that nothing has, with the program's tools that it may be a misspelling of. A program can
    /// declare tools at any time, so only those are to be held back.
    pub fn doubts(
        &self,
        offers: &[SourceOffer],
        remembered: &[RememberedTool],
        declared: &[&str],
    ) -> Vec<(ConfigError, Vec<String>)> {
        let names = Names::new(offers);
        let is_known = |name: &str| declared.contains(&name) || remembered.iter().any(|tool| tool.name == name);
        let doubt = |(name, at): (&str, Node<'_>)| {
            let near =
                Vec::from_iter(declared.iter().filter(|tool| is_near(name, tool)).map(|tool| (*tool).to_owned()));
            let may_be_down = names.unavailable.iter().any(|offer| offer.might_offer(name));
            let is_pinned = || self.lock().ok().flatten().is_some_and(|lock| lock.tools.contains_key(name));
            let hint = match near.first() {
                _ if may_be_down && (near.is_empty() || is_pinned()) => return None,
                Some(tool) => format!("Did you mean `{tool}`? If it is a program's tool that is declared later"),
                None => "So this guards nothing. If it is a program's tool that is declared later".to_owned(),
            };
            let why = format!("Nothing offers a tool `{name}`. {hint}, set `program = true` in [tools.{name}].");
            Some((at.error(why), near))
        };
        self.unoffered(&names).into_iter().filter(|(name, _)| !is_known(name)).filter_map(doubt).collect()
    }

    /// The names whose tables say `program = true`.
    pub(crate) fn programs_names(&self) -> impl Iterator<Item = &str> {
        children(self.root(), "tools").into_iter().filter(|tool| tool::awaits_program(*tool)).map(Node::key)
    }
}

/// A lone `"*"` does not count.
fn singles_out(tools: &Globs, name: &str) -> bool {
    tools.matches(name) && tools.patterns().iter().any(|pattern| pattern != "*")
}

/// A principal's declaration reaches nothing of the server's: not its tools, its files or its `vars`.
fn check_confined(policy: &ToolPolicy, is_own: &dyn Fn(&str) -> bool) -> Result<(), String> {
    if policy.snapshot.is_some() || policy.writes.is_some() {
        return Err(
            "`snapshot` and `writes` would reach the server's files, so only its pawl.toml can set them.".into()
        );
    }
    if policy.shell.is_some() || policy.allow_when.is_some() || !policy.cases.is_empty() {
        return Err(
            "`shell`, `allow_when` and `cases` decide what runs unasked, so only the server's pawl.toml can set them."
                .into(),
        );
    }
    if policy.lock.is_some() {
        return Err("A `lock` could hold up other callers, so only the server's pawl.toml can set it.".into());
    }
    let probe = policy.probe.as_ref().map(|probe| probe.plan());
    let plans = || policy.before_plans().chain(&policy.undo).chain(&probe);
    if let Some(plan) = plans().find(|plan| !is_own(&plan.call)) {
        return Err(format!("`{}` is not one of this program's tools. Declare that one first.", plan.call));
    }
    let asked = policy.ask.iter().flat_map(|ask| ask.expressions());
    let found = policy.probe.iter().map(|probe| &probe.found);
    let mut all =
        plans().flat_map(|plan| &plan.args).chain(asked).chain(found).chain(&policy.key).chain(policy.keeps());
    if all.any(|expr| expr.names("vars")) {
        return Err("`vars` are the server's, so only its pawl.toml can use them.".into());
    }
    Ok(())
}

/// JSON's escapes are TOML's too, but JSON lets one control character through.
fn quoted(text: &str) -> String {
    Json::from(text).to_string().replace('\u{7f}', "\\u007f")
}

fn toml_of(value: &Json) -> String {
    match value {
        Json::Object(members) => {
            let given = members.iter().filter(|(_, value)| *value != Json::Null);
            let members = Vec::from_iter(given.map(|(name, value)| format!("{} = {}", quoted(name), toml_of(value))));
            format!("{{{}}}", members.join(", "))
        }
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(toml_of)).join(", ")),
        Json::String(text) => quoted(text),
        other => other.to_string(),
    }
}
