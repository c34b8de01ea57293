//! Makes a [`Tool`] from a call's arguments, given what the agent calls them.

use std::fmt::Write as _;
use std::path::PathBuf;

use crate::Tool;
use crate::object::Object;

pub(crate) fn shell(args: &Object<'_>, folder: Option<&str>, background: bool) -> Result<Tool, String> {
    let cwd = folder.map(|key| args.optional(key)).transpose()?.flatten().map(PathBuf::from);
    Ok(Tool::Shell { command: args.required("command")?, cwd, background })
}

/// A write of the file that `path` names. Every other argument is part of the change.
pub(crate) fn write(args: &Object<'_>, path: &str) -> Result<Tool, String> {
    let paths = vec![args.path(path)?];
    let mut change = String::new();
    for key in args.keys().filter(|key| *key != path) {
        let _ = match (args.text(key), args.raw(key)) {
            // Indented, so that no text can pass for another argument.
            (Some(text), _) => writeln!(change, "{key}:\n  {}", text.replace('\n', "\n  ")),
            (None, Some(raw)) => writeln!(change, "{key}: {raw}"),
            (None, None) => Ok(()),
        };
    }
    Ok(Tool::Write { paths, change })
}

pub(crate) fn read(args: &Object<'_>, path: &str) -> Result<Tool, String> {
    Ok(Tool::Read { paths: vec![args.path(path)?] })
}

/// A search of the folders that `folders` names, or else of the working folder.
pub(crate) fn search(args: &Object<'_>, folders: &str) -> Result<Tool, String> {
    let mut paths: Vec<PathBuf> = args.list(folders)?.into_iter().map(PathBuf::from).collect();
    if paths.is_empty() {
        paths.push(".".into());
    }
    Ok(Tool::Read { paths })
}

pub(crate) fn fetch(args: &Object<'_>) -> Result<Tool, String> {
    Ok(Tool::Fetch { urls: vec![args.name("url")?] })
}

/// An MCP tool or an unknown one. Those of the server `pawl` have been through the gate already: `prefix` is how this
/// agent begins their names.
pub(crate) fn other(name: &str, prefix: &str) -> Option<Tool> {
    let own = name.starts_with(prefix) || name.ends_with("pawl_status") || name.ends_with("pawl_repeat");
    (!own).then(|| Tool::Other { name: name.to_owned() })
}

/// The number after the last `label` in a tool's output.
pub(crate) fn number_after(text: &str, label: &str) -> Option<i32> {
    let (_, rest) = text.rsplit_once(label)?;
    rest.split(|c: char| !c.is_ascii_digit() && c != '-').next()?.parse().ok()
}
