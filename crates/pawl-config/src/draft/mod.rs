//! Drafts a `pawl.toml`, from a client's list of servers if there is one.

mod client;
mod clients;
mod placeholders;
#[cfg(feature = "rewrite")]
pub(crate) mod rewrite;
mod save;
mod secrets;
mod tool_rules;
mod write;
mod writer;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Serialize;

pub use self::client::ClientEntry;
pub use self::save::{NewFile, save_new};

use self::client::{Imported, Launch, Server};
use self::secrets::Secrets;
use self::tool_rules::Verdict;
use self::writer::Writer;
use crate::config::{Config, FILE_NAME};
use crate::document::Document;
use crate::env_file;
use crate::error::{ConfigError, Result};
use crate::offer::SourceOffer;
use crate::presets::Preset;
use crate::secrecy::Place;
use crate::variables::Variables;

/// A set-up that is not saved yet.
pub struct Draft {
    /// `pawl.toml`, and what goes beside it.
    pub files: Vec<NewFile>,
    pub servers: Vec<DraftedServer>,
    /// What the user should know or do.
    pub notes: Vec<String>,
    imported: Option<Imported>,
}

/// How to draft from a client's file.
pub struct DraftOptions<'a> {
    /// Where the client is started, if the user has said.
    pub project: Option<&'a Path>,
    pub observe: bool,
    /// Asked once, if there are any, whether to believe these tools.
    pub accept_reads: &'a dyn Fn(&[ClaimedReads]) -> bool,
}

/// The tools that say that they only read, of a server that has no preset.
pub struct ClaimedReads {
    pub server: String,
    pub tools: Vec<String>,
}

/// What was learnt of one server.
#[derive(Serialize)]
pub struct DraftedServer {
    pub name: String,
    /// The name of its preset.
    pub known_as: Option<&'static str>,
    pub prefix: String,
    /// How many of its tools are switched on.
    pub tools: usize,
    pub switched_off: usize,
    /// How many of those that are on have settings that are known.
    pub known_tools: usize,
    /// How many others are reads on the server's word.
    pub accepted_reads: usize,
    /// Why its tools could not be listed.
    pub error: Option<String>,
}

impl Draft {
    /// These files, and no servers.
    pub fn of(files: Vec<NewFile>) -> Self {
        Self { files, servers: Vec::new(), notes: Vec::new(), imported: None }
    }

    /// What to put in the client's file, so that it starts the gateway with `command`.
    pub fn client_entry(&self, command: &[String]) -> ClientEntry {
        client::pawl_entry(self.imported.as_ref(), command)
    }

    /// The file tools, and comments that show the rest. `path` is where it will be saved.
    pub fn plain(path: &Path, observe: bool) -> Self {
        let text = write::head(observe, None) + write::SAMPLE_SOURCES + write::NOTIFICATION + write::SAMPLE_RULES;
        Self::of(vec![NewFile::Text(path.to_owned(), text), NewFile::Folder(path.with_file_name("work"))])
    }

    /// Starts each server that `client_file` lists, and stops it again once it has listed its tools. `path`
    /// is absolute, and its folder exists.
    pub async fn from_client(client_file: &Path, path: &Path, options: DraftOptions<'_>) -> Result<Self> {
        let DraftOptions { project, observe, accept_reads } = options;
        if path.symlink_metadata().is_ok() {
            return Err(ConfigError::new(path, save::EXISTS));
        }
        let folder = path.parent().unwrap_or(path);
        let mut client = client::read(client_file, project, folder)?;
        let mut secrets = Secrets { values: std::mem::take(&mut client.loaded) };
        client.servers.iter_mut().for_each(|entry| move_secrets(entry, &mut secrets));
        let env_name = free_env_name(folder);
        let env_path = folder.join(&env_name);
        let has_env = !secrets.values.is_empty() || !client.inputs.is_empty();
        let head = write::head(observe, has_env.then_some(&env_name));
        let load = |text: String| {
            let variables = Variables::given(env_path.clone(), secrets.values.clone());
            Config::with_variables(Document::parse(Path::new(FILE_NAME), text)?, path, variables, BTreeMap::new())
        };

        let bare: String = client.servers.iter().map(|entry| write::server(entry, folder)).collect();
        let offers = load(bare)?.offers().await?;

        let notes = std::mem::take(&mut client.notes);
        let listed = || client.servers.iter().zip(&offers);
        let claimed: Vec<_> = listed().filter_map(|(entry, offer)| claimed_reads(entry, offer)).collect();
        let (accepts_reads, is_for_any_project) =
            (!claimed.is_empty() && accept_reads(&claimed), client.is_for_any_project);
        let mut writer =
            Writer { folder, observe, is_for_any_project, accepts_reads, text: head, names: HashSet::new(), notes };
        let servers = listed().map(|(entry, offer)| writer.server(entry, offer)).collect::<Result<_>>()?;
        let (text, mut notes) = (writer.text + write::NOTIFICATION + write::SAMPLE_RULES, writer.notes);
        load(text.clone())?;

        let mut env_text = "# Secrets for pawl.toml. Keep this file out of version control.\n".to_owned();
        env_text.extend(secrets.values.iter().map(|(name, value)| env_file::line(name, value)));
        for name in &client.inputs {
            env_text += &format!("# {name}=\n");
            notes.push(format!("The client used to ask for {name}. Put it in {env_name}."));
        }
        let env = has_env.then(|| NewFile::Secret(env_path.clone(), env_text));
        let files = env.into_iter().chain([NewFile::Text(path.to_owned(), text)]).collect();
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        Ok(Self { files, servers, notes, imported: Some(client) })
    }
}

fn claimed_reads(entry: &Server, offer: &SourceOffer) -> Option<ClaimedReads> {
    let listed = offer.tools.as_deref().ok().filter(|listed| Preset::among(listed).is_none())?;
    let claiming =
        listed.iter().filter(|tool| tool.read_only_hint() && entry.tools.verdict(&tool.name) != Verdict::Off);
    let tools: Vec<_> = claiming.map(|tool| tool.name.clone()).collect();
    (!tools.is_empty()).then(|| ClaimedReads { server: entry.name.clone(), tools })
}

fn move_secrets(server: &mut Server, secrets: &mut Secrets) {
    match &mut server.launch {
        Launch::Command { words, env, .. } => {
            *words = secrets.words(&server.name, words);
            env.iter_mut()
                .for_each(|(name, value)| *value = secrets.setting(&server.name, Place::Setting(name), value));
        }
        Launch::Url { url, headers } => {
            *url = secrets.setting(&server.name, Place::Setting("URL"), url);
            for (name, value) in headers {
                *value = secrets.setting(&server.name, Place::Header(name), value);
            }
        }
    }
}

/// `.env` is what version control most often ignores, but it may be the project's own.
fn free_env_name(folder: &Path) -> String {
    let numbered = (2..).map(|n| format!(".env.pawl{n}"));
    let mut names = [".env", ".env.pawl"].map(String::from).into_iter().chain(numbered);
    names.find(|name| folder.join(name).symlink_metadata().is_err()).unwrap_or_default()
}
