//! What is read for people, so that no question takes longer as the journal grows.

use std::ops::RangeInclusive;
use std::time::Duration;

/// Actions in one transaction of a long walk. Others get their turn between two.
pub const ACTIONS_PER_STEP: usize = 200;
/// Events come with their payloads, which may be large.
pub const EVENTS_PER_PAGE: usize = 64;
/// Events of each lane, on either side of a run, in which evidence looks for actions that were hidden from it.
pub const EVIDENCE_MARGIN_EVENTS: u64 = 20_000;
/// Evidence that is longer waits in a temporary file until it is signed.
pub const EVIDENCE_HELD_BYTES_MAX: usize = 1 << 20;
/// One action of a file of evidence, or all that is not its actions. The file itself may have any length.
pub const EVIDENCE_PART_BYTES_MAX: usize = 16 << 20;
/// Changes of epoch or budgets in which a budget that comes back is looked for. Past them it counts its window afresh.
pub const POLICY_RECORDS_READ_MAX: usize = 64;
/// Actions that one page of a search, or of the runs, looks at.
pub const SEARCHED_MAX: usize = 5000;
/// The newest actions that are counted, of one run or in one state.
pub const COUNTED_MAX: usize = 1000;
/// The fullest accounts of one budget that are shown.
pub const ACCOUNTS_SHOWN_MAX: usize = 5000;
/// Different refusals that are kept for one caller. Equal ones are counted together.
pub const REFUSALS_PER_CALLER_MAX: usize = 500;
/// What is kept of a refusal's arguments, and of its words.
pub const REFUSAL_BYTES_MAX: usize = 2 << 10;
/// Longer arguments are not searched for secrets, and so not kept at all.
pub const REFUSED_ARGUMENTS_READ_MAX: usize = 64 << 10;
/// The newest calls that are listed for one cause in the summary of `observe`.
pub const OBSERVED_LISTED_MAX: usize = 20;
/// Actions, and batches of reads, in the summary of `observe`.
pub const OBSERVED_MAX: usize = 50_000;
/// A snapshot that no action names may belong to one that is about to be recorded.
pub const STRAY_PACK_AGE_MIN: Duration = Duration::from_secs(3600);
pub const PROPOSAL_TRACES_MAX: usize = 1024;
pub const TRACE_STATE_BYTES_MAX: usize = 512;
/// How long a rotation of the key waits for the changes in flight to end.
pub const ROTATION_WAIT: Duration = Duration::from_secs(30);
pub const NEW_KEY_BYTES_MIN: usize = 32;
/// The text to erase. A shorter one would be found in other people's data.
pub const ERASED_TEXT_BYTES: RangeInclusive<usize> = 6..=1024;
/// How many times over a text may have been escaped, as JSON in a string of JSON, and still be found.
pub const ESCAPES_MAX: usize = 8;
/// An unfinished run that has recorded a step more recently may be running, and is not erased.
pub const RUN_IDLE_MIN: Duration = Duration::from_secs(3600);
/// The names that an erasure lists as still holding its text.
pub const NAMES_LISTED_MAX: usize = 20;
/// `retention` prunes ten times in its length, within these bounds.
pub const RETENTION_INTERVAL: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);
/// How long a process goes without looking whether that is due.
pub const RETENTION_CHECK_INTERVAL: Duration = Duration::from_secs(600);
