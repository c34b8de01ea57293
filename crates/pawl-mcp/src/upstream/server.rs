//! What is known of a server apart from any one connection to it: its set-up, and who hears from it.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pawl_core::Limits;
use pawl_engine::SourceSettings;

use super::Transport;
use crate::client::{Client, Listener};
use crate::limits::START_WAIT_MIN;
use crate::wire::error::excerpt;
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, List};

pub(super) struct Server {
    pub settings: SourceSettings,
    pub transport: Transport,
    pub limits: Limits,
    /// Keeps configured secrets out of what Pawl says about the server, and out of what the server prints.
    pub masker: pawl_core::Masker,
    pub audience: Mutex<Audience>,
    pub vault: pawl_engine::Vault,
    pub known: super::known::LastKnown,
    #[cfg(feature = "http")]
    pub credentials: Option<Arc<super::oauth::Credentials>>,
}

#[derive(Default)]
pub(super) struct Audience {
    /// The gateway's only client, on stdio. Whatever the server says is meant for it.
    pub sole: Option<SoleClient>,
    /// Those who want to hear of list changes.
    pub listeners: Vec<Weak<Listener>>,
    /// Those who want to hear of updates, by resource.
    pub subscribers: HashMap<String, Vec<Arc<Listener>>>,
}

/// The only client, and how it introduced itself. `capabilities` and `info` are JSON text.
#[derive(Clone)]
pub(crate) struct SoleClient {
    pub client: Weak<Client>,
    pub generation: Generation,
    /// The revision with which to open a session for it.
    pub version: &'static str,
    pub capabilities: Arc<str>,
    pub info: Option<String>,
}

impl Server {
    /// A sentence about this server, such as `server "shop" exited`.
    pub(super) fn describe(&self, does: impl AsRef<str>) -> String {
        self.masker.text(&format!("{} {}", self.settings.label, does.as_ref()))
    }

    /// Quotes something that the server wrote. It is masked first, since an excerpt may end inside a secret.
    pub(super) fn excerpt(&self, text: &str) -> String {
        excerpt(&self.masker.text(text))
    }

    pub(super) fn start_wait(&self) -> Duration {
        self.settings.start_timeout.unwrap_or(self.settings.timeout).max(START_WAIT_MIN)
    }

    pub(super) fn sole(&self) -> Option<SoleClient> {
        self.audience.lock().sole.clone()
    }

    pub(super) fn sole_client(&self) -> Option<Arc<Client>> {
        self.audience.lock().sole.as_ref()?.client.upgrade()
    }

    /// Tells those who want to know that a list has changed.
    pub(super) fn announce(&self, list: List, params: &Object) {
        let listeners: Vec<_> = self.audience.lock().listeners.iter().filter_map(Weak::upgrade).collect();
        for listener in listeners.iter().filter(|listener| listener.lists.contains(&list)) {
            listener.notify(&list.changed(), params);
        }
    }
}

/// Tells the person who runs Pawl. Standard error is where MCP clients collect a server's log.
pub(crate) fn warn(sentence: &str) {
    let _ = std::io::stderr().write_all(format!("pawl: {sentence}\n").as_bytes());
}
