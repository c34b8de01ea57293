//! What, in the settings that can be read, keeps an agent from running hooks that are installed.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::settings::{self, Found};
use super::{Installation, Places, Scope, file};
use crate::Agent;

pub(super) fn find(places: &Places<'_>, found: &Found, hooks: &mut Installation) {
    let agent = hooks.agent;
    let again = format!("pawl hook install {agent}{}", if hooks.scope == Scope::User { " --user" } else { "" });
    if !can_run(&found.program, places) {
        let program = found.program.display();
        hooks.problems.push(format!("They run {program}, which is missing or is not a program. Run `{again}`."));
    }
    for event in &found.missing {
        hooks.problems.push(format!("There is no {event} hook for every tool. Run `{again}`."));
    }
    if found.has_comments && agent != Agent::Gemini {
        hooks.problems.push(format!("{} ignores this file, since it has comments. Remove them.", agent.title()));
    }
    if found.has_bom && matches!(agent, Agent::Codex | Agent::Gemini) {
        let fix = "Save it as UTF-8 without one";
        hooks.problems.push(format!("{} ignores this file, since it has a byte order mark. {fix}.", agent.title()));
    }
    match agent {
        Agent::Claude => claude(places, hooks),
        Agent::Codex => codex(places, found, hooks),
        Agent::Gemini => gemini(places, hooks),
        Agent::Copilot => copilot(places, hooks),
        Agent::Opencode => opencode(places, hooks),
    }
}

fn can_run(program: &Path, places: &Places<'_>) -> bool {
    let is_program = |path: &Path| {
        path.metadata().is_ok_and(|about| {
            #[cfg(unix)]
            if std::os::unix::fs::MetadataExt::mode(&about) & 0o111 == 0 {
                return false;
            }
            about.is_file()
        })
    };
    // A hook that was written by hand may rely on the shell.
    match program.to_str() {
        _ if is_program(&places.project.join(program)) => true,
        Some(word) if word.starts_with(['$', '~']) => true,
        Some(word) if !word.contains('/') => std::env::split_paths(&(places.variable)("PATH").unwrap_or_default())
            .any(|folder| is_program(&folder.join(word))),
        _ => false,
    }
}

/// Settings files, of which the first that has a key decides.
struct Layers(Vec<(PathBuf, Value)>);

impl Layers {
    fn read(places: &Places<'_>, agent: Agent, of_project: &[&str], of_user: &[&str]) -> Self {
        let of_project = of_project.iter().map(|name| places.folder(agent, Scope::Project).join(name));
        let of_user = of_user.iter().map(|name| places.folder(agent, Scope::User).join(name));
        Self(of_project.chain(of_user).map(|path| (path.clone(), read(&path))).collect())
    }

    fn get(&self, pointer: &str) -> Option<(&Path, &Value)> {
        self.0.iter().find_map(|(path, value)| Some((path.as_path(), value.pointer(pointer)?)))
    }

    /// The problem that this key has the value which switches hooks off.
    fn switched_off(&self, pointer: &str, off: bool) -> Option<String> {
        let (path, _) = self.get(pointer).filter(|(_, value)| **value == off)?;
        let key = pointer.trim_start_matches('/').replace('/', ".");
        Some(format!("Hooks are switched off: `{key}` is {off} in {}. Remove it.", path.display()))
    }
}

fn read(path: &Path) -> Value {
    let text = file::read(path).ok().flatten().unwrap_or_default();
    if path.extension().is_some_and(|extension| extension == "toml") {
        toml::from_str(&text).unwrap_or_default()
    } else {
        settings::value(&text)
    }
}

