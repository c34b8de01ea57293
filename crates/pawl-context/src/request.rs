//! What a caller asks for.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use pawl_text::escape;
use serde::Serialize;

use crate::limits::{DEPTH_DEFAULT, DEPTH_MAX, NODES_DEFAULT, QUESTION_BYTES_MAX};
use crate::{Error, Tokenizer};

/// What to pack, from where, and within which limits. Start from [`Request::new`] and set fields.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// The folder to search. Nothing outside it is packed.
    pub root: PathBuf,
    /// The question, the symbol or the change.
    pub query: Query,
    /// The most bytes of text. With neither this nor `tokens_max`, it is 32,000.
    pub bytes_max: Option<usize>,
    /// The most tokens of text. With both budgets, both hold.
    pub tokens_max: Option<usize>,
    /// What counts the tokens.
    pub tokenizer: Tokenizer,
    /// For a symbol or a diff: how many references away a node may be.
    pub depth: usize,
    /// For a symbol: the most definitions to show, its own included. For a diff: the most beside the edited ones.
    pub nodes_max: usize,
    /// The relations to follow. Empty means all that a symbol's language offers, or the callers and tests of a diff.
    pub filters: Vec<Filter>,
    /// Whether to read files and folders whose names start with a dot.
    pub hidden: bool,
    /// Absolute paths of files and folders that are never packed or named. They need not exist.
    pub leave_out: Vec<PathBuf>,
}

/// What a pack is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    /// Free text: a question or a bug report, with any code, paths and stack traces.
    Question(String),
    /// A definition: `name`, `Type.name`, `Type::name`, or one of those after `path#`.
    Symbol(String),
    /// The change since the working tree parted from this git branch, tag or commit. `HEAD` gives what is uncommitted.
    Diff(String),
}

impl Request {
    /// A request with the default limits.
    pub fn new(root: impl Into<PathBuf>, query: Query) -> Self {
        Self {
            root: root.into(),
            query,
            bytes_max: None,
            tokens_max: None,
            tokenizer: Tokenizer::default(),
            depth: DEPTH_DEFAULT,
            nodes_max: NODES_DEFAULT,
            filters: Vec::new(),
            hidden: false,
            leave_out: Vec::new(),
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let invalid = |message: String| Err(Error::Invalid(message));
        let (what, text) = match &self.query {
            Query::Question(text) => ("question", text),
            Query::Symbol(text) => ("symbol", text),
            Query::Diff(text) => ("base", text),
        };
        if text.trim_start_matches('\u{feff}').trim().is_empty() {
            return invalid(format!("the {what} is empty; say what to look for"));
        }
        if text.len() > QUESTION_BYTES_MAX {
            return invalid(format!("the {what} is over {QUESTION_BYTES_MAX} bytes; keep the part that matters"));
        }
        if self.bytes_max == Some(0) || self.tokens_max == Some(0) || self.nodes_max == 0 {
            return invalid("a limit of 0 bytes, tokens or nodes leaves room for nothing; give at least 1".into());
        }
        if self.depth > DEPTH_MAX {
            return invalid(format!("a depth of {} is too great; give at most {DEPTH_MAX}", self.depth));
        }
        if matches!(self.query, Query::Question(_)) && !self.filters.is_empty() {
            return invalid(
                "filters apply to a symbol or a diff, not to a question; drop them or name a symbol".into(),
            );
        }
        match self.leave_out.iter().find(|path| !path.is_absolute()) {
            Some(path) => invalid(format!("`{}` is to be left out, but is not an absolute path", path.display())),
            None => Ok(()),
        }
    }
}

/// A relation to follow from a symbol. Nodes at the same depth come in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Filter {
    /// The methods of a type
    Members,
    /// What it calls
    Callees,
    /// The constants and globals that it uses
    Constants,
    /// The types that it names (not JavaScript)
    Types,
    /// What calls or uses it, tests aside
    Callers,
    /// What extends, implements or overrides it (not Go)
    Implementations,
    /// The tests that call or use it
    Tests,
}

impl Filter {
    /// Every filter.
    pub fn all() -> &'static [Self] {
        clap::ValueEnum::value_variants()
    }

    pub(crate) fn list(filters: impl IntoIterator<Item = Self>) -> String {
        filters.into_iter().map(|filter| filter.to_string()).collect::<Vec<_>>().join(", ")
    }
}

/// The name on the command line and in a manifest.
impl fmt::Display for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let all = Self::all().iter().copied();
        all.clone().find(|filter| filter.to_string() == name).ok_or_else(|| {
            Error::Invalid(format!("unknown filter `{}`; choose from {}", escape(name), Self::list(all)))
        })
    }
}
