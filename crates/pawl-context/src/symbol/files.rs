//! Picks the files to parse for a symbol, by the names that they write.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::parallel;
use crate::parse::{Language, identifiers};
use crate::progress::Progress;
use crate::tree::{Role, Source, Tree};

/// A file that never writes a name neither defines it nor refers to it, so it need not be parsed.
#[derive(Default)]
pub(super) struct Wanted {
    /// Names whose definitions are needed.
    pub(super) defined: FxHashSet<String>,
    /// Names whose uses are needed.
    pub(super) used: FxHashSet<String>,
    /// A file that also writes one of these, the names' types and modules, more likely means the same definition.
    pub(super) hints: FxHashSet<String>,
    /// Among equals, files nearer to this folder come first.
    pub(super) folder: String,
    /// The languages that can refer to the names. Empty for all.
    pub(super) families: FxHashSet<Language>,
}

/// Why a file is wanted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Definition,
    Use,
    Test,
}

impl Wanted {
    pub(super) fn definitions_of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { defined: names.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// The files that are wanted and not yet parsed, best first. Definitions, uses and tests take turns, byte for
    /// byte, so that a limit leaves some of each.
    pub(super) fn files(&self, tree: &Tree, progress: &Progress) -> Vec<usize> {
        let mut files = tree.unparsed();
        let is_related = |language: Language| self.families.is_empty() || self.families.contains(&language.family());
        files.retain(|&file| tree.sources[file].language.is_some_and(is_related));
        let needs = parallel::map("searching", progress, &files, |(), &file| self.need(&tree.sources[file]));
        let mut wanted: Vec<_> = needs.into_iter().zip(files).filter_map(|(need, file)| Some((need?, file))).collect();
        wanted.sort_by_cached_key(|&((need, is_hinted), file)| {
            let source = &tree.sources[file];
            let nearness = source.folder().split('/').zip(self.folder.split('/')).take_while(|(a, b)| a == b).count();
            (need, source.role != Role::Code, !is_hinted, Reverse(nearness), source.text.len())
        });
        let mut turns = Vec::new();
        for alike in wanted.chunk_by(|((need, _), _), ((next, _), _)| need == next) {
            let mut bytes_before = 0;
            for &(_, file) in alike {
                turns.push((bytes_before, file));
                bytes_before += tree.sources[file].text.len();
            }
        }
        turns.sort_unstable();
        turns.into_iter().map(|(_, file)| file).collect()
    }

    /// With whether the file has a hint.
    fn need(&self, source: &Source) -> Option<(Need, bool)> {
        let language = source.language?;
        let (mut defines, mut uses, mut is_hinted) = (false, false, self.hints.contains(source.module()));
        for line in source.text.lines() {
            for word in identifiers(line) {
                uses = uses || self.used.contains(word);
                is_hinted = is_hinted || self.hints.contains(word);
                defines = defines || (self.defined.contains(word) && language.may_define(line, word));
            }
        }
        let is_test = source.role == Role::Test;
        match () {
            () if uses && is_test => Some((Need::Test, is_hinted)),
            () if defines => Some((Need::Definition, is_hinted)),
            () => uses.then_some((Need::Use, is_hinted)),
        }
    }
}

/// Parses the first of the files, until `bytes_max` are spent. Returns the rest.
pub(super) fn parse_first<'a>(
    tree: &mut Tree,
    files: &'a [usize],
    bytes_max: usize,
    progress: &Progress,
) -> &'a [usize] {
    let mut bytes = 0;
    let is_over = |&file: &usize| {
        let before = bytes;
        bytes += tree.sources[file].text.len();
        before >= bytes_max
    };
    let (first, rest) = files.split_at(files.iter().position(is_over).unwrap_or(files.len()));
    tree.parse(first, progress);
    rest
}
