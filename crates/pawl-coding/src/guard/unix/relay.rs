//! Hooks inside a guard cannot open the journal, so they hand their payloads to the guard, on a Unix socket.
//!
//! A hook sends a line of JSON and then its payload, and gets the answer as JSON. The socket offers nothing else. It lies
//! in the state folder, where the command can connect to it, but cannot remove or replace it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread::Builder;
use std::time::{Duration, SystemTime};

use pawl_hooks::{Agent, Answer};
use pawl_limits::coding::{HOOK_TIME_MAX, PAYLOAD_BYTES_MAX};
use pawl_limits::guard::{HOOK_HEADER_BYTES_MAX, HOOK_TRANSFER_WAIT, HOOKS_AT_ONCE_MAX};
use rustix::process::{Pid, geteuid, getpid};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::{channel, family};
use crate::Project;
use crate::guard::{AnswerHook, KEEPER_COMMAND};

pub(super) const SOCKET_VARIABLE: &str = "PAWL_GUARD";

#[derive(Serialize, Deserialize)]
struct Header {
    agent: Agent,
    is_users: bool,
}

/// The guard that confines this process.
pub struct Outside {
    socket: PathBuf,
}

impl Outside {
    /// Some agents give hooks few variables or none, so the keeper is also looked for among this process's parents.
    pub fn find() -> Option<Self> {
        // Every confined process has this flag and few others do, which spares most hooks the search.
        #[cfg(target_os = "linux")]
        let may_be_confined = rustix::thread::no_new_privs() != Ok(false);
        #[cfg(not(target_os = "linux"))]
        let may_be_confined = false;
        let of_keeper = |id| match family::command_line(id).as_slice() {
            [_, word, _, socket, ..] if word == KEEPER_COMMAND && !socket.is_empty() => Some(socket.clone()),
            _ => None,
        };
        let named = || std::env::var_os(SOCKET_VARIABLE).filter(|socket| !socket.is_empty());
        let socket = may_be_confined.then(|| named().or_else(|| family::ancestors(getpid()).find_map(of_keeper)))??;
        Some(Self { socket: socket.into() })
    }

    /// Has the guard answer a hook. That may take for ever, so the caller keeps the time.
    pub fn answer_hook(&self, agent: Agent, is_users: bool, payload: &[u8]) -> Result<Answer, String> {
        let ask = || -> io::Result<Answer> {
            let mut stream = by_short_name(&self.socket, |name| UnixStream::connect(name))?;
            channel::send(&stream, &Header { agent, is_users })?;
            stream.write_all(payload)?;
            stream.shutdown(Shutdown::Write)?;
            Ok(serde_json::from_str(&io::read_to_string(stream)?)?)
        };
        ask().map_err(|error| format!("the `pawl guard` that runs this agent did not answer: {error}"))
    }
}

/// The guard's end. Dropping it waits for the hooks that are being answered, and answers no more.
pub(super) struct Relay {
    socket: PathBuf,
    listener: UnixListener,
    /// Each hook shares the server while it is answered, and the receiver learns when the last has let go.
    serving: Option<(Arc<Server>, Receiver<()>)>,
}

struct Server {
    project: Project,
    answer: AnswerHook,
    keeper: Pid,
    _in_use: Sender<()>,
}

impl Relay {
    pub(super) fn listen(state: &Path) -> io::Result<Self> {
        let folder = state.join("guards");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        // Containers that share a home folder have the same process ids.
        let began = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let socket = folder.join(format!("{}-{began:x}", std::process::id()));
        let listener = by_short_name(&socket, |name| UnixListener::bind(name))?;
        Ok(Self { socket, listener, serving: None })
    }

    pub(super) fn socket(&self) -> &Path {
        &self.socket
    }

    /// Answers the hooks that descend from `keeper`, each on a thread, since a snapshot blocks.
    pub(super) fn serve(&mut self, project: &Project, answer: AnswerHook, keeper: Pid) -> io::Result<()> {
        let (in_use, unused) = mpsc::channel();
        let server = Arc::new(Server { project: project.clone(), answer, keeper, _in_use: in_use });
        for _ in 0..HOOKS_AT_ONCE_MAX {
            let (listener, server) = (self.listener.try_clone()?, Arc::downgrade(&server));
            Builder::new().stack_size(8 << 20).spawn(move || accept_hooks(&listener, &server))?;
        }
        self.serving = Some((server, unused));
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.socket);
        if let Some((server, unused)) = self.serving.take() {
            drop(server);
            _ = unused.recv_timeout(HOOK_TIME_MAX);
        }
    }
}

fn accept_hooks(listener: &UnixListener, server: &Weak<Server>) {
    for stream in listener.incoming() {
        let Some(server) = server.upgrade() else { return };
        match stream {
            // A hook that gets no answer stops its call, and says so.
            Ok(stream) => _ = catch_unwind(AssertUnwindSafe(|| server.serve(stream))),
            // No more files can be opened just now.
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

impl Server {
    fn serve(&self, stream: UnixStream) -> io::Result<()> {
        stream.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut stream = runtime.block_on(async { tokio::net::UnixStream::from_std(stream) })?;
        let peer = stream.peer_cred()?;
        let id = peer.pid().filter(|id| *id > 0).and_then(Pid::from_raw);
        if peer.uid() != geteuid().as_raw() || id.is_none_or(|id| self.is_foreign(id)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let (header, payload) = runtime.block_on(in_time(read_request(&mut stream)))?;
        let answer = (self.answer)(&self.project, header.agent, header.is_users, &payload);
        runtime.block_on(in_time(stream.write_all(&serde_json::to_vec(&answer)?)))
    }

    /// Whether it is known not to be the command's. The agent under another guard can reach this socket too.
    fn is_foreign(&self, id: Pid) -> bool {
        family::ancestors(id).find(|parent| *parent == self.keeper || parent.is_init()).is_some_and(Pid::is_init)
    }
}

async fn in_time<T>(transfer: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(HOOK_TRANSFER_WAIT, transfer).await?
}

async fn read_request(stream: &mut tokio::net::UnixStream) -> io::Result<(Header, Vec<u8>)> {
    let (mut stream, mut header, mut payload) = (BufReader::new(stream), Vec::new(), Vec::new());
    (&mut stream).take(HOOK_HEADER_BYTES_MAX).read_until(b'\n', &mut header).await?;
    let header = serde_json::from_slice(&header)?;
    stream.take(PAYLOAD_BYTES_MAX + 1).read_to_end(&mut payload).await?;
    if payload.len() as u64 > PAYLOAD_BYTES_MAX {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok((header, payload))
}

/// A socket's address holds about 100 bytes, and the state folder's path may be longer.
fn by_short_name<T>(socket: &Path, reach: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) = socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    reach(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}
