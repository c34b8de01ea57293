//! Weighs each line of a question by how much it is likely to say about the code.

use std::sync::LazyLock;

use regex::Regex;

use crate::parse::identifiers;

/// The first line is the author's own summary.
const TITLE_WEIGHT: f64 = 3.0;
/// Headings come from a report's template.
const HEADING_WEIGHT: f64 = 0.1;
/// A block with more words than this is a log or a listing, and its words count for less the longer it is.
const BLOCK_WORDS: f64 = 60.0;

pub(super) struct Line {
    pub(super) text: String,
    pub(super) weight: f64,
    /// Whether it is in a fenced block.
    pub(super) is_code: bool,
    pub(super) is_title: bool,
    /// Whether it is the title or mostly plain words, and so not pasted code or output.
    pub(super) is_sentence: bool,
}

/// A line that gives nothing but a version, as the list at the end of a bug report does.
static VERSION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\W*[\w.-]+( [\w.-]+)?(:\s*|==|\s+|@)(v?\d+\.\d+\S*|None)\s*$").ok());

pub(super) fn weigh(text: &str) -> Vec<Line> {
    let text = without_comments(text.trim_start_matches('\u{feff}'));
    let (mut lines, mut block, mut is_code) = (Vec::new(), Vec::new(), false);
    for line in text.lines().map(str::trim) {
        let is_fence =
            (line.starts_with("```") || line.starts_with("~~~")) && !line.trim_start_matches('`').contains('`');
        if is_fence || (line.is_empty() && !is_code) {
            end_block(&mut block, &mut lines);
            is_code ^= is_fence;
        } else if !line.is_empty() {
            let is_first = lines.is_empty() && block.is_empty();
            let is_heading =
                line.starts_with("##") || (line.starts_with("**") && line.trim_end_matches(':').ends_with("**"));
            let weight = match () {
                () if is_first && !is_code => TITLE_WEIGHT,
                () if VERSION.as_ref().is_some_and(|version| version.is_match(line)) => continue,
                () if is_heading && !is_code => HEADING_WEIGHT,
                () => 1.0,
            };
            let (is_title, is_sentence) = (is_first && !is_code, !is_code && (is_first || is_sentence(line)));
            block.push(Line { text: line.to_owned(), weight, is_code, is_title, is_sentence });
            if is_first {
                end_block(&mut block, &mut lines);
            }
        }
    }
    end_block(&mut block, &mut lines);
    lines
}

fn is_sentence(line: &str) -> bool {
    let is_plain = |word: &&str| word.trim_end_matches([',', '.']).chars().all(char::is_alphabetic);
    let words = line.split_whitespace().count();
    words >= 4 && 5 * line.split_whitespace().filter(is_plain).count() >= 3 * words
}

fn end_block(block: &mut Vec<Line>, lines: &mut Vec<Line>) {
    let words: usize = block.iter().map(|line| identifiers(&line.text).count()).sum();
    let damping = (BLOCK_WORDS / words as f64).sqrt().min(1.0);
    lines.extend(block.drain(..).map(|line| Line { weight: line.weight * damping, ..line }));
}

/// Without HTML comments, which hold a template's instructions, unless there is nothing else.
fn without_comments(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, (_, after))) =
        rest.split_once("<!--").and_then(|(before, it)| Some((before, it.split_once("-->")?)))
    {
        kept += before;
        rest = after;
    }
    kept += rest;
    if kept.trim().is_empty() { text.to_owned() } else { kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_loses_its_template_and_its_versions() {
        let report = "\u{feff}\r\nIt hangs\r\n<!-- Say\r\nwhat -->\r\n### Steps\r\n```sh\r\nrun it\r\n```\r\nlib: 1.2.3\r\nb==0.4\r\n";
        let lines: Vec<_> = weigh(report).into_iter().map(|line| (line.text, line.weight, line.is_code)).collect();
        let expected = [("It hangs", 3.0, false), ("### Steps", 0.1, false), ("run it", 1.0, true)];
        assert_eq!(lines, expected.map(|(text, weight, is_code)| (text.to_owned(), weight, is_code)));
    }

    #[test]
    fn a_long_log_counts_for_less() {
        let lines = weigh(&format!("Title\n\nshort\n\n{}", "one two\n".repeat(120)));
        assert_eq!((lines[1].weight, lines[2].weight), (1.0, 0.5));
    }
}
