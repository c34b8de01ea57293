//! Keeps a long-lived command on its settings as their files have them, and runs its chores under those.

mod doubt;
mod files;

use std::convert::Infallible;
use std::path::PathBuf;

use pawl_coding::{Acceptance, Machine, Project, Rules};
use pawl_config::{Assembled, Config, ConfigError, Document, FILE_NAME};
use pawl_core::Mode;
use pawl_engine::{Engine, Source};
use pawl_limits::config::{RELOAD_CONFIRM_WAIT, RELOAD_LOOK_INTERVAL, RELOAD_RETRY_WAIT};
use pawl_mcp::Upstream;
use pawl_web::Notifier;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use self::doubt::{Doubt, command_at};
use self::files::Stamps;
use super::failure::Failure;
use super::serve::notifier;
use super::signals::Hangups;
use super::terminal;

/// The project whose own `pawl.toml` the settings are from, or would be.
pub(crate) fn project_of(config: &Config) -> Option<Project> {
    let project = Project::find(&Machine::from_environment().ok()?, config.folder());
    (project.folder().join(FILE_NAME) == config.path()).then_some(project)
}

/// The same journal's settings, as the files now have them.
pub(crate) fn read_again(config: &Config) -> Result<Config, ConfigError> {
    if config.is_for_hooks() {
        let project =
            project_of(config).ok_or_else(|| ConfigError::new(config.folder(), "It is no longer a project."))?;
        Rules::read(&project, project.folder())?.config(&project)
    } else if config.text().is_empty() && !config.path().exists() {
        Ok(config.clone())
    } else {
        Config::find(Some(config.path()))
    }
}

/// What a command does about a reload.
pub(crate) trait Follower {
    /// Refuses settings that it cannot go on with, after the `old` ones.
    fn check(&self, _config: &Config, _old: &Config) -> Result<(), String> {
        Ok(())
    }

    fn follow(&self, _config: &Config, _engine: &Engine, _upstreams: &[Upstream]) {}
}

impl Follower for () {}

impl Follower for pawl_mcp::Gateway {
    fn follow(&self, _: &Config, _: &Engine, upstreams: &[Upstream]) {
        self.reload(upstreams.to_vec());
    }
}

pub(crate) struct Reloader {
    pub(crate) engine: Engine,
    /// The last settings that were taken whole, and their servers.
    pub(crate) config: Config,
    pub(crate) upstreams: Vec<Upstream>,
    /// Where the inbox is, if this process serves it.
    pub(crate) inbox_url: Option<String>,
    first: Config,
    /// The files as they were for `config`, and when they were last read.
    taken: Stamps,
    read: Stamps,
    /// The file was one that `pawl trust` had accepted.
    was_accepted: bool,
    doubt: Option<Doubt>,
    hangups: Hangups,
    background: JoinSet<()>,
    notifying: JoinSet<()>,
    retiring: Vec<(Upstream, tokio::task::JoinHandle<()>)>,
}

fn files_of(config: &Config) -> impl Iterator<Item = PathBuf> {
    config.files().into_iter().chain(project_of(config).map(|project| project.accepted_copy()))
}

fn acceptance(config: &Config) -> Option<Acceptance> {
    project_of(config).map(|project| project.acceptance())
}

impl Reloader {
    /// Opens the engine. It starts no server, and no chore.
    pub(crate) async fn open(config: Config) -> Result<Self, Failure> {
        let (hangups, taken) = (Hangups::new()?, Stamps::of(files_of(&config)));
        let is_outdated =
            !config.is_for_hooks() && Document::read(config.path()).is_ok_and(|now| now.text() != config.text());
        let read = if is_outdated { Stamps::of([]) } else { taken.clone() };
        let Assembled { setup, upstreams } = config.setup()?;
        Ok(Self {
            engine: Engine::open(setup).await?,
            was_accepted: acceptance(&config) == Some(Acceptance::Accepted),
            first: config.clone(),
            config,
            upstreams,
            inbox_url: None,
            taken,
            read,
            doubt: None,
            hangups,
            background: JoinSet::new(),
            notifying: JoinSet::new(),
            retiring: Vec::new(),
        })
    }

