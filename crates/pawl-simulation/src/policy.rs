//! The tools and the policy of every run. The checker states the same rules in its own words.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use pawl_core::{Definition, Json, Policy, ToolPolicy};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::limits::*;

/// The value of the secret argument.
pub(crate) const CARD: &str = "card-4242-4242";
/// The document whose changes wait for a person.
pub(crate) const GUARDED_DOC: &str = "charter";
pub(crate) const DOCS: [&str; 3] = ["notes", "plan", GUARDED_DOC];

pub(crate) fn definitions() -> Arc<[Definition]> {
    static ALL: LazyLock<Arc<[Definition]>> = LazyLock::new(|| {
        let (number, text) = (json!({"type": "number"}), json!({"type": "string"}));
        let schema = json!({"type": "object", "properties": {
            "order": number, "amount": number, "sent_at": number, "card": text, "doc": text, "title": text, "owner": text,
        }});
        let names =
            ["pay", "refund", "count_refunds", "post", "retract", "get_doc", "set_title", "set_owner", "assign"];
        names.into_iter().map(|name| Definition::new(name, "", Json::from(&schema))).collect()
    });
    ALL.clone()
}

pub(crate) fn policy(epoch: u64) -> Result<Policy, String> {
    static POLICY: LazyLock<Result<Policy, String>> = LazyLock::new(|| build().map_err(|error| error.to_string()));
    POLICY.clone().map(|policy| Policy { epoch, ..policy })
}

fn build() -> serde_json::Result<Policy> {
    let before = json!({"call": "get_doc", "args": "{'doc': args.doc}"});
    let old_title = json!({"call": "set_title", "args": "{'doc': args.doc, 'title': before.title}"});
    let old_owner = json!({"call": "set_owner", "args": "{'doc': args.doc, 'owner': before.owner}"});
    let probe = json!({
        "call": "count_refunds", "args": "{'order': args.order}", "found": "result.count > 0",
        "quiet": format!("{QUIET_MS}ms"),
    });
    let retract = json!({"call": "retract", "args": "{'order': args.order}"});
    let tools = [
        ("pay", json!({"tier": "irreversible"})),
        ("refund", json!({"tier": "irreversible", "key": "args.order", "secret": ["card"], "probe": probe})),
        ("count_refunds", json!({"tier": "read"})),
        ("post", json!({"tier": "external", "idempotent": format!("{IDEMPOTENT_MS}ms"), "undo": [retract]})),
        ("get_doc", json!({"tier": "read"})),
        ("set_title", json!({"tier": "reversible", "before": before, "undo": [old_title]})),
        ("assign", json!({"tier": "reversible", "before": before, "undo": [old_title, old_owner]})),
    ];
    let (money, per) = (["pay", "refund"], format!("{BUDGET_WINDOW_MS}ms"));
    let rules = json!([
        {"tools": money, "when": format!("args.amount > {AMOUNT_MAX}"), "then": "deny"},
        {"tools": money, "when": format!("args.amount >= {TWO_PEOPLE_AMOUNT_MIN}"), "then": "propose", "approvals": 2},
        {"tools": money, "when": format!("args.amount <= {FREE_AMOUNT_MAX}"), "then": "allow"},
        {"tools": ["post"], "then": "allow"},
        {"tools": ["set_title", "assign"], "when": format!("args.doc == '{GUARDED_DOC}'"), "then": "propose"},
    ]);
    let budgets = json!([
        {"tools": ["pay"], "sum": "args.amount", "max": PAID_PER_WINDOW_MAX, "per": per, "then": "deny"},
        {"tools": ["post"], "max": FREE_POSTS_PER_WINDOW_MAX, "per": per},
    ]);
    let tools = tools.iter().map(|(name, table)| Ok((name.to_string(), Arc::new(tool(table)?))));
    Ok(Policy {
        proposal_ttl: Duration::from_millis(PROPOSAL_TTL_MS),
        repeat_window: Duration::from_millis(REPEAT_WINDOW_MS),
        tools: tools.collect::<serde_json::Result<_>>()?,
        rules: serde_json::from_value(rules)?,
        budgets: serde_json::from_value(budgets)?,
        ..Policy::default()
    })
}

fn tool(table: &Value) -> serde_json::Result<ToolPolicy> {
    fn setting<T: DeserializeOwned + Default>(table: &Value, name: &str) -> serde_json::Result<T> {
        table.get(name).map_or(Ok(T::default()), |value| serde_json::from_value(value.clone()))
    }
    Ok(ToolPolicy {
        tier: setting(table, "tier")?,
        key: setting(table, "key")?,
        ignore: vec!["sent_at".into()],
        secret: setting(table, "secret")?,
        before: setting(table, "before")?,
        undo: setting(table, "undo")?,
        probe: setting(table, "probe")?,
        idempotent: setting(table, "idempotent")?,
        ..ToolPolicy::default()
    })
}
