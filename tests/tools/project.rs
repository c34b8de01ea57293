//! A folder with a `pawl.toml` and an empty `work`, and the binary run in it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Lets every change run.
pub(crate) const ALLOW: &str = "[[rules]]\ntools = ['*']\nthen = 'allow'\nwhy = 'A test.'\n";
pub(crate) const TOKEN: &str = "s3cret-{{args.id}}-token";

pub(crate) struct Project(TempDir);

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) json: Value,
    /// Both outputs.
    pub(crate) text: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        Self {
            code: output.status.code().unwrap(),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            text,
        }
    }

    #[track_caller]
    pub(crate) fn is(self, state: &str) -> Self {
        assert_eq!(self.json["state"], state, "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn refused(self, reason: &str) {
        assert_eq!((&self.json["state"], &self.json["reason"]), (&"refused".into(), &reason.into()), "{}", self.text);
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    pub(crate) fn id(&self) -> &str {
        self.json["id"].as_str().unwrap()
    }
}

impl Project {
    pub(crate) fn new(config: &str) -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir(project.path("work")).unwrap();
        project.put("pawl.toml", config);
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
        command.args(args).current_dir(self.0.path()).env("TOKEN", TOKEN);
        command
    }

    /// As a person would run it.
    pub(crate) fn plain(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    pub(crate) fn pawl(&self, args: &[&str]) -> Ran {
        self.plain(&[args, &["--json"]].concat())
    }

    pub(crate) fn call(&self, tool: &str, args: Value) -> Ran {
        self.pawl(&["call", tool, &args.to_string()])
    }
}

#[track_caller]
pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came to pass");
        std::thread::sleep(Duration::from_millis(20));
    }
}
