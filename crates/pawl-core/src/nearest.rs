//! Words for errors about names.

use crate::limits::QUOTE_CHARS_MAX;

/// ` Did you mean `x`?` for the known name nearest to `given`; empty if none is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = cut(given).to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    let best = scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)));
    best.map(|(_, name)| format!(" Did you mean `{name}`?")).unwrap_or_default()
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
