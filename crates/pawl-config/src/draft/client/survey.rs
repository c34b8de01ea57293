//! A client's servers, while its restrictions are gathered from all of its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Client, Value};
use crate::config::canonicalize;
use crate::draft::placeholders::in_shell;
use crate::draft::tool_rules::{Pattern, ToolRules, Verdict};
use crate::error::Result;

/// In a file of general settings, only a key with one of these words is likely to concern servers.
const RESTRICTING_WORDS: [&str; 9] =
    ["mcp", "permission", "sandbox", "allow", "deny", "denied", "disable", "exclude", "block"];

const SNIPPET_LISTS: [&str; 2] = ["mcpServers", "servers"];

pub(crate) struct Survey {
    /// The file that the user named, as an absolute path.
    pub path: PathBuf,
    pub top: Value,
    /// Where the client is started.
    pub project: PathBuf,
    /// Whether the user named that folder.
    pub is_project_named: bool,
    /// Whether the user or the file says that its servers are that project's.
    pub has_project: bool,
    /// See [`Imported::project_key`](super::Imported::project_key).
    pub project_key: Option<String>,
    pub servers: Vec<Listed>,
    pub notes: Vec<String>,
    /// Variables that the client loads from files of its own.
    pub loaded: BTreeMap<String, String>,
    /// The user's time-out for all servers.
    pub timeout: Option<Duration>,
}

/// A server as the client lists it.
pub(crate) struct Listed {
    pub value: Value,
    /// Why it is left out.
    pub off: Option<String>,
    pub tools: ToolRules,
}

impl Listed {
    pub(crate) fn new(value: &Value) -> Self {
        Self { value: value.clone(), off: None, tools: ToolRules::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.value.key
    }

    pub(crate) fn is_local(&self) -> bool {
        self.value.get("command").is_some()
    }

    pub(crate) fn leave_out(&mut self, why: String) {
        self.off.get_or_insert(why);
    }

    pub(crate) fn switch_off(&mut self, by: &Value) {
        self.leave_out(format!("it is switched off by {}", by.place()));
    }

    pub(crate) fn keep_in_sandbox(&mut self, by: &Value) {
        if self.is_local() {
            let place = by.place();
            self.leave_out(format!("{place} puts it in a sandbox, which Pawl cannot reproduce. Keep it in the client"));
        }
    }

    /// Applies the switches and the lists of tools in one of its entries. Every client's spelling counts in every file,
    /// since people copy entries from one client to another. Returns the keys that were read.
    pub(crate) fn restrict_by<'a>(&mut self, entry: &'a Value) -> Result<Vec<&'a str>> {
        let mut read = Vec::new();
        for setting in entry.members() {
            let names = || setting.strings().map(|names| names.iter().map(|name| listed(name)).collect::<Vec<_>>());
            match setting.key.as_str() {
                key @ ("disabled" | "enabled") if entry.flag_at(&[key])? == Some(key == "disabled") => {
                    self.switch_off(setting);
                }
                key @ "sandboxEnabled" if entry.flag_at(&[key])? == Some(true) => self.keep_in_sandbox(setting),
                "disabled" | "enabled" | "sandboxEnabled" => {}
                "disabledTools" | "excludeTools" | "disabled_tools" => self.tools.set(names()?, Verdict::Off),
                "includeTools" | "enabledTools" | "enabled_tools" => self.tools.only(names()?),
                "tools" if setting.as_str() == Some("*") => {}
                "tools" if !setting.is_table() => self.tools.only(names()?),
                _ => continue,
            }
            read.push(setting.key.as_str());
        }
        Ok(read)
    }
}

/// Gemini CLI also takes `name(arguments)` for `name`.
fn listed(name: &str) -> Pattern {
    Pattern::listed(name.split_once('(').filter(|_| name.ends_with(')')).map_or(name, |(name, _)| name))
}

impl Survey {
    pub(super) fn new(top: Value, project: Option<&Path>) -> Result<Self> {
        // A link into a repository of dotfiles still tells by its own name whose file it is.
        let path = std::path::absolute(top.file()).unwrap_or_else(|_| top.file().to_owned());
        let (is_project_named, project) = (project.is_some(), canonicalize(project.unwrap_or(Path::new(".")))?);
        let (servers, notes, loaded) = Default::default();
        let (has_project, project_key) = (is_project_named, None);
        Ok(Self {
            path,
            top,
            project,
            is_project_named,
            has_project,
            project_key,
            servers,
            notes,
            loaded,
            timeout: None,
        })
    }

