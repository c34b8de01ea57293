//! `pawl guard`: runs a command between two snapshots of the project, confined where the system can do that.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use pawl_hooks::{Agent, Answer};
use pawl_tools::{Sandbox, resolve_links};

pub use self::system::{Outside, end_like, keep};
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;
use crate::{Guarded, Project};

/// The hidden command of `pawl` that calls [`keep`].
pub const KEEPER_COMMAND: &str = "guard-keeper";

/// Answers a hook that comes from within the guard, given whether it is from the user's settings, and its payload.
pub type AnswerHook = fn(&Project, Agent, bool, &[u8]) -> Answer;

pub struct Request {
    /// The program, and then its arguments.
    pub command: Vec<OsString>,
    /// The same as a shell would read it, for the journal.
    pub shown: String,
    pub allow_write: Vec<PathBuf>,
    pub unconfined: bool,
    pub answer_hook: AnswerHook,
}

/// Why the command did not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    NotExecutable(String),
    #[error("{0}")]
    Refused(String),
}

/// Runs the command to its end, and records it. `tell` gets what the person should know, a sentence or two at a time.
pub async fn run(project: &Project, mut request: Request, tell: &dyn Fn(&str)) -> Result<ExitStatus, Error> {
    check_program(request.command.first().map_or(OsStr::new(""), OsString::as_os_str))?;
    if project.is_too_wide() {
        return Err(Error::Refused(project.why_too_wide()));
    }
    for place in &mut request.allow_write {
        *place = checked_place(place, &project.machine.state)?;
    }
    if !request.unconfined {
        Sandbox::check_support().map_err(|why| Error::not_confined(&why))?;
        if project.folder().join(".pawl").exists() {
            tell(
                "The project's .pawl, which is the journal of the tools in pawl.toml, is open to the command like the \
                 rest of the project.",
            );
        }
    }
    let shown = request.shown.clone();
    let prepared = system::Prepared::new(project, request, tell).map_err(Error::cannot_start)?;
    let guarded = Guarded::begin(project, &shown).await.map_err(Error::Refused)?;
    match guarded.save_git_objects().await {
        Ok(unsaved) if unsaved.is_empty() => {}
        Ok(unsaved) => tell(&not_saved(&unsaved)),
        Err(why) => tell(&format!("An undo cannot bring back Git's objects if the command removes them: {why}")),
    }
    let ended = prepared.run(tell).await;
    let exit_code = ended.as_ref().map_or_else(|error| Some(error.exit_code().into()), ExitStatus::code);
    if let Err(why) = guarded.end(exit_code).await {
        tell(&format!("The command's end could not be recorded, but the snapshot from its start is kept. {why}"));
    }
    ended
}

fn not_saved(names: &[String]) -> String {
    let (shown, rest) = names.split_at(names.len().min(pawl_core::limits::PATHS_NAMED_MAX));
    let more = if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
    format!("Too large or left out of snapshots, so that an undo cannot bring it back: {}{more}.", shown.join("; "))
}

/// So that a typing mistake leaves no action for `pawl undo --last` to find.
fn check_program(name: &OsStr) -> Result<(), Error> {
    let path = Path::new(name);
    match which::which(name) {
        Ok(_) => Ok(()),
        Err(_) if path.components().count() > 1 && path.exists() => {
            Err(Error::not_executable(name, "it is not an executable file"))
        }
        Err(_) => Err(Error::missing(name)),
    }
}

fn checked_place(named: &Path, state: &Path) -> Result<PathBuf, Error> {
    let refusal = |why: &str| Error::Refused(format!("--allow-write names {}, {why}.", named.display()));
    let place =
        named.canonicalize().map_err(|error| refusal(&format!("which cannot be used: {error}. Make it first")))?;
    if place.starts_with(resolve_links(state)) {
        return Err(refusal("which is in Pawl's state folder. That is always closed to the command"));
    }
    Ok(place)
}

impl Error {
    /// As a shell gives them, or else that of wrong usage.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Missing(_) => 127,
            Self::NotExecutable(_) => 126,
            Self::Refused(_) => 2,
        }
    }

    fn missing(name: &OsStr) -> Self {
        Self::Missing(format!("`{}` was not found. Install it, or give its path.", name.display()))
    }

    fn not_executable(name: &OsStr, why: &str) -> Self {
        Self::NotExecutable(format!("`{}` cannot be run: {why}.", name.display()))
    }

    fn not_confined(why: &str) -> Self {
        Self::Refused(format!(
            "The command cannot be confined here: {why}. With --unconfined it runs anyway: its changes to the project \
             can still be undone, but nothing keeps it from your other files or from Pawl's journal."
        ))
    }

    fn cannot_start(error: impl Display) -> Self {
        Self::Refused(format!("The guard cannot start: {error}."))
    }
}
