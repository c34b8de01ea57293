//! Follows relations outwards from a symbol, one depth at a time.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{Wanted, parse_first};
use super::parse_bytes_max;
use crate::Filter;
use crate::graph::{self, Edge};
use crate::parse::{Kind, Language, Qualifier, Usage};
use crate::progress::Progress;
use crate::tree::{Key, Tree};

pub(crate) struct Start<'a> {
    pub(crate) roots: &'a [Key],
    /// Names that a change removed, each with its family of languages. What still uses them is reached too.
    pub(crate) removed: &'a BTreeSet<(Language, String)>,
    pub(crate) filters: &'a [Filter],
    pub(crate) nodes_max: usize,
}

pub(crate) struct Found {
    /// Nearest first.
    pub(crate) reached: Vec<Reached>,
    /// Files that may hold more, and were over the limit on parsing.
    pub(crate) unsearched: BTreeSet<usize>,
}

#[derive(Debug, Clone)]
pub(crate) struct Reached {
    pub(crate) key: Key,
    pub(crate) depth: usize,
    pub(crate) via: Option<Via>,
}

/// The relation that led to a node, and from what.
#[derive(Debug, Clone)]
pub(crate) struct Via {
    pub(crate) filter: Filter,
    pub(crate) name: String,
}

/// It ends with the first depth that goes over the node limit.
pub(crate) fn search(tree: &mut Tree, start: &Start, depth_max: usize, progress: &Progress) -> Found {
    let mut reached: Vec<_> = start.roots.iter().map(|&key| Reached { key, depth: 0, via: None }).collect();
    let mut seen: FxHashSet<_> = start.roots.iter().copied().collect();
    let (mut frontier, mut unsearched) = (start.roots.to_vec(), BTreeSet::new());
    for depth in 1..=depth_max {
        if (frontier.is_empty() && depth > 1) || reached.len() > start.nodes_max {
            break;
        }
        let positions = frontier.iter().enumerate().map(|(position, &key)| (key, position)).collect();
        let removed = start.removed.iter().filter(|_| depth == 1);
        let files = wanted(tree, &frontier, &positions, removed.clone(), start.filters).files(tree, progress);
        unsearched.extend(parse_first(tree, &files, parse_bytes_max(start.nodes_max), progress));
        let dangling = users_of_removed(tree, removed);
        reached.extend(dangling.into_iter().filter(|node| {
            node.via.as_ref().is_some_and(|via| start.filters.contains(&via.filter)) && seen.insert(node.key)
        }));

        let mut steps = steps(tree, &positions);
        steps.retain(|step| {
            start.filters.contains(&step.filter)
                && tree.sources[step.from.file].language.is_some_and(|it| it.offers(step.filter))
        });
        steps.sort_by_key(|step| {
            (step.filter, step.targets, positions.get(&step.from), step.to.file != step.from.file, step.to)
        });
        steps.retain(|step| seen.insert(step.to));
        // What else a test calls is its own set-up, and says nothing about the symbol.
        frontier = steps.iter().filter(|step| step.filter != Filter::Tests).map(|step| step.to).collect();
        reached.extend(interleave(steps, depth == 1).map(|step| Reached {
            key: step.to,
            depth,
            via: Some(Via { filter: step.filter, name: tree.definition(step.from).id.clone() }),
        }));
    }
    Found { reached, unsearched }
}

/// One of each relation in turn, so that a limit does not spend itself on callees and show no caller.
/// Roots take turns too, so that each edited definition has a caller before any has two.
fn interleave(steps: Vec<Step>, is_from_roots: bool) -> impl Iterator<Item = Step> {
    let mut counts = FxHashMap::<_, usize>::default();
    let turn = |step: Step| {
        let count = counts.entry((step.filter, is_from_roots.then_some(step.from))).or_default();
        *count += 1;
        (*count, step)
    };
    let mut turns: Vec<_> = steps.into_iter().map(turn).collect();
    turns.sort_by_key(|(turn, step)| (*turn, step.filter));
    turns.into_iter().map(|(_, step)| step)
}

