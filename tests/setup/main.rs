//! `init`, `check`, `tools` and `pin`, through the binary.
#![cfg(test)]
#![cfg(unix)]

mod check;
mod init;
mod pins;
mod secrets;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/setup/server.py");

/// A folder in which Pawl is run.
struct Scene {
    folder: PathBuf,
    _scratch: TempDir,
}

struct Ran {
    out: String,
    err: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

fn tool(name: &str) -> Value {
    json!({"name": name, "description": "Does it.", "inputSchema": {"type": "object", "properties": {"id": {}, "card": {}}}})
}

impl Scene {
    fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        Self { folder: scratch.path().canonicalize().unwrap(), _scratch: scratch }
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    /// Sets what a server offers, and returns the arguments of `python3` that start it.
    fn offer(&self, server: &str, tools: &[Value]) -> Vec<String> {
        self.put(&format!("{server}.json"), json!(tools).to_string());
        vec![SERVER.to_owned(), format!("{}/{server}.json", self.folder.display())]
    }

    /// The server's table in `pawl.toml`, of two lines.
    fn server(&self, server: &str, tools: &[Value]) -> String {
        let command = [vec!["python3".to_owned()], self.offer(server, tools)].concat();
        format!("[servers.{server}]\ncommand = {}\n", json!(command))
    }

    /// The arguments, folder and environment that a server was last started with.
    fn seen(&self, server: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{server}.seen"))).unwrap()
    }

    #[track_caller]
    fn pawl(&self, args: &[&str], exit: i32) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
        command.env_remove("OPENAI_API_KEY");
        let done = command.args(args).current_dir(&self.folder).env("FROM_THE_SHELL", "shell value").output().unwrap();
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(done.status.code(), Some(exit), "pawl {args:?}\n{out}\n{err}");
        Ran { out, err }
    }

    /// Each tool's name and tier.
    fn tiers(&self) -> Vec<String> {
        let tools = self.pawl(&["tools", "--json"], 0).json();
        let line = |tool: &Value| format!("{} {}", tool["name"].as_str().unwrap(), tool["tier"].as_str().unwrap());
        tools.as_array().unwrap().iter().map(line).collect()
    }
}
