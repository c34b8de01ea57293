//! Turns the `${…}` of the clients into Pawl's.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use crate::env_file::is_name;

/// A value from a client's file.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Text {
    /// Exactly this.
    Plain(String),
    /// Text in `pawl.toml`'s own syntax, which names at least one variable.
    Variables(String),
}

impl Text {
    pub(super) fn plain(&self) -> Option<&str> {
        if let Self::Plain(text) = self { Some(text) } else { None }
    }

    /// How it is written where variables are filled in.
    pub(super) fn written(&self) -> String {
        match self {
            Self::Plain(text) => text.replace("${", "$${"),
            Self::Variables(text) => text.clone(),
        }
    }
}

pub(super) struct Placeholders {
    pub workspace: PathBuf,
    /// The variables that stand for `${input:…}`.
    pub inputs: Vec<String>,
}

impl Placeholders {
    pub(super) fn new(workspace: &Path) -> Self {
        Self { workspace: workspace.to_owned(), inputs: Vec::new() }
    }

    /// `own` are the server's own variables: a server that is handed `${ITS_OWN}` in an argument fills it in itself.
    pub(super) fn convert(&mut self, text: &str, own: &[&str]) -> Text {
        let (mut written, mut plain, mut rest, mut variables) = (String::new(), String::new(), text, false);
        while let Some((before, (inside, after))) =
            rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            plain.push_str(before);
            match self.placeholder(inside, own) {
                Text::Plain(value) => plain.push_str(&value),
                Text::Variables(variable) => {
                    written += &(Text::Plain(std::mem::take(&mut plain)).written() + &variable);
                    variables = true;
                }
            }
            rest = after;
        }
        let tail = Text::Plain(plain + rest);
        if variables { Text::Variables(written + &tail.written()) } else { tail }
    }

    fn placeholder(&mut self, inside: &str, own: &[&str]) -> Text {
        let path = |path: &Path| Text::Plain(path.to_string_lossy().into_owned());
        let variable = inside.strip_prefix("env:").filter(|name| !name.starts_with('-')).unwrap_or(inside);
        match (variable, std::env::home_dir()) {
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR", _) => path(&self.workspace),
            ("workspaceFolderBasename", _) => path(self.workspace.file_name().unwrap_or_default().as_ref()),
            ("userHome" | "HOME", Some(home)) => path(&home),
            ("pathSeparator" | "/", _) => Text::Plain(MAIN_SEPARATOR_STR.to_owned()),
            _ if let Some(id) = inside.strip_prefix("input:") => {
                let name = variable_name(id);
                if !self.inputs.contains(&name) {
                    self.inputs.push(name.clone());
                }
                Text::Variables(format!("${{{name}}}"))
            }
            _ if is_name(variable.split(":-").next().unwrap_or("")) && !own.contains(&inside) => {
                Text::Variables(format!("${{{variable}}}"))
            }
            _ => Text::Plain(format!("${{{inside}}}")),
        }
    }
}

/// `github-token` as `GITHUB_TOKEN`.
pub(super) fn variable_name(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_").to_ascii_uppercase();
    if is_name(&name) { name } else { format!("_{name}") }
}
