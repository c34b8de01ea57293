//! Signing in to a server, as MCP's authorization spec has it. Only `login` ever involves a person.

mod callback;
mod challenge;
mod credentials;
mod discovery;
pub mod fetch;
mod login;
mod registration;
mod tokens;

pub(super) use self::challenge::Challenge;
pub(super) use self::credentials::Credentials;
pub use self::login::{Login, Logout, SignedIn};
