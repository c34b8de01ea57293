//! The program protocol, which `docs/reference/protocol.md` describes. This crate is internal to `pawl`.
//!
//! A `session` serves one connection: `declare` turns its declarations into `functions`, a source of tools, and
//! `requests` puts the rest to the engine. `child` opens a session on standard input and output, or has `relay` pass it
//! on to a `pawl serve`, which calls [`serve_principal`].

mod child;
mod declare;
mod functions;
mod heartbeat;
mod link;
mod relay;
mod requests;
mod session;
mod show;
mod wire;

use pawl_limits::program as limits;

pub use child::serve_parent;
pub use session::{Principal, serve_principal};

/// The `Upgrade` header by which a request to `pawl serve` asks for this protocol.
pub const UPGRADE: &str = "pawl";
/// The route that takes that request.
pub const ROUTE: &str = "/api/v1/program";
