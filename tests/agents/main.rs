//! Agents, through the library and through `pawl run`.
#![cfg(test)]

mod bench;
mod crashes;
mod double;
mod drift;
mod everyday;
mod examples;
mod files;
mod folder;
mod library;
mod loops;
mod proposals;
mod providers;
#[path = "../shared/mod.rs"]
mod shared;
mod shop;
