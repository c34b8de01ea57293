//! Packs a definition and those related to it.

mod files;
mod lookup;
mod search;

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

pub(crate) use lookup::find;
pub(crate) use search::{Found, Reached, Start, Via, search};

use crate::budget::Budget;
use crate::limits::{NODES_DEFAULT, SYMBOL_PARSE_BYTES};
use crate::pack::{Block, room_for_code};
use crate::progress::Progress;
use crate::tree::{Key, Tree};
use crate::{Error, Filter, LeftOut, Node, Pack, Request};

/// How much may be parsed in one search. Whoever asks for more nodes gets a wider search.
fn parse_bytes_max(nodes_max: usize) -> usize {
    (SYMBOL_PARSE_BYTES / NODES_DEFAULT).saturating_mul(nodes_max.max(NODES_DEFAULT))
}

/// `unsearched` are the files that may hold further roots.
pub(crate) fn pack(
    tree: &mut Tree,
    roots: &[Key],
    mut unsearched: BTreeSet<usize>,
    request: &Request,
    progress: &Progress,
) -> Result<Pack, Error> {
    let languages: Vec<_> = roots.iter().filter_map(|root| tree.sources[root.file].language).collect();
    for &filter in &request.filters {
        if let Some(first) = languages.first().filter(|_| !languages.iter().any(|language| language.offers(filter))) {
            first.check_offers(filter)?;
        }
    }
    let filters = if request.filters.is_empty() { Filter::all() } else { &request.filters };
    let start = Start { roots, removed: &BTreeSet::new(), filters, nodes_max: request.nodes_max };
    let Found { mut reached, unsearched: more } = search(tree, &start, request.depth, progress);
    unsearched.extend(more);
    let beyond = reached.split_off(reached.len().min(request.nodes_max));

    let budget = Budget::of(request);
    // Room for saying what was left out is set aside only when something is.
    let mut entries = choose(tree, Vec::new(), &reached, budget);
    if !beyond.is_empty() || !unsearched.is_empty() || entries.iter().any(|entry| !entry.is_whole) {
        entries = choose(tree, Vec::new(), &reached, room_for_code(budget));
    }
    Ok(write(tree, entries, &beyond, unsearched, 0, budget))
}

/// What is shown of a node. One that lies within an earlier node is whole with no blocks of its own.
pub(crate) struct Entry {
    /// `None` for edited lines outside any definition.
    pub(crate) node: Option<Reached>,
    /// All its lines.
    pub(crate) place: Block,
    pub(crate) blocks: Vec<Block>,
    pub(crate) is_whole: bool,
}

impl Entry {
    fn unshown(tree: &Tree, node: &Reached) -> Self {
        let place = Block::new(node.key.file, tree.definition(node.key).lines.clone());
        Self { node: Some(node.clone()), place, blocks: Vec::new(), is_whole: false }
    }

    pub(crate) fn text(&self, tree: &Tree) -> String {
        self.blocks.iter().map(|block| block.text(tree)).collect()
    }

    fn lines(&self) -> impl Iterator<Item = (usize, usize)> {
        self.blocks.iter().flat_map(|block| block.lines.clone().map(|line| (block.file, line)))
    }
}

/// Adds an entry for each node to those already chosen, which take their part of the room.
pub(crate) fn choose(tree: &Tree, mut entries: Vec<Entry>, reached: &[Reached], room: Budget) -> Vec<Entry> {
    let mut left = entries.iter().fold(room, |left, entry| left.after(&entry.text(tree)).unwrap_or(left));
    let mut shown: FxHashSet<_> = entries.iter().flat_map(Entry::lines).collect();
    let first = entries.len();
    entries.extend(reached.iter().map(|node| Entry::unshown(tree, node)));
    // A very large neighbour waits for the second round, so that it does not crowd out many small ones.
    for is_first_round in [true, false] {
        for (entry, node) in entries[first..].iter_mut().zip(reached) {
            if entry.is_whole || !entry.blocks.is_empty() {
                continue;
            }
            let is_root = node.depth == 0;
            let mut blocks = lines_not_shown(tree, node, &shown);
            let text: String = blocks.iter().map(|block| block.text(tree)).collect();
            if is_first_round && !is_root && !room.share(4).fits(&text) {
                continue;
            }
            if let Some(after) = left.after(&text) {
                (left, entry.is_whole) = (after, true);
            } else {
                let signature_line = tree.definition(node.key).signature_line;
                let cut = blocks.first().filter(|_| is_root).and_then(|block| {
                    let lines = signature_line.clamp(block.lines.start, block.lines.end - 1)..block.lines.end;
                    Block { lines, ..block.clone() }.cut_to(left, 0, tree)
                });
                left = cut.as_ref().and_then(|cut| left.after(&cut.text(tree))).unwrap_or(left);
                blocks = cut.into_iter().collect();
            }
            entry.blocks = blocks;
            shown.extend(entry.lines());
        }
    }
    entries
}

