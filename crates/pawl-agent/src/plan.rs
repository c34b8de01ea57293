//! What an agent's rules decide.

use pawl_core::limits::PLAN_STEPS_MAX;
use pawl_core::{Json, Raw, did_you_mean};
use serde::{Deserialize, Serialize};

/// A tool's name, and arguments that are valid JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    #[serde(rename = "call")]
    pub tool: String,
    pub args: Raw,
}

/// A decision. Only the engine carries one out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    /// With no calls, there is nothing to do.
    Calls(Vec<Call>),
    /// The task is acknowledged and not done, and why.
    Skip(String),
    /// The task cannot be done, and why.
    Fail(String),
}

impl Plan {
    /// Reads what an expression gave: a list of `{call, args}`, `{skip: why}` or `{fail: why}`.
    pub(crate) fn read(value: &Json) -> Result<Self, String> {
        match (value, value.members()) {
            (Json::Array(steps), _) => steps.iter().enumerate().map(step).collect::<Result<_, _>>().map(Self::Calls),
            (_, [(word, Json::String(why))]) if word == "skip" => Ok(Self::Skip(why.clone())),
            (_, [(word, Json::String(why))]) if word == "fail" => Ok(Self::Fail(why.clone())),
            _ => Err(format!(
                "The rules gave {}, not a list of {{'call': …, 'args': …}}, {{'skip': why}} or {{'fail': why}}.",
                value.kind()
            )),
        }
    }

    pub(crate) fn within_limit(self) -> Result<Self, String> {
        match &self {
            Self::Calls(calls) if calls.len() > PLAN_STEPS_MAX => {
                Err(format!("The plan has {} steps, and the most is {PLAN_STEPS_MAX}.", calls.len()))
            }
            _ => Ok(self),
        }
    }
}

fn step((index, step): (usize, &Json)) -> Result<Call, String> {
    const KEYS: [&str; 2] = ["call", "args"];
    let wrong = |what: String| format!("Step {} of the plan {what}", index + 1);
    if let Some((key, _)) = step.members().iter().find(|(key, _)| !KEYS.contains(&key.as_str())) {
        return Err(wrong(format!("has the unknown key `{key}`.{}", did_you_mean(key, KEYS))));
    }
    let tool = step.get("call").and_then(Json::as_str).ok_or_else(|| wrong("names no tool in `call`.".to_owned()))?;
    Ok(Call { tool: tool.to_owned(), args: Raw::from(step.get("args").unwrap_or(&Json::object([]))) })
}
