//! `pawl guard`: the hooks that it serves, and the processes that its command leaves behind.

use std::time::Duration;

/// Further hooks wait their turn.
pub const HOOKS_AT_ONCE_MAX: usize = 16;
/// What a hook sends ahead of its payload.
pub const HOOK_HEADER_BYTES_MAX: u64 = 1 << 10;
/// How long a hook may take to send its payload, or to take its answer.
pub const HOOK_TRANSFER_WAIT: Duration = Duration::from_secs(10);
/// How long a process that outlives the command has to end by itself, as the last stage of a pipe does.
pub const LEFTOVER_WAIT: Duration = Duration::from_millis(500);
/// How long it then has after SIGTERM, and again after SIGKILL.
pub const LEFTOVER_SIGNAL_WAIT: Duration = Duration::from_secs(2);
/// How far up a process's parents are followed.
pub const ANCESTORS_MAX: usize = 256;
/// Git's small files that say where a worktree's repository is.
pub const GIT_FILE_BYTES_MAX: u64 = 1 << 20;
