//! A scratch folder with a `pawl.toml`, and the processes that run in it.

pub(crate) mod client;
mod http;
mod inbox;
mod server;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use client::{Client, stateless};
pub(crate) use http::{HttpRequest, HttpServer};
pub(crate) use inbox::{Inbox, Message};
pub(crate) use server::{Server, default_answer, stateless_with, tool};

use crate::shared::{self, CommandOutput, Folder, Running};

/// `look` is a read, `pay` is a change that needs nobody, and `ship` waits for a person.
pub(crate) const POLICY: &str = "[[rules]]\ntools = ['*pay']\nthen = 'allow'\nwhy = 'It needs nobody.'\n";

pub(crate) const FILES_MAX: usize = 1024;

pub(crate) struct Project(Folder);

impl std::ops::Deref for Project {
    type Target = Folder;
    fn deref(&self) -> &Folder {
        &self.0
    }
}

impl Project {
    pub(crate) fn new(parts: &[&str]) -> Self {
        Self(Folder::with_work(&parts.join("\n")))
    }

    /// One server on stdio, under the usual policy.
    pub(crate) fn with(server: &Server) -> Self {
        // The clients here offer elicitation for their servers' sake.
        Self::new(&["ask_in_client = false", &server.table("shop"), POLICY])
    }

    /// The program, held to 2 GiB of memory, 5 minutes of CPU time and the usual number of open files.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let capped = format!(r#"ulimit -d 2097152 && ulimit -t 300 && ulimit -n {FILES_MAX} && exec "$0" "$@""#);
        let mut command = self.program("sh");
        command.args(["-c", &capped, env!("CARGO_BIN_EXE_pawl")]).args(args);
        command
    }

    /// Runs a command to its end, and returns what it printed.
    pub(crate) fn pawl(&self, args: &[&str]) -> Value {
        CommandOutput::of(self.command(args).arg("--json")).json()
    }

    fn spawn(&self, args: &[&str]) -> Process {
        let mut command = self.command(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, log) = (BufReader::new(child.stderr.take().unwrap()), Inbox::new());
        let lines = log.clone();
        std::thread::spawn(move || stderr.lines().map_while(Result::ok).for_each(|line| lines.put(line)));
        Process { child: Running(child), log }
    }
}

pub(crate) struct Process {
    pub child: Running,
    /// The lines of its standard error.
    pub log: Arc<Inbox<String>>,
}

/// A tool's result that is one text.
pub(crate) fn says(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// Asserts that `text` has each of `parts`.
#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| shared::assert_has(text, part));
}
