//! Where package managers keep their caches, and coding agents their state.
//!
//! A place is written as its choices, best first, with `|` between them. A choice begins with `~` or a variable.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// A folder, and the names in it that may be written: all of it if there are none.
struct Place(&'static str, &'static [&'static str]);

/// Each with the programs that need it. Folders of programs on the `PATH`, and of settings, are left out on purpose.
const CACHES: [(&[&str], Place); 19] = [
    // Also that of pip, uv, Poetry, Deno, Yarn 1, Go's builds and ccache.
    (&["sh"], Place("$XDG_CACHE_HOME|~/.cache", &[])),
    (&["npm"], Place("$npm_config_cache|$NPM_CONFIG_CACHE|~/.npm", &[])),
    (&["pnpm"], Place("$PNPM_HOME|$XDG_DATA_HOME/pnpm|~/.local/share/pnpm", &["store"])),
    (&["pnpm"], Place("$XDG_STATE_HOME/pnpm|~/.local/state/pnpm", &[])),
    (&[], Place("~/.pnpm-store", &[])),
    (&["yarn"], Place("$YARN_GLOBAL_FOLDER|$XDG_DATA_HOME/yarn/berry|~/.yarn/berry", &[])),
    (&["yarn"], Place("$YARN_CACHE_FOLDER", &[])),
    (&["bun"], Place("$BUN_INSTALL_CACHE_DIR|$BUN_INSTALL/install/cache|~/.bun/install/cache", &[])),
    (&["pip", "pip3"], Place("$PIP_CACHE_DIR", &[])),
    (&["uv"], Place("$UV_CACHE_DIR", &[])),
    (&["cargo"], Place("$CARGO_HOME|~/.cargo", &["registry", "git"])),
    (&[], Place("$CARGO_HOME|~/.cargo", &[".package-cache", ".package-cache-mutate"])),
    (&["go"], Place("$GOPATH|~/go", &["pkg"])),
    (&["go"], Place("$GOMODCACHE", &[])),
    (&["go"], Place("$GOCACHE", &[])),
    (&["mvn", "java"], Place("~/.m2", &["repository", "wrapper"])),
    (&["gradle", "java"], Place("$GRADLE_USER_HOME|~/.gradle", GRADLE)),
    (&["dotnet"], Place("$NUGET_PACKAGES|~/.nuget/packages", &[])),
    (&[], Place("~/.bundle/cache", &[])),
];
const GRADLE: &[&str] = &["caches", "wrapper", "daemon", "native", "workers", "notifications", ".tmp"];

/// Each with the names of the agent's program and package.
const AGENTS: [(&[&str], &[&str]); 5] = [
    (&["claude", "claude-code"], &["$CLAUDE_CONFIG_DIR|~/.claude", "$XDG_STATE_HOME/claude|~/.local/state/claude"]),
    (&["codex"], &["$CODEX_HOME|~/.codex"]),
    (&["gemini", "gemini-cli"], &["$GEMINI_CLI_HOME/.gemini|~/.gemini"]),
    (&["copilot"], &["$COPILOT_HOME|~/.copilot"]),
    (
        &["opencode", "opencode-ai"],
        &[
            "$XDG_DATA_HOME/opencode|~/.local/share/opencode",
            "$XDG_STATE_HOME/opencode|~/.local/state/opencode",
            "$XDG_CONFIG_HOME/opencode|~/.config/opencode",
        ],
    ),
];

/// The caches, and the state of the agent that `command` starts. It makes those that an installed program will want.
pub(super) fn prepare(home: &Path, command: &[OsString]) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for (programs, Place(folder, names)) in CACHES {
        let Some(folder) = choose(folder, home) else { continue };
        let paths = if names.is_empty() { vec![folder] } else { names.iter().map(|name| folder.join(name)).collect() };
        if programs.iter().any(|program| which::which(program).is_ok()) {
            paths.iter().for_each(|path| make_folder(path));
        }
        places.extend(paths);
    }
    if let Some((names, folders)) = agent_in(command) {
        let folders: Vec<_> = folders.iter().filter_map(|folder| choose(folder, home)).collect();
        folders.iter().for_each(|folder| make_folder(folder));
        places.extend(folders);
        if names.contains(&"claude") && choose("$CLAUDE_CONFIG_DIR", home).is_none() {
            places.push(claude_file(home));
        }
    }
    places.retain(|place| place.exists());
    places
}

/// What the person should know before the agent in `command` starts.
pub(super) fn advice(command: &[OsString]) -> Option<&'static str> {
    let turns_off = |word: &str| ["danger-full-access", "and-sandbox", "--yolo"].iter().any(|way| word.contains(way));
    let is_off = command.iter().filter_map(|word| word.to_str()).any(turns_off);
    (agent_in(command)?.0.contains(&"codex") && !is_off).then_some(
        "Codex's own sandbox cannot start under a guard. If its commands fail, give it --sandbox danger-full-access.",
    )
}

