//! The policy for a project's coding agents.
//!
//! A `pawl.toml` may have come with a clone, or from a script that the agent ran. So all of it counts only while it reads
//! as the user accepted it. Otherwise, only what makes the defaults stricter does.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pawl_config::{AddedRule, CodingSettings, Config, ConfigError, Document, FILE_NAME, HookJournal};
use pawl_core::{Policy, Span, ToolPolicy};
use pawl_shell::{ProgramRules, Programs};

use crate::project::{Project, replace};
use crate::tools::{AgentTools, GUARD};

/// A program under `pawl guard` is waited for while its process lives.
const GUARD_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

/// The file in the project's state folder that holds the highest `epoch` that the user has accepted.
const EPOCH: &str = "epoch";

/// How the project's `pawl.toml` stands with the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acceptance {
    NoFile,
    Accepted,
    /// It is new, or has been changed or removed since it was accepted.
    NotAccepted,
}

#[derive(Default)]
pub struct Rules {
    pub(crate) policy: Policy,
    pub(crate) programs: Programs,
    pub(crate) leave_out: Vec<PathBuf>,
    /// The text of the project's file, if that is accepted.
    accepted: String,
}

pub(crate) fn accepted_copy(project: &Project) -> PathBuf {
    project.state_folder().join("accepted.toml")
}

fn highest_epoch(project: &Project) -> Option<u64> {
    std::fs::read_to_string(project.state_folder().join(EPOCH)).ok()?.trim().parse().ok()
}

/// Whether it is one of Pawl's SQLite files. A `store` that names anything else must not keep that out of snapshots.
fn is_journal(path: &Path) -> bool {
    let mut header = [0; 72];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok();
    // Its id reaches the file itself only with the first checkpoint.
    let mut owners = path.as_os_str().to_owned();
    owners.push("-owners");
    is_read && header.starts_with(b"SQLite format 3") && (header.ends_with(b"PAWL") || Path::new(&owners).is_dir())
}

fn unwritable(path: &Path, error: &io::Error) -> ConfigError {
    ConfigError::new(path, format!("It cannot be written: {error}."))
}

fn read(path: &Path) -> Result<Option<Document>, ConfigError> {
    path.symlink_metadata().is_ok().then(|| Document::read(path)).transpose()
}

impl Rules {
    /// The rules for a call made in `cwd`.
    pub fn read(project: &Project, cwd: &Path) -> Result<Self, ConfigError> {
        let (own, copy) = (read(&project.folder().join(FILE_NAME))?, read(&accepted_copy(project))?);
        let (mut rules, mut stricter) = match (own, copy) {
            (Some(own), Some(copy)) if own.text() == copy.text() => (Self::accepting(&own)?, Vec::new()),
            // What the user once forbade stays forbidden until they accept the change.
            (own, copy) => (Self::default(), Vec::from_iter(copy.into_iter().chain(own))),
        };
        let within = cwd.ancestors().filter(|at| at.starts_with(project.folder()) && *at != project.folder());
        // Anybody may put a file in a temporary folder.
        let is_own = |folder: &&Path| !project.machine.temporary.iter().any(|shared| shared == folder);
        for folder in within.chain(project.folder().ancestors().skip(1).take_while(is_own)) {
            stricter.extend(read(&folder.join(FILE_NAME))?);
        }
        for document in &stricter {
            rules.policy.tighten(CodingSettings::read(document)?.policy);
        }
        let guard = Arc::new(ToolPolicy { timeout: Some(Span(GUARD_TIME)), ..ToolPolicy::default() });
        rules.policy.tools.insert(GUARD.to_owned(), guard);
        Ok(rules)
    }

    fn accepting(document: &Document) -> Result<Self, ConfigError> {
        let CodingSettings { policy, programs, leave_out } = CodingSettings::read(document)?;
        let programs = Programs::with(ProgramRules(programs))
            .map_err(|error| ConfigError::new(document.path(), format!("In [coding.programs], {error}.")))?;
        Ok(Self { policy, programs, leave_out, accepted: document.text().to_owned() })
    }

    pub(crate) fn acceptance(project: &Project) -> Acceptance {
        match (read(&project.folder().join(FILE_NAME)), read(&accepted_copy(project))) {
            (Ok(None), Ok(None)) => Acceptance::NoFile,
            (Ok(Some(own)), Ok(Some(copy))) if own.text() == copy.text() => Acceptance::Accepted,
            _ => Acceptance::NotAccepted,
        }
    }

    /// Accepts the project's file as it now reads, or that it is gone. Returns its text.
    pub fn accept(project: &Project) -> Result<Option<String>, ConfigError> {
        let own = read(&project.folder().join(FILE_NAME))?;
        let rules = own.map(|own| Self::accepting(&own)).transpose()?;
        if let Some(epoch) = rules.as_ref().map(|it| it.policy.epoch).filter(|it| Some(*it) > highest_epoch(project)) {
            let path = project.state_folder().join(EPOCH);
            replace(&path, &format!("{epoch}\n")).map_err(|error| unwritable(&path, &error))?;
        }
        let text = rules.map(|rules| rules.accepted);
        Self::keep_copy(project, text.as_deref()).map(|()| text)
    }

    /// Accepts a person's addition to the project's file, if all that the file held before was accepted. It takes
    /// the text that they wrote, and not the file, which somebody else may have written since.
    pub fn accept_addition(project: &Project, added: &AddedRule) -> Result<(), ConfigError> {
        let copy = read(&accepted_copy(project))?;
        let is_in_use = added.file == project.folder().join(FILE_NAME) && (copy.is_some() || project.has_hooks());
        if !is_in_use || copy.as_ref().map(Document::text) != added.before.as_deref() {
            return Ok(());
        }
        Self::keep_copy(project, Some(&added.after))
    }

    /// Goes back to taking only what is stricter from the project's file.
    pub fn revoke(project: &Project) -> Result<(), ConfigError> {
        Self::keep_copy(project, None)
    }

    fn keep_copy(project: &Project, text: Option<&str>) -> Result<(), ConfigError> {
        let path = accepted_copy(project);
        match text.map_or_else(|| std::fs::remove_file(&path), |text| replace(&path, text)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(&path, &error)),
            _ => Ok(()),
        }
    }

    /// The configuration of the journal of the project's hooks. It has notifications only from an accepted file.
    pub fn config(self, project: &Project) -> Result<Config, ConfigError> {
        let tools = Arc::new(AgentTools::new(project, self.programs.clone()));
        self.config_with(project, tools)
    }

    pub(crate) fn config_with(self, project: &Project, source: Arc<AgentTools>) -> Result<Config, ConfigError> {
        let Self { mut policy, mut leave_out, accepted, .. } = self;
        let file = project.folder().join(FILE_NAME);
        // An undo must not take the journal of the file's own tools back in time, wherever its `store` is.
        let store = file.exists().then(|| Config::find(Some(&file)).ok()).flatten().map(|it| it.store_files());
        let store = store.filter(|files| files.first().is_some_and(|file| is_journal(file)));
        leave_out.extend(store.into_iter().flatten());
        // The journal refuses an epoch below one that it has seen, so a file that changes must not lower it.
        policy.epoch = highest_epoch(project).unwrap_or(Policy::default().epoch);
        let hooks = HookJournal { state_folder: project.state_folder().to_owned(), policy, source, leave_out };
        Ok(Config::parse(&file, accepted, BTreeMap::new())?.for_hooks(hooks))
    }
}
