//! Signed reasoning as the journal's format 1 stored it: `[API, [PART, …]]`, with each part tagged by its kind.

use pawl_core::object::{self, Object};
use serde_json::{Value, json};

use super::calls::{shown_args, wire_name};
use super::history::Call;
use super::{Api, anthropic, chat, gemini, with_text};
use crate::Reply;

/// The turn in the provider's own form, if the memo came from this API. That format did not name the model.
pub(super) fn turn(api: Api, memo: &str, reply: &Reply) -> Option<String> {
    let (from, parts): (String, Vec<Value>) = serde_json::from_str(memo).ok()?;
    let calls = reply.calls.iter().map(|call| Call {
        id: call.id.clone(),
        name: wire_name(&call.tool),
        args: shown_args(&call.args),
        result: "",
    });
    let calls = Vec::from_iter(calls);
    match (from.as_str(), api) {
        ("OpenAI", Api::Chat) => {
            let details = Value::from_iter(parts.iter().filter_map(|part| part.pointer("/Custom/data").cloned()));
            let message = chat::assistant(Some(&reply.text), &calls, false);
            Some(Object::lenient(&message).with("reasoning_details", details.to_string()).text())
        }
        ("Anthropic", Api::Anthropic) => Some(blocks(&parts, &calls)),
        ("Gemini", Api::Gemini) => Some(gemini_parts(&parts, &calls)),
        _ => None,
    }
}

/// A signature comes just before its thinking.
fn blocks(parts: &[Value], calls: &[Call<'_>]) -> String {
    let (mut calls, mut signature) = (calls.iter(), &Value::Null);
    object::array(parts.iter().filter_map(Value::as_object).flatten().filter_map(|(kind, part)| match kind.as_str() {
        "ThoughtSignature" => {
            signature = part;
            None
        }
        "ReasoningContent" => Some(json!({"type": "thinking", "thinking": part, "signature": signature}).to_string()),
        "Text" if part.as_str()?.trim().is_empty() => None,
        "Text" => Some(json!({"type": "text", "text": part}).to_string()),
        "ToolCall" => calls.next().map(anthropic::tool_use),
        _ => part.get("data").map(Value::to_string),
    }))
}

/// A signature comes just before the part that it signs.
fn gemini_parts(parts: &[Value], calls: &[Call<'_>]) -> String {
    let (mut calls, mut signature) = (calls.iter(), None);
    object::array(parts.iter().filter_map(Value::as_object).flatten().filter_map(|(kind, part)| {
        let (key, value) = match kind.as_str() {
            "ThoughtSignature" => {
                signature = Some(part);
                return None;
            }
            "Text" => ("text", part.to_string()),
            // An id that starts so was made up, for a call that had none.
            "ToolCall" => {
                let call = calls.next()?;
                ("functionCall", gemini::function_call(call, !call.id.starts_with("call#")))
            }
            _ => return None,
        };
        Some(with_text(signature.take().map_or(json!({}), |signed| json!({"thoughtSignature": signed})), key, &value))
    }))
}
