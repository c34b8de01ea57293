//! `run`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_agent::{Agent, Environment, Model, Notice, Observer, Outcome, Provider, Report, Role, Roles, Start};
use pawl_config::Config;
use pawl_core::{Reason, State};
use pawl_engine::Engine;
use serde::Serialize;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::render;
use super::terminal::{self, BAD, DIM, GOOD, PLAIN, WAITS, block, clip, count, escape, paint, shell_word};

/// How much of the arguments a line about a call that was not made repeats.
const ARGS_COLUMNS: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An agent file, or a folder that has an agent.toml
    agent: PathBuf,
    /// The task [default: that of the resumed run]
    #[arg(long, allow_hyphen_values = true)]
    task: Option<String>,
    /// The run to begin or resume [default: a new one]
    #[arg(long)]
    run: Option<String>,
    /// Gather, reason and print each step, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Migrate the run to the current version of the agent and its tools
    #[arg(long, requires = "run")]
    migrate: bool,
    /// A model to use in place of the file's
    #[arg(long, value_name = "PROVIDER:NAME")]
    model: Option<String>,
    /// Where that model is served
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// How hard that model thinks, such as none, low, medium or high
    #[arg(long, value_name = "LEVEL", requires = "model")]
    reasoning_effort: Option<String>,
    /// Append each step to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Do not print the steps on standard error
    #[arg(long, short)]
    quiet: bool,
}

pub(crate) async fn run(here: &Invocation, args: Args) -> Result<Exit, Failure> {
    let file = pawl_agent::locate(&args.agent);
    if !file.exists() {
        let why = format!("There is no {}. Name an agent file, or a folder that has an agent.toml.", file.display());
        return Err(Failure::usage(why));
    }
    let config = if here.config.is_some() { here.config()? } else { Config::nearest(&folder_of(&file))? };
    let agent = read(&file, &config, &args)?;
    let start = Start {
        run: args.run.clone(),
        task: args.task.clone(),
        migrate: args.migrate,
        dry_run: args.dry_run,
        observer: Some(Arc::new(Narrator::new(&args, here.json)?)),
        ..Start::default()
    };
    let engine = Engine::open(config.setup()?.setup).await?;
    let ended = pawl_agent::run(&engine, &agent, start).await;
    super::invocation::send_notices(&config, &engine).await;
    engine.close().await;
    let report = ended.map_err(|invalid| Failure::usage(format!("{}: {invalid}", file.display())))?;
    here.print(&report, || summary(&report) + &terminal::next(&next(here, &config, &args, &agent, &report)))?;
    Ok(exit(&report))
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).to_owned()
}

/// The model that `--model` names, for every role.
struct ModelOverride(Arc<dyn Model>);

impl Roles for ModelOverride {
    fn model(&self, _agent: &str, _role: Role) -> Option<Arc<dyn Model>> {
        Some(self.0.clone())
    }
}

fn read(file: &Path, config: &Config, args: &Args) -> Result<Agent, Failure> {
    let variable = |name: &str| config.variable(name);
    let provider = args.model.as_ref().map(|model| {
        let provider = Provider::with_keys(model, args.base_url.as_deref(), variable)?;
        args.reasoning_effort.iter().try_fold(provider, |provider, effort| provider.reasoning_effort(effort))
    });
    let provider = provider.transpose().map_err(|error| Failure::usage(error.to_string()))?;
    let chosen = provider.map(|provider| ModelOverride(Arc::new(provider)));
    let roles = chosen.as_ref().map(|chosen| chosen as &dyn Roles);
    Ok(Agent::read(file, &Environment { vars: config.vars(), variable: &variable, roles })?)
}

struct Narrator {
    speaks: bool,
    sink: Option<File>,
}

impl Narrator {
    fn new(args: &Args, json: bool) -> Result<Self, Failure> {
        let open = |path: &PathBuf| {
            let file = super::private_file::append(path);
            file.map_err(|error| Failure::usage(format!("{} cannot be written: {error}.", path.display())))
        };
        Ok(Self { speaks: !args.quiet && !json, sink: args.events.as_ref().map(open).transpose()? })
    }
}

impl Observer for Narrator {
    fn notice(&self, run: &str, notice: &Notice) {
        #[derive(Serialize)]
        struct Line<'a> {
            run: &'a str,
            #[serde(flatten)]
            notice: &'a Notice,
        }
        // One write for each line, so that several runs can share the file.
        if let Some(mut sink) = self.sink.as_ref()
            && let Err(error) = sink.write_all((terminal::json(&Line { run, notice }) + "\n").as_bytes())
        {
            terminal::error(&format!("A step could not be written to the events file: {error}."));
        }
        let line = match notice {
            Notice::Ended { .. } => String::new(),
            Notice::Began { .. } => paint(DIM, format!("{notice} (run {run})")),
            _ => paint(DIM, notice),
        };
        if self.speaks {
            _ = writeln!(anstream::stderr(), "{line}");
        }
    }
}

fn exit(report: &Report) -> Exit {
    match report.outcome {
        Outcome::Applied | Outcome::Silent => Exit::Done,
        Outcome::Skipped if report.reason == Some(Reason::SkippedByAgent) => Exit::Done,
        Outcome::Waiting if report.dry_run => Exit::Done,
        Outcome::Waiting => Exit::Waiting,
        Outcome::Unknown => Exit::Unknown,
        _ => Exit::NotDone,
    }
}

