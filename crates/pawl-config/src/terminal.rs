//! Judges the commands of a server's terminal tool, as a coding agent's shell commands are judged.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_core::{Reason, Refusal, Tier, cut};
use pawl_engine::{Judged, Reach, ShellJudge, Tracking};
use pawl_shell::{Judgement, Kind, Places, ProgramRules, Programs};

use crate::config::{Config, FILE_NAME};
use crate::error::Result;
use crate::machine::{Machine, real};

pub const NOT_COVERED: &str =
    "It ran a program that Pawl does not know. What that did outside the project is not covered.";
const LEFT_RUNNING: &str = "It left a job running, which may have changed more since.";

/// The judge reads a command as Bash does, and a server may use another shell. Each of these respells a command so that
/// Bash reads it as dash, or as fish, reads the original.
const OTHER_SHELLS: [&[(&str, &str)]; 2] =
    [&[("$'", "\\$'"), ("[[ ", "[ "), (" ]]", " ]"), ("&>", "& >"), ("((", "( ("), ("$( (", "$((")], &[("\\'", "_")]];

struct Terminal {
    places: Places,
    programs: Programs,
    /// What may be neither changed nor read.
    own_files: Vec<PathBuf>,
}

/// The judge for a server that starts in `start` with the variables `env`, and whose project is `root` or else `start`.
/// There is none where its shell would not be one of Unix's.
pub(crate) fn judge(
    config: &Config,
    start: &Path,
    root: Option<&Path>,
    env: &[(String, String)],
) -> Result<Option<ShellJudge>> {
    let Some(machine) = Machine::from_environment().ok().filter(|_| cfg!(unix)) else { return Ok(None) };
    let programs = match config.root().get("coding").and_then(|coding| coding.get("programs")) {
        Some(rules) => Programs::with(ProgramRules(rules.parse()?))
            .map_err(|error| rules.error(format!("In [coding.programs], {error}.")))?,
        None => Programs::default(),
    };
    let (cwd, project) = (real(start.to_owned()), real(root.unwrap_or(start).to_owned()));
    let mut environment = machine.variables.clone();
    environment.retain(|name, _| ["HOME", "PATH", "TMPDIR", "USER"].contains(&name.as_str()));
    environment.extend(env.iter().cloned());
    let mut protected = pawl_hooks::settings_files(&project, &machine.home, &|name| machine.variable(name));
    protected.extend(cwd.ancestors().chain(project.ancestors()).map(|folder| folder.join(FILE_NAME)));
    protected.extend(std::env::current_exe());
    let home = environment.get("HOME").map_or(machine.home, |home| real(home.into()));
    let places =
        Places { project, cwd, home, temporary: machine.temporary, state: machine.state, protected, environment };
    let mut own_files = config.guarded_files();
    let state = config.folder().join(".pawl");
    own_files.retain(|file| *file == state || !file.starts_with(&state));
    let terminal = Terminal { places, programs, own_files };
    Ok(Some(Arc::new(move |command| terminal.judge(command))))
}

impl Terminal {
    fn judge(&self, command: &str) -> Result<Judged, Refusal> {
        let respelt = |changes: &[(&str, &str)]| changes.iter().fold(command.to_owned(), |it, (a, b)| it.replace(a, b));
        let mut readings = Vec::from_iter(OTHER_SHELLS.map(respelt).into_iter().filter(|text| text != command));
        readings.push(command.to_owned());
        // The judge keeps one place from being read, so it is asked once for each.
        let states = self.own_files.iter().chain([&self.places.state]);
        let with_state = |state: &PathBuf| Places { state: state.clone(), ..self.places.clone() };
        let each = states
            .map(with_state)
            .flat_map(|places| readings.iter().map(move |reading| pawl_shell::judge(reading, &places, &self.programs)));
        let judgement = match each.max_by_key(|judgement| judgement.kind) {
            Some(judgement) if judgement.kind != Kind::Forbidden => judgement,
            other => return Err(Refusal::new(Reason::OwnFiles, other.map(|it| it.reason).unwrap_or_default())),
        };
        let (project, why) = (&self.places.project, judgement.reason.clone());
        let is_too_wide = self.places.home.starts_with(project);
        let (tier, reach, waits) = match judgement.kind {
            Kind::Reads => (Tier::Read, Reach::Nothing, None),
            _ if is_too_wide => {
                let why = format!(
                    "{why} Its server works in {}, which is too wide for a snapshot. Set its `cwd` to a project's folder.",
                    project.display()
                );
                (Tier::Irreversible, Reach::Nothing, Some(Refusal::new(Reason::NotRestorable, why)))
            }
            Kind::ChangesProject => (Tier::Reversible, Reach::Project, None),
            _ => (Tier::Irreversible, Reach::Project, Some(Refusal::new(Reason::OutsideProject, &why))),
        };
        let left_running = judgement.background.then(|| LEFT_RUNNING.to_owned());
        Ok(Judged {
            tier,
            rule: judgement.rule,
            ask: format!("Run `{}` in {}?", cut(command), self.places.cwd.display()),
            reach,
            project: Some(project.clone()),
            is_forbidden: false,
            background: judgement.background,
            runs_git: command.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "git"),
            beyond_undo: waits.as_ref().map(|waits| waits.why.clone()).or(left_running),
            not_covered: judgement.unknown_program.then(|| NOT_COVERED.to_owned()),
            destroys: (!judgement.destroys.is_empty())
                .then(|| Box::new(move |path: &Path, tracking| may_destroy(&judgement, path, tracking)) as _),
            waits,
            why,
        })
    }
}

/// Whether the command may delete or overwrite something at or below `path`, which is relative to the project.
pub fn may_destroy(judgement: &Judgement, path: &Path, tracking: Tracking) -> bool {
    let names_a_part = || judgement.destroys.iter().any(|pattern| Path::new(&pattern.to_string()).starts_with(path));
    let covers_all = match tracking {
        Tracking::Possible => judgement.may_destroy(path),
        Tracking::Never => judgement.may_destroy_untracked(path),
    };
    covers_all || names_a_part()
}
