//! Okapi BM25 over files or pieces, for each kind of term apart.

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
    pub(super) identifiers: f64,
    /// The part of the others that comes from the question's first line.
    pub(super) title: f64,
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
        let rarity = |spread: f64| (1.0 + (count - spread + 0.5) / (spread + 0.5)).ln();
        let bytes: usize = documents.iter().map(|document| document.bytes).sum();
        let mean_bytes = (bytes as f64 / count).max(1.0);
        Self { terms, rarities: spreads.into_iter().map(rarity).collect(), rarity_max: rarity(1.0), mean_bytes }
    }

    /// What one hit of a term is worth.
    pub(super) fn worth(&self, term: usize) -> f64 {
        self.terms.all[term].weight * self.rarities[term]
    }

    pub(super) fn score(&self, document: &Document) -> Score {
        let length = 1.0 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * document.bytes as f64 / self.mean_bytes;
        let mut score = Score::default();
        for &(term, count) in &document.counts {
            let worth = self.worth(term) * count * (SATURATION + 1.0) / (count + SATURATION * length);
            *match self.terms.all[term].kind {
                TermKind::Word => &mut score.words,
                TermKind::Compound => &mut score.compounds,
                TermKind::Quote => &mut score.quotes,
                TermKind::Identifier => &mut score.identifiers,
            } += worth;
            score.title += if self.terms.all[term].is_in_title { worth } else { 0.0 };
        }
        score
    }
}
