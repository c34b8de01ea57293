//! Every bound of the built-in tools that `[limits]` does not set.

use std::time::Duration;

pub(crate) const PATH_BYTES_MAX: usize = 4096;
pub(crate) const LIST_ENTRIES_MAX: usize = 50_000;

/// What is kept of each of a command's two outputs. The rest is read and dropped, so that it can finish.
pub(crate) const OUTPUT_BYTES_MAX: usize = 1 << 20;
/// How long an ended command's outputs are read for, should a process that left its group still hold them open.
pub(crate) const OUTPUT_END_WAIT: Duration = Duration::from_secs(2);

#[cfg(feature = "http")]
pub(crate) use http::*;

#[cfg(feature = "http")]
mod http {
    pub(crate) const URL_BYTES_MAX: usize = 60_000;
    /// In a query or a form, with the names of the maps that it is in.
    pub(crate) const FIELD_NAME_BYTES_MAX: usize = 256;
    /// For reads, and within one origin. A change follows none.
    pub(crate) const REDIRECTS_MAX: usize = 5;
    /// How much of an answer is kept when its status is an error.
    pub(crate) const ERROR_BODY_BYTES_MAX: usize = 16 << 10;
    /// The share of a change's time that connecting may take. It is under one, so that a host that never answers
    /// gives `unsent` before the time-out gives `unknown`.
    pub(crate) const CONNECT_SHARE_MAX: f64 = 0.9;

    pub(crate) const DOCUMENT_BYTES_MAX: u64 = 64 << 20;
    /// How many bytes YAML's anchors and aliases may copy, so that a small document cannot stand for a huge one.
    pub(crate) const YAML_COPIED_BYTES_MAX: usize = 64 << 20;
    pub(crate) const REF_HOPS_MAX: usize = 32;
}

#[cfg(feature = "context")]
pub(crate) use context::*;

#[cfg(feature = "context")]
mod context {
    pub(crate) const PACK_BYTES_MAX: usize = 400_000;
    pub(crate) const PACK_DEPTH_MAX: usize = 4;
    pub(crate) const PACK_NODES_MAX: usize = 400;
    /// Each holds the whole tree in memory, and uses several cores.
    pub(crate) const PACKS_AT_ONCE_MAX: usize = 2;
}
