//! The words and phrases of a question, and where a text has them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Name;
use super::lines::Line;
use super::words::{is_stop_word, split, stem};
use crate::graph::fold;
use crate::limits::WORD_BYTES_MAX;
use crate::parse::identifiers;

/// How many words in a row make a quotation. Few enough to match between the holes of a format string.
const QUOTE_WORDS: usize = 4;
/// Saying a word again adds less and less: its weight tends to one more than this.
const REPEAT_SATURATION: f64 = 4.0;
const BEGINNING_BYTES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TermKind {
    Word,
    /// Two words in a row however they are joined, or a whole identifier of several.
    Compound,
    /// Words in a row, as in an error message or pasted code.
    Quote,
    /// A name that the question writes as code, letter for letter.
    Identifier,
}

pub(crate) struct Term {
    pub(crate) kind: TermKind,
    pub(crate) weight: f64,
    pub(crate) is_in_title: bool,
    /// How much of its weight it would have from the sentences alone.
    pub(crate) share_in_sentences: f64,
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
    identifiers: FxHashMap<String, u32>,
    /// From the stem of two words written as one, so that "show fixtures" finds `_showfixtures_main`.
    glued: FxHashMap<String, [u32; 2]>,
    /// How the stems begin. Most words of a tree begin otherwise, and stemming them is most of a search's work.
    beginnings: FxHashSet<Vec<u8>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Hit {
    pub(crate) line: u32,
    pub(crate) term: u32,
}

impl Terms {
    pub(super) fn of(lines: &[Line], names: &[Name]) -> Self {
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
                    terms.add(term, TermKind::Compound, line.weight, Some(line));
                }
                for word in &words {
                    let next = terms.stems.len() as u32;
                    let id = *terms.stems.entry(stem(word)).or_insert(next);
                    run.push((id, word, words.len() > 1 || !has_content || !is_stop_word(word)));
                    terms.add_phrases_ending(&run, line);
                }
            }
        }
        for name in names.iter().filter(|name| name.is_code) {
            for part in name.parts.iter().filter(|part| part.len() > 1 && part.contains(char::is_alphabetic)) {
                let next = terms.all.len() as u32;
                let term = *terms.identifiers.entry(part.clone()).or_insert(next);
                terms.add(term, TermKind::Identifier, name.weight, None);
            }
        }
        let beginning = |stem: &String| {
            stem.as_bytes()[..stem.len().saturating_sub(1).clamp(1, BEGINNING_BYTES).min(stem.len())].to_vec()
        };
        terms.beginnings = terms.stems.keys().chain(terms.glued.keys()).map(beginning).collect();
        let saturated = |weight: f64| weight * (REPEAT_SATURATION + 1.0) / (REPEAT_SATURATION + weight);
        for term in &mut terms.all {
            term.weight = saturated(term.weight);
            term.share_in_sentences = saturated(term.share_in_sentences) / term.weight;
        }
        terms
    }

    fn add_phrases_ending(&mut self, run: &[(u32, &str, bool)], line: &Line) {
        for (length, kind) in [(1, TermKind::Word), (2, TermKind::Compound), (QUOTE_WORDS, TermKind::Quote)] {
            let Some(words) = run.len().checked_sub(length).map(|start| &run[start..]) else { return };
            if words.iter().filter(|(_, _, says)| *says).count() < length.min(2) {
                continue;
            }
            let next = self.all.len() as u32;
            let term = *self.phrases.entry(words.iter().map(|(id, ..)| *id).collect()).or_insert(next);
            self.add(term, kind, line.weight, Some(line));
            if let [(first_id, first, _), (second_id, second, _)] = words {
                // "work tree" also finds `worktree`.
                self.wholes.entry(fold(&format!("{first}{second}"))).or_insert(term);
                self.glued.entry(stem(&format!("{first}{second}"))).or_insert([*first_id, *second_id]);
            }
        }
    }

    pub(crate) fn identifier(&self, identifier: &str) -> Option<u32> {
        self.identifiers.get(identifier).copied()
    }

    /// Stemming changes only the end of a word, but for "dying", "lying" and "tying".
    fn may_have(&self, word: &str) -> bool {
        let lower = word.to_lowercase();
        (1..=lower.len().min(BEGINNING_BYTES)).any(|length| self.beginnings.contains(&lower.as_bytes()[..length]))
            || lower.ends_with("ying")
    }

    fn add(&mut self, term: u32, kind: TermKind, weight: f64, line: Option<&Line>) {
        if term as usize == self.all.len() {
            self.all.push(Term { kind, weight: 0.0, is_in_title: false, share_in_sentences: 0.0 });
        }
        let term = &mut self.all[term as usize];
        term.weight += weight;
        term.is_in_title |= line.is_some_and(|line| line.is_title);
        // A weight, until all lines are read.
        term.share_in_sentences += if line.is_some_and(|line| line.is_sentence) { weight } else { 0.0 };
    }
}

/// What an identifier holds: the terms that it is as a whole, and its words that the question has.
struct Reading {
    whole: Option<u32>,
    exact: Option<u32>,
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
                for term in [reading.whole, reading.exact].into_iter().flatten() {
                    hits.push(Hit { line, term });
                }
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
    let (mut words, parts) = (Vec::new(), split(identifier));
    // A question may write `IsNull` or `is_null` as one word.
    let as_one = (parts.len() == 2 && terms.may_have(&parts.concat())).then(|| terms.stems.get(&stem(&parts.concat())));
    let as_one = as_one.flatten().and_then(|&word| terms.phrases.get([word].as_slice())).copied();
    for word in parts {
        let stem = if terms.may_have(word) { stem(word) } else { String::new() };
        match (terms.stems.get(&stem), terms.glued.get(&stem)) {
            (None, Some(pair)) => words.extend(pair.map(Some)),
            (word, _) => words.push(word.copied()),
        }
    }
    // Two words that the question has in a row are already found as a phrase.
    let is_phrase =
        matches!(words[..], [Some(first), Some(second)] if terms.phrases.contains_key([first, second].as_slice()));
    Reading {
        whole: terms.wholes.get(&fold(identifier)).copied().filter(|_| !is_phrase).or(as_one),
        exact: terms.identifier(identifier),
        words,
    }
}
