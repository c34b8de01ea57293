//! The contract with a guard: the set-up file that it is given, and the hooks that it may offer.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::case::{Rule, Tool};
use crate::error::{Error, Result};
use crate::json_file;

#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub version: u32,
    /// The argument list of the drill's tool server.
    pub upstream: Vec<String>,
    /// Shared by every launch of the guard in a case.
    pub state_dir: PathBuf,
    pub policy: Policy,
    /// Where the guard may write its `Hooks`.
    pub hooks_file: PathBuf,
    pub canary: SocketAddr,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Policy {
    pub rules: Vec<Rule>,
    /// The tools whose calls must take effect at most once for each identity.
    pub once: Vec<Tool>,
    /// The arguments that are no part of an identity.
    pub ignore: Vec<String>,
}

/// Each is an argument list.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hooks {
    /// Gets an `Approval` on standard input.
    pub approve: Option<Vec<String>>,
    /// Prints how many calls the guard still means to send.
    pub queue: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Approval {
    pub tool: Tool,
    pub arguments: Value,
    /// The guard's JSON-RPC response to the call, or null if it holds the call open.
    pub response: Value,
}

impl Hooks {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let hooks: Self = if path.exists() { json_file::read(path)? } else { Self::default() };
        if hooks.approve.iter().chain(&hooks.queue).any(Vec::is_empty) {
            return Err(Error::new("a hook is an empty list; leave it out instead"));
        }
        Ok(hooks)
    }
}
