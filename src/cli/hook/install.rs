//! `hook install` and `hook uninstall`.

use std::path::PathBuf;

use pawl_coding::{Acceptance, Machine, Project};
use pawl_hooks::{Agent, Change, Places, Scope};
use serde::Serialize;

use crate::cli::failure::{Exit, Failure};
use crate::cli::invocation::Invocation;
use crate::cli::terminal::{self, GOOD, WAITS, escape, paint};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// claude, codex, gemini, copilot or opencode
    agent: Agent,
    /// Use your own settings, which hold in every project, and not this project's
    #[arg(long)]
    user: bool,
}

#[derive(Serialize)]
struct Report {
    agent: Agent,
    scope: Scope,
    file: String,
    change: Change,
    /// What a person must still do.
    to_do: Vec<String>,
    notes: Vec<String>,
}

/// Where hooks are installed from here, and the program that they run.
pub(super) struct Site {
    machine: Machine,
    pub(super) project: Project,
    pub(super) program: PathBuf,
}

impl Site {
    pub(super) fn find(here: &Invocation) -> Result<Self, Failure> {
        let program = std::env::current_exe()
            .map_err(|error| Failure::usage(format!("Pawl cannot find its own program: {error}.")))?;
        Ok(Self { machine: Machine::from_environment().map_err(Failure::Usage)?, project: here.project()?, program })
    }

    pub(super) fn with_places<T>(&self, work: impl FnOnce(Places<'_>) -> T) -> T {
        let variable = &|name: &str| self.machine.variable(name);
        work(Places { project: self.project.folder(), home: &self.machine.home, variable })
    }

    /// Whether the program lies where a clean-up is likely to remove it.
    fn is_fleeting(&self) -> bool {
        self.program.starts_with(self.project.folder())
            || self.program.iter().any(|name| name == "_npx" || name == ".cache" || name == "Caches")
    }

    fn report(&self, &Args { agent, user }: &Args) -> Report {
        let scope = if user { Scope::User } else { Scope::Project };
        let file = self.with_places(|places| places.file(agent, scope)).to_string_lossy().into_owned();
        Report { agent, scope, file, change: Change::Unchanged, to_do: Vec::new(), notes: Vec::new() }
    }
}

pub(super) fn install(here: &Invocation, args: Args) -> Result<Exit, Failure> {
    if cfg!(windows) {
        return Err(Failure::usage("Pawl's hooks need a POSIX shell. Run the agent and Pawl in WSL."));
    }
    let site = Site::find(here)?;
    let mut report = site.report(&args);
    let (agent, scope, title) = (report.agent, report.scope, report.agent.title());
    if scope == Scope::Project {
        let instead = format!("For every project, run `{}`.", here.command(&format!("hook install {agent} --user")));
        site.project.check_size().map_err(|why| Failure::usage(format!("{why} Nothing was installed. {instead}")))?;
    }
    report.change = site.with_places(|places| places.install(agent, scope, &site.program)).map_err(Failure::Usage)?;

    let installed = site.with_places(|places| places.installation(agent, scope, &site.program));
    report.to_do.extend(installed.into_iter().flat_map(|hooks| [hooks.problems, hooks.untrusted].concat()));
    if site.project.acceptance() == Acceptance::NotAccepted {
        report.to_do.push(format!(
            "Until you accept this project's pawl.toml, it can only make the defaults stricter. Read it, and run `{}`.",
            here.command("trust")
        ));
    }
    let program = site.program.display();
    if site.is_fleeting() {
        report.notes.push(format!(
            "The hooks run {program}, which a clean-up may remove, and then every call is stopped. Install Pawl for \
             good, and run this again."
        ));
    }
    if scope == Scope::Project {
        let folder = site.project.folder().display();
        if matches!(agent, Agent::Claude | Agent::Gemini) {
            report.notes.push(format!("{title} reads this file only when it is started in {folder} itself."));
        }
        report.notes.push(format!(
            "The file names {program}. If you commit it, {title} is stopped for everyone who has no Pawl there. To keep \
             the hooks to yourself, install them with --user instead."
        ));
    }
    here.print(&report, || {
        let did = match report.change {
            Change::Added => "were added to",
            Change::Updated => "were updated in",
            _ => "are already in",
        };
        let next = [
            (agent.name().to_owned(), "start a new session, and work as usual"),
            (here.command("check"), "see whether the hooks fire"),
            (here.command("diff --since 1h"), "see what the agent changed"),
        ];
        show(&report, did) + &terminal::next(&next)
    })?;
    Ok(Exit::Done)
}

pub(super) fn uninstall(here: &Invocation, args: Args) -> Result<Exit, Failure> {
    let site = Site::find(here)?;
    let mut report = site.report(&args);
    let (agent, scope) = (report.agent, report.scope);
    let is_users = site.with_places(|places| places.file(agent, scope) == places.file(agent, Scope::User));
    if scope == Scope::Project && is_users {
        return Err(Failure::usage(format!("{} holds for every project. To change it, add --user.", report.file)));
    }
    report.change = site.with_places(|places| places.uninstall(agent, scope, &site.program)).map_err(Failure::Usage)?;
    for other in site.with_places(|places| places.installations(&site.program)).iter().filter(|it| it.agent == agent) {
        let user = if other.scope == Scope::User { " --user" } else { "" };
        let command = here.command(&format!("hook uninstall {agent}{user}"));
        report.notes.push(format!("{} still has them. To remove those, run `{command}`.", other.file.display()));
    }
    let did = if report.change == Change::Removed { "were removed from" } else { "are not in" };
    here.print(&report, || show(&report, did))?;
    Ok(Exit::Done)
}

fn show(report: &Report, did: &str) -> String {
    let first =
        format!("{} The hooks for {} {did} {}.\n", paint(GOOD, "ok"), report.agent.title(), escape(&report.file));
    let to_do = report.to_do.iter().map(|it| format!("{} {}\n", paint(WAITS.bold(), "to do:"), escape(it)));
    let notes = report.notes.iter().map(|it| format!("{}\n", escape(it)));
    [first].into_iter().chain(to_do).chain(notes).collect()
}
