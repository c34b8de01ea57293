//! The definitions that a question names.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::pieces::Piece;
use super::signs::{Sign, Signs};
use crate::graph::{Edge, fold};
use crate::parse::{Kind, Usage};
use crate::question::Question;
use crate::tree::{Key, Tree};

/// What a type passes on to the type that it extends, whose methods are its own too.
const INHERITED_SHARE: f64 = 0.7;
const INHERITED_GENERATIONS: usize = 2;

pub(super) fn add(tree: &Tree, question: &Question, edges: &[Edge], pieces: &[Piece], signs: &mut [Signs]) {
    let (named, handlers) = (Named::new(tree, question, edges), handlers(tree, question));
    for (piece, signs) in pieces.iter().zip(signs) {
        let Some(definition) = piece.definition(tree) else { continue };
        signs[Sign::Named] = named.itself(piece);
        signs[Sign::OwnerNamed] = named.owner(piece);
        signs[Sign::Handler] = handlers.get(definition.name.as_str()).copied().unwrap_or_default();
        let owner = definition.owner.as_deref().unwrap_or(&definition.name);
        signs[Sign::BaseNamed] = named.derived.get(owner).copied().unwrap_or_default();
        if definition.is_constructor || definition.name.ends_with("__") || definition.name.starts_with("operator") {
            signs[Sign::Implicit] = signs[Sign::OwnerNamed];
        }
    }
}

/// The names that end in an identifier of the question. Code often builds such a name from a type or an operation, so
/// that no reference leads to it: `visit_Call`, `onClose`, `as_json`.
fn handlers<'a>(tree: &'a Tree, question: &Question) -> FxHashMap<&'a str, f64> {
    let mut weights = FxHashMap::<_, f64>::default();
    for name in &question.names {
        name.parts.iter().for_each(|part| *weights.entry(fold(part)).or_default() += name.weight);
    }
    let mut by_ending = BTreeMap::<_, Vec<_>>::new();
    for (_, definition) in tree.definitions().filter(|(_, it)| it.kind == Kind::Function && !it.is_test) {
        let name = definition.name.trim_matches('_');
        let starts_word = |&(at, letter): &(usize, char)| at > 0 && (letter == '_' || letter.is_uppercase());
        let mut endings = name.char_indices().filter(starts_word).map(|(at, _)| fold(&name[at..]));
        if let Some(ending) = endings.find(|ending| weights.contains_key(ending)) {
            by_ending.entry(ending).or_default().push(definition.name.as_str());
        }
    }
    let mut handlers = FxHashMap::default();
    for (ending, names) in by_ending {
        let weight = weights[&ending] / (names.len() as f64).sqrt();
        handlers.extend(names.into_iter().map(|name| (name, weight / (weight + 1.0))));
    }
    handlers
}

/// Strengths are from 0 to 1.
struct Named<'a> {
    tree: &'a Tree,
    definitions: FxHashMap<Key, f64>,
    /// The types that are named, and those that they extend.
    types: FxHashMap<&'a str, f64>,
    /// The types that extend a named one.
    derived: FxHashMap<&'a str, f64>,
}

impl<'a> Named<'a> {
    fn new(tree: &'a Tree, question: &Question, edges: &[Edge]) -> Self {
        let (definitions, mut derived) = (strengths(tree, question), FxHashMap::default());
        let mut bases: Vec<_> =
            edges.iter().filter(|edge| edge.usage == Usage::Base && !tree.definition(edge.from).is_test).collect();
        bases.sort_by_key(|edge| edge.to);
        for siblings in bases.chunk_by(|a, b| a.to == b.to) {
            let Some(strength) = definitions.get(&siblings[0].to) else { continue };
            for edge in siblings {
                let known = derived.entry(tree.definition(edge.from).name.as_str()).or_insert(0.0_f64);
                *known = known.max(strength / (siblings.len() as f64).sqrt());
            }
        }
        let mut named = Self { tree, definitions, types: FxHashMap::default(), derived };
        let types = named.definitions.iter().filter(|(key, _)| tree.definition(**key).kind == Kind::Type);
        named.raise_types(types.map(|(&key, &strength)| (key, strength)).collect());
        for _ in 0..INHERITED_GENERATIONS {
            let inherit = |edge: &Edge| {
                Some((edge.to, INHERITED_SHARE * named.types.get(tree.definition(edge.from).name.as_str())?))
            };
            named.raise_types(edges.iter().filter(|edge| edge.usage == Usage::Base).filter_map(inherit).collect());
        }
        named
    }

    fn raise_types(&mut self, strengths: Vec<(Key, f64)>) {
        for (key, strength) in strengths {
            let known = self.types.entry(&self.tree.definition(key).name).or_insert(0.0);
            *known = strength.max(*known);
        }
    }

    /// How surely the piece's definition is named, or a function around it.
    fn itself(&self, piece: &Piece) -> f64 {
        let outline = &self.tree.outlines[piece.file];
        let counts =
            |&index: &usize| Some(index) == piece.definition || outline.definitions[index].kind == Kind::Function;
        let around = outline.ancestry(piece.definition).filter(counts);
        around.filter_map(|index| self.definitions.get(&Key { file: piece.file, index })).copied().fold(0.0, f64::max)
    }

    /// How surely a type is named that has the piece as a member.
    fn owner(&self, piece: &Piece) -> f64 {
        let outline = &self.tree.outlines[piece.file];
        let owners = outline.ancestry(piece.definition).filter_map(|index| outline.definitions[index].owner.as_deref());
        owners.filter_map(|owner| self.types.get(owner)).copied().fold(0.0, f64::max)
    }
}

/// A name that many share says little about any of them.
fn strengths(tree: &Tree, question: &Question) -> FxHashMap<Key, f64> {
    let mut by_name = FxHashMap::<_, Vec<_>>::default();
    for (key, definition) in tree.definitions().filter(|(_, it)| !matches!(it.kind, Kind::Impl | Kind::Module)) {
        by_name.entry(definition.name.as_str()).or_default().push(key);
    }
    // Added up first, so that each list of namesakes is gone through once for each qualifier.
    let mut mentions = BTreeMap::new();
    for name in &question.names {
        for (position, part) in name.parts.iter().enumerate().filter(|(_, part)| by_name.contains_key(part.as_str())) {
            let qualifier = position.checked_sub(1).map(|before| fold(&name.parts[before]));
            let weight = if position + 1 == name.parts.len() { name.weight } else { name.weight / 2.0 };
            *mentions.entry((part.as_str(), qualifier)).or_insert(0.0) += weight;
        }
    }
    let mut weights = FxHashMap::default();
    for ((name, qualifier), weight) in mentions {
        let namesakes = by_name.get(name).map_or(&[][..], Vec::as_slice);
        let is_qualified = |key: &Key| {
            let owner = tree.definition(*key).owner.as_deref().unwrap_or(tree.sources[key.file].module());
            qualifier.as_ref().is_some_and(|qualifier| *qualifier == fold(owner))
        };
        let qualified: Vec<_> = namesakes.iter().copied().filter(is_qualified).collect();
        let meant = if qualified.is_empty() { namesakes } else { &qualified };
        let rivals = meant.iter().filter(|&&key| !tree.definition(key).is_test).count().max(1);
        for &key in meant {
            *weights.entry(key).or_insert(0.0) += weight / rivals as f64;
        }
    }
    weights.values_mut().for_each(|weight: &mut f64| *weight /= *weight + 1.0);
    weights
}
