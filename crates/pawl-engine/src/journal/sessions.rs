//! The gateway's sessions that their clients have ended, so that no other replica takes one up.

use pawl_core::Time;
use pawl_core::limits::ROWS_PER_PAGE;

use super::{Journal, Transaction};
use crate::store::StoreError;

/// Then the time after which no replica would take it up anyway, and its name.
const ENDED: &str = "session-ended/";

fn item_of(name: &str, until: Time) -> String {
    format!("{ENDED}{:016x}/{name}", until.0)
}

impl Journal {
    pub async fn end_session(&self, name: &str, until: Time) -> Result<(), StoreError> {
        let item = item_of(name, until);
        let end = move |journal: &mut Transaction<'_>| {
            for (past, _) in journal.tables.items(ENDED, &item_of("", journal.clock.wall()), ROWS_PER_PAGE)? {
                journal.tables.put_item(&past, None)?;
            }
            journal.tables.put_item(&item, Some(""))
        };
        self.write(Vec::new(), end).await
    }

    pub async fn has_session_ended(&self, name: &str, until: Time) -> Result<bool, StoreError> {
        let item = item_of(name, until);
        self.inspect(move |journal| Ok(journal.tables.item(&item)?.is_some())).await
    }
}
