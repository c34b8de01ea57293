use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use pawl_hooks::Agent::{self, Claude, Codex, Copilot, Gemini, Opencode};
use pawl_hooks::Scope::{Project, User};
use pawl_hooks::{Change, Installation, Places};
use serde_json::{Value, json};

struct Scratch {
    root: tempfile::TempDir,
    project: PathBuf,
    home: PathBuf,
    program: PathBuf,
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

impl Scratch {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [project, home, bin] = ["project", "home", "it's $HOME `x` \"y\""].map(|name| root.path().join(name));
        [&project, &home, &bin].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        symlink("/bin/echo", bin.join("pawl")).unwrap();
        Self { root, project, home, program: bin.join("pawl") }
    }

    fn places(&self) -> Places<'_> {
        Places { project: &self.project, home: &self.home, variable: &|_| None }
    }

    fn file(&self, agent: Agent) -> PathBuf {
        self.places().file(agent, Project)
    }

    fn install(&self, agent: Agent) -> Result<Change, String> {
        self.places().install(agent, Project, &self.program)
    }

    fn uninstall(&self, agent: Agent) -> Result<Change, String> {
        self.places().uninstall(agent, Project, &self.program)
    }

    fn found(&self, agent: Agent) -> Installation {
        self.places().installation(agent, Project, &self.program).unwrap()
    }

    fn hooks(&self, agent: Agent) -> Value {
        serde_json::from_str::<Value>(&text(&self.file(agent))).unwrap()["hooks"].take()
    }
}

#[test]
fn installing_twice_and_uninstalling_leaves_nothing() {
    let scratch = Scratch::new();
    let (places, program) = (scratch.places(), &scratch.program);
    for (agent, scope) in Agent::ALL.into_iter().flat_map(|agent| [(agent, Project), (agent, User)]) {
        assert_eq!(places.install(agent, scope, Path::new("/old/pawl")), Ok(Change::Added));
        assert_eq!(places.install(agent, scope, program), Ok(Change::Updated));
        assert_eq!(places.install(agent, scope, program), Ok(Change::Unchanged));
        let written = text(&places.file(agent, scope));
        assert!(!written.contains("/old/") && written.contains("--user") == (scope == User), "{written}");
        let [found] = &places.installations(program)[..] else { panic!("{agent}") };
        assert_eq!((found.agent, found.scope, found.program.as_ref()), (agent, scope, Some(program)));
        assert_eq!(found.problems, [""; 0]);
        assert_eq!(places.uninstall(agent, scope, Path::new("/new/pawl")), Ok(Change::Removed));
        assert_eq!(places.uninstall(agent, scope, program), Ok(Change::Unchanged));
        assert!(!places.file(agent, scope).exists());
    }
    assert_eq!(fs::read_dir(&scratch.project).unwrap().count(), 0);
}

#[test]
fn all_that_was_there_is_kept_to_the_byte() {
    let theirs = r#"{
    // Mine.
    "z": 9007199254740993.10,
    "hooks": {
        "Stop": [
            {
                "hooks": [{ "type": "command", "command": "other hook claude" }] // Theirs.
            }
        ],
        "Notification": [{ "hooks": [{ "command": "pawl hook claude && say done" }] }]
    },
    "a": "\u00e9"
}
"#;
    for old in
        [theirs.to_owned(), format!("\u{feff}{}", theirs.replace('\n', "\r\n")), "{\n\t\"a\": 1 // One.\n}".into()]
    {
        let scratch = Scratch::new();
        put(&scratch.file(Claude), &old);
        assert_eq!(scratch.install(Claude), Ok(Change::Added));
        let new = text(&scratch.file(Claude));
        assert_eq!(new.matches("\r\n").count() == new.matches('\n').count(), old.contains('\r'));
        assert_eq!(scratch.uninstall(Claude), Ok(Change::Removed));
        assert_eq!(text(&scratch.file(Claude)), old);
    }
}

#[test]
fn hooks_that_were_written_by_hand_become_one_for_every_tool() {
    let scratch = Scratch::new();
    let group = json!({"matcher": "Bash", "hooks": [{"command": "pawl hook claude"}, {"command": "lint"}]});
    put(&scratch.file(Claude), &json!({"hooks": {"PreToolUse": [group]}}).to_string());
    assert!(scratch.found(Claude).problems.iter().any(|it| it.contains("no PreToolUse hook for every tool")));
    assert_eq!(scratch.install(Claude), Ok(Change::Updated));
    let groups = scratch.hooks(Claude)["PreToolUse"].take();
    assert_eq!(groups[0], json!({"matcher": "Bash", "hooks": [{"command": "lint"}]}));
    assert_eq!((&groups[1]["hooks"][0]["onFailure"], &groups[2]), (&json!("block"), &Value::Null));
}

