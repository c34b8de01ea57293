//! The patches of `apply_patch`, which Codex, Copilot and opencode share.

use std::collections::HashSet;
use std::path::Path;

use crate::Tool;

const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// A patch as a write of every file that it names, from `folder`. Both ends of a move count.
pub(crate) fn write(patch: &str, folder: &Path) -> Result<Tool, String> {
    // The agents' parsers allow space round a header, so a line of context that looks like one counts too.
    let named = patch.lines().filter_map(|line| HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)));
    let mut seen = HashSet::new();
    let paths = named.map(str::trim).filter(|path| !path.is_empty() && seen.insert(*path));
    let paths: Vec<_> = paths.map(|path| folder.join(path)).collect();
    if paths.is_empty() {
        return Err("the patch names no file".into());
    }
    Ok(Tool::Write { paths, change: patch.trim().to_owned() })
}

/// The folder and the patch of a command that is `[cd FOLDER &&] apply_patch <<'END' … END` and nothing more. Codex
/// applies such a patch itself. Whatever a shell would have to expand or run stays a command.
pub(crate) fn in_command(command: &str) -> Option<(String, &str)> {
    let (first_line, rest) = command.trim().split_once('\n')?;
    let (patch, last_line) = rest.rsplit_once('\n')?;
    let (start, end) = first_line.split_once("<<")?;
    let is_plain = |c: char| c.is_alphanumeric() || " _-./'\"".contains(c);
    let words = |text: &str| shlex::split(text).filter(|_| text.chars().all(is_plain));
    let (folder, program) = match start.split_once("&&") {
        Some((cd, program)) => match words(cd)?.as_slice() {
            [cd, folder] if cd == "cd" && !folder.starts_with('-') => (folder.clone(), program),
            _ => return None,
        },
        None => (String::new(), start),
    };
    let is_literal = end.contains(['\'', '"']) || !patch.contains(['$', '`', '\\']);
    let ends_last = !end.starts_with('-') && words(end)? == [last_line] && patch.lines().all(|line| line != last_line);
    (matches!(program.trim(), "apply_patch" | "applypatch") && is_literal && ends_last).then_some((folder, patch))
}
