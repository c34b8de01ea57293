//! Coding agents' hooks, with the test in the agent's place. `.ci/suites/coding-agents` runs the real agents.
//!
//! A command that reaches outside the scratch folder is only judged, and never run.
#![cfg(unix)]

mod approval;
mod explain;
mod failures;
mod git;
mod journals;
mod overlap;
mod rig;
mod setup;
mod trust;
mod undo;
