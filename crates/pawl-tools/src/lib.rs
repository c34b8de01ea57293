//! Pawl's built-in tools: files, declared HTTP requests, operations of an OpenAPI document, and declared commands.

mod command;
mod declared;
mod files;
#[cfg(feature = "http")]
mod http;
mod limits;
#[cfg(feature = "http")]
mod openapi;
mod setting;

pub use command::{CommandSettings, Program, Restriction};
pub use declared::Declared;
pub use files::Files;
#[cfg(feature = "http")]
pub use http::{HttpSettings, Request};
#[cfg(feature = "http")]
pub use openapi::{OpenApi, OpenApiSettings};
pub use setting::{SettingError, Surroundings};

/// Why a call is `unsent` when its deadline passes first.
const LATE: &str = "Its time ran out before it could take effect.";
