//! All the processes of one server. Its command is often only a wrapper, such as `npx`, `uvx` or a shell.

use std::io::{self, PipeWriter, Write};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

/// Ends the server if Pawl dies. The kernel then closes this script's input and the server's, and the server has the same
/// time to exit as in any other stop. A wrapper such as `timeout` leads a group of its own, so that is signalled too.
const WATCH: &str = r#"trap '' HUP INT TERM; read child; read _
for signal in TERM KILL; do sleep 1; kill -s $signal -- "-$child"; kill -s $signal 0; done"#;

/// Kills what is left of them when it is dropped.
pub(super) struct Group {
    /// The watcher's, and the one that the child leads if it has made one.
    leaders: Vec<Pid>,
    /// How Linux names the pipe that is the server's input.
    input: Option<std::path::PathBuf>,
    _watcher: Option<(Child, PipeWriter)>,
}

impl Group {
    pub(super) fn start(command: &mut Command) -> io::Result<(Self, Child)> {
        // A system with no `sh` still ends the group in an orderly stop.
        let mut watcher = watcher().ok();
        let leader = watcher.as_ref().and_then(|(watcher, _)| watcher.id());
        let child = command.process_group(leader.unwrap_or(0).cast_signed()).spawn()?;
        if let Some(((_, pipe), id)) = watcher.as_mut().zip(child.id()) {
            _ = writeln!(pipe, "{id}");
        }
        let leaders = leader.into_iter().chain(child.id()).filter_map(|id| Pid::from_raw(id.cast_signed())).collect();
        let input = child.stdin.as_ref().map(std::os::fd::AsRawFd::as_raw_fd);
        let input = input.and_then(|input| std::fs::read_link(format!("/proc/self/fd/{input}")).ok());
        Ok((Self { leaders, input, _watcher: watcher }, child))
    }

    pub(super) fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub(super) fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        self.leaders.iter().for_each(|leader| _ = kill_process_group(*leader, signal));
        self.strays().for_each(|stray| _ = kill_process(stray, signal));
    }

    /// A server that its wrapper has put in another session still has Pawl's pipe for its input.
    fn strays(&self) -> impl Iterator<Item = Pid> {
        let processes = self.input.iter().flat_map(|_| std::fs::read_dir("/proc")).flatten().flatten();
        let readers = processes.filter(|process| std::fs::read_link(process.path().join("fd/0")).ok() == self.input);
        readers.filter_map(|process| Pid::from_raw(process.file_name().to_str()?.parse().ok()?))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.leaders.iter().for_each(|leader| _ = kill_process_group(*leader, Signal::KILL));
    }
}

fn watcher() -> io::Result<(Child, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCH]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.current_dir("/").stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    Ok((command.spawn()?, writer))
}