    /// Starts the chores, in the place of those of the settings before.
    pub(crate) fn start_chores(&mut self) {
        (self.background, self.notifying) = (JoinSet::new(), JoinSet::new());
        let (engine, config) = (self.engine.clone(), &self.config);
        let made = config.has_notifications().then(|| match &self.inbox_url {
            Some(url) => Ok(Notifier::new(engine.clone(), config.notifications()?, url)),
            None => notifier(config, &engine),
        });
        match made {
            Some(Ok(notifier)) => drop(self.notifying.spawn(notifier.run())),
            Some(Err(failure)) => _ = failure.report(false),
            None => {}
        }
        let audit = engine.audit.clone();
        self.background.spawn(async move { audit.keep_expiring(super::invocation::note_unpruned).await });
        self.background.spawn(async move { engine.actions.run_background().await });
    }

    /// From now on it starts no approved action.
    pub(crate) fn stop_background(&mut self) {
        self.background.abort_all();
    }

    pub(crate) async fn stop_chores(&mut self) {
        self.background.shutdown().await;
        self.notifying.shutdown().await;
    }

    /// Waits for the changes in flight, and stops every server.
    pub(crate) async fn close(mut self) {
        self.stop_chores().await;
        self.engine.close().await;
        for (upstream, _) in self.retiring {
            upstream.close().await;
        }
    }

    /// Reloads at each save, and at SIGHUP.
    pub(crate) async fn run(&mut self, follower: &impl Follower) -> Infallible {
        let (mut last, mut failure) = (self.taken.clone(), None::<(String, Instant)>);
        loop {
            let is_asked =
                tokio::select! { () = self.hangups.next() => true, () = sleep(RELOAD_LOOK_INTERVAL) => false };
            let now = self.taken.again();
            // A file that differs from one look to the next is still being written.
            let is_saved = now == last && now != self.read;
            // What a failed reload lacked may be a file that these settings do not name.
            let is_due = now == last && failure.as_ref().is_some_and(|(_, at)| at.elapsed() >= RELOAD_RETRY_WAIT);
            last = now.clone();
            if !(is_asked || is_saved || is_due) {
                continue;
            }
            let earlier = std::mem::replace(&mut self.read, now);
            let reloaded = Box::pin(self.reload(is_asked, &earlier, follower)).await;
            let was = std::mem::replace(&mut failure, reloaded.clone().err().map(|why| (why, Instant::now())));
            if is_asked || is_saved || was.map(|(why, _)| why) != reloaded.clone().err() {
                let fault = reloaded.unwrap_or_else(|why| {
                    Some(format!(
                        "A running Pawl could not reload its settings, so the last good ones stay in force. {why}"
                    ))
                });
                // A server changes its routes on this task, and must have done so before anybody is told.
                tokio::task::yield_now().await;
                terminal::note(&fault.clone().unwrap_or(format!("{} is reloaded.", self.config.path().display())));
                self.engine.actions.set_settings_fault(fault).await;
            }
        }
    }

