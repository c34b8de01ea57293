//! One text file.

use std::ops::Range;

use super::Role;
use crate::limits::MEAN_LINE_BYTES_MAX;
use crate::parse::Language;

/// Lines are counted from 0 everywhere but in what is shown, and ranges leave out their end.
pub(crate) struct Source {
    /// Relative to the root, with `/`.
    pub(crate) path: String,
    /// With no BOM, and LF for CRLF.
    pub(crate) text: String,
    /// `None` for a file that is only searched.
    pub(crate) language: Option<Language>,
    pub(crate) role: Role,
    /// Where each line starts, then where the text ends.
    offsets: Vec<usize>,
}

impl Source {
    /// `None` for a binary file.
    pub(crate) fn new(path: String, bytes: &[u8]) -> Option<Self> {
        if bytes.contains(&0) {
            return None;
        }
        let text = pawl_text::decode_lossy(bytes).replace("\r\n", "\n");
        let mut offsets = vec![0];
        offsets.extend(text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        }));
        let is_minified = text.len() > offsets.len() * MEAN_LINE_BYTES_MAX;
        let role = if is_minified { Role::Generated } else { Role::of(&path, &text) };
        let language = Language::of(&path, &text).filter(|_| !is_minified);
        Some(Self { path, text, language, role, offsets })
    }

    pub(crate) fn line_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// With their line ends. Lines past the last are empty.
    pub(crate) fn lines(&self, lines: Range<usize>) -> &str {
        let offset = |line: usize| self.offsets.get(line).copied().unwrap_or(self.text.len());
        self.text.get(offset(lines.start)..offset(lines.end)).unwrap_or_default()
    }

    pub(crate) fn line(&self, line: usize) -> &str {
        self.lines(line..line + 1)
    }

    pub(crate) fn is_blank(&self, line: usize) -> bool {
        self.line(line).trim().is_empty()
    }

    /// Without blank lines at either end.
    pub(crate) fn trimmed(&self, mut lines: Range<usize>) -> Range<usize> {
        while !lines.is_empty() && self.is_blank(lines.start) {
            lines.start += 1;
        }
        while !lines.is_empty() && self.is_blank(lines.end - 1) {
            lines.end -= 1;
        }
        lines
    }

    pub(crate) fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// The path by which other code imports it: without the extension, or its folder if it stands for that.
    pub(crate) fn module_path(&self) -> &str {
        let name = self.file_name();
        let stem = name.split('.').next().unwrap_or_default();
        if matches!(stem, "__init__" | "mod" | "index") || self.language == Some(Language::Go) {
            return self.folder();
        }
        &self.path[..self.path.len() - name.len() + stem.len()]
    }

    pub(crate) fn module(&self) -> &str {
        self.module_path().rsplit('/').next().unwrap_or_default()
    }
}
