//! The tests of the `pawl` program and library. They are one program, since each further one links all of Pawl again.
//!
//! A folder is a module, so `cargo test --workspace --test integration boundary::` runs `tests/boundary`.
#![cfg(test)]

mod actors;
mod agents;
mod boundary;
mod coding;
mod guard;
mod limits;
mod manifests;
mod mcp;
mod operations;
mod setup;
mod shared;
mod tools;
mod web;
