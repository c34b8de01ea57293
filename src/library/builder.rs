//! The one way to set Pawl up in a program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_agent::{Observer, Roles};
use pawl_config::{Config, Document, FILE_NAME, SourceOffer};
use pawl_engine::{Engine, Setup, StoreAt};

use super::tool::Functions;
use super::{Error, Notice, Pawl, Tool};

/// Gathers the tools and the policy for a [`Pawl`].
///
/// By default no rule is set, and the journal is SQLite, in `.pawl` under the current folder.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    folder: PathBuf,
    settings: Settings,
    /// TOML tables that follow the settings.
    bound: String,
    tools: Vec<Tool>,
    in_memory: bool,
    roles: Option<Arc<dyn Roles>>,
    observer: Option<Arc<dyn Observer>>,
}

#[derive(Clone, Default)]
enum Settings {
    #[default]
    None,
    File(PathBuf),
    Text(String),
}

impl Builder {
    /// Reads a `pawl.toml`, or a folder's, in place of any [`settings`](Self::settings). The `pawl` command then shares
    /// the journal.
    pub fn config(self, path: impl AsRef<Path>) -> Self {
        Self { settings: Settings::File(path.as_ref().to_owned()), ..self }
    }

    /// Takes the text of a `pawl.toml`, in place of any [`config`](Self::config): rules, budgets, tiers, the store.
    pub fn settings(self, toml: &str) -> Self {
        Self { settings: Settings::Text(toml.to_owned()), ..self }
    }

    /// The folder that holds `.pawl`, and that paths are relative to. A [`config`](Self::config) has its own.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), ..self }
    }

    /// Keeps the journal in memory, for tests. It is gone with the [`Pawl`], so nothing survives a crash.
    pub fn in_memory(self) -> Self {
        Self { in_memory: true, ..self }
    }

    /// Adds a tool written in Rust.
    pub fn tool(self, tool: Tool) -> Self {
        self.tools([tool])
    }

    /// Adds several.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds the tools of the MCP server that `command` starts. Each is irreversible until the settings give its tier.
    /// For a URL, an environment or a prefix, write `[servers.NAME]` in the settings instead.
    #[cfg(feature = "mcp")]
    pub fn mcp<'a>(mut self, name: &str, command: impl IntoIterator<Item = &'a str>) -> Self {
        self.bound += &format!("\n[servers.{}]\ncommand = {}\n", pawl_core::Json::from(name), list(command));
        self
    }

    /// Adds operations of an OpenAPI document. Each is irreversible until the settings give its tier. For another URL
    /// or for headers, write `[openapi.NAME]` in the settings instead.
    #[cfg(feature = "http")]
    pub fn openapi<'a>(mut self, name: &str, document: &str, operations: impl IntoIterator<Item = &'a str>) -> Self {
        let (name, document) = (pawl_core::Json::from(name), pawl_core::Json::from(document));
        self.bound += &format!("\n[openapi.{name}]\ndocument = {document}\noperations = {}\n", list(operations));
        self
    }

    /// Replaces agents' prompts and models, by agent and role.
    pub fn roles(self, roles: impl Roles + 'static) -> Self {
        Self { roles: Some(Arc::new(roles)), ..self }
    }

    /// Hears of each step of every run, with the run's name. It is called on the run's own task, so it should not block.
    pub fn observer(self, observer: impl Fn(&str, &Notice) + Send + Sync + 'static) -> Self {
        let observer = move |run: &str, notice: &pawl_agent::Notice| observer(run, &Notice(notice.clone()));
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Checks the set-up, starts the servers and opens the journal.
    pub async fn open(self) -> Result<Pawl, Error> {
        let config = self.read()?;
        let mut setup = config.setup().map_err(Error::setup)?.setup;
        setup.sources.push(Arc::new(Functions::new(&self.tools)));
        if self.in_memory {
            setup.store = StoreAt::Memory;
        }
        let sources = setup.sources.clone();
        let opened = open_checked(&config, setup).await;
        if opened.is_err() {
            for source in sources {
                source.close().await;
            }
        }
        Ok(Pawl::new(opened?, config, self.roles, self.observer).await)
    }

    fn read(&self) -> Result<Config, Error> {
        let mut policies = BTreeMap::new();
        for tool in &self.tools {
            for (name, policy) in tool.policies()? {
                if policies.insert(name, policy).is_some() {
                    return Err(Error::setup(format!("Two tools are named `{}`.", tool.name())));
                }
            }
        }
        let (path, text) = match &self.settings {
            Settings::None => (self.folder.join("(settings)"), String::new()),
            Settings::Text(text) => (self.folder.join("(settings)"), text.clone()),
            Settings::File(path) => {
                let path = if path.is_dir() { path.join(FILE_NAME) } else { path.clone() };
                let text = Document::read(&path).map_err(Error::setup)?.text().to_owned();
                (path, text)
            }
        };
        Config::parse(&path, text + &self.bound, policies).map_err(Error::setup)
    }
}

/// A name that nothing here offers is an error, unless the journal knows it for another program's tool.
async fn open_checked(config: &Config, setup: Setup) -> Result<Engine, Error> {
    let mut offers = SourceOffer::gather(&setup.sources).await;
    let Some(fault) = config.check_against(&offers).into_iter().next() else {
        return Engine::open(setup).await.map_err(Error::engine);
    };
    if !setup.expects_journal() {
        return Err(Error::setup(fault));
    }
    let Ok(engine) = Engine::open(setup).await else { return Err(Error::setup(fault)) };
    let remembered = engine.journal.remembered_tools().await.unwrap_or_default();
    let Some(fault) = config.with_programs(&mut offers, &remembered).check_against(&offers).into_iter().next() else {
        return Ok(engine);
    };
    engine.close().await;
    Err(Error::setup(fault))
}

/// A JSON list of strings is a TOML one too.
#[cfg(any(feature = "mcp", feature = "http"))]
fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> pawl_core::Raw {
    pawl_core::Raw::of(&Vec::from_iter(items))
}
