//! Words for errors about names.

use crate::limits::QUOTE_CHARS_MAX;

/// ` Did you mean `x`?` for the known name nearest to `given`; empty if none is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = cut(given).to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    let best = scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)));
    best.map(|(_, name)| format!(" Did you mean `{name}`?")).unwrap_or_default()
}

/// Whether one name is so like the other that it is probably a slip of the hand.
pub fn is_near(one: &str, other: &str) -> bool {
    let letters = |name: &str| cut(name).to_lowercase().replace(['_', '-'], "");
    let (one, other) = (letters(one), letters(other));
    strsim::damerau_levenshtein(&one, &other) <= if one.len().min(other.len()) < 6 { 1 } else { 2 }
}

pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", cut(text))
}

/// As much of a text as an error or a question quotes.
pub fn cut(text: &str) -> String {
    match text.char_indices().nth(QUOTE_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
