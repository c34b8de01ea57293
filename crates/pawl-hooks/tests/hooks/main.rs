//! The payloads here have the shapes that the real agents send. `tests/coding_agents` runs the agents themselves.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod answers;
#[cfg(unix)]
mod install;
mod payloads;
