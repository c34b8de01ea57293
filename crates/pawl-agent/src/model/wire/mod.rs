//! Each API's requests and replies.
//!
//! Bodies are taken apart and put together as text, one level at a time, so that a number keeps its digits and a turn
//! keeps what Pawl does not understand.

mod anthropic;
mod calls;
mod chat;
mod format_1;
mod gemini;
mod history;
mod ollama;
mod responses;

use pawl_core::Json;
use pawl_core::object::{self, Object};
use serde_json::Value;

use super::schema::{self, Form};
use super::{Reply, Request, Stop, Tokens};
use calls::Calls;
use history::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

impl Api {
    /// The values of `reasoning_effort` that it has a setting for.
    pub(super) fn efforts(self) -> &'static [&'static str] {
        match self {
            Self::Chat | Self::Responses => &["none", "minimal", "low", "medium", "high", "xhigh", "max"],
            Self::Anthropic => &["none", "low", "medium", "high", "xhigh", "max"],
            Self::Gemini => &["none", "minimal", "low", "medium", "high", "xhigh"],
            Self::Ollama => &["none", "low", "medium", "high", "max"],
        }
    }

    pub(super) fn headers(self, key: &str) -> Vec<(&'static str, String)> {
        match self {
            Self::Chat | Self::Responses => vec![("authorization", format!("Bearer {key}"))],
            Self::Anthropic => vec![("x-api-key", key.to_owned()), ("anthropic-version", "2023-06-01".to_owned())],
            Self::Gemini => vec![("x-goog-api-key", key.to_owned())],
            Self::Ollama => Vec::new(),
        }
    }

    /// What an answer says that it cost, whether or not it holds a reply.
    pub(super) fn tokens(self, body: &str) -> Tokens {
        let body = Object::lenient(body);
        match self {
            Self::Chat => openai_tokens(&body, "prompt_tokens", "completion_tokens"),
            Self::Responses => openai_tokens(&body, "input_tokens", "output_tokens"),
            Self::Anthropic => anthropic::tokens(&body),
            Self::Gemini => gemini::tokens(&body),
            Self::Ollama => Tokens { input: count(&body, "prompt_eval_count"), output: count(&body, "eval_count") },
        }
    }

    /// What follows `base_url`.
    pub(super) fn path(self, model: &str) -> String {
        match self {
            Self::Chat => "chat/completions".to_owned(),
            Self::Responses => "responses".to_owned(),
            Self::Anthropic => "messages".to_owned(),
            Self::Gemini => gemini::path(model),
            Self::Ollama => "api/chat".to_owned(),
        }
    }
}

/// What a server takes. It is guessed from the server's address, and corrected by its refusals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dialect {
    pub api: Api,
    /// Chat Completions' limit is `max_completion_tokens`, which many compatible servers do not know.
    pub completion_tokens: bool,
    /// The Responses API is asked for encrypted reasoning.
    pub encrypted_reasoning: bool,
}

/// One request, and how to word it.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub request: &'a Request,
    pub model: &'a str,
    pub effort: Option<&'static str>,
    pub dialect: Dialect,
    /// The request's `max_tokens`, or less if the provider has refused that.
    pub max_tokens: u32,
    /// The provider is asked to hold the reply to the result's schema. The system message has it in any case.
    pub holds_to_schema: bool,
    /// Earlier turns go back as they came, and not as their words and calls alone.
    pub replays: bool,
    /// The context length to ask Ollama for.
    pub context: Option<u64>,
}