/// Claude Code replaces this file by a rename, which would need the whole home folder. Refused that, it writes in place.
fn claude_file(home: &Path) -> PathBuf {
    let file = home.join(".claude.json");
    if let Ok(mut new) = fs::File::options().write(true).create_new(true).mode(0o600).open(&file) {
        _ = new.write_all(b"{}\n");
    }
    file
}

/// The first agent that is named, as in `claude`, `npx @openai/codex@latest` or `sh -c 'cd app && gemini'`.
fn agent_in(command: &[OsString]) -> Option<(&'static [&'static str], &'static [&'static str])> {
    let words = command.iter().filter_map(|argument| argument.to_str());
    let mut words =
        words.flat_map(|text| text.split(|letter: char| letter.is_whitespace() || ";&|()'\"".contains(letter)));
    words.find_map(|word| {
        let package = word.rsplit_once("node_modules/").map_or("", |(_, inside)| inside);
        let parts = word.rsplit('/').take(1).chain(package.split('/'));
        let mut names = parts.filter_map(|part| part.split('@').next());
        names.find_map(|name| AGENTS.into_iter().find(|(names, _)| names.contains(&name)))
    })
}

fn choose(choices: &str, home: &Path) -> Option<PathBuf> {
    choices.split('|').find_map(|choice| {
        let (start, rest) = choice.split_once('/').unwrap_or((choice, ""));
        let start = match start.strip_prefix('$') {
            // `GOPATH` is a list, whose first folder gets the downloads.
            Some(name) => std::env::split_paths(&std::env::var_os(name)?).next().filter(|path| path.is_absolute())?,
            None => home.to_owned(),
        };
        Some(start.join(rest).components().collect())
    })
}

/// If that fails, the program that wants the folder will say so.
fn make_folder(path: &Path) {
    _ = DirBuilder::new().recursive(true).mode(0o700).create(path);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_known_by_its_program_or_package_and_not_by_a_path_that_mentions_it() {
        let cases: [(&[&str], _); 9] = [
            (&["claude", "-p", "ask codex"], Some("claude")),
            (&["/usr/local/bin/codex", "exec"], Some("codex")),
            (&["npx", "-y", "@google/gemini-cli@latest"], Some("gemini")),
            (&["node", "/lib/node_modules/@anthropic-ai/claude-code/cli.js"], Some("claude")),
            (&["sh", "-c", "cd app&&opencode run"], Some("opencode")),
            (&["env", "A=b", "copilot"], Some("copilot")),
            (&["sh", "-c", "echo > ~/.claude/settings.json"], None),
            (&["/home/claude/bin/build"], None),
            (&["make"], None),
        ];
        for (words, expected) in cases {
            let command: Vec<_> = words.iter().map(OsString::from).collect();
            assert_eq!(agent_in(&command).map(|(names, _)| names[0]), expected, "{words:?}");
        }
    }
}