/// What still uses a removed name that nothing else defines.
fn users_of_removed<'a>(tree: &Tree, removed: impl Iterator<Item = &'a (Language, String)>) -> Vec<Reached> {
    let family = |file: usize| tree.sources[file].language.map(Language::family);
    let mut gone: FxHashSet<_> = removed.map(|(family, name)| (Some(*family), name.as_str())).collect();
    for (key, definition) in tree.definitions() {
        gone.remove(&(family(key.file), definition.name.as_str()));
    }
    let mut users = Vec::new();
    for (file, outline) in tree.outlines.iter().enumerate().filter(|_| !gone.is_empty()) {
        for reference in &outline.references {
            let written = tree.sources[file].text.get(reference.name.clone()).unwrap_or_default();
            let name = outline.imports.aliases.get(written).map_or(written, String::as_str);
            let is_standard = matches!(reference.qualifier, Qualifier::Dot(_)) && graph::is_standard_method(name);
            let Some(from) = reference.from.filter(|_| !is_standard && gone.contains(&(family(file), name))) else {
                continue;
            };
            let filter = if outline.definitions[from].is_test { Filter::Tests } else { Filter::Callers };
            let via = Some(Via { filter, name: format!("removed {name}") });
            users.push(Reached { key: Key { file, index: outline.shown_with(from) }, depth: 1, via });
        }
    }
    users
}

/// The definitions last reached, each with its position among them.
type Frontier = FxHashMap<Key, usize>;

#[derive(Clone, Copy)]
struct Step {
    from: Key,
    filter: Filter,
    to: Key,
    /// How many definitions the reference could mean. Surer steps come first.
    targets: usize,
}

/// The definition on the frontier that is, or holds, this one.
fn holder(tree: &Tree, frontier: &Frontier, key: Key) -> Option<Key> {
    tree.outlines[key.file]
        .ancestry(Some(key.index))
        .map(|index| Key { index, ..key })
        .find(|key| frontier.contains_key(key))
}

fn wanted<'a>(
    tree: &Tree,
    keys: &[Key],
    frontier: &Frontier,
    removed: impl Iterator<Item = &'a (Language, String)>,
    filters: &[Filter],
) -> Wanted {
    let follows = |some: &[Filter]| some.iter().any(|filter| filters.contains(filter));
    let mut wanted = Wanted::default();
    wanted.folder.extend(keys.first().map(|key| tree.sources[key.file].folder()));
    for (family, name) in removed {
        wanted.families.insert(*family);
        wanted.defined.insert(name.clone());
        wanted.used.insert(name.clone());
    }
    for &key in keys {
        let (source, definition) = (&tree.sources[key.file], tree.definition(key));
        wanted.families.extend(source.language.map(Language::family));
        // Its namesakes decide which references can mean it, and some of them override it.
        wanted.defined.extend([definition.name.clone()].into_iter().chain(definition.owner.clone()));
        wanted.hints.extend([source.module().to_owned()].into_iter().chain(definition.owner.clone()));
        if follows(&[Filter::Callers, Filter::Tests])
            || (definition.kind != Kind::Function && follows(&[Filter::Members, Filter::Implementations]))
        {
            wanted.used.insert(
                definition.owner.as_ref().filter(|_| definition.is_constructor).unwrap_or(&definition.name).clone(),
            );
        }
    }
    if follows(&[Filter::Callees, Filter::Constants, Filter::Types]) {
        for file in keys.iter().map(|key| key.file).collect::<FxHashSet<_>>() {
            let (text, outline) = (&tree.sources[file].text, &tree.outlines[file]);
            let is_held = |index| holder(tree, frontier, Key { file, index }).is_some();
            // A base class says which inherited method is meant.
            for reference in
                outline.references.iter().filter(|it| it.usage == Usage::Base || it.from.is_some_and(is_held))
            {
                let name = text.get(reference.name.clone()).unwrap_or_default();
                wanted.defined.insert(name.to_owned());
                wanted.defined.extend(outline.imports.aliases.get(name).cloned());
            }
        }
    }
    wanted
}

