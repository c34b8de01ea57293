//! The JSON-RPC envelope, read and written.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error::{Error, INVALID_REQUEST, PARSE};
use super::object::{items, quote, unquote};
use super::skim::Skim;
use crate::limits::{BATCH_MESSAGES_MAX, ID_BYTES_MAX};

/// A result object as JSON text, or an error.
pub(crate) type Answer = Result<String, Error>;

/// `id` and `params` are JSON text. Absent `params` are `{}`.
#[derive(Debug)]
pub(crate) enum Message<'a> {
    Request { id: &'a str, method: Cow<'a, str>, params: &'a str },
    Notification { method: Cow<'a, str>, params: &'a str },
    Response { id: &'a str, answer: Answer },
}

/// Why some bytes are not a message, and what could still be made out.
#[derive(Debug)]
pub struct Fault {
    pub code: i64,
    pub why: String,
    pub id: Option<String>,
    /// Whether it was meant as the response to `id`.
    pub is_response: bool,
}

impl Fault {
    pub(super) fn new(code: i64, why: String, skim: &Skim) -> Self {
        let id = skim.id.as_deref().and_then(|id| str::from_utf8(id).ok());
        let id = id.filter(|id| skim.first == Some(b'{') && is_id(id)).map(String::from);
        Self { code, why, is_response: id.is_some() && skim.has_envelope && !skim.has_method, id }
    }

    /// The error for its sender. JSON-RPC gives a parse error no id, and a response's id is not the sender's own.
    pub(crate) fn response(&self) -> Line {
        let id = self.id.as_deref().filter(|_| self.code != PARSE && !self.is_response);
        Line::response(id.unwrap_or("null"), &Err(Error::new(self.code, &self.why)))
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

fn is_id(json: &str) -> bool {
    json.len() <= ID_BYTES_MAX
        && json.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<IgnoredAny>(json).is_ok()
}

/// The one spelling of an id, by which a cancellation finds its request.
pub(crate) fn id_key(id: &str) -> String {
    if id.contains('\\') { unquote(id).map_or_else(|| id.into(), |text| quote(&text)) } else { id.into() }
}

/// The number in an id or token that Pawl gave out. Some peers send it back as a string.
pub(crate) fn own_id(id: &str) -> Option<u64> {
    id.trim_matches('"').parse().ok()
}

impl<'a> Message<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Fault> {
        let message = match serde_json::from_str::<Envelope>(text) {
            Ok(envelope) if text.trim_start().starts_with('{') => Self::open(envelope).map_err(String::from),
            Ok(_) => Err("a message must be an object".into()),
            Err(error) => Err(error.to_string()),
        };
        message.map_err(|why| {
            let (code, why) = match serde_json::from_str::<IgnoredAny>(text) {
                Ok(_) => (INVALID_REQUEST, format!("the message is not JSON-RPC 2.0: {why}")),
                Err(error) => (PARSE, format!("the message is not JSON: {error}")),
            };
            Fault::new(code, why, &Skim::of(text.as_bytes()))
        })
    }

    fn open(envelope: Envelope<'a>) -> Result<Self, &'static str> {
        let Envelope { jsonrpc, id, method, params, result, error } = envelope;
        if jsonrpc.and_then(|version| unquote(version.get())).as_deref() != Some("2.0") {
            return Err(r#"it needs "jsonrpc": "2.0""#);
        }
        let id = id.map(RawValue::get);
        let object = |value: &'a RawValue, why| Some(value.get()).filter(|text| text.starts_with('{')).ok_or(why);
        let Some(method) = method else {
            let answer = match (result, error) {
                (Some(result), None) => Ok(object(result, "result must be an object")?.into()),
                (None, Some(error)) => Err(Error(object(error, "error must be an object")?.into())),
                _ => return Err("it needs a method, or one of result and error"),
            };
            return Ok(Self::Response { id: id.unwrap_or("null"), answer });
        };
        let method = unquote(method.get()).ok_or("method must be a string")?;
        let params = params.map_or(Ok("{}"), |params| object(params, "params must be an object"))?;
        match id {
            None => Ok(Self::Notification { method, params }),
            Some(id) if is_id(id) => Ok(Self::Request { id, method, params }),
            Some(_) => Err("id must be a short string or a number"),
        }
    }
}

/// The messages in `text`, if it is a batch, which revision 2025-03-26 allows.
pub(crate) fn batch(text: &str) -> Option<Result<Vec<&str>, Fault>> {
    if !text.trim_start().starts_with('[') {
        return None;
    }
    // Counted first, with nothing kept, so that a long one costs no memory.
    let count = serde_json::from_str::<Vec<IgnoredAny>>(text).ok()?.len();
    if !(1..=BATCH_MESSAGES_MAX).contains(&count) {
        let why = format!("a batch holds 1 to {BATCH_MESSAGES_MAX} messages, and this has {count}");
        return Some(Err(Fault::new(INVALID_REQUEST, why, &Skim::default())));
    }
    items(text).map(Ok)
}

/// A message to send, with no line break in it.
#[derive(Debug)]
pub(crate) struct Line(String);

impl Line {
    /// JSON allows a bare CR between tokens, and many readers end a line there. Left in, it would let a client
    /// smuggle a second request past the gate inside the first one's `_meta`.
    pub(crate) fn new(json: String) -> Self {
        let broken = memchr::memchr2(b'\r', b'\n', json.as_bytes()).is_some();
        Self(if broken { json.replace(['\r', '\n'], " ") } else { json })
    }

    pub(crate) fn request(id: u64, method: &str, params: &str) -> Self {
        Self::new(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, quote(method)))
    }

    pub(crate) fn notification(method: &str, params: &str) -> Self {
        Self::new(format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, quote(method)))
    }

    pub(crate) fn response(id: &str, answer: &Answer) -> Self {
        let (key, value) = match answer {
            Ok(result) => (r#","result":"#, result),
            Err(error) => (r#","error":"#, &error.0),
        };
        Self::new([r#"{"jsonrpc":"2.0","id":"#, id, key, value, "}"].concat())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn into_string(self) -> String {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_fault_has_its_code_and_id() {
        for (text, code, id) in [
            (r#"{"jsonrpc":"2.0","id":9,"method":"a""#, PARSE, "null"),
            (r#"{"id":9,"method":"a"}"#, INVALID_REQUEST, "9"),
            (r#"{"jsonrpc":"2.0","id":"x","method":"a","method":"b"}"#, INVALID_REQUEST, r#""x""#),
            (r#"{"jsonrpc":"2.0","id":9,"method":"a","params":[]}"#, INVALID_REQUEST, "9"),
            (r#"{"jsonrpc":"2.0","id":null,"method":"a"}"#, INVALID_REQUEST, "null"),
            (r#"{"jsonrpc":"2.0","id":{},"method":"a"}"#, INVALID_REQUEST, "null"),
            (r#"{"jsonrpc":"2.0","id":9,"result":3}"#, INVALID_REQUEST, "null"),
            (r#"["2.0",1,"a",{},null,null]"#, INVALID_REQUEST, "null"),
            ("7", INVALID_REQUEST, "null"),
        ] {
            let line = Message::parse(text).unwrap_err().response().into_string();
            assert!(
                line.starts_with(&format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"#)),
                "{text}: {line}"
            );
        }
    }

    #[test]
    fn a_line_of_a_json_log_is_not_taken_for_a_response() {
        assert!(!Message::parse(r#"{"level":30,"id":1}"#).unwrap_err().is_response);
        assert!(!Message::parse(r#"sending {"jsonrpc":"2.0","id":1,"result":{}}"#).unwrap_err().is_response);
        assert!(Message::parse(r#"{"jsonrpc":"2.0","id":1,"result":{"a":NaN}}"#).unwrap_err().is_response);
    }

    #[test]
    fn a_line_never_holds_a_line_break() {
        assert_eq!(Line::new("{\"a\":\r{}\n}".into()).as_str(), r#"{"a": {} }"#);
    }
}
