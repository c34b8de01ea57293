//! `[tools.NAME]`, with its cases.

use std::collections::BTreeSet;

use pawl_core::limits::NAME_BYTES_MAX;
use pawl_core::{CallPlan, Case, Expr, Json, NamedRead, Probe, Template, Tier, ToolPolicy};

use crate::document::Node;
use crate::error::Result;
use crate::keys;
use crate::policy::{check, positive};

// What an expression can name, as a call goes on.
const CALL: &[&str] = &["args", "caller", "vars"];
const KEPT: &[&str] = &["args", "vars", "result"];
const ASKED: &[&str] = &["args", "caller", "vars", "run", "labels"];
const READ: &[&str] = &["args", "caller", "vars", "run", "labels", "before"];
/// A call that is sent again may have another `run`, and must still have the same key.
const KEYED: &[&str] = &["args", "caller", "vars", "labels", "before"];
pub(crate) const JUDGED: &[&str] = &["args", "caller", "vars", "run", "labels", "before", "now", "called_at"];
const RESULT: &[&str] = &["args", "caller", "vars", "action", "result"];
const ACTION: &[&str] = &["args", "caller", "vars", "run", "labels", "before", "action"];
const ANSWER: &[&str] = &["args", "caller", "vars", "run", "labels", "before", "action", "result"];

