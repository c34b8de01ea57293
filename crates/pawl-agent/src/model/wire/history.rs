//! The conversation so far, in the steps that every API has.
//!
//! A reply's memo holds its turn in the provider's own form. Only the model that made it gets that back, since reasoning
//! is signed for one model. Any other is shown the turn's words and calls.

use std::collections::HashSet;

use pawl_core::Digest;
use pawl_core::object::{self, Object};

use super::calls::{is_plain, made_id, shown_args, wire_name};
use super::{Question, format_1};
use crate::limits::provider::CALL_ID_BYTES_MAX;
use crate::{Message, Reply};

pub(super) enum Entry<'a> {
    User(&'a str),
    Turn(Turn<'a>),
}

/// A reply, and what came of its calls.
pub(super) struct Turn<'a> {
    /// The JSON that the provider gave, if it is to go back.
    pub own: Option<String>,
    pub text: Option<&'a str>,
    pub calls: Vec<Call<'a>>,
}

pub(super) struct Call<'a> {
    pub id: String,
    pub name: String,
    /// A JSON object.
    pub args: String,
    pub result: &'a str,
}

pub(super) fn memo(question: &Question<'_>, reply: &Reply, turn: &str) -> String {
    let memo = Object::new().with("of", object::quote(&mark(question, reply))).with("turn", turn);
    if question.replays { memo } else { memo.with("first", "true") }.text()
}

/// Ties a memo to its model, and to the reply as it was: a program that wraps a provider may change one.
fn mark(question: &Question<'_>, reply: &Reply) -> String {
    let calls = Vec::from_iter(reply.calls.iter().map(|call| [&call.id, &call.tool, &call.args]));
    let whole = serde_json::json!([question.dialect.api.path(""), question.model, reply.text, calls]);
    Digest::of(&[whole.to_string().as_bytes()]).to_name()
}

pub(super) fn of<'a>(question: &Question<'a>) -> Vec<Entry<'a>> {
    let messages = &question.request.messages;
    // A signature may cover all that came before it. So turns that were once sent bare are always sent bare.
    let is_first = |message: &Message| match message {
        Message::Assistant(Reply { memo: Some(memo), .. }) => Object::lenient(memo).is_true("first"),
        _ => false,
    };
    let first = if question.replays { messages.iter().rposition(is_first).unwrap_or(0) } else { messages.len() };
    let (mut entries, mut ids, mut turns) = (Vec::new(), HashSet::new(), 0);
    for (at, message) in messages.iter().enumerate() {
        match message {
            Message::User(text) => entries.push(Entry::User(text)),
            Message::Tool { .. } => {}
            Message::Assistant(reply) => {
                let own = if at >= first { own_turn(question, reply) } else { None };
                entries.push(Entry::Turn(turn(reply, own, &messages[at + 1..], turns, &mut ids)));
                turns += 1;
            }
        }
    }
    entries
}

fn own_turn(question: &Question<'_>, reply: &Reply) -> Option<String> {
    let text = reply.memo.as_deref()?;
    let memo = Object::lenient(text);
    match memo.string("of") {
        Some(of) => memo.get("turn").filter(|_| of == mark(question, reply)).map(str::to_owned),
        None => format_1::turn(question.dialect.api, text, reply),
    }
}

fn turn<'a>(
    reply: &'a Reply,
    own: Option<String>,
    later: &'a [Message],
    number: usize,
    ids: &mut HashSet<&'a str>,
) -> Turn<'a> {
    let text = Some(reply.text.as_str()).filter(|text| !text.trim().is_empty());
    if text.is_none() && reply.calls.is_empty() {
        // Providers reject an empty turn and one that is all reasoning, and some reject two of the user's in a row.
        return Turn { own: None, text: Some("(no reply)"), calls: Vec::new() };
    }
    let mut results = later.iter().map_while(|message| match message {
        Message::Tool { text, .. } => Some(text.as_str()),
        _ => None,
    });
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        // Another provider's id may have a form that this one rejects, or come again in each turn.
        let is_usable = (1..=CALL_ID_BYTES_MAX).contains(&call.id.len()) && call.id.chars().all(is_plain);
        let id =
            if ids.insert(&call.id) && is_usable || own.is_some() { call.id.clone() } else { made_id(number, index) };
        Call {
            id,
            name: wire_name(&call.tool),
            args: shown_args(&call.args),
            result: results.next().unwrap_or_default(),
        }
    });
    let calls = calls.collect();
    Turn { own, text, calls }
}
