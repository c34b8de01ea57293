//! Reads a client's list of MCP servers, with all that the client has switched off.
//!
//! This is what clients have in common. What is known of each one is in [`super::clients`].

mod entry;
mod server;
mod survey;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::entry::ClientEntry;
pub(super) use self::entry::{EntryStyle, pawl_entry};
pub(super) use self::survey::{Listed, Survey, system_folder};
pub(super) use self::value::Value;
use super::clients;
use super::placeholders::{Placeholders, Syntax, Text};
use super::tool_rules::ToolRules;
use crate::error::{ConfigError, Result};

/// What is known of one client.
pub(super) struct Client {
    /// How the paths of its files end. In one that begins with a dot, what goes before is a project or the home folder.
    pub paths: &'static [&'static str],
    /// Whether a file with another name is its own.
    pub recognises: fn(&Value) -> bool,
    /// Where it lists its servers. Pawl's entry goes in the first that the file has.
    pub lists: &'static [&'static [&'static str]],
    pub syntax: &'static [Syntax],
    /// Whether a value in `env` that is the name of a variable stands for that variable.
    pub takes_names_as_variables: bool,
    pub timeout: Timeout,
    /// Keys of a server that `restrict` reads, or that have no bearing on what runs behind Pawl.
    pub server_keys: &'static [&'static str],
    /// The same at the top of its file.
    pub top_keys: &'static [&'static str],
    /// Whether that file also holds settings that have nothing to do with MCP.
    pub is_general: bool,
    /// Applies what it keeps outside the entries of its servers, in this file and in others.
    pub restrict: fn(&mut Survey) -> Result<()>,
    pub entry: EntryStyle,
}

/// How long a client waits for a call.
pub(super) struct Timeout {
    pub key: &'static str,
    /// `None` if it is not known.
    pub unit: Option<Duration>,
    /// `None` if it is the same as Pawl's.
    pub default: Option<Duration>,
    /// The most that it accepts.
    pub max: Option<Duration>,
}

/// A client's set-up, in Pawl's terms.
pub(super) struct Imported {
    pub client: &'static Client,
    /// Where the file lists its servers.
    pub list: &'static [&'static str],
    /// The file, as an absolute path.
    #[cfg_attr(not(feature = "rewrite"), allow(dead_code, reason = "only rewriting needs it"))]
    pub file: PathBuf,
    /// The key of the project under which that file has more servers, as Claude Code's may.
    #[cfg_attr(not(feature = "rewrite"), allow(dead_code, reason = "only rewriting needs it"))]
    pub project_key: Option<String>,
    /// The file is the user's own, so its servers start in whichever project the client is working on.
    pub is_for_any_project: bool,
    pub servers: Vec<Server>,
    pub notes: Vec<String>,
    /// Variables for values that the client asks for when it starts.
    pub inputs: BTreeSet<String>,
    /// Variables that come from the client's environment.
    pub used: BTreeSet<String>,
    /// The values of those that the client loads from files of its own.
    pub loaded: BTreeMap<String, String>,
}

pub(super) struct Server {
    pub name: String,
    pub launch: Launch,
    pub tools: ToolRules,
    pub timeout: Option<Duration>,
    /// Whether the user chose that time-out.
    pub is_timeout_chosen: bool,
    pub start_timeout: Option<Duration>,
}

pub(super) enum Launch {
    Command { words: Vec<Text>, env: Vec<(String, Text)>, cwd: Option<PathBuf>, has_own_cwd: bool },
    Url { url: Text, headers: Vec<(String, Text)> },
}

/// `folder` is where `pawl.toml` will be.
pub(super) fn read(path: &Path, project: Option<&Path>, folder: &Path) -> Result<Imported> {
    let top = Value::read(path)?.ok_or_else(|| ConfigError::new(path, "There is no such file."))?;
    let mut survey = Survey::new(top, project)?;
    let (client, is_by_path) = clients::of(&survey.path, &survey.top);
    let list = survey.begin(client);
    (client.restrict)(&mut survey)?;
    survey.name_unknown_keys(client);

    let is_for_any_project = !survey.has_project && (is_by_path || survey.project == folder);
    let Survey { path: file, project, project_key, servers: listed, mut notes, loaded, timeout, .. } = survey;
    let mut syntax = client.syntax.to_vec();
    // A file that only looks like one client's may be written for another.
    if !is_by_path && (syntax.contains(&Syntax::Braces) || syntax.contains(&Syntax::Editor)) {
        syntax.extend([Syntax::Braces, Syntax::Editor]);
    }
    let beside = file.parent().unwrap_or(&file);
    let (inputs, used) = Default::default();
    let placeholders = Placeholders { syntax, project: &project, beside, loaded, inputs, used };
    let start = (project != folder).then(|| project.clone());
    let mut reader = server::Reader { client, placeholders, start, timeout, notes: &mut notes };
    let is_empty = listed.is_empty();
    let servers =
        listed.into_iter().filter_map(|listed| reader.server(listed).transpose()).collect::<Result<Vec<_>>>()?;
    let Placeholders { mut loaded, inputs, used, .. } = reader.placeholders;
    if servers.is_empty() {
        let why = match is_empty {
            true => "It lists no MCP servers. Pass the file in which your client keeps them, such as mcp.json.",
            false => "It has no server that Pawl can guard.",
        };
        return Err(ConfigError::new(path, format!("{why} {}", notes.join(" ")).trim_end()));
    }
    loaded.retain(|name, _| used.contains(name));
    Ok(Imported { client, list, file, project_key, is_for_any_project, servers, notes, inputs, used, loaded })
}
