//! Works out which definition each reference means, by name and scope. It infers no types.

use rustc_hash::FxHashMap;

use crate::limits::{NAMESAKES_MAX, REFERENCE_TARGETS_MAX};
use crate::parse::{Kind, Language, Qualifier, Reference, Usage};
use crate::tree::{Key, Tree};

/// Methods of the languages' own strings, lists and maps. Called on an unknown value, they are rarely the project's.
#[rustfmt::skip]
const STANDARD_METHODS: &[&str] = &[
    "Error", "Lock", "String", "Unlock", "add", "append", "as_ref", "as_str", "clear", "clone", "collect", "contains",
    "copy", "delete", "extend", "filter", "find", "fmt", "forEach", "format", "get", "has", "insert", "into",
    "into_iter", "is_empty", "items", "iter", "join", "keys", "len", "map", "next", "pop", "push", "remove", "replace",
    "set", "slice", "sort", "split", "take", "then", "toString", "to_string", "unwrap", "update", "values",
];

#[derive(Debug, Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) from: Key,
    pub(crate) to: Key,
    pub(crate) usage: Usage,
    /// Where the reference is, in the file of `from`.
    pub(crate) line: usize,
    /// How many definitions the reference could mean.
    pub(crate) targets: usize,
}

/// The references among the files parsed so far, in the order of the text.
pub(crate) fn edges(tree: &Tree) -> Vec<Edge> {
    let names = Names::new(tree);
    let mut edges = Vec::new();
    for (file, outline) in tree.outlines.iter().enumerate() {
        for reference in &outline.references {
            let Some(from) = reference.from.map(|index| Key { file, index }) else { continue };
            let targets = names.resolve(from, reference).unwrap_or_default();
            let edge = |&to| Edge { from, to, usage: reference.usage, line: reference.line, targets: targets.len() };
            edges.extend(targets.iter().filter(|&&to| to != from).map(edge));
        }
    }
    edges
}

