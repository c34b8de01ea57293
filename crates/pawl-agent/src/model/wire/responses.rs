//! OpenAI's Responses API. Nothing is stored there: each request carries the reasoning so far, encrypted.

use pawl_core::object::{self, Object};
use serde_json::json;

use super::history::Turn;
use super::{Calls, Entry, Question, body, inner, list, said, text};
use crate::model::schema;
use crate::{Reply, Stop};

/// The API refuses a lower limit.
pub(super) const OUTPUT_TOKENS_MIN: u32 = 16;

pub(super) fn request(question: &Question<'_>, history: &[Entry<'_>]) -> Object<'static> {
    let input = history.iter().flat_map(|entry| match entry {
        Entry::User(text) => vec![json!({"role": "user", "content": text}).to_string()],
        Entry::Turn(turn) => items(turn),
    });
    let mut tools = question.tools("parameters", &schema::OPENAI);
    for tool in &mut tools {
        // Unless it is told, this API makes a schema strict, and the model must then fill in every optional argument.
        (tool["type"], tool["strict"]) = ("function".into(), false.into());
    }
    let format =
        |schema| json!({"format": {"type": "json_schema", "name": "result", "schema": schema, "strict": false}});
    let settings = json!({
        "model": question.model,
        "instructions": question.request.system,
        "store": false,
        "include": question.dialect.encrypted_reasoning.then_some(["reasoning.encrypted_content"]),
        "max_output_tokens": question.limit(),
        "reasoning": question.effort.map(|effort| json!({"effort": effort})),
        "tools": tools,
        "text": question.result_schema(&schema::OPENAI).map(format),
    });
    body(settings, "input", input.collect())
}

fn items(turn: &Turn<'_>) -> Vec<String> {
    let mut items = Vec::new();
    if let Some(own) = turn.own.as_deref().and_then(object::items) {
        items.extend(own.into_iter().map(str::to_owned));
    } else {
        let calls = turn.calls.iter().map(
            |call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.args}),
        );
        let words = turn.text.map(|text| json!({"role": "assistant", "content": text}));
        items.extend(words.into_iter().chain(calls).map(|item| item.to_string()));
    }
    let results = turn
        .calls
        .iter()
        .map(|call| json!({"type": "function_call_output", "call_id": call.id, "output": call.result}));
    items.extend(results.map(|item| item.to_string()));
    items
}

pub(super) fn read(body: &Object<'_>, calls: &mut Calls<'_>) -> Option<(Reply, String)> {
    let status = text(body, "status");
    if !body.has("output") || status == "failed" {
        return None;
    }
    let (mut items, mut words, mut commentary, mut refusal) =
        (list(body, "output"), String::new(), String::new(), None);
    for item in &mut items {
        match text(item, "type").as_str() {
            "function_call" => {
                let id = calls.id(item, "call_id");
                calls.take(id, item, "arguments");
            }
            "message" => {
                let said = if text(item, "phase") == "commentary" { &mut commentary } else { &mut words };
                for part in list(item, "content") {
                    *said += &text(&part, "text");
                    refusal = refusal.or(part.has("refusal").then(|| text(&part, "refusal")));
                }
            }
            _ => {}
        }
    }
    // What the model says on its way is no part of its result.
    if words.is_empty() && items.iter().any(|item| text(item, "type") == "function_call") {
        words = commentary;
    }
    let reason = Some(text(&inner(body, "incomplete_details"), "reason")).filter(|reason| !reason.is_empty());
    let mut reply = match refusal {
        Some(refusal) => Reply::text(refusal).stopped(Stop::Refused),
        None => said(words, &reason.unwrap_or(status)),
    };
    let is_unfinished = |item: &Object<'_>| {
        text(item, "type") != "reasoning" && matches!(text(item, "status").as_str(), "incomplete" | "in_progress")
    };
    if reply.stop == Stop::Finished && items.iter().any(is_unfinished) {
        reply.stop = Stop::CutOff;
    }
    // Reasoning is refused without the item that it led to.
    while items.pop_if(|item| text(item, "type") == "reasoning").is_some() {}
    Some((reply, object::array(items.iter().map(Object::text))))
}
