//! Coding agents: hooks, and snapshots of a whole project.

use std::time::Duration;

/// A hook stops its call after this long. Copilot, the least patient agent, gives up at 30 s and runs the call.
pub const HOOK_TIME_MAX: Duration = Duration::from_secs(25);
/// How long a hook waits for another hook's snapshot, or for an undo.
pub const PROJECT_LOCK_WAIT: Duration = Duration::from_secs(20);
/// How long a hook waits for notifications to be sent.
pub const NOTICE_WAIT: Duration = Duration::from_secs(3);
pub const PAYLOAD_BYTES_MAX: u64 = 64 << 20;
/// After this, a call whose end has not been reported counts as unreported. A later report still counts.
pub const REPORT_WAIT_DEFAULT: Duration = Duration::from_secs(600);
/// How long after a command's end its report may come, when its start is worked out from how long it took.
pub const REPORT_DELAY_MAX: Duration = Duration::from_secs(5);
/// A change this soon after the last word of a command that may still be running is taken for that command's.
pub const OWN_CHANGE_WINDOW: Duration = Duration::from_secs(30);
/// For how long after the last word of such a command changes are recorded as possibly its own.
pub const WATCH_TIME_MAX: Duration = Duration::from_secs(3600);
/// The calls that are remembered in case they report. The oldest make room.
pub const OPEN_CALLS_MAX: usize = 64;
/// A project's snapshot holds no file larger than `snapshot_bytes_max` over this.
pub const FILE_SHARE_OF_SNAPSHOT: u64 = 4;

/// A shorter value in a command is not masked, since it may be an ordinary word.
pub const SECRET_IN_COMMAND_BYTES_MIN: usize = 10;
pub const SECRETS_IN_COMMAND_MAX: usize = 256;

/// A hook leaves the journal's log to the next while it is shorter than this. Each hook reads it through once.
pub const KEPT_LOG_BYTES_MAX: u64 = 1 << 20;
