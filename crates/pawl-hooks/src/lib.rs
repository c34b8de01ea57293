//! What Pawl knows about coding agents: what they send to a hook, which answers they honour, and where their settings are.
//!
//! [`Agent::read`] turns any agent's payload into one [`Event`], and [`Agent::answer`] turns a [`Verdict`] into that
//! agent's words. Nothing here decides whether a call may run.

mod agent;
mod agents;
mod answer;
mod event;
mod install;
mod locations;
mod object;
mod patch;
mod tools;

pub use agent::Agent;
pub use answer::{Answer, Verdict};
pub use event::{Event, Kind, Outcome, Tool, ToolCall};
pub use install::{Change, Installation, Places, Scope};
pub use locations::settings_files;

/// Looks up a variable of the environment.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
