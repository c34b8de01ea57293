//! Pawl's MCP wire, upstreams and gateway.
//!
//! An [`Upstream`] is one MCP server, as a source of tools for the engine. A [`Gateway`] stands in front of the engine
//! and its upstreams: tool calls go through the gate, and everything else is relayed. Clients reach it by
//! [`serve_stdio`] or, with the `http` feature, by `router`.

mod client;
mod gateway;
#[cfg(feature = "http")]
mod http;
mod stdio;
mod task;
mod upstream;
mod wire;

use pawl_limits::mcp as limits;

pub use gateway::Gateway;
#[cfg(feature = "http")]
pub use http::{HostGuard, router};
pub use stdio::{open_stdio, serve_stdio};
#[cfg(feature = "http")]
pub use upstream::{Login, Logout, SignedIn, fetch};
pub use upstream::{OAuth, Transport, Upstream};
pub use wire::frame::Lines;
pub use wire::message::Fault;
