//! The sessions of clients of the earlier generation.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use pawl_engine::{Caller, Journal};
use tokio::time::Instant;

use super::respond::Refusal;
use super::ticket::Ticket;
use crate::gateway::{ClientTransport, Gateway, Session, token};
use crate::limits::{SESSION_CHECK_INTERVAL, SESSION_IDLE_MAX, SESSION_IDLE_MIN, SESSIONS_MAX};
use crate::wire::error::{BUSY, Error};
use crate::wire::headers::{SESSION, VERSION};
use crate::wire::protocol::{SESSION_VERSIONS, unsupported_version};

pub(super) struct Sessions {
    gateway: Gateway,
    journal: Arc<Journal>,
    kept: Mutex<HashMap<String, StoredSession>>,
}

struct StoredSession {
    session: Arc<Session>,
    used_at: Instant,
    /// If other replicas may have it too: its ticket, and when it was last known not to have ended.
    shared: Option<(Ticket, Instant)>,
}

impl Drop for StoredSession {
    fn drop(&mut self) {
        self.session.close();
    }
}

fn ended() -> Refusal {
    Refusal::invalid(StatusCode::NOT_FOUND, "this session has ended; send initialize again")
}

fn internal(error: Error) -> Refusal {
    Refusal(StatusCode::INTERNAL_SERVER_ERROR, error)
}

impl Sessions {
    pub(super) fn new(gateway: Gateway) -> Self {
        Self { journal: gateway.engine().journal, gateway, kept: Mutex::default() }
    }

    /// Keeps a new session, and returns its id.
    pub(super) fn keep(&self, session: Arc<Session>, capabilities: String) -> Result<String, Refusal> {
        let (name, caller) = (token().map_err(internal)?, session.caller());
        let ticket = Ticket::new(name.clone(), caller.name, caller.connection, capabilities);
        let (id, ticket) = match self.journal.is_shared().then(|| ticket.id(&self.journal)).flatten() {
            Some(id) => (id, Some(ticket)),
            None => (name, None),
        };
        self.insert(&id, session, ticket).map(|_| id)
    }

    /// Gives the session that has the id from now on: two requests may take the same one up at once.
    fn insert(&self, id: &str, session: Arc<Session>, ticket: Option<Ticket>) -> Result<Arc<Session>, Refusal> {
        let mut sessions = self.kept.lock();
        if let Some(kept) = sessions.get(id) {
            return Ok(kept.session.clone());
        }
        sessions.retain(|_, kept| kept.used_at.elapsed() < SESSION_IDLE_MAX || !kept.session.is_idle());
        if sessions.len() >= SESSIONS_MAX {
            // Many clients just go away. One that was only quiet is told 404, and opens a new session.
            let idle = sessions
                .iter()
                .filter(|(_, kept)| kept.used_at.elapsed() >= SESSION_IDLE_MIN && kept.session.is_idle());
            let Some(oldest) = idle.min_by_key(|(_, kept)| kept.used_at).map(|(id, _)| id.clone()) else {
                let why = format!("{SESSIONS_MAX} sessions are open; end one with DELETE, or try again in a minute");
                return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, Error::new(BUSY, why)));
            };
            sessions.remove(&oldest);
        }
        let (used_at, shared) = (Instant::now(), ticket.map(|ticket| (ticket, Instant::now())));
        sessions.insert(id.to_owned(), StoredSession { session: session.clone(), used_at, shared });
        Ok(session)
    }

    /// The session that the headers name. Its id alone is not enough: it must be the caller's own.
    pub(super) async fn find(&self, headers: &HeaderMap, caller: &Caller) -> Result<Arc<Session>, Refusal> {
        let version = headers.get(VERSION).map(|version| String::from_utf8_lossy(version.as_bytes()));
        if let Some(version) = version.filter(|version| !SESSION_VERSIONS.contains(&&**version)) {
            return Err(Refusal(StatusCode::BAD_REQUEST, unsupported_version(&version)));
        }
        let missing =
            || Refusal::invalid(StatusCode::BAD_REQUEST, "the header Mcp-Session-Id is missing; send initialize first");
        let id = id(headers).ok_or_else(missing)?;
        let Some((session, unchecked)) = self.visit(id, caller)? else { return self.take_up(id, caller).await };
        if let Some(ticket) = unchecked
            && ticket.has_ended(&self.journal).await
        {
            self.kept.lock().remove(id);
            return Err(ended());
        }
        Ok(session)
    }

    fn visit(&self, id: &str, caller: &Caller) -> Result<Option<Visited>, Refusal> {
        let mut sessions = self.kept.lock();
        let Some(kept) = sessions.get_mut(id) else { return Ok(None) };
        if !kept.session.admit(caller) {
            return Err(ended());
        }
        kept.used_at = Instant::now();
        let due = kept.shared.as_mut().filter(|(_, checked_at)| checked_at.elapsed() >= SESSION_CHECK_INTERVAL);
        let unchecked = due.map(|(ticket, checked_at)| {
            *checked_at = Instant::now();
            ticket.clone()
        });
        Ok(Some((kept.session.clone(), unchecked)))
    }

    /// Goes on with a session that another replica opened, as the same run.
    async fn take_up(&self, id: &str, caller: &Caller) -> Result<Arc<Session>, Refusal> {
        let ticket = Ticket::read(&self.journal, id).filter(|ticket| ticket.principal == caller.name);
        let ticket = ticket.ok_or_else(ended)?;
        if ticket.has_ended(&self.journal).await {
            return Err(ended());
        }
        let mut caller = caller.clone();
        caller.connection.clone_from(&ticket.connection);
        let session = Session::new(self.gateway.clone(), caller, ClientTransport::Http);
        session.take_up(&ticket.capabilities).map_err(internal)?;
        self.insert(id, session, Some(ticket))
    }

    pub(super) async fn end(&self, headers: &HeaderMap, caller: &Caller) -> Result<(), Refusal> {
        self.find(headers, caller).await?;
        let removed = self.kept.lock().remove(id(headers).unwrap_or_default());
        if let Some((ticket, _)) = removed.and_then(|mut kept| kept.shared.take()) {
            ticket.end(&self.journal).await;
        }
        Ok(())
    }
}

/// A session that this process has, with its ticket if it is time to ask whether it was ended elsewhere.
type Visited = (Arc<Session>, Option<Ticket>);

fn id(headers: &HeaderMap) -> Option<&str> {
    headers.get(SESSION).map(|id| id.to_str().unwrap_or_default())
}
