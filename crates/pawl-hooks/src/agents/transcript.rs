//! Claude Code's transcript, which is the only place where it says that a person declined a call.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::object::Object;

/// A transcript grows without limit, and a refusal ends the turn, so it is near the end.
const TAIL: u64 = 1 << 20;
const DECLINED: &str = "The user doesn't want to proceed with this tool use.";

pub(crate) fn shows_declined(transcript: &Path, call_id: &str) -> bool {
    let Ok(tail) = tail(transcript) else { return false };
    let tail = String::from_utf8_lossy(&tail);
    tail.lines().filter(|line| line.contains(call_id)).filter_map(|line| Object::parse(line).ok()).any(|entry| {
        entry.object("message").objects("content").iter().any(|block| {
            block.text("tool_use_id").is_some_and(|id| id == call_id)
                && block.is_true("is_error")
                && block.text("content").is_some_and(|text| text.starts_with(DECLINED))
        })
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
