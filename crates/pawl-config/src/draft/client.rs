//! A client's list of MCP servers, in the shapes that the common clients save.

use std::path::{Path, PathBuf};

use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;

use super::placeholders::{Placeholders, Text};
use crate::document::pasted;
use crate::error::{ConfigError, Result};
use crate::limits::{DATA_BYTES_MAX, SETTINGS_BYTES_MAX};
use crate::variables::is_http;
use crate::{env_file, text};

/// Where the list is in the file, first match first.
const PLACES: [&[&str]; 5] =
    [&["mcpServers"], &["servers"], &["mcp", "servers"], &["mcp.servers"], &["context_servers"]];
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

pub(super) struct Client {
    /// The key under which it lists its servers.
    pub key: &'static str,
    pub servers: Vec<Entry>,
    /// Why each of the others is left out.
    pub left_out: Vec<String>,
    /// Variables for values that the client asks for when it starts.
    pub inputs: Vec<String>,
}

pub(super) struct Entry {
    pub name: String,
    pub launch: Launch,
    /// Tools that the user has switched off.
    pub excluded: Vec<String>,
    /// The only tools that are switched on, if there is such a list.
    pub included: Option<Vec<String>>,
}

pub(super) enum Launch {
    Command { words: Vec<Text>, env: Vec<(String, Text)>, cwd: Option<PathBuf> },
    Url { url: Text, headers: Vec<(String, Text)> },
}

/// `folder` is where `pawl.toml` will be.
pub(super) fn read(path: &Path, folder: &Path) -> Result<Client> {
    let text = text::read(path, DATA_BYTES_MAX)?;
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default()).map_err(|error| {
        let hint = text.lines().nth(error.line_display().saturating_sub(1)).and_then(pasted).unwrap_or_default();
        ConfigError::new(path, format!("This is not JSON: {}.{hint}", error.kind())).on_line(error.line_display())
    })?;
    let none = || {
        ConfigError::new(path, "It lists no MCP servers. Pass the client's file that has `mcpServers` or `servers`.")
    };
    let top = parsed.value.as_ref().and_then(Value::as_object).ok_or_else(none)?;
    let (key, listed) = listed(top, folder).ok_or_else(none)?;

    let project = project_of(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
    let mut reader = Reader {
        path,
        text: &text,
        placeholders: Placeholders::new(project.as_deref().unwrap_or(folder)),
        start: project.filter(|project| project != folder),
    };
    let (mut servers, mut left_out) = (Vec::new(), Vec::new());
    for server in listed {
        let name = server.name.as_str();
        let object = server.value.as_object().ok_or_else(|| reader.wrong(server, "an object"))?;
        match reader.entry(name, object)? {
            Ok(entry) => servers.push(entry),
            Err(why) => left_out.push(format!("`{name}` is left out: {why}.")),
        }
    }
    if servers.is_empty() {
        return Err(ConfigError::new(path, format!("It has no server that Pawl can guard. {}", left_out.join(" "))));
    }
    Ok(Client { key, servers, left_out, inputs: reader.placeholders.inputs })
}

/// As in JavaScript, the last of two equal keys counts, and `null` is as good as absent.
fn get<'a>(object: &'a Object<'a>, key: &str) -> Option<&'a ObjectProp<'a>> {
    let member = object.properties.iter().rfind(|member| member.name.as_str() == key);
    member.filter(|member| !matches!(member.value, Value::NullKeyword(_)))
}

fn members<'a>(all: impl DoubleEndedIterator<Item = &'a ObjectProp<'a>>) -> Vec<&'a ObjectProp<'a>> {
    let mut seen = std::collections::HashSet::new();
    let mut last: Vec<_> = all.rev().filter(|member| seen.insert(member.name.as_str())).collect();
    last.retain(|member| !matches!(member.value, Value::NullKeyword(_)));
    last.reverse();
    last
}

fn listed<'a>(top: &'a Object<'a>, folder: &Path) -> Option<(&'static str, Vec<&'a ObjectProp<'a>>)> {
    let at = |place: &[&str]| {
        let object = place.iter().try_fold(top, |object, key| get(object, key)?.value.as_object());
        object.map_or(&[][..], |object| &object.properties)
    };
    // Claude Code keeps each project's own servers beside the user's.
    let project = at(&["projects", &folder.to_string_lossy(), "mcpServers"]);
    let all = members(PLACES.iter().flat_map(|place| at(place)).chain(project));
    let key = match PLACES.iter().position(|place| !at(place).is_empty()) {
        Some(1..=3) => "servers",
        Some(4) => "context_servers",
        _ => "mcpServers",
    };
    // A README's snippet is often the list alone.
    let is_server = |member: &&ObjectProp<'_>| {
        member.value.as_object().is_some_and(|object| ["command", "url"].iter().any(|key| object.get(key).is_some()))
    };
    let bare = || members(top.properties.iter().filter(is_server));
    Some((key, if all.is_empty() { bare() } else { all })).filter(|(_, all)| !all.is_empty())
}

/// The project that a file belongs to, which is where its client starts servers.
fn project_of(file: &Path) -> Option<PathBuf> {
    let parent = file.parent()?;
    let project = match parent.file_name()?.to_str()? {
        ".vscode" | ".cursor" | ".roo" | ".gemini" | ".zed" => parent.parent()?,
        _ if file.ends_with(".mcp.json") => parent,
        _ => return None,
    };
    project.canonicalize().ok().filter(|project| Some(project) != std::env::home_dir().as_ref())
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    placeholders: Placeholders,
    /// Where the client starts servers, if that is known and is not where Pawl would.
    start: Option<PathBuf>,
}

