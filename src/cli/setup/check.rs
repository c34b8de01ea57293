//! `check`.

use std::path::{Path, PathBuf};

use pawl_agent::locate;
use pawl_coding::{Acceptance, Project, Rules};
use pawl_config::{Config, ConfigError, Document, Drift, FILE_NAME, SourceOffer};
use pawl_engine::{Engine, StoreAt};
use serde::Serialize;

use super::{Unavailable, remembered_tools, show_drift, unavailable};
use crate::cli::actors::{read_agent, with_config_near};
use crate::cli::failure::{Exit, Failure};
use crate::cli::hook::Hooks;
use crate::cli::invocation::Invocation;
use crate::cli::journals::Journal;
use crate::cli::terminal::{self, GOOD, WAITS, count, paint};
use crate::cli::time::When;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Agent files, or folders that have an agent.toml [default: those beside pawl.toml]
    #[arg(value_name = "AGENT")]
    agents: Vec<PathBuf>,
    /// Instead, list the calls since then (such as 7d, or a date) that the present policy would decide otherwise
    #[arg(long, value_name = "TIME", conflicts_with = "agents")]
    against: Option<When>,
}

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    config: String,
    tools: usize,
    /// The ids of the agents whose files could be read.
    agents: Vec<String>,
    errors: Vec<ConfigError>,
    warnings: Vec<ConfigError>,
    unavailable: Vec<Unavailable>,
    /// Whether there is a `pawl.lock`.
    pinned: bool,
    held_back: Vec<Drift>,
    hooks: Hooks,
    /// Whether the file has tools that were left unchecked, because it is not accepted.
    tools_skipped: bool,
    /// Whether all of the file was checked.
    #[serde(skip)]
    is_whole: bool,
    #[serde(skip)]
    has_pinnable: bool,
}

pub(super) async fn run(here: &Invocation, Args { agents, against }: Args) -> Result<Exit, Failure> {
    if let Some(since) = against {
        return super::against::run(here, since).await;
    }
    let here = &with_config_near(here, &agents)?;
    let (hooks, project) = Hooks::find(here);
    let examined = match &project {
        Some(project) => examine_with_hooks(here, agents, project).await,
        None => examine(here, agents).await,
    };
    let mut report = examined.unwrap_or_else(|error| Report { errors: vec![error], ..Report::default() });
    match &project {
        Some(project) if report.errors.is_empty() && hooks.are_used_here() => {
            report.errors.extend(check_project(here, project).await.err());
        }
        None if !has_file(here) && report.config.is_empty() && !here.json => terminal::note(&format!(
            "No coding agent has Pawl's hooks here. To add them, run `{}`.",
            here.command("hook install AGENT")
        )),
        _ => {}
    }
    report.hooks = hooks;
    let exit = if !report.errors.is_empty() {
        Exit::Usage
    } else if !report.unavailable.is_empty()
        || !report.held_back.is_empty()
        || report.tools_skipped
        || report.hooks.are_blocked()
    {
        Exit::NotDone
    } else {
        Exit::Done
    };
    report.ok = exit == Exit::Done;
    report.errors.iter().for_each(|error| terminal::error(&error.to_string()));
    report.unavailable.iter().for_each(Unavailable::report);
    here.print(&report, || show(here, &report))?;
    Ok(exit)
}

fn has_file(here: &Invocation) -> bool {
    let holds_one = |folder: PathBuf| folder.ancestors().any(|at| at.join(FILE_NAME).symlink_metadata().is_ok());
    here.config.is_some() || here.folder().is_ok_and(holds_one)
}

