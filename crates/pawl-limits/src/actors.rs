//! Workers and their schedules.

use std::ops::RangeInclusive;
use std::time::Duration;

pub const CONCURRENCY_DEFAULT: usize = 8;
pub const CONCURRENCY_RANGE: RangeInclusive<usize> = 1..=1024;
pub const LEASE_DEFAULT: Duration = Duration::from_secs(30);
pub const LEASE_RANGE: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(24 * 3600);
/// One heartbeat may fail, and the next still comes in time.
pub const HEARTBEATS_PER_LEASE: u32 = 4;
pub const ROUNDS_PER_LEASE_DEFAULT: u32 = 16;
pub const ATTEMPTS_DEFAULT: u32 = 5;
pub const BACKOFF_DEFAULT: Duration = Duration::from_secs(1);
/// Doubling stops here.
pub const BACKOFF_MAX: Duration = Duration::from_secs(600);

/// How often every lease is read, to find those that have lapsed.
pub const LEASE_LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// The pause after the store could not be used.
pub const TROUBLE_REST: Duration = Duration::from_millis(500);
/// How long a worker that runs until it is idle goes on trying a store that cannot be used.
pub const TROUBLE_PATIENCE: Duration = Duration::from_secs(60);
/// How long a worker that is stopping waits to give its leases back. They run out by themselves.
pub const RELEASE_WAIT: Duration = Duration::from_secs(5);

/// A tick that is this late has been missed.
pub const TICK_GRACE: Duration = Duration::from_secs(60);
/// The most ticks that `missed = "all"` makes up for. They are the latest.
pub const MISSED_TICKS_MAX: usize = 1000;
pub const CRON_BYTES_MAX: usize = 512;
