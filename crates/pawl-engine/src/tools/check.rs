//! The reads that a tool's `before` comes to for one call. They are stored, so that the same ones can be made again.

use pawl_core::{ExprError, NamedRead, Raw, Scope};
use serde::{Deserialize, Serialize};

use super::own_reads::PlannedCall;

/// One read, stored as a [`PlannedCall`] is, or several named ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    /// The tool of the one read. Messages call several reads `before`.
    pub(crate) call: String,
    args: Raw,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) named: Vec<NamedCheck>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NamedCheck {
    pub(crate) name: String,
    call: String,
    /// For each call.
    args: Vec<Raw>,
    /// Its value is the list of their results.
    pub(crate) is_each: bool,
}

impl Check {
    /// `None` if it is several.
    pub(crate) fn only(&self) -> Option<PlannedCall> {
        self.named.is_empty().then(|| PlannedCall { call: self.call.clone(), args: self.args.clone() })
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = PlannedCall> {
        self.only().into_iter().chain(self.named.iter().flat_map(NamedCheck::calls))
    }
}

impl From<PlannedCall> for Check {
    fn from(PlannedCall { call, args }: PlannedCall) -> Self {
        Self { call, args, named: Vec::new() }
    }
}

impl From<Vec<NamedCheck>> for Check {
    fn from(named: Vec<NamedCheck>) -> Self {
        Self { call: "before".into(), args: Raw::of(&()), named }
    }
}

impl NamedCheck {
    pub(crate) fn of(read: &NamedRead, scope: &Scope<'_>) -> Result<Self, ExprError> {
        Ok(Self {
            name: read.name.clone(),
            call: read.plan.call.clone(),
            args: read.args(scope)?,
            is_each: read.is_each,
        })
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = PlannedCall> {
        self.args.iter().map(|args| PlannedCall { call: self.call.clone(), args: args.clone() })
    }
}
