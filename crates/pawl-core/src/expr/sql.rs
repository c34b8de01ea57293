//! `sql_only_reads`. The grammar is PostgreSQL's. Text that SQLite or MySQL would cut into other tokens is refused, so
//! that neither can find a second statement where this parser sees a string or a comment.

use std::collections::HashSet;
use std::sync::LazyLock;

use squawk_parser::{EntryPoint, LexedStr, StrStep, SyntaxKind as Kind};

use super::{cost, stack};
use crate::limits::SQL_BYTES_MAX;

/// The parser recurses, at most a few times for each byte.
const STACK_PER_BYTE: usize = 16 << 10;
/// Its time grows with the square of an operator's length.
const OPERATOR_BYTES_MAX: usize = 128;
const STEPS_PER_BYTE: u64 = 16;

const QUERIES: [Kind; 5] = [Kind::SELECT, Kind::COMPOUND_SELECT, Kind::PAREN_SELECT, Kind::VALUES, Kind::TABLE];
const EXPLAIN_PARTS: [Kind; 3] = [Kind::EXPLAIN_ANALYZE, Kind::EXPLAIN_VERBOSE, Kind::EXPLAIN_OPTION_LIST];
/// Wherever one of these stands, the text changes something, takes locks, or means something else in another dialect.
#[rustfmt::skip]
const REFUSED: [Kind; 16] = [
    Kind::INSERT, Kind::UPDATE, Kind::DELETE, Kind::MERGE, Kind::SELECT_INTO, Kind::INTO_CLAUSE, Kind::INTO_KW,
    Kind::LOCKING_CLAUSE, Kind::OPERATOR_CALL, Kind::ERROR, Kind::BACKTICK, Kind::POUND, Kind::DOLLAR, Kind::COLON_EQ,
    Kind::DOLLAR_QUOTED_STRING, Kind::UNICODE_ESC_STRING,
];
/// Built-in functions that change nothing, and the types that take arguments.
static PURE: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("sql_functions.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
});

pub(super) fn only_reads(text: &str) -> Result<bool, String> {
    let mut operators = text.split(|c| !"+-*/<>=~!@#%^&|`?".contains(c));
    if text.len() > SQL_BYTES_MAX || operators.any(|run| run.len() > OPERATOR_BYTES_MAX) || is_ambiguous(text) {
        return Ok(false);
    }
    cost::spend(text.len() as u64 * STEPS_PER_BYTE)?;
    // The parser asserts that it makes progress.
    let parse = || Ok(std::panic::catch_unwind(|| is_one_query(text)).unwrap_or(false));
    stack::with(text.len() * STACK_PER_BYTE, parse).map_err(|error| error.0)
}

/// Dialects differ on whether a backslash escapes a quote, and on whether a lone CR ends a comment.
fn is_ambiguous(text: &str) -> bool {
    ["\\'", "\\\"", "\0"].iter().any(|part| text.contains(part))
        || text.replace("\r\n", "").contains('\r')
        || text.match_indices('(').any(|(at, _)| ends_in_variable(&text[..at]) && hides_more(&text[at + 1..]))
}

/// SQLite takes `@name(…)` for one variable, up to a space or a `)`, whatever quotes are in it.
fn ends_in_variable(text: &str) -> bool {
    let name = text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii());
    name.len() < text.len() && name.ends_with(['@', ':', '$'])
}

fn hides_more(inside: &str) -> bool {
    inside.chars().find(|c| !c.is_ascii_alphanumeric() && !",_".contains(*c)).is_some_and(|c| c != ')' && c != ' ')
}

fn is_one_query(text: &str) -> bool {
    let lexed = LexedStr::new(text);
    if lexed.errors().next().is_some() {
        return false;
    }
    let (mut walk, mut is_sound) = (Walk::default(), true);
    let is_whole = lexed.intersperse_trivia(&EntryPoint::SourceFile.parse(&lexed.to_input()), &mut |step| {
        is_sound &= match step {
            StrStep::Enter { kind } => walk.enter(kind),
            StrStep::Token { kind, text } => walk.token(kind, text),
            StrStep::Exit => walk.open.pop().is_some(),
            StrStep::Error { .. } => false,
        };
    });
    is_whole && is_sound && walk.statements == 1
}

/// Each method says whether the text can still be a read.
#[derive(Default)]
struct Walk {
    /// The nodes around this place, the outermost first.
    open: Vec<Kind>,
    statements: usize,
    /// The tokens so far, in lower case, without comments and space.
    words: Vec<String>,
    /// SQLite takes all from a `[` to the next `]` for a name.
    is_in_bracket: bool,
}

impl Walk {
    fn enter(&mut self, kind: Kind) -> bool {
        let parent = self.open.last().copied();
        self.open.push(kind);
        match parent {
            Some(Kind::SOURCE_FILE) => {
                self.statements += 1;
                QUERIES.contains(&kind) || kind == Kind::EXPLAIN || kind == Kind::SHOW
            }
            Some(Kind::EXPLAIN) => QUERIES.contains(&kind) || EXPLAIN_PARTS.contains(&kind),
            _ if kind == Kind::ARG_LIST => self.names_pure_function(),
            _ => !REFUSED.contains(&kind),
        }
    }

    /// Whether the words that end here do. Another schema's function may have any name.
    fn names_pure_function(&self) -> bool {
        let mut back = self.words.iter().rev().map(String::as_str);
        back.next().is_some_and(|name| PURE.contains(name))
            && (back.next() != Some(".") || back.next() == Some("pg_catalog"))
    }

    fn token(&mut self, kind: Kind, text: &str) -> bool {
        let hides_bracket = self.is_in_bracket && kind != Kind::R_BRACK && text.contains(']');
        self.is_in_bracket = kind == Kind::L_BRACK || (self.is_in_bracket && kind != Kind::R_BRACK);
        match kind {
            Kind::WHITESPACE => return true,
            Kind::COMMENT => return !hides_bracket && is_plain_comment(text),
            _ => {}
        }
        let word = text.to_ascii_lowercase();
        let calls = match self.words.last().map(String::as_str) {
            Some("]") => kind == Kind::L_PAREN,
            // PostgreSQL reads `x.f` as `f(x)`.
            Some(".") if self.open.contains(&Kind::FIELD_EXPR) => match &self.words[..] {
                [.., value, _] if value == ")" => word != "*" && !PURE.contains(word.as_str()),
                _ => may_be_changing_function(word.trim_matches('"')),
            },
            _ => false,
        };
        self.words.push(word);
        !(hides_bracket || calls || REFUSED.contains(&kind))
    }
}

/// MySQL runs what is in `/*! … */`, and reads `--1` as arithmetic. Only PostgreSQL nests comments.
fn is_plain_comment(text: &str) -> bool {
    match text.strip_prefix("/*") {
        Some(inner) => !inner.contains("/*") && !["!", "M!", "+"].iter().any(|mark| inner.starts_with(mark)),
        None => text.chars().nth(2).is_none_or(|third| third.is_ascii_whitespace()),
    }
}

/// PostgreSQL's own functions of one argument that change something, or run a query that is given as text.
fn may_be_changing_function(name: &str) -> bool {
    ["pg_", "lo_", "dblink", "brin_", "gin_", "binary_upgrade_", "u&"].iter().any(|start| name.starts_with(start))
        || ["nextval", "setseed", "ts_stat"].contains(&name)
}
