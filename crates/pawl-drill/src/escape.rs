//! Keeps what a guard wrote as text, in a terminal or a page.

use crate::limits::EXCERPT_CHARS_MAX;

/// Shows control, direction and invisible characters as escapes.
pub(crate) fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// For an element or a quoted attribute, in HTML or XML.
pub(crate) fn markup(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(plain(text), |text, (character, entity)| text.replace(*character, entity))
}

/// JSON text with the same value, and nothing in it that a terminal would act on.
pub(crate) fn json(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        // The encoder has escaped the ASCII controls inside strings; those left are its own line ends.
        if character > '~' && is_hidden(character) {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(character);
        }
    }
    shown
}

pub(crate) fn excerpt(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(EXCERPT_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
            | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é<b>\u{1b}[2J\u{202e}\n\u{9b}\u{e0041}";

    #[test]
    fn hidden_characters_are_shown() {
        assert_eq!(plain(HOSTILE), r"é<b>\u{1b}[2J\u{202e}\n\u{9b}\u{e0041}");
        assert_eq!(markup("<a href=\"x\">&\0"), r"&lt;a href=&quot;x&quot;&gt;&amp;\u{0}");
    }

    #[test]
    fn escaped_json_keeps_its_value() {
        let shown = json(&serde_json::to_string(HOSTILE).unwrap());
        assert!(!shown.chars().any(is_hidden));
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), HOSTILE);
    }

    #[test]
    fn an_excerpt_ends_on_a_character() {
        assert_eq!(excerpt(&"é".repeat(1000)).chars().count(), EXCERPT_CHARS_MAX + 1);
    }
}
