//! Reads a question for all that it offers: words, phrases, names, paths and stack traces.

mod lines;
mod mentions;
mod terms;
mod words;

use rustc_hash::FxHashMap;

pub(crate) use mentions::{Name, PathMention};
pub(crate) use terms::{Hit, Scanner, TermKind, Terms};
pub(crate) use words::split;

pub(crate) struct Question {
    pub(crate) terms: Terms,
    pub(crate) names: Vec<Name>,
    pub(crate) literals: FxHashMap<String, f64>,
    pub(crate) paths: Vec<PathMention>,
}

impl Question {
    pub(crate) fn read(text: &str, is_file_name: impl Fn(&str) -> bool) -> Self {
        let lines = lines::weigh(text);
        let (names, literals) = (mentions::names(&lines), mentions::literals(&lines));
        Self { terms: Terms::of(&lines, &names), names, literals, paths: mentions::paths(&lines, is_file_name) }
    }
}
