//! What went wrong, what to do about it, and the exit code.

use serde::Serialize;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why there is no plan. The sentences hold others' text as it came; `report` escapes it.
#[derive(Debug, Serialize)]
pub(crate) struct Error {
    pub(crate) reason: Fault,
    pub(crate) why: String,
    pub(crate) help: String,
}

/// The stable code of an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    WrongUsage,
    FileError,
    GitError,
    InvalidChecks,
    MissingBase,
    AbbreviatedBase,
    InvalidBase,
    NonAncestorBase,
    AmbiguousBase,
    NonUtf8Base,
    InvalidPath,
    PathsDiffer,
    InvalidPlan,
    WrongProfile,
    WrongBase,
    WrongChecks,
    StalePlan,
}

impl Error {
    pub(crate) fn new(reason: Fault, why: impl Into<String>, help: impl Into<String>) -> Self {
        Self { reason, why: why.into(), help: help.into() }
    }

    /// 1 for a refused plan; 2 for wrong usage or configuration.
    pub(crate) fn exit_code(&self) -> u8 {
        match self.reason {
            Fault::InvalidPlan | Fault::WrongProfile | Fault::WrongBase | Fault::WrongChecks | Fault::StalePlan => 1,
            _ => 2,
        }
    }
}
