//! The keeper: a small process between the guard and the command, which starts the command and outlives the guard.
//!
//! It adopts the command's orphans, so all that the command started descends from it. It ends them when the command
//! ends, or when the guard dies, so that nothing changes the project unrecorded.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread::Builder;
use std::time::{Duration, Instant};

use pawl_limits::guard::{LEFTOVER_SIGNAL_WAIT, LEFTOVER_WAIT};
use pawl_tools::Sandbox;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, getppid, kill_process, setsid, wait};

use super::channel::{self, Report, Start};
use super::{family, signals};

enum Event {
    /// A child may have ended, stopped or gone on.
    Child,
    PassOn(Signal),
    GuardGone,
}

struct Keeper {
    events: Receiver<Event>,
    command: Pid,
    guard: Option<Pid>,
    /// The process group of a confined command at a terminal.
    job: Option<Pid>,
    is_stopped: bool,
    was_asked_to_stop: bool,
    ended: Option<WaitStatus>,
}

/// The whole of the keeper's work. `socket` is the guard's socket for hooks, which a dead guard cannot remove.
pub fn keep(channel: RawFd, socket: Option<&Path>) -> io::Result<()> {
    let channel = inherited(channel)?;
    let mut orders = BufReader::new(channel.try_clone()?);
    let mut caught = signals::catch()?;
    let remove_socket = || _ = socket.map(fs::remove_file);
    let Some(start) = channel::receive::<Start>(&mut orders) else {
        remove_socket();
        return Ok(());
    };
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let guard = getppid();
    let job = family::group_of(getpid()).filter(|_| start.confinement.is_some() && File::open("/dev/tty").is_ok());
    let command = match spawn(start, channel.try_clone()?) {
        Ok(command) => command,
        Err(error) => {
            let is_missing = error.kind() == ErrorKind::NotFound;
            return channel::send(&channel, &Report::NotStarted { is_missing, why: error.to_string() });
        }
    };
    // The command stays in the guard's process group and session. What kills or stops those must not reach the keeper.
    _ = setsid();

    let (sender, events) = mpsc::channel();
    let from_signals = sender.clone();
    Builder::new().spawn(move || caught.forever().try_for_each(|_| from_signals.send(Event::Child)))?;
    Builder::new().spawn(move || {
        while let Some(number) = channel::receive(&mut orders) {
            _ = Signal::from_named_raw(number).map(|signal| sender.send(Event::PassOn(signal)));
        }
        sender.send(Event::GuardGone)
    })?;
    let mut keeper = Keeper { events, command, guard, job, is_stopped: false, was_asked_to_stop: false, ended: None };
    let Some(status) = keeper.follow_command() else {
        _ = kill_process(command, Signal::KILL);
        keeper.kill_all();
        remove_socket();
        return Ok(());
    };
    let leftovers = keeper.end_leftovers();
    if channel::send(&channel, &Report::Ended { wait_status: status.as_raw(), leftovers }).is_err() {
        remove_socket();
    }
    Ok(())
}

#[allow(unsafe_code, reason = "standard input and both outputs are the command's, so the channel comes by its number")]
fn inherited(number: RawFd) -> io::Result<UnixStream> {
    if number <= 2 || fs::metadata(format!("/dev/fd/{number}")).is_err() && Path::new("/dev/fd/").exists() {
        return Err(ErrorKind::InvalidInput.into());
    }
    // SAFETY: it is open, and this process has so far opened nothing of its own.
    let channel = unsafe { UnixStream::from_raw_fd(number) };
    fcntl_setfd(&channel, FdFlags::CLOEXEC)?;
    Ok(channel)
}

#[allow(unsafe_code, reason = "the command must be confined, and the keeper must not be")]
fn spawn(start: Start, channel: UnixStream) -> io::Result<Pid> {
    let (program, arguments) = start.command.split_first().ok_or(ErrorKind::InvalidInput)?;
    let paths = |paths: Vec<_>| paths.into_iter().map(PathBuf::from).collect();
    let sandbox = start.confinement.map(|given| Sandbox { write: paths(given.write), secrets: paths(given.secrets) });
    let keeper = getpid();
    let prepare = move || {
        if let Some(Err(why)) = sandbox.as_ref().map(Sandbox::enforce) {
            channel::send(&channel, &Report::NotConfined(why))?;
            return Err(ErrorKind::PermissionDenied.into());
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() == Some(keeper) { Ok(()) } else { Err(ErrorKind::Interrupted.into()) }
    };
    let mut command = Command::new(program);
    // SAFETY: the keeper has one thread until this has returned, so no lock is held in the forked copy.
    unsafe { command.args(arguments).pre_exec(prepare) };
    command.spawn().map(|child| Pid::from_child(&child))
}

impl Keeper {
    /// Until the command ends, or with `None` the guard.
    fn follow_command(&mut self) -> Option<WaitStatus> {
        loop {
            self.reap();
            if self.ended.is_some() {
                return self.ended;
            }
            match self.events.recv().ok()? {
                Event::Child => {}
                Event::GuardGone => return None,
                Event::PassOn(signal) => {
                    self.reap();
                    // A shell's `fg` has reached the command already.
                    if self.ended.is_none() && (signal != Signal::CONT || self.is_stopped) {
                        self.was_asked_to_stop |= signal == Signal::TSTP;
                        _ = kill_process(self.command, signal);
                    }
                }
            }
        }
    }

    /// Takes in what has happened to its children, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((id, status))) if id == self.command && self.ended.is_none() => self.mirror(status),
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// A shell watches the guard, so that stops and goes on when the command does.
    fn mirror(&mut self, status: WaitStatus) {
        let guard = self.guard.filter(|guard| getppid() == Some(*guard));
        if status.stopped() {
            _ = guard.map(|guard| kill_process(guard, Signal::STOP));
            // At Ctrl-Z a full-screen program stops its own group. Confinement keeps that from a wrapper such as `npx`.
            if !std::mem::take(&mut self.was_asked_to_stop)
                && status.stopping_signal() == Some(Signal::TSTP.as_raw())
                && let Some(job) = self.job
            {
                let others = family::others_in_group(job).into_iter().filter(|id| Some(*id) != guard);
                others.for_each(|id| _ = kill_process(id, Signal::TSTP));
            }
        } else if self.is_stopped {
            _ = guard.map(|guard| kill_process(guard, Signal::CONT));
        }
        self.is_stopped = status.stopped();
        self.ended = (status.exited() || status.signaled()).then_some(status);
    }

    /// Returns how many had to be ended.
    fn end_leftovers(&mut self) -> usize {
        if self.all_end_within(LEFTOVER_WAIT) {
            return 0;
        }
        let leftovers = family::descendants();
        leftovers.iter().for_each(|id| _ = kill_process(*id, Signal::TERM));
        if !self.all_end_within(LEFTOVER_SIGNAL_WAIT) {
            self.kill_all();
        }
        leftovers.len()
    }

    /// It goes round, since a process may start another just before it is killed.
    fn kill_all(&mut self) {
        let began = Instant::now();
        loop {
            family::descendants().into_iter().for_each(|id| _ = kill_process(id, Signal::KILL));
            if self.all_end_within(Duration::from_millis(10)) || began.elapsed() > LEFTOVER_SIGNAL_WAIT {
                return;
            }
        }
    }

    fn all_end_within(&mut self, limit: Duration) -> bool {
        let began = Instant::now();
        while self.reap() {
            let Some(left) = limit.checked_sub(began.elapsed()) else { return false };
            _ = self.events.recv_timeout(left);
        }
        true
    }
}
