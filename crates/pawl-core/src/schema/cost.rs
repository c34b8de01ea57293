//! Keeps a schema's `$ref`s from making a check cost more than the value is worth.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::Json;
use crate::limits::{SCHEMA_ERRORS_DEPTH_MAX, SCHEMA_ERRORS_VALUES_MAX, SCHEMA_LINKS_MAX};

pub(super) fn has_too_many_links(root: &Value) -> bool {
    Links { root, longest: HashMap::new() }.is_too_long(root)
}

/// Follows the schemas that apply to one and the same value. The validator recurses as far as they go.
struct Links<'a> {
    root: &'a Value,
    /// How many follow each schema at most. A loop ends where it comes round, as it does for the validator.
    longest: HashMap<*const Value, usize>,
}

impl Links<'_> {
    fn is_too_long(&mut self, part: &Value) -> bool {
        match part {
            Value::Array(items) => items.iter().any(|item| self.is_too_long(item)),
            Value::Object(members) => {
                self.after(part, 0) > SCHEMA_LINKS_MAX || members.values().any(|member| self.is_too_long(member))
            }
            _ => false,
        }
    }

    fn after(&mut self, schema: &Value, before: usize) -> usize {
        let place = std::ptr::from_ref(schema);
        if before > SCHEMA_LINKS_MAX || self.longest.contains_key(&place) {
            return self.longest.get(&place).copied().unwrap_or(0);
        }
        self.longest.insert(place, 0);
        let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|word| schema[word].as_array()).flatten();
        let single = ["not", "if", "then", "else"].into_iter().filter_map(|word| schema.get(word));
        let referred = schema["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?));
        let longest = lists.chain(single).chain(referred).map(|next| 1 + self.after(next, before + 1)).max();
        self.longest.insert(place, longest.unwrap_or(0));
        longest.unwrap_or(0)
    }
}

/// The same schema, but a `$ref` within `anyOf` or `oneOf` only passes or fails. `None` if it has none.
///
/// The validator gathers the errors of every branch, which Pawl never shows. Where branches lead back to their own
/// schema, as those of a tree of filters do, the errors multiply with each level of the value.
pub(super) fn without_branch_errors(mut schema: Value) -> Option<Value> {
    let knows_if =
        !schema["$schema"].as_str().is_some_and(|draft| draft.contains("draft-04") || draft.contains("draft-06"));
    seal(&mut schema, false, knows_if).then_some(schema)
}

fn seal(part: &mut Value, in_branch: bool, knows_if: bool) -> bool {
    let members = match part {
        Value::Array(items) => return items.iter_mut().fold(false, |any, item| seal(item, in_branch, knows_if) | any),
        Value::Object(members) => members,
        _ => return false,
    };
    let mut any = false;
    for (word, member) in members.iter_mut().filter(|(word, _)| !["const", "enum"].contains(&word.as_str())) {
        any |= seal(member, in_branch || word == "anyOf" || word == "oneOf", knows_if);
    }
    (in_branch && seal_own(members, knows_if).is_some()) || any
}

/// Nothing else moves, so every pointer still leads where it did.
fn seal_own(schema: &mut Map<String, Value>, knows_if: bool) -> Option<()> {
    let word = ["$ref", "$dynamicRef", "$recursiveRef"]
        .into_iter()
        .find(|word| schema.get(*word).is_some_and(Value::is_string))?;
    let reference = json!({ word: schema[word] });
    // Unlike `not`, `if` keeps what `unevaluatedProperties` goes by.
    let sealed = if knows_if { json!({"if": reference, "else": false}) } else { json!({"not": {"not": reference}}) };
    schema.entry("allOf").or_insert(json!([])).as_array_mut()?.push(sealed);
    schema.remove(word).map(drop)
}

/// Whether all of a value's errors can be gathered. They grow with its size, and multiply with each level where the
/// parts of an `allOf` overlap.
pub(super) fn is_small(value: &Json) -> bool {
    fn fits(value: &Json, depth: usize, count: &mut usize) -> bool {
        *count += 1;
        let mut inner = value.members().iter().map(|(_, member)| member).chain(value.items());
        *count <= SCHEMA_ERRORS_VALUES_MAX
            && depth <= SCHEMA_ERRORS_DEPTH_MAX
            && inner.all(|inner| fits(inner, depth + 1, count))
    }
    fits(value, 0, &mut 0)
}
