//! Packs a change for review: the edited definitions, what calls them, and their tests.

mod edits;
mod git;

use std::collections::BTreeSet;

use edits::Edit;
use git::Git;

use crate::budget::Budget;
use crate::pack::{Block, room_for_code};
use crate::parse::{Kind, Language, outline};
use crate::progress::Progress;
use crate::symbol::{self, Entry, Found, Reached, Start};
use crate::tree::{Key, Role, Source, Tree, is_passed_over};
use crate::{Error, Filter, Pack, Request};

pub(crate) fn pack(tree: &mut Tree, base: &str, request: &Request, progress: &Progress) -> Result<Pack, Error> {
    let Comparison { edits, removed, unread } = compare(tree, base, request, progress)?;
    let mut roots: Vec<Key> = Vec::new();
    for key in edits.iter().filter_map(|edit| edit.key).filter(|&key| !tree.definition(key).is_test) {
        roots.extend((roots.last() != Some(&key)).then_some(key));
    }
    let filters = if request.filters.is_empty() { &[Filter::Callers, Filter::Tests][..] } else { &request.filters };
    let start =
        Start { roots: &roots, removed: &removed, filters, nodes_max: request.nodes_max.saturating_add(roots.len()) };
    let mut found = symbol::search(tree, &start, request.depth, progress);
    // An edited test is shown as an edit.
    let edited: BTreeSet<_> = edits.iter().filter_map(|edit| edit.key).collect();
    found.reached.retain(|node| node.depth > 0 && !edited.contains(&node.key));
    let Found { mut reached, unsearched } = found;
    let beyond = reached.split_off(reached.len().min(request.nodes_max));

    let budget = Budget::of(request);
    let room = room_for_code(budget);
    // The edits may take all that their callers and tests do not need, and at least two thirds.
    let related: String =
        symbol::choose(tree, Vec::new(), &reached, room.share(3)).iter().map(|it| it.text(tree)).collect();
    let entries = choose(tree, &edits, room.after(&related).unwrap_or(room));
    let entries = symbol::choose(tree, entries, &reached, room);
    Ok(symbol::write(tree, entries, &beyond, unsearched, unread, budget))
}

struct Comparison {
    /// Those to the program come first.
    edits: Vec<Edit>,
    /// The names of the definitions that are gone from their files.
    removed: BTreeSet<(Language, String)>,
    /// How many changed files are gone or were not read. A reviewer must not take the pack for the whole change.
    unread: usize,
}

fn compare(tree: &mut Tree, base: &str, request: &Request, progress: &Progress) -> Result<Comparison, Error> {
    let git = Git::new(&request.root)?;
    let mut changes = git.changes(base)?;
    let file_at = |tree: &Tree, path: &str| tree.sources.binary_search_by(|source| source.path.as_str().cmp(path)).ok();
    let unread = changes.iter().filter(|change| file_at(tree, &change.path).is_none()).count();
    // A file that is there but was not read is hidden, ignored or left out.
    let is_gone =
        |path: &str| request.root.join(path).symlink_metadata().is_err() && !is_passed_over(request, path.as_ref());
    changes.retain(|change| file_at(tree, &change.path).is_some() || is_gone(&change.path));

    let (mut edits, mut removed, mut done) = (Vec::new(), BTreeSet::new(), 0..);
    git.read_old(&changes, |change, bytes| {
        progress.report("comparing", done.next().unwrap_or_default(), Some(changes.len()));
        let Some(old) = Source::new(change.path.clone(), bytes).or_else(|| Source::new(change.path.clone(), b""))
        else {
            return;
        };
        let file = file_at(tree, &change.path);
        if file.is_some_and(|file| tree.sources[file].text == old.text) {
            return;
        }
        let mut gone = outline(&old).definitions;
        gone.retain(|it| {
            !it.is_test && !it.is_constructor && matches!(it.kind, Kind::Function | Kind::Type | Kind::Constant)
        });
        if let Some(file) = file {
            tree.parse(&[file], progress);
            edits.extend(edits::edits(tree, file, &edits::hunks(&old, &tree.sources[file])));
            let kept: BTreeSet<_> = tree.outlines[file].definitions.iter().map(|it| &it.name).collect();
            gone.retain(|it| !kept.contains(&it.name));
        }
        removed.extend(gone.into_iter().filter_map(|it| Some((old.language?.family(), it.name))));
    })?;
    edits.sort_by_key(|edit| {
        let role = tree.sources[edit.file].role;
        if role == Role::Code && edit.key.is_some_and(|key| tree.definition(key).is_test) { Role::Test } else { role }
    });
    Ok(Comparison { edits, removed, unread })
}

/// Every edit with a few lines around it, before any with its whole definition.
fn choose(tree: &Tree, edits: &[Edit], room: Budget) -> Vec<Entry> {
    let text = |blocks: &[Block]| blocks.iter().map(|block| block.text(tree)).collect::<String>();
    let unshown = |edit: &Edit| {
        let lines =
            edit.wide.first().zip(edit.wide.last()).map_or(0..0, |(first, last)| first.lines.start..last.lines.end);
        let node = edit.key.map(|key| Reached { key, depth: 0, via: None });
        Entry { node, place: Block::new(edit.file, lines), blocks: Vec::new(), is_whole: false }
    };
    let (mut entries, mut left): (Vec<_>, _) = (edits.iter().map(unshown).collect(), room);
    // A very large edit, such as a new file of data, waits so that it does not crowd out many small ones.
    for most in [room.share(4), room] {
        for (edit, entry) in edits.iter().zip(&mut entries).filter(|(_, entry)| entry.blocks.is_empty()) {
            let close = text(&edit.close);
            if let Some(after) = left.after(&close).filter(|_| most.fits(&close)) {
                (left, entry.blocks) = (after, edit.close.clone());
            }
        }
    }
    for (edit, entry) in edits.iter().zip(&mut entries) {
        if entry.blocks.is_empty() {
            let Some(first) = edit.close.first() else { continue };
            let line = Block { lines: first.lines.start..first.lines.start + 1, ..first.clone() };
            entry.blocks.extend(left.fits(&line.text(tree)).then(|| first.cut_to(left, 0, tree)).flatten());
            left = left.after(&text(&entry.blocks)).unwrap_or(left);
        } else if let Some(after) = left.with(&text(&entry.blocks)).after(&text(&edit.wide)) {
            (left, entry.blocks, entry.is_whole) = (after, edit.wide.clone(), true);
        }
    }
    entries
}
