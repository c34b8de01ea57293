//! Finds the pieces that say next to nothing that better ones have not said.

use rustc_hash::FxHashSet;

use super::pieces::Piece;
use crate::limits::COMPARED_PIECES_MAX;
use crate::tree::Tree;

/// Unrelated code shares short lines such as `else:`, and a few longer ones.
const LINE_BYTES_MIN: usize = 9;
const LINES_MIN: usize = 4;
const REPEATED_PERCENT_MIN: usize = 80;

/// Those of `order` whose lines are nearly all in the pieces before them.
pub(super) fn find(tree: &Tree, pieces: &[Piece], order: &[usize]) -> Vec<usize> {
    let mut seen = FxHashSet::default();
    let is_repeat = |&at: &usize| {
        let text = tree.sources[pieces[at].file].lines(pieces[at].lines.clone());
        let lines: FxHashSet<_> = text.lines().map(str::trim).filter(|line| line.len() >= LINE_BYTES_MIN).collect();
        let repeated = lines.iter().filter(|line| !seen.insert(**line)).count();
        lines.len() >= LINES_MIN && 100 * repeated >= REPEATED_PERCENT_MIN * lines.len()
    };
    order.iter().copied().take(COMPARED_PIECES_MAX).filter(is_repeat).collect()
}
