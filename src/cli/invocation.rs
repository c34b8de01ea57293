//! What every command has: the options that all take, the configuration, and who is asking.

use std::path::PathBuf;

use pawl_config::Config;
use pawl_engine::{Caller, Engine, OnLoss, Setup};

use super::failure::Failure;
use super::journals::Journal;
use super::terminal::{self, Progress, shell_word};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Invocation {
    /// pawl.toml, or its folder [default: the nearest one]
    #[arg(long, global = true, value_name = "PATH")]
    pub(crate) config: Option<PathBuf>,
    /// Print one JSON value
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Which journal to use, in a project that has both
    #[arg(long, global = true, value_name = "WHICH")]
    pub(crate) journal: Option<Journal>,
    /// The journal that the command has found to be the one meant.
    #[arg(skip)]
    pub(super) chosen: Option<Journal>,
}

impl Invocation {
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        match self.journal.or(self.chosen) {
            Some(Journal::Hooks) => self.hooks_config(),
            _ => Ok(Config::find(self.config.as_deref())?),
        }
    }

    /// Opens the engine for `work`, and closes it however that ends. A server starts only when it is needed.
    pub(crate) async fn with_engine<T>(
        &self,
        work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.with_journal(OnLoss::Refuse, work).await
    }

    /// The same, for the commands that deal with a journal that was lost.
    pub(crate) async fn with_journal<T>(
        &self,
        on_loss: OnLoss,
        work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let engine = Engine::open(Setup { on_loss, ..self.config()?.setup()?.setup }).await?;
        let progress = Progress::new();
        engine.journal.on_progress(move |event| match event {
            Some((what, count)) => progress.show(format_args!("{what}: {count}")),
            None => progress.clear(),
        });
        let ended = work(&engine).await;
        engine.close().await;
        ended
    }

    /// The same for work that may change an action's state, after which the notices that are due are sent, and
    /// `retention` is seen to.
    pub(crate) async fn with_notices<T>(
        &self,
        work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.with_engine(async |engine| {
            let ended = work(engine).await;
            if let Ok(config) = self.config() {
                send_notices(&config, engine).await;
            }
            engine.audit.expire().await.unwrap_or_else(note_unpruned);
            ended
        })
        .await
    }

    /// Prints `value` under `--json`, and otherwise `text`.
    pub(crate) fn print(&self, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.json { terminal::print_json(value) } else { terminal::print(&text()) }
    }

    /// A command for the reader to type next, which finds the same configuration.
    pub(crate) fn command(&self, words: &str) -> String {
        let config = self.config.as_ref().map(|path| format!(" --config {}", shell_word(&path.to_string_lossy())));
        let journal = match self.journal {
            Some(Journal::Hooks) => " --journal hooks",
            Some(Journal::Tools) => " --journal tools",
            None => "",
        };
        format!("{} {words}{}{journal}", program(), config.unwrap_or_default())
    }
}

/// Notices that cannot be sent now stay in the outbox, and `check` says what they lack.
pub(crate) async fn send_notices(config: &Config, engine: &Engine) {
    if config.has_notifications()
        && let Ok(notifier) = super::serve::notifier(config, engine)
    {
        notifier.flush().await;
    }
}

pub(crate) fn note_unpruned(error: pawl_engine::StoreError) {
    terminal::note(&format!("`retention` could not prune, and will try again: {error}."));
}

/// How the reader starts Pawl. One who came by `cargo run` may have no `pawl` to type.
fn program() -> &'static str {
    let by_cargo = std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == "pawl")
        && std::env::var_os("CARGO_BIN_EXE_pawl").is_none()
        && std::env::args_os().next().is_some_and(|path| PathBuf::from(path).is_relative());
    if by_cargo { "cargo run -q --" } else { "pawl" }
}

/// The principal on the command line. It comes from the process's user id, which no variable can change.
#[cfg(unix)]
pub(crate) fn user() -> String {
    let name = uzers::get_current_username().map(|name| name.to_string_lossy().into_owned());
    name.unwrap_or_else(|| format!("uid {}", uzers::get_current_uid()))
}

#[cfg(not(unix))]
pub(crate) fn user() -> String {
    std::env::var("USERNAME").unwrap_or_else(|_| "user".to_owned())
}

/// The OS user, on a connection that lasts as long as this process.
pub(crate) fn caller(engine: &Engine) -> Caller {
    Caller::new(user(), engine.journal.new_name())
}
