//! The signs that hold for a piece whatever the question.

use super::pieces::{Piece, piece_at};
use super::signs::{Sign, Signs};
use crate::parse::{Kind, Usage, identifiers};
use crate::tree::{Role, Tree};

/// Below this, being smaller still is no merit.
const SMALL_FILE_BYTES: usize = 2_000;
/// Code that is dense with logic has a condition in about this many bytes.
const BYTES_PER_BRANCH: f64 = 200.0;

/// `files_named` is how surely the question names each file, which makes up for part of its role.
pub(super) fn add(tree: &Tree, files_named: &[f64], pieces: &[Piece], signs: &mut [Signs]) {
    let mut calls = vec![0.0_f64; pieces.len()];
    let mut branches = vec![0.0; tree.sources.len()];
    for file in pieces.chunk_by(|a, b| a.file == b.file).map(|pieces| pieces[0].file) {
        branches[file] = branch_density(tree, file);
        let references = tree.outlines[file].references.iter().filter(|reference| reference.usage == Usage::Call);
        references.filter_map(|call| piece_at(pieces, file, call.line)).for_each(|at| calls[at] += 1.0);
    }

    for ((piece, signs), calls) in pieces.iter().zip(signs).zip(calls) {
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
            // Code in a language that is not parsed is mostly functions too.
            None if source.language.is_none() && source.role == Role::Code => signs[Sign::IsFunction] = 0.8,
            _ => {}
        }
        let is_prose = |line: &usize| outline.is_prose.get(*line) == Some(&true);
        signs[Sign::IsConstructor] = definition.is_some_and(|it| it.is_constructor).into();
        (signs[Sign::Calls], signs[Sign::FileBranches]) = (calls.ln_1p(), branches[piece.file]);
        signs[Sign::Prose] = piece.lines.clone().filter(is_prose).count() as f64 / piece.lines.len() as f64;
        signs[Sign::Length] = piece.cost_bytes(tree).ln();
        signs[Sign::FileLength] = (source.text.len().max(SMALL_FILE_BYTES) as f64).ln();
        signs[Sign::FileNamed] = files_named[piece.file];
    }
}

fn branch_density(tree: &Tree, file: usize) -> f64 {
    let (source, outline) = (&tree.sources[file], &tree.outlines[file]);
    let is_branch = |word| matches!(word, "if" | "elif" | "case" | "match" | "except" | "catch" | "for" | "while");
    let (mut branches, mut bytes) = (0.0, SMALL_FILE_BYTES / 4);
    for line in
        (0..source.line_count()).filter(|&line| source.role != Role::Text && outline.is_prose.get(line) != Some(&true))
    {
        branches += f64::from(identifiers(source.line(line)).take(2).any(is_branch));
        bytes += source.line(line).len();
    }
    (branches * BYTES_PER_BRANCH / bytes as f64).min(1.5)
}
