//! The part of `pawl.toml` that the gate decides by.

use std::collections::BTreeMap;
use std::sync::Arc;

use pawl_core::limits::{DEPTH_CEILING, NAME_BYTES_MAX};
use pawl_core::{
    Budget, CallPlan, Expr, Globs, Json, Limits, Policy, Probe, Rule, Span, Template, Then, Tier, ToolPolicy,
};

use crate::document::Node;
use crate::error::Result;
use crate::keys;

// What an expression can name, as a call goes on.
const CALL: &[&str] = &["args", "caller", "vars"];
const KEPT: &[&str] = &["args", "vars", "result"];
const READ: &[&str] = &["args", "caller", "vars", "before"];
const ACTION: &[&str] = &["args", "caller", "vars", "before", "action"];
const ANSWER: &[&str] = &["args", "caller", "vars", "before", "action", "result"];

/// Settings that mean nothing for a tool that changes nothing.
const FOR_CHANGES: [&str; 5] = ["undo", "snapshot", "writes", "probe", "idempotent"];

/// `built_in` are the policies of Pawl's own tools, which the user's settings are laid over.
pub(crate) fn read(root: Node<'_>, built_in: impl IntoIterator<Item = (String, ToolPolicy)>) -> Result<Policy> {
    let default = Policy::default();
    let vars =
        root.get("vars").map(|vars| vars.entries().and_then(|_| vars.json())).transpose()?.unwrap_or(default.vars);
    let mut tools: BTreeMap<_, _> = built_in.into_iter().collect();
    for node in root.entries_of("tools")? {
        let base = tools.remove(node.key()).unwrap_or_default();
        tools.insert(node.key().to_owned(), tool(node, base, &vars, awaits_program(node))?);
    }
    Ok(Policy {
        mode: root.optional("mode")?.unwrap_or(default.mode),
        epoch: root.optional("epoch")?.unwrap_or(default.epoch),
        proposal_ttl: positive(root, "proposal_ttl")?.map_or(default.proposal_ttl, |span| span.0),
        repeat_window: root.optional::<Span>("repeat_window")?.map_or(default.repeat_window, |span| span.0),
        tools: tools.into_iter().map(|(name, tool)| (name, Arc::new(tool))).collect(),
        rules: root.items_of("rules")?.into_iter().map(|node| rule(node, &vars)).collect::<Result<_>>()?,
        budgets: root.items_of("budgets")?.into_iter().map(|node| budget(node, &vars)).collect::<Result<_>>()?,
        approvers: crate::people::approvers(root)?,
        limits: root.get("limits").map_or(Ok(default.limits), limits)?,
        vars,
    })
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
fn check<'a>(
    table: Node<'_>,
    key: &str,
    expressions: impl IntoIterator<Item = &'a Expr>,
    known: &[&str],
    vars: &Json,
) -> Result<()> {
    let wrong = |error| table.get(key).unwrap_or(table).error(format!("`{key}`: {error}"));
    expressions.into_iter().try_for_each(|expr| expr.check(known, vars).map_err(wrong))
}

/// Reads the expressions of one tool.
struct Expressions<'a> {
    vars: &'a Json,
    has_before: bool,
}

impl Expressions<'_> {
    fn check<'a>(
        &self,
        table: Node<'_>,
        key: &str,
        all: impl IntoIterator<Item = &'a Expr>,
        known: &[&str],
    ) -> Result<()> {
        all.into_iter().try_for_each(|expr| {
            if expr.names("before") && !self.has_before {
                return Err(table
                    .need(key)?
                    .error(format!("`{key}` uses `before`, but the tool has no `before` read. Add one.")));
            }
            check(table, key, [expr], known, self.vars)
        })
    }

    fn expr(&self, table: Node<'_>, key: &str, known: &[&str]) -> Result<Option<Expr>> {
        let expr = table.optional(key)?;
        self.check(table, key, &expr, known).map(|()| expr)
    }

    fn before(&self, node: Node<'_>) -> Result<CallPlan> {
        Ok(CallPlan { call: node.only(keys::BEFORE)?.required("call")?, args: self.expr(node, "args", CALL)? })
    }

    fn undo(&self, node: Node<'_>) -> Result<CallPlan> {
        let plan: CallPlan = node.only(keys::UNDO)?.parse()?;
        self.check(node, "args", &plan.args, ANSWER).map(|()| plan)
    }

    fn probe(&self, node: Node<'_>) -> Result<Probe> {
        let probe: Probe = node.only(keys::PROBE)?.parse()?;
        self.check(node, "args", &probe.args, ACTION)?;
        self.check(node, "found", [&probe.found], ANSWER).map(|()| probe)
    }
}

