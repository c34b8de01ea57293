//! `pawl program`: serves the process that started it, on standard input and output, and ends with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pawl_config::{Config, ConfigError};
use pawl_engine::{Engine, StoreAt};
use pawl_mcp::{Lines, open_stdio};
use tokio::task::JoinSet;

use crate::link::{self, Link};
use crate::relay;
use crate::session::{Session, Who, refuse};
use crate::wire::{self, Message, Open, Problem};

/// `user` decides where a request names nobody. At `stop`, it waits for the functions that are running, and then ends.
/// `notify` makes the work of sending notifications meanwhile, and `flush` sends those that are left at the end.
pub async fn serve_parent<F: Future<Output = ()> + Send + 'static>(
    user: String,
    stop: impl Future<Output = ()>,
    notify: impl FnOnce(&Config, &Engine) -> F,
    flush: impl AsyncFnOnce(&Config, &Engine),
) {
    let mut orphaned = std::pin::pin!(orphaned());
    let (input, output, _restore) = open_stdio();
    let mut lines = Lines::new(input, wire::line_limits(pawl_core::limits::MESSAGE_BYTES_DEFAULT));
    let first = tokio::select! {
        Ok(Some(first)) = lines.next() => Message::read(first.as_deref()),
        else => return,
    };
    let opened = first.and_then(|message| Ok((message.id, Open::of(&message).map_err(|why| (message.id, why))?)));
    let (id, open) = match opened {
        Ok(opened) => opened,
        Err((id, problem)) => return refuse(id, &problem, output).await,
    };
    if let Some(url) = &open.url {
        let relay = async {
            let connected = match open.is_local() {
                true => Err(Problem::misconfigured("With a `url`, the settings and the journal are the server's.")),
                false => relay::connect(url, open.token.as_deref()).await,
            };
            match connected {
                Ok(server) => relay::relay(id, lines, output, server).await,
                Err(problem) => refuse(id, &problem, output).await,
            }
        };
        // It does not end at `stop`, which would cut off the functions that are running.
        return tokio::select! { () = relay => {}, () = orphaned => {} };
    }
    let (config, engine) = match open_engine(&open).await {
        Ok(opened) => opened,
        Err(problem) => return refuse(id, &problem, output).await,
    };
    lines.set_limits(wire::line_limits(engine.policy().limits.message_bytes_max));
    let (mut background, kept) = (JoinSet::new(), engine.clone());
    background.spawn(async move { _ = tokio::join!(kept.actions.run_background(), kept.audit.keep_expiring(drop)) });
    background.spawn(notify(&config, &engine));
    let ((link, queued), who) = (Link::new(), Who::Owner { user, run: engine.journal.new_name() });
    let session = Session::new(engine.clone(), config.clone(), who, link.clone());
    // A task, since the runtime takes longer to come round to the future that it is blocked on.
    let (stopping, stopped) = tokio::sync::oneshot::channel();
    let mut serving = tokio::spawn(async move {
        session.serve(id, lines, link::write(queued, output), async { _ = stopped.await }).await;
    });
    let stop = async {
        stop.await;
        _ = stopping.send(());
        std::future::pending::<()>().await;
    };
    tokio::select! { _ = &mut serving => {}, () = &mut orphaned => {}, () = stop => {} }
    link.close();
    serving.abort();
    drop(background);
    flush(&config, &engine).await;
    engine.close().await;
}

async fn open_engine(open: &Open) -> Result<(Config, Engine), Problem> {
    if open.token.is_some() {
        return Err(Problem::misconfigured("A `token` needs the `url` of the server that knows it."));
    } else if open.config.is_some() && (open.settings.is_some() || open.folder.is_some()) {
        return Err(Problem::misconfigured("A `config` has its own settings and folder. Give one or the other."));
    }
    let config = read_config(open).map_err(Problem::misconfigured)?;
    let mut setup = config.setup().map_err(Problem::misconfigured)?.setup;
    if open.in_memory == Some(true) {
        setup.store = StoreAt::Memory;
    }
    Ok((config, Engine::open(setup).await?))
}

fn read_config(open: &Open) -> Result<Config, ConfigError> {
    let folder = open.folder.clone().unwrap_or_else(|| PathBuf::from("."));
    let text = |folder: &Path, text: &str| Config::parse(&folder.join("(settings)"), text.to_owned(), BTreeMap::new());
    match (&open.config, &open.settings) {
        (Some(path), _) => Config::find(Some(path)),
        (None, Some(settings)) => text(&folder, settings),
        (None, None) if open.in_memory == Some(true) => text(&folder, ""),
        (None, None) => Config::nearest_or_none(&folder),
    }
}

/// Returns once the parent has ended. Its input closes then too, unless the parent has forked.
#[cfg(unix)]
fn orphaned() -> impl Future<Output = ()> {
    let parent = std::os::unix::process::parent_id();
    async move {
        while std::os::unix::process::parent_id() == parent {
            tokio::time::sleep(crate::limits::PARENT_INTERVAL).await;
        }
    }
}

#[cfg(not(unix))]
fn orphaned() -> impl Future<Output = ()> {
    std::future::pending()
}
