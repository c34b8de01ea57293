//! A declared command: an argument list that no shell reads.

mod code_watch;
mod confine;
mod credentials;
mod group;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod mode_watch;
mod process;
#[cfg(target_os = "linux")]
mod readable;
#[cfg(target_os = "linux")]
mod strays;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pawl_core::{Json, Raw, Scope, Template, result};
use pawl_engine::Trace;
use pawl_engine::{Deadline, Outcome};
use serde::Deserialize;
use tokio::process::Command;
use tokio::task::spawn_blocking;

use crate::setting::{Environment, Part, Reader, SettingError, Text, evaluate, path_from, scalar};

use confine::Confinement;
pub use confine::{Restriction, Sandbox, resolve_links};
#[cfg(unix)]
pub use mode_watch::ModeWatch;

/// What a command inherits: enough to find programs, a home and a locale, and no credentials.
const BASE_ENV: [&str; 9] = ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SYSTEMROOT", "TZ", "USER"];
/// What a notification needs to reach the desktop.
const DESKTOP_ENV: [&str; 4] = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"];

/// `command = { … }`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandSettings {
    pub run: Vec<Template>,
    /// The folders and files that it may change.
    #[serde(default)]
    pub write: Vec<PathBuf>,
    /// The user's credentials, such as `~/.ssh`, that it may read without approval.
    #[serde(default)]
    pub read: Vec<PathBuf>,
    #[serde(default)]
    pub network: bool,
    #[serde(default)]
    pub env: BTreeMap<String, Template>,
    pub stdin: Option<Template>,
    /// Where it starts.
    pub cwd: Option<PathBuf>,
    /// Whether a value may begin an argument with `-` where no `--` has come before.
    #[serde(default)]
    pub allow_options: bool,
    /// What it may run without, where the kernel cannot enforce it.
    #[serde(default)]
    pub allow_unconfined: Vec<Restriction>,
}

/// A program that runs with a clean environment, and bounded output and time.
pub struct Program {
    /// As the user wrote it.
    name: String,
    path: PathBuf,
    arguments: Vec<Text>,
    env: Vec<(String, Text)>,
    stdin: Option<Text>,
    folder: PathBuf,
    allow_options: bool,
    confinement: Option<Confinement>,
    vars: Json,
}

/// A command with every value in its place, and its input.
pub(crate) struct Prepared {
    command: Command,
    stdin: String,
}

impl Prepared {
    fn traced(mut self, trace: Option<&Trace>) -> Self {
        if let Some(trace) = trace {
            set_default(&mut self.command, "TRACEPARENT", trace.traceparent());
            trace.state.iter().for_each(|state| set_default(&mut self.command, "TRACESTATE", state));
        }
        self
    }
}

impl Program {
    /// For the user's own hooks, which are no tools. Its expressions may name the variables in `known`.
    pub fn unconfined(run: &[Template], known: &[&str], around: &Environment<'_>) -> Result<Self, SettingError> {
        let settings = CommandSettings { run: run.to_vec(), ..CommandSettings::default() };
        Ok(Self { confinement: None, ..Self::read(&settings, &mut Reader::new(around, known, None))? })
    }

    /// Runs it once.
    pub async fn run(&self, scope: &Scope<'_>, timeout: Duration) -> Outcome {
        self.call(scope, Some(Deadline::after(timeout)), None, true).await
    }

