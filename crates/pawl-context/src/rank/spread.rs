//! Passes the chances of pieces on to those that are related to them.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::pieces::{Piece, piece_at, pieces_over};
use super::signs::{ROUGH_WEIGHTS, Sign, Signs};
use super::{log_places, log_scale, to_chances};
use crate::graph::Edge;
use crate::limits::{FOLLOWED_CALLS_MAX, LINKED_PARTS_MAX};
use crate::parse::{Kind, Usage};
use crate::tree::Tree;

/// Chances fall off fast with each call, and those down to this still tell pieces apart.
const FAINT_CHANCE: f64 = 0.001;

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
    let behind = |chances: &[f64]| {
        let (mut front, mut total) = (chances.to_vec(), vec![0.0; pieces.len()]);
        for _ in 0..FOLLOWED_CALLS_MAX {
            front = along(&front, true);
            total.iter_mut().zip(&front).for_each(|(total, chance)| *total += chance);
        }
        total
    };
    let in_title =
        |(piece, signs): (&Piece, &Signs)| if piece.is_code(tree) { signs[Sign::NamedInTitle].powi(2) } else { 0.0 };
    let from_title = behind(&pieces.iter().zip(&*signs).map(in_title).collect::<Vec<_>>());
    let (from_callers, from_callees, from_afar) = (along(&chances, true), along(&chances, false), behind(&chances));
    let (from_namesakes, from_members) = (from_namesakes(tree, pieces, &chances), from_members(tree, pieces, &chances));

    let (mut files, mut places) = (vec![Neighbours::default(); tree.sources.len()], Vec::new());
    for link in links.iter().filter(|link| pieces[link.from].file != pieces[link.to].file) {
        let (from, to) = (pieces[link.from].file, pieces[link.to].file);
        files[to].users.insert(from);
        files[to].from_users += link.share * (chances[link.from] + from_callers[link.from]);
        files[from].from_callees += link.share * chances[link.to];
    }
    for file in pieces.chunk_by(|a, b| a.file == b.file) {
        let chances = &chances[places.len()..][..file.len()];
        places.extend(log_places(chances, chances.to_vec()));
    }

    for (at, (piece, signs)) in pieces.iter().zip(signs).enumerate() {
        let file = &files[piece.file];
        signs[Sign::RankInFile] = places[at];
        signs[Sign::FromCallers] = from_callers[at].sqrt();
        signs[Sign::FromCallees] = from_callees[at].sqrt();
        signs[Sign::FromNamesakes] = from_namesakes[at].max(0.0).sqrt();
        signs[Sign::FromFarCallers] = log_scale(from_afar[at], FAINT_CHANCE);
        signs[Sign::FromTitle] = log_scale(from_title[at], 10.0 * FAINT_CHANCE);
        signs[Sign::FromMembers] = log_scale(from_members[at], FAINT_CHANCE);
        signs[Sign::FromFileUsers] = log_scale(file.from_users, FAINT_CHANCE);
        signs[Sign::FromFileCallees] = log_scale(file.from_callees, FAINT_CHANCE);
        signs[Sign::FileUsers] = (file.users.len() as f64).ln_1p();
    }
}

/// What ties a file to the others.
#[derive(Clone, Default)]
struct Neighbours {
    users: FxHashSet<usize>,
    from_users: f64,
    from_callees: f64,
}

/// For each piece of a constructor, the chance of the rest of its type.
fn from_members(tree: &Tree, pieces: &[Piece], chances: &[f64]) -> Vec<f64> {
    let mut types = FxHashMap::<_, f64>::default();
    for (piece, chance) in pieces.iter().zip(chances) {
        *types.entry((piece.file, piece.owner(tree))).or_default() += chance;
    }
    let others = |(piece, own): (&Piece, &f64)| {
        let constructor = piece.definition(tree).filter(|it| it.is_constructor);
        constructor.map_or(0.0, |_| types[&(piece.file, piece.owner(tree))] - own)
    };
    pieces.iter().zip(chances).map(others).collect()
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
