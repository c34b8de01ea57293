//! Who may reach `pawl serve`, and who is told of actions.

use std::collections::HashMap;

use pawl_core::{Globs, State, Template};
use pawl_tools::Program;
#[cfg(feature = "http")]
use pawl_tools::Request;
use serde::Deserialize;

use crate::config::Config;
use crate::document::Node;
use crate::error::Result;
use crate::variables::Resolver;
use crate::{desktop, keys, sources};

const NOTIFIED: &[&str] = &["action", "vars"];

/// One `[principals.NAME]` table, with its token resolved. It has no `Debug`, since it holds a secret.
#[derive(Clone)]
pub struct Principal {
    pub name: String,
    pub token: String,
    pub role: Role,
    /// All that an agent may call; `None` for every tool.
    pub tools: Option<Globs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent,
    Approver,
    Auditor,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Approver => "approver",
            Self::Auditor => "auditor",
        }
    }
}

/// One `[[notify]]` table. Its expressions name `action` and `vars`.
pub struct Notification {
    pub on: Vec<State>,
    pub channel: Channel,
}

/// How a notification is sent.
#[allow(clippy::large_enum_variant, reason = "there are few, and they are made once")]
pub enum Channel {
    #[cfg(feature = "http")]
    Http(Request),
    Command(Program),
}

pub(crate) fn principals(root: Node<'_>, resolver: &mut Resolver<'_>) -> Result<Vec<Principal>> {
    let (mut principals, mut holders) = (Vec::new(), HashMap::new());
    for node in root.entries_of("principals")? {
        let (written, missing) = (node.only(keys::PRINCIPAL)?.need("token")?, resolver.missing.len());
        let principal = Principal {
            name: node.key().to_owned(),
            token: resolver.text(written)?,
            role: node.required("role")?,
            tools: node.optional("tools")?,
        };
        if let Some(tools) = node.get("tools").filter(|_| principal.role != Role::Agent) {
            return Err(tools.error("`tools` needs role = \"agent\": no other role calls tools."));
        }
        // Like a missing variable, a bad token matters only to a command that takes tokens.
        if resolver.missing.len() == missing {
            if principal.token.is_empty() || !principal.token.bytes().all(|byte| byte.is_ascii_graphic()) {
                let why = "A token is ASCII with no spaces, and not empty. Make one with `openssl rand -hex 24`.";
                resolver.missing.push(written.error(why));
            } else if let Some(other) = holders.insert(principal.token.clone(), node.key()) {
                let why = format!("`{}` has the same token as `{other}`. Give each principal its own.", node.key());
                resolver.missing.push(written.error(why));
            }
        }
        principals.push(principal);
    }
    Ok(principals)
}

/// The names of the approvers, which need no token.
pub(crate) fn approvers(root: Node<'_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for node in root.entries_of("principals")? {
        if node.only(keys::PRINCIPAL)?.required::<Role>("role")? == Role::Approver {
            names.push(node.key().to_owned());
        }
    }
    Ok(names)
}

/// The states that anybody is told of. A notification that lacks a variable counts, for another process may have it.
pub(crate) fn notified(config: &Config, resolver: &mut Resolver<'_>) -> Result<Vec<State>> {
    let each = config.root().items_of("notify")?.into_iter().map(|node| {
        let states = channel(node, config, resolver).and(states(node))?;
        Ok(if can_be_sent(node) { states } else { Vec::new() })
    });
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

pub(crate) fn notifications(config: &Config, resolver: &mut Resolver<'_>) -> Result<Vec<Notification>> {
    let each = config.root().items_of("notify")?.into_iter().filter(|node| can_be_sent(*node));
    each.map(|node| Ok(Notification { channel: channel(node, config, resolver)??, on: states(node)? })).collect()
}

pub(crate) fn can_be_sent(notify: Node<'_>) -> bool {
    notify.get("desktop").is_none_or(|desktop| desktop.parse() == Ok(true) && desktop::is_available())
}

fn states(node: Node<'_>) -> Result<Vec<State>> {
    let on: Vec<State> = node.required("on")?;
    if on.is_empty() {
        return Err(node.need("on")?.error("`on` is empty. Name some states, such as [\"proposed\", \"unknown\"]."));
    }
    Ok(on)
}

/// The inner error is a variable that it lacks.
fn channel(node: Node<'_>, config: &Config, resolver: &mut Resolver<'_>) -> Result<Result<Channel>> {
    let wrong = || node.error("A notification needs either `http` or `command`, or else `desktop = true`.");
    let program = |at: Node<'_>, words: Vec<Template>, resolver: &mut Resolver<'_>| {
        sources::build(at, config, resolver, |around| {
            Program::unconfined(&words, NOTIFIED, around).map(Channel::Command)
        })
    };
    match (node.only(keys::NOTIFY)?.get("http"), node.get("command")) {
        (None, None) if node.optional::<bool>("desktop")?.is_some() => {
            program(node, desktop::command().map_err(|error| node.error(error))?, resolver)
        }
        _ if node.get("desktop").is_some() => Err(wrong()),
        #[cfg(feature = "http")]
        (Some(http), None) => {
            let settings = http.parse()?;
            sources::build(http, config, resolver, |around| {
                Request::new(&settings, NOTIFIED, around).map(Channel::Http)
            })
        }
        #[cfg(not(feature = "http"))]
        (Some(http), None) => Err(sources::needs_feature(http, "http")),
        (None, Some(command)) => program(command, command.parse()?, resolver),
        _ => Err(wrong()),
    }
}
