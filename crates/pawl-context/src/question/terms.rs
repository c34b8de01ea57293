//! The words and phrases of a question, and where a text has them.

use rustc_hash::FxHashMap;

use super::lines::Line;
use super::words::{is_stop_word, split, stem};
use crate::graph::fold;
use crate::limits::WORD_BYTES_MAX;
use crate::parse::identifiers;

/// How many words in a row make a quotation. Few enough to match between the holes of a format string.
const QUOTE_WORDS: usize = 4;
/// Saying a word again adds less and less: its weight tends to one more than this.
const REPEAT_SATURATION: f64 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TermKind {
    Word,
    /// Two words in a row however they are joined, or a whole identifier of several.
    Compound,
    /// Words in a row, as in an error message or pasted code.
    Quote,
}

pub(crate) struct Term {
    pub(crate) kind: TermKind,
    pub(crate) weight: f64,
}

/// A term is known by its index in `all`, and a word of the question by its value in `stems`.
#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) all: Vec<Term>,
    stems: FxHashMap<String, u32>,
    /// From one, two or `QUOTE_WORDS` words.
    phrases: FxHashMap<Vec<u32>, u32>,
    /// From a folded identifier.
    wholes: FxHashMap<String, u32>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Hit {
    pub(crate) line: u32,
    pub(crate) term: u32,
}

impl Terms {
    pub(super) fn of(lines: &[Line]) -> Self {
        let mut terms = Self::default();
        let has_content = lines.iter().flat_map(|line| identifiers(&line.text)).any(|word| !is_stop_word(word));
        for line in lines {
            // The words so far, each with whether it says anything.
            let mut run: Vec<(u32, &str, bool)> = Vec::new();
            for identifier in identifiers(&line.text).filter(|identifier| identifier.len() <= WORD_BYTES_MAX) {
                let words = split(identifier);
                let is_code = identifier.contains(char::is_alphabetic) && identifier.contains(char::is_numeric);
                if words.len() > 2 || is_code || (words.is_empty() && identifier.len() > 2 && lines.len() == 1) {
                    let next = terms.all.len() as u32;
                    let term = *terms.wholes.entry(fold(identifier)).or_insert(next);
                    terms.add(term, TermKind::Compound, line.weight);
                }
                for word in &words {
                    let next = terms.stems.len() as u32;
                    let id = *terms.stems.entry(stem(word)).or_insert(next);
                    run.push((id, word, words.len() > 1 || !has_content || !is_stop_word(word)));
                    terms.add_phrases_ending(&run, line.weight);
                }
            }
        }
        for term in &mut terms.all {
            term.weight *= (REPEAT_SATURATION + 1.0) / (REPEAT_SATURATION + term.weight);
        }
        terms
    }

    fn add_phrases_ending(&mut self, run: &[(u32, &str, bool)], weight: f64) {
        for (length, kind) in [(1, TermKind::Word), (2, TermKind::Compound), (QUOTE_WORDS, TermKind::Quote)] {
            let Some(words) = run.len().checked_sub(length).map(|start| &run[start..]) else { return };
            if words.iter().filter(|(_, _, says)| *says).count() < length.min(2) {
                continue;
            }
            let next = self.all.len() as u32;
            let term = *self.phrases.entry(words.iter().map(|(id, ..)| *id).collect()).or_insert(next);
            self.add(term, kind, weight);
            if let [(_, first, _), (_, second, _)] = words {
                // "work tree" also finds `worktree`.
                self.wholes.entry(fold(&format!("{first}{second}"))).or_insert(term);
            }
        }
    }

    fn add(&mut self, term: u32, kind: TermKind, weight: f64) {
        match self.all.get_mut(term as usize) {
            Some(known) => known.weight += weight,
            None => self.all.push(Term { kind, weight }),
        }
    }
}

/// What an identifier holds: the term that it is as a whole, and its words that the question has.
struct Reading {
    whole: Option<u32>,
    words: Vec<Option<u32>>,
}

/// Finds terms in text. It remembers each identifier that it has split and stemmed, so it serves one question only.
#[derive(Default)]
pub(crate) struct Scanner {
    readings: FxHashMap<String, Reading>,
}

impl Scanner {
    /// In the order of the text.
    pub(crate) fn scan(&mut self, terms: &Terms, text: &str) -> Vec<Hit> {
        let (mut hits, mut run) = (Vec::new(), Vec::new());
        for (line, text) in (0..).zip(text.split('\n')) {
            for identifier in identifiers(text).filter(|identifier| identifier.len() <= WORD_BYTES_MAX) {
                let reading = match self.readings.get(identifier) {
                    Some(reading) => reading,
                    None => self.readings.entry(identifier.to_owned()).or_insert(read(terms, identifier)),
                };
                hits.extend(reading.whole.map(|term| Hit { line, term }));
                for word in &reading.words {
                    let Some(word) = word else {
                        run.clear();
                        continue;
                    };
                    run.push(*word);
                    for start in [1, 2, QUOTE_WORDS].into_iter().filter_map(|length| run.len().checked_sub(length)) {
                        hits.extend(terms.phrases.get(&run[start..]).map(|&term| Hit { line, term }));
                    }
                }
            }
        }
        hits
    }

    /// For each word of a name, the term that it is, if any.
    pub(crate) fn word_terms(terms: &Terms, name: &str) -> Vec<Option<u32>> {
        let reading = read(terms, name);
        reading.words.iter().map(|&word| terms.phrases.get([word?].as_slice()).copied().or(reading.whole)).collect()
    }
}

fn read(terms: &Terms, identifier: &str) -> Reading {
    let words: Vec<_> = split(identifier).into_iter().map(|word| terms.stems.get(&stem(word)).copied()).collect();
    // Two words that the question has in a row are already found as a phrase.
    let is_phrase =
        matches!(words[..], [Some(first), Some(second)] if terms.phrases.contains_key([first, second].as_slice()));
    Reading { whole: terms.wholes.get(&fold(identifier)).copied().filter(|_| !is_phrase), words }
}
