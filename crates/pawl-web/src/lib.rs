//! Pawl for a team: the server with its principals, REST API and inbox page; notifications; signed evidence; and
//! telemetry. This crate is internal to `pawl`, which holds the only API that is promised.

mod api;
mod app;
mod connections;
pub mod evidence;
mod notifier;
mod page;
mod peer;
mod principals;
mod problem;
mod program;
mod server;
mod session;
mod slack;
mod socket_owner;
mod sso;
mod telemetry;

use pawl_limits::web as limits;

pub use notifier::Notifier;
pub use server::{AddRule, Reloaded, Served, Server};
pub use session::{Sessions, local_token};
pub use socket_owner::own_user;
pub use telemetry::Telemetry;

/// Tells whoever runs Pawl. Standard output may be a protocol's.
fn warn(message: &str) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "pawl: {}", pawl_text::escape(message));
}
