//! Drives Pawl's core against a store and tools.
#![allow(dead_code, rustdoc::broken_intra_doc_links, reason = "the engine is not wired yet")]

mod grant;
mod kill;
pub mod paths;
mod setup;
mod source;

pub use grant::{Deadline, Grant, Read};
pub use kill::kill_point;
pub use setup::{Caller, Fence, Setup, StoreAt};
pub use source::{Context, Outcome, Source, SourceSettings};

#[cfg(feature = "wip")]
include!("wip.rs");
