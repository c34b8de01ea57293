//! Ollama's `/api/chat`.

use pawl_core::object::{self, Object};
use serde_json::{Value, json};

use super::history::Turn;
use super::{Calls, Entry, Question, body, inner, list, said, text, with_text};
use crate::Reply;
use crate::model::schema;

pub(super) fn request(question: &Question<'_>, history: &[Entry<'_>]) -> Object<'static> {
    let request = question.request;
    let messages = history.iter().flat_map(|entry| match entry {
        Entry::User(text) => vec![json!({"role": "user", "content": text}).to_string()],
        Entry::Turn(turn) => messages(turn),
    });
    let system = json!({"role": "system", "content": request.system}).to_string();
    let tools = question.tools("parameters", &schema::OLLAMA_TOOL).into_iter().map(with_one_description);
    // Its plain JSON mode gives only objects.
    let any_object = request.schema.as_ref().filter(|schema| schema["type"] == "object").map(|_| Value::from("json"));
    let settings = json!({
        "model": question.model,
        "stream": false,
        // Otherwise it drops the start of a conversation that does not fit, and says nothing.
        "truncate": false,
        "shift": false,
        "options": {"num_ctx": question.context, "num_predict": question.limit()},
        "think": question.effort.map(|effort| if effort == "none" { json!(false) } else { json!(effort) }),
        "tools": Vec::from_iter(tools.map(|function| json!({"type": "function", "function": function}))),
        "format": question.result_schema(&schema::OLLAMA_RESULT).or(any_object),
    });
    body(settings, "messages", [system].into_iter().chain(messages).collect())
}

/// Ollama drops the description of a tool's arguments as a whole.
fn with_one_description(mut tool: Value) -> Value {
    if let Some(Value::String(more)) =
        tool["parameters"].as_object_mut().and_then(|all| all.shift_remove("description"))
    {
        tool["description"] = format!("{}\n{more}", tool["description"].as_str().unwrap_or_default()).into();
    }
    tool
}

/// The model's message, and then each result, with its call's id if that has one.
fn messages(turn: &Turn<'_>) -> Vec<String> {
    let message = turn.own.clone().unwrap_or_else(|| {
        let functions = turn.calls.iter().map(|call| with_text(json!({"name": call.name}), "arguments", &call.args));
        let calls = object::array(functions.map(|function| with_text(json!({}), "function", &function)));
        with_text(json!({"role": "assistant", "content": turn.text.unwrap_or_default()}), "tool_calls", &calls)
    });
    let ids = Vec::from_iter(list(&Object::lenient(&message), "tool_calls").iter().map(|call| text(call, "id")));
    let results = turn.calls.iter().zip(ids).map(|(call, id)| {
        let mut result = json!({"role": "tool", "tool_name": call.name, "content": call.result});
        if !id.is_empty() {
            result["tool_call_id"] = id.into();
        }
        result.to_string()
    });
    [message].into_iter().chain(results).collect()
}

pub(super) fn read(body: &Object<'_>, calls: &mut Calls<'_>) -> Option<(Reply, String)> {
    let message = Object::lenient(body.given("message").filter(|message| message.starts_with('{'))?);
    let called = list(&message, "tool_calls").into_iter().map(|mut call| {
        let (id, mut function) = (calls.id(&mut call, "id"), inner(&call, "function").into_owned());
        calls.take(id, &mut function, "arguments");
        call.with("function", function.text()).text()
    });
    let called = object::array(called);
    let turn = if called == "[]" { message.view() } else { message.view().with("tool_calls", called) };
    // It is not done if it gave up on a model that repeats itself.
    let reason = if body.get("done") == Some("false") { "length".to_owned() } else { text(body, "done_reason") };
    Some((said(text(&message, "content"), &reason), turn.text()))
}
