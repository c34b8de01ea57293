//! Everything in `pawl.toml` that offers tools.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use pawl_core::{Definition, ToolPolicy};
use pawl_engine::{Grant, Outcome, OwnFiles, Read, Source, SourceSettings};
use pawl_mcp::Upstream;
use pawl_tools::{Declared, Environment, Files, SettingError};

use crate::config::Config;
use crate::document::{Node, sentence};
use crate::error::{ConfigError, Result};
use crate::names::children;
use crate::secrecy::Place;
use crate::variables::Resolver;
use crate::{keys, path, servers};

pub(crate) struct Sources {
    /// The servers come first, in the order written.
    pub all: Vec<Arc<dyn Source>>,
    pub upstreams: Vec<Upstream>,
}

/// The settings that the built-in tools come with.
pub(crate) fn built_in_policies(root: Node<'_>) -> Vec<(String, ToolPolicy)> {
    let policies = root.get("files").into_iter().flat_map(|_| Files::policies());
    #[cfg(feature = "context")]
    let policies = policies.chain(root.get("context").into_iter().flat_map(|_| pawl_tools::ContextPack::policies()));
    policies.collect()
}

/// The tools that the file declares or turns on, whether or not they can be used now.
pub(crate) fn own_names(root: Node<'_>) -> HashSet<String> {
    let declared =
        children(root, "tools").into_iter().filter(|tool| tool.get("http").or(tool.get("command")).is_some());
    let built_in = built_in_policies(root).into_iter().map(|(name, _)| name);
    declared.map(|tool| tool.key().to_owned()).chain(built_in).collect()
}

pub(crate) fn read(config: &Config, resolver: &mut Resolver<'_>) -> Result<Sources> {
    let root = config.root();
    let upstreams = root.entries_of("servers")?.into_iter().map(|server| {
        servers::read(server, config, resolver).and_then(|upstream| config.keep_running(server, upstream))
    });
    let upstreams = upstreams.collect::<Result<Vec<_>>>()?;
    let mut all: Vec<Arc<dyn Source>> = upstreams.iter().map(|upstream| Arc::new(upstream.clone()) as _).collect();
    if let Some(files) = root.get("files") {
        let folder = path::read(files.only(keys::FOLDER)?.need("root")?, config.folder())?;
        let own_files = OwnFiles::new(config.folder(), config.guarded_files());
        all.push(Arc::new(Files::new(folder, own_files, config.policy.limits)));
    }
    if let Some(context) = root.get("context") {
        all.push(context_pack(context.only(keys::FOLDER)?, config)?);
    }
    for document in root.entries_of("openapi")? {
        all.push(openapi(document, config, resolver)?);
    }
    for tool in root.entries_of("tools")? {
        all.extend(declared(tool, config, resolver)?);
    }
    Ok(Sources { all, upstreams })
}

fn declared(tool: Node<'_>, config: &Config, resolver: &mut Resolver<'_>) -> Result<Option<Arc<dyn Source>>> {
    let (name, schema) = (tool.key(), tool.get("schema").map(Node::json).transpose()?);
    let description: Option<String> = tool.optional("description")?;
    let made = match (tool.get("http"), tool.get("command")) {
        (None, None) => {
            let Some(stray) = tool.get("schema").or(tool.get("description")) else { return Ok(None) };
            let why = format!(
                "`{}` is for a tool with `http` or `command`. Other tools get it from their source.",
                stray.key()
            );
            return Err(stray.error(why));
        }
        (Some(_), Some(command)) => return Err(command.error("A tool has `http` or `command`, not both.")),
        (None, Some(command)) => {
            let settings = command.parse()?;
            build(command, config, resolver, |around| {
                Declared::command(name, description.as_deref(), schema, &settings, around)
            })?
        }
        #[cfg(feature = "http")]
        (Some(http), None) => {
            let settings = http.parse()?;
            build(http, config, resolver, |around| {
                Declared::http(name, description.as_deref(), schema, &settings, around)
            })?
        }
        #[cfg(not(feature = "http"))]
        (Some(http), None) => return Err(needs_feature(http, "http")),
    };
    Ok(Some(or_unavailable(made, format!("[tools.{name}]"), name, false)))
}

#[cfg(feature = "context")]
fn context_pack(node: Node<'_>, config: &Config) -> Result<Arc<dyn Source>> {
    let root = path::read(node.need("root")?, config.folder())?;
    Ok(Arc::new(pawl_tools::ContextPack::new(root, config.guarded_files())))
}

