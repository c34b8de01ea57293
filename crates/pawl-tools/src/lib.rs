//! Pawl's built-in tools: files, declared HTTP requests, OpenAPI operations, declared commands and packs of code.

mod command;
#[cfg(feature = "context")]
mod context;
mod declared;
mod definition;
mod files;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod openapi;
mod setting;

use pawl_limits::tools as limits;

#[cfg(unix)]
pub use command::ModeWatch;
pub use command::{CommandSettings, Program, Restriction, Sandbox, resolve_links};
#[cfg(feature = "context")]
pub use context::ContextPack;
pub use declared::Declared;
pub use files::Files;
#[cfg(feature = "http")]
pub use http::{HttpSettings, Request};
#[cfg(feature = "http")]
pub use openapi::{OpenApi, OpenApiSettings};
pub use setting::{Environment, SettingError, path_from};

/// Why a call is `unsent` when its deadline passes first.
const LATE: &str = "Its time ran out before it could take effect.";
