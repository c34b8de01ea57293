//! Any agent's call, under the names that rules use.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use pawl_core::gate::{self, Decision};
use pawl_core::{Json, Labels, MASK, Policy, Scope, Tier, Time};
use pawl_engine::paths;
use pawl_hooks::Tool;
use pawl_limits::coding::{SECRET_IN_COMMAND_BYTES_MIN, SECRETS_IN_COMMAND_MAX};

use crate::machine::real;
use crate::project::Project;
use crate::rules::Rules;
use crate::tools::{AgentTools, FETCH, OTHER, READ, SHELL, WRITE, arguments_of};

pub(crate) struct NamedCall {
    pub(crate) tool: &'static str,
    pub(crate) args: Json,
    /// It is a read that the rules let through, so the journal need not be opened.
    pub(crate) passes_as_read: bool,
}

/// A path as rules see it: relative to the project if it lies within that, and absolute otherwise.
fn shown(project: &Project, path: &Path) -> String {
    let path = path.strip_prefix(project.folder()).unwrap_or(path);
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.to_string_lossy().into_owned() }
}

/// Every place that the paths lead to, so that no link takes a call past a rule.
fn places(project: &Project, cwd: &Path, given: &[PathBuf]) -> Vec<String> {
    let leads_to = |path: &PathBuf| paths::resolve(Some(cwd), path).unwrap_or_else(|_| vec![cwd.join(path)]);
    let mut places: Vec<_> = given.iter().flat_map(leads_to).map(|place| shown(project, &place)).collect();
    places.dedup();
    places
}

/// `text` without the tokens and passwords in it. What could be a path, a word or more of the command stays, since a
/// person must see what they approve.
pub(crate) fn masked(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_=+.".contains(letter);
    let looks_random = |secret: &String| {
        secret.len() >= SECRET_IN_COMMAND_BYTES_MIN && secret.chars().all(is_plain) && secret.contains(char::is_numeric)
    };
    let secrets = pawl_config::secrets_inside(text).into_iter().filter(looks_random).take(SECRETS_IN_COMMAND_MAX);
    secrets.fold(text.to_owned(), |text, secret| text.replace(&secret, MASK))
}

impl NamedCall {
    pub(crate) fn of(
        tool: &Tool,
        cwd: &Path,
        project: &Project,
        (tools, policy): (&AgentTools, &Policy),
        (caller, run): (&str, &str),
    ) -> Self {
        let (name, subjects, folder) = match tool {
            Tool::Shell { command, cwd: own, .. } => {
                let folder = real(own.as_ref().map_or(cwd.to_owned(), |own| cwd.join(own)));
                (SHELL, vec![masked(command)], Some(shown(project, &folder)).filter(|folder| folder != "."))
            }
            Tool::Write { paths, .. } => (WRITE, places(project, cwd, paths), None),
            Tool::Read { paths } => (READ, places(project, cwd, paths), None),
            Tool::Fetch { urls } => (FETCH, urls.iter().map(|url| masked(url)).collect(), None),
            Tool::Other { name } => (OTHER, vec![name.clone()], None),
        };
        let (first, second) = arguments_of(name);
        let all = (subjects.len() > 1).then(|| Json::Array(subjects.iter().map(|it| it.as_str().into()).collect()));
        let more = folder.map(Json::from).or(all).map(|more| (second.to_owned(), more));
        let rules: Vec<_> = policy.rules.iter().filter(|rule| rule.tools.matches(name)).cloned().collect();
        let now = UNIX_EPOCH.elapsed().ok().map(|elapsed| Time(0) + elapsed);
        // Of several paths, the call is named for the one that fares worst. The gate adds the others' strict rules.
        let gravity = |subject: &String| {
            let own = more.clone().filter(|_| second == "cwd");
            let args = Json::Object([(first.to_owned(), subject.as_str().into())].into_iter().chain(own).collect());
            let judged = tools.judge_call(name, &args);
            let scope = Scope::of_call(&args, caller, &policy.vars).in_run(run, &Labels::default()).at(now, None);
            match gate::decide_judged(policy.mode, judged.tier, judged.waits.as_ref(), &rules, &scope) {
                _ if judged.is_forbidden => u16::MAX,
                Decision::Grant(_) => u16::from(judged.tier != Tier::Read),
                Decision::Propose { approvals, .. } => {
                    let quorums = u8::try_from(gate::quorums(policy, &rules, &scope).len()).unwrap_or(u8::MAX);
                    u16::from_be_bytes([quorums, approvals]).saturating_add(1)
                }
                Decision::Refuse(_) => u16::MAX,
            }
        };
        let gravest = subjects.iter().rev().map(|subject| (gravity(subject), subject)).max_by_key(|(it, _)| *it);
        let passes_as_read = gravest.map_or(name != WRITE, |(gravity, _)| gravity == 0);
        let gravest = gravest.map(|(_, subject)| (first.to_owned(), subject.as_str().into()));
        Self { tool: name, args: Json::Object(gravest.into_iter().chain(more).collect()), passes_as_read }
    }
}

impl Rules {
    /// The arguments that the gate would get from a hook in `cwd`, for a call that a person has typed.
    pub fn arguments(
        &self,
        project: &Project,
        cwd: &Path,
        (tool, typed): (&str, Json),
        (caller, run): (&str, &str),
    ) -> Json {
        let (first, _) = arguments_of(tool);
        let Some(subject) = typed.get(first).and_then(Json::as_str).filter(|_| typed.members().len() == 1) else {
            return typed;
        };
        let call = match tool {
            SHELL => Tool::Shell { command: subject.to_owned(), cwd: None, background: false },
            WRITE => Tool::Write { paths: vec![subject.into()], change: String::new() },
            READ => Tool::Read { paths: vec![subject.into()] },
            _ => return typed,
        };
        let tools = AgentTools::new(project, self.programs.clone());
        NamedCall::of(&call, cwd, project, (&tools, &self.policy), (caller, run)).args
    }
}
