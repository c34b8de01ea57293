//! Works out simple expressions for a path or a URL in other languages, such as `Path.home() / ".ssh"`.

use std::collections::BTreeMap;

use pawl_limits::shell::PATH_BYTES_MAX;

use super::tokens::Token::{self, Name, Sign, Text};
use crate::marks::{self, NAME};

/// Names that only join or wrap the parts of a path.
const JOINERS: &str = "os path join joinpath Path pathlib resolve abspath realpath normpath expanduser expand_path str \
                       process env environ ENV get getenv File Dir glob rglob new URL";

pub(super) struct Values<'a> {
    pub(super) home: String,
    pub(super) variables: BTreeMap<&'a str, String>,
}

impl Values<'_> {
    /// `None` unless its start is known. What is not known after that is taken to be one ordinary name.
    pub(super) fn of(&self, tokens: &[Token]) -> Option<String> {
        let (mut value, mut joins) = (String::new(), false);
        let expands = tokens.iter().any(|token| matches!(token, Name("expanduser" | "expand_path")));
        for (at, token) in tokens.iter().enumerate() {
            let before = |steps: usize| at.checked_sub(steps).map(|at| tokens[at]);
            let is_member = before(1) == Some(Sign('.'));
            let part = match *token {
                Sign(',' | '/' | '.') => {
                    joins = true;
                    continue;
                }
                Sign('+') => {
                    joins = false;
                    continue;
                }
                Sign('(' | ')' | '[' | ']' | '{' | '}' | '$' | '\n') | Name("require") => continue,
                Text(..) if before(2) == Some(Name("require")) => continue,
                Name("HOME") | Text("HOME", _) if at > 0 => Some(self.home.clone()),
                Name("home" | "homedir") if is_member || tokens.get(at + 1) == Some(&Sign('(')) => {
                    Some(self.home.clone())
                }
                Name("cwd" | "getcwd") if is_member => Some(".".to_owned()),
                Name("parent") if is_member && !value.is_empty() => Some("..".to_owned()),
                Name(name) if !is_member && self.variables.contains_key(name) => self.variables.get(name).cloned(),
                Name(name) if JOINERS.split(' ').any(|joiner| joiner == name) => continue,
                Text(text, is_template) => self.text(text, is_template),
                Name(_) | Sign(_) => None,
            };
            if joins && !value.is_empty() {
                value.push('/');
            }
            let Some(part) = part.filter(|part| part.len() + value.len() < PATH_BYTES_MAX) else {
                value.extend((!value.is_empty()).then_some(NAME));
                break;
            };
            value.push_str(&part);
        }
        match value.strip_prefix('~').filter(|_| expands) {
            Some(rest) => Some(format!("{}{rest}", self.home)),
            None => Some(value).filter(|value| !value.is_empty()),
        }
    }

    fn text(&self, text: &str, is_template: bool) -> Option<String> {
        let mut pieces = text.split(|c| is_template && c == '{');
        let mut value = pieces.next().filter(|_| text.len() < PATH_BYTES_MAX)?.to_owned();
        for (inside, after) in pieces.map(|piece| piece.split_once('}').unwrap_or(("", piece))) {
            value.truncate(value.trim_end_matches('$').len());
            let is_home = ["home()", "homedir()", "env.HOME"].iter().any(|end| inside.ends_with(end));
            match self.variables.get(inside).or(is_home.then_some(&self.home)) {
                Some(known) if value.len() < PATH_BYTES_MAX => value.push_str(known),
                _ if value.is_empty() => return None,
                _ => value.push(NAME),
            }
            value.push_str(after);
        }
        Some(value).filter(|value| !value.starts_with(marks::is_mark) || marks::is_unknown(value))
    }
}
