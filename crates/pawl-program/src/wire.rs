//! Messages, each of which is one line of JSON.

use std::path::PathBuf;

use pawl_core::{Limits, Raw, Reason, Refusal, cut};
use pawl_engine::{Error, StoreError};
use pawl_mcp::Fault;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::limits::ENVELOPE_BYTES_MAX;

pub(crate) const PROTOCOL: u32 = 1;

/// The limits on a line whose arguments or result may have `message_bytes_max`. The gate limits the depth of arguments.
pub(crate) fn line_limits(message_bytes_max: usize) -> Limits {
    let message_bytes_max = message_bytes_max.saturating_add(ENVELOPE_BYTES_MAX);
    Limits { message_bytes_max, depth_max: usize::MAX, ..Limits::default() }
}

/// What a program sends.
#[derive(Deserialize)]
pub(crate) struct Message {
    pub(crate) id: Option<u64>,
    pub(crate) method: String,
    pub(crate) params: Option<Raw>,
}

impl Message {
    /// The error comes with the id to answer, if one could be read.
    pub(crate) fn read(line: Result<&str, &Fault>) -> Result<Self, (Option<u64>, Problem)> {
        let unreadable = |why: &str| Problem::invalid(format!("The message cannot be read: {}.", cut(why)));
        let text = line.map_err(|fault| (fault.id.as_ref().and_then(|id| id.parse().ok()), unreadable(&fault.why)))?;
        serde_json::from_str(text).map_err(|error| {
            let id = pawl_core::object::Object::lenient(text).get("id").and_then(|id| id.parse().ok());
            (id, unreadable(&error.to_string()))
        })
    }

    pub(crate) fn params<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_json::from_str(self.params.as_ref().map_or("{}", Raw::get)).map_err(|error| {
            let (method, why) = (cut(&self.method), cut(&error.to_string()));
            Problem::invalid(format!("The parameters of `{method}` cannot be read: {why}."))
        })
    }
}

/// The parameters of `open`. It has no `Debug`, since it holds a token.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Open {
    protocol: u32,
    pub(crate) config: Option<PathBuf>,
    pub(crate) settings: Option<String>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) in_memory: Option<bool>,
    pub(crate) url: Option<String>,
    pub(crate) token: Option<String>,
}

impl Open {
    pub(crate) fn of(message: &Message) -> Result<Self, Problem> {
        if message.method != "open" {
            return Err(Problem::invalid("The first request must be `open`."));
        }
        let open: Self = message.params()?;
        if open.protocol != PROTOCOL {
            let (version, theirs) = (env!("CARGO_PKG_VERSION"), open.protocol);
            let why =
                format!("Pawl {version} speaks protocol {PROTOCOL}, not {theirs}. Use one release on both sides.");
            return Err(Problem::misconfigured(why));
        }
        Ok(open)
    }

    /// Whether it says anything of where the journal or the settings are.
    pub(crate) fn is_local(&self) -> bool {
        self.config.is_some() || self.settings.is_some() || self.folder.is_some() || self.in_memory == Some(true)
    }
}

/// Why a request was not done.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Problem {
    reason: String,
    why: String,
}

impl Problem {
    pub(crate) fn new(reason: &str, why: impl ToString) -> Self {
        Self { reason: reason.to_owned(), why: why.to_string() }
    }

    pub(crate) fn invalid(why: impl ToString) -> Self {
        Self::new("invalid_request", why)
    }

    pub(crate) fn misconfigured(why: impl ToString) -> Self {
        Self::new(Reason::Misconfigured.code(), why)
    }

    pub(crate) fn forbidden(why: impl ToString) -> Self {
        Self::new("forbidden", why)
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { reason, why }: Refusal) -> Self {
        Self::new(reason.code(), why)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::new(Reason::JournalUnavailable.code(), format!("The journal cannot be used: {error}."))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error.into(),
            Error::Refused(refusal) => refusal.into(),
        }
    }
}

/// The line that answers a request.
pub(crate) fn answer(id: Option<u64>, answer: Result<&str, &Problem>) -> String {
    match answer {
        Ok(result) => format!("{{\"id\":{},\"result\":{result}}}\n", Raw::of(&id)),
        Err(problem) => format!("{{\"id\":{},\"error\":{}}}\n", Raw::of(&id), Raw::of(problem)),
    }
}
