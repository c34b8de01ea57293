//! A pack, and how its text is written.

use std::ops::Range;

use pawl_text::{escape, escape_controls};
use serde::Serialize;

use crate::budget::Budget;
use crate::limits::LEFT_OUT_PLACES_MAX;
use crate::tree::Tree;
use crate::{Filter, Skipped};

/// The code that matters, within the budget.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pack {
    /// What to read. This is what the budget limits. Control and direction characters are shown as escapes.
    pub text: String,
    /// The lines that the text shows, in its order.
    pub spans: Vec<Span>,
    /// The tokens in the text, if the request limits them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<usize>,
    /// For a symbol or a diff: the definitions shown, nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Node>,
    /// What matched but is not shown.
    pub left_out: LeftOut,
    /// What was not searched.
    pub skipped: Skipped,
}

/// Lines of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// Relative to the root, with `/`.
    pub path: String,
    /// The first line, counted from 1.
    pub start: usize,
    /// The last line.
    pub end: usize,
}

/// A definition in the pack of a symbol or a diff.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Node {
    /// `path#Type.name`. It can be given as a symbol.
    pub id: String,
    /// How many references away from the symbol it is.
    pub depth: usize,
    /// The relation that led to it. `None` for the symbol itself, or an edited definition.
    pub filter: Option<Filter>,
    /// False if only a part of it is shown.
    pub whole: bool,
}

/// What matched but is not shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// How many places did not fit in the budget.
    pub over_budget: usize,
    /// How many definitions were found beyond the node limit. The search goes no deeper after that.
    pub over_node_limit: usize,
    /// How many files write a related name, but were over the limit on parsing. A higher node limit raises that too.
    #[serde(skip_serializing_if = "is_zero")]
    pub unsearched_files: usize,
    /// How many files of a diff are deleted, or are not read because they are binary, hidden, huge or left out.
    #[serde(skip_serializing_if = "is_zero")]
    pub unread_changes: usize,
    /// The first few places, best first.
    pub next: Vec<Place>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Lines that were left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// Where they are.
    #[serde(flatten)]
    pub span: Span,
    /// The definition that they belong to.
    pub name: Option<String>,
}

/// Lines to show under one heading.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub(crate) file: usize,
    pub(crate) lines: Range<usize>,
    /// Why they are shown.
    pub(crate) label: Option<String>,
}

impl Block {
    pub(crate) fn new(file: usize, lines: Range<usize>) -> Self {
        Self { file, lines, label: None }
    }

    fn span(&self, tree: &Tree) -> Span {
        Span { path: tree.sources[self.file].path.clone(), start: self.lines.start + 1, end: self.lines.end }
    }

    pub(crate) fn place(&self, tree: &Tree, definition: Option<usize>) -> Place {
        let name = definition.map(|index| tree.outlines[self.file].definitions[index].id.clone());
        Place { span: self.span(tree), name }
    }

    /// Its place, the signatures around it, and whether it stops inside a function.
    pub(crate) fn heading(&self, tree: &Tree) -> String {
        let (outline, Span { path, start, end }) = (&tree.outlines[self.file], self.span(tree));
        let mut heading = format!("== {path}:{start}-{end}");
        if let Some(label) = &self.label {
            heading += &format!(" ({label})");
        }
        let around = |line| outline.ancestry(outline.holder(line)).map(|index| &outline.definitions[index]);
        let mut signatures: Vec<_> = around(self.lines.start)
            .filter(|definition| definition.signature_line < self.lines.start)
            .map(|definition| definition.signature.as_str())
            .collect();
        signatures.reverse();
        if !signatures.is_empty() {
            heading += &format!(" in {}", signatures.join(" > "));
        }
        let last = tree.sources[self.file].trimmed(self.lines.clone()).end.saturating_sub(1);
        if let Some(cut) = around(last).next().filter(|definition| definition.lines.end > self.lines.end) {
            heading += &format!(" [{} goes on to {}]", cut.name, cut.lines.end);
        }
        escape(&heading) + "\n"
    }

    pub(crate) fn body(&self, tree: &Tree) -> String {
        let mut body = String::new();
        for line in tree.sources[self.file].lines(self.lines.clone()).split_terminator('\n') {
            body += &line.split('\t').map(escape_controls).collect::<Vec<_>>().join("\t");
            body.push('\n');
        }
        body
    }

    pub(crate) fn text(&self, tree: &Tree) -> String {
        self.heading(tree) + &self.body(tree)
    }

    /// The most of it that fits, keeping the line `focus` in the middle where it can.
    pub(crate) fn cut_to(&self, budget: Budget, focus: usize, tree: &Tree) -> Option<Self> {
        let of_length = |length: usize| {
            let start = focus.saturating_sub(length / 2).clamp(self.lines.start, self.lines.end - length);
            Self { lines: start..start + length, ..self.clone() }
        };
        let lengths: Vec<_> = (1..=self.lines.len()).collect();
        let length = lengths.partition_point(|&length| budget.fits(&of_length(length).text(tree)));
        (length > 0).then(|| of_length(length))
    }
}

impl LeftOut {
    /// The last line of a pack, naming `places` of them.
    fn line(&self, places: usize) -> String {
        let counts = [
            (self.over_budget, "over the budget"),
            (self.over_node_limit, "over the node limit"),
            (self.unsearched_files, "files not searched"),
            (self.unread_changes, "changed files deleted or skipped"),
        ];
        let causes: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("{count} {why}")).collect();
        if causes.is_empty() {
            return String::new();
        }
        let mut line = format!("== left out: {}", causes.join(", "));
        for (position, Place { span, name }) in self.next.iter().take(places).enumerate() {
            line +=
                &format!("{} {}:{}-{}", if position == 0 { "; next:" } else { "," }, span.path, span.start, span.end);
            line.extend(name.iter().map(|name| format!(" {name}")));
        }
        escape(&line) + "\n"
    }
}

/// The part of a budget that code may take, so that the pack can still say what it left out.
pub(crate) fn room_for_code(budget: Budget) -> Budget {
    let counts = LeftOut { over_budget: 9_999, ..LeftOut::default() }.line(0);
    // A budget that the line would swallow is better spent on code.
    let after_counts = budget.after(&counts).filter(|_| budget.share(3).fits(&counts));
    after_counts.map_or(budget, |left| left.less(budget.share(100)))
}

impl Pack {
    /// `None` if the blocks are over the budget: costs were added up piece by piece, and only the whole is exact.
    pub(crate) fn write(tree: &Tree, blocks: &[Block], mut left_out: LeftOut, budget: Budget) -> Option<Self> {
        left_out.next.truncate(LEFT_OUT_PLACES_MAX);
        let code: String = blocks.iter().map(|block| block.text(tree)).collect();
        let left = budget.after(&code)?;
        let lines = (0..=left_out.next.len()).rev().map(|places| left_out.line(places));
        let text = lines.filter(|line| left.fits(line)).map(|line| code.clone() + &line).find(|text| budget.fits(text));
        let text = text.unwrap_or(code);
        let spans = blocks.iter().map(|block| block.span(tree)).collect();
        Some(Self { tokens: budget.tokens_in(&text), text, spans, left_out, ..Self::default() })
    }
}
