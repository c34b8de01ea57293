//! Who sends a call.

use pawl_core::limits::NAME_BYTES_MAX;
use pawl_core::{Digest, Key, Labels, Reason, Refusal};

/// Who sends a call.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The principal.
    pub name: String,
    /// A connection, a session or an agent's run. It is the run of a call that names none, and what `per = "run"`
    /// counts over, so no model must be able to choose it.
    pub connection: String,
    /// All that it may see or call. `None` is every tool.
    pub tools: Option<pawl_core::Globs>,
    /// The lease under which it works. Nothing starts for it once that is lost.
    pub fence: Option<Fence>,
    /// What its program says of it. To the repeat detection, other labels make it another caller.
    pub labels: Labels,
}

/// One holding of a work unit's lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fence {
    pub unit: String,
    pub token: u64,
}

impl Caller {
    pub fn new(name: impl Into<String>, connection: impl Into<String>) -> Self {
        Self { name: name.into(), connection: connection.into(), tools: None, fence: None, labels: Labels::default() }
    }
}

impl Fence {
    /// What a transaction that checks it locks.
    pub(crate) fn scope(&self, key: &Key) -> Digest {
        let (agent, name) = self.unit.split_once('/').unwrap_or((&self.unit, ""));
        key.digest("unit", &[agent.as_bytes(), name.as_bytes()])
    }
}

/// Refuses a name that could not be stored, typed or shown.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    if (1..=NAME_BYTES_MAX).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(Refusal::new(
        Reason::InvalidArguments,
        format!("A {what} has 1 to {NAME_BYTES_MAX} bytes, and no control characters."),
    ))
}
