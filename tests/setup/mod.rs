//! `init`, `check`, `tools` and `pin`, through the binary.
#![cfg(unix)]

mod cases;
mod check;
mod clients;
mod init;
mod pins;
mod presets;
mod rewrite;
mod secrets;

use serde_json::{Value, json};

use crate::shared::{CommandOutput, Folder};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/setup/server.py");

/// A folder in which Pawl is run.
struct Project(Folder);

impl std::ops::Deref for Project {
    type Target = Folder;
    fn deref(&self) -> &Folder {
        &self.0
    }
}

fn tool(name: &str) -> Value {
    json!({"name": name, "description": "Does it.", "inputSchema": {"type": "object", "properties": {"id": {}, "card": {}}}})
}

fn tool_taking(name: &str, arguments: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> = arguments.iter().map(|name| (name.to_string(), json!({}))).collect();
    json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
}

impl Project {
    fn new() -> Self {
        Self(Folder::new(&[]))
    }

    /// Sets what a server offers, and returns the arguments of `python3` that start it.
    fn offer(&self, server: &str, tools: &[Value]) -> Vec<String> {
        self.put(format!("{server}.json"), json!(tools).to_string());
        vec![SERVER.to_owned(), format!("{}/{server}.json", self.root().display())]
    }

    /// The server's table in `pawl.toml`, of two lines.
    fn server(&self, server: &str, tools: &[Value]) -> String {
        let command = [vec!["python3".to_owned()], self.offer(server, tools)].concat();
        format!("[servers.{server}]\ncommand = {}\n", json!(command))
    }

    /// The arguments, folder and environment that a server was last started with.
    fn seen(&self, server: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{server}.seen"))).unwrap()
    }

    #[track_caller]
    fn pawl(&self, args: &[&str], exit: i32) -> CommandOutput {
        // `init` also reads a client's files in the home folder, which must not be that of whoever runs the tests.
        let home = self.path("home");
        self.pawl_with(&[("FROM_THE_SHELL", "shell value"), ("HOME", home.to_str().unwrap())], args).exits(exit)
    }

    /// What the gate would do with a call, and its tier: `allow read`.
    fn explained(&self, tool: &str, args: Value) -> String {
        let said = self.pawl(&["explain", tool, &args.to_string(), "--json"], 0).json();
        format!("{} {}", said["decision"].as_str().unwrap(), said["tier"].as_str().unwrap())
    }

    /// How many calls a server has had.
    fn calls(&self, server: &str) -> usize {
        self.read(&format!("{server}.calls")).map_or(0, |calls| calls.lines().count())
    }

    /// Each tool's name and tier.
    fn tiers(&self) -> Vec<String> {
        let tools = self.pawl(&["tools", "--json"], 0).json();
        let line = |tool: &Value| format!("{} {}", tool["name"].as_str().unwrap(), tool["tier"].as_str().unwrap());
        tools.as_array().unwrap().iter().map(line).collect()
    }
}
