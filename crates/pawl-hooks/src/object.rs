//! A JSON object whose fields are decoded only when they are asked for.
//!
//! A payload can hold a tool's whole output, which may be large, or cut off in the middle of a surrogate pair.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserializer as _;
use serde::de::Visitor;
use serde_json::value::RawValue;

#[derive(Debug, Default)]
pub(crate) struct Object<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    pub(crate) fn parse(json: &'a str) -> Result<Self, String> {
        serde_json::from_str(json).map(Self).map_err(|error| format!("it is not a JSON object ({error})"))
    }

    /// A field's JSON. A null counts as missing.
    pub(crate) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|raw| raw.get()).filter(|raw| *raw != "null")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The first of these keys that is there, or else the first of them all.
    pub(crate) fn either<'k>(&self, keys: &[&'k str]) -> &'k str {
        keys.iter().find(|key| self.has(key)).or(keys.first()).copied().unwrap_or_default()
    }

    /// An object in a field, which is empty if the field holds anything else.
    pub(crate) fn object(&self, key: &str) -> Self {
        self.raw(key).and_then(|raw| Self::parse(raw).ok()).unwrap_or_default()
    }

    /// The objects in a list.
    pub(crate) fn objects(&self, key: &str) -> Vec<Self> {
        let items: Vec<&RawValue> = self.raw(key).and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default();
        items.into_iter().filter_map(|item| Self::parse(item.get()).ok()).collect()
    }

    /// A string, if the field holds one. Half a surrogate pair becomes U+FFFD.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let raw = self.raw(key).filter(|raw| raw.starts_with('"'))?;
        serde_json::Deserializer::from_str(raw).deserialize_bytes(LossyText).ok()
    }

    /// A string that may be left out or empty, but may not be anything else.
    pub(crate) fn optional(&self, key: &str) -> Result<Option<String>, String> {
        if self.has(key) { self.required(key).map(|text| Some(text).filter(|text| !text.is_empty())) } else { Ok(None) }
    }

    pub(crate) fn required(&self, key: &str) -> Result<String, String> {
        self.text(key).ok_or_else(|| format!("`{key}` is {}", if self.has(key) { "not a string" } else { "missing" }))
    }

    /// A string that may not be empty.
    pub(crate) fn name(&self, key: &str) -> Result<String, String> {
        Some(self.required(key)?).filter(|name| !name.is_empty()).ok_or_else(|| format!("`{key}` is empty"))
    }

    pub(crate) fn path(&self, key: &str) -> Result<PathBuf, String> {
        self.name(key).map(PathBuf::from)
    }

    /// A list of strings, or one string, or nothing.
    pub(crate) fn list(&self, key: &str) -> Result<Vec<String>, String> {
        match self.raw(key) {
            Some(raw) if raw.starts_with('[') => {
                serde_json::from_str(raw).map_err(|_| format!("`{key}` is not a list of strings"))
            }
            _ => Ok(self.optional(key)?.into_iter().collect()),
        }
    }

    /// Models sometimes put a boolean in quotes, and agents accept that.
    pub(crate) fn is_true(&self, key: &str) -> bool {
        matches!(self.raw(key), Some("true" | "\"true\""))
    }

    pub(crate) fn number(&self, key: &str) -> Option<i32> {
        self.raw(key)?.parse().ok()
    }
}

struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