fn real(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().canonicalize().unwrap_or_else(|_| path.as_ref().to_owned())
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn claude(places: &Places<'_>, hooks: &mut Installation) {
    let layers = Layers::read(places, Agent::Claude, &["settings.local.json", "settings.json"], &["settings.json"]);
    hooks.problems.extend(layers.switched_off("/disableAllHooks", true));
}

fn codex(places: &Places<'_>, found: &Found, hooks: &mut Installation) {
    let layers = Layers::read(places, Agent::Codex, &["config.toml"], &["config.toml"]);
    hooks
        .problems
        .extend(["/features/hooks", "/features/codex_hooks"].iter().find_map(|it| layers.switched_off(it, false)));

    let config = read(&places.folder(Agent::Codex, Scope::User).join("config.toml"));
    let is_trusted = |(folder, about): (&String, &Value)| {
        real(places.project).starts_with(real(folder)) && about["trust_level"] == "trusted"
    };
    if hooks.scope == Scope::Project && !entries(&config["projects"]).any(is_trusted) {
        hooks
            .untrusted
            .push("Codex does not trust this folder yet. Start `codex` here, and trust it when asked.".into());
    }

    let (mut are_trusted, mut are_enabled) = (true, true);
    for (event, [group, within], hook) in &found.hooks {
        let event = if *event == "PreToolUse" { "pre_tool_use" } else { "post_tool_use" };
        let place = format!(":{event}:{group}:{within}");
        let is_this = |key: &str| key.strip_suffix(&place).is_some_and(|file| real(file) == real(&hooks.file));
        let state = entries(&config["hooks"]["state"]).find(|(key, _)| is_this(key)).map(|(_, state)| state);
        are_trusted &= state.is_some_and(|state| state["trusted_hash"] == codex_hash(event, hook));
        are_enabled &= state.is_none_or(|state| state["enabled"] != false);
    }
    if !are_enabled {
        hooks.problems.push("They are switched off in Codex. Start `codex`, type /hooks, and switch them on.".into());
    }
    if !are_trusted {
        let fix = "Start `codex`, type /hooks, and trust Pawl's";
        hooks.untrusted.push(format!("Codex skips a new or changed hook, in silence, until it is trusted. {fix}."));
    }
}

/// What Codex records when a hook is trusted: a digest of its settings, with sorted keys and the defaults filled in.
fn codex_hash(event: &str, hook: &Value) -> String {
    let mut whole = json!({"async": false, "timeout": 600});
    entries(hook).for_each(|(key, value)| whole[key] = value.clone());
    let mut identity = json!({"event_name": event, "hooks": [whole]});
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}

fn gemini(places: &Places<'_>, hooks: &mut Installation) {
    let layers = Layers::read(places, Agent::Gemini, &["settings.json"], &["settings.json"]);
    hooks.problems.extend(layers.switched_off("/hooksConfig/enabled", false));
    for (path, settings) in &layers.0 {
        if settings["hooksConfig"]["disabled"].as_array().is_some_and(|names| names.contains(&json!("pawl"))) {
            let path = path.display();
            hooks
                .problems
                .push(format!("They are switched off: `hooksConfig.disabled` in {path} has \"pawl\". Remove it."));
        }
    }

    let folder = places.folder(Agent::Gemini, Scope::User);
    let list = (places.variable)("GEMINI_CLI_TRUSTED_FOLDERS_PATH");
    let list = read(&list.map_or_else(|| folder.join("trustedFolders.json"), PathBuf::from));
    let covering = entries(&list).filter(|(named, level)| {
        let named = real(named);
        real(places.project).starts_with(named.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(&named))
    });
    let is_trusted = covering.max_by_key(|(named, _)| named.len()).is_some_and(|(_, level)| level != "DO_NOT_TRUST")
        || read(&folder.join("settings.json"))["security"]["folderTrust"]["enabled"] == false
        || (places.variable)("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|value| value == "true");
    if !is_trusted {
        let fix = "Start `gemini` in the project, and trust it when asked";
        hooks.untrusted.push(format!("Gemini CLI runs hooks only in a folder that it trusts. {fix}."));
    }
}

fn copilot(places: &Places<'_>, hooks: &mut Installation) {
    let of_project = ["copilot/settings.local.json", "copilot/settings.json"];
    let layers = Layers::read(places, Agent::Copilot, &of_project, &["settings.json", "config.json"]);
    let own = Layers(vec![(hooks.file.clone(), read(&hooks.file))]);
    hooks.problems.extend([own, layers].iter().filter_map(|layers| layers.switched_off("/disableAllHooks", true)));

    let config = places.folder(Agent::Copilot, Scope::User).join("config.json");
    let trusted = read(&config)["trustedFolders"].as_array().cloned().unwrap_or_default();
    let is_trusted = trusted.iter().filter_map(Value::as_str).any(|it| real(places.project).starts_with(real(it)));
    if hooks.scope == Scope::Project && !is_trusted {
        hooks.untrusted.push(format!(
            "Copilot CLI runs a project's hooks only in a folder that it trusts. Start `copilot` here and have it \
             remember the folder, or add the folder to `trustedFolders` in {}.",
            config.display()
        ));
    }
}

fn opencode(places: &Places<'_>, hooks: &mut Installation) {
    let of_project = (hooks.scope == Scope::Project).then_some("OPENCODE_DISABLE_PROJECT_CONFIG");
    for name in of_project.into_iter().chain(["OPENCODE_PURE"]) {
        if (places.variable)(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true")) {
            hooks.problems.push(format!("opencode does not load the plugin while {name} is set. Unset it."));
        }
    }
}
