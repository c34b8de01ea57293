//! A scratch folder in which the real binary runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Folder(TempDir);

pub(crate) struct Ran {
    /// None if it was killed.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// A copy of an example, less what running it in place leaves behind.
    pub(crate) fn example(name: &str) -> Self {
        let folder = Self::new(&[]);
        let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name);
        let entries = [fs::read_dir(&from), fs::read_dir(from.join("work"))].into_iter().flatten().flatten();
        for path in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
            if !["report.json", "note.md", "shop.json"].iter().any(|made| path.ends_with(made)) {
                folder.write(path.strip_prefix(&from).unwrap(), fs::read(&path).unwrap());
            }
        }
        folder
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    pub(crate) fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name).unwrap();
        assert!(text.contains(from), "{name} has no {from}");
        self.write(name, text.replacen(from, to, 1));
    }

    pub(crate) fn pawl(&self, args: &[&str]) -> Ran {
        self.pawl_with(&[], args)
    }

    /// No key or proxy of whoever runs the tests reaches it.
    pub(crate) fn pawl_with(&self, variables: &[(&str, &str)], args: &[&str]) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
        let kept = std::env::vars().filter(|(name, _)| ["PATH", "HOME", "SYSTEMROOT"].contains(&name.as_str()));
        command.env_clear().envs(kept).envs(variables.iter().copied()).current_dir(self.path("")).args(args);
        let Output { status, stdout, stderr } = command.output().unwrap();
        Ran { code: status.code(), out: String::from_utf8(stdout).unwrap(), err: String::from_utf8(stderr).unwrap() }
    }

    /// What a command prints with `--json`, having exited with `code`.
    #[track_caller]
    pub(crate) fn json(&self, code: i32, args: &[&str]) -> Value {
        self.pawl(&[args, &["--json"]].concat()).exits(code).json()
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.err, self.out);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// The id of a run's latest action.
#[track_caller]
pub(crate) fn last_id(run: &Value) -> &str {
    run["actions"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap()
}

#[track_caller]
pub(crate) fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
}
