//! Claude Code: `~/.claude.json` with each project's own servers, a project's `.mcp.json`, and the settings files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GENERIC, MILLISECOND};
use crate::draft::client::{Client, Listed, Survey, Timeout, Value, system_folder};
use crate::draft::placeholders::{Syntax, in_shell};
use crate::draft::tool_rules::{Pattern, Verdict, as_shown, matches};
use crate::error::Result;

/// What a project's table or a settings file may say of servers.
const KEYS: &[&str] = &[
    "projects",
    "permissions",
    "disabledMcpServers",
    "enabledMcpServers",
    "disabledMcpjsonServers",
    "enabledMcpjsonServers",
    "enableAllProjectMcpServers",
    "allowedMcpServers",
    "deniedMcpServers",
];

pub(super) const CLIENT: Client = Client {
    paths: &[".claude.json", ".mcp.json"],
    recognises: |top| KEYS.iter().any(|key| top.get(key).is_some()),
    syntax: &[Syntax::Braces],
    timeout: Timeout { unit: MILLISECOND, default: Some(Duration::from_hours(28)), ..GENERIC.timeout },
    server_keys: &["alwaysLoad"],
    top_keys: KEYS,
    is_general: true,
    restrict,
    ..GENERIC
};

fn restrict(survey: &mut Survey) -> Result<()> {
    let is_shared = survey.path.ends_with(".mcp.json");
    let (state_file, user_folder) = match in_shell("CLAUDE_CONFIG_DIR").map(PathBuf::from) {
        Some(folder) if is_shared || survey.path.starts_with(&folder) => (folder.join(".claude.json"), folder),
        _ if is_shared => (survey.home(".claude.json"), survey.home(".claude")),
        _ => (survey.path.clone(), survey.beside(".claude")),
    };
    let state = survey.files([state_file])?.pop();
    let projects = state.as_ref().map_or(&[][..], |state| state.members_at(&["projects"]));
    let project = if is_shared { nearest(projects, &survey.project) } else { choose_project(survey, projects) };

    let managed =
        system_folder("/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode");
    let in_project = ["settings.json", "settings.local.json"].map(|name| survey.project.join(".claude").join(name));
    let paths = [survey.path.clone(), user_folder.join("settings.json")].into_iter().chain(in_project);
    let mut files = survey.files(paths.chain([managed.join("managed-settings.json")]))?;
    // A draft for no one project serves them all, so it must not switch on what any of them has off.
    files.extend(if project.is_some() || is_shared {
        project.cloned().into_iter().collect()
    } else {
        projects.to_vec()
    });

    for settings in &files {
        switches(survey, settings, is_shared)?;
        permissions(survey, settings)?;
        survey.name_mentions(settings.get("hooks"), |server| format!("mcp__{}__", as_shown(server)));
        for variable in settings.members_at(&["env"]) {
            survey.loaded.insert(variable.key.clone(), variable.string()?);
        }
    }
    allow_list(survey, &files)?;
    if is_shared {
        approvals(survey, &files)?;
    }
    for exclusive in
        survey.files([managed.join("managed-mcp.json")])?.iter().filter(|it| it.file() != survey.top.file())
    {
        let why = format!("{} allows only its own servers", exclusive.file().display());
        survey.servers.iter_mut().for_each(|server| server.leave_out(why.clone()));
    }
    for server in &mut survey.servers {
        // It ignores a time-out of less than a second.
        if server.value.str_at(&["timeout"]).and_then(|millis| millis.parse::<f64>().ok()).is_some_and(|it| it < 1000.0)
        {
            server.value.remove("timeout");
        }
    }
    let timeout = survey.loaded.get("MCP_TOOL_TIMEOUT").cloned().or_else(|| in_shell("MCP_TOOL_TIMEOUT"));
    let millis = timeout.and_then(|millis| millis.parse::<u32>().ok()).filter(|millis| *millis > 0);
    survey.timeout = millis.map(|millis| Duration::from_millis(millis.into()));
    Ok(())
}

/// The project that `folder` is, or lies in. The home folder is often listed, and holds all the others.
fn nearest<'a>(projects: &'a [Value], folder: &Path) -> Option<&'a Value> {
    let is = |project: &Value, folder: &Path| {
        Path::new(&project.key) == folder || Path::new(&project.key).canonicalize().is_ok_and(|real| real == folder)
    };
    let root = folder.ancestors().find(|above| above.join(".git").exists());
    [folder].into_iter().chain(root).find_map(|folder| projects.iter().find(|project| is(project, folder)))
}