    pub(crate) fn read(settings: &CommandSettings, reader: &mut Reader<'_>) -> Result<Self, SettingError> {
        let run = settings.run.iter().map(|argument| reader.text("run", argument));
        let mut run = run.collect::<Result<Vec<_>, _>>()?.into_iter();
        let name = match run.next().as_ref().map(|program| program.0.as_slice()) {
            Some([Part::Literal(name)]) => name.clone(),
            None | Some([]) => return Err(SettingError::new("run", "the command is empty. Name a program first")),
            Some(_) => {
                let why = "a call cannot choose the program. List each argument separately, as in [\"ls\", \"{{args.path}}\"]";
                return Err(SettingError::new("run", why));
            }
        };
        let mut env = Vec::new();
        for (variable, template) in &settings.env {
            let key = format!("env.{variable}");
            if variable.is_empty() || variable.contains(['=', '\0']) {
                return Err(SettingError::new(&key, format!("{variable:?} is not a variable's name")));
            }
            env.push((variable.clone(), reader.expanded(&key, template)?));
        }
        let base = std::path::absolute(Path::new(".").join(reader.around.folder));
        let base = base.map_err(|error| SettingError::new("", format!("the current folder is not known: {error}")))?;
        let folder = settings.cwd.as_ref().map_or_else(|| base.clone(), |folder| path_from(&base, folder));
        reader.note("folder", folder.display());
        Ok(Self {
            path: if name.contains(std::path::is_separator) {
                path_from(&base, name.as_ref())
            } else {
                name.as_str().into()
            },
            name,
            arguments: run.collect(),
            env,
            stdin: settings.stdin.as_ref().map(|stdin| reader.text("stdin", stdin)).transpose()?,
            folder,
            allow_options: settings.allow_options,
            confinement: Some(Confinement::read(settings, &base, reader)?),
            vars: reader.around.vars.clone(),
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Why it cannot run as declared, if so.
    pub(crate) fn ready(&self) -> Result<(), String> {
        if !self.folder.is_dir() {
            return Err(format!("{} is not a folder. Make it, or change `cwd`", self.folder.display()));
        }
        self.confinement.as_ref().map_or(Ok(()), |confinement| confinement.plan().map(drop))
    }

    pub(crate) fn prepare(&self, scope: &Scope<'_>) -> Result<Prepared, String> {
        let scope = &scope.clone().with("vars", &self.vars);
        let mut command = Command::new(&self.path);
        command.current_dir(&self.folder).env_clear();
        let names = BASE_ENV.iter().chain(DESKTOP_ENV.iter().filter(|_| self.confinement.is_none()));
        command.envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
        for (name, text) in &self.env {
            command.env(name, text.render(scope, |_, value| word(value, true))?);
        }
        let mut dash_is_safe = self.allow_options;
        for argument in &self.arguments {
            if let Some(expr) = argument.sole_expression()
                && let Json::Array(items) = evaluate(expr, scope)?
            {
                let words = items.iter().map(|item| word(item, dash_is_safe)).collect::<Result<Vec<_>, _>>();
                command.args(words.map_err(|why| format!("An item of `{}` {why}", expr.source().trim()))?);
            } else {
                command.arg(argument.render(scope, |before, value| word(value, dash_is_safe || !before.is_empty()))?);
                dash_is_safe |= matches!(argument.0.as_slice(), [Part::Literal(text)] if text == "--");
            }
        }
        let stdin = self.stdin.as_ref().map(|text| text.render(scope, |_, value| Ok(value.to_text())));
        Ok(Prepared { command, stdin: stdin.transpose()?.unwrap_or_default() })
    }

    /// With no `deadline`, it runs until the future is dropped. If it runs `unasked`, it may leave no code behind,
    /// and reads none of the user's credentials.
    pub(crate) async fn call(
        &self,
        scope: &Scope<'_>,
        deadline: Option<Deadline>,
        trace: Option<&Trace>,
        unasked: bool,
    ) -> Outcome {
        let prepared = match self.ready().and_then(|()| self.prepare(scope)) {
            Ok(prepared) => prepared.traced(trace),
            Err(why) => return Outcome::Unsent(why),
        };
        let Some(confinement) = &self.confinement else {
            return process::run(&self.name, prepared, None, deadline, false).await;
        };
        let closed = if unasked { confinement.closed_credentials() } else { Vec::new() };
        #[cfg(unix)]
        let mut modes = mode_watch::ModeWatch::start([confinement.own_files(), &closed].concat());
        let outcome = self.run_confined(prepared, confinement, &closed, deadline, unasked).await;
        let advice = match &outcome {
            Outcome::Failed(said) => credentials::advice(&closed, confinement.has_network(), &result::text(said)),
            _ => None,
        };
        #[cfg(unix)]
        let outcome = with_note(outcome, modes.finish());
        with_note(outcome, advice)
    }

    async fn run_confined(
        &self,
        prepared: Prepared,
        confinement: &Confinement,
        closed: &[PathBuf],
        deadline: Option<Deadline>,
        unasked: bool,
    ) -> Outcome {
        let watch = match confinement.code_watch().filter(|_| unasked).map(spawn_blocking) {
            Some(starting) => match starting.await {
                Ok(watch) => Some(watch),
                Err(error) => {
                    return Outcome::Unsent(format!("The folders that it may write could not be scanned: {error}."));
                }
            },
            None => None,
        };
        let outcome = match confinement.plan() {
            Ok(plan) => process::run(&self.name, prepared, Some(plan.closing(closed)), deadline, watch.is_some()).await,
            Err(why) => Outcome::Unsent(why),
        };
        let Some(mut watch) = watch else { return outcome };
        match (spawn_blocking(move || watch.finish()).await, outcome) {
            (Ok(None), outcome) | (_, outcome @ (Outcome::Unsent(_) | Outcome::InputRequired(_))) => outcome,
            (Ok(Some(told)), Outcome::Unknown(why)) => Outcome::Unknown(format!("{why} {told}")),
            (Ok(Some(told)), Outcome::Done(said) | Outcome::Failed(said) | Outcome::Rejected(said)) => {
                Outcome::Failed(result::of_error(format!("{told}\n{}", result::text(&said)).trim_end()))
            }
            (Err(error), _) => Outcome::Unknown(format!("It ran, and what it wrote could not be scanned: {error}.")),
        }
    }
}

/// The same outcome, with one more text.
fn with_note(outcome: Outcome, note: Option<String>) -> Outcome {
    let Some(note) = note else { return outcome };
    let extended = |said: Raw| {
        let mut said = said.to_json();
        if let Json::Object(members) = &mut said
            && let Some((_, Json::Array(blocks))) = members.iter_mut().find(|(name, _)| name == "content")
        {
            blocks.push(process::text_block(note.clone()));
        }
        Raw::from(&said)
    };
    match outcome {
        Outcome::Done(said) => Outcome::Done(extended(said)),
        Outcome::Failed(said) => Outcome::Failed(extended(said)),
        Outcome::Unknown(why) => Outcome::Unknown(format!("{why} {note}")),
        other => other,
    }
}

/// A value as part of an argument or a variable.
fn word(value: &Json, dash_is_safe: bool) -> Result<String, String> {
    let text = scalar(value)?;
    if text.contains('\0') {
        return Err("has a NUL character, which no program can be given.".to_owned());
    } else if !dash_is_safe && text.starts_with('-') {
        let advice = "If that is meant, the command needs \"--\" before it, or `allow_options = true`.";
        return Err(format!("begins with `-`, so the program could take it for an option. {advice}"));
    }
    Ok(text)
}

/// Sets a variable that the tool's `env` does not.
fn set_default(command: &mut Command, variable: &str, value: impl AsRef<OsStr>) {
    if !command.as_std().get_envs().any(|(declared, _)| declared == variable) {
        command.env(variable, value);
    }
}
