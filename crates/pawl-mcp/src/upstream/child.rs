//! A server as a child process.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::pin::{Pin, pin};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use pawl_engine::Deadline;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::connection::{Connection, Link};
#[cfg(unix)]
use super::group::Group;
use super::pending::Lost;
use super::server::Server;
use crate::limits::{STDERR_LINE_BYTES_MAX, STOP_WAIT};
use crate::task::Task;
use crate::wire::frame::Lines;
use crate::wire::message::Line;
use crate::wire::queue::{Receiver, Sender, queue};

/// What a child inherits: enough to find programs, a home and a locale, and no credentials.
const BASE_ENV: [&str; 12] =
    ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "SYSTEMROOT", "TERM", "TMPDIR", "TZ", "USER"];

pub(super) const LATE: &str = "was not sent the call, because its time ran out first";

/// The way to a child's standard input.
pub(super) struct Input(Sender<Option<Departure>>);

struct Departure {
    id: u64,
    deadline: Option<Deadline>,
}

impl Input {
    pub(super) fn request(&self, line: Line, id: u64, deadline: Option<Deadline>) -> Result<(), &'static str> {
        // Should the writer have gone, the connection is about to be closed, with a better reason than any here.
        if self.0.offer(line, Some(Departure { id, deadline })) || self.0.is_closed() {
            return Ok(());
        }
        Err("is not reading its input fast enough; try again later, or restart it")
    }

    pub(super) fn send_one_way(&self, line: Line) {
        self.0.offer(line, None);
    }
}

