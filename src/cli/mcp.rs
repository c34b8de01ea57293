//! `mcp`.

use pawl_config::Assembled;
use pawl_engine::Engine;
use pawl_mcp::{Gateway, serve_stdio};
use pawl_web::Telemetry;
use tokio::task::JoinSet;

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, caller};
use super::serve::notifier;
use super::signals::Signals;

pub(crate) async fn run(here: &Invocation) -> Result<Exit, Failure> {
    let config = here.config()?;
    config.started_by_client();
    let Assembled { setup, upstreams } = config.setup()?;
    let (mut signals, engine) = (Signals::new()?, Engine::open(setup).await?);
    _ = config.remember_client().map_err(|error| super::terminal::error(&error.to_string()));
    let gateway = Gateway::new(engine.clone(), upstreams, engine.policy().limits);
    let telemetry = Telemetry::start(&engine, &|name| config.variable(name), false);
    let (keeper, mut chores) = (engine.clone(), JoinSet::new());
    chores.spawn(async move { keeper.actions.run_background().await });
    match config.has_notifications().then(|| notifier(&config, &engine)) {
        Some(Ok(notifier)) => drop(chores.spawn(notifier.run())),
        Some(Err(failure)) => _ = failure.report(false),
        None => {}
    }
    // Clients send SIGTERM soon after they close our input. Dying of it would leave a change in flight unknown.
    let served = tokio::select! {
        biased;
        () = signals.next() => Ok(()),
        served = serve_stdio(gateway, caller(&engine)) => served,
    };
    drop(chores);
    engine.close().await;
    telemetry.flush().await;
    served.map(|()| Exit::Done).map_err(|error| Failure::usage(format!("The connection failed: {error}.")))
}
