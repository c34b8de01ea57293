//! The tools that Pawl adds, for the caller's own actions. None approves, resolves or undoes.

use std::time::Duration;

use pawl_core::{Reason, Refusal};
use pawl_engine::{Caller, Context, Engine, Reply};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::wire::error::excerpt;

pub(super) const STATUS: &str = "pawl_status";
pub(super) const REPEAT: &str = "pawl_repeat";
pub(super) const WITHDRAW: &str = "pawl_withdraw";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    id: String,
    wait_s: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    id: String,
}

/// As JSON text.
pub(super) fn definitions() -> [String; 3] {
    let id = json!({"type": "string", "description": "The action's id, from the answer to the call that made it."});
    let wait_s = json!({
        "type": "number",
        "minimum": 0,
        "description": "Seconds to wait while it is still pending. Keep this under your own time-out for a call.",
    });
    let schema = |properties| json!({"type": "object", "properties": properties, "required": ["id"], "additionalProperties": false});
    let status = json!({
        "name": STATUS,
        "description": "Gets the outcome of one of your own actions, such as one that waited for a person. It answers \
                        as the call itself would now, and changes nothing.",
        "inputSchema": schema(json!({"id": id, "wait_s": wait_s})),
        "annotations": {"readOnlyHint": true},
    });
    let repeat = json!({
        "name": REPEAT,
        "description": "Does one of your own finished actions a second time, on purpose. Sending the same call again \
                        does not run it again. Use this only when a second effect is wanted; the usual rules apply.",
        "inputSchema": schema(json!({"id": id})),
    });
    let withdraw = json!({
        "name": WITHDRAW,
        "description": "Takes back one of your own calls that still waits for a person, so that it cannot be approved \
                        later. Use this when it is no longer wanted. It undoes nothing that has run.",
        "inputSchema": schema(json!({"id": id})),
    });
    [status, repeat, withdraw].map(|tool| tool.to_string())
}

pub(super) async fn status(engine: &Engine, args: &str, caller: &Caller) -> Result<Reply, Refusal> {
    const TAKES: &str = "`id`, a string, and optionally `wait_s`, a number that is not negative";
    let Status { id, wait_s } = parse(args, STATUS, TAKES)?;
    let wait = match wait_s.unwrap_or(0.0) {
        ..0.0 => return Err(invalid(STATUS, TAKES, "wait_s is negative")),
        wait_s => Duration::try_from_secs_f64(wait_s).unwrap_or(Duration::MAX),
    };
    Ok(engine.journal.status(&id, caller, wait).await)
}

pub(super) async fn repeat(engine: &Engine, args: &str, caller: &Caller, context: Context) -> Result<Reply, Refusal> {
    let Named { id } = parse(args, REPEAT, "only `id`, a string")?;
    let id = engine.journal.find_for_model(&id, caller).await?;
    Ok(engine.actions.repeat(&id, caller.clone(), context).await.into())
}

pub(super) async fn withdraw(engine: &Engine, args: &str, caller: &Caller) -> Result<Reply, Refusal> {
    let Named { id } = parse(args, WITHDRAW, "only `id`, a string")?;
    let id = engine.journal.find_for_model(&id, caller).await?;
    Ok(engine.actions.withdraw_or_refuse(&id).await.into())
}

fn parse<T: DeserializeOwned>(args: &str, tool: &str, takes: &str) -> Result<T, Refusal> {
    if !args.starts_with('{') {
        return Err(invalid(tool, takes, "the arguments are not an object"));
    }
    serde_json::from_str(args).map_err(|error| invalid(tool, takes, &excerpt(&error.to_string())))
}

fn invalid(tool: &str, takes: &str, why: &str) -> Refusal {
    Refusal::new(Reason::InvalidArguments, format!("`{tool}` takes {takes}: {why}."))
}