impl Reader<'_> {
    /// The inner error is why the server is left out.
    fn entry(&mut self, name: &str, server: &Object<'_>) -> Result<Result<Entry, &'static str>> {
        let flag = |key| server.get_boolean(key).map(|flag| flag.value);
        let kind = ["type", "transport", "transportType"].iter().find_map(|key| server.get_string(key));
        if flag("disabled") == Some(true) || flag("enabled") == Some(false) {
            return Ok(Err("it is switched off"));
        }
        let launch = if let Some(command) = get(server, "command") {
            // Zed once nested the rest under `command`.
            let nested = command.value.as_object().and_then(|inner| Some((get(inner, "path")?, inner)));
            let (command, server) = nested.unwrap_or((command, server));
            match self.command(command, server)? {
                Some(launch) => launch,
                None => return Ok(Err("it is Pawl itself")),
            }
        } else if let Some(url) = URL_KEYS.iter().find_map(|key| get(server, key)) {
            if kind.is_some_and(|kind| matches!(kind.value.as_ref(), "sse" | "ws" | "websocket")) {
                return Ok(Err("Pawl speaks stdio and Streamable HTTP, and it speaks neither. Keep it in the client"));
            }
            let address = self.string(url)?;
            let address = self.placeholders.convert(address.trim(), &[]);
            if address.plain().is_some_and(|address| !is_http(address)) {
                return Err(self.wrong(url, "an address that begins with https:// or http://"));
            }
            Launch::Url { url: address, headers: self.table(server, "headers")? }
        } else {
            return Ok(Err("it has neither a `command` nor a `url`"));
        };
        let list =
            |keys: &[&str]| keys.iter().find_map(|key| get(server, key)).map(|list| self.strings(list)).transpose();
        let excluded = list(&["disabledTools", "excludeTools"])?.unwrap_or_default();
        Ok(Ok(Entry { name: name.to_owned(), launch, excluded, included: list(&["includeTools"])? }))
    }

    fn command(&mut self, command: &ObjectProp<'_>, server: &Object<'_>) -> Result<Option<Launch>> {
        let mut env = self.table(server, "env")?;
        if let Some(file) = self.path_under(server, "envFile")? {
            let values = env_file::parse(&file, &text::read(&file, SETTINGS_BYTES_MAX)?)?;
            let more: Vec<_> = values.into_iter().filter(|(name, _)| env.iter().all(|(set, _)| set != name)).collect();
            env.extend(more.into_iter().map(|(name, value)| (name, Text::Plain(value))));
        }
        let args = get(server, "args").map(|args| self.strings(args)).transpose()?.unwrap_or_default();
        let mut words = match &command.value {
            Value::Array(_) => self.strings(command)?,
            _ => match self.string(command)? {
                // Some clients take a whole command line here.
                line if args.is_empty() && !Path::new(&line).exists() && !line.contains('\\') => {
                    shlex::split(&line).unwrap_or_else(|| vec![line])
                }
                program => vec![program],
            },
        };
        words.extend(args);
        let program = words.first().filter(|program| !program.trim().is_empty());
        let program = program.ok_or_else(|| self.wrong(command, "a program"))?;
        if Path::new(program).file_stem().is_some_and(|stem| stem == "pawl") && words.iter().any(|word| word == "mcp") {
            return Ok(None);
        }
        let own: Vec<_> = env.iter().map(|(name, _)| name.as_str()).collect();
        let words = words.iter().map(|word| self.placeholders.convert(word, &own)).collect();
        let cwd = self.path_under(server, "cwd")?.or_else(|| self.start.clone());
        Ok(Some(Launch::Command { words, env, cwd }))
    }

    fn path_under(&mut self, server: &Object<'_>, key: &str) -> Result<Option<PathBuf>> {
        let Some(member) = get(server, key) else { return Ok(None) };
        let written = self.string(member)?;
        match self.placeholders.convert(&written, &[]) {
            Text::Plain(path) => Ok(Some(crate::path::resolve(&self.placeholders.workspace, &path))),
            Text::Variables(_) => Err(self.wrong(member, "a path with no variables")),
        }
    }

    fn table(&mut self, server: &Object<'_>, key: &str) -> Result<Vec<(String, Text)>> {
        let Some(member) = get(server, key) else { return Ok(Vec::new()) };
        let table = member.value.as_object().ok_or_else(|| self.wrong(member, "an object"))?;
        let pairs = members(table.properties.iter()).into_iter().map(|entry| {
            let value = self.string(entry)?;
            Ok((entry.name.as_str().to_owned(), self.placeholders.convert(&value, &[])))
        });
        pairs.collect()
    }

    fn string(&self, member: &ObjectProp<'_>) -> Result<String> {
        scalar(&member.value).ok_or_else(|| self.wrong(member, "a string"))
    }

    fn strings(&self, member: &ObjectProp<'_>) -> Result<Vec<String>> {
        let strings = member.value.as_array().and_then(|list| list.elements.iter().map(scalar).collect());
        strings.ok_or_else(|| self.wrong(member, "a list of strings"))
    }

    fn wrong(&self, member: &ObjectProp<'_>, expected: &str) -> ConfigError {
        let why = format!("`{}` must be {expected}.", member.name.as_str());
        ConfigError::new(self.path, why).on_line(text::line_at(self.text, member.start()))
    }
}

/// People write a port or a switch without quotes.
fn scalar(value: &Value<'_>) -> Option<String> {
    match value {
        Value::StringLit(text) => Some(text.value.to_string()),
        Value::NumberLit(number) => Some(number.value.to_owned()),
        Value::BooleanLit(flag) => Some(flag.value.to_string()),
        _ => None,
    }
}
