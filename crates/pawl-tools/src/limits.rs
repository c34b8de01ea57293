//! Every bound of the built-in tools that `[limits]` does not set.

pub(crate) const PATH_BYTES_MAX: usize = 4096;
pub(crate) const LIST_ENTRIES_MAX: usize = 50_000;
