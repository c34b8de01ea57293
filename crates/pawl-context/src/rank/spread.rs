//! Passes the chances of pieces on to their callers, callees, neighbours and files.

use super::pieces::Piece;
use super::{piece_at, pieces_over};
use crate::graph;
use crate::parse::Kind;
use crate::tree::Tree;

/// The chance that reaches a piece from others, by route. Each is from 0 to 1.
#[derive(Debug, Clone, Default)]
pub(super) struct Support {
    pub(super) from_callers: f64,
    pub(super) from_callees: f64,
    /// From the tests and examples that match the question and use it.
    pub(super) from_tests: f64,
    pub(super) from_neighbours: f64,
    pub(super) from_file: f64,
}

impl Support {
    pub(super) fn is_linked(&self) -> bool {
        self.from_callers + self.from_callees + self.from_tests > 0.0
    }

    pub(super) fn log_odds(&self) -> f64 {
        4.0 * self.from_callers.sqrt()
            + 2.0 * self.from_callees.sqrt()
            + 2.0 * self.from_tests.sqrt()
            + 1.0 * self.from_neighbours.sqrt()
            + 1.0 * self.from_file.sqrt()
    }
}

/// `test_chances` are those of tests and examples among themselves.
pub(super) fn spread(tree: &Tree, pieces: &[Piece], chances: &[f64], test_chances: &[f64]) -> Vec<Support> {
    let mut links = Vec::new();
    for edge in graph::edges(tree) {
        let (Some(from), target) = (piece_at(pieces, edge.from.file, edge.line), tree.definition(edge.to)) else {
            continue;
        };
        // A type is its own first piece. Its methods are linked when they are called.
        let lines = if target.kind == Kind::Type {
            target.signature_line..target.signature_line + 1
        } else {
            target.lines.clone()
        };
        let parts = pieces_over(pieces, edge.to.file, &lines).take(crate::limits::LINKED_PARTS_MAX);
        links.extend(parts.filter(|&to| to != from).map(|to| (from, to, edge.targets)));
    }
    links.sort_unstable();
    links.dedup_by_key(|(from, to, _)| (*from, *to));

    // What everything calls, or what calls everything, says little about any one of them.
    let (mut outgoing, mut incoming) = (vec![1.0_f64; pieces.len()], vec![1.0_f64; pieces.len()]);
    for &(from, to, targets) in &links {
        outgoing[from] += 1.0 / targets as f64;
        incoming[to] += 1.0 / targets as f64;
    }
    let mut support = vec![Support::default(); pieces.len()];
    for &(from, to, targets) in &links {
        let share = 1.0 / (targets as f64 * (outgoing[from] * incoming[to]).sqrt());
        support[to].from_callers += share * chances[from];
        support[to].from_tests += share * test_chances[from];
        support[from].from_callees += share * chances[to];
    }

    let mut start = 0;
    for file in pieces.chunk_by(|a, b| a.file == b.file) {
        let chances = &chances[start..start + file.len()];
        let total: f64 = chances.iter().sum();
        for (position, support) in support[start..start + file.len()].iter_mut().enumerate() {
            let beside = [position.checked_sub(1), Some(position + 1)];
            support.from_neighbours = beside.into_iter().filter_map(|position| chances.get(position?)).sum();
            support.from_file = total;
        }
        start += file.len();
    }
    support
}
