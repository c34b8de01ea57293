//! Passes the chances of pieces on to their callers and callees.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pieces::{Piece, piece_at, pieces_over};
use crate::graph::Edge;
use crate::limits::LINKED_PARTS_MAX;
use crate::parse::{Kind, Usage};
use crate::tree::{Key, Tree};

/// The chance that reaches a piece from others. Each is from 0 to 1.
#[derive(Debug, Clone, Default)]
pub(super) struct Support {
    from_callers: f64,
    from_callees: f64,
}

impl Support {
    pub(super) fn is_linked(&self) -> bool {
        self.from_callers + self.from_callees > 0.0
    }

    /// A report names the door that its author used, and the fault often lies one call behind it.
    pub(super) fn log_odds(&self) -> f64 {
        4.5 * self.from_callers.sqrt() + 3.0 * self.from_callees.sqrt()
    }
}

pub(super) fn spread(tree: &Tree, edges: &[Edge], pieces: &[Piece], chances: &[f64]) -> Vec<Support> {
    let constructors: FxHashMap<_, _> = tree
        .definitions()
        .filter(|(_, definition)| matches!(definition.name.as_str(), "__init__" | "__new__" | "constructor"))
        .filter_map(|(key, definition)| Some((Key { index: definition.parent?, ..key }, &definition.lines)))
        .collect();
    // A call to a class runs its constructor. Any other use of a type speaks only for its head, not its methods.
    let lines_meant = |edge: &Edge| -> Range<usize> {
        let target = tree.definition(edge.to);
        match constructors.get(&edge.to) {
            Some(&lines) if edge.usage == Usage::Call => lines.clone(),
            _ if target.kind == Kind::Type => target.signature_line..target.signature_line + 1,
            _ => target.lines.clone(),
        }
    };
    let mut links = Vec::new();
    for edge in edges {
        let Some(from) = piece_at(pieces, edge.from.file, edge.line) else { continue };
        let parts = pieces_over(pieces, edge.to.file, &lines_meant(edge)).take(LINKED_PARTS_MAX);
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
        support[from].from_callees += share * chances[to];
    }
    support
}