/// Settings that mean nothing for a tool that changes nothing.
const FOR_CHANGES: [&str; 5] = ["undo", "snapshot", "writes", "probe", "idempotent"];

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

    /// `base`, with this `before` in place of its own.
    fn before(&self, node: Node<'_>, base: ToolPolicy) -> Result<ToolPolicy> {
        let mut tool = ToolPolicy { before: None, keep: None, named_before: Vec::new(), ..base };
        if !is_named(node) {
            let call = node.only(keys::BEFORE)?.required("call")?;
            tool.before = Some(CallPlan { call, args: self.expr(node, "args", ASKED)? });
            return Ok(ToolPolicy { keep: self.expr(node, "keep", KEPT)?, ..tool });
        }
        for read in node.entries()? {
            tool.named_before.push(self.named_read(read, &tool.named_before)?);
        }
        Ok(tool)
    }

    fn named_read(&self, node: Node<'_>, above: &[NamedRead]) -> Result<NamedRead> {
        let (name, each) = (node.key().to_owned(), node.only(keys::NAMED_BEFORE)?.get("each"));
        if let Some(each) = each.filter(|_| node.get("args").is_some()) {
            return Err(
                each.error("`each` gives the arguments of several calls, in place of `args`. Remove one of the two.")
            );
        }
        let key = if each.is_some() { "each" } else { "args" };
        let args = self.expr(node, key, READ)?;
        let mut used = args.iter().flat_map(|args| args.fields_of("before"));
        if let Some(other) = used.find(|other| above.iter().all(|read| read.name != *other)) {
            let hint = pawl_core::did_you_mean(&other, above.iter().map(|read| read.name.as_str()));
            return Err(node.need(key)?.error(format!(
                "`{key}` uses `before.{other}`, but no read of that name is above this one. Reads are made in the order written.{hint}"
            )));
        }
        let plan = CallPlan { call: node.required("call")?, args };
        Ok(NamedRead { name, plan, is_each: each.is_some(), keep: self.expr(node, "keep", KEPT)? })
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

/// Whether a `before` is a table of reads, and not one read.
fn is_named(before: Node<'_>) -> bool {
    before.get("call").is_none_or(|call| call.entries().is_ok())
        && before.entries().is_ok_and(|reads| reads.iter().any(|read| read.entries().is_ok()))
}

/// The reads of a `before`, which is one or a table of them.
pub(crate) fn before_calls(tool: Node<'_>) -> Vec<Node<'_>> {
    tool.get("before").map_or(Vec::new(), |before| if is_named(before) { before.children() } else { vec![before] })
}

/// The calls of an `undo`, which is one or a list.
pub(crate) fn undo_calls(tool: Node<'_>) -> Vec<Node<'_>> {
    tool.get("undo").map_or(Vec::new(), |undo| if undo.is_list() { undo.children() } else { vec![undo] })
}

/// Whether the table says `program = true`.
pub(crate) fn awaits_program(tool: Node<'_>) -> bool {
    tool.optional("program") == Ok(Some(true))
}

/// A tool that no preset knows. `base` is what it comes with, if it is built in. If it `is_part`, a program has yet to
/// add its own settings, such as an `undo`.
pub(crate) fn read(node: Node<'_>, base: ToolPolicy, vars: &Json, is_part: bool) -> Result<ToolPolicy> {
    check_keys(node)?;
    if node.optional("program")? == Some(true)
        && let Some(other) = node.get("http").or(node.get("command"))
    {
        return Err(other.error(format!("A program's tool has no `{}`. Remove one of the two.", other.key())));
    }
    let built_in = base.tier;
    let mut tool = overlay_part(node, base, vars, is_part)?;
    check_part(node, node.key(), &tool, built_in, is_part)?;
    add_cases(node, &mut tool, built_in, vars)?;
    Ok(sharing_secrets(tool))
}

/// Each case is laid over the tool's own settings.
pub(crate) fn add_cases(node: Node<'_>, tool: &mut ToolPolicy, built_in: Option<Tier>, vars: &Json) -> Result<()> {
    for table in node.items_of("cases")? {
        let case = case(table, tool, vars)?;
        check_consistent(table, node.key(), &case.settings, built_in)?;
        tool.cases.push(case);
    }
    Ok(())
}

pub(crate) fn case(node: Node<'_>, tool: &ToolPolicy, vars: &Json) -> Result<Case> {
    if let Some(hidden) = node.get("hidden") {
        return Err(hidden.error("`hidden` is for a whole tool. To refuse some of its calls, write a `deny` rule."));
    }
    let shared = keys::TOOL.iter().copied().filter(|key| !keys::WHOLE_TOOL.contains(key));
    let when: Expr = node.only(&Vec::from_iter(["when"].into_iter().chain(shared)))?.required("when")?;
    if when.names("before") {
        let why =
            "A case is chosen before anything is read, so its `when` cannot use `before`. Use `allow_when`, or a rule.";
        return Err(node.need("when")?.error(why));
    }
    check(node, "when", [&when], CALL, vars)?;
    Ok(Case { when, settings: overlay(node, ToolPolicy { cases: Vec::new(), ..tool.clone() }, vars)?.into() })
}

/// A field that is secret in one case is secret in all: a call is also shown when it is refused before its case is known.
pub(crate) fn sharing_secrets(mut tool: ToolPolicy) -> ToolPolicy {
    if !tool.cases.is_empty() {
        let secret: BTreeSet<_> = tool.with_cases().flat_map(|settings| settings.secret.clone()).collect();
        tool.secret = secret.into_iter().collect();
        for case in &mut tool.cases {
            std::sync::Arc::make_mut(&mut case.settings).secret = tool.secret.clone();
        }
    }
    tool
}

pub(crate) fn check_keys(node: Node<'_>) -> Result<()> {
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
    Ok(())
}

/// What is left of `base` for a table that sets `tier`: nothing that would decide in that tier's place, and for a read
/// nothing that only a change has.
fn under_tier(base: ToolPolicy, tier: Option<Tier>) -> ToolPolicy {
    let ToolPolicy { hidden, ask, ignore, secret, before, keep, named_before, slots, timeout, lock, defaults, .. } =
        base.clone();
    match tier {
        None => base,
        Some(Tier::Read) => ToolPolicy {
            hidden,
            ask,
            ignore,
            secret,
            before,
            keep,
            named_before,
            slots,
            timeout,
            lock,
            defaults,
            ..ToolPolicy::default()
        },
        Some(_) => ToolPolicy { shell: None, allow_when: None, ..base },
    }
}

/// `base`, with the settings in `node` in place of its own. Cases are not read.
pub(crate) fn overlay(node: Node<'_>, base: ToolPolicy, vars: &Json) -> Result<ToolPolicy> {
    overlay_part(node, base, vars, false)
}

fn overlay_part(node: Node<'_>, base: ToolPolicy, vars: &Json, is_part: bool) -> Result<ToolPolicy> {
    let base = under_tier(base, node.optional("tier")?);
    let read = Expressions { vars, has_before: is_part || node.get("before").is_some() || base.has_before() };
    let base = match node.get("before") {
        Some(before) => read.before(before, base)?,
        None => base,
    };
    let ask: Option<Template> = node.optional("ask")?;
    read.check(node, "ask", ask.iter().flat_map(Template::expressions), READ)?;
    Ok(ToolPolicy {
        tier: node.optional("tier")?.or(base.tier),
        hidden: node.optional("hidden")?.unwrap_or(base.hidden),
        ask: ask.or(base.ask),
        key: read.expr(node, "key", KEYED)?.or(base.key),
        ignore: node.optional("ignore")?.unwrap_or(base.ignore),
        secret: node.optional("secret")?.unwrap_or(base.secret),
        repeat: node.optional("repeat")?.or(base.repeat),
        before: base.before,
        keep: base.keep,
        named_before: base.named_before,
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
        stale_on_restart: node.optional("stale_on_restart")?.unwrap_or(base.stale_on_restart),
        shell: read.expr(node, "shell", CALL)?.or(base.shell),
        still_running: read.expr(node, "still_running", RESULT)?.or(base.still_running),
        lock: node.optional("lock")?.or(base.lock),
        allow_when: read.expr(node, "allow_when", JUDGED)?.or(base.allow_when),
        cases: base.cases,
        preset: base.preset,
        defaults: base.defaults,
    })
}

pub(crate) fn check_consistent(node: Node<'_>, name: &str, tool: &ToolPolicy, built_in: Option<Tier>) -> Result<()> {
    check_part(node, name, tool, built_in, false)
}

fn check_part(node: Node<'_>, name: &str, tool: &ToolPolicy, built_in: Option<Tier>, is_part: bool) -> Result<()> {
    let tier = node.get("tier").unwrap_or(node);
    if let Some(setting) = node.get("shell").and(node.get("tier").or(node.get("snapshot"))) {
        let why = format!("With `shell`, each command decides its own `{}`. Remove one of the two.", setting.key());
        return Err(setting.error(why));
    }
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
    if tool.tier == Some(Tier::Reversible)
        && tool.shell.is_none()
        && tool.undo.is_empty()
        && tool.snapshot.is_none()
        && !is_part
    {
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
