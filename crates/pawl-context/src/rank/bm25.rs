//! Okapi BM25 over files or pieces, for each kind of term apart.

use rustc_hash::FxHashMap;

use crate::question::{Hit, TermKind, Terms};

const SATURATION: f64 = 1.2;
const LENGTH_NORMALISATION: f64 = 0.75;

/// The terms that a text holds, each with its count.
pub(super) struct Document {
    counts: Vec<(usize, f64)>,
    bytes: usize,
}

impl Document {
    pub(super) fn new<'a>(hits: impl IntoIterator<Item = &'a Hit>, bytes: usize) -> Self {
        let mut terms: Vec<_> = hits.into_iter().map(|hit| hit.term as usize).collect();
        terms.sort_unstable();
        Self { counts: terms.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect(), bytes }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Score {
    pub(super) words: f64,
    pub(super) compounds: f64,
    pub(super) quotes: f64,
    /// The part of the others that comes from the question's first line.
    pub(super) title: f64,
    /// The part that comes from its sentences, and not from code or logs.
    pub(super) sentences: f64,
}

impl Score {
    pub(super) fn total(self) -> f64 {
        self.words + (self.compounds + self.quotes) / 2.0
    }
}

pub(super) struct Bm25<'a> {
    terms: &'a Terms,
    /// For each term, its inverse document frequency.
    pub(super) rarities: Vec<f64>,
    /// The rarity of a term that one document has.
    pub(super) rarity_max: f64,
    mean_bytes: f64,
}

impl<'a> Bm25<'a> {
    pub(super) fn new(terms: &'a Terms, documents: &[Document]) -> Self {
        let mut spreads = vec![0.0; terms.all.len()];
        for (term, _) in documents.iter().flat_map(|document| &document.counts) {
            spreads[*term] += 1.0;
        }
        let count = documents.len() as f64;
        let rarity = |spread| rarity(spread, count);
        let bytes: usize = documents.iter().map(|document| document.bytes).sum();
        let mean_bytes = (bytes as f64 / count).max(1.0);
        Self { terms, rarities: spreads.into_iter().map(rarity).collect(), rarity_max: rarity(1.0), mean_bytes }
    }

    /// What one hit of a term is worth.
    pub(super) fn worth(&self, term: usize) -> f64 {
        self.terms.all[term].weight * self.rarities[term]
    }

    pub(super) fn score(&self, document: &Document) -> Score {
        self.score_by(document, |term| self.worth(term))
    }

    /// The totals of some of the documents, where a term is worth more the rarer it is among just those.
    pub(super) fn totals_among(&self, documents: &[Document]) -> Vec<f64> {
        let mut spreads = FxHashMap::<_, f64>::default();
        for (term, _) in documents.iter().flat_map(|document| &document.counts) {
            *spreads.entry(*term).or_default() += 1.0;
        }
        let worth = |term: usize| {
            self.terms.all[term].weight * self.rarities[term].sqrt() * rarity(spreads[&term], documents.len() as f64)
        };
        documents.iter().map(|document| self.score_by(document, worth).total()).collect()
    }

    fn score_by(&self, document: &Document, worth: impl Fn(usize) -> f64) -> Score {
        let length = 1.0 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * document.bytes as f64 / self.mean_bytes;
        let mut score = Score::default();
        for &(index, count) in &document.counts {
            let (term, worth) =
                (&self.terms.all[index], worth(index) * count * (SATURATION + 1.0) / (count + SATURATION * length));
            *match term.kind {
                TermKind::Word => &mut score.words,
                TermKind::Compound => &mut score.compounds,
                TermKind::Quote => &mut score.quotes,
                TermKind::Identifier => continue,
            } += worth;
            score.title += if term.is_in_title { worth } else { 0.0 };
            score.sentences += worth * term.share_in_sentences;
        }
        score
    }
}

fn rarity(spread: f64, documents: f64) -> f64 {
    (1.0 + (documents - spread + 0.5) / (spread + 0.5)).ln()
}
