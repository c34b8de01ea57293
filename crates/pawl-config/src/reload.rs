//! A file that is read again, in a process that has been running on an earlier reading of it.

use std::path::PathBuf;
use std::sync::Arc;

use pawl_core::Json;
use pawl_engine::{Source, StoreAt};
use pawl_mcp::Upstream;

use crate::config::{Assembled, Config, FILE_NAME};
use crate::document::Node;
use crate::error::Result;
use crate::names::children;

/// All that decides how a server is run. Its recipient has the values of its variables.
fn made_from(config: &Config, server: Node<'_>, upstream: &Upstream) -> Result<String> {
    let settings = upstream.settings();
    // A server that has a terminal carries the judge of its commands.
    let programs =
        config.root().get("coding").and_then(|coding| coding.get("programs")).filter(|_| settings.shell.is_some());
    let judge = [Json::Bool(settings.shell.is_some()), programs.map_or(Ok(Json::Null), Node::json)?];
    let own = [server.key().into(), server.json()?, settings.recipient.as_str().into()];
    Ok(Json::Array(own.into_iter().chain(judge).collect()).canonical())
}

impl Config {
    /// The text that it was read from, with LF for every line end.
    pub fn text(&self) -> &str {
        self.document.text()
    }

    /// Whether it is for the journal of a project's hooks.
    pub fn is_for_hooks(&self) -> bool {
        self.hooks.is_some()
    }

    /// The files that it was made from, or would have been if they existed.
    pub fn files(&self) -> Vec<PathBuf> {
        let above = self.folder().ancestors().skip(1).filter(|_| self.is_for_hooks());
        self.own_files().into_iter().chain(above.map(|folder| folder.join(FILE_NAME))).collect()
    }

    /// Makes it the successor of `old`, whose limits it takes. A variable that `old` had must not have gone missing:
    /// its env file may be only half written.
    pub fn after(mut self, old: &Self) -> Result<Self> {
        Arc::make_mut(&mut self.policy).limits = old.policy.limits;
        let was_set = |message: &str| {
            let name = message.strip_prefix("${").and_then(|rest| rest.split_once("} is not set"));
            name.is_some_and(|(name, _)| old.variable(name).is_some())
        };
        self.unresolved()?.into_iter().find(|missing| was_set(missing.message())).map_or(Ok(self), Err)
    }

    /// The same, but it lets in nobody whom `doubted` does not.
    #[must_use]
    pub fn narrowed_by(&self, doubted: Self) -> Self {
        let mut narrowed = self.clone();
        narrowed.doubted = Some(doubted.into());
        narrowed
    }

    /// The settings in which it differs from `first`, and which a running process cannot change.
    pub fn fixed_changes(&self, first: &Self) -> Vec<&'static str> {
        let journal = |config: &Self| match config.journal(&mut config.resolver()) {
            _ if config.is_for_hooks() => (None, None),
            Ok((StoreAt::Sqlite(path), key)) => (Some(path.into_os_string()), key),
            Ok((StoreAt::Postgres(url), key)) => (Some(url.into()), key),
            _ => (None, None),
        };
        let (now, then) = (journal(self), journal(first));
        let changes = [
            ("`store`", now.0 != then.0),
            ("`journal_key`", now.1 != then.1),
            ("[limits]", self.policy.limits != first.policy.limits),
        ];
        changes.into_iter().filter_map(|(name, has_changed)| has_changed.then_some(name)).collect()
    }

    /// [`Self::setup`], with each of the `upstreams` of `old` in place of a server that would be the same.
    pub fn setup_keeping(&self, old: &Self, upstreams: &[Upstream]) -> Result<Assembled> {
        let servers = children(old.root(), "servers").into_iter().zip(upstreams);
        let running = servers.map(|(server, upstream)| Ok((made_from(old, server, upstream)?, upstream.clone())));
        let mut config = self.clone();
        config.running = running.collect::<Result<_>>()?;
        config.setup()
    }

    pub(crate) fn keep_running(&self, server: Node<'_>, new: Upstream) -> Result<Upstream> {
        if self.running.is_empty() {
            return Ok(new);
        }
        let wanted = made_from(self, server, &new)?;
        Ok(self.running.iter().find(|(made_from, _)| *made_from == wanted).map_or(new, |(_, old)| old.clone()))
    }
}
