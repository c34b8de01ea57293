//! Passes the chances of pieces on to those that are related to them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pieces::{Piece, piece_at, pieces_over};
use super::signs::{ROUGH_WEIGHTS, Sign, Signs};
use super::to_chances;
use crate::graph::Edge;
use crate::limits::LINKED_PARTS_MAX;
use crate::parse::{Kind, Usage};
use crate::tree::Tree;

/// A reference from one piece to another, with the share of a chance that it carries.
struct Link {
    from: usize,
    to: usize,
    share: f64,
}

pub(super) fn add(tree: &Tree, edges: &[Edge], pieces: &[Piece], signs: &mut [Signs]) {
    let chances = to_chances(signs, ROUGH_WEIGHTS);
    let links = links(tree, edges, pieces);
    let along = |chances: &[f64], is_forward: bool| {
        let mut reached = vec![0.0; pieces.len()];
        for link in &links {
            let (from, to) = if is_forward { (link.from, link.to) } else { (link.to, link.from) };
            reached[to] += link.share * chances[from];
        }
        reached
    };
    let mut set = |sign: Sign, reached: Vec<f64>| {
        signs.iter_mut().zip(reached).for_each(|(signs, chance)| signs[sign] = chance.max(0.0).sqrt());
    };

    let from_callers = along(&chances, true);
    set(Sign::FromFarCallers, along(&from_callers, true));
    set(Sign::FromCallers, from_callers);
    set(Sign::FromCallees, along(&chances, false));
    set(Sign::FromNamesakes, from_namesakes(tree, pieces, &chances));
    let mut files = vec![0.0; tree.sources.len()];
    for link in links.iter().filter(|link| pieces[link.from].file != pieces[link.to].file) {
        files[pieces[link.to].file] += link.share * chances[link.from];
    }
    set(Sign::FromFileUsers, pieces.iter().map(|piece| files[piece.file]).collect());
}

/// For each piece of a method, the chance of the others with its name. The more there are, the less each gets.
fn from_namesakes(tree: &Tree, pieces: &[Piece], chances: &[f64]) -> Vec<f64> {
    let name =
        |piece: &Piece| piece.definition(tree).filter(|it| it.owner.is_some() && !it.is_constructor).map(|it| &it.name);
    let mut groups = FxHashMap::<_, (f64, f64)>::default();
    for (name, chance) in pieces.iter().zip(chances).filter_map(|(piece, chance)| Some((name(piece)?, chance))) {
        let (total, size) = groups.entry(name).or_default();
        (*total, *size) = (*total + chance, *size + 1.0);
    }
    let others = |(piece, own): (&Piece, &f64)| {
        name(piece).and_then(|name| groups.get(name)).map_or(0.0, |(total, size)| (total - own) / size.sqrt())
    };
    pieces.iter().zip(chances).map(others).collect()
}

fn links(tree: &Tree, edges: &[Edge], pieces: &[Piece]) -> Vec<Link> {
    let constructors: FxHashMap<_, _> = tree
        .definitions()
        .filter(|(_, definition)| definition.is_constructor)
        .filter_map(|(key, definition)| Some((tree.parent(key)?, &definition.lines)))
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
    let link = |(from, to, targets): (usize, usize, usize)| Link {
        from,
        to,
        share: 1.0 / (targets as f64 * (outgoing[from] * incoming[to]).sqrt()),
    };
    links.into_iter().map(link).collect()
}