/// The runs of a node's lines that are not yet shown.
fn lines_not_shown(tree: &Tree, node: &Reached, shown: &FxHashSet<(usize, usize)>) -> Vec<Block> {
    let file = node.key.file;
    let lines: Vec<_> =
        tree.definition(node.key).lines.clone().filter(|&line| !shown.contains(&(file, line))).collect();
    let label = node.via.as_ref().map(|Via { filter, name }| format!("{} {name}", relation(*filter)));
    lines
        .chunk_by(|line, next| line + 1 == *next)
        .map(|run| tree.sources[file].trimmed(run[0]..run[0] + run.len()))
        .filter(|lines| !lines.is_empty())
        .map(|lines| Block { file, lines, label: label.clone() })
        .collect()
}

fn relation(filter: Filter) -> &'static str {
    match filter {
        Filter::Members => "member of",
        Filter::Callees => "callee of",
        Filter::Constants => "constant used by",
        Filter::Types => "type used by",
        Filter::Callers => "caller of",
        Filter::Implementations => "implementation of",
        Filter::Tests => "test of",
    }
}

/// Drops entries from the end until the text fits, since only the whole has an exact cost.
pub(crate) fn write(
    tree: &Tree,
    mut entries: Vec<Entry>,
    beyond: &[Reached],
    unsearched: BTreeSet<usize>,
    unread_changes: usize,
    budget: Budget,
) -> Pack {
    let beyond: Vec<_> = beyond.iter().map(|node| Entry::unshown(tree, node)).collect();
    let unsearched_files = tree.unparsed().iter().filter(|file| unsearched.contains(file)).count();
    loop {
        let place = |entry: &Entry| entry.place.place(tree, entry.node.as_ref().map(|node| node.key.index));
        let cut: Vec<_> = entries.iter().filter(|entry| !entry.is_whole).collect();
        let left_out = LeftOut {
            over_budget: cut.len(),
            over_node_limit: beyond.len(),
            unsearched_files,
            unread_changes,
            next: cut.into_iter().chain(&beyond).map(place).collect(),
        };
        let blocks: Vec<_> = entries.iter().flat_map(|entry| entry.blocks.clone()).collect();
        if let Some(pack) = Pack::write(tree, &blocks, left_out, budget) {
            return Pack { nodes: nodes(tree, &entries), ..pack };
        }
        let Some(last) = entries.iter().rposition(|entry| !entry.blocks.is_empty()) else { return Pack::default() };
        // Later nodes may have been shown as part of this one.
        for entry in &mut entries[last..] {
            (entry.blocks, entry.is_whole) = (Vec::new(), false);
        }
    }
}

/// A type that is edited in several places has several entries, and is one node.
fn nodes(tree: &Tree, entries: &[Entry]) -> Vec<Node> {
    let mut listed = FxHashSet::default();
    let node = |entry: &Entry| {
        let node = entry.node.as_ref().filter(|node| listed.insert(node.key))?;
        let whole = entry.is_whole && entry.place.lines == tree.definition(node.key).lines;
        Some(Node { id: tree.id(node.key), depth: node.depth, filter: node.via.as_ref().map(|via| via.filter), whole })
    };
    entries.iter().filter(|entry| entry.is_whole || !entry.blocks.is_empty()).filter_map(node).collect()
}
