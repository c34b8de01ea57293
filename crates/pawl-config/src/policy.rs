//! The part of `pawl.toml` that the gate decides by.

use std::collections::BTreeMap;
use std::sync::Arc;

use pawl_core::limits::DEPTH_CEILING;
use pawl_core::{Budget, Expr, Globs, Json, Limits, Policy, Rule, Span, Template, Then, ToolPolicy};

use crate::document::Node;
use crate::error::Result;
use crate::keys;
use crate::presets::{self, Applied};
use crate::tool::{self, JUDGED};

/// `built_in` are the policies of Pawl's own tools. The user's settings are laid over them, and over `presets`.
pub(crate) fn read(
    root: Node<'_>,
    built_in: impl IntoIterator<Item = (String, ToolPolicy)>,
    presets: &[Applied],
) -> Result<Policy> {
    let default = Policy::default();
    let vars =
        root.get("vars").map(|vars| vars.entries().and_then(|_| vars.json())).transpose()?.unwrap_or(default.vars);
    let mut tools: BTreeMap<_, _> = built_in.into_iter().collect();
    let mut known = presets::tools(presets, &vars)?;
    known.retain(|name, _| !tools.contains_key(name));
    for node in root.entries_of("tools")? {
        let is_declared = node.get("http").or(node.get("command")).is_some();
        let tool = match known.remove(node.key()).filter(|_| !is_declared && !tool::awaits_program(node)) {
            Some(known) => known.overridden(Some(node), &vars)?,
            None => tool::read(node, tools.remove(node.key()).unwrap_or_default(), &vars, tool::awaits_program(node))?,
        };
        tools.insert(node.key().to_owned(), tool);
    }
    for (name, known) in known {
        tools.insert(name, known.overridden(None, &vars)?);
    }
    Ok(Policy {
        mode: root.optional("mode")?.unwrap_or(default.mode),
        epoch: root.optional("epoch")?.unwrap_or(default.epoch),
        proposal_ttl: positive(root, "proposal_ttl")?.map_or(default.proposal_ttl, |span| span.0),
        repeat_window: root.optional::<Span>("repeat_window")?.map_or(default.repeat_window, |span| span.0),
        retention: positive(root, "retention")?.map(|span| span.0),
        tools: tools.into_iter().map(|(name, tool)| (name, Arc::new(tool))).collect(),
        rules: root.items_of("rules")?.into_iter().map(|node| rule(node, &vars)).collect::<Result<_>>()?,
        budgets: root.items_of("budgets")?.into_iter().map(|node| budget(node, &vars)).collect::<Result<_>>()?,
        approvers: crate::people::approvers(root)?,
        limits: root.get("limits").map_or(Ok(default.limits), limits)?,
        ask_in_client: root.optional("ask_in_client")?.unwrap_or(default.ask_in_client),
        proposal_message: proposal_message(root, &vars)?,
        vars,
    })
}

fn proposal_message(root: Node<'_>, vars: &Json) -> Result<Option<Template>> {
    const KEY: &str = "proposal_message";
    let message: Option<Template> = root.optional(KEY)?;
    let expressions = || message.iter().flat_map(Template::expressions);
    check(root, KEY, expressions(), &["action", "caller", "vars", "run", "labels"], vars)?;
    let other = expressions().flat_map(|expr| expr.fields_of("action")).find(|field| field != "id" && field != "tool");
    match other {
        Some(field) => {
            Err(root.need(KEY)?.error(format!("`{KEY}`: `action` has only `id` and `tool`, not `{field}`.")))
        }
        None => Ok(message),
    }
}

/// A length of time under `key` that is not zero.
pub(crate) fn positive(table: Node<'_>, key: &str) -> Result<Option<Span>> {
    match table.optional::<Span>(key)? {
        Some(span) if span.0.is_zero() => Err(table.need(key)?.error(format!("`{key}` must be longer than zero."))),
        other => Ok(other),
    }
}

fn limits(node: Node<'_>) -> Result<Limits> {
    let limits: Limits = node.parse()?;
    if let Some(zero) = node.entries()?.into_iter().find(|entry| entry.parse::<u64>() == Ok(0)) {
        return Err(zero.error(format!("`{}` must be above 0.", zero.key())));
    }
    if limits.depth_max > DEPTH_CEILING {
        return Err(node.need("depth_max")?.error(format!("`depth_max` can be at most {DEPTH_CEILING}.")));
    }
    Ok(limits)
}

/// Refuses an expression, written under `key`, that names what does not exist there.
pub(crate) fn check<'a>(
    table: Node<'_>,
    key: &str,
    expressions: impl IntoIterator<Item = &'a Expr>,
    known: &[&str],
    vars: &Json,
) -> Result<()> {
    let wrong = |error| table.get(key).unwrap_or(table).error(format!("`{key}`: {error}"));
    expressions.into_iter().try_for_each(|expr| expr.check(known, vars).map_err(wrong))
}

fn some_tools(node: Node<'_>, tools: &Globs) -> Result<()> {
    if tools.patterns().is_empty() {
        return Err(node
            .need("tools")?
            .error("`tools` is empty, so this applies to nothing. For every tool, write [\"*\"]."));
    }
    Ok(())
}

fn rule(node: Node<'_>, vars: &Json) -> Result<Rule> {
    let rule: Rule = node.only(keys::RULE)?.parse()?;
    some_tools(node, &rule.tools)?;
    check(node, "when", &rule.when, JUDGED, vars)?;
    if let Some(approvers) = node.get("approvers").filter(|_| rule.approvers.is_empty()) {
        return Err(approvers.error("`approvers` is empty, so nobody could approve. Name principals or groups."));
    }
    match node.get("approvals").or(node.get("approvers")) {
        Some(key) if rule.then != Then::Propose => Err(key.error(format!("`{}` needs then = \"propose\".", key.key()))),
        _ => Ok(rule),
    }
}

fn budget(node: Node<'_>, vars: &Json) -> Result<Budget> {
    let mut budget: Budget = node.only(keys::BUDGET)?.parse()?;
    // Serde has checked it, but only as a float.
    budget.max = pawl_core::Amount::from_json(&node.need("max")?.json()?).unwrap_or(budget.max);
    some_tools(node, &budget.tools)?;
    if matches!(budget.per, pawl_core::Per::Window(span) if span.0.is_zero()) {
        return Err(node.need("per")?.error("`per` must be longer than zero."));
    }
    check(node, "sum", &budget.sum, JUDGED, vars)?;
    check(node, "by", &budget.by, JUDGED, vars).map(|()| budget)
}