#[cfg(not(feature = "context"))]
fn context_pack(node: Node<'_>, _: &Config) -> Result<Arc<dyn Source>> {
    Err(needs_feature(node, "context"))
}

#[cfg(feature = "http")]
fn openapi(node: Node<'_>, config: &Config, resolver: &mut Resolver<'_>) -> Result<Arc<dyn Source>> {
    let (name, settings) = (node.key(), node.parse()?);
    crate::policy::positive(node, "timeout")?;
    let prefix = servers::prefix(node)?;
    let made = build(node, config, resolver, |around| pawl_tools::OpenApi::new(name, &settings, around))?;
    Ok(or_unavailable(made, format!("[openapi.{name}]"), &prefix, true))
}

#[cfg(not(feature = "http"))]
fn openapi(node: Node<'_>, _: &Config, _: &mut Resolver<'_>) -> Result<Arc<dyn Source>> {
    Err(needs_feature(node, "http"))
}

pub(crate) fn needs_feature(node: Node<'_>, feature: &str) -> ConfigError {
    node.error(format!("This needs the feature `{feature}`, which this build of Pawl lacks."))
}

/// Makes something of `pawl-tools` from the settings in `table`. The inner error is a variable that it lacks.
pub(crate) fn build<T>(
    table: Node<'_>,
    config: &Config,
    outer: &mut Resolver<'_>,
    make: impl FnOnce(&Environment<'_>) -> Result<T, SettingError>,
) -> Result<Result<T>> {
    let resolver = RefCell::new(config.resolver());
    let expand = |text: &str| {
        let mut resolver = resolver.borrow_mut();
        let filled = resolver
            .fill(table, text, place_of(text, table, config))
            .and_then(|filled| resolver.complete().map(|()| filled));
        filled.map_err(|error| error.message().to_owned())
    };
    let (limits, own_files) = (config.policy.limits, &config.guarded_files());
    let (folder, vars, secrets, programs) =
        (config.folder(), config.vars(), &config.secret_files(own_files), config.programs());
    let made = make(&Environment { folder, vars, limits, own_files, secrets, programs, expand: &expand });
    let resolver = resolver.into_inner();
    outer.values.extend(resolver.values);
    let SettingError { key, why } = match made {
        Ok(made) => return Ok(Ok(made)),
        Err(error) => error,
    };
    let at = key.splitn(2, '.').fold(table, |at, key| at.get(key).unwrap_or(at));
    if resolver.missing.is_empty() {
        return Err(at.error(format!("`{}`: {}", at.key(), sentence(&why))));
    }
    outer.missing.extend(resolver.missing.iter().map(|missing| at.error(missing.message())));
    Ok(Err(at.error(why)))
}

/// Where `text`, which is a part of a template, stands among the settings in `table`.
fn place_of<'a>(text: &str, table: Node<'a>, config: &Config) -> Place<'a> {
    let holds = |node: &Node<'_>| node.as_str().is_some_and(|written| written.contains(text));
    let within = |key| children(table, key).into_iter().find(holds).map(Node::key);
    // Whoever has the address of a webhook can post to it.
    let is_webhook = children(config.root(), "notify").into_iter().any(|notify| {
        let url = notify.get("http").and_then(|http| http.get("url"));
        url.into_iter().chain(children(notify, "command")).any(|node| holds(&node))
    });
    match within("headers") {
        _ if is_webhook => Place::Secret,
        Some(header) => Place::Header(header),
        None => Place::Setting(["env", "query", "form"].into_iter().find_map(within).unwrap_or_default()),
    }
}

/// `prefix` begins every name that it would have offered.
fn or_unavailable(
    made: Result<impl Source + 'static>,
    label: String,
    prefix: &str,
    is_pinned: bool,
) -> Arc<dyn Source> {
    match made {
        Ok(source) => Arc::new(source),
        Err(missing) => {
            let why = format!("{label} is unavailable: {}", missing.message());
            Arc::new(Unavailable {
                settings: SourceSettings { prefix: prefix.to_owned(), ..SourceSettings::new(label) },
                is_pinned,
                why,
            })
        }
    }
}

/// Stands for a source that lacks a variable, so that a call to it says so.
struct Unavailable {
    settings: SourceSettings,
    is_pinned: bool,
    why: String,
}

#[async_trait]
impl Source for Unavailable {
    fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        Err(self.why.clone())
    }

    fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    async fn read(&self, _: Read) -> Outcome {
        Outcome::Unsent(self.why.clone())
    }

    async fn change(&self, _: Grant) -> Outcome {
        Outcome::Unsent(self.why.clone())
    }
}
