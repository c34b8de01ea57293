//! `pawl.toml` and the files beside it.

use std::time::Duration;

/// `pawl.toml`, an agent file, an env file.
pub const SETTINGS_BYTES_MAX: u64 = 16 << 20;
/// `pawl.lock`, and a client's file, which may hold the client's history too.
pub const DATA_BYTES_MAX: u64 = 64 << 20;
/// More keys than this are not listed in an error.
pub const KEYS_LISTED_MAX: usize = 32;
/// Errors about names that are given at once. Each searches all the names for the nearest.
pub const FINDINGS_MAX: usize = 50;
/// How long the first call waits for the other sources, once one has listed its tools, to check the names in the file.
pub const CONFIRM_WAIT: Duration = Duration::from_secs(5);
/// The same in all. It is less than a server has to start in, so that one that hangs is not waited out twice.
pub const CONFIRM_WAIT_MAX: Duration = Duration::from_secs(15);
/// How often a long-lived process looks at its settings' files. It reads them once two looks have found the same.
pub const RELOAD_LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// How long a reload waits for servers' lists, to check the names in the file. After that, the first call checks them.
pub const RELOAD_CONFIRM_WAIT: Duration = Duration::from_millis(400);

/// A file's times come from a coarse clock, which may be this far behind.
pub const FILE_TIME_LAG_MAX: Duration = Duration::from_millis(50);

/// How soon settings that could not be used are tried again.
pub const RELOAD_RETRY_WAIT: Duration = Duration::from_millis(700);
