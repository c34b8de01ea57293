//! Splits identifiers into words, so that `maxRetries`, `max_retries` and "max retry" meet.

use rust_stemmers::{Algorithm, Stemmer};

/// English that says nothing about code. They still count within a phrase.
const STOP_WORDS: &str = "about actually after again all also am an and any are as at be because been before being but by \
    can cannot com could did didn do does doesn don either etc even for from github had has have he here how however http \
    https if in into is isn issue it its just like ll may maybe me might more most much my no not now of on one only or \
    org other our out please probably re really same see seem seems she should so some something still such than thank \
    thanks that the their them then there these they think this those though to too us ve very want was we well were \
    what when where whether which while who why will with without would www you your";

pub(super) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split_ascii_whitespace().any(|stop| stop.eq_ignore_ascii_case(word))
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&word.to_lowercase()).into_owned()
}

/// Scripts that put no spaces between words. Each character is a word, and phrases find the rest.
fn stands_alone(character: char) -> bool {
    character >= '\u{2e80}'
}

/// The words of an identifier. Digits and single letters are none.
pub(crate) fn split(identifier: &str) -> Vec<&str> {
    let characters: Vec<_> = identifier.char_indices().collect();
    let (mut words, mut start) = (Vec::new(), 0);
    for (position, &(offset, character)) in characters.iter().enumerate() {
        let previous = position.checked_sub(1).map(|position| characters[position].1);
        let next = characters.get(position + 1).map(|(_, next)| *next);
        let starts_word = previous.is_some_and(|previous| {
            stands_alone(character)
                || stands_alone(previous)
                || (character.is_uppercase() && (previous.is_lowercase() || next.is_some_and(char::is_lowercase)))
        });
        if starts_word || !character.is_alphabetic() {
            words.push(&identifier[start..offset]);
            start = offset + if character.is_alphabetic() { 0 } else { character.len_utf8() };
        }
    }
    words.push(&identifier[start..]);
    words.retain(|word| word.len() > 1);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_at_case_digits_and_underscores() {
        assert_eq!(split("parseHTTPHeader2x_value"), ["parse", "HTTP", "Header", "value"]);
        assert_eq!(split("__größeÄndern__"), ["größe", "Ändern"]);
        assert_eq!(split("保存ok"), ["保", "存", "ok"]);
    }

    #[test]
    fn forms_of_a_word_meet() {
        assert_eq!(stem("Retries"), stem("retrying"));
    }
}
