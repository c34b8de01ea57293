//! The text of a drafted `pawl.toml`.

use std::path::Path;
use std::time::Duration;

use pawl_core::{Definition, Json, Span};
use pawl_text::{escape, is_control};

use super::client::{Launch, Server};
use super::placeholders::Text;
use super::tool_rules::exactly;

/// How much of a server's own words a comment quotes.
const COMMENT_CHARS_MAX: usize = 110;
/// Words that begin the names of most reads.
const READING: [&str; 12] =
    ["get", "list", "read", "search", "find", "show", "describe", "view", "lookup", "count", "inspect", "status"];

pub(super) fn head(observe: bool, env_file: Option<&str>) -> String {
    let mode = if observe { "observe" } else { "enforce" };
    let mut text = format!(
        "# Pawl's set-up. Run `pawl check` after a change.\n\
         #\n\
         # A tool's tier says what happens when an agent calls it:\n\
         #   read          passes\n\
         #   reversible    runs, with its `undo` or `snapshot` recorded\n\
         #   external      waits for a person: it can be put back, but others will have seen it\n\
         #   irreversible  waits for a person, as does any tool with no tier\n\
         \n\
         # \"observe\": all runs, and the journal notes what \"enforce\" would have done. \"propose\": every change waits.\n\
         mode = \"{mode}\"\n"
    );
    text.extend(
        env_file.map(|file| format!("env_file = {}   # holds secrets: keep it out of version control\n", string(file))),
    );
    text
}

pub(super) const SAMPLE_SOURCES: &str = r#"
# The built-in file tools. They reach nothing outside this folder, and all that they change can be undone.
[files]
root = "work"

# An MCP server. `pawl init --from FILE` drafts these from a client's own list.
# [servers.shop]
# command = ["python3", "shop.py"]
# env = { SHOP_TOKEN = "${SHOP_TOKEN}" }
#
# [tools.get_order]
# tier = "read"
"#;

pub(super) const NOTIFICATION: &str = r#"
# Tells you on your desktop when something waits for you.
[[notify]]
on = ["proposed", "unknown"]
desktop = true
"#;

pub(super) const ACCEPTED_READ: &str = "tier = \"read\"   # its server says that it changes nothing\n";
pub(super) const OTHER_ANSWERS: &str =
    "# The preset's undo needs a newer version of this server.\ntier = \"irreversible\"\nundo = []\n";

pub(super) const SAMPLE_RULES: &str = r#"
# A standing decision: "allow", "deny" or "propose".
# [[rules]]
# tools = ["refund"]
# when = "args.amount <= 20"
# then = "allow"
# why = "Small refunds need nobody."

# A ceiling, past which a change waits for a person.
# [[budgets]]
# tools = ["*"]
# max = 100
# per = "1h"
"#;

/// A TOML string, with nothing in it that could act on a terminal.
pub(super) fn string(text: &str) -> String {
    let characters = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_control(c) => format!("\\u{:04X}", c as u32),
        _ => c.to_string(),
    });
    format!("\"{}\"", characters.collect::<String>())
}

fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if bare { name.to_owned() } else { string(name) }
}

/// Comment lines, whatever the text holds.
pub(super) fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(escape) {
        match lines.last_mut().filter(|line| line.len() + word.len() < COMMENT_CHARS_MAX) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word),
        }
    }
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

/// A path under `folder` is written relative to it, so that the two can move together.
pub(super) fn path(path: &Path, folder: &Path) -> String {
    let shown = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
    string(&if shown.is_empty() || shown.starts_with('~') { format!("./{shown}") } else { shown.into_owned() })
}

fn list(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| string(item)).collect::<Vec<_>>().join(", "))
}

/// How the server is started or reached, and how long it is waited for.
pub(super) fn server(entry: &Server, folder: &Path) -> String {
    let table = |name: &str, pairs: &[(String, Text)]| -> String {
        pairs.iter().map(|(member, value)| format!("{name}.{} = {}\n", key(member), string(&value.written()))).collect()
    };
    let launch = match &entry.launch {
        Launch::Url { url, headers } => format!("url = {}\n{}", string(&url.written()), table("headers", headers)),
        Launch::Command { words, env, cwd, .. } => {
            let words = words.iter().map(|word| match word.plain() {
                Some(word) => string(word),
                None => format!("{{ expand = {} }}", string(&word.written())),
            });
            let cwd = cwd.as_ref().map(|cwd| format!("cwd = {}\n", path(cwd, folder))).unwrap_or_default();
            format!("command = [{}]\n{cwd}{}", words.collect::<Vec<_>>().join(", "), table("env", env))
        }
    };
    // A server that hangs as it starts is not waited for as long as a slow call is.
    let default = pawl_core::limits::TIMEOUT_DEFAULT;
    let start = entry.start_timeout.or(entry.timeout.filter(|timeout| *timeout > default).and(Some(default)));
    let time = |key: &str, time: Option<Duration>| time.map(|time| format!("{key} = \"{}\"\n", Span(time)));
    let times: String = [time("timeout", entry.timeout), time("start_timeout", start)].into_iter().flatten().collect();
    format!("[servers.{}]\n{launch}{times}", key(&entry.name))
}

pub(super) fn tool_lists(include: Option<&[String]>, exclude: &[String]) -> String {
    let include = include.map(|tools| format!("include_tools = {}   # the client had only these on\n", list(tools)));
    let exclude = (!exclude.is_empty()).then(|| format!("exclude_tools = {}   # off in the client\n", list(exclude)));
    include.into_iter().chain(exclude).collect()
}

pub(super) fn tool(name: &str, settings: &str) -> String {
    format!("\n[tools.{}]\n{settings}", key(name))
}

/// The settings of a tool that Pawl does not know. What its server says of it goes no further than a comment.
pub(super) fn unknown(tool: &Definition) -> String {
    let description = tool.description();
    let first = description.trim().lines().next().unwrap_or("");
    let about: String = first.split_inclusive(". ").next().unwrap_or("").chars().take(2 * COMMENT_CHARS_MAX).collect();
    let whole = tool.raw.to_json();
    let says = |hint, value| whole.get("annotations").and_then(|hints| hints.get(hint)) == Some(&Json::Bool(value));
    let sounds_like_read = READING
        .iter()
        .any(|verb| tool.name.strip_prefix(verb).is_some_and(|rest| !rest.starts_with(|c: char| c.is_lowercase())));
    let suggestion = if says("readOnlyHint", true) {
        "tier = \"read\", if you believe the server, which says that it changes nothing."
    } else if sounds_like_read && !says("readOnlyHint", false) {
        "tier = \"read\", if it changes nothing, as its name suggests."
    } else if says("destructiveHint", true) {
        "leave it irreversible. The server says that it can destroy things."
    } else {
        "tier = \"reversible\", with an `undo` or a `snapshot`, if it can be put back."
    };
    format!("{}# Suggestion: {suggestion}\ntier = \"irreversible\"\n", comment(&about))
}

pub(super) fn propose_rule(tools: &[String]) -> String {
    let tools: Vec<_> = tools.iter().map(|tool| exactly(tool)).collect();
    format!("\n[[rules]]\ntools = {}\nthen = \"propose\"\nwhy = \"The client was set to ask first.\"\n", list(&tools))
}
