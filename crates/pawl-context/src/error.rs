//! Why there is no pack.

use std::io;
use std::path::PathBuf;

use pawl_text::escape;

use crate::Filter;
use crate::parse::PARSED_LANGUAGES;

/// Why there is no pack. Each displays as one line that is safe for a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong whatever the files hold.
    #[error("{}", escape(.0))]
    Invalid(String),
    /// The root cannot be listed.
    #[error("cannot search `{}`: {cause}; name a folder that you can read", escape(&.root.to_string_lossy()))]
    Root {
        /// As it was given.
        root: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// No definition has this name.
    #[error("no definition is named `{}`; {}", escape(.symbol), hint(.nearest))]
    UnknownSymbol {
        /// As it was given.
        symbol: String,
        /// The ids of definitions with similar names.
        nearest: Vec<String>,
    },
    /// Git cannot say what has changed.
    #[error("{}", escape(.0))]
    Git(String),
    /// The symbol's language has no such relation.
    #[error("{language} does not offer the facet `{filter}`; choose from {}", Filter::list(.offered.iter().copied()))]
    FacetNotOffered {
        /// The language's name.
        language: &'static str,
        /// What was asked for.
        filter: Filter,
        /// What may be asked for.
        offered: Vec<Filter>,
    },
}

fn hint(nearest: &[String]) -> String {
    if nearest.is_empty() {
        return format!("a symbol must be in {PARSED_LANGUAGES}, so ask a question for other text");
    }
    format!("did you mean `{}`?", escape(&nearest.join("`, `")))
}
