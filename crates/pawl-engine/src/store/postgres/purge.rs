//! Writes the tables anew, since a plain vacuum leaves a dropped row's bytes in its page.

use std::time::Instant;

use super::connection::Connection;
use super::failure::Failure;
use super::limits::{OLD_READERS_WAIT, RECONNECT_PAUSE, VACUUM_WAIT};
use crate::store::StoreError;

pub(super) fn rewrite_tables(connection: &mut Connection) -> Result<(), Failure> {
    connection.patience = VACUUM_WAIT;
    let since = connection.script("SELECT txid_current() % 4294967296")?.pop().unwrap_or_default();
    // The table of one row shows when the large ones are worth rewriting.
    let give_up = Instant::now() + OLD_READERS_WAIT;
    while !rewrite(connection, "pawl_format", since)? && Instant::now() < give_up {
        std::thread::sleep(RECONNECT_PAUSE * 5);
    }
    for table in ["pawl_format", "events", "items"] {
        if !rewrite(connection, table, since)? {
            return Err(Failure::Final(StoreError::Unavailable(format!(
                "{} no longer shows what was dropped, but still has it in its files. An older transaction or a \
                 replication slot needs those rows, or this user does not own the tables",
                connection.address.name()
            ))));
        }
    }
    // A journal that the first release made has samples of its payloads among the planner's statistics.
    connection.script("ANALYZE events, items").map(drop)
}

/// Whether it left out every row that was dropped before the transaction `since`. The server says nothing if it keeps
/// some, or skips the table, but the table's oldest transaction shows it.
fn rewrite(connection: &mut Connection, table: &str, since: i64) -> Result<bool, Failure> {
    connection.script(&format!("VACUUM FULL {table}"))?;
    let sql =
        format!("SELECT 1 FROM pg_class WHERE oid = '{table}'::regclass AND age(relfrozenxid) <= age('{since}'::xid)");
    Ok(!connection.script(&sql)?.is_empty())
}
