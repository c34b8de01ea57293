//! Makes a [`Tool`] from a call's arguments, given what the agent calls them.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use crate::Tool;
use crate::object::Object;

pub(crate) fn shell(args: &Object<'_>, folder: Option<&str>, background: bool) -> Result<Tool, String> {
    let cwd = folder.map(|key| args.optional(key)).transpose()?.flatten().map(PathBuf::from);
    Ok(Tool::Shell { command: args.required("command")?, cwd, background })
}

/// Keys that are sent to a running program, which may well be a shell. Sending none only waits for its output.
pub(crate) fn typed(keys: Option<String>) -> Option<Tool> {
    keys.filter(|keys| !keys.trim().is_empty()).map(|command| Tool::Shell { command, cwd: None, background: true })
}

/// A write of the file that `path` names. The other arguments are the change, whatever they are called.
pub(crate) fn write(args: &Object<'_>, path: &str) -> Result<Tool, String> {
    let paths = vec![args.path(path)?];
    let mut change = String::new();
    for key in args.keys().filter(|key| ![path, "description", "wait_for_previous"].contains(key)) {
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
    Ok(Tool::Read { paths: searched(args, folders)? })
}

/// A search by name. The pattern may lead out of the folder, as `../other/*` does.
pub(crate) fn glob(args: &Object<'_>, folders: &str) -> Result<Tool, String> {
    let start = fixed_part(&args.optional("pattern")?.unwrap_or_default());
    Ok(Tool::Read { paths: searched(args, folders)?.iter().map(|folder| inside(folder, &start)).collect() })
}

/// A read of every file that one of the patterns matches.
pub(crate) fn read_many(args: &Object<'_>, patterns: &str) -> Result<Tool, String> {
    let paths: Vec<_> = args.list(patterns)?.iter().map(|it| inside(Path::new("."), &fixed_part(it))).collect();
    if paths.is_empty() { Err(format!("`{patterns}` names no file")) } else { Ok(Tool::Read { paths }) }
}

fn searched(args: &Object<'_>, folders: &str) -> Result<Vec<PathBuf>, String> {
    let named = args.list(folders)?;
    Ok(if named.is_empty() { vec![".".into()] } else { named.into_iter().map(PathBuf::from).collect() })
}

/// The part of a pattern before its first name with a wildcard.
fn fixed_part(pattern: &str) -> PathBuf {
    Path::new(pattern).iter().take_while(|name| !name.to_string_lossy().contains(['*', '?', '[', '{'])).collect()
}

/// Like `join`, but leaves a `~` at the start, and adds no `./` or last slash.
fn inside(folder: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() {
        folder.to_owned()
    } else if folder == Path::new(".") {
        path.to_owned()
    } else {
        folder.join(path)
    }
}

pub(crate) fn fetch(args: &Object<'_>) -> Result<Tool, String> {
    Ok(Tool::Fetch { urls: vec![args.name("url")?] })
}

/// An MCP tool or an unknown one. Those of the server `pawl` have been through the gate already: `prefix` is how this
/// agent begins their names.
pub(crate) fn other(name: &str, prefix: &str) -> Option<Tool> {
    (!name.starts_with(prefix) && !is_built_into_pawl(name)).then(|| Tool::Other { name: name.to_owned() })
}

/// Pawl's gateway offers these under whatever name the user gave the server.
pub(crate) fn is_built_into_pawl(name: &str) -> bool {
    ["pawl_status", "pawl_repeat", "pawl_withdraw"].iter().any(|own| name.ends_with(own))
}

/// The number after the last `label` in a tool's output.
pub(crate) fn number_after(text: &str, label: &str) -> Option<i32> {
    let (_, rest) = text.rsplit_once(label)?;
    rest.split(|c: char| !c.is_ascii_digit() && c != '-').next()?.parse().ok()
}
