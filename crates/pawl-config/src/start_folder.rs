//! Where a server starts: in its `cwd`, or with `follow_client` in the folder where the client started Pawl.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::config::Config;
use crate::document::Node;
use crate::error::{ConfigError, Result};
use crate::names::children;
use crate::path;

/// Holds the folder of the latest client, for `approve`, `undo` and the other commands that start a server.
const LATEST: &str = ".pawl/client-folder";

/// Set if a client started this process. It outlives any one reading of `pawl.toml`.
static CLIENTS_FOLDER: OnceLock<PathBuf> = OnceLock::new();

impl Config {
    /// Takes the current folder for the one that the client works in. Call it before [`Self::setup`].
    pub fn started_by_client(&self) {
        _ = std::env::current_dir().map(|here| CLIENTS_FOLDER.set(here));
    }

    /// Saves that folder for other commands. `.pawl` exists once the engine is open.
    pub fn remember_client(&self) -> Result<()> {
        let is_followed = children(self.root(), "servers").into_iter().any(|server| follows(server) == Ok(true));
        let Some(folder) = CLIENTS_FOLDER.get().filter(|_| is_followed) else { return Ok(()) };
        let file = self.folder().join(LATEST);
        std::fs::write(&file, folder.to_string_lossy().as_bytes())
            .map_err(|error| ConfigError::new(&file, format!("It cannot be written: {error}.")))
    }
}

pub(crate) fn follows(server: Node<'_>) -> Result<bool> {
    Ok(server.optional("follow_client")?.unwrap_or(false))
}

pub(crate) fn of(server: Node<'_>, config: &Config) -> Result<PathBuf> {
    let own = server.get("cwd").map_or(Ok(config.folder().to_owned()), |cwd| path::read(cwd, config.folder()))?;
    let latest = || std::fs::read_to_string(config.folder().join(LATEST)).ok().filter(|it| Path::new(it).is_dir());
    let clients = || CLIENTS_FOLDER.get().cloned().or_else(|| latest().map(PathBuf::from));
    Ok(follows(server)?.then(clients).flatten().unwrap_or(own))
}