pub(super) fn start(
    server: &Arc<Server>,
    command: &[String],
    env: &[(String, String)],
    folder: &Path,
) -> Result<Arc<Connection>, String> {
    let (program, args) =
        command.split_first().ok_or_else(|| server.describe("has an empty command; name a program"))?;
    let cannot = |error: io::Error| {
        let hint = match error.kind() {
            ErrorKind::NotFound => "install it, or give its full path in the server's command",
            _ => "check the server's command",
        };
        server.describe(format!("could not be started: {program}: {error}; {hint}"))
    };
    // Whether a relative program is looked for before or after the change of folder differs between systems.
    let path = if program.contains('/') { std::path::absolute(folder.join(program)) } else { Ok(program.into()) };
    let mut command = Command::new(path.map_err(cannot)?);
    command
        .args(args)
        .current_dir(folder)
        .env_clear()
        .envs(BASE_ENV.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .envs(env.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let (group, mut child) = Group::start(&mut command).map_err(cannot)?;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(cannot(ErrorKind::BrokenPipe.into()));
    };
    let (input, queued) = queue();
    let connection = Connection::new(server.clone(), Link::Child(Input(input)));
    tokio::spawn(write(connection.clone(), queued, stdin));
    tokio::spawn(supervise(connection.clone(), child, group, stdout, stderr));
    Ok(connection)
}

/// Writes until the connection is retired, then closes the child's input, which asks it to exit.
async fn write(connection: Arc<Connection>, mut queued: Receiver<Option<Departure>>, mut stdin: ChildStdin) {
    let writing = async {
        while let Some((line, departure)) = queued.next().await {
            if departure.as_ref().is_some_and(|departure| !connection.pending.lock().depart(departure.id)) {
                continue;
            }
            let mut bytes = line.into_string().into_bytes();
            bytes.push(b'\n');
            let deadline = departure.as_ref().and_then(|departure| departure.deadline.as_ref());
            let (written, result) = write_before(&mut stdin, &bytes, deadline).await;
            if result.is_err() {
                connection.retire();
            }
            if let Some(departure) = departure.filter(|_| written + 1 < bytes.len()) {
                let why = if result.is_ok() { LATE } else { "closed its input before it was sent the call" };
                connection.pending.lock().end(departure.id, Err(Lost::Unsent(connection.server.describe(why))));
            }
            // What was cut short is no JSON, and so no call. A newline keeps it from spoiling the next message.
            if result.is_err() || ((1..bytes.len()).contains(&written) && stdin.write_all(b"\n").await.is_err()) {
                return connection.retire();
            }
        }
    };
    tokio::select! { biased; () = writing => {}, () = connection.retired() => {} }
}

/// Writes as much as it can before the deadline, which is checked afresh before each piece leaves.
async fn write_before(stdin: &mut ChildStdin, bytes: &[u8], deadline: Option<&Deadline>) -> (usize, io::Result<()>) {
    let mut written = 0;
    while written < bytes.len() {
        let piece = poll_fn(|context| match deadline {
            Some(deadline) if deadline.passed() => Poll::Ready(Ok(0)),
            _ => Pin::new(&mut *stdin).poll_write(context, &bytes[written..]),
        });
        match piece.await {
            Ok(0) => break,
            Ok(length) => written += length,
            Err(error) => return (written, Err(error)),
        }
    }
    (written, Ok(()))
}

/// Reads the child's messages for as long as it lives, and sees it off.
async fn supervise(
    connection: Arc<Connection>,
    mut child: Child,
    group: Group,
    stdout: ChildStdout,
    stderr: ChildStderr,
) {
    let server = &connection.server;
    let last_stderr_line = Arc::new(Mutex::new(String::new()));
    let copying = Task::spawn(copy_stderr(server.clone(), stderr, last_stderr_line.clone()));
    let reader = connection.clone();
    let reading = Task::spawn(async move {
        let mut lines = Lines::new(stdout, reader.server.limits);
        while let Ok(Some(text)) = lines.next().await {
            reader.receive(text, None);
        }
        reader.retire();
    });
    tokio::select! { _ = child.wait() => connection.retire(), () = connection.retired() => {} }
    let status = stop(&mut child, &group, reading).await;
    drop(group);
    let _ = timeout(STOP_WAIT, copying.join()).await;
    let mut why = status.map_or("stopped".into(), |status| format!("exited ({status})"));
    if let Some(words) = Some(last_stderr_line.lock().clone()).filter(|words| !words.is_empty()) {
        why += &format!(" after printing {}", server.excerpt(&words));
    }
    connection.close(&server.describe(why));
    connection.mark_stopped();
}

/// Its input is closed by now. Then come SIGTERM and SIGKILL, as the protocol prescribes. A wrapper may exit before its
/// server does, so the end of the output, which `reading` waits for, counts too.
async fn stop(child: &mut Child, group: &Group, reading: Task<()>) -> Option<ExitStatus> {
    {
        let mut ended = pin!(async { tokio::join!(child.wait(), reading.join()).0.ok() });
        for insist in [Group::terminate, Group::kill] {
            if let Ok(status) = timeout(STOP_WAIT, &mut ended).await {
                return status;
            }
            insist(group);
        }
        // A process that it left behind may hold the pipe open for ever.
        _ = timeout(STOP_WAIT, ended).await;
    }
    _ = child.start_kill();
    child.wait().await.ok()
}

/// Without process groups, only the child itself is ended.
#[cfg(not(unix))]
struct Group;

#[cfg(not(unix))]
impl Group {
    fn start(command: &mut Command) -> io::Result<(Self, Child)> {
        Ok((Self, command.spawn()?))
    }

    fn terminate(&self) {}

    fn kill(&self) {}
}

/// Copies the child's standard error to Pawl's, a line at a time so that no secret is split.
async fn copy_stderr(server: Arc<Server>, stderr: ChildStderr, last_stderr_line: Arc<Mutex<String>>) {
    let (mut from, mut to) = (BufReader::new(stderr), pin!(tokio::io::stderr()));
    let (mut line, mut in_long_line) = (Vec::new(), false);
    while let Ok(1..) = (&mut from).take(STDERR_LINE_BYTES_MAX as u64).read_until(b'\n', &mut line).await {
        let cut = line.len() == STDERR_LINE_BYTES_MAX && !line.ends_with(b"\n");
        if !std::mem::replace(&mut in_long_line, cut) {
            let text = String::from_utf8_lossy(&line);
            // The ellipsis also tells the masker that a secret may have been cut in two.
            let text =
                if cut { server.masker.text(&format!("{text}…")) } else { server.masker.text(text.trim_end()) };
            if !text.trim().is_empty() {
                *last_stderr_line.lock() = text.trim().into();
            }
            let _ = to.write_all((text + "\n").as_bytes()).await;
        }
        line.clear();
    }
    let _ = to.flush().await;
}
