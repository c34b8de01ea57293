//! Finds the definitions that a symbol names.

use rustc_hash::FxHashSet;

use crate::limits::SUGGESTIONS_MAX;
use crate::parse::{Definition, Kind, identifiers};
use crate::progress::Progress;
use crate::tree::{Key, Role, Source, Tree};
use crate::{Error, parallel};

/// Every definition that `symbol` can mean, the project's own code first.
pub(crate) fn find(tree: &mut Tree, symbol: &str, progress: &Progress) -> Result<Vec<Key>, Error> {
    let symbol = symbol.trim().trim_start_matches("./");
    let (path, name) = symbol.rsplit_once('#').map_or((None, symbol), |(path, name)| (Some(path), name));
    let name = name.trim_end_matches("()").replace("::", ".");
    let last = name.rsplit('.').next().and_then(|last| identifiers(last).next()).unwrap_or_default();
    let is_in_path = |source: &Source| path.is_none_or(|path| ends_with_parts(&source.path, path, '/'));
    let matching = |tree: &Tree| -> Vec<Key> {
        let is_meant =
            |source: &Source, definition| is_in_path(source) && is_named(source, definition, &name, path.is_some());
        tree.definitions()
            .filter(|(key, definition)| is_meant(&tree.sources[key.file], definition))
            .map(|(key, _)| key)
            .collect()
    };

    parse_files_naming(tree, &FxHashSet::from_iter([last.to_owned()]), progress);
    let mut roots = matching(tree);
    if roots.is_empty() {
        // Some ids are made up and appear in no file, and a misspelling needs every name to compare with.
        tree.parse(&tree.unparsed(), progress);
        roots = matching(tree);
    }
    if path.is_some() {
        let exact: Vec<_> = roots.iter().copied().filter(|&key| tree.id(key) == symbol).collect();
        roots = if exact.is_empty() { roots } else { exact };
    }
    if roots.is_empty() {
        return Err(Error::UnknownSymbol { symbol: symbol.to_owned(), nearest: nearest(tree, last) });
    }
    roots.sort_by_key(|&key| (tree.definition(key).is_test, tree.sources[key.file].role != Role::Code, key));
    Ok(roots)
}

/// Whether `name` is the end of the definition's module path and id. `impl` blocks answer only to their full id.
fn is_named(source: &Source, definition: &Definition, name: &str, has_path: bool) -> bool {
    if definition.id == name || definition.kind == Kind::Impl {
        return definition.id == name;
    }
    let id = definition.id.split('~').next().unwrap_or_default();
    let in_module =
        || name.strip_suffix(id)?.strip_suffix('.').map(|module| module.trim_start_matches("crate.").replace('.', "/"));
    ends_with_parts(id, name, '.')
        || (!has_path
            && in_module()
                .is_some_and(|module| module == "crate" || ends_with_parts(source.module_path(), &module, '/')))
}

fn ends_with_parts(whole: &str, end: &str, separator: char) -> bool {
    whole.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with(separator))
}

fn nearest(tree: &Tree, name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    let mut alike: Vec<_> = tree
        .definitions()
        .filter(|(_, definition)| {
            definition.kind != Kind::Impl && definition.name.len().abs_diff(name.len()) <= name.len()
        })
        .map(|(key, definition)| (strsim::osa_distance(&definition.name.to_lowercase(), &name), key))
        .filter(|(distance, _)| *distance <= name.len() / 3)
        .collect();
    alike.sort_unstable();
    alike.into_iter().take(SUGGESTIONS_MAX).map(|(_, key)| tree.id(key)).collect()
}

/// A file that never writes a name neither defines it nor refers to it, so it need not be parsed.
pub(super) fn parse_files_naming(tree: &mut Tree, names: &FxHashSet<String>, progress: &Progress) {
    let files = tree.unparsed();
    let is_needed = parallel::map("searching", progress, &files, |(), &file| {
        identifiers(&tree.sources[file].text).any(|word| names.contains(word))
    });
    let needed: Vec<_> =
        files.into_iter().zip(is_needed).filter_map(|(file, is_needed)| is_needed.then_some(file)).collect();
    tree.parse(&needed, progress);
}