fn steps(tree: &Tree, frontier: &Frontier) -> Vec<Step> {
    let edges = graph::edges(tree);
    let owners = Owners::new(tree);
    let mut steps = members(tree, frontier, &owners);
    steps.extend(overrides(tree, frontier, &owners, &edges));
    let mut constructors = FxHashMap::default();
    for (key, _) in tree.definitions().filter(|(key, it)| it.is_constructor && frontier.contains_key(key)) {
        constructors.extend(owners.of(key).map(|owner| (owner, key)));
    }
    for edge in &edges {
        let source = tree.definition(edge.from);
        if let Some(from) =
            holder(tree, frontier, edge.from).filter(|&from| holder(tree, frontier, edge.to) != Some(from))
        {
            let filter = match (tree.definition(edge.to).kind, edge.usage) {
                (Kind::Constant, _) => Filter::Constants,
                (Kind::Type, Usage::Base | Usage::Mention) => Filter::Types,
                _ => Filter::Callees,
            };
            steps.push(Step { from, filter, to: edge.to, targets: edge.targets });
        }
        let constructor = || constructors.get(&edge.to).copied().filter(|_| edge.usage == Usage::Call);
        let used = frontier.contains_key(&edge.to).then_some(edge.to).or_else(constructor);
        if let Some(from) = used.filter(|&used| holder(tree, frontier, edge.from) != Some(used)) {
            let filter = match edge.usage {
                _ if source.is_test => Filter::Tests,
                Usage::Base => Filter::Implementations,
                Usage::Call | Usage::Mention => Filter::Callers,
            };
            let to = match filter {
                Filter::Implementations => edge.from,
                _ => Key { index: tree.outlines[edge.from.file].shown_with(edge.from.index), ..edge.from },
            };
            steps.push(Step { from, filter, to, targets: edge.targets });
        }
    }
    steps
}

/// Finds the type that a member belongs to.
struct Owners<'a> {
    tree: &'a Tree,
    types: FxHashMap<&'a str, Vec<Key>>,
}

impl<'a> Owners<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut types: FxHashMap<_, Vec<Key>> = FxHashMap::default();
        for (key, definition) in tree.definitions() {
            let is_script = tree.sources[key.file].language.map(Language::family) == Some(Language::JavaScript);
            if definition.kind == Kind::Type || (is_script && definition.owner.is_none()) {
                types.entry(definition.name.as_str()).or_default().push(key);
            }
        }
        Self { tree, types }
    }

    /// Rust, Go and C++ write methods outside their type, and often in another file.
    /// JavaScript also assigns them to a function's prototype or to a plain object.
    fn of(&self, member: Key) -> Option<Key> {
        let (tree, source) = (self.tree, &self.tree.sources[member.file]);
        let owner = tree.definition(member).owner.as_deref()?;
        let is_owner = |&key: &Key| tree.definition(key).kind != Kind::Impl && tree.definition(key).name == owner;
        tree.parent(member).filter(is_owner).or_else(|| {
            let family = |file: usize| tree.sources[file].language.map(Language::family);
            let is_apart = matches!(source.language, Some(Language::Rust | Language::Go | Language::Cpp));
            let candidates = self.types.get(owner)?.iter().filter(|key| family(key.file) == family(member.file));
            let nearest = candidates
                .min_by_key(|key| (key.file != member.file, tree.sources[key.file].folder() != source.folder()));
            nearest.copied().filter(|key| is_apart || key.file == member.file)
        })
    }
}

fn members(tree: &Tree, frontier: &Frontier, owners: &Owners) -> Vec<Step> {
    let names: FxHashSet<_> = frontier.keys().map(|&key| tree.definition(key).name.as_str()).collect();
    tree.definitions()
        .filter(|(_, definition)| definition.owner.as_deref().is_some_and(|owner| names.contains(owner)))
        .filter_map(|(to, _)| Some(Step { from: owners.of(to)?, filter: Filter::Members, to, targets: 1 }))
        .filter(|step| frontier.contains_key(&step.from))
        .collect()
}

/// The methods that override or implement one on the frontier, in types that derive directly from its own.
fn overrides(tree: &Tree, frontier: &Frontier, owners: &Owners, edges: &[Edge]) -> Vec<Step> {
    // A Rust `impl` block names the trait itself.
    let holder = |key: Key| tree.parent(key).or_else(|| owners.of(key));
    let methods: FxHashMap<_, _> = tree
        .definitions()
        .filter(|(key, _)| frontier.contains_key(key))
        .filter_map(|(key, definition)| Some(((holder(key)?, definition.name.as_str()), key)))
        .collect();
    let names: FxHashSet<_> = methods.keys().map(|(_, name)| *name).collect();
    let mut bases: FxHashMap<Key, Vec<&Edge>> = FxHashMap::default();
    for edge in edges.iter().filter(|edge| edge.usage == Usage::Base) {
        bases.entry(edge.from).or_default().push(edge);
    }
    let mut steps = Vec::new();
    for (to, definition) in tree.definitions().filter(|(_, definition)| names.contains(definition.name.as_str())) {
        for edge in holder(to).and_then(|holder| bases.get(&holder)).into_iter().flatten() {
            let overridden = methods.get(&(edge.to, definition.name.as_str()));
            steps.extend(overridden.map(|&from| Step {
                from,
                filter: Filter::Implementations,
                to,
                targets: edge.targets,
            }));
        }
    }
    steps
}
