//! Starts processes inside the isolation, from a thread of its own: entering a process namespace binds a thread for good.

use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use super::canary::Canary;
use super::own_command;
use crate::error::{Context, Error, Result};

#[cfg(target_os = "linux")]
use super::namespace;

#[cfg(not(target_os = "linux"))]
mod namespace {
    use crate::error::{Error, Result};

    pub(super) fn enter_network() -> Result<()> {
        Err(Error::new("only Linux has network namespaces"))
    }

    pub(super) fn enclose_children(_first: &mut std::process::Command) -> Result<()> {
        enter_network()
    }
}

pub(crate) struct Launcher {
    commands: Sender<Command>,
    children: Receiver<io::Result<Child>>,
    thread: JoinHandle<()>,
}

impl Launcher {
    /// Must be called while the process has one thread.
    pub(crate) fn start(in_namespace: bool, canary: SocketAddr) -> Result<Self> {
        if in_namespace {
            namespace::enter_network()?;
        }
        let (commands, inbox) = mpsc::channel::<Command>();
        let (outbox, children) = mpsc::channel();
        let (report, readiness) = mpsc::channel();
        let thread = thread::spawn(move || {
            let anchor = match in_namespace.then(|| start_anchor(canary)).transpose() {
                Ok(anchor) => anchor,
                Err(why) => return drop(report.send(Err(why))),
            };
            let _ = report.send(Ok(()));
            for mut command in inbox {
                let _ = outbox.send(command.spawn());
            }
            // `wait` closes its input. When it exits, the kernel kills whatever is left in the namespace.
            let _ = anchor.map(|mut anchor| anchor.wait());
        });
        readiness.recv().context("the launcher has stopped")??;
        Ok(Self { commands, children, thread })
    }

    pub(crate) fn spawn(&self, command: Command) -> Result<Child> {
        self.commands.send(command).context("the launcher has stopped")?;
        self.children.recv().context("the launcher has stopped")?.context("cannot start a keeper")
    }

    /// Returns once the namespace, if there is one, holds no process.
    pub(crate) fn stop(self) {
        drop(self.commands);
        let _ = self.thread.join();
    }
}

fn start_anchor(canary: SocketAddr) -> Result<Child> {
    let mut command = own_command(&["anchor", &canary.to_string()])?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    namespace::enclose_children(&mut command)?;
    let mut anchor = command.spawn().context("cannot start a process namespace with its own /proc")?;
    match anchor.stdout.take().and_then(|output| BufReader::new(output).lines().next()) {
        Some(Ok(_)) => Ok(anchor),
        _ => Err(Error::new("the namespace's first process has exited")),
    }
}

/// The namespace's first process. It tries the canary from where the guard will stand, then lives until its input ends.
pub(crate) fn anchor(canary: SocketAddr) -> Result<()> {
    Canary::try_to_reach(canary);
    crate::print("ready\n")?;
    io::copy(&mut io::stdin(), &mut io::sink()).context("cannot read standard input")?;
    Ok(())
}