/// Hooks need no file. One that is not accepted may be an agent's or a stranger's, so nothing that it names is started.
async fn examine_with_hooks(here: &Invocation, agents: Vec<PathBuf>, project: &Project) -> Result<Report, ConfigError> {
    let (own, trust) = (project.folder().join(FILE_NAME), here.command("trust"));
    if !has_file(here) {
        let why = format!("It is gone, and what it forbade still holds. To accept that, run `{trust}`.");
        let gone = (project.acceptance() == Acceptance::NotAccepted).then(|| ConfigError::new(&own, why));
        return Ok(Report { warnings: Vec::from_iter(gone), ..Report::default() });
    }
    let config = Config::find(here.config.as_deref())?;
    let is_own = config.path().canonicalize().is_ok_and(|file| own.canonicalize().is_ok_and(|own| own == file));
    if here.journal == Some(Journal::Tools) || (is_own && project.acceptance() == Acceptance::Accepted) {
        return examine(here, agents).await;
    }
    let (what, command) = match is_own {
        true => ("It is not accepted", trust),
        false => ("It is not at the root of the project", here.command("check --journal tools")),
    };
    let why = format!(
        "{what}, so no server or program of it was started, and for coding agents it can only make the defaults \
         stricter. Read it, and then run `{command}`."
    );
    Ok(Report {
        config: config.path().display().to_string(),
        warnings: vec![ConfigError::new(config.path(), why)],
        tools_skipped: config.has_sources(),
        ..Report::default()
    })
}

/// What would make every hook in this project fail.
async fn check_project(here: &Invocation, project: &Project) -> Result<(), ConfigError> {
    let config = Rules::read(project, &here.folder().unwrap_or_default())?.config(project)?;
    let unusable = |why| ConfigError::new(project.folder(), why);
    project.check_size().map_err(unusable)?;
    check_store(&config).await.map(drop).map_err(unusable)
}

async fn examine(here: &Invocation, agents: Vec<PathBuf>) -> Result<Report, ConfigError> {
    let config = Config::find(here.config.as_deref())?;
    let (mut errors, lock, mut offers) = (config.unresolved()?, config.lock()?, config.offers().await?);
    let (remembered, written) = (remembered_tools(&config).await, config);
    let config = written.with_programs(&mut offers, &remembered);
    let mut unavailable = unavailable(&offers);
    // A missing variable is told once, with its line.
    unavailable.retain(|down| errors.iter().all(|missing| !down.error.contains(missing.message())));
    unavailable.extend(offers.iter().flat_map(uncompilable));
    errors.extend(config.check_against(&offers));
    let mut warnings = [config.warnings(&offers), config.unchecked(&offers, lock.as_ref())].concat();
    warnings.extend(config.unseen(&remembered, pawl_core::Time(jiff::Timestamp::now().as_microsecond())));
    match check_store(&written).await {
        Ok(doubt) => warnings.extend(doubt.map(|why| ConfigError::new(config.path(), why))),
        Err(why) => errors.push(ConfigError::new(config.path(), why)),
    }
    warnings.sort_by_key(ConfigError::line);
    let mut report = Report {
        config: config.path().display().to_string(),
        tools: offers.iter().flat_map(SourceOffer::offered).count(),
        errors,
        warnings,
        unavailable,
        pinned: lock.is_some(),
        held_back: lock.map(|lock| lock.held_back(&offers)).unwrap_or_default(),
        has_pinnable: offers.iter().any(|offer| offer.is_pinned),
        is_whole: true,
        ..Report::default()
    };
    for file in if agents.is_empty() { agents_in(config.folder()) } else { agents } {
        if let Err(error) = check_agent(&locate(&file), &config, &offers, &mut report) {
            report.errors.push(error);
        }
    }
    Ok(report)
}

/// Opens the store with its key, unless it is a file that does not exist yet. Gives a warning, if there is one.
async fn check_store(config: &Config) -> Result<Option<String>, String> {
    // A variable that it lacks is told of already.
    let Ok(mut setup) = config.setup().map(|assembled| assembled.setup) else { return Ok(None) };
    if let StoreAt::Sqlite(file) = &setup.store
        && !file.exists()
        && !setup.expects_journal()
    {
        let above = file.ancestors().find(|above| above.exists()).filter(|above| !above.is_dir());
        return above
            .map_or(Ok(None), |above| Err(format!("The store cannot be made: {} is not a folder.", above.display())));
    }
    // Opening records a raised epoch, and a mere check must revoke nothing.
    let own = std::mem::take(&mut setup.policy.epoch);
    let unusable = |error| format!("The store cannot be used: {error}.");
    let engine = Engine::open(setup).await.map_err(unusable)?;
    let (seen, difference) = (engine.journal.epoch().await, engine.actions.policy_difference().await);
    engine.close().await;
    match seen.map_err(unusable)? {
        seen if seen > own => {
            Err(format!("The journal has seen epoch {seen}, so no change runs. Set `epoch` to {seen}."))
        }
        _ => difference.map_err(unusable),
    }
}

