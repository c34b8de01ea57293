//! What the calling program says of a call, such as whose conversation it is in. No model has a say in it.

use std::collections::BTreeMap;

use crate::limits::{DEPTH_DEFAULT, LABELS_MAX, NAME_BYTES_MAX};
use crate::{Digest, Json, Key, Raw, Reason, Refusal, cut};

/// Texts by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(BTreeMap<String, String>);

fn invalid(why: String) -> Refusal {
    Refusal::new(Reason::InvalidArguments, why)
}

impl Labels {
    /// An empty value is refused: it is what a missing customer becomes in many programs, and all of those would match.
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, Refusal> {
        let mut labels = BTreeMap::new();
        for (name, value) in pairs {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if !is_word || !name.starts_with(|first: char| first.is_ascii_alphabetic()) || name.len() > NAME_BYTES_MAX {
                return Err(invalid(format!(
                    "{:?} cannot name a label. Begin with a letter, and use up to {NAME_BYTES_MAX} letters, digits and `_`.",
                    cut(&name)
                )));
            } else if !(1..=NAME_BYTES_MAX).contains(&value.len()) || value.contains(char::is_control) {
                let why = format!("The label `{name}` needs 1 to {NAME_BYTES_MAX} bytes, and no control characters.");
                return Err(invalid(why));
            } else if labels.contains_key(&name) {
                return Err(invalid(format!("The label `{name}` is given twice.")));
            } else if labels.len() == LABELS_MAX {
                return Err(invalid(format!("A call has at most {LABELS_MAX} labels.")));
            }
            labels.insert(name, value);
        }
        Ok(Self(labels))
    }

    /// Reads a JSON object of strings.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let wrong = |fault: String| {
            invalid(format!("Labels are a JSON object of strings, such as {{\"customer\": \"c_42\"}}, but {fault}."))
        };
        let pair = |(name, value): (String, Json)| match value {
            Json::String(value) => Ok((name, value)),
            other => Err(wrong(format!("{:?} is {}", cut(&name), other.kind()))),
        };
        match Json::parse_within(text, DEPTH_DEFAULT, LABELS_MAX * LABELS_MAX) {
            Ok(Json::Object(members)) => Self::new(members.into_iter().map(pair).collect::<Result<Vec<_>, _>>()?),
            Ok(other) => Err(wrong(format!("these are {}", other.kind()))),
            Err(error) => Err(wrong(format!("these cannot be read: {error}"))),
        }
    }

    /// As they were stored by [`Self::to_raw`].
    pub fn recorded(stored: Option<&Raw>) -> Self {
        let stored = stored.map(Raw::to_json).unwrap_or_default();
        Self(stored.members().iter().map(|(name, value)| (name.clone(), value.to_text())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> Json {
        Json::Object(self.0.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect())
    }

    /// `None` if there are none.
    pub fn to_raw(&self) -> Option<Raw> {
        (!self.is_empty()).then(|| Raw::from(&self.to_json()))
    }

    /// Tells them from other labels, even once the action's payloads are pruned. `None` if there are none.
    pub fn digest(&self, key: &Key) -> Option<Digest> {
        (!self.is_empty()).then(|| key.digest("labels", &[self.to_json().canonical().as_bytes()]))
    }
}

impl From<Labels> for BTreeMap<String, String> {
    fn from(labels: Labels) -> Self {
        labels.0
    }
}
