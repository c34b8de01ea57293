//! `program`.

use super::failure::{Exit, Failure};
use super::invocation::{send_notices, user};
use super::serve::notifier;
use super::signals::Signals;

pub(crate) async fn run() -> Result<Exit, Failure> {
    // The terminal's Ctrl-C reaches the parent too, which may still have outcomes to report.
    let mut signals = Signals::new()?;
    let notify = |config: &pawl_config::Config, engine: &pawl_engine::Engine| {
        let notifier = config.has_notifications().then(|| notifier(config, engine));
        let notifier = notifier.and_then(|made| made.map_err(|failure| failure.report(false)).ok());
        async move {
            if let Some(notifier) = notifier {
                notifier.run().await;
            }
        }
    };
    pawl_program::serve_parent(user(), signals.terminated(), notify, send_notices).await;
    Ok(Exit::Done)
}
