//! Brings a schema of any draft into today's, with each `allOf` merged and each `$ref` resolved.

use serde_json::{Value, json};

use super::places::Places;
use super::{Members, Rewritten, inner_schemas, is_among};
use crate::limits::provider::{SCHEMA_DEPTH_MAX, SCHEMA_PARTS_MAX};

/// They say where a schema is, and nothing of a value.
const PLACES: &str = "$anchor $comment $defs $dynamicAnchor $id $recursiveAnchor $schema definitions id";
/// Those that take `true` and `false` everywhere.
const TAKE_FLAGS: &str = "additionalProperties unevaluatedItems unevaluatedProperties";

/// With `keeps_refs`, a `$ref` inside a member stays one, and leads into `$defs`. Otherwise its target takes its place.
pub(super) fn root(root: &Value, keeps_refs: bool) -> Rewritten {
    let mut expander = Expander {
        places: Places::of(root),
        keeps_refs,
        targets: Vec::new(),
        open: vec!["#".into()],
        parts: 0,
        is_whole: true,
    };
    let mut schema = expander.expand(root, 0, true);
    let mut defs = Members::new();
    while let Some(target) = expander.targets.get(defs.len()).cloned() {
        expander.open = vec![target.clone()];
        let def = expander.places.resolve(&target).map(|def| expander.expand(def, 0, false));
        defs.insert(def_name(&target, defs.len()), def.unwrap_or_default().into());
    }
    if !defs.is_empty() {
        schema.insert("$defs".into(), defs.into());
    }
    Rewritten { schema, is_whole: expander.is_whole }
}

fn def_name(target: &str, index: usize) -> String {
    let name = target.rsplit('/').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
    format!("{}_{index}", String::from_iter(name))
}

struct Expander<'a> {
    places: Places<'a>,
    keeps_refs: bool,
    /// What the references that are kept lead to.
    targets: Vec<String>,
    /// The references that are being replaced.
    open: Vec<String>,
    /// How many schemas have been copied in, since references can multiply.
    parts: usize,
    is_whole: bool,
}

impl Expander<'_> {
    /// With `must_see`, the schema's own keywords are needed, so its `$ref` is not kept.
    fn expand(&mut self, schema: &Value, depth: usize, must_see: bool) -> Members {
        self.parts += usize::from(self.open.len() > 1);
        let mut schema = match schema {
            Value::Object(schema) => modern(schema),
            Value::Bool(false) => Members::from_iter([("not".into(), json!({}))]),
            _ => Members::new(),
        };
        let (target, all) = (schema.shift_remove("$ref"), schema.shift_remove("allOf"));
        self.is_whole &= schema.shift_remove("$dynamicRef").or(schema.shift_remove("$recursiveRef")).is_none();
        for (word, value) in &mut schema {
            let must_see = must_see && is_among("anyOf oneOf", word);
            for inner in inner_schemas(word, value) {
                // `dependencies` may hold lists of names.
                if !(inner.is_array() || inner.is_boolean() && is_among(TAKE_FLAGS, word)) {
                    *inner = self.expand(inner, depth + 1, must_see).into();
                }
            }
        }
        if let Some(target) = target.as_ref().and_then(Value::as_str) {
            merge(&mut schema, self.follow(target, depth, must_see));
        }
        let all = all.as_ref().and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let must_see = must_see || all.len() > 1 || schema.contains_key("$ref");
        all.iter().for_each(|part| merge(&mut schema, self.expand(part, depth + 1, must_see)));
        schema
    }

    fn follow(&mut self, target: &str, depth: usize, must_see: bool) -> Members {
        let Some(schema) = self.places.resolve(target) else {
            self.is_whole = false;
            return Members::new();
        };
        if self.keeps_refs && !must_see {
            let index = self.targets.iter().position(|known| known == target).unwrap_or(self.targets.len());
            self.targets.extend((index == self.targets.len()).then(|| target.to_owned()));
            return Members::from_iter([("$ref".into(), format!("#/$defs/{}", def_name(target, index)).into())]);
        }
        let is_recursive = self.open.iter().any(|open| open == target);
        if is_recursive || depth > SCHEMA_DEPTH_MAX || self.parts > SCHEMA_PARTS_MAX {
            self.is_whole = false;
            let kind = schema.get("type").map(|kind| ("type".to_owned(), kind.clone()));
            let note =
                is_recursive.then(|| ("description".into(), "It has the same form as a value that holds it.".into()));
            return kind.into_iter().chain(note).collect();
        }
        self.open.push(target.to_owned());
        let schema = self.expand(schema, depth + 1, must_see);
        self.open.pop();
        schema
    }
}

/// One schema's own keywords, without the spellings of older drafts and of OpenAPI 3.0.
fn modern(schema: &Members) -> Members {
    let kept =
        schema.iter().filter(|(word, value)| !is_among(PLACES, word) && (*word != "required" || value.is_array()));
    let mut schema: Members = kept.map(|(word, value)| (word.clone(), value.clone())).collect();
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = schema.get(flag).and_then(Value::as_bool) {
            schema.shift_remove(flag);
            let bound = if is_exclusive { schema.shift_remove(bound) } else { None };
            schema.extend(bound.map(|bound| (flag.to_owned(), bound)));
        }
    }
    let rest = schema.shift_remove("additionalItems");
    if schema.get("items").is_some_and(Value::is_array) {
        let first = schema.shift_remove("items").map(|first| ("prefixItems".to_owned(), first));
        schema.extend(first.into_iter().chain(rest.map(|rest| ("items".to_owned(), rest))));
    }
    // The gate does not read it, so a model that sent `null` would be refused.
    schema.shift_remove("nullable");
    schema
}

/// Adds what `more` asks. Where both have a keyword that cannot be joined, the first stands.
fn merge(schema: &mut Members, more: Members) {
    for (word, value) in more {
        match (word.as_str(), schema.get_mut(&word), value) {
            (_, None, value) => _ = schema.insert(word, value),
            ("required", Some(Value::Array(names)), Value::Array(mut more)) => {
                more.retain(|name| !names.contains(name));
                names.append(&mut more);
            }
            ("properties", Some(Value::Object(members)), Value::Object(more)) => {
                for (name, member) in more {
                    if let (Value::Object(own), Value::Object(member)) =
                        (members.entry(name).or_insert(json!({})), member)
                    {
                        merge(own, member);
                    }
                }
            }
            _ => {}
        }
    }
}
