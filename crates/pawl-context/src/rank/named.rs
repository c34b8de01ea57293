//! The definitions that a question names.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::pieces::{Piece, piece_at};
use super::saturate;
use super::signs::{Sign, Signs};
use crate::graph::{Edge, fold};
use crate::parse::{Kind, Usage};
use crate::question::Question;
use crate::tree::{Key, Tree};

/// What a type passes on to the type that it extends, whose methods are its own too.
const INHERITED_SHARE: f64 = 0.7;
const INHERITED_GENERATIONS: usize = 2;

pub(super) fn add(tree: &Tree, question: &Question, edges: &[Edge], pieces: &[Piece], signs: &mut [Signs]) {
    let mut folded = FxHashMap::<_, f64>::default();
    for name in &question.names {
        name.parts.iter().for_each(|part| *folded.entry(fold(part)).or_default() += name.weight);
    }
    add_small_owners(tree, &folded, pieces, signs);
    add_uses(tree, question, pieces, signs);
    let (named, handlers) = (Named::new(tree, question, edges), handlers(tree, &folded));
    let in_title: FxHashSet<_> =
        question.names.iter().filter(|name| name.is_in_title).flat_map(|name| &name.parts).collect();
    for (piece, signs) in pieces.iter().zip(signs) {
        let Some(definition) = piece.definition(tree) else { continue };
        signs[Sign::Named] = named.itself(piece);
        if in_title.contains(&definition.name) {
            signs[Sign::NamedInTitle] = signs[Sign::Named];
        }
        signs[Sign::OwnerNamed] = named.owner(piece);
        signs[Sign::Handler] = handlers.get(definition.name.as_str()).copied().unwrap_or_default();
        let owner = definition.owner.as_deref().unwrap_or(&definition.name);
        signs[Sign::BaseNamed] = named.derived.get(owner).copied().unwrap_or_default();
        if definition.is_constructor || definition.name.ends_with("__") || definition.name.starts_with("operator") {
            signs[Sign::Implicit] = signs[Sign::OwnerNamed];
        }
    }
}

/// To name a type of three methods nearly names each of them. A user may know `IsNull` only as `isnull`.
fn add_small_owners(tree: &Tree, folded: &FxHashMap<String, f64>, pieces: &[Piece], signs: &mut [Signs]) {
    let mut namesakes = FxHashMap::<_, f64>::default();
    for (_, definition) in
        tree.definitions().filter(|(_, it)| !it.is_test && it.kind != Kind::Impl && !it.is_constructor)
    {
        *namesakes.entry(fold(&definition.name)).or_default() += 1.0;
    }
    let mut types = FxHashMap::<_, Vec<_>>::default();
    for (at, piece) in pieces.iter().enumerate() {
        types.entry((piece.file, piece.owner(tree))).or_default().push(at);
    }
    for ((_, owner), members) in types {
        let Some((owner, weight)) = owner.and_then(|owner| folded.get_key_value(&fold(owner))) else { continue };
        let strength = saturate(weight / namesakes.get(owner).map_or(1.0, |count| count.sqrt()));
        members.iter().for_each(|&at| signs[at][Sign::SmallOwnerNamed] = strength / (members.len() as f64).sqrt());
    }
}

/// By the name alone, so that it also holds for a field, a setting or a library's function.
fn add_uses(tree: &Tree, question: &Question, pieces: &[Piece], signs: &mut [Signs]) {
    let mut weights = FxHashMap::<_, f64>::default();
    for name in &question.names {
        name.parts.iter().for_each(|part| *weights.entry(part.as_str()).or_default() += name.weight);
    }
    let mut uses = Vec::new();
    for (file, (source, outline)) in tree.sources.iter().zip(&tree.outlines).enumerate() {
        for reference in &outline.references {
            let Some(name) = source.text.get(reference.name.clone()).filter(|name| weights.contains_key(name)) else {
                continue;
            };
            let user = piece_at(pieces, file, reference.line).filter(|&at| pieces[at].is_code(tree));
            uses.extend(user.map(|at| (name, at)));
        }
    }
    uses.sort_unstable();
    uses.dedup();
    for users in uses.chunk_by(|a, b| a.0 == b.0) {
        let strength = saturate(weights[users[0].0]) / (users.len() as f64).sqrt();
        users.iter().for_each(|&(_, at)| signs[at][Sign::UsesNamed] += strength);
    }
    signs.iter_mut().for_each(|signs| signs[Sign::UsesNamed] = saturate(signs[Sign::UsesNamed]));
}

/// The names that end in an identifier of the question. Code often builds such a name from a type or an operation, so
/// that no reference leads to it: `visit_Call`, `onClose`, `as_json`.
fn handlers<'a>(tree: &'a Tree, weights: &FxHashMap<String, f64>) -> FxHashMap<&'a str, f64> {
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
        handlers.extend(names.into_iter().map(|name| (name, saturate(weight))));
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
    weights.values_mut().for_each(|weight: &mut f64| *weight = saturate(*weight));
    weights
}
