//! `mcp`.

use pawl_engine::Caller;
use pawl_mcp::{Gateway, serve_stdio};
use pawl_web::Telemetry;

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, caller};
use super::labels::LabelArgs;
use super::reload::Reloader;
use super::signals::Signals;

pub(crate) async fn run(here: &Invocation, labels: LabelArgs) -> Result<Exit, Failure> {
    let labels = labels.labels()?;
    let config = here.config()?;
    config.started_by_client();
    let (mut signals, mut live) = (Signals::new()?, Reloader::open(config).await?);
    _ = live.config.remember_client().map_err(|error| super::terminal::error(&error.to_string()));
    let gateway = Gateway::new(live.engine.clone(), live.upstreams.clone(), live.engine.policy().limits);
    let telemetry = Telemetry::start(&live.engine, &|name| live.config.variable(name), false);
    let serving = serve_stdio(gateway.clone(), Caller { labels, ..caller(&live.engine) });
    live.start_chores();
    // Clients send SIGTERM soon after they close our input. Dying of it would leave a change in flight unknown.
    let served = tokio::select! {
        biased;
        () = signals.next() => Ok(()),
        served = serving => served,
        never = live.run(&gateway) => match never {},
    };
    live.close().await;
    telemetry.flush().await;
    served.map(|()| Exit::Done).map_err(|error| Failure::usage(format!("The connection failed: {error}.")))
}
