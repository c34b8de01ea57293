//! OpenAI's Chat Completions, which most other servers speak too.

use pawl_core::object::{self, Object};
use serde_json::json;

use super::history::Call;
use super::{Calls, Entry, Question, body, gemini, inner, list, said, stop, text};
use crate::model::schema;
use crate::{Reply, Stop};

pub(super) fn request(question: &Question<'_>, history: &[Entry<'_>]) -> Object<'static> {
    let mut messages = vec![json!({"role": "system", "content": question.request.system}).to_string()];
    for entry in history {
        match entry {
            Entry::User(text) => messages.push(json!({"role": "user", "content": text}).to_string()),
            Entry::Turn(turn) => {
                let is_gemini = question.model.trim_start_matches("models/").starts_with("gemini");
                messages.push(turn.own.clone().unwrap_or_else(|| assistant(turn.text, &turn.calls, is_gemini)));
                let result = |call: &Call<'_>| json!({"role": "tool", "tool_call_id": call.id, "content": call.result});
                messages.extend(turn.calls.iter().map(|call| result(call).to_string()));
            }
        }
    }
    let tools = question.tools("parameters", &schema::OPENAI).into_iter();
    let format = question.result_schema(&schema::OPENAI);
    let limit = if question.dialect.completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    let settings = json!({
        "model": question.model,
        "stream": false,
        limit: question.limit(),
        "reasoning_effort": question.effort,
        "tools": Vec::from_iter(tools.map(|function| json!({"type": "function", "function": function}))),
        "response_format":
            format.map(|schema| json!({"type": "json_schema", "json_schema": {"name": "result", "schema": schema}})),
    });
    body(settings, "messages", messages)
}

/// A turn from its words and calls. Gemini wants a signature on its first call, behind this API too.
pub(super) fn assistant(text: Option<&str>, calls: &[Call<'_>], is_gemini: bool) -> String {
    let mut message = json!({"role": "assistant", "content": text.unwrap_or_default()});
    if !calls.is_empty() {
        let function = |call: &Call<'_>| json!({"name": call.name, "arguments": call.args});
        let calls = calls.iter().map(|call| json!({"id": call.id, "type": "function", "function": function(call)}));
        message["tool_calls"] = calls.collect();
        if is_gemini {
            message["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": gemini::UNSIGNED}});
        }
    }
    message.to_string()
}

pub(super) fn read(body: &Object<'_>, calls: &mut Calls<'_>) -> Option<(Reply, String)> {
    let choice = list(body, "choices").into_iter().next()?;
    let reason = text(&choice, "finish_reason");
    // A filter may leave no message at all.
    let message = Object::lenient(choice.given("message").or((stop(&reason) != Stop::Finished).then_some("{}"))?);
    let called = list(&message, "tool_calls").into_iter().map(|mut call| {
        let (id, mut function) = (calls.id(&mut call, "id"), inner(&call, "function").into_owned());
        calls.take(id, &mut function, "arguments");
        call.set_if_absent("type", r#""function""#);
        call.with("function", function.text()).text()
    });
    let called = object::array(called);

    // Mistral gives a list, with its reasoning among the text.
    let chunks = list(&message, "content").into_iter().filter(|chunk| text(chunk, "type") == "text");
    let words = chunks.fold(text(&message, "content"), |words, chunk| words + &text(&chunk, "text"));
    let reply = match text(&message, "refusal") {
        refusal if refusal.is_empty() => said(words, &reason),
        refusal => Reply::text(refusal).stopped(Stop::Refused),
    };

    // Servers answer with empty members that they do not take, and requests have no `annotations`.
    let mut turn = message.view().with("role", r#""assistant""#).with("tool_calls", called.as_str());
    turn.retain(|key| match key {
        "role" | "content" => true,
        "tool_calls" => called != "[]",
        _ => key != "annotations" && message.has(key),
    });
    Some((reply, turn.text()))
}
