//! The sessions of clients of the earlier generation.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use pawl_engine::Caller;
use tokio::time::Instant;

use super::respond::Refusal;
use crate::gateway::{Session, token};
use crate::limits::{SESSION_IDLE_MAX, SESSION_IDLE_MIN, SESSIONS_MAX};
use crate::wire::error::{BUSY, Error};
use crate::wire::headers::{SESSION, VERSION};
use crate::wire::protocol::{SESSION_VERSIONS, unsupported_version};

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, StoredSession>>);

struct StoredSession {
    session: Arc<Session>,
    used_at: Instant,
}

impl Drop for StoredSession {
    fn drop(&mut self) {
        self.session.close();
    }
}

impl Sessions {
    /// Keeps a new session, and returns its id.
    pub(super) fn keep(&self, session: Arc<Session>) -> Result<String, Refusal> {
        let id = token().map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let mut sessions = self.0.lock();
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
        sessions.insert(id.clone(), StoredSession { session, used_at: Instant::now() });
        Ok(id)
    }

    /// The session that the headers name. Its id alone is not enough: it must be the caller's own.
    pub(super) fn find(&self, headers: &HeaderMap, caller: &Caller) -> Result<Arc<Session>, Refusal> {
        let version = headers.get(VERSION).map(|version| String::from_utf8_lossy(version.as_bytes()));
        if let Some(version) = version.filter(|version| !SESSION_VERSIONS.contains(&&**version)) {
            return Err(Refusal(StatusCode::BAD_REQUEST, unsupported_version(&version)));
        }
        let missing =
            || Refusal::invalid(StatusCode::BAD_REQUEST, "the header Mcp-Session-Id is missing; send initialize first");
        let mut sessions = self.0.lock();
        let kept = sessions.get_mut(id(headers).ok_or_else(missing)?).filter(|kept| kept.session.admit(caller));
        let kept = kept
            .ok_or_else(|| Refusal::invalid(StatusCode::NOT_FOUND, "this session has ended; send initialize again"))?;
        kept.used_at = Instant::now();
        Ok(kept.session.clone())
    }

    pub(super) fn end(&self, headers: &HeaderMap, caller: &Caller) -> Result<(), Refusal> {
        self.find(headers, caller)?;
        self.0.lock().remove(id(headers).unwrap_or_default());
        Ok(())
    }
}

fn id(headers: &HeaderMap) -> Option<&str> {
    headers.get(SESSION).map(|id| id.to_str().unwrap_or_default())
}
