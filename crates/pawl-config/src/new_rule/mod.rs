//! An `allow` rule for calls like one that a person has approved.

mod save;
mod shell;

use pawl_core::{Expr, Globs, Json, MASK};

pub use self::save::AddedRule;
use crate::coding::CODING_TOOLS;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NewRule {
    pub tool: String,
    pub when: Option<String>,
}

impl NewRule {
    /// It covers the whole tool, unless the tool can do anything: a terminal gets one command, and a coding agent's
    /// other tools these very arguments. `when` narrows it, and takes the place of the latter.
    pub fn for_call(tool: &str, args: &Json, when: Option<&str>) -> Result<Self, String> {
        if Globs::is_glob(tool) {
            return Err(format!("The name `{tool}` would be read as a pattern, so write its rule by hand."));
        }
        if let Some(Err(error)) = when.map(Expr::compile) {
            return Err(format!("The condition cannot be used: {error}."));
        }
        let own = match args.get("command").and_then(Json::as_str) {
            Some(command) => Some(shell::condition(command, args)),
            None if CODING_TOOLS.contains(&tool) && when.is_none() => Some(same_arguments(args)),
            None => None,
        };
        if own.as_ref().is_some_and(|own| own.contains(MASK)) {
            return Err("The call holds a secret, which a rule would have to spell out. Write one by hand.".into());
        }
        let when = match (own, when) {
            (Some(own), Some(when)) => Some(format!("{own} && ({when})")),
            (own, when) => own.or(when.map(str::to_owned)),
        };
        match when.as_deref().map(Expr::compile) {
            Some(Err(error)) => Err(format!("No rule can be made for this call: {error}.")),
            _ => Ok(Self { tool: tool.to_owned(), when }),
        }
    }

    /// As a table of `pawl.toml`.
    pub fn to_toml(&self) -> String {
        format!("[[rules]]\n{}\n", self.settings().join("\n"))
    }

    fn settings(&self) -> Vec<String> {
        let when = self.when.iter().map(|when| format!("when = {}", toml_string(when)));
        let tools = format!("tools = [{}]", toml_string(&self.tool));
        [tools].into_iter().chain(when).chain(["then = \"allow\"".to_owned()]).collect()
    }
}

/// The arguments are a coding agent's tool's, whose names are Pawl's own.
fn same_arguments(args: &Json) -> String {
    let value = |value: &Json| match value {
        Json::Array(items) => cel_list(items.iter().map(Json::to_text)),
        other => cel_string(&other.to_text()),
    };
    let same = args.members().iter().map(|(name, it)| format!(" && args.{name} == {}", value(it)));
    format!("size(args) == {}{}", args.members().len(), String::from_iter(same))
}

/// Both languages spell an escape so. What would hide from a reader is escaped too.
fn quoted(text: &str, quote: char) -> String {
    let letter = |letter: char| match letter {
        _ if letter == quote || letter == '\\' => format!("\\{letter}"),
        _ if letter.is_control() || pawl_text::escape(&letter.to_string()) != letter.to_string() => {
            format!("\\U{:08x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    format!("{quote}{}{quote}", String::from_iter(text.chars().map(letter)))
}

fn toml_string(text: &str) -> String {
    quoted(text, '"')
}

fn cel_string(text: &str) -> String {
    quoted(text, '\'')
}

fn cel_list(items: impl Iterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", Vec::from_iter(items.map(|item| cel_string(item.as_ref()))).join(", "))
}

#[cfg(test)]
mod tests;
