//! Tool results, which all have the shape of MCP's `CallToolResult`.

use crate::{Json, Raw};

fn text_block(text: &str) -> Json {
    Json::Array(vec![Json::object([("type", "text".into()), ("text", text.into())])])
}

/// A result that is one text.
pub fn of_text(text: &str) -> Raw {
    Raw::from(&Json::object([("content", text_block(text))]))
}

/// A result that is a value: as text, and as `structuredContent` if it is an object.
pub fn of_value(value: &Json) -> Raw {
    match value {
        Json::Object(_) => Raw::from(&Json::object([
            ("content", text_block(&value.to_string())),
            ("structuredContent", value.clone()),
        ])),
        other => of_text(&other.to_string()),
    }
}

/// A tool's report of an error.
pub fn of_error(text: &str) -> Raw {
    Raw::from(&Json::object([("content", text_block(text)), ("isError", Json::Bool(true))]))
}

fn texts(result: &Json) -> impl Iterator<Item = &str> {
    result.get("content").map_or(&[][..], Json::items).iter().filter_map(|block| block.get("text")?.as_str())
}

/// All of a result's text, for a person or a model.
pub fn text(result: &Raw) -> String {
    let result = result.to_json();
    let text = texts(&result).collect::<Vec<_>>().join("\n");
    result.get("structuredContent").filter(|_| text.is_empty()).map_or(text, Json::to_string)
}

/// What expressions see: its `structuredContent`, else its first text parsed as JSON, else that text.
pub fn value(result: &Raw) -> Json {
    let result = result.to_json();
    if let Some(structured) = result.get("structuredContent").filter(|value| **value != Json::Null) {
        return structured.clone();
    }
    let parsed = |text: &str| Json::parse_lenient(text.trim_start_matches('\u{feff}')).unwrap_or_else(|_| text.into());
    texts(&result).next().map(parsed).unwrap_or_default()
}
