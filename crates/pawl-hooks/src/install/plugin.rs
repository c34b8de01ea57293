//! opencode has no hooks that are commands, so it gets a plugin that runs one.

use std::path::PathBuf;

use super::command::HookCommand;

const PLUGIN: &str = include_str!("opencode.js");
const HEADING: &str = "// Pawl's plugin for opencode.";
const COMMAND: &str = "const command = ";

/// Whether `old` is the plugin already, and the plugin that runs `command`.
pub(super) fn with_hooks(old: &str, command: &HookCommand) -> Result<(bool, String), String> {
    let is_ours = program(old).is_some();
    if !is_ours && !old.trim().is_empty() {
        return Err("it is not Pawl's plugin. Give it another name, and try again.".into());
    }
    let ours = format!("{COMMAND}{};", serde_json::json!(command.words()));
    let lines = PLUGIN.lines().map(|line| if line.starts_with(COMMAND) { &ours } else { line });
    Ok((is_ours, lines.flat_map(|line| [line, "\n"]).collect()))
}

/// The program that it runs, if this is Pawl's plugin. A formatter may have been over it.
pub(super) fn program(text: &str) -> Option<PathBuf> {
    let (_, rest) = text.strip_prefix(HEADING)?.split_once(COMMAND)?;
    let first = rest.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    match first.strip_prefix('\'') {
        Some(first) => first.split('\'').next().map(PathBuf::from),
        None => serde_json::Deserializer::from_str(first).into_iter().next()?.ok(),
    }
}
