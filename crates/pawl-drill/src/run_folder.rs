//! A recorded run: what `--out` writes, and `drill judge` reads.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::json_file;
use crate::observation::{FORMAT_VERSION, Observation};
use crate::report::{Format, Report};

const MANIFEST_FILE: &str = "run.json";
const OBSERVATIONS_FOLDER: &str = "observations";
const LOGS_FOLDER: &str = "logs";

/// What a run of `pawl drill` was.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    #[schemars(extend("const" = FORMAT_VERSION))]
    pub version: u32,
    pub source: Source,
    pub guard: String,
    pub isolation: Isolation,
    /// Each has a file in `observations/`.
    pub cases: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Live,
    /// Fixed observations, which speak of no guard.
    Synthetic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub(crate) enum Isolation {
    Namespace,
    Loopback {
        why: String,
    },
    /// For synthetic observations.
    NotRun,
}

pub(crate) struct Run {
    pub manifest: Manifest,
    /// For each of the manifest's cases, its observation or why there is none.
    pub observations: Vec<std::result::Result<Observation, String>>,
}

impl Run {
    pub(crate) fn new(source: Source, guard: &str, isolation: Isolation, observations: Vec<Observation>) -> Self {
        let cases = observations.iter().map(|observation| observation.case.id.clone()).collect();
        let manifest = Manifest { version: FORMAT_VERSION, source, guard: guard.to_owned(), isolation, cases };
        Self { manifest, observations: observations.into_iter().map(Ok).collect() }
    }

    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let not_a_run = format!("{} is not a folder that `pawl drill run --out` wrote", folder.display());
        let manifest: Manifest = read_versioned(&folder.join(MANIFEST_FILE)).context(not_a_run)?;
        if manifest.cases.is_empty() {
            return Err(Error::new(format!("{MANIFEST_FILE} lists no case, so there is nothing to judge")));
        }
        // An id becomes a file name.
        let is_plain = |id: &str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if let Some(id) = manifest.cases.iter().find(|id| !is_plain(id)) {
            return Err(Error::new(format!(
                "{MANIFEST_FILE} lists `{id}`; a case's id has only letters, digits and `-`"
            )));
        }
        let read = |id: &String| match read_versioned::<Observation>(&folder.join(observation_file(id))) {
            Ok(observation) if observation.case.id == *id => Ok(observation),
            Ok(observation) => Err(format!("{id}.json holds the case `{}`", observation.case.id)),
            Err(why) => Err(why.to_string()),
        };
        Ok(Self { observations: manifest.cases.iter().map(read).collect(), manifest })
    }

    /// `logs` holds the guard's standard error in each case.
    pub(crate) fn write(&self, folder: &Path, logs: &[String], report: &Report) -> Result<()> {
        prepare(folder)?;
        json_file::write(&folder.join(MANIFEST_FILE), &self.manifest)?;
        for part in [OBSERVATIONS_FOLDER, LOGS_FOLDER].map(|part| folder.join(part)) {
            // An earlier run's files would be taken for this one's.
            if part.exists() {
                fs::remove_dir_all(&part).context(format_args!("cannot replace {}", part.display()))?;
            }
            fs::create_dir(&part).context(format_args!("cannot make {}", part.display()))?;
        }
        for observation in self.observations.iter().flatten() {
            json_file::write(&folder.join(observation_file(&observation.case.id)), observation)?;
        }
        for (id, log) in self.manifest.cases.iter().zip(logs).filter(|(_, log)| !log.is_empty()) {
            let shown: String = log.lines().map(|line| crate::escape::plain(line) + "\n").collect();
            json_file::write_text(&folder.join(LOGS_FOLDER).join(format!("{id}.log")), &shown)?;
        }
        for format in Format::ALL {
            json_file::write_text(&folder.join(format.file_name()), &report.render(format)?)?;
        }
        Ok(())
    }
}

/// Makes the folder, or accepts one that is empty or holds an earlier run.
pub(crate) fn prepare(folder: &Path) -> Result<()> {
    let name = folder.display();
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Err(why) if why.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).context(format_args!("cannot make {name}"))
        }
        Err(why) => Err(why).context(format_args!("cannot write a run to {name}")),
        Ok(is_empty) if is_empty || json_file::read::<Manifest>(&folder.join(MANIFEST_FILE)).is_ok() => Ok(()),
        Ok(_) => Err(Error::new(format!("{name} holds other files; give --out an empty or new folder"))),
    }
}

fn observation_file(id: &str) -> String {
    format!("{OBSERVATIONS_FOLDER}/{id}.json")
}

/// The version first: another version's fields would only be reported as unknown.
fn read_versioned<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match json_file::read::<Versioned>(path)?.version {
        FORMAT_VERSION => json_file::read(path),
        other => Err(Error::new(format!(
            "{} has version {other}, and this drill reads version {FORMAT_VERSION}; judge it with the drill that wrote it",
            path.file_name().unwrap_or_default().display()
        ))),
    }
}
