//! Keeps text written by others from acting on a terminal.

/// Shows control and direction characters as escapes (`\n`, `\u{1b}`, `\u{202e}`), so the result is one line.
///
/// Backslashes stay as they are, so escaping twice changes nothing more.
pub fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether a character moves the cursor, breaks the line or reorders its neighbours instead of being shown.
pub(crate) fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn control_and_direction_characters_become_escapes() {
        assert_eq!(escape("a\n\r\tb\0"), r"a\n\r\tb\u{0}");
        assert_eq!(escape("\u{1b}[2J\u{7f}\u{9b}"), r"\u{1b}[2J\u{7f}\u{9b}");
        assert_eq!(escape("\u{202e}txt\u{2066}\u{200f}\u{2028}"), r"\u{202e}txt\u{2066}\u{200f}\u{2028}");
    }

    #[test]
    fn other_text_is_left_alone() {
        let text = r#"naïve 日本語 עברית 🦀 "quoted" back\slash \u{1b}"#;
        assert_eq!(escape(text), text);
    }
}
