//! Cuts a file into the pieces that are ranked: definitions, parts of long ones, and the runs between them.

use std::ops::Range;

use crate::limits::{HEADING_BYTES, PART_BYTES_MAX, PART_LINES_MAX, PROSE_LINES_MAX, WHOLE_LINES_MAX};
use crate::parse::{Definition, Outline};
use crate::tree::{Role, Source, Tree};

#[derive(Debug, Clone)]
pub(super) struct Piece {
    pub(super) file: usize,
    pub(super) lines: Range<usize>,
    /// The run that it was cut from, which is `lines` unless that was too long.
    pub(super) whole: Range<usize>,
    pub(super) definition: Option<usize>,
    pub(super) is_imports: bool,
}

impl Piece {
    pub(super) fn definition<'a>(&self, tree: &'a Tree) -> Option<&'a Definition> {
        self.definition.map(|index| &tree.outlines[self.file].definitions[index])
    }

    /// The type that it is a member of, or that a function around it is.
    pub(super) fn owner<'a>(&self, tree: &'a Tree) -> Option<&'a str> {
        let outline = &tree.outlines[self.file];
        outline.ancestry(self.definition).find_map(|index| outline.definitions[index].owner.as_deref())
    }

    /// Whether it is part of the program, and not of its tests or documents.
    pub(super) fn is_code(&self, tree: &Tree) -> bool {
        tree.sources[self.file].role == Role::Code && self.definition(tree).is_none_or(|it| !it.is_test)
    }

    pub(super) fn cost_bytes(&self, tree: &Tree) -> f64 {
        (tree.sources[self.file].lines(self.lines.clone()).len() + HEADING_BYTES) as f64
    }
}

/// In the order of the file, with no overlap. Only blank lines are in no piece.
pub(super) fn cut(tree: &Tree, file: usize) -> Vec<Piece> {
    let (source, outline) = (&tree.sources[file], &tree.outlines[file]);
    let mut keys: Vec<_> = (0..source.line_count())
        .map(|line| (outline.holder(line).map(|index| outline.shown_with(index)), false))
        .collect();
    let mut previous_end = None;
    for lines in &outline.imports.lines {
        let is_near = |&end: &usize| end <= lines.start && lines.start - end <= 3;
        for key in &mut keys[previous_end.filter(is_near).unwrap_or(lines.start)..lines.end] {
            key.1 = key.0.is_none();
        }
        previous_end = Some(lines.end);
    }

    let (mut pieces, mut start) = (Vec::new(), 0);
    for run in keys.chunk_by(|key, next| key == next) {
        let ((definition, is_imports), whole) = (run[0], source.trimmed(start..start + run.len()));
        start += run.len();
        let lines_max = if definition.is_some() || is_imports { WHOLE_LINES_MAX } else { PART_LINES_MAX };
        let parts = around_prose(source, outline, whole.clone()).into_iter().flat_map(|lines| {
            let is_short = lines.len() <= lines_max && source.lines(lines.clone()).len() <= PART_BYTES_MAX;
            if is_short { vec![lines] } else { parts(source, outline, lines) }
        });
        let parts = parts.filter(|lines| !lines.is_empty());
        pieces.extend(parts.map(|lines| {
            let whole = if definition.is_some() { whole.clone() } else { lines.clone() };
            Piece { file, lines, whole, definition, is_imports }
        }));
    }
    pieces
}

/// Cuts before and after each long comment or docstring, so that the code can be shown without it.
fn around_prose(source: &Source, outline: &Outline, lines: Range<usize>) -> Vec<Range<usize>> {
    let (mut cuts, mut start) = (vec![lines.start], lines.start);
    for run in outline.is_prose.get(lines.clone()).unwrap_or_default().chunk_by(|a, b| a == b) {
        if run[0] && run.len() > PROSE_LINES_MAX {
            cuts.extend([start, start + run.len()]);
        }
        start += run.len();
    }
    cuts.push(lines.end);
    cuts.windows(2).map(|cut| source.trimmed(cut[0]..cut[1])).collect()
}

fn parts(source: &Source, outline: &Outline, mut rest: Range<usize>) -> Vec<Range<usize>> {
    let is_prose = |line: usize| outline.is_prose.get(line) == Some(&true);
    // The best line to start a part with: where a long comment ends, else the least indented after a blank line.
    let seam = |&line: &usize| {
        let text = source.line(line);
        let ends_prose = !is_prose(line) && (1..=8).all(|back| line >= back && is_prose(line - back));
        let continues = source.is_blank(line) || text.trim_start().starts_with([')', ']', '}']);
        (!ends_prose, continues, text.len() - text.trim_start().len(), !source.is_blank(line - 1), usize::MAX - line)
    };
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let fits = |end: &usize| source.lines(rest.start..*end).len() <= PART_BYTES_MAX;
        let last = (rest.start + 1..=rest.end).take(PART_LINES_MAX).take_while(fits).last().unwrap_or(rest.start + 1);
        let first = rest.start + (last - rest.start).div_ceil(3);
        let end = if last == rest.end { last } else { (first..=last).min_by_key(seam).unwrap_or(last) };
        parts.push(source.trimmed(rest.start..end));
        rest.start = end;
    }
    parts
}

/// The positions of the pieces that overlap these lines.
pub(super) fn pieces_over(pieces: &[Piece], file: usize, lines: &Range<usize>) -> Range<usize> {
    let first = pieces.partition_point(|piece| (piece.file, piece.lines.end) <= (file, lines.start));
    first..pieces.partition_point(|piece| (piece.file, piece.lines.start) < (file, lines.end))
}

/// The piece that holds a line. A blank line goes with the piece below it.
pub(super) fn piece_at(pieces: &[Piece], file: usize, line: usize) -> Option<usize> {
    let at = pieces.partition_point(|piece| (piece.file, piece.lines.end) <= (file, line));
    pieces.get(at).filter(|piece| piece.file == file).map(|_| at)
}
