//! The gateway, from outside. Each test plays both the client and the server around the real binary, so that it
//! decides the order of events and counts what reaches the recipient.

mod actions;
mod asks;
mod bad_clients;
mod bad_servers;
mod generations;
mod hosted;
mod http_clients;
mod http_servers;
mod input;
mod kept_connections;
mod lifetimes;
mod relay;
pub(crate) mod rig;