fn summary(report: &Report) -> String {
    let mut text = String::new();
    for action in &report.actions {
        text += &if action.action.state.is_settled() {
            render::headline(action)
        } else {
            render::action(action, false) + "\n"
        };
    }
    let unmade = |word: &str, call: &pawl_agent::Call| {
        format!(
            "{} {} {}\n",
            paint(WAITS, format!("{word:<10}")),
            escape(&call.tool),
            clip(call.args.get(), ARGS_COLUMNS)
        )
    };
    for step in &report.foreseen {
        text += &unmade(if step.waits { "would wait" } else { "would run" }, &step.call);
        text += &block(step.ask.as_deref().filter(|_| step.waits).unwrap_or_default(), 2, |_| PLAIN);
        text += &render::diff(step.diff.as_deref().unwrap_or_default(), 2);
    }
    text.extend(report.dropped.iter().map(|call| unmade("dropped", call)));
    text.extend(report.cut.iter().map(|call| unmade("cut", call)));
    text.extend(report.result.iter().map(|result| block(&result.to_text(), 0, |_| PLAIN) + "\n"));
    text + &verdict(report)
}

/// The last word: the outcome, and why.
fn verdict(report: &Report) -> String {
    let done = report.actions.iter().filter(|action| action.action.state == State::Done).count();
    let waiting = report.actions.iter().filter(|action| action.action.state.is_waiting()).count();
    let words = match (report.outcome, &report.why) {
        (Outcome::Applied | Outcome::Waiting, _) if report.dry_run => {
            "This was a dry run, and changed nothing.".to_owned()
        }
        (Outcome::Waiting, _) if waiting > 0 => format!("It needs your approval for {}.", count(waiting, "proposal")),
        (_, Some(why)) => why.clone(),
        (Outcome::Silent, None) => "There was nothing to do.".to_owned(),
        _ if done == 0 => "It has its result.".to_owned(),
        _ => format!("It made {}.", count(done, "change")),
    };
    let (style, reason) = match exit(report) {
        Exit::Done => (GOOD, None),
        Exit::Waiting => (WAITS, None),
        _ => (BAD, report.reason),
    };
    let cost =
        format!(" {}, {}.", count(report.rounds as usize, "round"), count(report.tokens.total() as usize, "token"));
    let cost = if report.rounds > 0 { paint(DIM, cost) } else { String::new() };
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{}{reason}: {}{cost}\n", paint(style.bold(), report.outcome), escape(&words))
}

fn next(
    here: &Invocation,
    config: &Config,
    args: &Args,
    agent: &Agent,
    report: &Report,
) -> Vec<(String, &'static str)> {
    let word = |path: &Path| shell_word(&path.to_string_lossy());
    let option = |name: &str, value: &Option<String>| -> String {
        value.iter().map(|value| format!(" --{name}={}", shell_word(value))).collect()
    };
    let model = option("model", &args.model) + &option("base-url", &args.base_url);
    let run = format!("--run={}", shell_word(&report.run));
    let again = |options: &str| here.command(format!("run {}{options}{model}", word(&args.agent)).trim_end());
    if report.dry_run {
        let options =
            option("task", &args.task) + &option("run", &args.run) + if args.migrate { " --migrate" } else { "" };
        return Vec::from_iter((!report.foreseen.is_empty()).then(|| (again(&options), "run it for real")));
    }
    let elsewhere = &with_config(here, config);
    let open = report.actions.iter().filter(|action| !action.action.state.is_settled());
    let mut next: Vec<_> = open.flat_map(|action| render::next(elsewhere, action)).collect();
    match (report.outcome, report.reason) {
        (Outcome::Waiting | Outcome::Unknown, _) => next.push((again(&format!(" {run}")), "then let the run go on")),
        (_, Some(Reason::ModelUnavailable | Reason::ToolUnavailable | Reason::NotSent | Reason::Busy)) => {
            let task = option("task", &args.task);
            next.push((again(&format!(" {run}{task}")), "try again from where it stopped"));
        }
        (Outcome::Stale, Some(Reason::SourceDrift | Reason::DefinitionDrift)) if !args.migrate => {
            next.push((again(&format!(" {run} --migrate")), "migrate the run to the agent's current version"));
        }
        (Outcome::Applied | Outcome::Silent, _) => {
            let file = agent.next.as_ref().map(|file| pawl_agent::locate(&args.agent).with_file_name(file));
            next.extend(file.map(|file| (here.command(&format!("run {}", word(&file))), "run the next agent")));
        }
        _ => {}
    }
    let own = |action: &&pawl_engine::Report| action.action.opened.run == report.run;
    if report.actions.iter().filter(own).any(|action| action.action.state == State::Done && action.has_undo()) {
        next.push((elsewhere.command(&format!("undo {run}")), "undo the run"));
    }
    next
}

/// Other commands look for `pawl.toml` from the current folder, and not from the agent's.
fn with_config(here: &Invocation, config: &Config) -> Invocation {
    if here.config().is_ok_and(|found| found.path() == config.path()) {
        return here.clone();
    }
    let current = std::env::current_dir().and_then(|current| current.canonicalize()).unwrap_or_default();
    let folder = config.folder().strip_prefix(current).unwrap_or(config.folder());
    Invocation { config: Some(folder.to_owned()), ..here.clone() }
}
