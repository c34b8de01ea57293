//! What is read for people, so that no question takes longer as the journal grows.

use std::time::Duration;

/// Actions in one transaction of a long walk. Others get their turn between two.
pub const ACTIONS_PER_STEP: usize = 200;
/// Actions that one page of a search, or of the runs, looks at.
pub const SEARCHED_MAX: usize = 5000;
/// The newest actions that are counted, of one run or in one state.
pub const COUNTED_MAX: usize = 1000;
/// The newest actions in which a budget's accounts are looked for.
pub const SPENDERS_MAX: usize = 500;
pub const BARS_PER_BUDGET_MAX: usize = 8;
/// Actions, and batches of reads, in the summary of `observe`.
pub const OBSERVED_MAX: usize = 50_000;
/// A snapshot that no action names may belong to one that is about to be recorded.
pub const STRAY_PACK_AGE_MIN: Duration = Duration::from_secs(3600);
pub const PROPOSAL_TRACES_MAX: usize = 1024;
pub const TRACE_STATE_BYTES_MAX: usize = 512;
