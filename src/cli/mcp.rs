//! `mcp`.

use pawl_config::Assembled;
use pawl_engine::Engine;
use pawl_mcp::{Gateway, serve_stdio};

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, caller};

pub(crate) async fn run(here: &Invocation) -> Result<Exit, Failure> {
    let Assembled { setup, upstreams } = here.config()?.setup()?;
    let engine = Engine::open(setup).await?;
    let gateway = Gateway::new(engine.clone(), upstreams, engine.policy().limits);
    let keeper = engine.clone();
    let keeping = tokio::spawn(async move { keeper.keep().await });
    // Clients send SIGTERM soon after they close our input. Dying of it would leave a change in flight unknown.
    let served = tokio::select! {
        biased;
        () = told_to_stop() => Ok(()),
        served = serve_stdio(gateway, caller(&engine)) => served,
    };
    keeping.abort();
    engine.close().await;
    served.map(|()| Exit::Done).map_err(|error| Failure::usage(format!("The connection failed: {error}.")))
}

#[cfg(unix)]
async fn told_to_stop() {
    use tokio::signal::unix::{SignalKind, signal};

    match signal(SignalKind::terminate()) {
        Ok(mut terminated) => drop(terminated.recv().await),
        Err(_) => std::future::pending().await,
    }
}

#[cfg(not(unix))]
async fn told_to_stop() {
    std::future::pending().await
}
