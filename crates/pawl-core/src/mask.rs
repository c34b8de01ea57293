//! Hides secrets in all that is shown or stored in the clear.

use crate::limits::{MASKED_ENV_BYTES_MIN, MASKED_TEXTS_NESTED_MAX};
use crate::{Json, Raw};

/// Stands where a secret was.
pub const MASK: &str = "[secret]";

/// Masks members by name, and known values wherever they turn up: a recipient may echo a card number in a sentence.
#[derive(Clone, Default)]
pub struct Masker {
    names: Vec<String>,
    /// Longest first, so that a secret inside another leaves no remainder.
    values: Vec<String>,
}

impl Masker {
    /// For values read from the environment.
    pub fn for_env(values: impl IntoIterator<Item = String>) -> Self {
        let mut masker = Self::default();
        values.into_iter().filter(|value| value.len() >= MASKED_ENV_BYTES_MIN).for_each(|value| masker.add(value));
        masker
    }

    /// This, and the `secret` fields of one call.
    pub fn with_secrets(&self, names: &[String], args: &Json) -> Self {
        let mut masker = self.clone();
        masker.names.extend_from_slice(names);
        masker.learn(args);
        masker
    }

    /// Takes in the values of the secret fields in `value`, at any depth.
    pub fn learn(&mut self, value: &Json) {
        if !self.names.is_empty() {
            secrets(&self.names, value).into_iter().for_each(|secret| self.add(secret.to_text()));
        }
    }

    fn add(&mut self, value: String) {
        // Results often hold JSON as text, where the value appears escaped.
        let quoted = Json::from(value.as_str()).to_string();
        let escaped = quoted[1..quoted.len() - 1].to_owned();
        let ascii = escaped.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(byte @ ..0x80) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        let in_url = value.bytes().map(|byte| match byte {
            _ if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        });
        for form in [in_url.collect(), ascii.collect(), escaped, value] {
            if !form.is_empty() && !self.values.contains(&form) {
                self.values.insert(self.values.partition_point(|other| other.len() > form.len()), form);
            }
        }
    }

    /// For what a person decides on. A short secret is masked only in its own field, or an agent could hide the digits
    /// of an amount by naming them as its card.
    pub fn for_deciding(&self) -> Self {
        let values = self.values.iter().filter(|value| value.len() >= MASKED_ENV_BYTES_MIN).cloned().collect();
        Self { names: self.names.clone(), values }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.values.is_empty()
    }

    /// Whether JSON text may hold something to mask. It errs towards yes.
    pub fn may_mask(&self, json: &str) -> bool {
        // An escape can spell any character, and text within text is escaped twice.
        let escaped = || json.contains("\\u") || json.contains("\\/") || json.contains("\\\\");
        !self.is_empty()
            && (self.names.iter().chain(&self.values).any(|word| json.contains(word.as_str())) || escaped())
    }

    pub fn text(&self, text: &str) -> String {
        // Splitting, not replacing in turn, keeps a short secret from matching inside an earlier mask.
        fn mask(text: &str, values: &[String]) -> String {
            match values.iter().position(|value| text.contains(value.as_str())) {
                None => text.to_owned(),
                Some(at) => {
                    let pieces = text.split(values[at].as_str()).map(|piece| mask(piece, &values[at + 1..]));
                    pieces.collect::<Vec<_>>().join(MASK)
                }
            }
        }
        mask(text, &self.values)
    }

    pub fn json(&self, value: &Json) -> Json {
        self.within(value, 0)
    }

    /// For a value that was found in so many `texts`, one inside another.
    fn within(&self, value: &Json, texts: usize) -> Json {
        match value {
            Json::String(text) => self.string(text, texts),
            Json::Number(number) if self.values.iter().any(|value| value == number.as_str()) => MASK.into(),
            Json::Array(items) => Json::Array(items.iter().map(|item| self.within(item, texts)).collect()),
            Json::Object(members) => Json::Object(members.iter().map(|member| self.member(member, texts)).collect()),
            other => other.clone(),
        }
    }

    fn member(&self, (name, value): &(String, Json), texts: usize) -> (String, Json) {
        let long_secret =
            self.values.iter().any(|secret| secret.len() >= MASKED_ENV_BYTES_MIN && name.contains(secret));
        let shown = if long_secret { self.text(name) } else { name.clone() };
        (shown, if self.names.contains(name) { MASK.into() } else { self.within(value, texts) })
    }

    /// A string may itself be JSON with a secret field, as a tool's text result is.
    fn string(&self, text: &str, texts: usize) -> Json {
        let named = self.names.iter().any(|name| text.contains(name.as_str()));
        if let Some(Ok(inner @ (Json::Object(_) | Json::Array(_)))) = named.then(|| Json::parse_lenient(text)) {
            if texts == MASKED_TEXTS_NESTED_MAX {
                return MASK.into();
            }
            let masked = self.within(&inner, texts + 1);
            if masked != inner {
                return masked.to_string().into();
            }
        }
        self.text(text).into()
    }

    /// The same bytes if there is nothing to mask.
    pub fn raw(&self, raw: &Raw) -> Raw {
        if !self.may_mask(raw.get()) {
            return raw.clone();
        }
        let Ok(whole) = Json::parse_lenient(raw.get()) else { return Raw::of(&MASK) };
        let masked = self.json(&whole);
        if masked == whole { raw.clone() } else { Raw::from(&masked) }
    }
}

/// The strings and numbers in the members that `names` lists, at any depth.
pub(crate) fn secrets<'a>(names: &[String], value: &'a Json) -> Vec<&'a Json> {
    fn collect<'a>(names: &[String], value: &'a Json, secret: bool, found: &mut Vec<&'a Json>) {
        match value {
            Json::String(_) | Json::Number(_) if secret => found.push(value),
            Json::Array(items) => items.iter().for_each(|item| collect(names, item, secret, found)),
            Json::Object(members) => {
                members.iter().for_each(|(name, member)| collect(names, member, secret || names.contains(name), found));
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    collect(names, value, false, &mut found);
    found
}
