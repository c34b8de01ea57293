//! What `pawl.toml` says about coding agents. Their hooks have a journal of their own, outside the project.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::{Globs, Policy};
use pawl_engine::Source;

use crate::document::{Document, Node};
use crate::error::Result;
use crate::names::children;
use crate::{keys, policy, presets, sources};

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
        // A hook has no time to read presets, unless a tool's table may build on one.
        let presets = if root.get("tools").is_some() { presets::of_servers(root)? } else { Vec::new() };
        let policy = policy::read(root, sources::built_in_policies(root), &presets)?;
        check_names(root)?;
        let Some(coding) = root.get("coding") else { return Ok(Self { policy, ..Self::default() }) };
        let programs = coding.only(keys::CODING)?.optional("programs")?.unwrap_or_default();
        Ok(Self { policy, programs, leave_out: leave_out(root)? })
    }
}

pub(crate) fn leave_out(root: Node<'_>) -> Result<Vec<PathBuf>> {
    let listed = root.get("coding").map_or(Ok(Vec::new()), |coding| coding.items_of("leave_out"))?;
    listed.into_iter().map(within_project).collect()
}

/// A `deny` rule with a misspelt name denies nothing. Only names that are nearly an agent's tool's can be told here,
/// since no server is started.
fn check_names(root: Node<'_>) -> Result<()> {
    let tables = ["rules", "budgets"].into_iter().flat_map(|key| children(root, key));
    for node in tables.flat_map(|table| children(table, "tools")) {
        let name = node.as_str().unwrap_or_default();
        let is_near = |tool: &&str| (1..=2).contains(&strsim::damerau_levenshtein(name, tool));
        let is_declared = || root.get("tools").is_some_and(|tools| tools.get(name).is_some());
        if let Some(meant) = CODING_TOOLS.into_iter().find(is_near)
            && !(CODING_TOOLS.contains(&name) || Globs::is_glob(name) || is_declared())
        {
            return Err(node.error(format!("Nothing offers a tool `{name}`. Did you mean `{meant}`?")));
        }
    }
    Ok(())
}

fn within_project(node: Node<'_>) -> Result<PathBuf> {
    let text: String = node.parse()?;
    let path = text.trim_start_matches("./").trim_end_matches('/');
    match pawl_text::check(path) {
        Ok(()) if !path.contains('*') => Ok(path.into()),
        _ => Err(node.error("`leave_out` lists plain paths within the project, such as \"data/raw\".")),
    }
}
