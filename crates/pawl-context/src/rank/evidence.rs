//! What speaks for a piece, and how much each sign counts.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::bm25::{Bm25, Document, Score};
use super::named::Named;
use super::pieces::{Piece, piece_at, pieces_over};
use super::pointers::Pointers;
use super::scale_to_one;
use super::shortlist::Match;
use crate::question::{Hit, Question, Scanner};
use crate::tree::Tree;

/// Each sign is from 0 to 1.
#[derive(Debug, Clone, Default)]
pub(super) struct Evidence {
    /// BM25 of the piece, by kind of term.
    words: f64,
    compounds: f64,
    quotes: f64,
    /// BM25 of the whole definition that it is part of.
    whole: f64,
    /// How much of its definition's name the question's words cover.
    name_words: f64,
    /// The question names its definition.
    named: f64,
    /// The question names the type that it is a member of.
    owner_named: f64,
    /// A stack frame lands in it, or elsewhere in its definition.
    pub(super) frame: f64,
    /// BM25 of its file's text, and of its file's path.
    file_text: f64,
    file_path: f64,
    /// The line that matches best.
    pub(super) focus: usize,
}

impl Evidence {
    /// Whether anything in the question leads to this piece, and not only to its surroundings.
    pub(super) fn is_direct(&self) -> bool {
        self.whole + self.named + self.owner_named + self.frame + self.file_path > 0.0
    }

    /// The logarithm of the odds that the piece is the one wanted, up to a constant.
    pub(super) fn log_odds(&self) -> f64 {
        4.0 * self.words
            + 1.5 * self.compounds
            + 1.5 * self.quotes
            + self.whole
            + 1.5 * self.name_words
            + 2.5 * self.named
            + self.owner_named
            + 1.5 * self.frame
            + 5.5 * self.file_text
            + 3.0 * self.file_path
    }
}

/// The hits of a file that lie in these lines.
fn within<'a>(hits: &'a [Hit], lines: &Range<usize>) -> &'a [Hit] {
    let from = |line: usize| hits.partition_point(|hit| (hit.line as usize) < line);
    &hits[from(lines.start)..from(lines.end)]
}

/// For each piece. Pieces are in the order of the tree.
pub(super) fn gather(
    tree: &Tree,
    question: &Question,
    pointers: &Pointers,
    named: &Named,
    matches: &[Match],
    pieces: &[Piece],
) -> Vec<Evidence> {
    let matches: FxHashMap<_, _> = matches.iter().map(|found| (found.file, found)).collect();
    let hits =
        |file: usize, lines: &Range<usize>| matches.get(&file).map_or(&[][..], |found| within(&found.hits, lines));
    let document =
        |file, lines: &Range<usize>| Document::new(hits(file, lines), tree.sources[file].lines(lines.clone()).len());
    let documents: Vec<_> = pieces.iter().map(|piece| document(piece.file, &piece.lines)).collect();
    let bm25 = Bm25::new(&question.terms, &documents);
    let scores: Vec<_> = documents.iter().map(|document| bm25.score(document)).collect();
    let mut wholes = Vec::new();
    for parts in pieces.chunk_by(|a, b| (a.file, &a.whole) == (b.file, &b.whole)) {
        let score = bm25.score(&document(parts[0].file, &parts[0].whole)).total();
        wholes.extend(parts.iter().map(|_| score));
    }

    // One rare phrase is weak evidence even when nothing else has one, so phrases are not scaled up without limit.
    let best = |floor: f64, score: fn(&Score) -> f64| scores.iter().map(score).fold(floor, f64::max);
    let words_max = best(f64::MIN_POSITIVE, |score| score.words);
    let compounds_max = best(2.0 * bm25.rarity_max, |score| score.compounds);
    let quotes_max = best(2.0 * bm25.rarity_max, |score| score.quotes);
    let name_words = scale_to_one(pieces.iter().map(|piece| name_score(tree, question, &bm25, piece)).collect());
    let wholes = scale_to_one(wholes);

    let describe = |(position, piece): (usize, &Piece)| {
        let found = matches.get(&piece.file);
        let lines = hits(piece.file, &piece.lines).chunk_by(|a, b| a.line == b.line);
        let worth = |hits: &[Hit]| hits.iter().map(|hit| bm25.worth(hit.term as usize)).sum::<f64>();
        Evidence {
            words: scores[position].words / words_max,
            compounds: scores[position].compounds / compounds_max,
            quotes: scores[position].quotes / quotes_max,
            whole: wholes[position],
            name_words: name_words[position],
            named: named.itself(piece),
            owner_named: named.owner(piece),
            frame: 0.0,
            file_text: found.map_or(0.0, |found| found.text),
            file_path: found.map_or(0.0, |found| found.path),
            focus: lines
                .rev()
                .max_by(|a, b| worth(a).total_cmp(&worth(b)))
                .map_or(piece.lines.start, |hits| hits[0].line as usize),
        }
    };
    let mut evidence: Vec<_> = pieces.iter().enumerate().map(describe).collect();
    for landing in pointers.landings(tree) {
        let Some(at) = piece_at(pieces, landing.file, landing.line) else { continue };
        evidence[at].focus = landing.line;
        for position in pieces_over(pieces, landing.file, &pieces[at].whole) {
            let strength = if position == at { landing.strength } else { landing.strength / 2.0 };
            evidence[position].frame = evidence[position].frame.max(strength);
        }
    }
    evidence
}

/// The worth of the name's words that the question has, less the more of its words the question lacks.
fn name_score(tree: &Tree, question: &Question, bm25: &Bm25, piece: &Piece) -> f64 {
    let Some(index) = piece.definition else { return 0.0 };
    let words = Scanner::word_terms(&question.terms, &tree.outlines[piece.file].definitions[index].name);
    let worth: f64 = words.iter().flatten().map(|&term| bm25.worth(term as usize)).sum();
    worth * (words.iter().flatten().count() as f64 / words.len().max(1) as f64).sqrt()
}
