//! Orders the pieces of a tree by what they are worth to a question.
//!
//! The signs for a piece add up to its log odds, which become a chance of being the piece that is wanted. The chances
//! of a rough first round spread to related pieces, as further signs. The order is by chance per byte.

mod abbreviations;
mod bm25;
mod evidence;
mod named;
mod pieces;
mod pointers;
mod prior;
mod repeats;
mod shortlist;
mod signs;
mod spread;
mod table;

use std::ops::Range;

use rustc_hash::FxHashSet;

use pieces::{Piece, piece_at, pieces_over};
use pointers::Pointers;
pub(crate) use signs::FITTED_WEIGHTS;
use signs::{ROUGH_WEIGHTS, Sign, Signs};
pub(crate) use table::table;

use crate::graph;
use crate::progress::Progress;
use crate::question::Question;
use crate::tree::{Source, Tree};

/// The least chance of the piece where the innermost stack frame lands, whatever its words.
const FRAME_CHANCE: f64 = 0.03;
/// How often a change to a file needs its imports too.
const IMPORTS_CHANCE: f64 = 0.1;
/// The fitted weights know only fixes to Python. The rough ones keep this share, for other questions.
const ROUGH_SHARE: f64 = 0.3;
/// What the files that the question names get beside their own chance, whatever their words.
const NAMED_FILES_CHANCE: f64 = 0.1;
/// What a near-duplicate of a better piece keeps of its worth. A fix may be needed in both.
const REPEAT_SHARE: f64 = 0.25;
/// Pieces whose chance per byte is less than this share of the best one's are not worth their bytes.
const WORTH_MIN: f64 = 1e-8;

pub(crate) struct Ranked {
    pub(crate) file: usize,
    pub(crate) lines: Range<usize>,
    /// The lines of the definition that it is part of.
    pub(crate) whole: Range<usize>,
    pub(crate) definition: Option<usize>,
    /// The line to keep if it must be cut.
    pub(crate) focus: usize,
    pub(crate) chance: f64,
    /// Whether the innermost stack frame, or a compiler's first error, is at the focus.
    pub(crate) is_failure: bool,
}

/// The pieces of the files that match best, in the order of the tree.
struct Candidates {
    pieces: Vec<Piece>,
    signs: Vec<Signs>,
    /// The line of each that matters most.
    focuses: Vec<usize>,
}

impl Candidates {
    fn find(tree: &mut Tree, question: &str, progress: &Progress) -> Self {
        let file_names: FxHashSet<_> = tree.sources.iter().map(Source::file_name).collect();
        let question = Question::read(question, |name| file_names.contains(name));
        let pointers = Pointers::new(tree, &question);
        let matches = shortlist::shortlist(tree, &question, &pointers, progress);
        tree.parse(&matches.iter().map(|found| found.file).collect::<Vec<_>>(), progress);
        let tree = &*tree;
        let pieces: Vec<_> = matches.iter().flat_map(|found| pieces::cut(tree, found.file)).collect();
        let edges = graph::edges(tree);

        let mut signs = vec![Signs::NONE; pieces.len()];
        let mut focuses = evidence::add(tree, &question, &matches, &pieces, &mut signs);
        for landing in pointers.landings(tree) {
            let Some(at) = piece_at(&pieces, landing.file, landing.line) else { continue };
            focuses[at] = landing.line;
            for position in pieces_over(&pieces, landing.file, &pieces[at].whole) {
                let strength = if position == at { landing.strength } else { landing.strength / 2.0 };
                signs[position][Sign::Frame] = signs[position][Sign::Frame].max(strength);
            }
        }
        named::add(tree, &question, &edges, &pieces, &mut signs);
        prior::add(tree, &pointers.files, &pieces, &mut signs);
        spread::add(tree, &edges, &pieces, &mut signs);
        Self { pieces, signs, focuses }
    }
}

