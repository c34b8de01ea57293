//! The one place where a user's file becomes text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{ConfigError, Result};

/// Reads UTF-8, or UTF-16 with a byte order mark, with LF for every line end. `None` if there is no such file.
pub(crate) fn read_if_present(path: &Path, bytes_max: u64) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(bytes_max + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(ConfigError::new(path, format!("It cannot be read: {error}."))),
        Ok(length) if length as u64 > bytes_max => {
            let why = format!("It is larger than {} MiB. Is it the right file?", bytes_max >> 20);
            return Err(ConfigError::new(path, why));
        }
        Ok(_) => {}
    }
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.find(|c| c == '\0' || (damaged && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => {
            Err(ConfigError::new(path, "This is not UTF-8. Save the file as UTF-8.").on_line(line_at(&text, at)))
        }
        None => Ok(Some(text)),
    }
}

pub(crate) fn read(path: &Path, bytes_max: u64) -> Result<String> {
    read_if_present(path, bytes_max)?.ok_or_else(|| ConfigError::new(path, "There is no such file."))
}

/// The line, counted from 1, that holds a byte.
pub(crate) fn line_at(text: &str, at: usize) -> usize {
    1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count()
}
