//! Every bound on size, depth, rate, queue length, cost and waiting. Constants only, with a module for each area.
//!
//! A name gives the thing, its unit, and then `MAX`, `MIN` or `DEFAULT`. A `Duration` needs no unit.

pub mod actors;
pub mod agent;
pub mod audit;
pub mod cli;
pub mod coding;
pub mod config;
pub mod context;
pub mod drill;
pub mod engine;
pub mod guard;
pub mod mcp;
pub mod postgres;
pub mod program;
pub mod route;
pub mod shell;
pub mod snapshot;
pub mod tools;
pub mod units;
pub mod web;
