//! The text to erase, and the spellings in which it is found.

use pawl_core::{Json, Reason, Refusal};
use pawl_limits::audit::{ERASED_TEXT_BYTES, ESCAPES_MAX};
use unicode_normalization::UnicodeNormalization;

/// Hexadecimal digits in a row that are taken for a digest or for ciphertext.
const DIGEST_DIGITS_MIN: usize = 32;
/// A number with fewer digits turns up in those by chance.
const UNLIKELY_DIGITS_MIN: usize = 16;

/// It has no `Debug`, so that the text reaches no log.
#[derive(Clone)]
pub struct Needle {
    /// In lower case.
    spellings: Vec<String>,
}

impl Needle {
    pub fn new(text: &str) -> Result<Self, Refusal> {
        let text = text.trim();
        if !ERASED_TEXT_BYTES.contains(&text.len()) {
            let (min, max) = ERASED_TEXT_BYTES.into_inner();
            let why = format!(
                "The text to erase must have {min} to {max} bytes, since a short one is found in other people's data \
                 too. Give a whole address or id."
            );
            return Err(Refusal::new(Reason::InvalidArguments, why));
        }
        let forms = [text.to_owned(), text.nfc().collect(), text.nfd().collect()].map(|form| fold(&form));
        let mut spellings: Vec<_> = forms.into_iter().flat_map(|form| [form.replace(' ', "+"), form]).collect();
        spellings.sort();
        spellings.dedup();
        Ok(Self { spellings })
    }

    /// The most bytes that it takes in a file, for all but absurd depths of escaping.
    pub(super) fn reach(&self) -> usize {
        32 * self.spellings.iter().map(String::len).max().unwrap_or_default()
    }

    /// Whether it is there as it is, or escaped as in JSON or a URL.
    pub(super) fn is_in(&self, text: &str) -> bool {
        let is_in_url = |text: &str| {
            std::iter::successors(without_percents(text), |text| without_percents(text))
                .take(2)
                .any(|text| self.is_spelt_in(&text))
        };
        let holds = |text: &str| self.is_spelt_in(text) || is_in_url(text);
        let levels = || std::iter::successors(without_escapes(text), |text| without_escapes(text)).take(ESCAPES_MAX);
        holds(text) || levels().any(|text| holds(&text))
    }

    /// The same for a file, which may be in UTF-8, UTF-16 or Latin-1.
    pub(super) fn is_in_bytes(&self, bytes: &[u8]) -> bool {
        let is_ascii = self.spellings.iter().all(|spelling| spelling.is_ascii());
        let latin = || !is_ascii && self.is_in(&bytes.iter().copied().map(char::from).collect::<String>());
        // A piece of a file may begin in the middle of a unit.
        let wide = |(skip, unit): (usize, fn([u8; 2]) -> u16)| {
            let pairs = bytes.get(skip..).unwrap_or_default().as_chunks().0;
            self.is_in(&String::from_utf16_lossy(&pairs.iter().copied().map(unit).collect::<Vec<_>>()))
        };
        let orders: [fn([u8; 2]) -> u16; 2] = [u16::from_le_bytes, u16::from_be_bytes];
        let mut ways = orders.into_iter().flat_map(|unit| [(0, unit), (1, unit)]);
        self.is_in(&String::from_utf8_lossy(bytes)) || latin() || (bytes.contains(&0) && ways.any(wide))
    }

    /// The strings of one of Pawl's own records that hold it. Its numbers are times and counts, and are passed over.
    pub(super) fn strings_in(&self, record: &str) -> Vec<String> {
        let mut unseen = Vec::from_iter(self.is_in(record).then(|| Json::parse_lenient(record).ok()).flatten());
        let mut found = Vec::new();
        while let Some(value) = unseen.pop() {
            match value {
                Json::String(text) if self.is_in(&text) => found.push(text),
                Json::Array(items) => unseen.extend(items),
                Json::Object(members) => unseen.extend(members.into_iter().map(|(_, value)| value)),
                _ => {}
            }
        }
        found
    }

