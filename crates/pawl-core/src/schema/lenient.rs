//! Leaves to the recipient what Pawl cannot check as the recipient would: formats, encodings and a few patterns.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::pattern::rewrite;

/// Keywords whose value is a schema or a list of them, and those whose value is a table of them.
pub(super) const HOLD_SCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not oneOf \
    prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
pub(super) const NAME_SCHEMAS: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
/// Every validator reads these in its own way, and most ignore them.
const UNCHECKED: [&str; 3] = ["format", "contentEncoding", "contentMediaType"];
/// Marks a schema that now lets more pass.
const LOOSENED: &str = "x-pawl-loosened";

pub(super) fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// `compiles` says whether the validator can use a pattern.
pub(super) fn loosened(schema: &Value, compiles: &dyn Fn(&str) -> bool) -> Value {
    let (mut schema, mut any) = (schema.clone(), false);
    each_schema(&mut schema, &mut |part| any |= loosen(part, compiles));
    if any {
        let root = schema.clone();
        each_schema(&mut schema, &mut |part| drop_negations(part, &root));
    }
    schema
}

/// Takes the value of a keyword that it does not know for a schema too, since a `$ref` may lead there.
fn each_schema(part: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    match part {
        Value::Array(items) => items.iter_mut().for_each(|item| each_schema(item, visit)),
        Value::Object(schema) => {
            visit(schema);
            for (word, member) in schema {
                match member {
                    _ if is_among("const default dependentRequired enum examples", word) => {}
                    Value::Object(named) if is_among(NAME_SCHEMAS, word) => {
                        named.values_mut().for_each(|inner| each_schema(inner, visit));
                    }
                    _ => each_schema(member, visit),
                }
            }
        }
        _ => {}
    }
}

fn loosen(schema: &mut Map<String, Value>, compiles: &dyn Fn(&str) -> bool) -> bool {
    // What is not JavaScript may be Python or Rust, which the validator mostly reads.
    let usable = |pattern: &str| match rewrite(pattern) {
        Some(rewritten) => rewritten.text.filter(|text| compiles(text)),
        None => Some(pattern.to_owned()),
    };
    let count = schema.len();
    schema.retain(|word, value| !(UNCHECKED.contains(&word.as_str()) && value.is_string()));
    match schema.get("pattern").and_then(Value::as_str).map(usable) {
        Some(Some(pattern)) => drop(schema.insert("pattern".into(), pattern.into())),
        Some(None) => drop(schema.remove("pattern")),
        None => {}
    }
    let mut is_loosened = schema.len() < count;
    if let Some(Value::Object(named)) = schema.get_mut("patternProperties") {
        for (pattern, inner) in std::mem::take(named) {
            let pattern = usable(&pattern).filter(|pattern| !named.contains_key(pattern));
            is_loosened |= pattern.is_none();
            // The members that it named must not become undeclared ones.
            named.extend([pattern.map_or(("(?:)".into(), true.into()), |pattern| (pattern, inner))]);
        }
    }
    if is_loosened {
        schema.insert(LOOSENED.into(), true.into());
    }
    is_loosened
}

/// Where a match counts against a value, a looser schema would refuse more: a `oneOf` of two formats would fit twice.
fn drop_negations(schema: &mut Map<String, Value>, root: &Value) {
    let is_loose = |word| schema.get(word).is_some_and(|part| is_loose(part, root, &mut HashSet::new()));
    let [one_of, not, condition, contains] = ["oneOf", "not", "if", "contains"].map(is_loose);
    if let Some(branches) = one_of.then(|| schema.remove("oneOf")).flatten() {
        if !schema.contains_key("anyOf") {
            schema.insert("anyOf".into(), branches);
        } else if let Value::Array(all) = schema.entry("allOf").or_insert(Value::Array(Vec::new())) {
            all.push(serde_json::json!({ "anyOf": branches }));
        }
    }
    for (is_loose, word) in [(not, "not"), (condition, "if"), (contains, "maxContains")] {
        if is_loose {
            schema.remove(word);
        }
    }
}

fn is_loose<'a>(part: &'a Value, root: &'a Value, followed: &mut HashSet<&'a str>) -> bool {
    let mut parts = vec![part];
    while let Some(part) = parts.pop() {
        if part.get(LOOSENED).is_some() {
            return true;
        }
        let target = part["$ref"].as_str().filter(|target| followed.insert(target));
        parts.extend(target.and_then(|target| root.pointer(target.strip_prefix('#')?)));
        parts.extend(part.as_array().into_iter().flatten().chain(part.as_object().into_iter().flat_map(Map::values)));
    }
    false
}
