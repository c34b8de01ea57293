//! Whether a client's validator is sure to compile a schema. The official TypeScript client compiles every
//! `outputSchema` as it lists tools, and drops the whole list if one fails.

use super::lenient::{HOLD_SCHEMAS, NAME_SCHEMAS, is_among};
use super::pattern::rewrite;
use crate::Json;
use crate::limits::SCHEMA_LINKS_MAX;

const TYPES: &str = "array boolean integer null number object string";
const NUMBERS: &str = "exclusiveMaximum exclusiveMinimum maxContains maxItems maxLength maxProperties maximum \
    minContains minItems minLength minProperties minimum multipleOf";
/// Keywords that one validator or another refuses, or that change where a `$ref` leads.
const DOUBTFUL: &str = "$anchor $async $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef formatExclusiveMaximum \
    formatExclusiveMinimum formatMaximum formatMinimum id";

pub(crate) fn is_portable(root: &Json) -> bool {
    let (mut parts, mut followed) = (vec![root], std::collections::HashSet::new());
    while let Some(schema) = parts.pop() {
        if !matches!(schema, Json::Bool(_) | Json::Object(_)) {
            return false;
        }
        for (word, value) in schema.members() {
            if !is_sound(word, value, schema, root) {
                return false;
            }
            match value {
                Json::Array(items) if is_among(HOLD_SCHEMAS, word) => parts.extend(items),
                _ if is_among(HOLD_SCHEMAS, word) => parts.push(value),
                Json::String(target) if word == "$ref" && followed.insert(target) => parts.extend(resolve(value, root)),
                _ if is_among(NAME_SCHEMAS, word) => {
                    let named = value.members().iter().map(|(_, inner)| inner);
                    parts.extend(named.filter(|inner| word != "dependencies" || !are_strings(inner)));
                }
                _ => {}
            }
        }
    }
    true
}

fn is_sound(word: &str, value: &Json, schema: &Json, root: &Json) -> bool {
    let is_type = |name: &Json| name.as_str().is_some_and(|name| is_among(TYPES, name));
    let is_pattern = |pattern: &str| rewrite(pattern).is_some_and(|rewritten| rewritten.is_strict);
    let is_list = matches!(value, Json::Array(_));
    match word {
        "type" => is_type(value) || (is_list && value.items().iter().all(is_type)),
        "enum" => !value.items().is_empty(),
        "required" => are_strings(value),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => is_list,
        "items" => true,
        "uniqueItems" => matches!(value, Json::Bool(_)),
        "nullable" => match (value, schema.get("type")) {
            (Json::Bool(true), Some(_)) => true,
            (Json::Bool(false), Some(Json::String(name))) => name != "null",
            _ => false,
        },
        "format" | "$schema" => value.as_str().is_some(),
        "$id" => value.as_str().is_some() && std::ptr::eq(schema, root),
        "pattern" => value.as_str().is_some_and(is_pattern),
        // References that only lead to one another never end.
        "$ref" => {
            let targets = std::iter::successors(resolve(value, root), |target| resolve(target.get("$ref")?, root));
            (1..SCHEMA_LINKS_MAX).contains(&targets.take(SCHEMA_LINKS_MAX).count())
        }
        _ if is_among(NAME_SCHEMAS, word) => {
            matches!(value, Json::Object(named) if word != "patternProperties" || named.iter().all(|it| is_pattern(&it.0)))
        }
        _ if is_among(HOLD_SCHEMAS, word) => !is_list,
        _ if is_among(NUMBERS, word) => matches!(value, Json::Number(_)),
        _ => !is_among(DOUBTFUL, word),
    }
}

fn are_strings(value: &Json) -> bool {
    matches!(value, Json::Array(items) if items.iter().all(|item| item.as_str().is_some()))
}

fn resolve<'a>(target: &Json, root: &'a Json) -> Option<&'a Json> {
    let mut steps = target.as_str()?.strip_prefix('#')?.split('/');
    steps.next().filter(|anchor| anchor.is_empty())?;
    steps.try_fold(root, |at, step| {
        at.get(&super::unescape(step)).or_else(|| at.items().get(step.parse::<usize>().ok()?))
    })
}