impl Question<'_> {
    pub(super) fn body(&self) -> String {
        let history = history::of(self);
        let body = match self.dialect.api {
            Api::Chat => chat::request(self, &history),
            Api::Responses => responses::request(self, &history),
            Api::Anthropic => anthropic::request(self, &history),
            Api::Gemini => gemini::request(self, &history),
            Api::Ollama => ollama::request(self, &history),
        };
        body.text()
    }

    /// The limit on the reply's tokens, as it is sent.
    pub(super) fn limit(&self) -> u32 {
        self.max_tokens.max(if self.dialect.api == Api::Responses { responses::OUTPUT_TOKENS_MIN } else { 1 })
    }

    /// Nothing, if the JSON in `body` is not a model's reply.
    pub(super) fn read(&self, body: &str, tokens: Tokens) -> Option<Reply> {
        let (body, mut calls) = (Object::lenient(body), Calls::new(self));
        let (reply, turn) = match self.dialect.api {
            Api::Chat => chat::read(&body, &mut calls),
            Api::Responses => responses::read(&body, &mut calls),
            Api::Anthropic => anthropic::read(&body, &mut calls),
            Api::Gemini => gemini::read(&body, &mut calls),
            Api::Ollama => ollama::read(&body, &mut calls),
        }?;
        // Some servers, such as llama.cpp, call a reply complete when it stops at the limit.
        let is_at_limit = reply.stop == Stop::Finished && tokens.output == u64::from(self.limit());
        let stop = if is_at_limit { Stop::CutOff } else { reply.stop };
        let reply = Reply { calls: calls.finish(), stop, tokens, ..reply };
        Some(Reply { memo: Some(history::memo(self, &reply, &turn)), ..reply })
    }

    /// Each tool's name, description and schema, the last under `schema_key`.
    fn tools(&self, schema_key: &str, form: &Form) -> Vec<Value> {
        let tools = self.request.tools.iter().map(|tool| {
            let (name, schema) = (calls::wire_name(&tool.name), schema::of_tool(&tool.schema, form));
            serde_json::json!({"name": name, "description": tool.description, schema_key: schema})
        });
        tools.collect()
    }

    fn result_schema(&self, form: &Form) -> Option<Value> {
        schema::of_result(self.request.schema.as_ref().filter(|_| self.holds_to_schema)?, form)
    }
}

/// The members of `settings` that are not `null` or an empty list or object, and a list of JSON texts under `key`.
fn body(settings: Value, key: &'static str, list: Vec<String>) -> Object<'static> {
    let members = settings.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value.to_string()));
    let given = members.filter(|(_, value)| !["null", "[]", "{}"].contains(&value.as_str()));
    given.fold(Object::new(), |body, (name, value)| body.with(name, value)).with(key, object::array(list))
}

/// An object of these members, with one more that is JSON text already.
fn with_text(members: Value, key: &str, text: &str) -> String {
    Object::lenient(&members.to_string()).with(key, text).text()
}

/// An empty object unless the member is one.
fn inner<'a>(outer: &'a Object<'_>, key: &str) -> Object<'a> {
    outer.get(key).map(Object::lenient).unwrap_or_default()
}

fn list<'a>(outer: &'a Object<'_>, key: &str) -> Vec<Object<'a>> {
    outer.items(key).into_iter().flatten().map(Object::lenient).collect()
}

/// Empty unless the member is a string. Half of a character, as at the end of a reply that was cut off, is let pass.
fn text(outer: &Object<'_>, key: &str) -> String {
    match outer.get(key).filter(|value| value.starts_with('"')).map(Json::parse_lenient) {
        Some(Ok(Json::String(text))) => text,
        _ => String::new(),
    }
}

fn count(usage: &Object<'_>, key: &str) -> u64 {
    usage.get(key).and_then(|count| count.parse::<f64>().ok()).map_or(0, |count| count as u64)
}

/// Tokens in OpenAI's form. Some compatible servers leave reasoning out of the output, though it is billed.
fn openai_tokens(body: &Object<'_>, input: &str, output: &str) -> Tokens {
    let usage = inner(body, "usage");
    let reasoning = count(&inner(&usage, &format!("{output}_details")), "reasoning_tokens");
    let (input, output) = (count(&usage, input), count(&usage, output));
    let output = if reasoning > output { output.saturating_add(reasoning) } else { output };
    Tokens { input, output: output.max(count(&usage, "total_tokens").saturating_sub(input)) }
}

/// Providers keep adding ways to break off, so a reason that is not known is one of those.
fn stop(reason: &str) -> Stop {
    match reason.to_ascii_lowercase().as_str() {
        "" | "stop" | "end_turn" | "stop_sequence" | "complete" | "completed" | "eos" | "eos_token" => Stop::Finished,
        "tool_calls" | "tool_use" | "function_call" => Stop::Finished,
        "content_filter"
        | "refusal"
        | "safety"
        | "recitation"
        | "language"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "escalation"
        | "model_armor"
        | "image_safety"
        | "image_prohibited_content"
        | "image_recitation" => Stop::Refused,
        _ => Stop::CutOff,
    }
}

/// A reply in these words. If it is a refusal with none, it says what the provider called it.
fn said(words: String, reason: &str) -> Reply {
    match stop(reason) {
        Stop::Refused if words.trim().is_empty() => Reply::text(format!("The reason given is {reason}.")),
        _ => Reply::text(words),
    }
    .stopped(stop(reason))
}
