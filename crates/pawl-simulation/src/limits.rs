//! The lengths of time and the ceilings of the simulated world. They are short, so that a run crosses each many times.

use std::time::Duration;

/// How long faults are injected.
pub(crate) const STORM: Duration = Duration::from_secs(30);
/// A request to Pawl that takes longer has hung.
pub(crate) const HANG: Duration = Duration::from_secs(120);
/// How often a call is sent and approved once faults have stopped, before it counts as stuck.
pub(crate) const CALM_ROUNDS_MAX: usize = 4;

pub(crate) const TIMEOUT_MS: u64 = 1_000;
/// The longest that a request is on its way. `QUIET_MS` is above it, as its user promises.
pub(crate) const FLIGHT_MS_MAX: u64 = 2_500;
pub(crate) const QUIET_MS: u64 = 3_000;
/// Longer than a time-out and its grace, so that others give up on a process that still lives.
pub(crate) const STALL_MS_MAX: u64 = 8_000;
pub(crate) const IDEMPOTENT_MS: u64 = 8_000;
pub(crate) const PROPOSAL_TTL_MS: u64 = 12_000;
pub(crate) const REPEAT_WINDOW_MS: u64 = 6_000;
pub(crate) const BUDGET_WINDOW_MS: u64 = 15_000;

/// An amount up to this needs nobody.
pub(crate) const FREE_AMOUNT_MAX: u64 = 50;
/// From this on it needs two people.
pub(crate) const TWO_PEOPLE_AMOUNT_MIN: u64 = 300;
pub(crate) const AMOUNT_MAX: u64 = 500;
/// What `pay` may add up to in one window, whoever approves.
pub(crate) const PAID_PER_WINDOW_MAX: u64 = 600;
/// How many posts in one window need nobody.
pub(crate) const FREE_POSTS_PER_WINDOW_MAX: usize = 2;

/// One seed in so many also runs on the real SQLite store, which takes much longer.
pub(crate) const SEEDS_PER_TWIN: u64 = 25;
