//! The command that an agent runs as its hook.

use std::path::{Path, PathBuf};

use super::Scope;
use crate::Agent;

pub(super) struct HookCommand {
    pub(super) agent: Agent,
    scope: Scope,
    program: String,
}

impl HookCommand {
    pub(super) fn new(agent: Agent, scope: Scope, program: &Path) -> Result<Self, String> {
        let program = program.to_str().filter(|path| !path.contains(char::is_control)).ok_or_else(|| {
            format!("The path of Pawl, {program:?}, cannot be written in a settings file. Move it to a plainer one.")
        })?;
        Ok(Self { agent, scope, program: program.to_owned() })
    }

    pub(super) fn words(&self) -> Vec<&str> {
        let mut words = vec![self.program.as_str(), "hook", self.agent.name()];
        words.extend((self.scope == Scope::User).then_some("--user"));
        words
    }

    /// For a shell. If Pawl is missing or crashes, status 2 stops a call, and status 1 is a warning to every agent.
    pub(super) fn line(&self, is_before_call: bool) -> String {
        let on_failure = match self.agent {
            _ if !is_before_call => "exit 1",
            // Gemini lets the call run if the hook has printed nothing, whatever its status.
            Agent::Gemini => "{ echo 'The hook of Pawl failed. Run: pawl check' >&2; exit 2; }",
            _ => "exit 2",
        };
        format!("{} {} || {on_failure}", quoted(&self.program), self.words()[1..].join(" "))
    }

    /// The program of a command line that is Pawl's hook for this agent, be it another copy of Pawl or written by hand.
    pub(super) fn program_in(&self, line: &str) -> Option<PathBuf> {
        let words = shlex::split(line)?;
        let [program, hook, agent, rest @ ..] = words.as_slice() else { return None };
        let is_pawl = *program == self.program || Path::new(program).file_name()?.to_str()?.starts_with("pawl");
        // A line that goes on to do something else is the user's.
        let is_all = rest.iter().find(|word| *word != "--user").is_none_or(|word| word == "||");
        (is_pawl && hook == "hook" && agent == self.agent.name() && is_all).then(|| program.into())
    }
}

fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+@".contains(c)) {
        return word.to_owned();
    }
    // Agents replace `$NAME` in a command before any shell sees it, even between quotes.
    format!("'{}'", word.replace('\'', r"'\''").replace('$', "$''"))
}
