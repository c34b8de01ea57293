//! `pawl guard`, with a scratch home folder. These need Landlock, and fail on a kernel that lacks it.
#![cfg(target_os = "linux")]

mod confinement;
mod hooks;
mod processes;
mod undo;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::shared::{CommandOutput, Folder, Running, until};

/// A Git project and a home folder, side by side in a temporary folder.
struct Desk {
    folder: Folder,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Desk {
    fn new() -> Self {
        let files = [("home/notes", "mine\n"), ("project/a", "one\n"), ("project/.gitignore", ".env\n")];
        let folder = Folder::new(&files);
        let desk = Self { variables: vec![("HOME", folder.path("home"))], folder };
        desk.sh("git init -q -b main && git add -A && git commit -qm first").exits(0);
        desk
    }

    /// `$PAWL` names the program, for scripts.
    fn program(&self, name: &str, args: &[&str]) -> Command {
        let mut command = self.folder.program(name);
        command.args(args).current_dir(self.folder.path("project")).envs(self.variables.clone());
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "a@example.com")));
        command.env("PAWL", env!("CARGO_BIN_EXE_pawl")).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_pawl"), args)
    }

    fn pawl(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::of(&mut self.command(args))
    }

    fn sh(&self, script: &str) -> CommandOutput {
        CommandOutput::of(&mut self.program("sh", &["-ec", script]))
    }

    fn guarded(&self, script: &str) -> CommandOutput {
        self.pawl(&["guard", "--", "sh", "-ec", script])
    }

    /// Returns once the script has made the file `ready`.
    fn start(&self, options: &[&str], script: &str) -> Running {
        let running =
            Running(self.command(&[&["guard"], options, &["--", "sh", "-c", script]].concat()).spawn().unwrap());
        until(|| self.folder.has("project/ready"));
        running
    }

    /// Runs each line under one guard, and fails if any of them works.
    #[track_caller]
    fn refuses(&self, options: &[&str], lines: &[&str]) {
        let each = r#"for line; do if sh -ec "$line" >/dev/null; then echo "worked: $line"; fi; done"#;
        let output = self.pawl(&[&["guard"], options, &["--", "sh", "-c", each, "sh"], lines].concat()).exits(0);
        assert_eq!(output.out, "");
        let refusals =
            ["Permission denied", "not permitted", "cross-device"].map(|why| output.err.matches(why).count());
        assert!(refusals.iter().sum::<usize>() >= lines.len(), "some failed for another reason:\n{}", output.err);
    }

    fn actions(&self) -> Vec<serde_json::Value> {
        self.pawl(&["list", "--json"]).exits(0).json().as_array().unwrap().clone()
    }

    /// Whether the process whose id is in this file of the project has ended.
    fn has_ended(&self, file: &str) -> bool {
        let id = self.folder.text(&format!("project/{file}"));
        fs::read_to_string(format!("/proc/{}/stat", id.trim())).map_or(true, |status| status.contains(") Z "))
    }
}
