//! What the guard and its keeper tell each other, as lines of JSON on a pair of sockets.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The guard's first line. Each later one is the number of a signal for the command.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub(super) command: Vec<OsString>,
    pub(super) confinement: Option<Confinement>,
}

/// A `Sandbox`, in a form that carries paths which are not text.
#[derive(Serialize, Deserialize)]
pub(super) struct Confinement {
    pub(super) write: Vec<OsString>,
    pub(super) secrets: Vec<OsString>,
}

/// The keeper's only line.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    NotConfined(String),
    NotStarted { is_missing: bool, why: String },
    Ended { wait_status: i32, leftovers: usize },
}

pub(super) fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}

/// `None` once the other process has gone.
pub(super) fn receive<T: DeserializeOwned>(channel: &mut impl BufRead) -> Option<T> {
    let mut line = String::new();
    channel.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
