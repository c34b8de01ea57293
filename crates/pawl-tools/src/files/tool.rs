//! The six file tools: how each is described, and how the gate treats it.

use pawl_core::{Definition, Expr, Json, Template, Tier, ToolPolicy};

use super::root::LastLink;
use crate::definition::annotated;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tool {
    Read,
    List,
    Create,
    Write,
    Move,
    Delete,
}

const PATH: (&str, &str) = ("path", "Relative to the root folder, such as notes/a.txt.");
const CONTENT: (&str, &str) = ("content", "The whole text of the file.");

impl Tool {
    pub(super) const ALL: [Self; 6] = [Self::Read, Self::List, Self::Create, Self::Write, Self::Move, Self::Delete];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Read => "files_read",
            Self::List => "files_list",
            Self::Create => "files_create",
            Self::Write => "files_write",
            Self::Move => "files_move",
            Self::Delete => "files_delete",
        }
    }

    pub(super) fn is_read(self) -> bool {
        matches!(self, Self::Read | Self::List)
    }

    pub(super) fn last_link(self) -> LastLink {
        match self {
            Self::Read | Self::List | Self::Write => LastLink::Follow,
            Self::Create | Self::Move | Self::Delete => LastLink::Keep,
        }
    }

    pub(super) fn definition(self) -> Definition {
        let (description, arguments): (_, &[_]) = match self {
            Self::Read => ("Read a UTF-8 text file.", &[PATH]),
            Self::List => (
                "List what is directly in a folder: each entry's name, kind, and size in bytes.",
                &[("path", "Relative to the root folder. Leave it out for the root itself.")],
            ),
            Self::Create => ("Create a text file, and any folders above it. Fails if it exists.", &[PATH, CONTENT]),
            Self::Write => ("Replace all of a file's text, or create it and any folders above it.", &[PATH, CONTENT]),
            Self::Move => (
                "Move or rename a file or folder. Fails if the new path exists.",
                &[("from", PATH.1), ("to", "The whole new path, with the name. Missing folders are made.")],
            ),
            Self::Delete => ("Delete a file, or a folder with all that is in it.", &[PATH]),
        };
        let property = |(name, about): &(&str, &str)| {
            ((*name).to_owned(), Json::object([("type", "string".into()), ("description", (*about).into())]))
        };
        let required = arguments.iter().filter(|_| self != Self::List).map(|(name, _)| (*name).into());
        let schema = Json::object([
            ("type", "object".into()),
            ("properties", Json::Object(arguments.iter().map(property).collect())),
            ("required", Json::Array(required.collect())),
            ("additionalProperties", Json::Bool(false)),
        ]);
        annotated(self.name(), description, schema, self.is_read())
    }

    pub(super) fn policy(self) -> ToolPolicy {
        let (ask, snapshot) = match self {
            Self::Read | Self::List => return ToolPolicy { tier: Some(Tier::Read), ..ToolPolicy::default() },
            Self::Create => ("Create {{args.path}}?", "[args.path]"),
            Self::Write => ("Write {{args.path}}?", "[args.path]"),
            Self::Move => ("Move {{args.from}} to {{args.to}}?", "[args.from, args.to]"),
            Self::Delete => ("Delete {{args.path}}?", "[args.path]"),
        };
        let writes = matches!(self, Self::Create | Self::Write).then_some("args.content");
        // These are constants, and a test sees that each compiles.
        ToolPolicy {
            tier: Some(Tier::Reversible),
            ask: Template::compile(ask).ok(),
            snapshot: Expr::compile(snapshot).ok(),
            writes: writes.and_then(|writes| Expr::compile(writes).ok()),
            ..ToolPolicy::default()
        }
    }
}
