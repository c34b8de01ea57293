//! Reads `pawl.toml`, its env file and `pawl.lock`, and drafts them from a client's list of servers.

mod document;
mod error;
mod limits;
mod text;

pub use document::{Document, Node};
pub use error::ConfigError;
