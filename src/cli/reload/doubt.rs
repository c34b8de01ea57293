//! Tells whether an agent's command may have written the settings.

use pawl_coding::{Machine, Project, Rules};
use pawl_config::Config;
use pawl_core::Time;
use pawl_engine::Engine;

use super::project_of;
use crate::cli::failure::Failure;
use crate::cli::render::short;

/// Settings that no person has vouched for since a command may have written them.
pub(super) struct Doubt {
    /// `pawl.toml` as it was last read. Only saving this very text ends the doubt: an edit may be about something else.
    pub(super) text: String,
    pub(super) why: String,
}

/// Words for a command that was running at one of these times, in a server's terminal or in a coding agent's shell.
pub(super) async fn command_at(times: &[Time], engine: &Engine, config: &Config) -> Option<String> {
    let look = async {
        let mut found = running(engine, times).await?;
        for project in hooked_projects(config) {
            let hooks = Rules::read(&project, project.folder()).unwrap_or_default().config(&project)?;
            let hooks = Engine::open(hooks.setup()?.setup).await?;
            let theirs = running(&hooks, times).await;
            hooks.close().await;
            found = found.or(theirs?);
        }
        Ok::<_, Failure>(found)
    };
    look.await.unwrap_or_else(|_| Some("Pawl cannot read whether a command was running as they changed.".into()))
}

async fn running(engine: &Engine, times: &[Time]) -> Result<Option<String>, Failure> {
    for time in times {
        if let Some((id, tool)) = engine.query.command_running_at(*time).await? {
            let id = short(&id);
            return Ok(Some(format!(
                "The settings changed while `{tool}` ran a command ({id}), which may have changed them."
            )));
        }
    }
    Ok(None)
}

/// The file's own project, and the one in which the client started this process.
fn hooked_projects(config: &Config) -> Vec<Project> {
    let here = Machine::from_environment().ok().zip(std::env::current_dir().ok());
    let here = here.map(|(machine, folder)| Project::find(&machine, &folder));
    let mut projects = Vec::from_iter(project_of(config).into_iter().chain(here).filter(Project::has_journal));
    projects.dedup_by(|one, other| one.folder() == other.folder());
    projects
}
