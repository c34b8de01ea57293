//! Makes the tables once, however many processes start together, and refuses what this release cannot read.

use super::address::Address;
use super::connection::{Connection, column};
use super::failure::Failure;
use crate::store::{FORMAT_VERSION, StoreError};

/// "PAWL": the first half of the advisory lock under which a schema is made or migrated.
const MIGRATING: i32 = 0x5041_574c;
const SERVER_VERSION_MIN: i32 = 13;

/// Returns the schema's OID, which keeps its advisory locks apart from those of other journals.
pub(super) fn prepare(connection: &mut Connection) -> Result<i32, Failure> {
    let address = connection.address.clone();
    if find(connection)?.is_none_or(|(_, made)| !made) {
        connection.script("BEGIN")?;
        connection.query("SELECT pg_advisory_xact_lock($1, hashtext($2))", &[&MIGRATING, &address.schema])?;
        make(connection)?;
        connection.script("COMMIT")?;
    }
    check_format(&address, connection.value("SELECT max(version) FROM pawl_format", &[])?.flatten())?;
    find(connection)?.map(|(space, _)| space).ok_or_else(|| Failure::damaged("its schema was dropped"))
}

/// The schema's OID, and whether it holds a journal.
fn find(connection: &mut Connection) -> Result<Option<(i32, bool)>, Failure> {
    let sql = "SELECT oid::int4, EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'pawl_format')
               FROM pg_namespace n WHERE nspname = $1";
    let schema = connection.address.schema.clone();
    connection.query(sql, &[&schema])?.first().map(|row| Ok((column(row, 0)?, column(row, 1)?))).transpose()
}

fn make(connection: &mut Connection) -> Result<(), Failure> {
    let address = connection.address.clone();
    let sql = "SELECT current_setting('server_version_num')::int / 10000 >= $1
                  AND current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')";
    if connection.value(sql, &[&SERVER_VERSION_MIN])? != Some(true) {
        return refuse(&address, &format!("needs version {SERVER_VERSION_MIN} or later, and a database in UTF8"));
    }
    match find(connection)? {
        Some((_, true)) => return Ok(()),
        Some(_) => {}
        None => _ = connection.script(&format!("CREATE SCHEMA {}", address.quoted_schema()))?,
    }
    let tables = format!("{} INSERT INTO pawl_format VALUES ({FORMAT_VERSION})", include_str!("schema.sql"));
    match connection.script(&tables) {
        Err(Failure::Final(StoreError::Damaged(clash))) => refuse(
            &address,
            &format!("cannot be made among another program's tables ({clash}). Choose another `schema`"),
        ),
        made => made.map(drop),
    }
}

pub(super) fn check_format(address: &Address, version: Option<i32>) -> Result<(), Failure> {
    match version {
        Some(version) if version.cast_unsigned() == FORMAT_VERSION => Ok(()),
        Some(version) => refuse(
            address,
            &format!(
                "has format {version}, and this Pawl reads format {FORMAT_VERSION}. Use a newer Pawl; nothing was changed"
            ),
        ),
        None => Err(Failure::damaged("its format is not recorded")),
    }
}

fn refuse(address: &Address, why: &str) -> Result<(), Failure> {
    Err(Failure::Final(StoreError::Unavailable(format!("{} {why}", address.name()))))
}
