//! The two permissions to call a tool. Only the engine can make either.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pawl_core::{ActionId, Raw};
use tokio::time::Instant;

use super::source::Context;

/// Permission to run one action, once. The engine makes it by committing `started`, and [`Source::change`] consumes it.
///
/// Code that holds only a proposal has no way to call a changing tool:
///
/// ```compile_fail,E0308
/// async fn run(source: &dyn pawl_engine::Source, proposal: pawl_core::Action) {
///     source.change(proposal).await;
/// }
/// ```
///
/// It cannot make a grant out of one:
///
/// ```compile_fail,E0451
/// fn forge(proposal: pawl_core::Action, other: pawl_engine::Grant) -> pawl_engine::Grant {
///     pawl_engine::Grant { id: proposal.opened.id, ..other }
/// }
/// ```
///
/// Nor can it use one twice:
///
/// ```compile_fail,E0382
/// async fn twice(source: &dyn pawl_engine::Source, grant: pawl_engine::Grant) {
///     source.change(grant).await;
///     source.change(grant).await;
/// }
/// ```
///
/// [`Source::change`]: crate::Source::change
pub struct Grant {
    pub(crate) id: ActionId,
    pub(crate) call: Read,
    pub(crate) idempotent: bool,
    pub(crate) unasked: bool,
    pub(crate) deadline: Deadline,
    pub(crate) saved: Option<Vec<PathBuf>>,
    pub(crate) input: Option<Input>,
    pub(crate) account: Option<std::sync::Arc<str>>,
}

/// A person's answer to an [`InputRequest`](crate::InputRequest).
#[derive(Clone)]
pub struct Input {
    pub state: Raw,
    /// A value for each slot.
    pub answers: Raw,
}

impl Grant {
    /// The action's id, which is also its idempotency key.
    pub fn id(&self) -> &ActionId {
        &self.id
    }

    /// The source's own name for the tool.
    pub fn tool(&self) -> &str {
        self.call.tool()
    }

    /// The bytes that were granted.
    pub fn args(&self) -> &Raw {
        self.call.args()
    }

    pub fn caller(&self) -> &str {
        self.call.caller()
    }

    pub fn context(&self) -> &Context {
        self.call.context()
    }

    /// Whether the recipient is declared to deduplicate on the id.
    pub fn idempotent(&self) -> bool {
        self.idempotent
    }

    /// Whether its tier or a rule granted it, so that no person has seen it.
    pub fn is_unasked(&self) -> bool {
        self.unasked
    }

    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    pub fn input(&self) -> Option<&Input> {
        self.input.as_ref()
    }

    /// The [account](crate::Source::account) that it was granted for.
    pub fn account(&self) -> Option<&std::sync::Arc<str>> {
        self.account.as_ref()
    }

    /// The files and trees in its snapshot, if it has one.
    pub fn saved(&self) -> Option<&[PathBuf]> {
        self.saved.as_deref()
    }
}

/// Permission to call a tool that changes nothing.
pub struct Read {
    pub(crate) tool: String,
    pub(crate) args: Raw,
    pub(crate) caller: String,
    pub(crate) context: Context,
}

impl Read {
    /// The source's own name for the tool.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn args(&self) -> &Raw {
        &self.args
    }

    /// The principal whose call this is, or serves.
    pub fn caller(&self) -> &str {
        &self.caller
    }

    pub fn context(&self) -> &Context {
        &self.context
    }
}

/// The moment after which nothing may be sent. It is kept by two clocks: the steady one stops while a machine sleeps,
/// and the wall clock can be set back.
#[derive(Clone, Debug)]
pub struct Deadline {
    steady: Instant,
    /// `None` in a simulation.
    wall: Option<SystemTime>,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { steady: Instant::now() + timeout, wall: Some(SystemTime::now() + timeout) }
    }

    pub(crate) fn simulated(timeout: Duration) -> Self {
        Self { steady: Instant::now() + timeout, wall: None }
    }

    pub fn remaining(&self) -> Duration {
        let by_wall =
            self.wall.map_or(Duration::MAX, |wall| wall.duration_since(SystemTime::now()).unwrap_or_default());
        self.steady.saturating_duration_since(Instant::now()).min(by_wall)
    }

    pub fn passed(&self) -> bool {
        self.remaining().is_zero()
    }
}
