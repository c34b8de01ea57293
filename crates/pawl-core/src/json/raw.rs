//! JSON text that is carried without being taken apart.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::Json;

/// Valid JSON text on one line, cheap to clone. Its bytes are kept, but for line breaks between tokens, which would
/// end a message on stdio and so become spaces.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Raw(Arc<RawValue>);

impl Raw {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text)
    }

    /// The value as JSON. One that JSON cannot hold, such as a map with lists for keys, is `null`.
    pub fn of(value: &impl Serialize) -> Self {
        Self::from(serde_json::value::to_raw_value(value).unwrap_or_default())
    }

    pub fn get(&self) -> &str {
        self.0.get()
    }

    /// Its value, read leniently; `null` if it is too deep to walk.
    pub fn to_json(&self) -> Json {
        Json::parse_lenient(self.get()).unwrap_or_default()
    }
}

impl From<Box<RawValue>> for Raw {
    fn from(value: Box<RawValue>) -> Self {
        let bytes = value.get().as_bytes();
        if !bytes.contains(&b'\n') && !bytes.contains(&b'\r') {
            return Self(value.into());
        }
        Self(RawValue::from_string(value.get().replace(['\n', '\r'], " ")).unwrap_or(value).into())
    }
}

impl From<&RawValue> for Raw {
    fn from(value: &RawValue) -> Self {
        value.to_owned().into()
    }
}

impl From<&Json> for Raw {
    fn from(value: &Json) -> Self {
        Self(RawValue::from_string(value.to_string()).unwrap_or_default().into())
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::from)
    }
}

/// Byte for byte.
impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get())
    }
}
