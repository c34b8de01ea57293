//! A `pawl.toml` that has been found and read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_core::{Json, Policy, ToolPolicy};
use pawl_engine::{Confirm, Setup, Source, StoreAt};
use pawl_mcp::Upstream;

use crate::coding::HookJournal;
use crate::document::{Document, Node};
use crate::error::{ConfigError, Result};
use crate::lock::Lock;
use crate::names::children;
use crate::notify::{self, Notification};
use crate::offer::SourceOffer;
use crate::people::{self, Access, Principal};
use crate::sources::{self, Sources};
use crate::variables::{Resolver, Variables};
use crate::{keys, path, policy, presets};

pub const FILE_NAME: &str = "pawl.toml";
const LOCK_NAME: &str = "pawl.lock";

/// The user's settings. Reading them starts nothing, and needs no secret.
#[derive(Clone)]
pub struct Config {
    pub(crate) document: Arc<Document>,
    pub(crate) variables: Arc<Variables>,
    pub(crate) policy: Arc<Policy>,
    /// Whether the caller has tools of its own, and so has to check the names itself.
    has_given: bool,
    /// Worked out when it is first needed.
    pub(crate) programs: std::sync::OnceLock<Vec<PathBuf>>,
    path: PathBuf,
    folder: PathBuf,
    pub(crate) hooks: Option<Arc<HookJournal>>,
    /// The servers that an earlier reading of the file has started, each with all that it was made from.
    pub(crate) running: Vec<(String, Upstream)>,
    /// A later reading that is not trusted, and so can only shut people out.
    pub(crate) doubted: Option<Arc<Config>>,
}

/// What an engine and a gateway are made from.
pub struct Assembled {
    pub setup: Setup,
    /// The MCP servers among the sources.
    pub upstreams: Vec<Upstream>,
}

