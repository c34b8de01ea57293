//! Which project an agent works in, and where Pawl keeps what it knows of that.
//!
//! In the state folder, `projects/NAME-DIGEST` holds a project's `.pawl`, its accepted `pawl.toml` and when each
//! agent's hook last fired. `conversations` has a file for each conversation that names its project.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pawl_config::FILE_NAME;
use pawl_core::Digest;
use pawl_hooks::Agent;

use crate::machine::{Machine, real};
use crate::rules::{Acceptance, Rules};

#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) machine: Machine,
    folder: PathBuf,
    state_folder: PathBuf,
}

impl Project {
    /// The project that holds the absolute path `cwd`: the nearest folder that is a repository or has a journal, or
    /// else the nearest with a `pawl.toml`, or else `cwd` itself.
    pub fn find(machine: &Machine, cwd: &Path) -> Self {
        let cwd = real(cwd.to_owned());
        Self::marked(machine, &cwd).unwrap_or_else(|| Self::at(machine, &cwd))
    }

    /// The nearest project at or above `cwd` in which a hook has fired, past any repository within it.
    pub fn with_hooks_above(machine: &Machine, cwd: &Path) -> Option<Self> {
        Self::around(machine, &real(cwd.to_owned())).find(Self::has_hooks)
    }

    /// The project in which a conversation began. An agent that steps out of it has not made the new folder its
    /// project, unless that is another project already.
    pub(crate) fn of_conversation(machine: &Machine, conversation: &str, cwd: &Path) -> io::Result<Self> {
        let (cwd, file) = (real(cwd.to_owned()), conversation_file(machine, conversation));
        let began = fs::read_to_string(&file).ok().map(PathBuf::from).filter(|folder| folder.is_absolute());
        let began = began.map(|folder| Self::at(machine, &folder)).filter(|project| !project.is_too_wide());
        let project = match began {
            Some(began) if cwd.starts_with(&began.folder) => return Ok(began),
            Some(began) => return Ok(Self::marked(machine, &cwd).unwrap_or(began)),
            None => Self::find(machine, &cwd),
        };
        // Without its text, the project is found afresh each time.
        project.folder.to_str().map_or(Ok(()), |folder| replace(&file, folder)).map(|()| project)
    }

    pub(crate) fn forget_conversation(machine: &Machine, conversation: &str) {
        _ = fs::remove_file(conversation_file(machine, conversation));
    }

    fn at(machine: &Machine, folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let digest = Digest::of(&[folder.as_os_str().as_encoded_bytes()]).to_name();
        let state_folder = machine.state.join("projects").join(format!("{name}-{digest}"));
        Self { machine: machine.clone(), folder: folder.to_owned(), state_folder }
    }

    /// `cwd` and the folders above it. A repository of dotfiles does not make one project of all that is in the home.
    fn around(machine: &Machine, cwd: &Path) -> impl Iterator<Item = Self> {
        let is_shared =
            |folder: &Path| machine.home.starts_with(folder) || machine.temporary.iter().any(|it| it == folder);
        cwd.ancestors().take_while(move |folder| *folder == cwd || !is_shared(folder)).map(|at| Self::at(machine, at))
    }

    fn marked(machine: &Machine, cwd: &Path) -> Option<Self> {
        let has = |project: &Self, name| project.folder.join(name).symlink_metadata().is_ok();
        (Self::around(machine, cwd).find(|project| has(project, ".git") || project.has_journal()))
            .or_else(|| Self::around(machine, cwd).find(|project| has(project, FILE_NAME)))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where its `.pawl` is.
    pub fn state_folder(&self) -> &Path {
        &self.state_folder
    }

    pub fn has_journal(&self) -> bool {
        self.state_folder.join(".pawl").exists()
    }

    /// Whether a hook or `pawl guard` has ever run here.
    pub fn has_hooks(&self) -> bool {
        self.has_journal() || self.state_folder.join("hooks").exists()
    }

    pub fn last_hook(&self, agent: Agent) -> Option<SystemTime> {
        self.stamp(agent).metadata().ok()?.modified().ok()
    }

    pub(crate) fn note_hook(&self, agent: Agent) -> io::Result<()> {
        match File::options().write(true).open(self.stamp(agent)) {
            Ok(stamp) => stamp.set_modified(SystemTime::now()),
            // The text is for a person who wonders whose folder this is.
            Err(_) => replace(&self.stamp(agent), &format!("{}\n", self.folder.display())),
        }
    }

    fn stamp(&self, agent: Agent) -> PathBuf {
        self.state_folder.join("hooks").join(agent.name())
    }

    /// Whether it is the home folder, or holds it.
    pub(crate) fn is_too_wide(&self) -> bool {
        self.machine.home.starts_with(&self.folder)
    }

    pub(crate) fn why_too_wide(&self) -> String {
        format!(
            "{} is the home folder, or holds it, and Pawl takes no snapshots of that. Start the agent in a project's folder.",
            self.folder.display()
        )
    }

    /// Says why Pawl cannot take snapshots of it, if it cannot.
    pub fn check_size(&self) -> Result<(), String> {
        if self.is_too_wide() {
            return Err(self.why_too_wide());
        }
        let rules = Rules::read(self, &self.folder).map_err(|error| error.to_string())?;
        pawl_engine::check_project_size(&self.folder, &rules.policy.limits, &rules.leave_out)
            .map_err(|why| format!("Pawl cannot take snapshots of {}, as {why}.", self.folder.display()))
    }

    /// Where its `pawl.toml` is kept as it was accepted.
    pub fn accepted_copy(&self) -> PathBuf {
        crate::rules::accepted_copy(self)
    }

    pub fn acceptance(&self) -> Acceptance {
        Rules::acceptance(self)
    }
}

fn conversation_file(machine: &Machine, conversation: &str) -> PathBuf {
    machine.state.join("conversations").join(Digest::of(&[conversation.as_bytes()]).to_name())
}

/// Writes a private file whole, in a private folder.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let (folder, mut builder) = (path.parent().unwrap_or(path), DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
