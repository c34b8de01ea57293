//! The PostgreSQL store.

use std::ops::RangeInclusive;
use std::time::Duration;

/// How long a silent process counts as alive, and may hold a lock.
pub const LEASE_DEFAULT: Duration = Duration::from_secs(10);
pub const LEASE_RANGE: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(3600);
pub const HEARTBEATS_PER_LEASE: u32 = 5;
pub const CONNECT_WAIT_DEFAULT: Duration = Duration::from_secs(5);
pub const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// Added to the lease, since a lock may be held for that long.
pub const LOCK_WAIT: Duration = Duration::from_secs(5);
/// Added to the lease, and longer than [`LOCK_WAIT`], so that the server gives up first.
pub const ANSWER_WAIT: Duration = Duration::from_secs(10);
pub const GOODBYE_WAIT: Duration = Duration::from_secs(1);
/// How long the fate of a commit is asked for, once its answer is lost.
pub const LOOK_UP_WAIT: Duration = Duration::from_secs(10);
/// How long a stalled reader may keep old rows from being vacuumed.
pub const READER_IDLE_WAIT: Duration = Duration::from_secs(600);
pub const VACUUM_WAIT: Duration = Duration::from_secs(3600);
/// How long an erasure waits for the transactions that can still see what it dropped.
pub const OLD_READERS_WAIT: Duration = Duration::from_secs(15);
/// The longest that a waiter goes without a look at the journal, in case a notification was never sent.
pub const QUIET_MAX: Duration = Duration::from_secs(300);
/// Waiters look again when the server's clock has moved this much more, or less, than this machine's.
pub const CLOCK_DRIFT_MAX: Duration = Duration::from_secs(1);

pub const READERS_MAX: usize = 2;
pub const WRITERS_MAX: usize = 2;
/// A transaction costs as much as a dozen jobs, so a second one starts at once only for this many callers.
pub const CROWD_MIN: usize = 24;
pub const LANES_MAX: u32 = 4096;
pub const JOBS_PER_TRANSACTION_MAX: usize = 128;
/// The server's table of locks is small. A transaction that needs more than this runs alone.
pub const LOCKS_MAX: usize = 512;
/// A transaction that has lost this many races runs alone, where it can lose none.
pub const RACES_LOST_MAX: u32 = 8;
/// How many connections may break under one transaction.
pub const BREAKS_MAX: u32 = 2;
pub const UNSENT_BYTES_MAX: usize = 4 << 20;
/// PostgreSQL cuts longer names short.
pub const NAME_BYTES_MAX: usize = 63;
/// Events come with their payloads, which may be large.
pub const EVENTS_PER_PAGE: usize = 64;
