//! The advisory locks of a writer. They belong to its connection, so that they can be taken before its snapshot.
//!
//! Every writer shares the journal's lock, holds one lane, and holds its jobs' scopes. A writer that runs alone holds
//! the journal's lock, and needs no scope.

use std::collections::BTreeSet;

use pawl_core::Digest;

use super::limits::LANES_MAX;

pub(super) const COMMIT: &str = "COMMIT; SELECT pg_advisory_unlock_all()";
pub(super) const ROLL_BACK: &str = "ROLLBACK; SELECT pg_advisory_unlock_all()";

/// The locks of one journal, among those of the whole database. It is the schema's OID.
#[derive(Clone, Copy)]
pub(super) struct Space(pub(super) i32);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    /// Takes the scopes that are free, and names the others.
    Trying,
    /// Waits for each scope in turn, in the order in which every writer does.
    Waiting,
    Alone,
}

impl Space {
    pub(super) fn key(self, scope: &Digest) -> i64 {
        i64::from_be_bytes(scope.0.first_chunk().copied().unwrap_or_default()) ^ i64::from(self.0)
    }

    /// Takes the locks and begins the transaction. It gives the keys that were busy, and then the lane, or -1.
    pub(super) fn script(self, manner: Manner, keys: &BTreeSet<i64>) -> String {
        let (space, keys) = (self.0, keys.iter().map(i64::to_string).collect::<Vec<_>>().join(","));
        let journal = format!("SELECT pg_advisory_lock_shared({space}, -1)");
        let each = format!("FROM unnest('{{{keys}}}'::int8[]) key");
        let locks = match manner {
            Manner::Alone => format!("SELECT pg_advisory_lock({space}, -1)"),
            _ if keys.is_empty() => journal,
            Manner::Trying => format!("{journal}; SELECT key {each} WHERE NOT pg_try_advisory_lock(key)"),
            Manner::Waiting => format!("{journal}; SELECT pg_advisory_lock(key) {each}"),
        };
        // The lowest lane that is free, so that there are no more lanes than there have been writers at once.
        format!(
            "BEGIN; {locks};
             SELECT coalesce((SELECT lane FROM (SELECT generate_series(0, {}) lane) lanes
                              WHERE pg_try_advisory_lock({space}, lane) LIMIT 1), -1);
             COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ",
            LANES_MAX - 1
        )
    }
}
