//! Works out which definition each reference means, by name and scope. It infers no types.

use rustc_hash::FxHashMap;

use crate::limits::{ANCESTORS_MAX, NAMESAKES_MAX, REFERENCE_TARGETS_MAX};
use crate::parse::{Definition, Kind, Language, Qualifier, Reference, Usage};
use crate::tree::{Key, Tree};

/// Methods of the languages' own strings, lists and maps. Called on an unknown value, they are rarely the project's.
#[rustfmt::skip]
const STANDARD_METHODS: &[&str] = &[
    "Add", "Any", "Contains", "Equals", "Error", "Lock", "Select", "String", "ToString", "Unlock", "Where", "add",
    "append", "as_ref", "as_str", "begin", "clear", "clone", "collect", "contains", "copy", "delete", "empty", "end",
    "equals", "extend", "filter", "find", "fmt", "forEach", "format", "get", "has", "insert", "into", "into_iter",
    "isEmpty", "is_empty", "items", "iter", "join", "keys", "len", "map", "next", "pop", "push", "put", "remove",
    "replace", "set", "slice", "sort", "split", "take", "then", "toString", "to_string", "unwrap", "update", "values",
];

pub(crate) fn is_standard_method(name: &str) -> bool {
    STANDARD_METHODS.contains(&name)
}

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
    /// What each type extends, by `type_place` and its name.
    bases: FxHashMap<(Option<usize>, &'a str), Vec<Key>>,
}

/// A name without its case and underscores.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|&character| character != '_').flat_map(char::to_lowercase).collect()
}

impl<'a> Names<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut names = Self { tree, scopes: FxHashMap::default(), bases: FxHashMap::default() };
        for (key, definition) in tree.definitions() {
            let source = &tree.sources[key.file];
            let (Some(language), Kind::Function | Kind::Type | Kind::Constant) = (source.language, definition.kind)
            else {
                continue;
            };
            // Such a constructor is reached through its type.
            if definition.is_constructor && language.is_c_like() {
                continue;
            }
            let (near, far) = match (&definition.owner, tree.parent(key)) {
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
        let mut bases = FxHashMap::<_, Vec<_>>::default();
        for (file, outline) in tree.outlines.iter().enumerate() {
            for reference in outline.references.iter().filter(|reference| reference.usage == Usage::Base) {
                let Some(from) = reference.from.map(|index| Key { file, index }) else { continue };
                let targets = names.resolve(from, reference).into_iter().flatten().filter(|&to| to != from);
                bases.entry((names.type_place(file), tree.definition(from).name.as_str())).or_default().extend(targets);
            }
        }
        Self { bases, ..names }
    }

    /// The file that has a type's members. C++ has them in any.
    fn type_place(&self, file: usize) -> Option<usize> {
        Some(file).filter(|_| self.tree.sources[file].language != Some(Language::Cpp))
    }

    /// The types that one extends, the nearest first.
    fn ancestors(&self, file: usize, name: &'a str) -> Vec<Key> {
        let bases = |file, name| self.bases.get(&(self.type_place(file), name)).into_iter().flatten().copied();
        let mut ancestors: Vec<_> = bases(file, name).take(ANCESTORS_MAX).collect();
        for position in 0..ANCESTORS_MAX {
            let Some(&key) = ancestors.get(position) else { break };
            ancestors.extend(bases(key.file, &self.tree.definition(key).name).take(ANCESTORS_MAX));
        }
        ancestors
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
        let around = || outline.ancestry(Some(from.index));
        let mut owners = around().filter_map(|index| outline.definitions[index].owner.as_deref());
        let member = |file: usize, owner: &'a str| {
            within(Scope::OwnType(file, owner))
                .or_else(|| self.type_place(file).is_none().then(|| within(Scope::Type(fold(owner))))?)
        };
        let inherited = |owner: &'a str| {
            let mut ancestors = self.ancestors(from.file, owner).into_iter();
            ancestors.find_map(|key| member(key.file, &self.tree.definition(key).name))
        };

        let found = match &reference.qualifier {
            Qualifier::None if language.is_c_like() => around()
                .find_map(|index| within(Scope::Inside(Key { index, ..from })))
                .or_else(|| owners.find_map(|owner| member(from.file, owner).or_else(|| inherited(owner))))
                .or_else(|| within(Scope::File(from.file)))
                .or_else(|| within(Scope::Everywhere))
                // A static import, or another part of a partial class.
                .or_else(|| any_member().filter(|_| imports.words.contains(name) || language == Language::CSharp)),
            Qualifier::None => around()
                .find_map(|index| within(Scope::Inside(Key { index, ..from })))
                .or_else(|| within(Scope::File(from.file)))
                .or_else(|| match language {
                    Language::Go => within(Scope::Folder(source.folder())),
                    _ => within(Scope::Everywhere).filter(|_| imports.has_wildcard || imports.words.contains(name)),
                }),
            Qualifier::Own => owners
                .next()
                .and_then(|owner| {
                    member(from.file, owner).or_else(|| inherited(owner)).or_else(|| within(Scope::Type(fold(owner))))
                })
                .or_else(any_member),
            Qualifier::Super => owners.next().and_then(inherited),
            Qualifier::Dot(word) => {
                let word = original(source.text.get(word.clone())?);
                let is_imported = language != Language::Rust && !language.is_c_like() && imports.words.contains(word);
                within(Scope::Module(word)).filter(|_| is_imported).or_else(|| within(Scope::Type(fold(word)))).or_else(
                    || {
                        match (is_imported, language) {
                            (true, Language::Go) => None,
                            // A package may export what a module deep inside it defines.
                            (true, _) => within(Scope::Everywhere),
                            (false, _) => any_member().filter(|_| !is_standard_method(name)),
                        }
                    },
                )
            }
            Qualifier::Path(word) => match original(source.text.get(word.clone())?) {
                "std" if language.is_c_like() => None,
                word if language.is_c_like() => member(from.file, word)
                    .or_else(|| within(Scope::Type(fold(word))))
                    .or_else(|| within(Scope::Everywhere)),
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
        // `rank::best` goes through a module or a type, whatever function is named `rank`.
        let after = tree.sources[from.file].text.get(reference.name.end..).unwrap_or_default();
        let is_scope = after.starts_with("::")
            && !after.starts_with("::<")
            && matches!(tree.sources[from.file].language, Some(Language::Rust | Language::Cpp));
        let can_be = |target: &Definition| (is_test || !target.is_test) && (!is_scope || target.kind == Kind::Type);
        let mut targets: Vec<_> = found.iter().copied().filter(|&key| can_be(tree.definition(key))).collect();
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
        // Overloads count as one.
        let place = |key: &Key| (key.file, &tree.definition(*key).owner);
        if targets.chunk_by(|a, b| place(a) == place(b)).count() > REFERENCE_TARGETS_MAX { Vec::new() } else { targets }
    }
}
