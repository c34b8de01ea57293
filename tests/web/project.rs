//! A scratch project, its recipient, and the `pawl` processes that run in it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Output, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::shared::http::{Message, Pending};
pub(crate) use crate::shared::until;
use crate::shared::{CommandOutput, Folder, Recipient, Running};

const TOOLS: &str = r#"
[files]
root = "work"

[tools.pay]
tier = "irreversible"
schema = { type = "object" }
http = { url = "${RECIPIENT}/pay", body = "args" }
secret = ["card"]

[tools.label]
tier = "reversible"
schema = { type = "object" }
http = { url = "${RECIPIENT}/label", body = "args" }
undo = { call = "unlabel", args = "args" }

[tools.unlabel]
schema = { type = "object" }
http = { url = "${RECIPIENT}/unlabel", body = "args" }

[[rules]]
tools = ["pay"]
when = "has(args.large)"
then = "propose"
approvals = 2
"#;

pub(crate) const PRINCIPALS: &str = r#"
[principals]
bot = { token = "token-of-bot", role = "agent" }
narrow = { token = "token-of-narrow", role = "agent", tools = ["label"] }
first = { token = "token-of-first", role = "approver" }
second = { token = "token-of-second", role = "approver" }
auditor = { token = "token-of-auditor", role = "auditor" }
"#;

pub(crate) fn id(action: &Value) -> &str {
    action["id"].as_str().unwrap_or_else(|| panic!("no id: {action}"))
}

pub(crate) struct Project {
    folder: Folder,
    pub(crate) recipient: Recipient,
}

impl std::ops::Deref for Project {
    type Target = Folder;
    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Project {
    pub(crate) fn new(settings: &str) -> Self {
        let project = Self { folder: Folder::with_work(""), recipient: Recipient::start() };
        project.configure(settings);
        project
    }

    pub(crate) fn configure(&self, settings: &str) {
        self.put("pawl.toml", format!("{settings}\n{TOOLS}"));
    }

    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let mut command = self.folder.command(words);
        command.env("RECIPIENT", &self.recipient.url);
        command
    }

    pub(crate) fn output(&self, words: &[&str]) -> Output {
        self.command(words).output().unwrap()
    }

    /// What a command prints with `--json`, if it exits with `code`.
    #[track_caller]
    pub(crate) fn pawl(&self, code: i32, words: &[&str]) -> Value {
        let ran = CommandOutput::of(self.command(words).arg("--json")).exits(code);
        serde_json::from_str(&ran.out).unwrap_or_else(|_| ran.err.into())
    }

    pub(crate) fn serve(&self) -> Server {
        self.start(self.command(&["serve", "--json", "--listen", "127.0.0.1:0"]))
    }

    pub(crate) fn start(&self, mut command: Command) -> Server {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let greeting: Value = serde_json::from_str(&line.unwrap_or_else(|| panic!("{}", self.log())).unwrap()).unwrap();
        Server { address: greeting["listen"].as_str().unwrap().replace("http://", ""), greeting, child: Running(child) }
    }

    pub(crate) fn log(&self) -> String {
        self.text("log")
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.path(".pawl/journal.db")).unwrap();
        // The tables follow a server's commits by a moment.
        until(|| !database.prepare("SELECT 1 FROM tail").unwrap().exists([]).unwrap());
        database
    }
}

/// Dropping it kills it.
pub(crate) struct Server {
    pub(crate) address: String,
    pub(crate) greeting: Value,
    pub(crate) child: Running,
}

impl Server {
    /// `who` is a principal, or empty for nobody.
    pub(crate) fn send(&self, who: &str, request: &str, body: &str) -> Pending {
        let token = format!("Bearer token-of-{who}");
        Pending::send(
            &self.address,
            request,
            &[("authorization", token.as_str())][..usize::from(!who.is_empty())],
            body,
        )
    }

    pub(crate) fn with(&self, headers: &[(&str, &str)], request: &str, body: &str) -> Message {
        Pending::send(&self.address, request, headers, body).answer()
    }

    pub(crate) fn get(&self, who: &str, path: &str) -> Message {
        self.send(who, &format!("GET /api/v1{path}"), "").answer()
    }

    pub(crate) fn post(&self, who: &str, path: &str, body: Value) -> Message {
        self.send(who, &format!("POST /api/v1{path}"), &body.to_string()).answer()
    }

    pub(crate) fn call(&self, who: &str, tool: &str, args: Value) -> Value {
        self.post(who, "/calls", json!({ "call": tool, "args": args })).ok()
    }

    pub(crate) fn decide(&self, who: &str, verb: &str, action: &Value, body: Value) -> Message {
        self.post(who, &format!("/actions/{}/{verb}", id(action)), body)
    }

    /// A stateless MCP request.
    pub(crate) fn mcp(&self, who: &str, method: &str, mut params: Value) -> Message {
        let (token, version) = (format!("Bearer token-of-{who}"), "2026-07-28");
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let mut headers =
            vec![("accept", "application/json"), ("mcp-protocol-version", version), ("mcp-method", method)];
        headers.extend(params["name"].as_str().map(|name| ("mcp-name", name)));
        headers.extend((!who.is_empty()).then_some(("authorization", token.as_str())));
        self.with(
            &headers,
            "POST /mcp",
            &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string(),
        )
    }

    pub(crate) fn terminate(&self) {
        self.child.signal(Signal::TERM);
    }
}
