//! What a write would do to a file, for a person to read.

use std::path::Path;

use pawl_core::limits::{DIFF_BYTES_MAX, DIFF_EFFORT, DIFF_INPUT_BYTES_MAX};
use similar::TextDiff;

use super::Disk;

impl Disk {
    /// A unified diff from the file at `path` to `text`. It is empty only if the file is already that.
    pub(crate) fn diff(&self, path: &Path, text: &str) -> String {
        let name = self.name_of(path);
        let old = match path.metadata() {
            Err(_) => None,
            Ok(metadata) if !metadata.is_file() => return format!("{name} is not a file.\n"),
            Ok(metadata) if metadata.len() > DIFF_INPUT_BYTES_MAX => {
                return format!("{name} is too long to compare.\n");
            }
            Ok(_) => match std::fs::read_to_string(path) {
                Ok(old) => Some(old),
                Err(_) => return format!("{name} is not UTF-8 text, so there is no diff.\n"),
            },
        };
        if text.len() as u64 > DIFF_INPUT_BYTES_MAX {
            return format!("The new text of {name} is too long to compare.\n");
        } else if old.is_none() && text.is_empty() {
            return format!("--- /dev/null\n+++ {name}\n");
        }
        let from = if old.is_some() { &name } else { "/dev/null" };
        let lines = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(old.as_deref().unwrap_or_default(), text);
        let mut diff = lines.unified_diff().header(from, &name).to_string();
        if diff.len() > DIFF_BYTES_MAX {
            // Cutting between lines leaves no half of a secret for the mask to miss.
            diff.truncate(diff.as_bytes()[..DIFF_BYTES_MAX].iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
            diff.push_str("\n… The diff is cut short here. The arguments hold the whole text.\n");
        }
        diff
    }
}
