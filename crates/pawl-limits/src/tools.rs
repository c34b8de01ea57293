//! The built-in and declared tools.

use std::time::Duration;

pub const PATH_BYTES_MAX: usize = crate::engine::SYSTEM_PATH_BYTES_MAX;
pub const LIST_ENTRIES_MAX: usize = 50_000;

/// What is kept of each of a command's two outputs. The rest is read and dropped, so that it can finish.
pub const OUTPUT_BYTES_MAX: usize = 1 << 20;
/// How long an ended command's outputs are read for, should a process that left its group still hold them open.
pub const OUTPUT_END_WAIT: Duration = Duration::from_secs(2);

pub const URL_BYTES_MAX: usize = 60_000;
/// In a query or a form, with the names of the maps that it is in.
pub const FIELD_NAME_BYTES_MAX: usize = 256;
/// For reads, and within one origin. A change follows none.
pub const REDIRECTS_MAX: usize = 5;
/// How much of an answer is kept when its status is an error.
pub const ERROR_BODY_BYTES_MAX: usize = 16 << 10;
/// The share of a change's time that connecting may take. It is under one, so that a host that never answers
/// gives `unsent` before the time-out gives `unknown`.
pub const CONNECT_SHARE_MAX: f64 = 0.9;

pub const DOCUMENT_BYTES_MAX: u64 = 64 << 20;
/// How many bytes YAML's anchors and aliases may copy, so that a small document cannot stand for a huge one.
pub const YAML_COPIED_BYTES_MAX: usize = 64 << 20;
pub const REF_HOPS_MAX: usize = 32;

pub const PACK_BYTES_MAX: usize = 400_000;
pub const PACK_DEPTH_MAX: usize = 4;
pub const PACK_NODES_MAX: usize = 400;
/// Each holds the whole tree in memory, and uses several cores.
pub const PACKS_AT_ONCE_MAX: usize = 2;
