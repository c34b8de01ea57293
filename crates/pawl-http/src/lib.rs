//! HTTP plumbing for tools, MCP, models and `pawl serve`. This crate is internal to `pawl`.

mod client;
mod connections;
mod cookies;
mod incoming;
mod outgoing;

pub use client::{Versions, cause, client, is_loopback};
pub use connections::Connections;
pub use cookies::Cookies;
pub use incoming::{BodyError, BodyLimiter, BodyLimits, Reservation};
pub use outgoing::StoppableBody;