/// The likeliest piece first, then the place of a failure, then the rest by chance per byte. There is a weight for each sign.
pub(crate) fn rank(tree: &mut Tree, question: &str, weights: &[f64], progress: &Progress) -> Vec<Ranked> {
    let Candidates { pieces, signs, focuses } = Candidates::find(tree, question, progress);
    let both = to_chances(&signs, weights).into_iter().zip(to_chances(&signs, ROUGH_WEIGHTS));
    let mut chances: Vec<_> = both.map(|(fitted, rough)| (1.0 - ROUGH_SHARE) * fitted + ROUGH_SHARE * rough).collect();
    add_named_files(&signs, &mut chances);
    for (chance, signs) in chances.iter_mut().zip(&signs) {
        *chance = chance.max(FRAME_CHANCE * signs[Sign::Frame].powi(4));
    }
    add_imports(tree, &pieces, &mut chances);

    let mut worth: Vec<_> =
        pieces.iter().zip(&chances).map(|(piece, chance)| chance / piece.cost_bytes(tree)).collect();
    let worth_min = worth.iter().copied().fold(0.0, f64::max) * WORTH_MIN;
    let mut order: Vec<_> = (0..pieces.len()).filter(|&at| worth[at] > worth_min).collect();
    order.sort_by(|&a, &b| worth[b].total_cmp(&worth[a]));
    repeats::find(tree, &pieces, &order).into_iter().for_each(|at| worth[at] *= REPEAT_SHARE);
    order.sort_by(|&a, &b| worth[b].total_cmp(&worth[a]));
    let is_failure = |at: usize| signs[at][Sign::Frame] >= 1.0;
    if let Some(failure) = order.iter().position(|&at| is_failure(at)) {
        order[..=failure].rotate_right(1);
    }
    if let Some(likeliest) = (0..order.len()).rev().max_by(|&a, &b| chances[order[a]].total_cmp(&chances[order[b]])) {
        order[..=likeliest].rotate_right(1);
    }
    let ranked = |at: usize| {
        let Piece { file, lines, whole, definition, .. } = pieces[at].clone();
        Ranked { file, lines, whole, definition, focus: focuses[at], chance: chances[at], is_failure: is_failure(at) }
    };
    order.into_iter().map(ranked).collect()
}

fn add_named_files(signs: &[Signs], chances: &mut [f64]) {
    let named = || signs.iter().map(|signs| signs[Sign::FileNamed]);
    let total: f64 = named().zip(&*chances).map(|(named, chance)| named * chance).sum();
    let share = NAMED_FILES_CHANCE * named().fold(0.0, f64::max) / total.max(f64::MIN_POSITIVE);
    for (chance, named) in chances.iter_mut().zip(named()) {
        *chance += named * *chance * share;
    }
}

fn add_imports(tree: &Tree, pieces: &[Piece], chances: &mut [f64]) {
    let mut start = 0;
    for file in pieces.chunk_by(|a, b| a.file == b.file) {
        let chances = &mut chances[start..start + file.len()];
        let mut places: Vec<_> = (0..file.len()).filter(|&at| file[at].is_imports).collect();
        // A first import would go below the file's opening comment.
        if places.is_empty() && file[0].definition.is_none() && tree.sources[file[0].file].language.is_some() {
            places.push(0);
        }
        let share = IMPORTS_CHANCE * chances.iter().sum::<f64>() / places.len() as f64;
        places.into_iter().for_each(|at| chances[at] = chances[at].max(share));
        start += file.len();
    }
}

/// Chances that add up to 1. A piece that nothing leads to has none.
fn to_chances(signs: &[Signs], weights: &[f64]) -> Vec<f64> {
    let odds = |signs: &Signs| if signs.is_led_to() { signs.log_odds(weights).exp() } else { 0.0 };
    let mut odds: Vec<_> = signs.iter().map(odds).collect();
    let total = odds.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    odds.iter_mut().for_each(|odds| *odds /= total);
    odds
}

/// Scaled so that the best in the program's own code is 1, however well a test matches. Above 1 they grow slowly.
fn scale_to_code(scores: Vec<f64>, is_code: &[bool]) -> Vec<f64> {
    let best = scores.iter().zip(is_code).filter(|(_, is_code)| **is_code).fold(0.0, |best, (it, _)| it.max(best));
    if best == 0.0 {
        return scale_to_one(scores);
    }
    scores.into_iter().map(|score| if score > best { 1.0 + (score / best).ln() / 2.0 } else { score / best }).collect()
}

/// From 0 to 1, with a half at 1.
fn saturate(weight: f64) -> f64 {
    weight / (weight + 1.0)
}

/// A logarithm that keeps 0 and 1 as they are, and tells apart values down to about `least`.
fn log_scale(value: f64, least: f64) -> f64 {
    (value.max(0.0) / least).ln_1p() / least.recip().ln_1p()
}

/// For each score, the logarithm of its place among the rivals. Equal scores have the same place.
fn log_places(scores: &[f64], mut rivals: Vec<f64>) -> Vec<f64> {
    rivals.sort_by(|a, b| b.total_cmp(a));
    scores.iter().map(|score| (rivals.partition_point(|rival| rival > score) as f64).ln_1p()).collect()
}

/// Scaled so that the greatest is 1.
fn scale_to_one(mut scores: Vec<f64>) -> Vec<f64> {
    let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    scores.iter_mut().for_each(|score| *score /= best);
    scores
}
