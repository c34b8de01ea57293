//! Changes members of a JSON object, keeping every other byte of every other value.

use std::borrow::Cow;
use std::fmt;

use pawl_core::Raw;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// Names and values, both as JSON text.
#[derive(Default)]
pub(crate) struct Members<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

fn is(quoted: &str, name: &str) -> bool {
    quoted.get(1..quoted.len() - 1) == Some(name)
        || (quoted.contains('\\') && serde_json::from_str::<String>(quoted).is_ok_and(|spelt| spelt == name))
}

impl<'a> Members<'a> {
    /// What is not an object has no members.
    pub(crate) fn of(text: &'a str) -> Self {
        serde_json::Deserializer::from_str(text).deserialize_map(Self::default()).unwrap_or_default()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(quoted, _)| is(quoted, name)).map(|(_, value)| &**value)
    }

    /// `value` is JSON text.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        let at = self.0.iter().position(|(quoted, _)| is(quoted, name)).unwrap_or(self.0.len());
        self.0.retain(|(quoted, _)| !is(quoted, name));
        self.0.insert(at, (pawl_core::Json::from(name).to_string().into(), value.to_owned().into()));
    }

    pub(crate) fn to_text(&self) -> String {
        let mut text =
            String::with_capacity(self.0.iter().map(|(name, value)| name.len() + value.len() + 2).sum::<usize>() + 2);
        text.push('{');
        for (at, (name, value)) in self.0.iter().enumerate() {
            text.extend([if at == 0 { "" } else { "," }, name, ":", value]);
        }
        text + "}"
    }

    pub(crate) fn to_raw(&self) -> Raw {
        RawValue::from_string(self.to_text()).unwrap_or_default().into()
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.push((name.get().into(), value.get().into()));
        }
        Ok(self)
    }
}
