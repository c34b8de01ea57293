//! OpenAPI's schemas as one JSON Schema (2020-12) that stands alone.

use std::collections::HashSet;

use pawl_core::Json;

use super::document::{Document, is_set, text};

const ONE_SCHEMA: [&str; 11] = [
    "additionalProperties",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// These say nothing of what is valid, or would change what a `$ref` means. All cost a model tokens.
const DROPPED: [&str; 10] = [
    "$anchor",
    "$defs",
    "$id",
    "$schema",
    "definitions",
    "discriminator",
    "example",
    "externalDocs",
    "nullable",
    "xml",
];

/// Converts the schemas of one operation, and gathers those that they refer to.
pub(super) struct Schemas<'a> {
    document: &'a Document,
    /// Each reference that was met, with its name under `$defs`.
    referred: Vec<(&'a str, String)>,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        Self { document, referred: Vec::new() }
    }

    /// One argument's schema. A reference at its top is written out, so that a model sees the type in place.
    pub(super) fn argument(&mut self, schema: Option<&'a Json>, about: Option<&str>) -> Result<Json, String> {
        let target = |schema: &'a Json| match (text(schema, "$ref"), schema.members().len()) {
            (Some(reference), 1) => self.document.at(reference),
            _ => Ok(schema),
        };
        let mut converted = schema.map(target).transpose()?.map_or(Json::object([]), |schema| self.convert(schema));
        if let Some(about) = about {
            set(&mut converted, "description", about.into());
        }
        Ok(converted)
    }

    /// A body's schema. As with a tool's own arguments, a field that it does not list is refused, since `Amount` beside
    /// `amount` would fool a rule.
    pub(super) fn body(&mut self, schema: Option<&'a Json>, about: Option<&str>) -> Result<Json, String> {
        let mut converted = self.argument(schema, about)?;
        let decided =
            ["additionalProperties", "unevaluatedProperties"].iter().any(|word| converted.get(word).is_some());
        if !decided && schema.is_some_and(|schema| self.lists_properties(schema)) {
            set(&mut converted, "unevaluatedProperties", Json::Bool(false));
        }
        Ok(converted)
    }

    /// What goes under `$defs`.
    pub(super) fn referred(mut self) -> Result<Vec<(String, Json)>, String> {
        let mut converted = Vec::new();
        while let Some((reference, name)) = self.referred.get(converted.len()).cloned() {
            let target = self.document.at(reference)?;
            self.document.resolve(target)?;
            converted.push((name, self.convert(target)));
        }
        Ok(converted)
    }

    fn lists_properties(&self, schema: &'a Json) -> bool {
        let (mut ahead, mut seen) = (vec![schema], HashSet::new());
        while let Some(schema) = ahead.pop() {
            if schema.get("properties").is_some_and(|properties| !properties.members().is_empty()) {
                return true;
            }
            ahead.extend(COMBINATORS.iter().filter_map(|word| schema.get(word)).flat_map(Json::items));
            ahead.extend(text(schema, "$ref").filter(|it| seen.insert(*it)).and_then(|it| self.document.at(it).ok()));
        }
        false
    }

    fn convert(&mut self, schema: &'a Json) -> Json {
        let Json::Object(members) = schema else { return schema.clone() };
        let document = self.document;
        // The server sets these, and they are required only of its answers.
        let is_read_only = |name: &str| {
            let property = schema.get("properties").and_then(|properties| properties.get(name));
            property
                .is_some_and(|it| is_set(it, "readOnly") || document.resolve(it).is_ok_and(|it| is_set(it, "readOnly")))
        };
        let ignores_siblings = document.is_3_0() && schema.get("$ref").is_some();
        let mut out = Vec::new();
        for (word, value) in members {
            let converted = match (word.as_str(), value) {
                ("$ref", Json::String(reference)) => format!("#/$defs/{}", self.name_of(reference)).into(),
                (word, _) if ignores_siblings && word != "description" => continue,
                (word, _) if DROPPED.contains(&word) || word.starts_with("x-") => continue,
                ("properties" | "patternProperties" | "dependentSchemas", Json::Object(named)) => {
                    Json::Object(named.iter().map(|(name, schema)| (name.clone(), self.convert(schema))).collect())
                }
                (word, Json::Array(parts)) if COMBINATORS.contains(&word) || word == "prefixItems" => {
                    Json::Array(parts.iter().map(|part| self.convert(part)).collect())
                }
                (word, _) if ONE_SCHEMA.contains(&word) => self.convert(value),
                ("required", Json::Array(names)) => {
                    Json::Array(names.iter().filter(|name| !name.as_str().is_some_and(is_read_only)).cloned().collect())
                }
                ("exclusiveMinimum" | "exclusiveMaximum", Json::Bool(exclusive)) => {
                    match schema.get(&word["exclusive".len()..].to_ascii_lowercase()).filter(|_| *exclusive) {
                        Some(bound) => bound.clone(),
                        None => continue,
                    }
                }
                // Common slips that mean nothing to a validator, but that one would refuse the whole schema for.
                ("required", _) | ("examples", Json::Object(_)) | ("description" | "title", Json::Null) => continue,
                _ => value.clone(),
            };
            out.push((word.clone(), converted));
        }
        let mut out = Json::Object(out);
        match out.get("type").cloned() {
            _ if !is_set(schema, "nullable") => {}
            Some(kind @ Json::String(_)) => set(&mut out, "type", Json::Array(vec![kind, "null".into()])),
            _ => out = Json::object([("anyOf", Json::Array(vec![out, Json::object([("type", "null".into())])]))]),
        }
        out
    }

    fn name_of(&mut self, reference: &'a str) -> String {
        if let Some((_, name)) = self.referred.iter().find(|(known, _)| *known == reference) {
            return name.clone();
        }
        let mut name = super::plain_name(reference.rsplit('/').next().unwrap_or_default());
        while name.is_empty() || self.referred.iter().any(|(_, taken)| *taken == name) {
            name = format!("{name}_{}", self.referred.len());
        }
        self.referred.push((reference, name.clone()));
        name
    }
}

pub(super) fn set(object: &mut Json, key: &str, value: Json) {
    if let Json::Object(members) = object {
        match members.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value,
            None => members.push((key.to_owned(), value)),
        }
    }
}
