//! Puts names into sentences.

use crate::limits::{SENTENCE_NAMES_MAX, SUGGESTION_SIMILARITY_MIN};

/// "`a`, `b` and `c`", with a count in place of the end of a long list.
pub(crate) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> =
        names.by_ref().take(SENTENCE_NAMES_MAX).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => {}
        rest => shown.push(format!("{rest} more")),
    }
    match shown.split_last() {
        None => "none".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// "did you mean `x`? Otherwise, ", to go before other help, or nothing if no known name is near.
pub(crate) fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let unknown = unknown.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&unknown, &name.to_lowercase()), name))
        .filter(|(similarity, _)| *similarity >= SUGGESTION_SIMILARITY_MIN)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("did you mean `{name}`? Otherwise, "))
        .unwrap_or_default()
}