impl Config {
    /// Reads a file, or a folder's `pawl.toml`, or else the one nearest to the current folder.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        match given {
            None => Self::nearest(Path::new(".")),
            Some(folder) if has_only_journal(folder) => Self::none(folder),
            Some(folder) if folder.is_dir() => Self::read(&folder.join(FILE_NAME)),
            Some(file) => Self::read(file),
        }
    }

    /// Reads the `pawl.toml` in `folder`, or in the nearest folder above it that has one. Failing that, it gives the
    /// defaults for the nearest journal that a program has made without one.
    pub fn nearest(folder: &Path) -> Result<Self> {
        let start = canonicalize(folder)?;
        let why = "There is no pawl.toml here or above. Draft one with `pawl init`, or name one with --config. For a \
                   coding agent, run `pawl hook install AGENT`; `pawl check` then says whether its hooks fire.";
        Self::search(&start).unwrap_or_else(|| Err(ConfigError::new(&start, why)))
    }

    /// The same, with the defaults for `folder` itself if there is neither.
    pub fn nearest_or_none(folder: &Path) -> Result<Self> {
        Self::search(&canonicalize(folder)?).unwrap_or_else(|| Self::none(folder))
    }

    fn search(start: &Path) -> Option<Result<Self>> {
        let found = start.ancestors().map(|at| at.join(FILE_NAME)).find(|file| file.symlink_metadata().is_ok());
        let Some(file) = found else { return start.ancestors().find(|at| has_only_journal(at)).map(Self::none) };
        Some(Self::read(std::env::current_dir().ok().and_then(|here| file.strip_prefix(here).ok()).unwrap_or(&file)))
    }

    /// As if `folder` had an empty `pawl.toml`.
    fn none(folder: &Path) -> Result<Self> {
        Self::parse(&folder.join(FILE_NAME), String::new(), BTreeMap::new())
    }

    fn read(file: &Path) -> Result<Self> {
        if file.try_exists().is_ok_and(|exists| !exists) {
            return Err(ConfigError::new(
                file,
                "There is no such file. Draft one with `pawl init`, or check --config.",
            ));
        }
        Self::new(Document::read(file)?, BTreeMap::new())
    }

    /// Settings from text, as if it were saved at `file`. `given` are the policies of tools that the caller adds:
    /// `[tools.NAME]` is laid over them.
    pub fn parse(file: &Path, text: String, given: BTreeMap<String, ToolPolicy>) -> Result<Self> {
        Self::new(Document::parse(file, text)?, given)
    }

    fn new(document: Document, given: BTreeMap<String, ToolPolicy>) -> Result<Self> {
        let file = document.path();
        let folder = canonicalize(file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))?;
        let env_file = document.root().only(keys::TOP)?.get("env_file").map(|node| path::read(node, &folder));
        let variables = Variables::read(env_file.transpose()?)?;
        let path = folder.join(file.file_name().unwrap_or_default());
        Self::with_variables(document, &path, variables, given)
    }

    /// `path` is absolute.
    pub(crate) fn with_variables(
        document: Document,
        path: &Path,
        variables: Variables,
        given: BTreeMap<String, ToolPolicy>,
    ) -> Result<Self> {
        let root = document.root().only(keys::TOP)?;
        let has_given = !given.is_empty();
        let policy =
            policy::read(root, sources::built_in_policies(root).into_iter().chain(given), &presets::of_servers(root)?)?;
        let folder = path.parent().unwrap_or(path).to_owned();
        let (document, variables, policy) = (document.into(), variables.into(), policy.into());
        Ok(Self {
            document,
            variables,
            policy,
            has_given,
            programs: Default::default(),
            path: path.to_owned(),
            folder,
            hooks: None,
            running: Vec::new(),
            doubted: None,
        })
    }

    /// The same people and notifications, for the journal of the project's hooks.
    pub fn for_hooks(self, hooks: HookJournal) -> Self {
        Self { policy: hooks.policy.clone().into(), hooks: Some(hooks.into()), ..self }
    }

    /// The folder that holds `.pawl`.
    pub fn state_folder(&self) -> &Path {
        self.hooks.as_ref().map_or(&self.folder, |hooks| &hooks.state_folder)
    }

    /// Whether it offers tools of its own, and is more than rules.
    pub fn has_sources(&self) -> bool {
        let root = self.root();
        !sources::own_names(root).is_empty() || ["servers", "openapi"].iter().any(|key| root.get(key).is_some())
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What paths are relative to, and where servers start.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn vars(&self) -> &Json {
        &self.policy.vars
    }

    /// A variable of the environment, or else of the env file.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name)
    }

    pub fn lock_path(&self) -> PathBuf {
        self.folder.join(LOCK_NAME)
    }

    /// The pins, if there is a `pawl.lock`.
    pub fn lock(&self) -> Result<Option<Lock>> {
        Lock::read(&self.lock_path())
    }

    /// Starts nothing. A source that lacks a variable is unavailable, and the others work.
    pub fn setup(&self) -> Result<Assembled> {
        let mut resolver = self.resolver();
        let mut assembled = match &self.hooks {
            None => self.own_tools(&mut resolver)?,
            Some(hooks) => {
                let setup = Setup {
                    folder: self.folder.clone(),
                    state_folder: Some(hooks.state_folder.clone()),
                    sources: vec![hooks.source.clone()],
                    leave_out: hooks.leave_out.clone(),
                    ..Setup::new(&hooks.state_folder)
                };
                Assembled { setup, upstreams: Vec::new() }
            }
        };
        people::access(self.root(), &mut resolver)?;
        let notified: BTreeSet<_> = notify::notified(self, &mut resolver)?.into_iter().collect();
        assembled.setup.policy = self.policy().clone();
        assembled.setup.programs = self.programs().to_vec();
        assembled.setup.env_values = resolver.values.into_iter().collect();
        assembled.setup.notify_on = notified.into_iter().collect();
        assembled.setup.notify_updates = notify::takes_updates(self.root());
        Ok(assembled)
    }

    fn own_tools(&self, resolver: &mut Resolver<'_>) -> Result<Assembled> {
        let mut setup = Setup::new(&self.folder);
        (setup.store, setup.key) = self.journal(resolver)?;
        resolver.complete()?;
        let Sources { all, upstreams } = sources::read(self, resolver)?;
        let digests = |lock: Lock| lock.tools.into_iter().map(|(name, tool)| (name, tool.digest())).collect();
        setup.confirm = (!self.has_given).then(|| self.confirmation(all.as_slice().into()));
        setup.sources = all;
        setup.own_files = self.own_files();
        // Undoing a terminal's command must not put back an old policy or journal.
        setup.leave_out = [self.guarded_files(), crate::coding::leave_out(self.root())?].concat();
        setup.pins = self.lock()?.map(digests);
        Ok(Assembled { setup, upstreams })
    }

    fn confirmation(&self, sources: Arc<[Arc<dyn Source>]>) -> Confirm {
        let config = self.clone();
        Arc::new(move |declared| {
            let (config, sources) = (config.clone(), sources.clone());
            Box::pin(async move { config.confirm(&sources, declared).await.map_err(|error| error.to_string()) })
        })
    }

    /// An error for each variable that is not set, or whose value cannot be used.
    pub fn unresolved(&self) -> Result<Vec<ConfigError>> {
        let mut resolver = self.resolver();
        self.journal(&mut resolver)?;
        sources::read(self, &mut resolver)?;
        people::access(self.root(), &mut resolver)?;
        notify::notified(self, &mut resolver)?;
        Ok(resolver.missing)
    }

    /// Starts every source, has it list its tools, and stops it again. The store is not opened.
    pub async fn offers(&self) -> Result<Vec<SourceOffer>> {
        let sources = sources::read(self, &mut self.resolver())?.all;
        let offers = SourceOffer::gather(&sources).await;
        futures_util::future::join_all(sources.iter().map(|source| source.close())).await;
        Ok(offers)
    }

    /// Who may reach `pawl serve`. Every token must be set.
    pub fn principals(&self) -> Result<Vec<Principal>> {
        let mut resolver = self.resolver();
        let principals = people::principals(self.root(), &mut resolver)?;
        resolver.complete().map(|()| principals)
    }

    /// The same, with the other ways in. Their variables must be set too.
    pub fn access(&self) -> Result<Access> {
        let mut resolver = self.resolver();
        let access = people::access(self.root(), &mut resolver)?;
        resolver.complete()?;
        let Some(doubted) = &self.doubted else { return Ok(access) };
        // A variable that it lacks must not keep the others' removal from counting.
        Ok(access.narrowed(&people::access(doubted.root(), &mut doubted.resolver())?))
    }

    pub fn has_notifications(&self) -> bool {
        children(self.root(), "notify").into_iter().any(notify::can_be_sent)
    }

    /// Every `[[notify]]`, in the order written. Their variables must be set.
    pub fn notifications(&self) -> Result<Vec<Notification>> {
        notify::notifications(self, &mut self.resolver())
    }

    pub(crate) fn root(&self) -> Node<'_> {
        self.document.root()
    }

    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        // An OpenAPI document is a setting: it says what request a tool makes, and who is sent its credentials.
        let documents = children(self.root(), "openapi").into_iter().filter_map(|api| api.get("document")?.as_str());
        let documents = documents.map(|document| path::resolve(&self.folder, document));
        let settings = [self.path.clone(), self.lock_path()].into_iter().chain(self.variables.file().cloned());
        settings.chain(documents).collect()
    }

    /// What no tool may reach: the settings, the pins, the env file, OpenAPI documents, the store and `.pawl`.
    pub fn guarded_files(&self) -> Vec<PathBuf> {
        let mut files = self.own_files();
        files.push(self.folder.join(".pawl"));
        files.extend(self.store_files());
        files
    }

    /// The files of its SQLite store.
    pub fn store_files(&self) -> Vec<PathBuf> {
        let mut resolver = self.resolver();
        let (Ok(StoreAt::Sqlite(store)), Ok(())) = (self.store(&mut resolver), resolver.complete()) else {
            return Vec::new();
        };
        let beside = |suffix| {
            let mut file = store.clone();
            file.as_mut_os_string().push(suffix);
            file
        };
        ["", "-wal", "-shm", "-journal", "-owners"].map(beside).into()
    }

    fn store(&self, resolver: &mut Resolver<'_>) -> Result<StoreAt> {
        let Some(node) = self.root().get("store") else { return Ok(Setup::new(&self.folder).store) };
        let at = resolver.filled(node)?;
        match at.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(StoreAt::Postgres(at)),
            // PostgreSQL's other form, taken for a path, would put a password in a file's name.
            None if !["host=", "dbname=", "password="].iter().any(|word| at.contains(word)) => {
                Ok(StoreAt::Sqlite(path::resolve(&self.folder, &at)))
            }
            _ => Err(node.error("`store` is the path of a file, or a postgres:// URL.")),
        }
    }

    /// The store and its key.
    pub(crate) fn journal(&self, resolver: &mut Resolver<'_>) -> Result<(StoreAt, Option<String>)> {
        Ok((self.store(resolver)?, self.root().get("journal_key").map(|key| resolver.filled(key)).transpose()?))
    }

    pub(crate) fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.variables)
    }
}

/// A journal that is lost counts too, so that the commands can say so.
fn has_only_journal(folder: &Path) -> bool {
    folder.join(FILE_NAME).symlink_metadata().is_err()
        && (folder.join(".pawl/journal.db").exists() || Setup::new(folder).expects_journal())
}

pub(crate) fn canonicalize(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|error| ConfigError::new(folder, format!("The folder cannot be opened: {error}.")))
}
