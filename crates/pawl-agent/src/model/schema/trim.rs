//! Takes out of an expanded schema what one provider does not accept, and says it in words.

use serde_json::{Value, json};

use super::{Form, Members, Rewritten, inner_schemas, is_among};
use crate::limits::TOOL_NAME_BYTES_MAX;
use crate::limits::provider::SCHEMA_NOTE_BYTES_MAX;
use crate::quote::shorten;

/// They can allow members that `properties` does not list.
const ADD_MEMBERS: &str = "dependencies dependentSchemas else patternProperties then";

pub(super) fn root(mut schema: Members, form: &Form) -> Rewritten {
    let mut trimmer = Trimmer { form, is_whole: true };
    schema.insert("type".into(), "object".into());
    trimmer.trim(&mut schema, true);
    schema.entry("properties").or_insert(json!({}));
    Rewritten { schema, is_whole: trimmer.is_whole }
}

/// Whether only objects satisfy it.
pub(super) fn is_object(schema: &Members) -> bool {
    let branches = schema.get("anyOf").or(schema.get("oneOf")).and_then(Value::as_array);
    match (schema.get("type"), branches) {
        (None, Some(branches)) => branches.iter().all(|branch| branch.as_object().is_some_and(is_object)),
        (kind, _) => kind.is_some_and(|kind| kind == "object"),
    }
}

fn has_type(schema: &Members, name: &str) -> bool {
    schema.get("type").is_some_and(|kind| kind == name || items(kind).iter().any(|kind| kind == name))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_open(schema: &Members) -> bool {
    schema.get("additionalProperties").is_some_and(|others| others != false)
}

struct Trimmer<'a> {
    form: &'a Form,
    is_whole: bool,
}

impl Trimmer<'_> {
    fn trim(&mut self, schema: &mut Members, is_root: bool) {
        let (form, mut moved) = (self.form, Members::new());
        if is_root || form.keywords.is_some() && schema.contains_key("properties") {
            flatten(schema, &mut moved);
        }
        if is_root && form.wants_plain_names {
            move_odd_names(schema, &mut moved);
        }
        if form.keywords.is_some() {
            respell(schema);
        }
        schema.retain(|word, value| {
            let is_kept = accepts(form, word, value) && !(is_root && is_among("const enum not", word));
            moved.extend((!is_kept).then(|| (word.clone(), value.clone())));
            is_kept
        });
        // Each of these pairs only makes sense whole.
        for (gone, rest) in [("patternProperties", "additionalProperties"), ("prefixItems", "items")] {
            if moved.contains_key(gone) {
                moved.extend(schema.shift_remove_entry(rest));
            }
        }
        self.is_whole &= !moved.keys().any(|word| is_among(ADD_MEMBERS, word));
        for (word, value) in schema.iter_mut() {
            let inner = inner_schemas(word, value).into_iter().filter_map(Value::as_object_mut);
            inner.for_each(|inner| self.trim(inner, false));
        }
        // OpenAI and Gemini reject a list without. Some local servers take an empty schema for an object's.
        if has_type(schema, "array") && !schema.contains_key("items") {
            schema.insert("items".into(), json!({"description": "Any value."}));
            self.is_whole = false;
        }
        if form.is_closed {
            self.is_whole &= close(schema);
        }
        if !moved.is_empty() {
            let note = shorten(&Value::from(moved).to_string(), SCHEMA_NOTE_BYTES_MAX);
            let own = schema.get("description").and_then(Value::as_str).unwrap_or_default();
            schema.insert("description".into(), format!("{own}\nIts schema also has {note}").trim_start().into());
        }
    }
}

fn accepts(form: &Form, word: &str, value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default();
    form.keywords.is_none_or(|known| is_among(known, word))
        && match word {
            "format" => form.formats.is_none_or(|known| is_among(known, text)),
            "enum" => form.keywords.is_none() || items(value).iter().all(|item| item.is_string() || item.is_number()),
            // OpenAI checks a pattern with Python's engine, which lacks these.
            "pattern" => !["\\p{", "\\P{", "(?<", "\\u{"].iter().any(|syntax| text.contains(syntax)),
            _ => true,
        }
}

/// Uses the keywords that all providers know in place of their near equals.
fn respell(schema: &mut Members) {
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.shift_remove("oneOf")
    {
        schema.insert("anyOf".into(), branches);
    }
    if let Some(value) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([value]));
    }
    if schema.get("enum").is_some_and(|values| items(values).iter().all(Value::is_string)) {
        schema.entry("type").or_insert("string".into());
    }
}

/// Makes one object of an object's alternatives: it has the members of all, and requires those that all require.
fn flatten(schema: &mut Members, moved: &mut Members) {
    for word in ["anyOf", "oneOf"] {
        let Some(listed) = schema.shift_remove(word) else { continue };
        let mut branches = Vec::from_iter(items(&listed).iter().filter_map(Value::as_object).cloned());
        branches.retain(|branch| !branch.contains_key("type") || has_type(branch, "object"));
        branches.iter_mut().for_each(|branch| flatten(branch, &mut Members::new()));

        let mut members = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let theirs = || branches.iter().filter_map(|branch| branch.get("properties")?.as_object());
        for name in theirs().flat_map(Members::keys) {
            members.entry(name).or_insert_with(|| any_of(theirs().filter_map(|members| members.get(name))));
        }
        schema.insert("properties".into(), members.into());

        let required = |schema: &Members| schema.get("required").map(items).unwrap_or_default().to_vec();
        let (mut names, mut shared) = (required(schema), branches.first().map(required).unwrap_or_default());
        shared.retain(|name| !names.contains(name) && branches.iter().all(|branch| required(branch).contains(name)));
        names.append(&mut shared);
        schema.extend((!names.is_empty()).then(|| ("required".to_owned(), names.into())));
        if branches.iter().any(|branch| is_open(branch) || branch.contains_key("patternProperties")) {
            schema.entry("additionalProperties").or_insert(true.into());
        }
        moved.insert(word.into(), listed);
    }
}

fn any_of<'a>(schemas: impl Iterator<Item = &'a Value>) -> Value {
    let mut distinct = Vec::new();
    for schema in schemas {
        distinct.extend((!distinct.contains(&schema)).then_some(schema));
    }
    if let [only] = distinct[..] { only.clone() } else { json!({"anyOf": distinct}) }
}

/// The model can still give such an argument, since a tool's schema only guides it.
fn move_odd_names(schema: &mut Members, moved: &mut Members) {
    let is_plain = |name: &str| {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        plain && (1..=TOOL_NAME_BYTES_MAX).contains(&name.len())
    };
    let Some(Value::Object(members)) = schema.get_mut("properties") else { return };
    let (plain, odd): (Members, Members) = std::mem::take(members).into_iter().partition(|(name, _)| is_plain(name));
    *members = plain;
    if !odd.is_empty() {
        moved.insert("properties".into(), odd.into());
        schema.shift_remove("additionalProperties");
    }
}

/// Forbids the members that an object does not list. False if a right answer may need one, or the value has no type.
fn close(schema: &mut Members) -> bool {
    if !has_type(schema, "object") {
        return ["type", "anyOf", "enum"].iter().any(|word| schema.contains_key(*word));
    }
    let members = schema.get("properties").and_then(Value::as_object).filter(|members| !members.is_empty());
    let required = schema.get("required").map(items).unwrap_or_default().iter().filter_map(Value::as_str);
    let lists_all = members.is_some_and(|members| required.into_iter().all(|name| members.contains_key(name)));
    let fits = lists_all && !is_open(schema);
    schema.insert("additionalProperties".into(), false.into());
    fits
}