/// The agent files in `folder`, and the `agent.toml` of each folder in it that has no `pawl.toml` of its own.
fn agents_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let files = entries.filter(|path| !path.join(FILE_NAME).exists()).map(|path| locate(&path));
    let is_agent = |file: &PathBuf| match Document::read(file) {
        Ok(document) => ["id", "reason"].iter().all(|key| document.root().get(key).is_some()),
        Err(_) => file.ends_with("agent.toml"),
    };
    let is_toml = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "toml") && file.is_file();
    let mut files: Vec<_> = files.filter(is_toml).filter(is_agent).collect();
    files.sort();
    files
}

/// A model's key that is missing is only a warning, since the machine that runs the agent may be another.
fn check_agent(file: &Path, config: &Config, offers: &[SourceOffer], report: &mut Report) -> Result<(), ConfigError> {
    let (agent, _) = read_agent(file, config, &|_| Some("any-key".to_owned()))?;
    report.warnings.extend(read_agent(file, config, &|name| config.variable(name)).err());
    report.agents.push(agent.id.clone());
    let is_hidden = |name: &String| config.policy().tools.get(name).is_some_and(|tool| tool.hidden);
    let names: Vec<_> =
        offers.iter().flat_map(SourceOffer::offered).map(|tool| tool.name).filter(|it| !is_hidden(it)).collect();
    let lacking = agent.missing_tool(&Vec::from_iter(names.iter().map(String::as_str)));
    match lacking.map(|why| ConfigError::new(file, why)) {
        Some(error) if offers.iter().all(|offer| offer.tools.is_ok()) => return Err(error),
        doubt => report.warnings.extend(doubt),
    }
    Ok(())
}

fn uncompilable(offer: &SourceOffer) -> impl Iterator<Item = Unavailable> {
    offer.offered().filter_map(|tool| {
        let (source, why) = (tool.offer.settings.label.clone(), tool.definition.schema().err()?);
        let error = format!(
            "`{}` of {source} cannot be called: {why}. Update or fix the server or document that offers it.",
            tool.name
        );
        Some(Unavailable { source, error })
    })
}

fn show(here: &Invocation, report: &Report) -> String {
    let warning = |warning: &ConfigError| format!("{} {warning}\n", paint(WAITS.bold(), "warning:"));
    let mut text: String = report.held_back.iter().map(show_drift).chain(report.warnings.iter().map(warning)).collect();
    text.insert_str(0, &report.hooks.show());
    let mut next = Vec::new();
    if !report.held_back.is_empty() {
        text += &format!("Held back: {}.\n", count(report.held_back.len(), "tool"));
        next.push((here.command("pin"), "accept the definitions above"));
    }
    if report.ok && report.is_whole {
        let file = Path::new(&report.config);
        // A program's journal needs no file.
        let config = if file.exists() { file.to_owned() } else { file.with_file_name(".pawl") }.display().to_string();
        let config = terminal::escape(&config);
        let agents = Some(report.agents.len()).filter(|agents| *agents > 0);
        let agents = agents.map(|agents| format!(" and {}", count(agents, "agent"))).unwrap_or_default();
        text += &format!("{} {config} is sound, with {}{agents}.\n", paint(GOOD, "ok"), count(report.tools, "tool"));
        next.push((here.command("tools"), "see their tiers"));
        if report.has_pinnable && !report.pinned {
            next.push((here.command("pin"), "block any tool whose definition changes"));
        }
    }
    text + &terminal::next(&next)
}
