//! Pawl's built-in tools: files, declared HTTP requests, operations of an OpenAPI document, and declared commands.

mod files;
mod limits;

pub use files::Files;