    /// Gives words for a person if it has taken only a part of the settings.
    async fn reload(
        &mut self,
        is_asked: bool,
        earlier: &Stamps,
        follower: &impl Follower,
    ) -> Result<Option<String>, String> {
        let words = |error: ConfigError| error.to_string();
        let new = read_again(&self.config).map_err(words)?;
        let (file, fixed) = (new.path().display().to_string(), new.fixed_changes(&self.first));
        if !is_asked && !new.is_for_hooks() && new.text().trim().is_empty() && !self.config.text().trim().is_empty() {
            return Err(format!(
                "{file} is empty, as it is while an editor saves it. If you mean that, put a comment in it."
            ));
        }
        let new = new.after(&self.config).map_err(words)?;
        if let Some(doubt) = self.doubt(&new, is_asked, earlier).await {
            // No server, notification or new principal of it is taken.
            let Assembled { mut setup, .. } =
                self.config.setup_keeping(&self.config, &self.upstreams).map_err(words)?;
            (setup.pins, setup.confirm) = (self.engine.catalog.pins(), self.engine.catalog.confirmation());
            setup.sources = self.engine.catalog.sources();
            setup.policy.tighten(new.policy().clone());
            setup.policy.approvers.narrow(&new.policy().approvers);
            setup.policy.epoch = self.engine.policy().epoch.max(new.policy().epoch);
            if setup.policy.mode == Mode::Observe {
                setup.policy.mode = new.policy().mode;
            }
            self.engine = self.engine.reload(setup).await;
            follower.follow(&self.config.narrowed_by(new), &self.engine, &self.upstreams);
            self.start_chores();
            return Ok(Some(format!(
                "Of {file}, a running Pawl has taken only what is stricter in its rules, budgets, mode and principals. {doubt}"
            )));
        }
        follower.check(&new, &self.config)?;
        let Assembled { setup, upstreams } = new.setup_keeping(&self.config, &self.upstreams).map_err(words)?;
        self.check(&setup, &upstreams).await?;
        self.engine = self.engine.reload(setup).await;
        self.retire(upstreams);
        let acceptance = acceptance(&new);
        self.taken = self.read.for_files(files_of(&new));
        (self.read, self.was_accepted, self.config) =
            (self.taken.clone(), acceptance == Some(Acceptance::Accepted), new);
        self.hand_over(follower);
        Ok(if !fixed.is_empty() {
            Some(format!("{file} is reloaded, except for {}: restart Pawl to change that.", fixed.join(" and ")))
        } else if self.config.is_for_hooks() && acceptance == Some(Acceptance::NotAccepted) {
            Some(format!("For coding agents, {file} can only make the defaults stricter, until you run `pawl trust`."))
        } else {
            None
        })
    }

    /// Why an agent may have written the new settings, and how a person says that it was they.
    async fn doubt(&mut self, new: &Config, is_asked: bool, earlier: &Stamps) -> Option<String> {
        // The hooks' rules are made from what is accepted already.
        if new.is_for_hooks() {
            return None;
        } else if self.was_accepted && new.text() != self.config.text() {
            if acceptance(new) == Some(Acceptance::NotAccepted) {
                return Some("It has changed since you accepted it. Read it, and then run `pawl trust`.".into());
            }
            self.doubt = None;
        }
        let is_vouched_for = |doubt: &Doubt| doubt.text == new.text() && self.read.is_rewritten(new.path(), earlier);
        let times = self.read.times_since(if self.doubt.is_some() { earlier } else { &self.taken });
        let standing = self.doubt.take().filter(|doubt| !is_vouched_for(doubt));
        if is_asked {
            return None;
        }
        let command = command_at(&times, &self.engine, new).await;
        let why = command.or(standing.map(|doubt| doubt.why))?;
        self.doubt = Some(Doubt { text: new.text().to_owned(), why: why.clone() });
        Some(format!("{why} Read the file. If all is yours, save it again unchanged, or send Pawl SIGHUP."))
    }

    /// Refuses settings under which the gate would refuse every change.
    async fn check(&self, setup: &pawl_engine::Setup, upstreams: &[Upstream]) -> Result<(), String> {
        let seen = self.engine.journal.epoch().await.unwrap_or_default();
        if setup.policy.epoch < seen && setup.policy.epoch != self.engine.policy().epoch {
            return Err(format!("The journal has seen epoch {seen}. Set `epoch` to at least that."));
        }
        // A new server is not started for this, since the one that it replaces may hold its port.
        let are_known = upstreams.iter().all(|upstream| self.upstreams.iter().any(|known| known.is(upstream)));
        let Some(confirm) = setup.confirm.as_ref().filter(|_| are_known) else { return Ok(()) };
        let declared = self.engine.journal.remembered_tools().await.unwrap_or_default();
        let names = declared.into_iter().map(|tool| tool.name).collect();
        timeout(RELOAD_CONFIRM_WAIT, confirm(names)).await.unwrap_or(Ok(()))
    }

    /// Stops the servers that are not among these, each once it has answered its calls.
    fn retire(&mut self, upstreams: Vec<Upstream>) {
        self.retiring.retain(|(_, retiring)| !retiring.is_finished());
        for old in std::mem::replace(&mut self.upstreams, upstreams) {
            if !self.upstreams.iter().any(|kept| kept.is(&old)) {
                self.retiring.push((old.clone(), tokio::spawn(async move { old.retire().await })));
            }
        }
    }

    fn hand_over(&mut self, follower: &impl Follower) {
        follower.follow(&self.config, &self.engine, &self.upstreams);
        self.start_chores();
    }
}