/// Adds the servers of the project that is meant, and says how to get those of the others.
fn choose_project<'a>(survey: &mut Survey, projects: &'a [Value]) -> Option<&'a Value> {
    let servers = |project: &'a Value| project.members_at(&["mcpServers"]);
    let having: Vec<_> = projects.iter().filter(|project| !servers(project).is_empty()).collect();
    let here = std::env::current_dir().ok().filter(|_| !survey.is_project_named);
    let mut chosen = here.and_then(|here| nearest(projects, &here)).or_else(|| nearest(projects, &survey.project));
    if let [only] = having[..]
        && survey.servers.is_empty()
        && !survey.is_project_named
    {
        chosen = Some(only);
    }
    let others: Vec<_> = having.iter().filter(|it| chosen.is_none_or(|chosen| chosen.key != it.key)).collect();
    if !others.is_empty() {
        let folders = others.iter().map(|project| project.key.as_str()).collect::<Vec<_>>().join(", ");
        survey.notes.push(format!("These projects have servers of their own: {folders}. Draft one's with --project."));
    }
    let chosen = chosen?;
    (survey.has_project, survey.project_key) = (true, Some(chosen.key.clone()));
    if Path::new(&chosen.key).is_dir() {
        survey.project = chosen.key.clone().into();
    }
    for server in servers(chosen) {
        survey.servers.retain(|user| user.name() != server.key);
        survey.servers.push(Listed::new(server));
    }
    survey.notes.push(format!("This draft is for the project {}. Put the entry in its `mcpServers`.", chosen.key));
    Some(chosen)
}

fn switches(survey: &mut Survey, settings: &Value, is_shared: bool) -> Result<()> {
    let lists = ["disabledMcpServers"].into_iter().chain(is_shared.then_some("disabledMcpjsonServers"));
    for list in lists.filter_map(|key| settings.get(key)) {
        let names: Vec<_> = list.strings()?.iter().map(|name| as_shown(name)).collect();
        let named = survey.servers.iter_mut().filter(|server| names.contains(&as_shown(server.name())));
        named.for_each(|server| server.switch_off(list));
    }
    for rule in settings.items_at(&["deniedMcpServers"])? {
        survey.servers.iter_mut().filter(|server| names(rule, server)).for_each(|server| server.switch_off(rule));
    }
    Ok(())
}

/// Whether an item of `allowedMcpServers` or `deniedMcpServers` is for this server.
fn names(rule: &Value, server: &Listed) -> bool {
    let entry = &server.value;
    let command = || Some([vec![entry.str_at(&["command"])?.to_owned()], entry.strings_at(&["args"]).ok()?].concat());
    rule.str_at(&["serverName"]).or(rule.as_str()) == Some(server.name())
        || rule
            .get("serverCommand")
            .and_then(|words| words.strings().ok())
            .is_some_and(|words| Some(words) == command())
        || rule.str_at(&["serverUrl"]).zip(entry.str_at(&["url"])).is_some_and(|(wildcard, url)| {
            let (wildcard, url) = (wildcard.to_lowercase(), url.to_lowercase());
            matches(&wildcard, &url) || matches(&format!("{wildcard}/*"), &url)
        })
}

/// The lists of all files count as one. Once it names any command or URL, a server of that kind needs more than a name.
fn allow_list(survey: &mut Survey, files: &[Value]) -> Result<()> {
    let is_sole = |file: &&Value| file.get("allowManagedMcpServersOnly").and_then(Value::as_flag) == Some(true);
    let files = files.iter().rfind(is_sole).map_or(files, std::slice::from_ref);
    let lists: Vec<_> = files.iter().filter_map(|file| file.get("allowedMcpServers")).collect();
    let Some(last) = lists.last() else { return Ok(()) };
    let rules: Vec<_> = lists.iter().map(|list| list.items()).collect::<Result<Vec<_>>>()?.concat();
    for server in &mut survey.servers {
        let key = if server.is_local() { "serverCommand" } else { "serverUrl" };
        let is_strict = rules.iter().any(|rule| rule.get(key).is_some());
        if !rules.iter().any(|rule| names(rule, server) && (!is_strict || rule.get(key).is_some())) {
            server.switch_off(last);
        }
    }
    survey.needs_allowing(last);
    Ok(())
}

/// Where some servers of `.mcp.json` have been approved one by one, the others have not.
fn approvals(survey: &mut Survey, files: &[Value]) -> Result<()> {
    let all = files.iter().rev().find_map(|file| file.get("enableAllProjectMcpServers")?.as_flag());
    let lists: Vec<_> = files.iter().filter_map(|file| file.get("enabledMcpjsonServers")).collect();
    let approved = lists.iter().map(|list| list.strings()).collect::<Result<Vec<_>>>()?.concat();
    if let Some(list) = lists.iter().find(|list| list.items().is_ok_and(|items| !items.is_empty()) && all != Some(true))
    {
        let others = survey.servers.iter_mut().filter(|server| !approved.iter().any(|name| name == server.name()));
        others.for_each(|server| server.leave_out(format!("it is not approved in {}", list.place())));
    }
    Ok(())
}

/// Rules such as `mcp__shop`, `mcp__shop__refund` and `mcp__*__delete*`. No `allow` overrides them.
fn permissions(survey: &mut Survey, settings: &Value) -> Result<()> {
    for (key, verdict) in [("ask", Verdict::Ask), ("deny", Verdict::Off)] {
        for rule in settings.strings_at(&["permissions", key])? {
            // Pawl cannot judge a condition on the arguments as the client would, so it counts as met.
            let wildcard = rule.split_once('(').map_or(rule.as_str(), |(name, _)| name);
            for server in &mut survey.servers {
                let whole = format!("mcp__{}", as_shown(server.name()));
                let all = (wildcard == whole || wildcard == format!("mcp__{}", server.name())).then(Pattern::all);
                let prefix = format!("{whole}__");
                server.tools.set(Pattern::after(&prefix, wildcard).chain(all), verdict);
            }
        }
    }
    Ok(())
}
