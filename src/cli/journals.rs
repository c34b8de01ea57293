//! Which of a project's journals a command means.
//!
//! The tools of `pawl.toml` have one, and coding agents' hooks have another, outside the project. They are apart because
//! the first must be the same for every user and service that has the file, and the second out of the agent's reach.

use std::path::PathBuf;

use pawl_coding::{Machine, Project, Rules};
use pawl_config::Config;
use pawl_core::Time;
use pawl_engine::{Engine, Listing, Report, Selection};

use super::failure::Failure;
use super::hook::Hooks;
use super::invocation::Invocation;
use super::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Journal {
    /// That of coding agents' hooks, and of `pawl guard`
    Hooks,
    /// That of the tools in pawl.toml
    Tools,
}

/// What tells the journals apart, for a command that works on one.
#[derive(Clone, Copy)]
pub(crate) enum Holding<'a> {
    Action(&'a str),
    Run(&'a str),
    LatestAction,
    /// The latest that is not yet undone.
    LatestChange,
    /// The latest that is not yet taken back.
    LatestUndo,
    /// That of the tools is meant, if there are two.
    Nothing,
}

pub(super) fn began(Report { action, .. }: &Report) -> Time {
    action.periods.wall(action.started.unwrap_or(action.created))
}

impl Invocation {
    /// The folder that `--config` names or lies in, or else the current one.
    pub(crate) fn folder(&self) -> Result<PathBuf, Failure> {
        let given = self.config.as_deref().map(|path| if path.is_dir() { path } else { path.parent().unwrap_or(path) });
        let folder = given.filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        folder
            .canonicalize()
            .map_err(|error| Failure::usage(format!("{} cannot be opened: {error}.", folder.display())))
    }

    /// The project as a coding agent that is started here would have it.
    pub(crate) fn project(&self) -> Result<Project, Failure> {
        Ok(Project::find(&Machine::from_environment().map_err(Failure::Usage)?, &self.folder()?))
    }

    /// The project whose hooks' journal a command that is run here can mean.
    fn hooked_project(&self) -> Option<Project> {
        let (machine, folder) = (Machine::from_environment().ok()?, self.folder().ok()?);
        let (project, has_file) = (Project::find(&machine, &folder), || Config::find(self.config.as_deref()).is_ok());
        match project.has_journal() {
            true => Some(project),
            false if has_file() => None,
            false => Project::with_hooks_above(&machine, &folder).or_else(|| Hooks::awaited_in(self)),
        }
    }

    /// A file that a command has broken must not stand in the way of undoing that command.
    pub(super) fn hooks_config(&self) -> Result<Config, Failure> {
        super::guard::refuse_inside()?;
        let project = self.hooked_project().map_or_else(|| self.project(), Ok)?;
        Ok(Rules::read(&project, project.folder()).unwrap_or_default().config(&project)?)
    }

    fn of(&self, journal: Journal) -> Self {
        Self { chosen: Some(journal), ..self.clone() }
    }

    /// The same invocation for each journal that is in use here, or that was asked for. There is at least one.
    pub(crate) fn journals(&self) -> Vec<Self> {
        if self.journal.is_some() || self.chosen.is_some() || self.hooked_project().is_none() {
            return vec![self.clone()];
        }
        let is_used = |config: Config| {
            config.folder().join(".pawl").exists() || config.setup().is_ok_and(|made| made.setup.expects_journal())
        };
        let tools = self.config().is_ok_and(is_used).then(|| self.of(Journal::Tools));
        [self.of(Journal::Hooks)].into_iter().chain(tools).collect()
    }

    /// The same for a server. A file that offers tools is served even before it has a journal.
    pub(crate) fn for_serving(&self) -> Self {
        let has_tools = self.journal.is_none() && self.config().is_ok_and(|config| config.has_sources());
        if has_tools { self.clone() } else { self.journals().pop().unwrap_or_else(|| self.clone()) }
    }

    /// The same for the one journal that holds what a command is about.
    pub(crate) async fn holding(&self, wanted: Holding<'_>) -> Self {
        let journals = self.journals();
        let [hooks, tools] = &journals[..] else { return journals.into_iter().next().unwrap_or_else(|| self.clone()) };
        let (chosen, other) = match hooks.newest(wanted).await > tools.newest(wanted).await {
            true => (hooks, "the tools in pawl.toml. For that one, add --journal tools"),
            false => (tools, "coding agents' hooks. For that one, add --journal hooks"),
        };
        if !matches!(wanted, Holding::Action(_) | Holding::Run(_)) {
            terminal::note(&format!("This project has another journal too, for {other}."));
        }
        chosen.clone()
    }

    /// When the newest action that is wanted began. A journal that cannot be opened has none.
    pub(super) async fn newest(&self, wanted: Holding<'_>) -> Option<Time> {
        if matches!(wanted, Holding::Nothing) {
            return None;
        }
        let look = async |engine: &Engine| {
            let report = match wanted {
                Holding::Action(id) => Some(engine.journal.report(&engine.journal.find(id, None).await?).await?),
                Holding::Run(run) => {
                    engine.query.list(Listing { run: Some(run.into()), ..Listing::default() }, 1).await?.pop()
                }
                Holding::LatestChange => match engine.undoer.select(Selection::Last(1)).await?.last() {
                    Some(id) => Some(engine.journal.report(id).await?),
                    None => None,
                },
                Holding::LatestUndo => return Ok(engine.undoer.latest_undo().await?.map(|undo| undo.began)),
                _ => engine.query.list(Listing::default(), 1).await?.pop(),
            };
            Ok(report.as_ref().map(began))
        };
        self.with_engine(look).await.ok()?
    }

    /// Opens every journal that is in use here, for a command that lists what they hold.
    pub(crate) async fn with_engines<T>(
        &self,
        work: impl AsyncFnOnce(&[Engine]) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let journals = self.journals();
        let first = journals.first().unwrap_or(self);
        first
            .with_engine(async |one| match journals.get(1) {
                None => work(std::slice::from_ref(one)).await,
                Some(second) => second.with_engine(async |other| work(&[one.clone(), other.clone()]).await).await,
            })
            .await
    }
}
