//! Orders the pieces of a tree by what they are worth to a question.
//!
//! The signs for a piece add up to its log odds, which become a chance of being the piece that is wanted. Chances
//! spread along references once, and the order is by chance per byte.

mod bm25;
mod evidence;
mod named;
mod pieces;
mod pointers;
mod prior;
mod shortlist;
mod spread;

use std::ops::Range;

use rustc_hash::FxHashSet;

use named::Named;
use pieces::Piece;
use pointers::Pointers;

use crate::graph;
use crate::progress::Progress;
use crate::question::Question;
use crate::tree::{Source, Tree};

/// The least chance of the piece where the innermost stack frame lands, whatever its words.
const FRAME_CHANCE: f64 = 0.03;
/// How often a change to a file needs its imports too.
const IMPORTS_CHANCE: f64 = 0.15;
/// Pieces whose chance per byte is less than this share of the best one's are not worth their bytes.
const WORTH_MIN: f64 = 1e-6;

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
    let file_names: FxHashSet<_> = tree.sources.iter().map(Source::file_name).collect();
    let question = Question::read(question, |name| file_names.contains(name));
    let pointers = Pointers::new(tree, &question);
    let matches = shortlist::shortlist(tree, &question, &pointers, progress);
    tree.parse(&matches.iter().map(|found| found.file).collect::<Vec<_>>(), progress);
    let tree = &*tree;
    let pieces: Vec<_> = matches.iter().flat_map(|found| pieces::cut(tree, found.file)).collect();
    let edges = graph::edges(tree);
    let named = Named::new(tree, &question, &edges);
    let evidence = evidence::gather(tree, &question, &pointers, &named, &matches, &pieces);

    let log_odds =
        |at: usize| evidence[at].log_odds() + prior::log_odds(tree, &pieces[at], pointers.files[pieces[at].file]);
    let log_odds: Vec<_> = (0..pieces.len()).map(log_odds).collect();
    let direct = to_chances((0..pieces.len()).map(|at| evidence[at].is_direct().then_some(log_odds[at])));
    let support = spread::spread(tree, &edges, &pieces, &direct);
    let is_led_to = |at: usize| evidence[at].is_direct() || support[at].is_linked();
    let mut chances =
        to_chances((0..pieces.len()).map(|at| is_led_to(at).then(|| log_odds[at] + support[at].log_odds())));
    for (chance, evidence) in chances.iter_mut().zip(&evidence) {
        *chance = chance.max(FRAME_CHANCE * evidence.frame.powi(4));
    }
    add_imports(&pieces, &mut chances);

    let worth: Vec<_> = pieces.iter().zip(&chances).map(|(piece, chance)| chance / piece.cost_bytes(tree)).collect();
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

/// Chances that add up to 1. `None` has no chance.
fn to_chances(log_odds: impl Iterator<Item = Option<f64>>) -> Vec<f64> {
    let mut odds: Vec<_> = log_odds.map(|log_odds| log_odds.map_or(0.0, f64::exp)).collect();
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
