//! Who is told of actions, and how.

use pawl_core::{State, Template};
use pawl_tools::Program;
#[cfg(feature = "http")]
use pawl_tools::Request;

use crate::config::Config;
use crate::document::Node;
use crate::error::Result;
use crate::names::children;
use crate::slack::{self, SlackApi};
use crate::variables::Resolver;
use crate::{desktop, keys, sources};

const NOTIFIED: &[&str] = &["action", "vars"];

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
    /// Messages with buttons, which are kept up to date.
    Slack {
        api: SlackApi,
        channel: String,
    },
    /// The address of an incoming webhook, whose messages have neither.
    SlackWebhook(String),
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

/// Whether any receiver changes its messages when their actions move on.
pub(crate) fn takes_updates(root: Node<'_>) -> bool {
    children(root, "notify").into_iter().any(|notify| notify.get("slack").is_some_and(|it| it.get("channel").is_some()))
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
    let wrong = || node.error("A notification needs either `http` or `command`, or else `slack` or `desktop = true`.");
    let program = |at: Node<'_>, words: Vec<Template>, resolver: &mut Resolver<'_>| {
        sources::build(at, config, resolver, |around| {
            Program::unconfined(&words, NOTIFIED, around).map(Channel::Command)
        })
    };
    if let Some(table) = node.only(keys::NOTIFY)?.get("slack") {
        let is_alone = ["http", "command", "desktop"].iter().all(|key| node.get(key).is_none());
        return if is_alone { slack::channel(table, config, resolver) } else { Err(wrong()) };
    }
    match (node.get("http"), node.get("command")) {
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
