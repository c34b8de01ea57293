//! What a command may read, write and reach, and what happens where the kernel cannot hold it to that.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pawl_engine::{CodeFiles, paths};
use serde::Deserialize;

use super::CommandSettings;
use super::code_watch::CodeWatch;
use super::credentials;
#[cfg(target_os = "linux")]
use super::linux as kernel;
use crate::setting::{Reader, SettingError, path_from};

/// One of the two things that a command is confined in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restriction {
    Write,
    Network,
}

/// What was declared.
pub(super) struct Confinement {
    write: Vec<PathBuf>,
    read: Vec<PathBuf>,
    network: bool,
    allow_unconfined: Vec<Restriction>,
    own_files: Vec<PathBuf>,
    secrets: Vec<PathBuf>,
    programs: Vec<PathBuf>,
    /// Where the code that it was not allowed to leave behind is kept.
    held: PathBuf,
}

/// What is enforced on one run.
#[derive(Debug, PartialEq)]
pub(super) struct Plan {
    /// The only places that it may change, or `None` for anywhere.
    pub(super) write: Option<Vec<PathBuf>>,
    /// What it may not read. That is enforced along with `write`.
    pub(super) secrets: Vec<PathBuf>,
    pub(super) network: bool,
}

/// For each restriction, why the kernel cannot enforce it.
pub(super) struct Support {
    pub(super) write: Result<(), String>,
    pub(super) network: Result<(), String>,
}

impl Confinement {
    pub(super) fn read(settings: &CommandSettings, base: &Path, reader: &mut Reader<'_>) -> Result<Self, SettingError> {
        let confinement = Self {
            write: settings.write.iter().map(|place| path_from(&resolve_links(base), place)).collect(),
            read: settings.read.iter().map(|place| path_from(base, place)).collect(),
            network: settings.network,
            allow_unconfined: settings.allow_unconfined.clone(),
            own_files: reader.around.own_files.iter().map(|file| base.join(file)).collect(),
            secrets: reader.around.secrets.iter().map(|file| base.join(file)).collect(),
            programs: if settings.write.is_empty() { Vec::new() } else { reader.around.programs.to_vec() },
            held: base.join(".pawl/held"),
        };
        for place in &confinement.write {
            confinement.apart_from_own_files(&resolve_links(place)).map_err(|why| SettingError::new("write", why))?;
            reader.note("write", place.display());
        }
        confinement.read.iter().for_each(|place| reader.note("read", place.display()));
        let allows = |restriction| settings.allow_unconfined.contains(&restriction);
        reader.note("network", settings.network);
        reader.note("write_unconfined", allows(Restriction::Write));
        reader.note("network_unconfined", allows(Restriction::Network));
        Ok(confinement)
    }

    pub(super) fn plan(&self) -> Result<Plan, String> {
        static SUPPORT: LazyLock<Support> = LazyLock::new(kernel::support);
        self.plan_for(&SUPPORT)
    }

    /// The user's credentials that its settings do not name.
    pub(super) fn closed_credentials(&self) -> Vec<PathBuf> {
        credentials::closed(&self.read.iter().chain(&self.write).map(|at| resolve_links(at)).collect::<Vec<_>>())
    }

    #[cfg(unix)]
    pub(super) fn own_files(&self) -> &[PathBuf] {
        &self.own_files
    }

    pub(super) fn has_network(&self) -> bool {
        self.network
    }

