//! How likely a piece is to be wanted, whatever the question.

use super::pieces::Piece;
use crate::parse::Kind;
use crate::tree::{Role, Tree};

/// A longer piece is more likely to hold what is wanted, though less than in proportion.
const LENGTH_EXPONENT: f64 = 0.8;
/// A longer file matches more words by luck, and shares its chance among more pieces.
const FILE_LENGTH_EXPONENT: f64 = -0.5;
/// Below this, being smaller still is no merit.
const SMALL_FILE_BYTES: usize = 2_000;
const ALL_COMMENT_LOG_ODDS: f64 = -3.5;

/// `file_named` is how surely the question names the piece's file, which makes up for part of its role.
pub(super) fn log_odds(tree: &Tree, piece: &Piece, file_named: f64) -> f64 {
    let (source, outline) = (&tree.sources[piece.file], &tree.outlines[piece.file]);
    let definition = piece.definition.map(|index| &outline.definitions[index]);
    // Tests and documents repeat a question's words more than the code does that it is about.
    let role = match source.role {
        _ if definition.is_some_and(|definition| definition.is_test) => -5.0,
        Role::Code => 0.0,
        Role::Text => -4.5,
        Role::Test | Role::Generated => -5.0,
    };
    let kind = match definition.map(|definition| definition.kind) {
        Some(Kind::Function) => 2.5,
        Some(Kind::Constant) => 2.0,
        Some(Kind::Type) => 0.5,
        // Code in a language that is not parsed is mostly functions too.
        None if source.language.is_none() && source.role == Role::Code => 2.0,
        _ => 0.0,
    };
    let comment_lines = outline.is_prose.get(piece.lines.clone()).unwrap_or_default().iter().filter(|is| **is).count();

    role * (1.0 - file_named / 2.0)
        + kind
        + ALL_COMMENT_LOG_ODDS * comment_lines as f64 / piece.lines.len() as f64
        + LENGTH_EXPONENT * piece.cost_bytes(tree).ln()
        + FILE_LENGTH_EXPONENT * (source.text.len().max(SMALL_FILE_BYTES) as f64).ln()
}
