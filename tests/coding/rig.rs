//! A project with a scratch home, and an agent that speaks as Claude Code does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::shared::{CommandOutput, Folder};

pub(super) struct Desk {
    pub(super) folder: Folder,
    calls: Cell<usize>,
}

/// The conversation, and so the run.
pub(super) const RUN: &str = "talk";

impl Desk {
    /// A repository with `src/a.txt` and `src/b.txt` committed, and an ignored `.env`.
    pub(super) fn new() -> Self {
        let desk = Self::without_git();
        desk.put(".gitignore", ".env\nnode_modules\n");
        desk.sh("git init -q -b main && git add -A && git commit -qm first");
        desk
    }

    pub(super) fn without_git() -> Self {
        let config = "[user]\nname = Test\nemail = test@example.com\n";
        let desk = Self { folder: Folder::new(&[("home/.gitconfig", config)]), calls: Cell::new(0) };
        [("src/a.txt", "a\n"), ("src/b.txt", "b\n"), (".env", "KEY=1\n")]
            .iter()
            .for_each(|(at, text)| desk.put(at, text));
        desk
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path("home/project").join(name)
    }

    pub(super) fn put(&self, name: &str, text: &str) {
        self.folder.put(self.path(name), text);
    }

    pub(super) fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    pub(super) fn command(&self, program: &str) -> Command {
        let mut command = self.folder.program(program);
        command.env("HOME", self.folder.path("home")).current_dir(self.path(""));
        command
    }

    /// Runs a command as a person would, with no hook.
    #[track_caller]
    pub(super) fn sh(&self, script: &str) -> String {
        CommandOutput::of(self.command("sh").args(["-c", script])).exits(0).out
    }

    pub(super) fn pawl(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::of(self.command(env!("CARGO_BIN_EXE_pawl")).args(args))
    }

    #[track_caller]
    pub(super) fn json(&self, code: i32, args: &[&str]) -> Value {
        self.pawl(&[args, &["--json"]].concat()).exits(code).json()
    }

    /// The states of the agent's own actions, oldest first.
    pub(super) fn states(&self) -> Vec<String> {
        let all = self.json(0, &["list"]);
        let own = all.as_array().unwrap().iter().rev().filter(|it| it["tool"].as_str().unwrap().starts_with("agent_"));
        own.map(|action| action["state"].as_str().unwrap().to_owned()).collect()
    }

    /// Every file's text, but for Git's own.
    pub(super) fn files(&self) -> BTreeMap<PathBuf, Option<String>> {
        fn walk(folder: &Path, all: &mut BTreeMap<PathBuf, Option<String>>) {
            for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|at| !at.ends_with(".git"))
            {
                all.insert(path.clone(), fs::read_to_string(&path).ok());
                if path.is_dir() {
                    walk(&path, all);
                }
            }
        }
        let mut all = BTreeMap::new();
        walk(&self.path(""), &mut all);
        all
    }

    pub(super) fn send(&self, mut command: Command, payload: &[u8]) -> CommandOutput {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // It may refuse a payload without reading all of it.
        _ = child.stdin.take().unwrap().write_all(payload);
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        CommandOutput { code: output.status.code(), out, err }
    }

    pub(super) fn hook_command(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_pawl"));
        command.args(["hook", "claude"]);
        command
    }

    pub(super) fn event(&self, name: &str) {
        let payload = json!({"session_id": RUN, "cwd": self.path(""), "hook_event_name": name});
        assert_eq!(self.send(self.hook_command(), payload.to_string().as_bytes()).exits(0).all(), "");
    }

    pub(super) fn call(&self, tool: &str, input: Value) -> Call<'_> {
        self.calls.set(self.calls.get() + 1);
        let payload = json!({
            "session_id": RUN, "cwd": self.path(""), "permission_mode": "default", "hook_event_name": "PreToolUse",
            "tool_name": tool, "tool_input": input, "tool_use_id": format!("call_{}", self.calls.get()),
        });
        Call { desk: self, payload }
    }

    pub(super) fn shell(&self, command: &str) -> Call<'_> {
        self.call("Bash", json!({"command": command}))
    }

    pub(super) fn write(&self, path: &str, text: &str) -> Call<'_> {
        self.call("Write", json!({"file_path": self.path(path), "content": text}))
    }

    /// Has the agent run a command from start to end.
    #[track_caller]
    pub(super) fn runs(&self, command: &str) {
        self.shell(command).passes().acts().reports();
    }
}

pub(super) struct Call<'a> {
    desk: &'a Desk,
    pub(super) payload: Value,
}

impl Call<'_> {
    pub(super) fn with(mut self, name: &str, value: Value) -> Self {
        self.payload[name] = value;
        self
    }

    pub(super) fn ask(&self) -> CommandOutput {
        self.ask_through(self.desk.hook_command())
    }

    pub(super) fn ask_through(&self, hook: Command) -> CommandOutput {
        self.desk.send(hook, self.payload.to_string().as_bytes())
    }

    #[track_caller]
    pub(super) fn passes(self) -> Self {
        assert_eq!(self.ask().exits(0).all(), "", "{}", self.payload["tool_input"]);
        self
    }

    /// What the model is told.
    #[track_caller]
    pub(super) fn is_denied(&self) -> String {
        let answer = &self.ask().exits(0).json()["hookSpecificOutput"];
        assert_eq!(answer["permissionDecision"], "deny");
        answer["permissionDecisionReason"].as_str().unwrap().to_owned()
    }

    /// The proposal's id.
    #[track_caller]
    pub(super) fn waits(&self) -> String {
        let words = self.is_denied();
        words.lines().next().unwrap().strip_prefix("pawl: proposed ").expect(&words).to_owned()
    }

    #[track_caller]
    pub(super) fn acts(self) -> Self {
        let input = &self.payload["tool_input"];
        match input["command"].as_str() {
            Some(command) => _ = self.desk.sh(command),
            None => self.desk.folder.put(input["file_path"].as_str().unwrap(), input["content"].as_str().unwrap()),
        }
        self
    }

    #[track_caller]
    pub(super) fn reports(self) {
        self.with("hook_event_name", json!("PostToolUse"))
            .with("tool_response", json!({"stdout": "its output"}))
            .passes();
    }

    #[track_caller]
    pub(super) fn reports_failure(self) {
        self.with("hook_event_name", json!("PostToolUseFailure")).with("error", json!("Exit code 3\noops")).passes();
    }
}
