//! Where each agent keeps its settings.

use std::path::{Path, PathBuf};

use crate::{Agent, Variables};

impl Agent {
    /// The folder of the user's own settings.
    pub(crate) fn user_folder(self, home: &Path, variable: Variables<'_>) -> PathBuf {
        let set = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        match self {
            Self::Claude => set("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            Self::Codex => set("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
            Self::Gemini => set("GEMINI_CLI_HOME").unwrap_or_else(|| home.into()).join(".gemini"),
            Self::Copilot => set("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot")),
            Self::Opencode => set("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opencode"),
        }
    }

    /// The folder of a project's settings, from its root.
    pub(crate) fn project_folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude",
            Self::Codex => ".codex",
            Self::Gemini => ".gemini",
            Self::Copilot => ".github",
            Self::Opencode => ".opencode",
        }
    }

    /// What, in either folder, holds hooks or can switch them off.
    fn switches(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Claude => (&["settings.json", "settings.local.json"], &["settings.json", "settings.local.json"]),
            Self::Codex => (&["hooks.json", "config.toml"], &["hooks.json", "config.toml"]),
            Self::Gemini => (&["settings.json"], &["settings.json", "trustedFolders.json"]),
            Self::Copilot => (
                &["hooks", "copilot/settings.json", "copilot/settings.local.json"],
                &["hooks", "config.json", "settings.json"],
            ),
            Self::Opencode => (&["plugins", "plugin"], &["plugins", "plugin"]),
        }
    }
}

/// Every file and folder, of every agent, in which a change could switch Pawl's hooks off. They need not exist.
pub fn settings_files(project: &Path, home: &Path, variable: Variables<'_>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for agent in Agent::ALL {
        let (of_project, of_user) = agent.switches();
        files.extend(of_project.iter().map(|name| project.join(agent.project_folder()).join(name)));
        files.extend(of_user.iter().map(|name| agent.user_folder(home, variable).join(name)));
    }
    files
}
