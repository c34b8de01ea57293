//! An `allow` rule for calls like one that a person has approved.

mod save;
mod shell;

use pawl_core::{Expr, Globs, Json, MASK, Policy};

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
    pub fn for_call(policy: &Policy, tool: &str, args: &Json, when: Option<&str>) -> Result<Self, String> {
        if Globs::is_glob(tool) {
            return Err(format!("The name `{tool}` would be read as a pattern, so write its rule by hand."));
        }
        if let Some(Err(error)) = when.map(Expr::compile) {
            return Err(format!("The condition cannot be used: {error}."));
        }
        let is_coding = CODING_TOOLS.contains(&tool);
        let own = match shell::argument(policy, tool, args) {
            Some((name, command)) => {
                let others = (!is_coding).then(|| same_but(args, &[&[name], shell::HARMLESS_ARGUMENTS].concat()));
                Some(shell::condition(name, command, args) + &others.map_or(String::new(), |it| format!(" && {it}")))
            }
            None if is_coding => when.is_none().then(|| same_but(args, &[])),
            None => policy.is_terminal_call(tool, args).then(|| same_but(args, shell::HARMLESS_ARGUMENTS)),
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

/// That a call has these very arguments, apart from the `free` ones.
fn same_but(args: &Json, free: &[&str]) -> String {
    let fixed = Vec::from_iter(args.members().iter().filter(|(name, _)| !free.contains(&name.as_str())));
    let names = cel_list(free.iter().copied().chain(fixed.iter().map(|(name, _)| name.as_str())));
    let same = fixed.iter().map(|(name, value)| format!(" && args[{}] == {}", cel_string(name), cel_value(value)));
    format!("args.all(name, name in {names}){}", String::from_iter(same))
}

fn cel_value(value: &Json) -> String {
    let member = |(name, value): &(String, Json)| format!("{}: {}", cel_string(name), cel_value(value));
    match value {
        Json::String(text) => cel_string(text),
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(cel_value)).join(", ")),
        Json::Object(members) => format!("{{{}}}", Vec::from_iter(members.iter().map(member)).join(", ")),
        other => other.to_string(),
    }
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
