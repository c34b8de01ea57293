//! A scratch project, its recipient, and the `pawl` processes that run in it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{Message, Pending, Recipient};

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

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < give_up, "it never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn id(action: &Value) -> &str {
    action["id"].as_str().unwrap_or_else(|| panic!("no id: {action}"))
}

pub(crate) struct Stage {
    folder: TempDir,
    pub(crate) recipient: Recipient,
}

impl Stage {
    pub(crate) fn new(settings: &str) -> Self {
        let stage = Self { folder: TempDir::new().unwrap(), recipient: Recipient::start() };
        fs::create_dir(stage.path("work")).unwrap();
        stage.configure(settings);
        stage
    }

    pub(crate) fn configure(&self, settings: &str) {
        fs::write(self.path("pawl.toml"), format!("{settings}\n{TOOLS}")).unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
        command.args(words).current_dir(&self.folder).env_clear().env("RECIPIENT", &self.recipient.url);
        command.env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null());
        command
    }

    pub(crate) fn output(&self, words: &[&str]) -> Output {
        self.command(words).output().unwrap()
    }

    /// What a command prints with `--json`, if it exits with `code`.
    #[track_caller]
    pub(crate) fn pawl(&self, code: i32, words: &[&str]) -> Value {
        let output = self.output(&[words, &["--json"]].concat());
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| String::from_utf8_lossy(&output.stderr).into())
    }

    pub(crate) fn serve(&self) -> Server {
        self.start(self.command(&["serve", "--json", "--listen", "127.0.0.1:0"]))
    }

    pub(crate) fn start(&self, mut command: Command) -> Server {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let greeting: Value = serde_json::from_str(&line.unwrap_or_else(|| panic!("{}", self.log())).unwrap()).unwrap();
        Server { address: greeting["listen"].as_str().unwrap().replace("http://", ""), greeting, child }
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(".pawl/journal.db")).unwrap()
    }
}

/// Dropping it kills it.
pub(crate) struct Server {
    pub(crate) address: String,
    pub(crate) greeting: Value,
    pub(crate) child: Child,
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
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
