//! Puts Pawl's hooks into an agent's settings, takes them out, and says whether the agent will run them.

mod command;
mod file;
mod obstacles;
mod plugin;
mod settings;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Agent, Variables};
use command::HookCommand;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Project,
    /// Every project of this user.
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Updated,
    Removed,
    Unchanged,
}

/// Pawl's hooks in one settings file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Installation {
    pub agent: Agent,
    pub scope: Scope,
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// The `pawl` that the hooks run, unless the file cannot be read.
    pub program: Option<PathBuf>,
    /// Why they cannot work, each with what to do.
    pub problems: Vec<String>,
    /// What the agent's settings show that it has not been told to trust. A flag or a variable can overrule them.
    pub untrusted: Vec<String>,
}

/// The folders that settings are found from.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub project: &'a Path,
    pub home: &'a Path,
    pub variable: Variables<'a>,
}

impl Places<'_> {
    fn folder(&self, agent: Agent, scope: Scope) -> PathBuf {
        match scope {
            Scope::Project => self.project.join(agent.project_folder()),
            Scope::User => agent.user_folder(self.home, self.variable),
        }
    }

    /// The file that the hooks go in.
    pub fn file(&self, agent: Agent, scope: Scope) -> PathBuf {
        self.folder(agent, scope).join(match agent {
            Agent::Claude | Agent::Gemini => "settings.json",
            Agent::Codex => "hooks.json",
            Agent::Copilot => "hooks/pawl.json",
            Agent::Opencode => "plugins/pawl.js",
        })
    }

    /// Makes the agent's hooks run `program`, which is an absolute path. After an error, nothing has changed.
    pub fn install(&self, agent: Agent, scope: Scope, program: &Path) -> Result<Change, String> {
        let command = HookCommand::new(agent, scope, program)?;
        let path = self.file(agent, scope);
        let install = || {
            let old = file::read(&path)?.unwrap_or_default();
            let (had_hooks, new) = match agent {
                Agent::Opencode => plugin::with_hooks(&old, &command)?,
                _ => settings::with_hooks(&old, &command)?,
            };
            if new == old {
                return Ok(Change::Unchanged);
            }
            file::replace(&path, &new)?;
            Ok(if had_hooks { Change::Updated } else { Change::Added })
        };
        install().map_err(|why: String| format!("{} was left as it is: {why}", path.display()))
    }

    /// Takes out the hooks, whichever `pawl` they run, and the file and its folders if that was all they held.
    pub fn uninstall(&self, agent: Agent, scope: Scope, program: &Path) -> Result<Change, String> {
        let command = HookCommand::new(agent, scope, program)?;
        let path = self.file(agent, scope);
        let uninstall = || {
            let Some(old) = file::read(&path)? else { return Ok(Change::Unchanged) };
            let (new, is_empty) = match agent {
                Agent::Opencode if plugin::program(&old).is_some() => (String::new(), true),
                Agent::Opencode => (old.clone(), false),
                _ => settings::without_hooks(&old, &command)?,
            };
            if new == old {
                return Ok(Change::Unchanged);
            }
            // A link is the user's own, and must not be left dangling.
            if is_empty && !path.is_symlink() {
                file::remove(&path, &self.folder(agent, scope))?;
            } else {
                file::replace(&path, &new)?;
            }
            Ok(Change::Removed)
        };
        uninstall().map_err(|why: String| format!("{} was left as it is: {why}", path.display()))
    }

    /// The hooks that are in this agent's file, if any are. `program` is the running `pawl`, whatever it is called.
    pub fn installation(&self, agent: Agent, scope: Scope, program: &Path) -> Option<Installation> {
        let file = self.file(agent, scope);
        let text = file::read(&file).ok()??;
        let found = match agent {
            Agent::Opencode => Ok(settings::Found { program: plugin::program(&text)?, ..settings::Found::default() }),
            _ => settings::find(&text, &HookCommand::new(agent, scope, program).ok()?).transpose()?,
        };
        let mut installation =
            Installation { agent, scope, file, program: None, problems: Vec::new(), untrusted: Vec::new() };
        match found {
            Ok(found) => {
                obstacles::find(self, &found, &mut installation);
                installation.program = Some(found.program);
            }
            Err(why) if text.contains(&format!(" hook {agent}")) => installation.problems.push(capitalised(&why)),
            Err(_) => return None,
        }
        Some(installation)
    }

    /// The hooks of every agent, for this project and for the user.
    pub fn installations(&self, program: &Path) -> Vec<Installation> {
        let all = Agent::ALL.into_iter().flat_map(|agent| [(agent, Scope::Project), (agent, Scope::User)]);
        // In the home folder, a project's file is the user's.
        all.filter(|&(agent, scope)| scope == Scope::User || self.file(agent, scope) != self.file(agent, Scope::User))
            .filter_map(|(agent, scope)| self.installation(agent, scope, program))
            .collect()
    }
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn capitalised(sentence: &str) -> String {
    let mut letters = sentence.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
