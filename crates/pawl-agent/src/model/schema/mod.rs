//! A schema in the form that a provider accepts.
//!
//! What a provider would reject or ignore moves into a `description`, where the model still reads it. The result may
//! let more pass than the original, which is what the gate and the loop check.

mod expand;
mod places;
mod trim;

use pawl_core::Schema;
use serde_json::Value;

/// What one provider takes.
pub(super) struct Form {
    /// The keywords that it knows. Without a list it knows all, and `$ref` too.
    keywords: Option<&'static str>,
    /// The values of `format` that it takes, if not all.
    formats: Option<&'static str>,
    /// Each object must forbid the members that it does not list, and each value must have a type.
    is_closed: bool,
    /// It rejects a tool that has an argument named like `filter[id]` or `$top`.
    wants_plain_names: bool,
}

/// For tools and for results. Neither is strict: that form rejects many schemas, and has no optional members.
pub(super) const OPENAI: Form = Form { keywords: None, formats: None, is_closed: false, wants_plain_names: false };
pub(super) const ANTHROPIC_TOOL: Form = Form { wants_plain_names: true, ..OPENAI };
pub(super) const ANTHROPIC_RESULT: Form = Form {
    keywords: Some("additionalProperties anyOf description enum format items properties required title type"),
    formats: Some("date date-time duration email hostname ipv4 ipv6 time uri uuid"),
    is_closed: true,
    ..OPENAI
};
pub(super) const GEMINI: Form = Form {
    keywords: Some(
        "additionalProperties anyOf description enum format items maximum maxItems minimum minItems prefixItems \
         properties required title type",
    ),
    ..OPENAI
};
pub(super) const OLLAMA_TOOL: Form =
    Form { keywords: Some("anyOf description enum items properties required type"), ..OPENAI };
/// It is compiled into a grammar, which patterns and large bounds can break.
pub(super) const OLLAMA_RESULT: Form =
    Form { keywords: Some("additionalProperties anyOf description enum items properties required type"), ..OPENAI };

/// An object with `properties` and no alternatives, which is all that providers take for a tool.
pub(super) fn of_tool(schema: &Value, form: &Form) -> Value {
    trim::root(expand::root(schema, form.keywords.is_none()).schema, form).schema.into()
}

/// Nothing, if the provider cannot hold a reply to it without ruling out right answers.
pub(super) fn of_result(schema: &Value, form: &Form) -> Option<Value> {
    let expanded = expand::root(schema, form.keywords.is_none());
    let is_object = trim::is_object(&expanded.schema);
    let trimmed = trim::root(expanded.schema, form);
    let has_members = trimmed.schema["properties"].as_object().is_some_and(|members| !members.is_empty());
    (is_object && has_members && expanded.is_whole && trimmed.is_whole).then(|| trimmed.schema.into())
}

type Members = serde_json::Map<String, Value>;

struct Rewritten {
    schema: Members,
    /// False if a model that is held to it could not give every right answer.
    is_whole: bool,
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// The schemas in the value of one keyword.
fn inner_schemas<'a>(word: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match value {
        _ if Schema::names_schemas(word) => value.as_object_mut().into_iter().flat_map(Members::values_mut).collect(),
        _ if !Schema::holds_schemas(word) => Vec::new(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => vec![value],
    }
}

#[cfg(test)]
mod tests;
