//! Orders the pieces of a tree by what they are worth to a question.
//!
//! The signs for a piece add up to its log odds, which become a chance of being the piece that is wanted. Chances
//! spread along references once, and the order is by chance per byte.

mod bm25;
mod evidence;
mod pieces;
mod pointers;
mod shortlist;
mod spread;

use std::ops::Range;

use evidence::role;
use pieces::Piece;
use pointers::Pointers;

use crate::limits::HEADING_BYTES;
use crate::progress::Progress;
use crate::question::Question;
use crate::tree::{Role, Tree};

/// A longer piece is more likely to hold what is wanted, though less than in proportion.
const LENGTH_EXPONENT: f64 = 0.7;
/// How often a change to a file needs its imports too.
const IMPORTS_CHANCE: f64 = 0.15;
/// Pieces whose chance per byte is less than this share of the best one's are not worth their bytes.
const WORTH_MIN: f64 = 1e-5;

pub(crate) struct Ranked {
    pub(crate) file: usize,
    pub(crate) lines: Range<usize>,
    /// The lines of the definition that it is part of.
    pub(crate) whole: Range<usize>,
    pub(crate) definition: Option<usize>,
    /// The line to keep if it must be cut.
    pub(crate) focus: usize,
    pub(crate) chance: f64,
}

/// The likeliest piece first, then the rest by chance per byte.
pub(crate) fn rank(tree: &mut Tree, question: &str, progress: &Progress) -> Vec<Ranked> {
    let question = Question::read(question);
    let pointers = Pointers::new(tree, &question);
    let matches = shortlist::shortlist(tree, &question, &pointers, progress);
    tree.parse(&matches.iter().map(|found| found.file).collect::<Vec<_>>(), progress);
    let tree = &*tree;
    let pieces: Vec<_> = matches.iter().flat_map(|found| pieces::cut(tree, found.file)).collect();
    let evidence = evidence::gather(tree, &question, &pointers, &matches, &pieces);

    let bytes = |piece: &Piece| (tree.sources[piece.file].lines(piece.lines.clone()).len() + HEADING_BYTES) as f64;
    let odds: Vec<_> = pieces
        .iter()
        .zip(&evidence)
        .map(|(piece, evidence)| {
            evidence.log_odds().exp() * bytes(piece).powf(LENGTH_EXPONENT) * prior(role(tree, piece))
        })
        .collect();
    let direct = |is_wanted: &dyn Fn(&Piece) -> bool| {
        let odds = |at: usize| if evidence[at].is_direct() && is_wanted(&pieces[at]) { odds[at] } else { 0.0 };
        to_chances((0..pieces.len()).map(odds).collect())
    };
    let support = spread::spread(tree, &pieces, &direct(&|_| true), &direct(&|piece| role(tree, piece) != Role::Code));
    let is_led_to = |at: usize| evidence[at].is_direct() || support[at].is_linked();
    let odds = (0..pieces.len()).map(|at| if is_led_to(at) { odds[at] * support[at].log_odds().exp() } else { 0.0 });
    let mut chances = to_chances(odds.collect());
    add_imports(&pieces, &mut chances);

    let worth: Vec<_> = pieces.iter().zip(&chances).map(|(piece, chance)| chance / bytes(piece)).collect();
    let worth_min = worth.iter().copied().fold(0.0, f64::max) * WORTH_MIN;
    let mut order: Vec<_> = (0..pieces.len()).filter(|&at| worth[at] > worth_min).collect();
    order.sort_by(|&a, &b| worth[b].total_cmp(&worth[a]));
    if let Some(likeliest) = (0..order.len()).rev().max_by(|&a, &b| chances[order[a]].total_cmp(&chances[order[b]])) {
        order[..=likeliest].rotate_right(1);
    }
    let ranked = |at: usize| {
        let Piece { file, lines, whole, definition, .. } = pieces[at].clone();
        Ranked { file, lines, whole, definition, focus: evidence[at].focus, chance: chances[at] }
    };
    order.into_iter().map(ranked).collect()
}

/// Tests and documents repeat a question's words more than the code does that it is about.
fn prior(role: Role) -> f64 {
    match role {
        Role::Code => 1.0,
        Role::Test | Role::Text => 0.02,
        Role::Generated => 0.01,
    }
}

fn add_imports(pieces: &[Piece], chances: &mut [f64]) {
    let mut start = 0;
    for file in pieces.chunk_by(|a, b| a.file == b.file) {
        let chances = &mut chances[start..start + file.len()];
        let share =
            IMPORTS_CHANCE * chances.iter().sum::<f64>() / file.iter().filter(|piece| piece.is_imports).count() as f64;
        for (_, chance) in file.iter().zip(chances).filter(|(piece, _)| piece.is_imports) {
            *chance = chance.max(share);
        }
        start += file.len();
    }
}

/// Scaled so that they add up to 1.
fn to_chances(mut odds: Vec<f64>) -> Vec<f64> {
    let total = odds.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    odds.iter_mut().for_each(|odds| *odds /= total);
    odds
}

/// Scaled so that the greatest is 1.
fn scale_to_one(mut scores: Vec<f64>) -> Vec<f64> {
    let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    scores.iter_mut().for_each(|score| *score /= best);
    scores
}

/// The positions of the pieces that overlap these lines.
fn pieces_over(pieces: &[Piece], file: usize, lines: &Range<usize>) -> Range<usize> {
    let first = pieces.partition_point(|piece| (piece.file, piece.lines.end) <= (file, lines.start));
    first..pieces.partition_point(|piece| (piece.file, piece.lines.start) < (file, lines.end))
}

/// The piece that holds a line. A blank line goes with the piece below it.
fn piece_at(pieces: &[Piece], file: usize, line: usize) -> Option<usize> {
    let at = pieces.partition_point(|piece| (piece.file, piece.lines.end) <= (file, line));
    pieces.get(at).filter(|piece| piece.file == file).map(|_| at)
}
