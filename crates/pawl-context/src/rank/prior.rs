//! The signs that hold for a piece whatever the question.

use rustc_hash::FxHashMap;

use super::pieces::Piece;
use super::signs::{Sign, Signs};
use crate::parse::{Kind, identifiers};
use crate::tree::{Role, Tree};

/// Below this, being smaller still is no merit.
const SMALL_FILE_BYTES: usize = 2_000;

/// `files_named` is how surely the question names each file, which makes up for part of its role.
pub(super) fn add(tree: &Tree, files_named: &[f64], pieces: &[Piece], signs: &mut [Signs]) {
    let mut namesakes = FxHashMap::<_, f64>::default();
    for (_, definition) in tree.definitions().filter(|(_, it)| !it.is_test && !it.is_constructor) {
        *namesakes.entry(definition.name.as_str()).or_default() += 1.0;
    }

    for (piece, signs) in pieces.iter().zip(signs) {
        let (source, outline, definition) =
            (&tree.sources[piece.file], &tree.outlines[piece.file], piece.definition(tree));
        let role = 1.0 - files_named[piece.file] / 2.0;
        match source.role {
            _ if definition.is_some_and(|definition| definition.is_test) => signs[Sign::IsTest] = role,
            Role::Test | Role::Generated => signs[Sign::IsTest] = role,
            Role::Text => signs[Sign::IsText] = role,
            Role::Code => {}
        }
        match definition.map(|definition| definition.kind) {
            Some(Kind::Function) => signs[Sign::IsFunction] = 1.0,
            Some(Kind::Constant) => signs[Sign::IsConstant] = 1.0,
            Some(Kind::Type) => signs[Sign::IsType] = 1.0,
            // Code in a language that is not parsed is mostly functions too.
            None if source.language.is_none() && source.role == Role::Code => signs[Sign::IsFunction] = 0.8,
            _ => {}
        }
        let is_prose = |line: &usize| outline.is_prose.get(*line) == Some(&true);
        let code = piece.lines.clone().filter(|line| source.role != Role::Text && !is_prose(line));
        let is_branch = |word: &&str| matches!(*word, "if" | "elif" | "case" | "except" | "catch" | "for" | "while");
        let branches = code.filter(|&line| identifiers(source.line(line)).take(2).any(|word| is_branch(&word))).count();
        signs[Sign::Branches] = (branches as f64).ln_1p();
        signs[Sign::Prose] = piece.lines.clone().filter(is_prose).count() as f64 / piece.lines.len() as f64;
        signs[Sign::Length] = piece.cost_bytes(tree).ln();
        signs[Sign::FileLength] = (source.text.len().max(SMALL_FILE_BYTES) as f64).ln();
        signs[Sign::Namesakes] =
            definition.and_then(|it| namesakes.get(it.name.as_str())).map_or(0.0, |count| count.ln());
        signs[Sign::FileNamed] = files_named[piece.file];
    }
}
