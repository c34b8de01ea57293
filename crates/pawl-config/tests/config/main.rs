#![cfg(test)]

mod errors;
mod names;
mod reading;
mod schema;

use std::fs;

use pawl_config::{Config, ConfigError};
use tempfile::TempDir;

/// A folder that holds these files.
fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn load(text: &str) -> Result<Config, ConfigError> {
    let config = Config::find(Some(folder(&[("pawl.toml", text.as_bytes())]).path()))?;
    config.setup().map(|_| config)
}

/// The line and the message that a file is refused with.
fn refusal(text: &str) -> (usize, String) {
    let error = load(text).err().unwrap_or_else(|| panic!("accepted:\n{text}"));
    assert!(error.file().ends_with("pawl.toml"));
    (error.line().unwrap(), error.message().to_owned())
}
