//! Finds the lines that a change touched, and the definitions that hold them.

use std::ops::Range;

use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::limits::{EDIT_CONTEXT_LINES, EDIT_LABEL_PLACES_MAX};
use crate::pack::Block;
use crate::parse::Kind;
use crate::tree::{Key, Source, Tree};

/// The lines of `new` that are not in `old`. Where lines were only removed, the range is empty.
pub(super) fn hunks(old: &Source, new: &Source) -> Vec<Range<usize>> {
    let (old, new): (Vec<_>, Vec<_>) = (old.text.lines().collect(), new.text.lines().collect());
    let operations = capture_diff_slices(Algorithm::Myers, &old, &new);
    let is_blank = |lines: &[&str]| lines.iter().all(|line| line.trim().is_empty());
    let edits = operations.iter().filter(|it| it.tag() != DiffTag::Equal);
    edits
        .filter(|it| !(is_blank(&old[it.old_range()]) && is_blank(&new[it.new_range()])))
        .map(|it| it.new_range())
        .collect()
}

/// The edits within one definition, or between two.
pub(super) struct Edit {
    pub(super) file: usize,
    /// The definition whose users the edit concerns.
    pub(super) key: Option<Key>,
    /// The edited lines, with a few around them.
    pub(super) close: Vec<Block>,
    /// The function or constant around them, or else the same.
    pub(super) wide: Vec<Block>,
}

/// In the order of the file, with no overlap.
pub(super) fn edits(tree: &Tree, file: usize, hunks: &[Range<usize>]) -> Vec<Edit> {
    let (source, outline) = (&tree.sources[file], &tree.outlines[file]);
    // The outermost function or constant that holds a line, or else the innermost type.
    let holder = |line: usize| {
        let is_whole = |&index: &usize| matches!(outline.definitions[index].kind, Kind::Function | Kind::Constant);
        outline.ancestry(outline.holder(line)).filter(is_whole).last().or(outline.holder(line))
    };
    let (mut marks, mut removals) = (vec![Mark::None; source.line_count()], FxHashSet::default());
    for hunk in hunks {
        if !source.trimmed(hunk.clone()).is_empty() {
            marks[source.trimmed(hunk.clone())].fill(Mark::Edited);
        } else if let Some(line) = (0..hunk.start).rev().chain(hunk.end..marks.len()).find(|&it| !source.is_blank(it)) {
            removals.insert(line);
        }
    }
    for line in removals {
        marks[line] = marks[line].max(Mark::BesideRemoval);
    }

    let (mut edits, mut start) = (Vec::new(), 0);
    for run in (0..source.line_count()).map(holder).collect::<Vec<_>>().chunk_by(|a, b| a == b) {
        let lines = source.trimmed(start..start + run.len());
        start += run.len();
        let mut close: Vec<Range<usize>> = Vec::new();
        for line in lines.clone().filter(|&line| marks[line] != Mark::None) {
            let near =
                line.saturating_sub(EDIT_CONTEXT_LINES).max(lines.start)..lines.end.min(line + 1 + EDIT_CONTEXT_LINES);
            match close.last_mut().filter(|last| last.end >= near.start) {
                Some(last) => last.end = near.end,
                None => close.push(near),
            }
        }
        if close.is_empty() {
            continue;
        }
        let block = |lines: Range<usize>| Block { file, label: Some(label(&marks, lines.clone())), lines };
        let kind = run[0].map(|index| outline.definitions[index].kind);
        let close: Vec<_> = close.into_iter().map(|lines| block(source.trimmed(lines))).collect();
        let wide =
            if matches!(kind, Some(Kind::Function | Kind::Constant)) { vec![block(lines)] } else { close.clone() };
        let key = run[0].filter(|_| !matches!(kind, Some(Kind::Impl | Kind::Module))).map(|index| Key { file, index });
        edits.push(Edit { file, key, close, wide });
    }
    edits
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    None,
    BesideRemoval,
    Edited,
}

/// `edited 12-14, 20; removal at 31`
fn label(marks: &[Mark], lines: Range<usize>) -> String {
    let places = |(mark, verb): (Mark, &str)| {
        let numbers: Vec<_> = lines.clone().filter(|&line| marks[line] == mark).map(|line| line + 1).collect();
        let runs = numbers.chunk_by(|number, next| number + 1 == *next);
        let mut places: Vec<_> = runs
            .map(|run| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() })
            .collect();
        if places.len() > EDIT_LABEL_PLACES_MAX {
            places.splice(EDIT_LABEL_PLACES_MAX.., ["…".to_owned()]);
        }
        (!places.is_empty()).then(|| format!("{verb} {}", places.join(", ")))
    };
    let parts = [(Mark::Edited, "edited"), (Mark::BesideRemoval, "removal at")];
    parts.into_iter().filter_map(places).collect::<Vec<_>>().join("; ")
}
