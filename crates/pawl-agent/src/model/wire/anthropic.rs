//! Anthropic's Messages API.

use pawl_core::object::{self, Object};
use serde_json::{Value, json};

use super::history::{Call, Turn};
use super::{Calls, Entry, Question, body, count, inner, list, said, text, with_text};
use crate::model::schema;
use crate::{Reply, Tokens};

pub(super) fn request(question: &Question<'_>, history: &[Entry<'_>]) -> Object<'static> {
    let request = question.request;
    let cache = json!({"type": "ephemeral"});
    // Writing to the cache costs extra, so a prompt that is likely to be sent once is not marked. The mark before the
    // last is where the previous round's entry ends: Anthropic searches back only 20 blocks for it.
    let mut marks = if request.tools.is_empty() && history.len() == 1 { 0 } else { 2 };
    let mut messages = Vec::new();
    for entry in history.iter().rev() {
        let mut blocks = match entry {
            Entry::User(text) => vec![json!({"type": "text", "text": text})],
            Entry::Turn(turn) => turn.calls.iter().map(tool_result).collect(),
        };
        if let Some(last) = blocks.last_mut() {
            if marks > 0 {
                (last["cache_control"], marks) = (cache.clone(), marks - 1);
            }
            messages.push(json!({"role": "user", "content": blocks}).to_string());
        }
        if let Entry::Turn(turn) = entry {
            messages.push(with_text(json!({"role": "assistant"}), "content", &content(turn)));
        }
    }
    messages.reverse();

    let mut output = json!({});
    if let Some(schema) = question.result_schema(&schema::ANTHROPIC_RESULT) {
        output["format"] = json!({"type": "json_schema", "schema": schema});
    }
    if let Some(effort) = question.effort.filter(|effort| *effort != "none") {
        output["effort"] = effort.into();
    }
    let settings = json!({
        "model": question.model,
        "max_tokens": question.limit(),
        // This mark covers the tools too, and serves all runs of the agent.
        "system": [{"type": "text", "text": request.system, "cache_control": cache}],
        "tools": question.tools("input_schema", &schema::ANTHROPIC_TOOL),
        "thinking": question.effort.map(|effort| json!({"type": if effort == "none" { "disabled" } else { "adaptive" }})),
        "output_config": output,
    });
    body(settings, "messages", messages)
}

fn content(turn: &Turn<'_>) -> String {
    let words = turn.text.map(|text| json!({"type": "text", "text": text}).to_string());
    turn.own.clone().unwrap_or_else(|| object::array(words.into_iter().chain(turn.calls.iter().map(tool_use))))
}

pub(super) fn tool_use(call: &Call<'_>) -> String {
    with_text(json!({"type": "tool_use", "id": call.id, "name": call.name}), "input", &call.args)
}

fn tool_result(call: &Call<'_>) -> Value {
    json!({"type": "tool_result", "tool_use_id": call.id, "content": call.result})
}

pub(super) fn read(body: &Object<'_>, calls: &mut Calls<'_>) -> Option<(Reply, String)> {
    if !body.get("content")?.starts_with('[') {
        return None;
    }
    let (mut blocks, mut words) = (list(body, "content"), String::new());
    blocks.retain_mut(|block| match text(block, "type").as_str() {
        "tool_use" => {
            let id = calls.id(block, "id");
            calls.take(id, block, "input");
            true
        }
        // Models give blank text, which a request may not have.
        "text" => {
            let text = text(block, "text");
            words += &text;
            !text.trim().is_empty()
        }
        _ => true,
    });
    let (reason, explanation) = (text(body, "stop_reason"), text(&inner(body, "stop_details"), "explanation"));
    let words = if reason == "refusal" && !explanation.is_empty() { explanation } else { words };
    Some((said(words, &reason), object::array(blocks.iter().map(Object::text))))
}

pub(super) fn tokens(body: &Object<'_>) -> Tokens {
    let usage = inner(body, "usage");
    // `input_tokens` is only what comes after the cache.
    let input =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(|key| count(&usage, key));
    Tokens { input: input.into_iter().fold(0, u64::saturating_add), output: count(&usage, "output_tokens") }
}