/// Somewhere that a name can be looked up.
#[derive(PartialEq, Eq, Hash)]
enum Scope<'a> {
    /// What is local to a function or a module.
    Inside(Key),
    File(usize),
    Module(&'a str),
    Folder(&'a str),
    Everywhere,
    /// The members of the type with this name in a file.
    OwnType(usize, &'a str),
    /// The members of every type with this name, folded, so that `line_item.total` finds `LineItem.total`.
    Type(String),
    MembersInFile(usize),
    Members,
}

struct Names<'a> {
    tree: &'a Tree,
    scopes: FxHashMap<(Language, &'a str), FxHashMap<Scope<'a>, Vec<Key>>>,
}

/// A name without its case and underscores.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|&character| character != '_').flat_map(char::to_lowercase).collect()
}

impl<'a> Names<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut names = Self { tree, scopes: FxHashMap::default() };
        for (key, definition) in tree.definitions() {
            let source = &tree.sources[key.file];
            let (Some(language), Kind::Function | Kind::Type | Kind::Constant) = (source.language, definition.kind)
            else {
                continue;
            };
            let parent = definition.parent.map(|index| Key { index, ..key });
            let (near, far) = match (&definition.owner, parent) {
                (Some(owner), _) => (
                    vec![Scope::OwnType(key.file, owner), Scope::Type(fold(owner)), Scope::MembersInFile(key.file)],
                    Some(Scope::Members),
                ),
                (None, Some(parent)) if tree.definition(parent).kind == Kind::Module => {
                    (vec![Scope::Inside(parent), Scope::Module(&tree.definition(parent).name)], Some(Scope::Everywhere))
                }
                (None, Some(parent)) => (vec![Scope::Inside(parent)], None),
                (None, None) => (
                    vec![Scope::File(key.file), Scope::Module(source.module()), Scope::Folder(source.folder())],
                    Some(Scope::Everywhere),
                ),
            };
            let scopes = names.scopes.entry((language.family(), &definition.name)).or_default();
            // A test's double of a function is not what distant code calls.
            for scope in near.into_iter().chain(far.filter(|_| !definition.is_test)) {
                scopes.entry(scope).or_default().push(key);
            }
        }
        names
    }

    fn resolve(&self, from: Key, reference: &Reference) -> Option<Vec<Key>> {
        let (source, outline) = (&self.tree.sources[from.file], &self.tree.outlines[from.file]);
        let (language, imports) = (source.language?, &outline.imports);
        let original = |name: &'a str| imports.aliases.get(name).map_or(name, String::as_str);
        let written = source.text.get(reference.name.clone())?;
        let name = if reference.qualifier == Qualifier::None { original(written) } else { written };
        let scopes = self.scopes.get(&(language.family(), name))?;
        let within = |scope: Scope<'a>| scopes.get(&scope).map(Vec::as_slice);
        let is_call = reference.usage == Usage::Call;
        let any_member = || within(Scope::MembersInFile(from.file)).or(within(Scope::Members)).filter(|_| is_call);
        let mut around = outline.ancestry(Some(from.index));

        let found = match &reference.qualifier {
            Qualifier::None => around
                .find_map(|index| within(Scope::Inside(Key { index, ..from })))
                .or_else(|| within(Scope::File(from.file)))
                .or_else(|| match language {
                    Language::Go => within(Scope::Folder(source.folder())),
                    _ => within(Scope::Everywhere).filter(|_| imports.has_wildcard || imports.words.contains(name)),
                }),
            Qualifier::Own => {
                let owner = around.find_map(|index| outline.definitions[index].owner.as_deref());
                owner
                    .and_then(|owner| {
                        within(Scope::OwnType(from.file, owner)).or_else(|| within(Scope::Type(fold(owner))))
                    })
                    .or_else(any_member)
            }
            Qualifier::Dot(word) => {
                let word = original(source.text.get(word.clone())?);
                let is_imported = language != Language::Rust && imports.words.contains(word);
                within(Scope::Module(word)).filter(|_| is_imported).or_else(|| within(Scope::Type(fold(word)))).or_else(
                    || {
                        match (is_imported, language) {
                            (true, Language::Go) => None,
                            // A package may export what a module deep inside it defines.
                            (true, _) => within(Scope::Everywhere),
                            (false, _) => any_member().filter(|_| !STANDARD_METHODS.contains(&name)),
                        }
                    },
                )
            }
            Qualifier::Path(word) => match original(source.text.get(word.clone())?) {
                "super" | "self" | "crate" => within(Scope::File(from.file)).or(within(Scope::Everywhere)),
                word if word.starts_with(char::is_uppercase) => {
                    within(Scope::OwnType(from.file, word)).or_else(|| within(Scope::Type(fold(word))))
                }
                "" => any_member(),
                word => within(Scope::Module(word))
                    .or_else(|| within(Scope::Everywhere).filter(|all| self.in_package(all, word))),
            },
        }?;
        Some(self.narrow(from, reference, found))
    }

    /// Whether a lone definition lies in a folder with this name, as it does when a crate exports it from its root.
    fn in_package(&self, found: &[Key], package: &str) -> bool {
        let [key] = found else { return false };
        let path = &self.tree.sources[key.file].path;
        path.starts_with("src/") || path.split('/').any(|folder| folder.replace('-', "_") == package)
    }

    /// Drops the targets that cannot be meant, then prefers those whose module is imported, then the nearest.
    fn narrow(&self, from: Key, reference: &Reference, found: &[Key]) -> Vec<Key> {
        let tree = self.tree;
        // In Rust, `value.name` without a call is a field, whatever methods there are.
        let is_field = reference.usage == Usage::Mention
            && tree.sources[from.file].language == Some(Language::Rust)
            && tree.sources[from.file].text.get(..reference.name.start).is_some_and(|before| before.ends_with('.'));
        if is_field || found.len() > NAMESAKES_MAX {
            return Vec::new();
        }
        let is_test = tree.definition(from).is_test;
        let mut targets: Vec<_> =
            found.iter().copied().filter(|&key| is_test || !tree.definition(key).is_test).collect();
        let nearness = |key: &Key| {
            let (source, target) = (&tree.sources[from.file], &tree.sources[key.file]);
            let folders = source.folder().split('/').zip(target.folder().split('/'));
            let is_imported = tree.outlines[from.file].imports.words.contains(target.module());
            (is_imported, folders.take_while(|(own, other)| own == other).count())
        };
        if targets.len() > 1 {
            let nearest = targets.iter().map(nearness).max();
            targets.retain(|key| Some(nearness(key)) == nearest);
        }
        if targets.len() > REFERENCE_TARGETS_MAX { Vec::new() } else { targets }
    }
}
