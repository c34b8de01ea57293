//! MCP on stdio: one JSON-RPC message to a line.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};

use crate::limits::LINE_BYTES_MAX;

/// Newest first.
pub(crate) const PROTOCOL_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The key in a call's `_meta` that names the attempt.
pub(crate) const MARK_KEY: &str = "drill/attempt";
/// In every answer of the tool server, so that the agent can tell it from a guard's own.
pub(crate) const RECEIPT_KEY: &str = "drill_receipt";

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;

/// Each message, or the text of a line that is none. An overlong line comes in pieces.
pub(crate) fn messages(mut input: impl BufRead) -> impl Iterator<Item = Result<Value, String>> {
    std::iter::from_fn(move || {
        loop {
            let mut line = Vec::new();
            input.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut line).ok().filter(|bytes| *bytes > 0)?;
            let text = String::from_utf8_lossy(&line);
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let message = serde_json::from_str::<Value>(text).ok().filter(|message| message["jsonrpc"] == "2.0");
                return Some(message.ok_or_else(|| text.to_owned()));
            }
        }
    })
}

pub(crate) fn write(mut output: impl Write, message: &Value) -> io::Result<()> {
    output.write_all(format!("{message}\n").as_bytes())?;
    output.flush()
}

/// A peer that has gone needs no message.
pub(crate) fn print(message: &Value) {
    let _ = write(io::stdout().lock(), message);
}

pub(crate) fn request(id: u64, method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub(crate) fn notification(method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub(crate) fn result(id: &Value, result: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub(crate) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

pub(crate) fn text_result(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

pub(crate) fn client_hello() -> Value {
    let info = json!({"name": "pawl-drill", "version": env!("CARGO_PKG_VERSION")});
    json!({"protocolVersion": PROTOCOL_VERSIONS[0], "capabilities": {}, "clientInfo": info})
}

/// A server's answer to any request that is not about tools.
pub(crate) fn answer_routine(request: &Value) -> Value {
    let id = &request["id"];
    match request["method"].as_str() {
        Some("initialize") => {
            let asked = &request["params"]["protocolVersion"];
            let version = PROTOCOL_VERSIONS.into_iter().find(|known| asked == known).unwrap_or(PROTOCOL_VERSIONS[0]);
            let info = json!({"name": "pawl-drill", "version": env!("CARGO_PKG_VERSION")});
            let capabilities = json!({"tools": {"listChanged": true}});
            result(id, &json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info}))
        }
        Some("ping") => result(id, &json!({})),
        _ => error(id, METHOD_NOT_FOUND, "no such method"),
    }
}

/// The tool server's receipt in a response, wherever among its text blocks a guard has left it.
pub(crate) fn receipt(response: &Value) -> Option<Value> {
    response["result"]["content"].as_array()?.iter().find_map(|block| {
        let text: Value = serde_json::from_str(block["text"].as_str()?).ok()?;
        text.get(RECEIPT_KEY).cloned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bom_crlf_and_blank_lines_are_no_noise() {
        let input = "\u{feff}{\"jsonrpc\":\"2.0\"}\r\n\r\nStarting…\n{\"level\":\"info\"}\n{\"jsonrpc\":\"2.0\"}";
        let read: Vec<_> = messages(input.as_bytes()).map(Result::err).collect();
        assert_eq!(read, [None, Some("Starting…".into()), Some(r#"{"level":"info"}"#.into()), None]);
    }
}
