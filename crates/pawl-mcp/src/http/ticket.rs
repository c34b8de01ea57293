//! The id of a session on a journal that replicas share. It holds, encrypted, all that another replica needs to take the
//! session up, so that opening one writes nothing.

use std::time::UNIX_EPOCH;

use pawl_core::{Key, Time};
use pawl_engine::Journal;
use serde::{Deserialize, Serialize};

use crate::limits::{SESSION_CHECK_WAIT, SESSION_ID_BYTES_MAX, SESSION_TICKET_LIFE};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    name: String,
    /// No replica takes it up after this.
    until: Time,
    pub(super) principal: String,
    pub(super) connection: String,
    pub(super) capabilities: String,
}

fn key_of(journal: &Journal) -> Key {
    Key::new(&journal.key().current().digest("gateway's sessions", &[]).0)
}

fn now() -> Time {
    Time(0) + UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Ticket {
    pub(super) fn new(name: String, principal: String, connection: String, capabilities: String) -> Self {
        Self { name, until: now() + SESSION_TICKET_LIFE, principal, connection, capabilities }
    }

    /// `None` if it would be too long for a header.
    pub(super) fn id(&self, journal: &Journal) -> Option<String> {
        key_of(journal).seal(&[], &serde_json::to_string(self).ok()?).filter(|id| id.len() <= SESSION_ID_BYTES_MAX)
    }

    pub(super) fn read(journal: &Journal, id: &str) -> Option<Self> {
        let ticket: Self = serde_json::from_str(&key_of(journal).unseal(id)?).ok()?;
        // Hexadecimal digits have two spellings, and a session must have one id.
        (now() < ticket.until && !id.bytes().any(|digit| digit.is_ascii_uppercase())).then_some(ticket)
    }

    /// Reads pass while the journal is down, so a session goes on then. Its caller has shown a token in any case.
    pub(super) async fn has_ended(&self, journal: &Journal) -> bool {
        let ended = journal.has_session_ended(&self.name, self.until);
        tokio::time::timeout(SESSION_CHECK_WAIT, ended).await == Ok(Ok(true))
    }

    pub(super) async fn end(&self, journal: &Journal) {
        _ = journal.end_session(&self.name, self.until).await;
    }
}
