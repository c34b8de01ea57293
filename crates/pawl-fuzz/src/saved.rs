//! Inputs as files.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use pawl_config::ConfigError;
use tempfile::TempDir;

thread_local! {
    static FOLDER: TempDir = TempDir::new().unwrap();
}

/// This thread's scratch folder, with no link on the way to it.
pub(crate) fn folder() -> PathBuf {
    FOLDER.with(|folder| folder.path().canonicalize().unwrap())
}

pub(crate) fn save(name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Reads `bytes` as a file. An error must name one of its lines, and saving it as Windows does must change nothing.
pub(crate) fn read_alike<T: Debug + PartialEq>(
    name: &str,
    bytes: &[u8],
    read: impl Fn(&Path) -> Result<T, ConfigError>,
) -> Result<T, String> {
    let first = read(&save(name, bytes));
    let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
    if let Err(error) = &first {
        assert!(error.line().is_none_or(|line| (1..=lines).contains(&line)), "{error}");
    }
    let first = first.map_err(|error| error.to_string());
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\r', '\u{feff}'])) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let windows: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&save(name, &windows)).map_err(|error| error.to_string()), first);
    }
    first
}
