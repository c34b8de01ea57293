//! MCP's lines and events, against readers that hold the whole stream. The first byte is the size of the chunks.

use futures_util::FutureExt;
use pawl_core::{Json, Limits};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::private::wire::events::Events;
use crate::private::wire::frame::Lines;
use crate::private::wire::message::{Fault, Line, Message, batch};
use crate::private::wire::object::Object;
use crate::{Target, seeds};

const BYTES_MAX: usize = 160;
const DEPTH_MAX: usize = 5;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(super) const LINES: Target = Target {
    name: "lines",
    run: lines,
    seeds: || {
        seeds(&[
            "\x03\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"a\\\"\",\"method\":\"m\",\"params\":{\"a\":[\r{}],\"\\u0062\":1}}\r\n \n",
            "\x40[{\"jsonrpc\":\"2.0\",\"method\":\"m\"},7]\n{\"jsonrpc\":\"2.0\",\"id\":-1,\"result\":{}}",
            "\x07{\"jsonrpc\":\"2.0\",\"error\":{\"a\":[[[[\"]\"]]]]},\"id\":2}\n{\"jsonrpc\":\"2.0\",\"id\":3,\"error\":{}}\n",
            &format!("\x10{{\"result\":\"{}\",\"id\":4}}\n", "x".repeat(BYTES_MAX)),
        ])
    },
};

pub(super) const EVENTS: Target = Target {
    name: "events",
    run: events,
    seeds: || {
        seeds(&[
            "\x02\u{feff}id: 1\r\nretry: 250\r\ndata: {\"a\":\r\ndata:1}\r\n\r\n: comment\n\nevent: ping\ndata: 2\n\n",
            "\x09event: message\rdata: 3\rid:\r\rdata:\n\nid: 2\ndata: cut",
            &format!("\x10data: {}\n\n", "x".repeat(BYTES_MAX)),
        ])
    },
};

fn limits() -> Limits {
    Limits { message_bytes_max: BYTES_MAX, depth_max: DEPTH_MAX, ..Limits::default() }
}

fn lines(bytes: &[u8]) -> bool {
    let Some((&size, stream)) = bytes.split_first() else { return false };
    let mut reader: Box<dyn AsyncRead + Unpin> = Box::new(&[][..]);
    // Each link costs a frame of the stack, so only the start is read in pieces.
    let (start, rest) = stream.split_at(stream.len().min(200));
    for chunk in start.chunks(usize::from(size).max(1)).chain([rest]) {
        reader = Box::new(reader.chain(chunk));
    }
    let (mut lines, mut accepted) = (Lines::new(reader, limits()), false);
    let mut next = || lines.next().now_or_never().unwrap().unwrap();
    for whole in stream.split(|byte| *byte == b'\n').filter(|line| !is_blank(line)) {
        let Some(text) = judge(whole, next().unwrap()) else { continue };
        match batch(&text) {
            None => accepted |= message(&text),
            Some(Ok(messages)) => messages.into_iter().for_each(|text| accepted |= message(text)),
            Some(Err(fault)) => _ = answer(&fault),
        }
    }
    assert!(next().is_none());
    accepted
}

fn is_blank(frame: &[u8]) -> bool {
    frame.len() <= BYTES_MAX && frame.trim_ascii().is_empty()
}

/// A frame is given whole if it is within the limits, and is otherwise refused under its own id.
fn judge(whole: &[u8], found: Result<String, Fault>) -> Option<String> {
    let text = str::from_utf8(whole.strip_prefix(BOM).unwrap_or(whole)).ok();
    let value = text.and_then(|text| Json::parse(text, 100).ok());
    let fits = whole.len() <= BYTES_MAX && text.is_some();
    let is_deep = value.as_ref().map(|value| depth(value) > DEPTH_MAX);
    match found {
        Ok(found) => {
            assert!(fits && is_deep != Some(true) && Some(&*found) == text, "{found:?}");
            Some(found)
        }
        Err(fault) => {
            assert!(!fits || is_deep != Some(false), "{fault:?}");
            answer(&fault);
            if let Some(value) = value {
                let id = value.get("id").filter(|id| matches!(id, Json::String(_) | Json::Number(_)));
                let found = fault.id.as_deref().map(|id| Json::parse_lenient(id).unwrap());
                // Only `"id"` as it is usually spelt is looked for, and only a short one is kept.
                let may_miss = whole.len() > crate::limits::ID_BYTES_MAX || !text.unwrap().contains("\"id\"");
                assert!(found.as_ref() == id || (found.is_none() && may_miss), "{fault:?}");
            }
            None
        }
    }
}

