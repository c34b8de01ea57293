//! Finds a message's depth and id in constant memory, whether or not it is valid, or small enough to hold.

use crate::limits::ID_BYTES_MAX;

#[derive(Debug, Default)]
pub(super) struct Skim {
    pub deepest: usize,
    /// The top-level `id`, as it was spelt.
    pub id: Option<Vec<u8>>,
    pub has_method: bool,
    /// Whether it has `jsonrpc`, `result` or `error`, which a line of a JSON log seldom has.
    pub has_envelope: bool,
    /// The first byte that is not white space.
    pub first: Option<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The top-level key or value being read, cut off just past the longest id.
    word: Vec<u8>,
    in_id: bool,
}

impl Skim {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut skim = Self::default();
        skim.push(bytes);
        skim
    }

    pub(super) fn push(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let mut length = 1;
            if !self.in_string {
                self.outside_string(byte);
            } else {
                if self.escaped {
                    self.escaped = false;
                } else if let Some(at) = memchr::memchr2(b'"', b'\\', bytes) {
                    length = at + 1;
                    self.escaped = bytes[at] == b'\\';
                    self.in_string = self.escaped;
                } else {
                    length = bytes.len();
                }
                self.keep(&bytes[..length]);
            }
            bytes = &bytes[length..];
        }
    }

    fn outside_string(&mut self, byte: u8) {
        if byte.is_ascii_whitespace() {
            return;
        }
        self.first.get_or_insert(byte);
        match byte {
            b'{' | b'[' => {
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
            }
            b'}' | b']' => {
                self.end_value();
                self.depth = self.depth.saturating_sub(1);
            }
            b',' => self.end_value(),
            b':' if self.depth == 1 => {
                self.in_id = self.word == br#""id""#;
                self.has_method |= self.word == br#""method""#;
                self.has_envelope |= matches!(&self.word[..], br#""jsonrpc""# | br#""result""# | br#""error""#);
                self.word.clear();
            }
            _ => {
                self.in_string = byte == b'"';
                self.keep(&[byte]);
            }
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.depth == 1 {
            let room = (ID_BYTES_MAX + 1).saturating_sub(self.word.len());
            self.word.extend_from_slice(&bytes[..bytes.len().min(room)]);
        }
    }

    fn end_value(&mut self) {
        if self.depth == 1 {
            if std::mem::take(&mut self.in_id) {
                self.id = Some(self.word.clone());
            }
            self.word.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let text = r#"(id|method|["\\{}\[\],: é]{0,6})"#;
        prop_oneof![any::<i64>().prop_map(Value::from), text.prop_map(Value::from)].prop_recursive(
            5,
            30,
            4,
            move |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                    prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
                ]
            },
        )
    }

    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_agrees_with_a_parser_wherever_the_chunks_end(result in value(), id in r#"["\\,}a]{0,5}"#, chunk in 1..9_usize) {
            let text = format!(r#"{{"result": {result}, "id" : {}}}"#, json!(id));
            let mut skim = Skim::default();
            text.as_bytes().chunks(chunk).for_each(|bytes| skim.push(bytes));
            prop_assert_eq!(skim.deepest, 1 + depth(&result));
            prop_assert_eq!(skim.id, Some(json!(id).to_string().into_bytes()));
            prop_assert!(skim.has_envelope && !skim.has_method);
        }
    }
}
