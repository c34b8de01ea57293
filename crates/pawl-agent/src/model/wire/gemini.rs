//! Gemini's `generateContent`.

use pawl_core::object::{self, Object};
use serde_json::json;

use super::history::{Call, Turn};
use super::{Calls, Entry, Question, body, count, inner, list, said, text, with_text};
use crate::model::schema;
use crate::{Reply, Stop, Tokens};

/// Gemini refuses a turn whose first call has no signature, and takes this for a call that another model made.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn path(model: &str) -> String {
    let is_whole = ["models/", "tunedModels/"].iter().any(|collection| model.starts_with(collection));
    format!("{}{model}:generateContent", if is_whole { "" } else { "models/" })
}

pub(super) fn request(question: &Question<'_>, history: &[Entry<'_>]) -> Object<'static> {
    let contents = history.iter().flat_map(|entry| match entry {
        Entry::User(text) => vec![json!({"role": "user", "parts": [{"text": text}]}).to_string()],
        Entry::Turn(turn) => contents(turn),
    });
    let mut config = json!({"maxOutputTokens": question.limit()});
    if let Some(schema) = question.result_schema(&schema::GEMINI) {
        (config["responseMimeType"], config["responseJsonSchema"]) = ("application/json".into(), schema);
    }
    match question.effort {
        Some("none") => config["thinkingConfig"] = json!({"thinkingBudget": 0}),
        Some(level) => config["thinkingConfig"] = json!({"thinkingLevel": level.to_uppercase()}),
        None => {}
    }
    let tools = Some(question.tools("parametersJsonSchema", &schema::GEMINI)).filter(|tools| !tools.is_empty());
    let settings = json!({
        "systemInstruction": {"parts": [{"text": question.request.system}]},
        "tools": tools.map(|tools| json!([{"functionDeclarations": tools}])),
        "generationConfig": config,
    });
    body(settings, "contents", contents.collect())
}

/// The model's parts, and then all their results in one message, each with its call's id if that has one.
fn contents(turn: &Turn<'_>) -> Vec<String> {
    let parts = turn.own.clone().unwrap_or_else(|| {
        let calls = turn.calls.iter().enumerate().map(|(index, call)| {
            let signed = if index == 0 { json!({"thoughtSignature": UNSIGNED}) } else { json!({}) };
            with_text(signed, "functionCall", &function_call(call, false))
        });
        object::array(turn.text.map(|text| json!({"text": text}).to_string()).into_iter().chain(calls))
    });
    let sent = object::items(&parts).into_iter().flatten().map(Object::lenient);
    let ids = sent.filter(|part| part.has("functionCall")).map(|part| text(&inner(&part, "functionCall"), "id"));
    let results = turn.calls.iter().zip(ids).map(|(call, id)| {
        let mut response = json!({"name": call.name, "response": {"output": call.result}});
        if !id.is_empty() {
            response["id"] = id.into();
        }
        json!({"functionResponse": response})
    });
    let results = Some(Vec::from_iter(results)).filter(|results| !results.is_empty());
    let results = results.map(|parts| json!({"role": "user", "parts": parts}).to_string());
    [with_text(json!({"role": "model"}), "parts", &parts)].into_iter().chain(results).collect()
}

pub(super) fn function_call(call: &Call<'_>, with_id: bool) -> String {
    let named = if with_id { json!({"id": call.id, "name": call.name}) } else { json!({"name": call.name}) };
    with_text(named, "args", &call.args)
}

pub(super) fn tokens(body: &Object<'_>) -> Tokens {
    let usage = inner(body, "usageMetadata");
    let sum = |keys: [&str; 2]| count(&usage, keys[0]).saturating_add(count(&usage, keys[1]));
    let input = sum(["promptTokenCount", "toolUsePromptTokenCount"]);
    let output = sum(["candidatesTokenCount", "thoughtsTokenCount"]);
    Tokens { input, output: output.max(count(&usage, "totalTokenCount").saturating_sub(input)) }
}

pub(super) fn read(body: &Object<'_>, calls: &mut Calls<'_>) -> Option<(Reply, String)> {
    let candidate = list(body, "candidates").into_iter().next();
    let blocked = text(&inner(body, "promptFeedback"), "blockReason");
    if !blocked.is_empty() {
        let reply = Reply::text(format!("The prompt was blocked: {blocked}.")).stopped(Stop::Refused);
        return Some((reply, "[]".to_owned()));
    }
    // A reply that is empty may have no candidate, and is billed all the same.
    let candidate = candidate.or_else(|| body.has("usageMetadata").then(Object::new))?;
    let content = inner(&candidate, "content");
    let (mut parts, mut words) = (list(&content, "parts"), String::new());
    for part in &mut parts {
        if part.has("functionCall") {
            let mut function = inner(part, "functionCall").into_owned();
            let id = calls.id(&mut function, "id");
            calls.take(id, &mut function, "args");
            part.set("functionCall", function.text());
        } else if !part.is_true("thought") {
            words += &text(part, "text");
        }
    }
    // An empty part is refused, unless it carries a signature.
    parts.retain(|part| part.members().any(|member| member != ("text", r#""""#)));
    let reply = said(words, &text(&candidate, "finishReason"));
    Some((reply, object::array(parts.iter().map(Object::text))))
}
