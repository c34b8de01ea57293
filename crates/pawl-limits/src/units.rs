//! Units and their messages.

use std::time::Duration;

/// As much as a run's task may have.
pub const MESSAGE_BYTES_MAX: usize = 1 << 20;
/// How many holders may die, or lose their lease, in one message's round. The message may be what kills them.
pub const INTERRUPTIONS_MAX: u32 = 10;
/// When a unit that waits for a person is looked at again, if nothing has woken it.
pub const PROPOSAL_LOOK_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// The same for an unknown, which a probe may be able to settle by then.
pub const UNKNOWN_LOOK_INTERVAL: Duration = Duration::from_secs(30);
/// The same for an action that is approved or started, and so will soon have an outcome.
pub const OUTCOME_LOOK_INTERVAL: Duration = Duration::from_secs(1);
