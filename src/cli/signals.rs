//! Ctrl-C and SIGTERM, at which a long-lived command stops in good order, and SIGHUP.

use super::failure::Failure;

/// They are caught from the moment that this is made.
#[cfg(unix)]
pub(crate) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub(crate) fn new() -> Result<Self, Failure> {
        use tokio::signal::unix::{SignalKind, signal};
        let listen =
            |kind| signal(kind).map_err(|error| Failure::usage(format!("Pawl cannot listen for signals: {error}.")));
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }

    /// Waits for SIGTERM alone.
    pub(crate) async fn terminated(&mut self) {
        self.0[1].recv().await;
    }
}

#[cfg(not(unix))]
pub(crate) struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub(crate) fn new() -> Result<Self, Failure> {
        Ok(Self)
    }

    pub(crate) async fn next(&mut self) {
        _ = tokio::signal::ctrl_c().await;
    }

    /// There is no SIGTERM here, so this only keeps Ctrl-C from ending the process.
    pub(crate) async fn terminated(&mut self) {
        _ = tokio::signal::ctrl_c().await;
        std::future::pending().await
    }
}

/// SIGHUP, at which a long-lived command reads its settings again. It is caught from the moment that this is made.
pub(crate) struct Hangups {
    #[cfg(unix)]
    signal: tokio::signal::unix::Signal,
    #[cfg(unix)]
    had_terminal: bool,
}

/// A terminal that has been closed is none any more.
#[cfg(unix)]
fn has_terminal() -> bool {
    use std::io::IsTerminal;
    std::io::stdin().is_terminal() || std::io::stderr().is_terminal()
}

impl Hangups {
    #[cfg(unix)]
    pub(crate) fn new() -> Result<Self, Failure> {
        let listening = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup());
        let signal = listening.map_err(|error| Failure::usage(format!("Pawl cannot listen for signals: {error}.")))?;
        Ok(Self { signal, had_terminal: has_terminal() })
    }

    #[cfg(not(unix))]
    pub(crate) fn new() -> Result<Self, Failure> {
        Ok(Self {})
    }

    /// One that comes because the terminal was closed stops the command, as SIGTERM does.
    pub(crate) async fn next(&mut self) {
        #[cfg(unix)]
        if self.signal.recv().await.is_some() {
            if !self.had_terminal || has_terminal() {
                return;
            }
            _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::TERM);
        }
        std::future::pending().await
    }
}
