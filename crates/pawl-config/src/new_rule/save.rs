//! Adds a rule to a file, and leaves every byte of it as it was.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::NewRule;
use crate::document::Document;
use crate::error::{ConfigError, Result};
use crate::limits::SETTINGS_BYTES_MAX;
use crate::{keys, policy, presets, sources};

const BOM: &str = "\u{feff}";

pub struct AddedRule {
    pub file: PathBuf,
    /// `None` if the file had the rule already.
    pub written: Option<String>,
    /// The file's text before, if there was a file, and its text now, as [`Document::text`] gives them.
    pub before: Option<String>,
    pub after: String,
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn policy_of(file: &Path, text: &str) -> Result<pawl_core::Policy> {
    let document = Document::parse(file, with_lf(text))?;
    let root = document.root().only(keys::TOP)?;
    policy::read(root, sources::built_in_policies(root), &presets::of_servers(root)?)
}

impl NewRule {
    /// Makes the file if there is none. It writes nothing unless the file is sound, with the rule as without it.
    pub fn add_to(&self, file: &Path) -> Result<AddedRule> {
        let unwritable = |error: io::Error| ConfigError::new(file, format!("It cannot be written: {error}."));
        let existed = file.symlink_metadata().is_ok();
        if !existed {
            self.insertion(file, "")?;
        }
        // In place, which keeps its owner, its mode and its links. It only ever grows, so no reader finds it cut short.
        let mut open =
            File::options().read(true).write(true).create(!existed).truncate(false).open(file).map_err(unwritable)?;
        open.lock().map_err(unwritable)?;
        let bytes = pawl_text::read_bytes(&open, SETTINGS_BYTES_MAX).map_err(unwritable)?;
        let whole = String::from_utf8(bytes)
            .map_err(|_| ConfigError::new(file, "This is not UTF-8. Save the file as UTF-8."))?;
        let text = whole.strip_prefix(BOM).unwrap_or(&whole);
        let before = (existed || !text.is_empty()).then(|| with_lf(text));
        let Some((at, addition)) = self.insertion(file, text)? else {
            return Ok(AddedRule { file: file.to_owned(), written: None, before, after: with_lf(text) });
        };
        let tail = format!("{addition}{}", &text[at..]);
        open.seek(SeekFrom::Start((whole.len() - text.len() + at) as u64)).map_err(unwritable)?;
        if let Err(error) = open.write_all(tail.as_bytes()).and_then(|()| open.sync_all()) {
            // Half a rule may be one with no condition.
            _ = open.rewind().and_then(|()| open.write_all(whole.as_bytes())).and(open.set_len(whole.len() as u64));
            return Err(unwritable(error));
        }
        let written = Some(with_lf(&addition).trim().to_owned() + "\n");
        Ok(AddedRule { file: file.to_owned(), written, before, after: with_lf(&format!("{}{tail}", &text[..at])) })
    }

    /// Where to put what. `None` if the rule is there.
    fn insertion(&self, file: &Path, text: &str) -> Result<Option<(usize, String)>> {
        let is_same = |rule: &pawl_core::Rule| {
            rule.then == pawl_core::Then::Allow
                && rule.tools.patterns().contains(&self.tool)
                && rule.when.as_ref().map(|when| when.source()) == self.when.as_deref()
        };
        if policy_of(file, text)?.rules.iter().any(is_same) {
            return Ok(None);
        }
        // TOML has no lone CR. Places in this are places in `text`.
        let same_length = if text.contains("\r\n") { text.to_owned() } else { text.replace('\r', "\n") };
        let list = Document::parse(file, same_length)?.root().get("rules").map(|rules| rules.start());
        let (at, addition) = match list.filter(|at| text[..*at].trim_end_matches([' ', '\t']).ends_with('=')) {
            // `rules = […]` cannot be added to by a table.
            Some(at) => (at + 1, format!("{{ {} }}, ", self.settings().join(", "))),
            None => {
                let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
                let ended = with_lf(text).bytes().rev().take(2).take_while(|byte| *byte == b'\n').count();
                let gap = "\n".repeat(if text.is_empty() { 0 } else { 2 - ended });
                (text.len(), format!("{gap}{}", self.to_toml()).replace('\n', line_end))
            }
        };
        let with_rule = policy_of(file, &format!("{}{addition}{}", &text[..at], &text[at..]));
        let unfit = |error: ConfigError| ConfigError::new(file, format!("The rule was not added. {}", error.message()));
        with_rule.map(|_| Some((at, addition))).map_err(unfit)
    }
}
