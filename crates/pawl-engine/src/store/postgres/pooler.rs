//! Refuses a pooler that lends out sessions one transaction at a time. Locks, settings and prepared statements belong
//! to a session, so behind one of those two writers could each hold the same lock.

use std::sync::Arc;

use super::address::Address;
use super::connection::{Connection, Role};
use super::failure::Failure;
use crate::store::StoreError;

/// Two servers of a list of hosts may have a process of the same number, so the server's start is a part of it.
const SESSION: &str = "SELECT pg_backend_pid(); SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::int8";

/// A connection that keeps its session. Nothing is set before that is known, since a pooler would pass the settings on
/// to other programs.
pub(super) fn open_unpooled(address: &Arc<Address>) -> Result<Connection, Failure> {
    let (mut own, mut other) = (Connection::bare(address)?, Connection::bare(address)?);
    if keeps_session(&mut own, &mut other)? {
        return own.set_up(Role::Reader);
    }
    Err(Failure::Final(StoreError::Unavailable(format!(
        "{} is behind a pooler that shares sessions, as PgBouncer does in transaction mode. Pawl's locks would not hold \
         there. Connect directly, or set `pool_mode = session` for Pawl's database or user",
        address.name()
    ))))
}

/// A pooler gives the second connection the session that the first has just used, or else takes its sessions in turn.
fn keeps_session(own: &mut Connection, other: &mut Connection) -> Result<bool, Failure> {
    let (first, second) = (own.script(SESSION)?, other.script(SESSION)?);
    if first == second || other.script(&format!("BEGIN; {SESSION}"))? != second {
        return Ok(false);
    }
    let again = own.script(SESSION)?;
    other.script("ROLLBACK").map(|_| again == first)
}