fn depth(value: &Json) -> usize {
    let inner = value.members().iter().map(|(_, member)| member).chain(value.items()).map(depth).max();
    usize::from(matches!(value, Json::Object(_) | Json::Array(_))) + inner.unwrap_or(0)
}

/// Whatever was wrong, the answer is one line of JSON-RPC.
fn answer(fault: &Fault) -> Json {
    let line = fault.response().into_string();
    assert!(matches!(Message::parse(&line), Ok(Message::Response { answer: Err(_), .. })), "{line}");
    one_line(&line)
}

fn one_line(line: &str) -> Json {
    assert!(!line.contains(['\r', '\n']));
    Json::parse_lenient(line).unwrap()
}

/// What is taken from a message, and passed on, is what any reader would find in it.
fn message(text: &str) -> bool {
    let message = match Message::parse(text) {
        Ok(message) => message,
        Err(fault) => return answer(&fault).get("result").is_some(),
    };
    let whole = Json::parse_lenient(text).unwrap();
    assert_eq!(whole.get("jsonrpc"), Some(&"2.0".into()));
    let (id, line) = match &message {
        Message::Request { id, method, params } => (Some(*id), Line::request(1, method, params)),
        Message::Notification { method, params } => (None, Line::notification(method, params)),
        Message::Response { id, answer } => {
            (Some(*id).filter(|_| whole.get("id").is_some()), Line::response(id, answer))
        }
    };
    assert_eq!(id.map(|id| Json::parse_lenient(id).unwrap()).as_ref(), whole.get("id"));
    let passed = one_line(line.as_str());
    for key in ["method", "params", "result", "error"].into_iter().filter(|key| passed.get(key).is_some()) {
        let given = whole.get(key).filter(|given| **given != Json::Null);
        assert_eq!(passed.get(key), Some(given.unwrap_or(&Json::object([]))));
    }
    if let Ok(object) = Object::parse(text) {
        assert_eq!(Json::parse_lenient(&object.text()), Ok(whole));
        let theirs = serde_json::from_str::<Value>(text);
        assert!(theirs.is_err() || theirs.is_ok_and(|all| all.as_object().unwrap().len() == object.members().count()));
    }
    true
}

fn events(bytes: &[u8]) -> bool {
    let Some((&size, stream)) = bytes.split_first() else { return false };
    let (mut events, mut found) = (Events::new(limits()), Vec::new());
    stream.chunks(usize::from(size).max(1)).for_each(|chunk| events.push(chunk, |data| found.push(data)));
    let (wanted, last_id) = events_of(stream);
    assert_eq!(found.len(), wanted.len(), "{found:?}");
    assert_eq!(events.last_id, last_id);
    wanted.iter().zip(found).filter_map(|(whole, found)| judge(whole, found)).count() > 0
}

/// The data of each message and the last id, by the HTML standard's rules for an event stream.
fn events_of(stream: &[u8]) -> (Vec<Vec<u8>>, Option<Vec<u8>>) {
    let (mut messages, mut id, mut last_id) = (Vec::new(), &b""[..], &b""[..]);
    let (mut data, mut kind, mut rest) = (Vec::new(), &b""[..], stream.strip_prefix(BOM).unwrap_or(stream));
    while let Some(end) = rest.iter().position(|byte| b"\r\n".contains(byte)) {
        let line = &rest[..end];
        rest = rest[end..].strip_prefix(b"\r\n").unwrap_or(&rest[end + 1..]);
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next().unwrap(), parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                let whole = std::mem::take(&mut data).join(&b'\n');
                if matches!(std::mem::take(&mut kind), b"" | b"message") && !is_blank(&whole) {
                    messages.push(whole);
                }
                last_id = id;
            }
            b"data" => data.push(value),
            b"event" => kind = value,
            // One that is too long to keep is as good as none: the stream cannot be resumed from it.
            b"id" if line.len() >= crate::limits::ID_BYTES_MAX => id = b"",
            b"id" if !value.contains(&0) => id = value,
            _ => {}
        }
    }
    (messages, Some(last_id.to_vec()).filter(|id| !id.is_empty()))
}
