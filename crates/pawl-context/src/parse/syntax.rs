//! Runs the parser, within a bound on its work.

use std::cell::Cell;
use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, Point, Range, Tree};

use super::Language;
use super::declaration::without_export_macros;
use crate::limits::{
    COMMENT_RUN_BYTES_MAX, PARSER_CHUNK_BYTES, PARSER_READINGS_MAX, PARSER_REPORTS_PER_KIBIBYTE_MAX,
    PARSER_SMALL_FILE_BYTES,
};

/// `None` if the text takes too many steps, or too much looking ahead. Either can grow with the square of its length.
pub(super) fn parse(language: Language, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()?).ok()?;
    if language == Language::Python {
        parser.set_included_ranges(&around_long_comments(text)).ok()?;
    }
    let blanked = (language == Language::Cpp).then(|| without_export_macros(text));
    let text = blanked.as_deref().unwrap_or(text).as_bytes();

    let chunks_left = Cell::new(text.len().max(PARSER_SMALL_FILE_BYTES) / PARSER_CHUNK_BYTES * PARSER_READINGS_MAX);
    let mut read = |at: usize, _| {
        chunks_left.set(chunks_left.get().saturating_sub(1));
        let rest = text.get(at..).filter(|_| chunks_left.get() > 0).unwrap_or_default();
        &rest[..rest.len().min(PARSER_CHUNK_BYTES)]
    };
    let mut reports = 0..(text.len() / 1024 + 1) * PARSER_REPORTS_PER_KIBIBYTE_MAX;
    let mut go_on = |_: &ParseState| reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    let options = ParseOptions::new().progress_callback(&mut go_on);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| chunks_left.get() > 0)
}

/// At each comment, Python's grammar reads on to the next code. Without its middle, a long run is one comment.
fn around_long_comments(text: &str) -> Vec<Range> {
    // Each line that is not blank: where its text starts, and whether it is a comment.
    let (mut lines, mut offset) = (Vec::new(), 0);
    for (row, line) in text.split('\n').enumerate() {
        let written = line.trim_start_matches([' ', '\t']);
        let column = line.len() - written.len();
        // Within a string, a line like a comment may be the one that ends it.
        let is_comment = written.starts_with('#') && !written.contains("\"\"\"") && !written.contains("'''");
        lines.extend((!written.is_empty()).then_some((offset + column, Point { row, column }, is_comment)));
        offset += line.len() + 1;
    }
    let (mut ranges, mut start_byte, mut start_point) = (Vec::new(), 0, Point::default());
    for run in lines.chunk_by(|line, next| line.2 && next.2) {
        if let [(first, point, _), .., (last, last_point, _)] = *run
            && last - first > COMMENT_RUN_BYTES_MAX
        {
            let end_point = Point { column: point.column + 1, ..point };
            ranges.push(Range { start_byte, start_point, end_byte: first + 1, end_point });
            (start_byte, start_point) = (last, last_point);
        }
    }
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    let end_point = Point { row: text.matches('\n').count(), column: last_line.len() };
    ranges.push(Range { start_byte, start_point, end_byte: text.len(), end_point });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_of_comments_is_parsed_as_one() {
        let text = format!("def a():\n    x = 1\n{}    return x\n\ndef b(): pass\n", "    # é\n\n".repeat(20_000));
        let tree = parse(Language::Python, &text).unwrap();
        let root = tree.root_node();
        assert!(!root.has_error() && root.descendant_count() < 40);
        assert_eq!(root.child(1).unwrap().start_position().row, 40_004);
    }

    #[test]
    fn a_string_may_end_among_lines_like_comments() {
        let run = "# text\n".repeat(1_000);
        let tree = parse(Language::Python, &format!("a = '''\n{run}# '''\n{run}def b(): pass\n")).unwrap();
        assert!(!tree.root_node().has_error());
    }

    #[test]
    fn text_that_is_read_over_and_over_is_given_up() {
        assert!(parse(Language::Python, &format!("x = 1\n{}y = 2\n", "# '''\n".repeat(20_000))).is_none());
    }
}
