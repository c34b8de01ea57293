//! Claude Code's transcript, which is the only place where it says that a person declined a call.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::object::Object;

/// A transcript grows without limit, and a refusal ends the turn, so it is near the end.
const TAIL: u64 = 1 << 20;

/// The words that the model is told are no evidence: they are the same for a command that was stopped halfway.
pub(crate) fn shows_declined(transcript: &Path, call_id: &str) -> bool {
    let Ok(tail) = tail(transcript) else { return false };
    let tail = String::from_utf8_lossy(&tail);
    tail.lines().filter(|line| line.contains(call_id)).filter_map(|line| Object::parse(line).ok()).any(|entry| {
        let results = entry.object("message").objects("content");
        entry.is_true("toolDenialBeforeRun")
            && entry.text("toolDenialKind").is_some_and(|kind| kind == "user-rejected")
            && results.iter().any(|result| result.text("tool_use_id").is_some_and(|id| id == call_id))
    })
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let about = path.metadata()?;
    // Opening a pipe would wait for ever.
    if about.is_file() {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(about.len().saturating_sub(TAIL)))?;
        file.take(TAIL).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
