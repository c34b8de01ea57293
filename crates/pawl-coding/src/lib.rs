//! Puts a coding agent's commands and edits through the gate.
//!
//! `pawl-hooks` reads what an agent says. `project` finds where it works and where that project's journal is, `rules`
//! what policy holds there, and `tools` what a call would do. `hook` takes it to the engine, and `words` answers.

use pawl_config::machine;

mod calls;
pub mod guard;
mod guarded;
mod hook;
mod project;
mod rules;
mod tools;
mod words;

pub use guarded::Guarded;
pub use hook::{HookCall, answer_hook};
pub use pawl_config::Machine;
pub use project::Project;
pub use rules::{Acceptance, Rules};
