//! The guard's side of running the command: it starts the keeper, passes signals on, and waits for the report.

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::Builder;

use pawl_tools::Sandbox;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Pid;

use super::channel::{self, Confinement, Report, Start};
use super::signals;
use crate::guard::KEEPER_COMMAND;

/// A keeper that waits to be told what to start. It ends by itself if this is dropped first.
pub(super) struct Keeper {
    process: Child,
    channel: UnixStream,
}

impl Keeper {
    /// The command inherits `variables`. `socket` is on the keeper's command line, where any process can read it.
    pub(super) fn spawn(socket: Option<&Path>, variables: &[(&str, &Path)]) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        fcntl_setfd(&theirs, FdFlags::empty())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(KEEPER_COMMAND).arg(theirs.as_raw_fd().to_string()).args(socket).envs(variables.iter().copied());
        Ok(Self { process: command.spawn()?, channel })
    }

    pub(super) fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// Blocks until the command has ended. `None` means that the keeper was killed. Signals stay caught afterwards, so
    /// that a second Ctrl-C does not cut the last snapshot short.
    pub(super) fn run(mut self, command: Vec<OsString>, sandbox: Option<Sandbox>) -> io::Result<Option<Report>> {
        let words = |paths: Vec<PathBuf>| paths.into_iter().map(PathBuf::into_os_string).collect();
        let confinement = sandbox.map(|given| Confinement { write: words(given.write), secrets: words(given.secrets) });
        let (mut caught, orders) = (signals::catch()?, self.channel.try_clone()?);
        Builder::new().spawn(move || {
            _ = channel::send(&orders, &Start { command, confinement });
            caught
                .forever()
                .filter(signals::is_to_pass_on)
                .for_each(|origin| _ = channel::send(&orders, &origin.signal));
        })?;
        let report = channel::receive(&mut BufReader::new(&self.channel));
        _ = self.process.wait();
        Ok(report)
    }
}