    /// What starts a watch over its writable places, if it has any. That reads the disk.
    pub(super) fn code_watch(&self) -> Option<impl FnOnce() -> CodeWatch + Send + 'static> {
        let (programs, write, held) = (self.programs.clone(), self.write.clone(), self.held.clone());
        let start = move || {
            CodeWatch::start(CodeFiles::new(&programs), write.iter().map(|at| resolve_links(at)).collect(), held)
        };
        (!self.write.is_empty()).then_some(start)
    }

    /// Worked out for each run, since a place may have become a link. A tool could have made that, so none is followed.
    pub(super) fn plan_for(&self, support: &Support) -> Result<Plan, String> {
        let enforced = |restriction, name: &str, supported: &Result<(), String>| match supported {
            Ok(()) => Ok(true),
            Err(_) if self.allow_unconfined.contains(&restriction) => Ok(false),
            Err(cause) => Err(format!(
                "the command's `{name}` cannot be enforced: {cause}. To run it without that, add \"{name}\" to \
                 `allow_unconfined` in its `command`"
            )),
        };
        let place = |written: &PathBuf| {
            let missing = |error| format!("`write` names {}: {error}. Make it first", written.display());
            let place = written.canonicalize().map_err(missing)?;
            self.apart_from_own_files(&place)?;
            match written.ancestors().find(|part| part.components().as_path().is_symlink()) {
                None => Ok(place),
                Some(link) => Err(format!(
                    "`write` leads through the link {}, which could be pointed elsewhere. If {} is meant, name that",
                    link.display(),
                    place.display()
                )),
            }
        };
        let places = self.write.iter().map(place).collect::<Result<_, _>>()?;
        let secrets = self
            .secrets
            .iter()
            .flat_map(|file| paths::resolve(None, file).unwrap_or_else(|_| vec![resolve_links(file)]));
        Ok(Plan {
            secrets: secrets.collect(),
            write: enforced(Restriction::Write, "write", &support.write)?.then_some(places),
            network: self.network || !enforced(Restriction::Network, "network", &support.network)?,
        })
    }

    /// Landlock opens a whole tree, and can make no exception within it.
    fn apart_from_own_files(&self, place: &Path) -> Result<(), String> {
        // An own file that is a link can be changed at either end.
        let ends = |file: &PathBuf| {
            [
                resolve_links(file),
                file.parent().map(resolve_links).unwrap_or_default().join(file.file_name().unwrap_or_default()),
            ]
        };
        match self.own_files.iter().flat_map(ends).find(|own| own.starts_with(place) || place.starts_with(own)) {
            None => Ok(()),
            Some(own) => Err(format!(
                "`write` would let the command change {}, one of Pawl's own files. Name narrower folders",
                own.display()
            )),
        }
    }
}

/// `path` with no links, as far as it exists.
pub fn resolve_links(path: &Path) -> PathBuf {
    let resolved =
        |known: &Path| Some(known.canonicalize().ok()?.iter().chain(path.strip_prefix(known).ok()?).collect());
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}

impl Plan {
    /// The same, with more that may not be read.
    pub(super) fn closing(mut self, places: &[PathBuf]) -> Self {
        self.secrets.extend_from_slice(places);
        self
    }

    /// Confines the calling thread for good, and all that it starts.
    pub(super) fn enforce(&self) -> Result<(), String> {
        kernel::enforce(self, &[])
    }
}

/// The same confinement for a program that is not a declared command. The network stays open.
pub struct Sandbox {
    /// The only places that may be changed, as paths with no links. One that has gone is passed over.
    pub write: Vec<PathBuf>,
    /// What may not be read, as paths with no links. None of it may lie under `write`.
    pub secrets: Vec<PathBuf>,
}

impl Sandbox {
    /// Says why, if this system cannot enforce one.
    pub fn check_support() -> Result<(), String> {
        kernel::support().write
    }

    /// Confines the calling thread for good, and all that it starts.
    pub fn enforce(&self) -> Result<(), String> {
        kernel::enforce(&Plan { write: Some(Vec::new()), secrets: self.secrets.clone(), network: true }, &self.write)
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use super::{PathBuf, Plan, Support};

    const ONLY_LINUX: &str = "commands can be confined only on Linux";

    pub(super) fn support() -> Support {
        Support { write: Err(ONLY_LINUX.to_owned()), network: Err(ONLY_LINUX.to_owned()) }
    }

    pub(super) fn enforce(plan: &Plan, _if_there: &[PathBuf]) -> Result<(), String> {
        if plan.write.is_none() && plan.network { Ok(()) } else { Err(ONLY_LINUX.to_owned()) }
    }
}
