//! What `pawl.toml` says about coding agents. Their hooks have a journal of their own, outside the project.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::Policy;
use pawl_engine::Source;

use crate::document::{Document, Node};
use crate::error::Result;
use crate::{keys, policy, sources};

/// The names that every coding agent's tools get. Rules may name them in any `pawl.toml`.
pub const CODING_TOOLS: [&str; 6] =
    ["agent_shell", "agent_write", "agent_read", "agent_fetch", "agent_tool", "agent_guard"];

/// All of a file that bears on a coding agent's calls.
#[derive(Default)]
pub struct CodingSettings {
    pub policy: Policy,
    /// Lines for the judge of shell commands, by program.
    pub programs: BTreeMap<String, Vec<String>>,
    pub leave_out: Vec<PathBuf>,
}

/// What takes the place of a file's store, policy and sources, for the journal of a project's hooks.
pub struct HookJournal {
    pub state_folder: PathBuf,
    pub policy: Policy,
    pub source: Arc<dyn Source>,
    pub leave_out: Vec<PathBuf>,
}

impl CodingSettings {
    /// It opens no other file, so it is safe on one that nobody has looked at.
    pub fn read(document: &Document) -> Result<Self> {
        let root = document.root().only(keys::TOP)?;
        let policy = policy::read(root, sources::built_in_policies(root))?;
        let Some(coding) = root.get("coding") else { return Ok(Self { policy, ..Self::default() }) };
        let programs = coding.only(keys::CODING)?.optional("programs")?.unwrap_or_default();
        let leave_out = coding.items_of("leave_out")?.into_iter().map(within_project).collect::<Result<_>>()?;
        Ok(Self { policy, programs, leave_out })
    }
}

fn within_project(node: Node<'_>) -> Result<PathBuf> {
    let text: String = node.parse()?;
    let path = text.trim_start_matches("./").trim_end_matches('/');
    match pawl_text::check(path) {
        Ok(()) if !path.contains('*') => Ok(path.into()),
        _ => Err(node.error("`leave_out` lists plain paths within the project, such as \"data/raw\".")),
    }
}
