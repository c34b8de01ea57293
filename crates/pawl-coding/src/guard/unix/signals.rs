//! The signals that are meant for the command, and that neither the guard nor its keeper may die of.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use rustix::process::{Resource, Rlimit, setrlimit};
use signal_hook::consts::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;

/// A terminal sends these to the whole process group, which the command is in.
const FROM_TERMINAL: [i32; 4] = [SIGINT, SIGQUIT, SIGTSTP, SIGWINCH];
const OTHERS: [i32; 6] = [SIGHUP, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGCONT];

/// Catches them, and SIGCHLD. One that is ignored, as under `nohup`, is left so for the command to inherit.
pub(super) fn catch() -> io::Result<SignalsInfo<WithOrigin>> {
    let signals = FROM_TERMINAL.into_iter().chain(OTHERS).filter(|signal| !is_ignored(*signal));
    SignalsInfo::new(signals.chain([SIGCHLD]))
}

/// Whether the command will not get this signal unless the guard passes it on.
pub(super) fn is_to_pass_on(origin: &Origin) -> bool {
    origin.signal != SIGCHLD && (origin.process.is_some() || !FROM_TERMINAL.contains(&origin.signal))
}

#[allow(unsafe_code, reason = "no safe call reads how a signal is handled")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends as the command did. If a signal killed that, the same one kills this process, so that a shell's loop stops.
pub fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // This process has held the journal's key.
        _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(u8::MAX))
}
