//! Edits the hooks in a JSON settings file, and leaves the rest of its text alone.

use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::command::HookCommand;
use crate::Agent;

/// Seconds. Pawl gives up well before this, since most agents let a call run when its hook times out.
const TIME_LIMIT: usize = 40;
const BOM: &str = "\u{feff}";

/// The events that Pawl hooks. The first comes before a call, and the second after it.
fn events(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &["PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "SessionEnd"],
        Agent::Codex => &["PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionEnd"],
        Agent::Gemini => &["BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "SessionEnd"],
        Agent::Copilot => {
            &["preToolUse", "postToolUse", "postToolUseFailure", "userPromptSubmitted", "agentStop", "sessionEnd"]
        }
        Agent::Opencode => &[],
    }
}

fn wanted_hook(command: &HookCommand, event: &str) -> CstInputValue {
    let is_before_call = events(command.agent).first() == Some(&event);
    let line = command.line(is_before_call).into();
    let mut fields = vec![("type", "command".into())];
    fields.extend(match command.agent {
        Agent::Copilot => vec![("bash", line), ("timeoutSec", TIME_LIMIT.into())],
        Agent::Gemini => vec![("name", "pawl".into()), ("command", line), ("timeout", (TIME_LIMIT * 1000).into())],
        // Codex allows no more there, and warns of it at each start.
        Agent::Codex if event == "SessionEnd" => vec![("command", line), ("timeout", 3_usize.into())],
        _ => vec![("command", line), ("timeout", TIME_LIMIT.into())],
    });
    if is_before_call && matches!(command.agent, Agent::Claude | Agent::Codex) {
        fields.push(("onFailure", "block".into()));
    }
    CstInputValue::Object(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

/// Whether `text` had hooks of Pawl's, and the text with exactly one for each event.
pub(super) fn with_hooks(text: &str, command: &HookCommand) -> Result<(bool, String), String> {
    let settings = Settings::parse(if text.trim().is_empty() { "{}\n" } else { text })?;
    let had_hooks = !settings.hooks_of(command).is_empty();
    if command.agent == Agent::Copilot && settings.top.get("version").is_none() {
        settings.top.insert(0, "version", 1_usize.into());
    }
    let misshapen = |what: &str| format!("{what}. Fix that, and try again.");
    let all = settings.top.object_value_or_create("hooks").ok_or_else(|| misshapen("`hooks` is not an object"))?;
    for event in events(command.agent) {
        let list = all.array_value_or_create(event).ok_or_else(|| misshapen(&format!("`{event}` is not a list")))?;
        let wanted = wanted_hook(command, event);
        let mut old: Vec<_> = settings.hooks_of(command).into_iter().filter(|hook| hook.event == *event).collect();
        // A hook stays in its place, since Codex remembers by their places which hooks are trusted.
        match old.iter().position(|hook| !hook.has_matcher).map(|index| old.remove(index)) {
            Some(kept) if value_of(&kept.node) == value_of_input(&wanted) => {}
            Some(kept) => _ = kept.node.replace_with(wanted),
            None if command.agent == Agent::Copilot => _ = list.append(wanted),
            None => _ = list.append(CstInputValue::Object(vec![("hooks".into(), CstInputValue::Array(vec![wanted]))])),
        }
        old.into_iter().for_each(Hook::remove);
    }
    Ok((had_hooks, settings.text()))
}

/// The text without Pawl's hooks and what held only them, and whether nothing else is in it.
pub(super) fn without_hooks(text: &str, command: &HookCommand) -> Result<(String, bool), String> {
    if text.trim().is_empty() {
        return Ok((text.to_owned(), false));
    }
    let settings = Settings::parse(text)?;
    settings.hooks_of(command).into_iter().for_each(Hook::remove);
    let text = settings.text();
    let left: String = text.split_whitespace().collect();
    let is_empty = left == "{}" || (command.agent == Agent::Copilot && left == r#"{"version":1}"#);
    Ok((text, is_empty))
}

/// What a file holds of Pawl's hooks.
#[derive(Default)]
pub(super) struct Found {
    pub(super) program: PathBuf,
    /// The events round a call that have no hook for every tool.
    pub(super) missing: Vec<&'static str>,
    /// The hooks round a call, each with its event, the place of its group, and its place in that.
    pub(super) hooks: Vec<(&'static str, [usize; 2], Value)>,
    pub(super) has_comments: bool,
    pub(super) has_bom: bool,
}

pub(super) fn find(text: &str, command: &HookCommand) -> Result<Option<Found>, String> {
    let settings = Settings::parse(text)?;
    let hooks = settings.hooks_of(command);
    let Some(first) = hooks.first() else { return Ok(None) };
    let mut found = Found {
        program: first.program.clone(),
        has_comments: has_comments(&settings.root.children()),
        has_bom: settings.has_bom,
        ..Found::default()
    };
    for &event in events(command.agent).iter().take(2) {
        match hooks.iter().find(|hook| hook.event == event && !hook.has_matcher) {
            Some(hook) => found.hooks.push((event, hook.place, value_of(&hook.node))),
            None => found.missing.push(event),
        }
    }
    Ok(Some(found))
}

/// Any settings file as a value, which is null if it cannot be read.
pub(super) fn value(text: &str) -> Value {
    Settings::parse(text).map(|settings| value_of(&settings.top)).unwrap_or_default()
}

struct Settings {
    root: CstRootNode,
    top: CstObject,
    has_bom: bool,
}

/// One of Pawl's hooks in a file.
struct Hook {
    event: String,
    place: [usize; 2],
    node: CstObject,
    program: PathBuf,
    /// Whether it is only for some tools.
    has_matcher: bool,
    /// The group that it is in. Copilot's files have none.
    group: Option<CstObject>,
    all: CstObject,
}

impl Settings {
    fn parse(text: &str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_comments: true,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text.strip_prefix(BOM).unwrap_or(text), &options)
            .map_err(|error| format!("it is not valid JSON ({error}). Fix that, and try again."))?;
        let top = root.object_value().ok_or("it does not hold a JSON object. Fix that, and try again.")?;
        // An agent would read the last of two, and this would edit the first.
        let names = |object: &CstObject| Vec::from_iter(object.properties().iter().filter_map(|it| it.decoded_name()));
        let mut keys = top.object_value("hooks").as_ref().map(names).unwrap_or_default();
        keys.extend(names(&top).into_iter().filter(|name| name == "hooks"));
        keys.sort();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("it has `{}` twice. Merge the two, and try again.", pair[0]));
        }
        Ok(Self { root, top, has_bom: text.starts_with(BOM) })
    }

    fn text(&self) -> String {
        format!("{}{}", if self.has_bom { BOM } else { "" }, self.root)
    }

    fn hooks_of(&self, command: &HookCommand) -> Vec<Hook> {
        let mut hooks = Vec::new();
        let Some(all) = self.top.object_value("hooks") else { return hooks };
        for property in all.properties() {
            let event = property.decoded_name().unwrap_or_default();
            for (at, entry) in objects(property.array_value()) {
                let has_matcher = text_of(&entry, "matcher").is_some_and(|it| !["", "*", ".*"].contains(&it.as_str()));
                let (group, members) = match entry.array_value("hooks") {
                    Some(members) => (Some(entry), objects(Some(members))),
                    None => (None, vec![(0, entry)]),
                };
                for (within, node) in members {
                    let line = text_of(&node, "command").or_else(|| text_of(&node, "bash"));
                    if let Some(program) = line.and_then(|line| command.program_in(&line)) {
                        let (event, group, all) = (event.clone(), group.clone(), all.clone());
                        hooks.push(Hook { event, place: [at, within], node, program, has_matcher, group, all });
                    }
                }
            }
        }
        hooks
    }
}

impl Hook {
    /// Removes it, and whatever is left holding nothing, not even a comment.
    fn remove(self) {
        let is_bare = |nodes: Vec<CstNode>| nodes.iter().all(|it| it.is_token() || it.is_trivia() && !it.is_comment());
        let is_empty = |list: Option<CstArray>| list.is_some_and(|list| is_bare(list.children()));
        self.node.remove();
        if let Some(group) = self.group.filter(|it| is_empty(it.array_value("hooks")) && !has_comments(&it.children()))
        {
            group.remove();
        }
        if let Some(event) = self.all.get(&self.event).filter(|event| is_empty(event.array_value())) {
            event.remove();
        }
        if let Some(property) = self.all.parent().filter(|_| is_bare(self.all.children())) {
            property.remove();
        }
    }
}

fn objects(list: Option<CstArray>) -> Vec<(usize, CstObject)> {
    let elements = list.map(|list| list.elements()).unwrap_or_default();
    elements.iter().enumerate().filter_map(|(at, element)| Some((at, element.as_object()?))).collect()
}

fn text_of(object: &CstObject, key: &str) -> Option<String> {
    object.get(key)?.value()?.as_string_lit()?.decoded_value().ok()
}

fn has_comments(nodes: &[CstNode]) -> bool {
    nodes.iter().any(|node| node.is_comment() || has_comments(&node.children()))
}

fn value_of(object: &CstObject) -> Value {
    object.to_serde_value().unwrap_or_default()
}

fn value_of_input(input: &CstInputValue) -> Value {
    let root = CstRootNode::parse("", &ParseOptions::default());
    root.ok().inspect(|root| root.set_value(input.clone())).and_then(|root| root.to_serde_value()).unwrap_or_default()
}