    fn is_spelt_in(&self, text: &str) -> bool {
        let text = fold(text);
        let digits = |bytes: &mut dyn Iterator<Item = u8>| {
            bytes.take(DIGEST_DIGITS_MIN).take_while(u8::is_ascii_hexdigit).count()
        };
        let is_chance = |(at, found): (usize, &str)| {
            let around = digits(&mut text[..at].bytes().rev()) + digits(&mut text[at..].bytes());
            found.len() < UNLIKELY_DIGITS_MIN
                && digits(&mut found.bytes()) == found.len()
                && around >= DIGEST_DIGITS_MIN
        };
        self.spellings.iter().any(|spelling| text.contains(spelling) && !text.match_indices(spelling).all(is_chance))
    }
}

/// Lower case, whatever the letter's place in its word.
fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_lowercase().replace('ς', "σ") }
}

/// With one level of JSON's escapes taken off. `None` if it has none.
fn without_escapes(text: &str) -> Option<String> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let (letter, length) = escaped(after).unwrap_or(('\\', 0));
        plain.push_str(before);
        plain.push(letter);
        rest = &after[length..];
    }
    (plain.len() + rest.len() < text.len()).then(|| plain + rest)
}

/// What the text after a backslash stands for, and its length.
fn escaped(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize, sign: &str| u16::from_str_radix(text.get(at..)?.strip_prefix(sign)?.get(..4)?, 16).ok();
    let letter = match text.chars().next()? {
        'u' => {
            let letter = char::decode_utf16([unit(0, "u")?].into_iter().chain(unit(5, "\\u"))).next()?.ok()?;
            return Some((letter, 6 * letter.len_utf16() - 1));
        }
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        same @ ('"' | '\\' | '/') => same,
        _ => return None,
    };
    Some((letter, 1))
}

/// With one level of a URL's escapes taken off. `None` if it has none.
fn without_percents(text: &str) -> Option<String> {
    let (mut plain, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('%') {
        let mut byte = [0];
        let is_escape = after.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut byte).is_ok());
        plain.extend(before.bytes().chain(if is_escape { byte } else { *b"%" }));
        rest = if is_escape { &after[2..] } else { after };
    }
    (plain.len() + rest.len() < text.len()).then(|| String::from_utf8_lossy(&plain).into_owned() + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_however_it_is_spelt() {
        let needle = Needle::new(" Zoë \"Z\" 🙂/x ").unwrap();
        let quoted = |text: &str| serde_json::to_string(text).unwrap();
        let ascii = r#"Zo\u00EB \"Z\" \ud83d\ude42\/x"#;
        for text in [
            "to ZOË \"z\" 🙂/X.",
            "Zoe\u{308} \"Z\" 🙂/x",
            ascii,
            &quoted(&quoted(&quoted(ascii))),
            "?q=Zo%C3%AB+%22Z%22+%F0%9F%99%82%2Fx&rate=5%",
            "Zo%25C3%25AB%2520%2522Z%2522%2520%25F0%259F%2599%2582%252Fx",
        ] {
            assert!(needle.is_in(text), "{text}");
        }
        for text in ["", "Zoe \"Z\" 🙂/x", "\\", "\\u", "\\u00", "\\ud83d", "\\ud83d\\uë", "\\ë%ë%1ë%", "\\u+123"]
        {
            assert!(!needle.is_in(text), "{text}");
        }
    }

    #[test]
    fn escapes_are_taken_off_only_so_often() {
        let escaped = |times| (0..times).fold("one/two\n".repeat(2), |text, _| serde_json::to_string(&text).unwrap());
        let needle = Needle::new("two\none").unwrap();
        assert_eq!([ESCAPES_MAX, ESCAPES_MAX + 1].map(|times| needle.is_in(&escaped(times))), [true, false]);
    }

    #[test]
    fn a_file_may_be_in_another_encoding() {
        let (needle, text) = (Needle::new("Müller").unwrap(), "Herr Müller");
        let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        for bytes in [b"Herr M\xfcller".to_vec(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert!(needle.is_in_bytes(&bytes) && needle.is_in_bytes(&bytes[1..]), "{bytes:?}");
        }
        assert!(!needle.is_in_bytes(b"M\0iller\xff"));
    }

    #[test]
    fn a_number_is_not_found_in_a_digest_or_a_time() {
        let needle = Needle::new("123456").unwrap();
        assert!(needle.is_in("{\"customer\":123456}") && needle.is_in("cus_a123456b"));
        assert!(!needle.is_in(&format!("{}123456", "ab".repeat(29))));
        assert_eq!(needle.strings_in(r#"{"at":1712345678,"run":["ticket-123456"]}"#), ["ticket-123456"]);
    }
}