    /// Finds the project and the servers. Returns where the file lists them.
    pub(super) fn begin(&mut self, client: &Client) -> &'static [&'static str] {
        let own_end = client.paths.iter().find(|end| end.starts_with('.') && self.path.ends_with(end));
        let owner = own_end.and_then(|end| self.path.ancestors().nth(end.split('/').count())?.canonicalize().ok());
        if let Some(owner) = owner.filter(|owner| !self.is_project_named && !same_file(owner, &self.home(""))) {
            (self.project, self.has_project) = (owner, true);
        }
        let is_list =
            |member: &Value| client.lists.iter().any(|list| list.len() > 1 && list.ends_with(&[member.key.as_str()]));
        let mut found = None;
        for list in client.lists {
            for server in self.top.members_at(list).iter().filter(|member| is_server(member) || !is_list(member)) {
                found.get_or_insert(*list);
                self.servers.retain(|earlier| earlier.name() != server.key);
                self.servers.push(Listed::new(server));
            }
        }
        // A README's snippet may be written for another client, or be the list alone.
        if self.servers.is_empty() && !self.is_general(client) {
            let list = SNIPPET_LISTS.iter().find_map(|key| self.top.get(key)).unwrap_or(&self.top);
            self.servers.extend(list.members().iter().filter(|member| is_server(member)).map(Listed::new));
        }
        found.or(client.lists.first().copied()).unwrap_or_default()
    }

    fn is_general(&self, client: &Client) -> bool {
        client.is_general && !self.path.to_string_lossy().ends_with("mcp.json")
    }

    pub(super) fn name_unknown_keys(&mut self, client: &Client) {
        let is_general = self.is_general(client);
        let is_known = |key: &str| {
            client.lists.iter().any(|list| list.starts_with(&[key]))
                || client.top_keys.contains(&key)
                || key == "$schema"
                || (is_general && !RESTRICTING_WORDS.iter().any(|word| key.to_lowercase().contains(word)))
        };
        let unknown = self.top.members().iter().filter(|member| !is_known(&member.key) && !is_server(member));
        self.notes.extend(unknown.map(not_understood));
    }

    /// Names the keys of a table that are not among the `known` ones.
    pub(crate) fn name_others(&mut self, table: Option<&Value>, known: &[&str]) {
        let members = table.map_or(&[][..], Value::members).iter();
        self.notes.extend(members.filter(|member| !known.contains(&member.key.as_str())).map(not_understood));
    }

    /// Says that the client's rules in `settings` stop applying to a server once it is behind Pawl.
    pub(crate) fn name_mentions(&mut self, settings: Option<&Value>, spelling: impl Fn(&str) -> String) {
        let Some(settings) = settings else { return };
        for server in self.servers.iter().filter(|server| settings.mentions(&spelling(server.name()))) {
            let (place, name) = (settings.place(), server.name());
            self.notes.push(format!(
                "{place} has rules for `{name}`, whose tools the client will know as those of `pawl`. Rename them there."
            ));
        }
    }

    /// Says that the client's allow list would keep out Pawl itself.
    pub(crate) fn needs_allowing(&mut self, list: &Value) {
        self.notes.push(format!("Add `pawl` to {}, or the client will not use it.", list.place()));
    }

    /// The files that exist among these, each once, in the order given.
    pub(crate) fn files(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Value>> {
        let mut files: Vec<Value> = Vec::new();
        for path in paths {
            if !files.iter().any(|file| same_file(file.file(), &path)) {
                files.extend(if same_file(&path, &self.path) { Some(self.top.clone()) } else { Value::read(&path)? });
            }
        }
        Ok(files)
    }

    /// For a client that merges its `files`, from the weakest to the strongest. A server takes all that weaker files
    /// say of it, but only the restrictions in stronger ones: a project may not be trusted to name a command.
    pub(crate) fn merge_servers(&mut self, files: &[Value], lists: &[&[&str]]) -> Result<()> {
        let own = files.iter().position(|file| file.file() == self.top.file()).unwrap_or(files.len());
        for server in &mut self.servers {
            let name = server.name().to_owned();
            let entry = |file: &Value| lists.iter().find_map(|list| file.at(list)?.get(&name).cloned());
            for weaker in files[..own].iter().rev().filter_map(entry) {
                server.value = weaker.overlaid(&server.value);
            }
            for stronger in files.iter().skip(own + 1).filter_map(entry) {
                server.restrict_by(&stronger)?;
            }
        }
        Ok(())
    }

    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    pub(crate) fn home(&self, path: &str) -> PathBuf {
        std::env::home_dir().unwrap_or_default().join(path)
    }

    /// The folder that a variable names, or else this one in the home folder.
    pub(crate) fn folder(&self, variable: &str, in_home: &str) -> PathBuf {
        in_shell(variable).map_or_else(|| self.home(in_home), PathBuf::from)
    }
}

/// Where an administrator keeps a client's settings on this kind of system.
pub(crate) fn system_folder(linux: &str, macos: &str, windows: &str) -> PathBuf {
    match std::env::consts::OS {
        "macos" => macos.into(),
        "windows" => windows.into(),
        _ => linux.into(),
    }
}

pub(super) fn not_understood(setting: &Value) -> String {
    format!("{} is not understood, and was not carried over.", setting.place())
}

fn is_server(value: &Value) -> bool {
    ["command", "url"].iter().any(|key| value.get(key).is_some_and(|launch| launch.get("command").is_none()))
}

fn same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
