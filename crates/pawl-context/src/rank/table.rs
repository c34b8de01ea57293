//! Every candidate's signs, for `benchmarks/context/fit.py` to choose weights by.

use serde_json::json;

use super::Candidates;
use super::signs::{NAMES, ROUGH_WEIGHTS};
use crate::progress::Progress;
use crate::tree::Tree;

/// A line of JSON that says what follows, then a row of little-endian 32-bit floats for each piece.
pub(crate) fn table(tree: &mut Tree, question: &str, progress: &Progress) -> Vec<u8> {
    let Candidates { pieces, signs, .. } = Candidates::find(tree, question, progress);
    let (mut paths, mut rows) = (Vec::new(), Vec::new());
    for (piece, signs) in pieces.iter().zip(&signs) {
        let path = &tree.sources[piece.file].path;
        paths.extend((paths.last() != Some(&path)).then_some(path));
        let place = [
            paths.len() - 1,
            piece.lines.start + 1,
            piece.lines.end,
            piece.is_imports.into(),
            signs.is_led_to().into(),
        ];
        let numbers = place.map(|number| number as f32).into_iter().chain(signs.0.map(|sign| sign as f32));
        rows.extend(numbers.flat_map(f32::to_le_bytes));
    }
    let place = ["path", "start", "end", "is_imports", "is_led_to"];
    let head = json!({"paths": paths, "rows": pieces.len(), "place": place, "signs": NAMES, "rough": ROUGH_WEIGHTS});
    [format!("{head}\n").into_bytes(), rows].concat()
}
