//! A real git repository in a temporary folder, which sees nothing of the user's environment or git settings.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Parser;
use serde_json::Value;
use tempfile::TempDir;

use crate::host::Host;

pub(super) const CHECKS: &str = r#"[checks.unit]
run = ["sh", "-c", "echo unit >> ran.log"]
[checks.docs]
run = ["sh", "-c", "echo docs >> ran.log"]
[checks.lint]
run = ["sh", "-c", "echo lint >> ran.log"]
[checks.test]
run = ["sh", "-c", "echo test >> ran.log"]

[profiles]
quick = ["lint"]
full = ["lint", "docs", "test"]

[[paths]]
match = ["docs/**", "README.md"]
invariant = "The docs are true."
checks = ["docs"]

[[paths]]
match = ["src/*.rs"]
invariant = "The code works."
checks = ["unit", "lint"]
"#;

#[derive(Parser)]
pub(super) struct Cli {
    #[command(flatten)]
    args: crate::Args,
    #[arg(long)]
    json: bool,
}

pub(super) struct Repository {
    scratch: TempDir,
    pub(super) top: PathBuf,
    pub(super) host: Host,
    /// The first commit.
    pub(super) base: String,
}

impl Repository {
    pub(super) fn new() -> Self {
        Self::with_checks(CHECKS)
    }

    pub(super) fn with_checks(checks: &str) -> Self {
        Self::init(checks, "sha1")
    }

    /// On the branch `main`, with one commit.
    pub(super) fn init(checks: &str, object_format: &str) -> Self {
        let mut repository = Self::empty();
        repository.git(&["init", "--initial-branch=main", &format!("--object-format={object_format}")]);
        repository.write("checks.toml", checks);
        repository.write(".gitignore", "*.log\n");
        for path in ["README.md", "docs/guide.md", "src/lib.rs", "src/main.rs", "Makefile"] {
            repository.write(path, path);
        }
        repository.base = repository.commit("first");
        repository
    }

    /// A folder that is no repository yet.
    pub(super) fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let top = home.join("work");
        fs::create_dir(&top).unwrap();
        let settings = "[user]\nname = Test\nemail = test@example.invalid\n[maintenance]\nauto = false\n";
        fs::write(home.join(".gitconfig"), settings).unwrap();
        let environment = [
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", home.clone().into()),
            ("GIT_CEILING_DIRECTORIES", home.into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let host = Host { folder: top.clone(), environment: environment.map(|(name, to)| (name.into(), to)).into() };
        Self { scratch, top, host, base: String::new() }
    }

    pub(super) fn clone_with(&self, options: &[&str]) -> Self {
        let clone = Self { base: self.base.clone(), ..Self::empty() };
        clone.git(&[&["clone"], options, &[&format!("file://{}", self.top.display()), "."]].concat());
        clone
    }

    /// A place outside the working tree.
    pub(super) fn outside(&self, name: &str) -> String {
        self.scratch.path().join(name).to_str().unwrap().to_owned()
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.host.environment.insert(name.into(), value.into());
    }

    #[track_caller]
    pub(super) fn git(&self, arguments: &[&str]) -> String {
        let output = self.host.command("git", &self.top).args(arguments).output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub(super) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let file = self.top.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    pub(super) fn make_executable(&self, path: &str) {
        fs::set_permissions(self.top.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(super) fn remove(&self, path: &str) {
        fs::remove_file(self.top.join(path)).unwrap();
    }

    pub(super) fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.top.join(path)).unwrap();
    }

    pub(super) fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub(super) fn commit_file(&self, path: &str) -> String {
        self.write(path, "edited");
        self.commit(path)
    }

    /// The checks of `CHECKS` that have run, in order.
    pub(super) fn ran(&self) -> Vec<String> {
        fs::read_to_string(self.top.join("ran.log")).unwrap_or_default().lines().map(String::from).collect()
    }

    pub(super) fn route_to(
        &self,
        arguments: &[impl Into<OsString> + Clone],
        out: &mut dyn Write,
        log: &mut dyn Write,
    ) -> u8 {
        let words = std::iter::once("route".into()).chain(arguments.iter().cloned().map(Into::<OsString>::into));
        let cli = Cli::try_parse_from(words).unwrap();
        crate::command::run(&cli.args, cli.json, &self.host, out, log)
    }

    pub(super) fn route_text(&self, arguments: &[impl Into<OsString> + Clone]) -> Answer {
        let (mut out, mut log) = (Vec::new(), Vec::new());
        let code = self.route_to(arguments, &mut out, &mut log);
        Answer { code, out: String::from_utf8(out).unwrap(), log: String::from_utf8(log).unwrap() }
    }

    /// With `--json`.
    pub(super) fn route(&self, arguments: &[impl Into<OsString> + Clone]) -> Answer {
        let words = std::iter::once("--json".into()).chain(arguments.iter().cloned().map(Into::into));
        self.route_text(&words.collect::<Vec<OsString>>())
    }

    /// The plan for the changes since the first commit.
    #[track_caller]
    pub(super) fn changed(&self) -> Value {
        self.route(&["changed", "--base", &self.base]).plan()
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Answer {
    pub(super) code: u8,
    pub(super) out: String,
    pub(super) log: String,
}

impl Answer {
    /// Fails unless standard output is exactly one JSON value.
    #[track_caller]
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    pub(super) fn plan(&self) -> Value {
        assert_eq!(self.code, 0, "{}", self.log);
        self.json()
    }

    #[track_caller]
    pub(super) fn assert_refused(&self, code: u8, reason: &str, says: &[&str]) {
        assert_eq!((self.code, self.json()["error"]["reason"].as_str()), (code, Some(reason)), "{self:?}");
        for words in says {
            assert!(self.log.contains(words), "{words:?} is not in: {}", self.log);
        }
    }
}
