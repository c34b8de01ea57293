//! Finds the definitions that a symbol names.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::files::{Wanted, parse_first};
use super::parse_bytes_max;
use crate::limits::{NEAR_NAMES_MAX, SUGGESTIONS_MAX};
use crate::parse::{Definition, Kind, identifiers};
use crate::progress::Progress;
use crate::tree::{Key, Role, Source, Tree};
use crate::{Error, parallel};

/// The definitions that `symbol` can mean, the project's own code first, and the files that may hold more.
pub(crate) fn find(
    tree: &mut Tree,
    symbol: &str,
    nodes_max: usize,
    progress: &Progress,
) -> Result<(Vec<Key>, BTreeSet<usize>), Error> {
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

    let qualifier = name.rsplit('.').nth(1);
    let is_possible = |source: &Source| {
        let has = |part: &str| part == "crate" || source.text.contains(part) || source.path.contains(part);
        is_in_path(source) && qualifier.is_none_or(has)
    };
    let mut files = Wanted::definitions_of([last]).files(tree, progress);
    files.retain(|&file| is_possible(&tree.sources[file]));
    let (mut roots, mut rest) = (Vec::new(), &files[..]);
    while roots.is_empty() && !rest.is_empty() {
        rest = parse_first(tree, rest, parse_bytes_max(nodes_max), progress);
        roots = matching(tree);
    }
    // Some ids are made up, and appear in no file: `line-8`, `test_adds_one`, `Store+Load`, `operator==`.
    if roots.is_empty()
        && (path.is_some() || last != name.rsplit('.').next().unwrap_or_default() || last.starts_with("test_"))
    {
        let mut files = tree.unparsed();
        files.retain(|&file| is_in_path(&tree.sources[file]));
        tree.parse(&files, progress);
        roots = matching(tree);
    }
    if path.is_some() {
        let exact: Vec<_> = roots.iter().copied().filter(|&key| tree.id(key) == symbol).collect();
        roots = if exact.is_empty() { roots } else { exact };
    }
    if roots.is_empty() {
        return Err(Error::UnknownSymbol { symbol: symbol.to_owned(), nearest: nearest(tree, last, progress) });
    }
    roots.sort_by_key(|&key| (tree.definition(key).is_test, tree.sources[key.file].role != Role::Code, key));
    Ok((roots, rest.iter().copied().collect()))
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

fn nearest(tree: &mut Tree, name: &str, progress: &Progress) -> Vec<String> {
    let name = name.to_lowercase();
    let distance = |other: &str| {
        let distance = (other.len().abs_diff(name.len()) <= name.len() / 3)
            .then(|| strsim::osa_distance(&other.to_lowercase(), &name));
        distance.filter(|&distance| distance <= name.len() / 3)
    };
    // Only the files that may define a similar word are parsed.
    let words = parallel::map::<_, FxHashSet<&str>, _>("searching", progress, &tree.unparsed(), |seen, &file| {
        let new = identifiers(&tree.sources[file].text).filter(|word| seen.insert(word));
        new.filter_map(|word| Some((distance(word)?, word))).collect::<Vec<_>>()
    });
    let words: BTreeSet<_> = words.into_iter().flatten().collect();
    let files = Wanted::definitions_of(words.iter().take(NEAR_NAMES_MAX).map(|(_, word)| *word)).files(tree, progress);
    parse_first(tree, &files, parse_bytes_max(0), progress);

    let definitions = tree.definitions().filter(|(_, definition)| definition.kind != Kind::Impl);
    let mut alike: Vec<_> = definitions.filter_map(|(key, it)| Some((distance(&it.name)?, key))).collect();
    alike.sort_unstable();
    alike.into_iter().take(SUGGESTIONS_MAX).map(|(_, key)| tree.id(key)).collect()
}
