//! Names that shorten a question's words or run them together: `det` for "determinant", `autoreload` for "reload".

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::pieces::Piece;
use super::saturate;
use crate::limits::WORD_BYTES_MAX;
use crate::question::{Question, split};
use crate::tree::Tree;

const ABBREVIATION_BYTES_MIN: usize = 3;
const PART_BYTES_MIN: usize = 4;
/// What a match is worth for being an abbreviation, and again for being only a part of a word.
const LOOSE_SHARE: f64 = 0.7;

/// How well the name of each piece's definition matches. A word that few names have counts for more.
pub(super) fn scores(tree: &Tree, question: &Question, pieces: &[Piece]) -> Vec<f64> {
    let forms = forms(question);
    let name = |piece: &Piece| piece.definition(tree).map_or("", |definition| definition.name.as_str());
    let mut names = FxHashMap::<_, Vec<_>>::default();
    for name in pieces.iter().map(name) {
        names.entry(name).or_insert_with(|| split(name).into_iter().map(str::to_lowercase).collect());
    }
    let mut spreads = FxHashMap::<_, f64>::default();
    names.values().flatten().for_each(|word| *spreads.entry(word).or_default() += 1.0);
    let worth = |word: &String| strength(&forms, word) * (names.len() as f64 / spreads[word]).ln().max(0.0);
    let score = |words: &Vec<String>| {
        let worths: Vec<_> = words.iter().map(worth).filter(|&worth| worth > 0.0).collect();
        worths.iter().sum::<f64>() * (worths.len() as f64 / words.len().max(1) as f64).sqrt()
    };
    let scores: FxHashMap<_, _> = names.iter().map(|(name, words)| (*name, score(words))).collect();
    pieces.iter().map(|piece| scores[name(piece)]).collect()
}

/// The question's words and their beginnings, each with a strength from 0 to 1.
fn forms(question: &Question) -> FxHashMap<String, f64> {
    let mut weights = BTreeMap::<_, f64>::new();
    for name in &question.names {
        for word in name.parts.iter().flat_map(|part| split(part)).filter(|word| word.len() <= WORD_BYTES_MAX) {
            *weights.entry(word.to_lowercase()).or_default() += name.weight;
        }
    }
    let mut forms = FxHashMap::<_, f64>::default();
    for (word, weight) in weights {
        let beginnings = (ABBREVIATION_BYTES_MIN..word.len()).filter_map(|end| Some((word.get(..end)?, LOOSE_SHARE)));
        for (form, share) in beginnings.chain([(word.as_str(), 1.0)]) {
            let known = forms.entry(form.to_owned()).or_default();
            *known = known.max(share * saturate(weight));
        }
    }
    forms
}

fn strength(forms: &FxHashMap<String, f64>, word: &str) -> f64 {
    let lengths = PART_BYTES_MIN..word.len().saturating_sub(1);
    let ends = lengths.flat_map(|length| [word.get(..length), word.get(word.len() - length..)]).flatten();
    let whole = forms.get(word).copied().unwrap_or_default();
    ends.filter_map(|end| forms.get(end)).fold(whole, |best, strength| best.max(LOOSE_SHARE * strength))
}