#[test]
fn a_link_and_a_mode_are_kept() {
    let scratch = Scratch::new();
    let real = scratch.root.path().join("dotfiles/claude.json");
    put(&real, "{}\n");
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    fs::create_dir(scratch.project.join(".claude")).unwrap();
    symlink(&real, scratch.file(Claude)).unwrap();
    scratch.install(Claude).unwrap();
    assert!(text(&real).contains("hook claude"));
    scratch.uninstall(Claude).unwrap();
    assert!(scratch.file(Claude).is_symlink());
    assert_eq!(serde_json::from_str::<Value>(&text(&real)).unwrap(), json!({}));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_cannot_be_merged_is_refused_and_left_alone() {
    for (agent, old, why) in [
        (Claude, "{\"a\": 1,\n}", "line 1"),
        (Claude, "[]", "JSON object"),
        (Claude, &"[".repeat(100_000), "not valid JSON"),
        (Codex, r#"{"hooks": []}"#, "`hooks` is not an object"),
        (Codex, r#"{"hooks": {}, "hooks": {}}"#, "`hooks` twice"),
        (Gemini, r#"{"hooks": {"AfterTool": {}}}"#, "`AfterTool` is not a list"),
        (Opencode, "export const Mine = () => ({});", "not Pawl's plugin"),
    ] {
        let scratch = Scratch::new();
        put(&scratch.file(agent), old);
        let error = scratch.install(agent).unwrap_err();
        assert!(error.contains(why) && error.contains(scratch.file(agent).to_str().unwrap()), "{error}");
        assert_ne!(scratch.uninstall(agent), Ok(Change::Removed));
        assert_eq!(text(&scratch.file(agent)), old);
    }
}

#[test]
fn a_shell_runs_the_program_and_without_it_only_calls_are_stopped() {
    for (agent, before, stop) in [
        (Claude, "/PreToolUse/0/hooks/0/command", "/Stop/0/hooks/0/command"),
        (Codex, "/PreToolUse/0/hooks/0/command", "/Stop/0/hooks/0/command"),
        (Gemini, "/BeforeTool/0/hooks/0/command", "/AfterAgent/0/hooks/0/command"),
        (Copilot, "/preToolUse/0/bash", "/agentStop/0/bash"),
    ] {
        let scratch = Scratch::new();
        scratch.install(agent).unwrap();
        let hooks = scratch.hooks(agent);
        let run = |at| Command::new("sh").arg("-c").arg(hooks.pointer(at).unwrap().as_str().unwrap()).output().unwrap();
        assert_eq!(run(before).stdout, format!("hook {agent}\n").as_bytes());
        assert!(!hooks.to_string().contains("$HOME"));
        fs::remove_file(&scratch.program).unwrap();
        assert_eq!([before, stop].map(|at| run(at).status.code()), [Some(2), Some(1)]);
        assert!(scratch.found(agent).problems[0].contains("is missing"));
    }
}

#[test]
fn hooks_that_are_switched_off_are_told_of() {
    for (agent, file, setting) in [
        (Claude, "project/.claude/settings.local.json", r#"{"disableAllHooks": true}"#),
        (Claude, "home/.claude/settings.json", r#"{"disableAllHooks": true}"#),
        (Codex, "home/.codex/config.toml", "[features]\nhooks = false"),
        (Gemini, "home/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
        (Gemini, "home/.gemini/settings.json", r#"{"hooksConfig": {"disabled": ["pawl"]}}"#),
        (Copilot, "project/.github/copilot/settings.json", r#"{"disableAllHooks": true}"#),
    ] {
        let scratch = Scratch::new();
        scratch.install(agent).unwrap();
        put(&scratch.root.path().join(file), setting);
        assert!(matches!(&scratch.found(agent).problems[..], [it] if it.contains("switched off") && it.contains(file)));
    }
}

#[test]
fn a_folder_is_trusted_once_the_agents_own_list_says_so() {
    for (agent, file, list) in [
        (Gemini, ".gemini/trustedFolders.json", r#"{"ROOT/home": "TRUST_PARENT"}"#),
        (Copilot, ".copilot/config.json", "// Managed.\n{\"trustedFolders\": [\"ROOT\"]}"),
    ] {
        let scratch = Scratch::new();
        scratch.install(agent).unwrap();
        assert_eq!(scratch.found(agent).untrusted.len(), 1);
        put(&scratch.home.join(file), &list.replace("ROOT", scratch.root.path().to_str().unwrap()));
        assert_eq!(scratch.found(agent).untrusted, [""; 0]);
    }
}
