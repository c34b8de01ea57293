//! Brings a tool's definition into the shape that MCP prescribes. A strict client refuses a whole list for one that
//! is not.

use crate::Json;
use crate::schema::is_portable;

type Members = Vec<(String, Json)>;

/// `None` if it is sound.
pub(super) fn mended(definition: &Json) -> Option<Json> {
    let mut members = definition.members().to_vec();
    members.retain_mut(|(name, value)| match (name.as_str(), value) {
        ("title" | "description", value) => is_text(value),
        ("inputSchema", Json::Object(schema)) => {
            mend_arguments(schema);
            true
        }
        ("outputSchema", value @ Json::Object(_)) => is_portable(value) && mend_result(value),
        ("annotations", Json::Object(hints)) => {
            hints.retain(|(name, value)| match name.as_str() {
                "title" => is_text(value),
                "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => is_flag(value),
                _ => true,
            });
            true
        }
        ("execution", value @ Json::Object(_)) => {
            is_one_of(value.get("taskSupport"), &["forbidden", "optional", "required"])
        }
        ("icons", Json::Array(icons)) => icons.iter().all(is_icon),
        ("_meta", Json::Object(_)) => true,
        ("inputSchema" | "outputSchema" | "annotations" | "execution" | "icons" | "_meta", _) => false,
        _ => true,
    });
    if !members.iter().any(|(name, _)| name == "inputSchema") {
        members.push(("inputSchema".into(), Json::object([("type", "object".into())])));
    }
    (members != definition.members()).then_some(Json::Object(members))
}

/// Why no call can be checked against this `inputSchema`, however it is listed.
pub(super) fn fault(schema: &Json) -> Option<&'static str> {
    let is_object = |name: &Json| name.as_str() == Some("object");
    let fits = match (schema, schema.get("type")) {
        (Json::Object(_), Some(kind)) => *kind == Json::Null || is_object(kind) || kind.items().iter().any(is_object),
        // PHP writes an empty table as an empty list.
        (Json::Array(items), _) => items.is_empty(),
        _ => matches!(schema, Json::Object(_) | Json::Null | Json::Bool(true)),
    };
    (!fits).then_some("its schema cannot be compiled: `inputSchema` must describe an object")
}

/// A mended schema with the `type` that it came with. `"$ref": "#"` would hold inner values to the mended one.
pub(super) fn with_type_of(mended: &Json, given: Option<&Json>) -> Json {
    let own = given.and_then(|given| given.get("type")).filter(|kind| **kind != Json::Null);
    let mut members = mended.members().to_vec();
    members.retain_mut(|(word, value)| word != "type" || own.inspect(|own| *value = Json::clone(own)).is_some());
    Json::Object(members)
}

fn mend_arguments(schema: &mut Members) {
    schema.retain_mut(|(word, value)| match (word.as_str(), value) {
        ("type", value) => {
            *value = "object".into();
            true
        }
        ("properties", Json::Object(properties)) => {
            spell_out(properties);
            true
        }
        ("required", Json::Array(names)) => {
            names.retain(is_text);
            true
        }
        ("required", value @ Json::String(_)) => {
            *value = Json::Array(vec![value.clone()]);
            true
        }
        ("$schema", value) => is_text(value),
        (word, _) => !matches!(word, "properties" | "required"),
    });
    if !schema.iter().any(|(word, _)| word == "type") {
        schema.insert(0, ("type".into(), "object".into()));
    }
}

/// A result may be of any type since 2026-07-28, so the gateway decides on that for each client.
fn mend_result(schema: &mut Json) -> bool {
    let Json::Object(schema) = schema else { return false };
    if let Some((_, Json::Object(properties))) = schema.iter_mut().find(|(word, _)| word == "properties") {
        spell_out(properties);
    }
    true
}

/// Clients want an object for each property, though JSON Schema also allows `true` and `false`.
fn spell_out(properties: &mut Members) {
    for (_, schema) in properties.iter_mut().filter(|(_, schema)| !matches!(schema, Json::Object(_))) {
        *schema =
            if *schema == Json::Bool(false) { Json::object([("not", Json::object([]))]) } else { Json::object([]) };
    }
}

fn is_icon(icon: &Json) -> bool {
    icon.get("src").is_some_and(is_text)
        && icon.get("mimeType").is_none_or(is_text)
        && icon.get("sizes").is_none_or(|sizes| matches!(sizes, Json::Array(sizes) if sizes.iter().all(is_text)))
        && is_one_of(icon.get("theme"), &["light", "dark"])
}

fn is_one_of(value: Option<&Json>, words: &[&str]) -> bool {
    value.is_none_or(|value| value.as_str().is_some_and(|word| words.contains(&word)))
}

fn is_text(value: &Json) -> bool {
    matches!(value, Json::String(_))
}

fn is_flag(value: &Json) -> bool {
    matches!(value, Json::Bool(_))
}
