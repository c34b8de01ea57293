//! Each limit of `docs/reference/limits.md`, tried just under and far over on the real program. The rig caps each
//! process's memory, CPU time and open files, so one that meets a limit too late is killed and fails its test.

#![cfg(unix)]

mod agents;
mod calls;
mod expressions;
mod files;
mod gateway;
mod page;
mod programs;
mod rig;
mod serve;
mod tools;
