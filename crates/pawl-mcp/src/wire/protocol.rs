//! The names that MCP's revisions fix.

use super::error::{Error, UNSUPPORTED_VERSION, excerpt};
use super::object::{Object, array, quote, unquote};

/// The revision with no handshake, in which every request says who sends it.
pub(crate) const STATELESS_VERSION: &str = "2026-07-28";
/// The revisions that open with `initialize`, newest first.
pub(crate) const SESSION_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub(crate) const KEY_KEY: &str = "pawl/key";
pub(crate) const RUN_KEY: &str = "pawl/run";
pub(crate) const LABELS_KEY: &str = "pawl/labels";
pub(crate) const IDEMPOTENCY_KEY: &str = "pawl/idempotency-key";

/// How Pawl names itself, to clients and to servers.
pub(crate) const PAWL_INFO: &str = concat!(r#"{"name":"pawl","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    /// 2025-11-25 and earlier.
    Session,
    /// 2026-07-28.
    Stateless,
}

/// A log level. The more severe is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Level(usize);

impl Level {
    const NAMES: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
    pub(crate) const INFO: Self = Self(1);

    /// Reads a JSON string.
    pub(crate) fn parse(json: &str) -> Result<Self, Error> {
        let level = unquote(json).and_then(|name| Self::NAMES.iter().position(|known| *known == name));
        level
            .map(Self)
            .ok_or_else(|| Error::invalid_params(format!("a log level is one of {}", Self::NAMES.join(", "))))
    }

    pub(crate) fn json(self) -> String {
        format!("\"{}\"", Self::NAMES[self.0])
    }
}

/// One of the lists that a server offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    /// Those that have a notification of their own. Templates share that of resources.
    pub(crate) const ANNOUNCED: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    pub(crate) fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources | Self::Templates => "resources",
        }
    }

    /// The member of a page that holds the items.
    pub(crate) fn member(self) -> &'static str {
        if self == Self::Templates { "resourceTemplates" } else { self.capability() }
    }

    /// The member that names an item.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    /// The notification that it has changed.
    pub(crate) fn changed(self) -> String {
        format!("notifications/{}/list_changed", self.capability())
    }

    /// The member of a `subscriptions/listen` filter that asks for that notification.
    pub(crate) fn filter(self) -> String {
        format!("{}ListChanged", self.capability())
    }
}

/// Takes tasks out of either side's capabilities. A task's handle would be recorded as the outcome of a change that
/// has not happened yet.
pub(crate) fn without_tasks(capabilities: &str) -> Object<'_> {
    let mut capabilities = Object::of(capabilities);
    capabilities.take("tasks");
    let mut extensions = capabilities.object("extensions").into_owned();
    if extensions.take(TASKS_EXTENSION).is_some() {
        capabilities.set("extensions", extensions.text());
    }
    capabilities
}

/// The capability that a client needs to be sent this request.
pub(crate) fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        "sampling/createMessage" => Some("sampling"),
        "elicitation/create" => Some("elicitation"),
        "roots/list" => Some("roots"),
        _ => None,
    }
}

/// Whether this request may be answered with `input_required`.
pub(crate) fn takes_input(method: &str) -> bool {
    matches!(method, "tools/call" | "prompts/get" | "resources/read")
}

pub(crate) fn requires_input(result: &Object) -> bool {
    result.string("resultType").as_deref() == Some("input_required")
}

/// Every revision that Pawl speaks, as a JSON array.
pub(crate) fn versions() -> String {
    array([STATELESS_VERSION].into_iter().chain(SESSION_VERSIONS).map(quote))
}

pub(crate) fn unsupported_version(requested: &str) -> Error {
    let why = format!(
        "protocol version {} is not supported here; send {STATELESS_VERSION}, or open a session with initialize",
        excerpt(requested)
    );
    let data = Object::new().with("supported", versions()).with("requested", quote(requested));
    Error::new(UNSUPPORTED_VERSION, why).with("data", &data.text())
}
