//! Turns a source file into its definitions and the names that they refer to.

mod declaration;
mod definition;
mod language;
mod reader;
mod syntax;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits::WHOLE_LINES_MAX;

pub(crate) use language::{Language, PARSED_LANGUAGES};
pub(crate) use reader::outline;

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// Each is followed at once by those nested in it.
    pub(crate) definitions: Vec<Definition>,
    pub(crate) references: Vec<Reference>,
    pub(crate) imports: Imports,
    /// For each line, whether it is all comment or docstring.
    pub(crate) is_prose: Vec<bool>,
    /// For each line, the innermost definition that holds it.
    pub(crate) holders: Vec<Option<usize>>,
}

impl Outline {
    pub(crate) fn holder(&self, line: usize) -> Option<usize> {
        self.holders.get(line).copied().flatten()
    }

    /// The outermost short function or constant around a definition, or else the definition itself.
    pub(crate) fn shown_with(&self, index: usize) -> usize {
        let is_short = |&index: &usize| {
            let definition = &self.definitions[index];
            matches!(definition.kind, Kind::Function | Kind::Constant) && definition.lines.len() <= WHOLE_LINES_MAX
        };
        self.ancestry(Some(index)).filter(is_short).last().unwrap_or(index)
    }

    /// A definition, then those around it, from the inside out.
    pub(crate) fn ancestry(&self, index: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(index, |&index| self.definitions[index].parent)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Imports {
    /// The lines of each import outside a definition.
    pub(crate) lines: Vec<Range<usize>>,
    /// Every name and module that an import mentions.
    pub(crate) words: FxHashSet<String>,
    /// From the local name to the original.
    pub(crate) aliases: FxHashMap<String, String>,
    pub(crate) has_wildcard: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Function,
    Type,
    Constant,
    /// A Rust `impl` block. It has its type's name.
    Impl,
    Module,
    /// Code outside any definition that calls something.
    Statement,
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) name: String,
    /// `Type.name`, with `~2` and so on where a file repeats it.
    pub(crate) id: String,
    pub(crate) kind: Kind,
    /// The type that it is a member of.
    pub(crate) owner: Option<String>,
    pub(crate) parent: Option<usize>,
    /// With the comments, attributes and decorators above it.
    pub(crate) lines: Range<usize>,
    pub(crate) signature: String,
    pub(crate) signature_line: usize,
    pub(crate) is_test: bool,
    /// Whether a call to its type runs it.
    pub(crate) is_constructor: bool,
}

#[derive(Debug)]
pub(crate) struct Reference {
    /// Where in the text the name is.
    pub(crate) name: Range<usize>,
    pub(crate) qualifier: Qualifier,
    pub(crate) usage: Usage,
    pub(crate) line: usize,
    /// The innermost definition that makes it.
    pub(crate) from: Option<usize>,
}

/// What stands before the name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Qualifier {
    None,
    /// `self.`, `this.`, `this->`, `Self::` or a Go receiver.
    Own,
    /// `super.`, `super().` or C#'s `base.`
    Super,
    /// `value.` or `value->`, with where that word is. It is empty after a longer expression.
    Dot(Range<usize>),
    /// `path::`
    Path(Range<usize>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Call,
    /// As the class, interface or trait that is extended or implemented.
    Base,
    Mention,
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The runs of letters, digits and underscores in `text`.
pub(crate) fn identifiers(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}
