//! The patches of `apply_patch`, which Codex, Copilot and opencode share.

use std::path::PathBuf;

use crate::Tool;

const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// A patch as a write of every file that it names. Both ends of a move count.
pub(crate) fn write(patch: String) -> Result<Tool, String> {
    let mut paths: Vec<PathBuf> = Vec::new();
    // The agents' parsers allow space round a header, so a line of context that looks like one counts too.
    for line in patch.lines().map(str::trim) {
        if let Some(path) = HEADERS.iter().find_map(|header| line.strip_prefix(header)).map(str::trim)
            && !path.is_empty()
            && !paths.iter().any(|known| known.as_os_str() == path)
        {
            paths.push(path.into());
        }
    }
    if paths.is_empty() {
        return Err("the patch names no file".into());
    }
    Ok(Tool::Write { paths, change: patch })
}
