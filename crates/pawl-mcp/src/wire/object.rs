//! One level of a JSON object, with its values left as text.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::limits::MEMBERS_MAX;

/// Members in their own order. Every value is JSON text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Object<'a> {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Refuses duplicate keys, since two readers could each believe a different one.
    pub(crate) fn parse(text: &'a str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text)
    }

    /// Empty unless `text` is an object.
    pub(crate) fn of(text: &'a str) -> Self {
        Self::parse(text).unwrap_or_default()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    /// The value, unless it is absent or `null`.
    pub(crate) fn given(&self, key: &str) -> Option<&str> {
        self.get(key).filter(|value| *value != "null")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.given(key).is_some()
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    pub(crate) fn string(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(self.get(key)?)
    }

    /// Empty unless the value is an object.
    pub(crate) fn object(&self, key: &str) -> Object<'_> {
        self.get(key).map(Object::of).unwrap_or_default()
    }

    pub(crate) fn items(&self, key: &str) -> Option<Vec<&str>> {
        items(self.get(key)?)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn set(&mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) {
        let key = key.into();
        match self.0.iter_mut().find(|(name, _)| *name == key) {
            Some(member) => member.1 = value.into(),
            None => self.0.push((key, value.into())),
        }
    }

    pub(crate) fn with(mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Self {
        self.set(key, value);
        self
    }

    pub(crate) fn set_if_absent(&mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) {
        let key = key.into();
        if !self.has(&key) {
            self.set(key, value);
        }
    }

    /// Removes a member, and returns its value unless that is `null`.
    pub(crate) fn take(&mut self, key: &str) -> Option<Cow<'a, str>> {
        let at = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(at).1).filter(|value| value != "null")
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|(key, _)| keep(key));
    }

    /// A copy that shares this one's text.
    pub(crate) fn view(&self) -> Object<'_> {
        Object(self.members().map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub(crate) fn into_owned(self) -> Object<'static> {
        Object(self.0.into_iter().map(|(key, value)| (key.into_owned().into(), value.into_owned().into())).collect())
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::with_capacity(self.members().map(|(key, value)| key.len() + value.len() + 4).sum());
        text.push('{');
        for (key, value) in self.members() {
            if text.len() > 1 {
                text.push(',');
            }
            if key.bytes().any(|byte| byte < 0x20 || byte == b'"' || byte == b'\\') {
                text.push_str(&quote(key));
            } else {
                text.extend(["\"", key, "\""]);
            }
            text.push(':');
            text.push_str(value);
        }
        text.push('}');
        text
    }
}

/// `text` as a JSON string.
pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The content of a JSON string.
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Text>(json).ok().map(|text| text.0)
}

/// The items of a JSON array.
pub(crate) fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

/// The JSON array of `items`, which are JSON text.
pub(crate) fn array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut text = String::from("[");
    for item in items {
        if text.len() > 1 {
            text.push(',');
        }
        text.push_str(item.as_ref());
    }
    text.push(']');
    text
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members)
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Object<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
            if members.len() == MEMBERS_MAX {
                return Err(A::Error::custom(format_args!("more than {MEMBERS_MAX} members")));
            }
            members.push((key, Cow::Borrowed(value.get())));
        }
        let mut keys: Vec<&str> = members.iter().map(|(key, _)| &**key).collect();
        keys.sort_unstable();
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(A::Error::custom(format_args!("the key {} appears twice", quote(pair[0])))),
            None => Ok(Object(members)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_spelling_and_order() {
        let text = r#"{"z":1180591620717411303425,"a\"b":1.10,"m":{"k": [1e400, "\ud800"]}}"#;
        assert_eq!(Object::parse(text).unwrap().text(), text);
    }

    #[test]
    fn a_key_that_appears_twice_is_refused_however_it_is_spelt() {
        let error = Object::parse(r#"{"name":"a","n\u0061me":"b"}"#).unwrap_err();
        assert!(error.to_string().contains(r#""name" appears twice"#), "{error}");
    }

    #[test]
    fn the_members_are_bounded() {
        let object = |count| format!("{{{}}}", (0..count).map(|n| format!("\"{n}\":0")).collect::<Vec<_>>().join(","));
        assert!(Object::parse(&object(MEMBERS_MAX)).is_ok());
        assert!(Object::parse(&object(MEMBERS_MAX + 1)).is_err());
    }
}