/// The calls of an `undo`, which is one or a list.
pub(crate) fn undo_calls(tool: Node<'_>) -> Vec<Node<'_>> {
    tool.get("undo").map_or(Vec::new(), |undo| if undo.is_list() { undo.children() } else { vec![undo] })
}

/// Whether the table says `program = true`.
pub(crate) fn awaits_program(tool: Node<'_>) -> bool {
    tool.optional("program") == Ok(Some(true))
}

/// Lays a table over `base`. If it `is_part`, a program has yet to add its own settings, such as an `undo`.
pub(crate) fn tool(node: Node<'_>, base: ToolPolicy, vars: &Json, is_part: bool) -> Result<ToolPolicy> {
    if let Some(inner) = node.entries()?.into_iter().find(|entry| entry.get("tier").is_some()) {
        let name = format!("{}.{}", node.key(), inner.key());
        if !keys::TOOL.contains(&inner.key()) {
            return Err(inner.error(format!("A tool's name with a dot goes in quotes: [tools.\"{name}\"].")));
        }
    }
    node.only(keys::TOOL)?;
    if !(1..=NAME_BYTES_MAX).contains(&node.key().len()) {
        return Err(node.error(format!("A tool's name has 1 to {NAME_BYTES_MAX} bytes.")));
    }
    if node.optional("program")? == Some(true)
        && let Some(other) = node.get("http").or(node.get("command"))
    {
        return Err(other.error(format!("A program's tool has no `{}`. Remove one of the two.", other.key())));
    }
    let read = Expressions { vars, has_before: is_part || node.get("before").is_some() || base.before.is_some() };
    let ask: Option<Template> = node.optional("ask")?;
    read.check(node, "ask", ask.iter().flat_map(Template::expressions), READ)?;
    let tool = ToolPolicy {
        tier: node.optional("tier")?.or(base.tier),
        hidden: node.optional("hidden")?.unwrap_or(base.hidden),
        ask: ask.or(base.ask),
        key: read.expr(node, "key", READ)?.or(base.key),
        ignore: node.optional("ignore")?.unwrap_or(base.ignore),
        secret: node.optional("secret")?.unwrap_or(base.secret),
        repeat: node.optional("repeat")?.or(base.repeat),
        before: node.get("before").map(|plan| read.before(plan)).transpose()?.or(base.before),
        keep: node.get("before").map_or(Ok(base.keep), |before| read.expr(before, "keep", KEPT))?,
        slots: node.optional("slots")?.unwrap_or(base.slots),
        undo: match node.get("undo") {
            Some(_) => undo_calls(node).into_iter().map(|plan| read.undo(plan)).collect::<Result<_>>()?,
            None => base.undo,
        },
        snapshot: read.expr(node, "snapshot", READ)?.or(base.snapshot),
        writes: read.expr(node, "writes", READ)?.or(base.writes),
        probe: node.get("probe").map(|probe| read.probe(probe)).transpose()?.or(base.probe),
        idempotent: positive(node, "idempotent")?.or(base.idempotent),
        timeout: positive(node, "timeout")?.or(base.timeout),
        defaults: base.defaults,
    };
    check_consistent(node, &tool, base.tier, is_part).map(|()| tool)
}

fn check_consistent(node: Node<'_>, tool: &ToolPolicy, built_in: Option<Tier>, is_part: bool) -> Result<()> {
    let (name, tier) = (node.key(), node.get("tier").unwrap_or(node));
    if tool.tier == Some(Tier::Read) {
        if built_in.is_some_and(|tier| tier != Tier::Read) {
            return Err(tier.error(format!("`{name}` changes things, so it cannot be a read.")));
        }
        if let Some(setting) = FOR_CHANGES.iter().find_map(|key| node.get(key)) {
            let key = setting.key();
            return Err(
                setting.error(format!("`{name}` is a read, so `{key}` does nothing. Remove it, or change the tier."))
            );
        }
    }
    if tool.tier == Some(Tier::Reversible) && tool.undo.is_empty() && tool.snapshot.is_none() && !is_part {
        return Err(tier.error(format!(
            "`{name}` is reversible, but has no `undo` or `snapshot`. Add one; or make it irreversible, and let it run \
             unasked by a rule with then = \"allow\"."
        )));
    }
    match node.get("writes") {
        Some(writes) if tool.snapshot.is_none() => {
            Err(writes.error("`writes` needs a `snapshot`, which names the file."))
        }
        _ => Ok(()),
    }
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
    check(node, "when", &rule.when, READ, vars)?;
    match node.get("approvals") {
        Some(approvals) if rule.then != Then::Propose => Err(approvals.error("`approvals` needs then = \"propose\".")),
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
    check(node, "sum", &budget.sum, READ, vars)?;
    check(node, "by", &budget.by, READ, vars).map(|()| budget)
}
