//! Programs whose functions are tools.

use std::time::Duration;

/// How many tools one connection may declare, counting each `before`, `undo` and `probe` function.
pub const TOOLS_MAX: usize = 2_000;
/// How many tools the journal remembers for one principal. The one that was declared longest ago makes room.
pub const TOOLS_REMEMBERED_MAX: usize = 4_000;
pub const DECLARATION_BYTES_MAX: usize = 256 << 10;
/// How often the date of a tool that has not changed is written again.
pub const REMEMBER_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// After this, `pawl check` doubts a name that only the journal knows.
pub const UNSEEN_WARNING: Duration = Duration::from_secs(30 * 24 * 3600);

/// What a message may have beside its arguments or its result.
pub const ENVELOPE_BYTES_MAX: usize = 64 << 10;
/// The unanswered requests of one connection may be as long as this many of the longest messages.
pub const LONGEST_MESSAGES_HELD_MAX: usize = 4;
/// They may have this much however short a message must be.
pub const HELD_BYTES_MIN: usize = 8 << 20;
/// What a short request counts as.
pub const REQUEST_BYTES_MIN: usize = 4 << 10;
/// Messages that wait to be written to one connection.
pub const QUEUED_MAX: usize = 256;
pub const LISTED_DEFAULT: usize = 100;

/// How long after its last declaration a program is taken to have started up, and is given work unasked.
pub const START_UP_WAIT: Duration = Duration::from_secs(1);
/// How often a program looks for approvals and undos.
pub const ATTEND_INTERVAL: Duration = Duration::from_millis(200);
/// How many of its own proposals it remembers, so as to run them before another program with the same token does.
pub const PROPOSALS_REMEMBERED_MAX: usize = 1000;
/// How many waiting undos it reads at once.
pub const ERRANDS_READ_MAX: usize = 10_000;
/// How long a declaration waits for the servers to say which names they have.
pub const OFFERS_WAIT: Duration = Duration::from_secs(10);
/// How often the child looks whether its parent lives, in case another process holds its input open.
pub const PARENT_INTERVAL: Duration = Duration::from_millis(50);

/// Programs that one `pawl serve` takes at once.
pub const CONNECTIONS_MAX: usize = 512;
pub const CONNECT_WAIT: Duration = Duration::from_secs(30);
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
pub const SILENCE_WAIT: Duration = Duration::from_secs(45);
/// How long the last answers get to be written.
pub const DRAIN_WAIT: Duration = Duration::from_secs(2);
