//! The boundary, as a program holds it.

use std::fmt;
use std::sync::Arc;

use pawl_agent::{Environment, Observer, Roles, Start};
use pawl_config::Config;
use pawl_core::{ActionId, Raw};
use pawl_engine::{Caller, Engine, Listing, Program, Selection, UndoOptions, Undos};
use serde::Serialize;
use tokio::task::JoinSet;

use super::{Action, Agent, Builder, Error, PROGRAM, Resolution, Running, Undo};

/// The gate, the journal and the tools. Clones share them. It needs a Tokio runtime.
#[derive(Clone)]
pub struct Pawl(Arc<Shared>);

struct Shared {
    engine: Engine,
    config: Config,
    roles: Option<Arc<dyn Roles>>,
    observer: Option<Arc<dyn Observer>>,
    /// Probes unknown actions, and runs what other processes approve or ask to be undone. It ends with this.
    _keeper: JoinSet<()>,
}

impl Pawl {
    /// Begins the set-up.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) async fn new(
        engine: Engine,
        config: Config,
        roles: Option<Arc<dyn Roles>>,
        observer: Option<Arc<dyn Observer>>,
    ) -> Self {
        let (mut keeper, kept) = (JoinSet::new(), engine.clone());
        let program = Program::new(&engine.undoer);
        // A journal that cannot be written can still be read, and refuses each change itself.
        _ = program.announce(&engine.undoer).await;
        keeper.spawn(async move {
            _ = tokio::join!(
                kept.actions.run_background(),
                program.attend(&kept.undoer),
                kept.audit.keep_expiring(drop)
            )
        });
        Self(Arc::new(Shared { engine, config, roles, observer, _keeper: keeper }))
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub(super) fn observer(&self) -> Option<Arc<dyn Observer>> {
        self.0.observer.clone()
    }

    pub(super) fn resolve_agent(&self, agent: &Agent) -> Result<pawl_agent::Agent, Error> {
        let Shared { config, roles, .. } = &*self.0;
        agent.resolve(&Environment {
            vars: config.vars(),
            variable: &|name| config.variable(name),
            roles: roles.as_deref(),
        })
    }

    /// Runs an agent until it is done, or must wait. An error means that nothing was called; all else is in the run.
    pub fn run<'a>(&'a self, agent: &'a Agent, task: &str) -> Running<'a> {
        let start = Start { task: Some(task.to_owned()), observer: self.0.observer.clone(), ..Start::default() };
        Running { pawl: self, agent, start }
    }

    /// Goes on with a run that any process began, repeating nothing that was recorded.
    pub fn resume<'a>(&'a self, agent: &'a Agent, run: &str) -> Running<'a> {
        let start = Start { resume_only: true, observer: self.0.observer.clone(), ..Start::default() };
        Running { pawl: self, agent, start }.id(run)
    }

    /// An action as it is now. Here and below, a unique prefix of its id will do.
    pub async fn action(&self, id: &str) -> Result<Action, Error> {
        shown(self.engine().journal.report(&self.find(id).await?).await)
    }

    /// The actions that wait for a person, oldest first.
    pub async fn proposals(&self) -> Result<Vec<Action>, Error> {
        let listing = Listing { state: Some(pawl_core::State::Proposed), ..Listing::default() };
        let newest_first = self.engine().query.list(listing, usize::MAX).await.map_err(Error::engine)?;
        Ok(newest_first.iter().rev().map(Action::of).collect())
    }

    /// Approves a proposal in the name of the person `by` and, once it has enough approvals, waits for its outcome.
    pub async fn approve(&self, id: &str, by: &str) -> Result<Action, Error> {
        shown(self.engine().actions.approve(&self.find(id).await?, by, None).await)
    }

    /// Approves it with other arguments, or with those that fill its slots. They pass the gate first.
    pub async fn approve_edited(&self, id: &str, by: &str, args: impl Serialize) -> Result<Action, Error> {
        shown(self.engine().actions.approve(&self.find(id).await?, by, Some(Raw::of(&args))).await)
    }

    /// Denies a proposal. The agent's model is told `why`.
    pub async fn deny(&self, id: &str, by: &str, why: &str) -> Result<Action, Error> {
        shown(self.engine().actions.deny(&self.find(id).await?, by, Some(why.to_owned())).await)
    }

    /// Takes back a proposal of its own that is no longer wanted, which makes it stale. It is an error if it has started.
    pub async fn withdraw(&self, id: &str) -> Result<Action, Error> {
        let own = self.engine().journal.find(id, Some(&Caller::new(PROGRAM, ""))).await.map_err(Error::engine)?;
        shown(self.engine().actions.withdraw_or_refuse(&own).await)
    }

    /// Settles an unknown action on a person's word.
    pub async fn resolve(&self, id: &str, by: &str, resolution: Resolution) -> Result<Action, Error> {
        shown(self.engine().actions.resolve(&self.find(id).await?, by, resolution.inner()).await)
    }

    /// Puts back a run's actions, newest first. One that conflicts with later work is left as it is.
    pub async fn undo(&self, run: &str, by: &str) -> Result<Undo, Error> {
        let options = UndoOptions { by: by.to_owned(), ..UndoOptions::default() };
        self.engine().undoer.undo(Selection::Run(run.to_owned()), &options).await.map(Undo::of).map_err(Error::engine)
    }

    /// Takes back the undos of a run, oldest action first. Files are restored from what each undo saved. An action that
    /// was undone by a call is made again through the gate, and may wait for a person.
    pub async fn redo(&self, run: &str, by: &str) -> Result<Undo, Error> {
        let options = UndoOptions { by: by.to_owned(), ..UndoOptions::default() };
        self.engine().undoer.redo(Undos::OfRun(run.to_owned()), &options).await.map(Undo::of).map_err(Error::engine)
    }

    /// Waits for the changes in flight, stops the servers and closes the journal. Ending without this is a crash, which
    /// leaves those changes unknown and loses nothing else.
    pub async fn close(&self) {
        self.engine().close().await;
    }

    async fn find(&self, id: &str) -> Result<ActionId, Error> {
        self.engine().journal.find(id, None).await.map_err(Error::engine)
    }
}

fn shown(report: Result<pawl_engine::Report, impl Into<pawl_engine::Error>>) -> Result<Action, Error> {
    report.map(|report| Action::of(&report)).map_err(Error::engine)
}

impl fmt::Debug for Pawl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pawl").field("folder", &self.0.config.folder()).finish_non_exhaustive()
    }
}
