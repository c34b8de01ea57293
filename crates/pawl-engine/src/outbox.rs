//! Notices that wait to be sent. Each is queued in the transaction that changes its action's state, so none is lost.

use pawl_core::{Action, ActionId, State};
use serde::{Deserialize, Serialize};

use crate::journal::{Transaction, encode};
use crate::store::StoreError;

const OUTBOX: &str = "outbox/";

#[derive(Serialize, Deserialize)]
struct Notice {
    action: ActionId,
    state: State,
}

impl Transaction<'_> {
    pub(crate) fn enqueue_notice(&mut self, action: &Action) -> Result<(), StoreError> {
        let key = format!("{OUTBOX}{:016x}/{}/{}", self.now.0, action.id(), action.version);
        self.tables.put_item(&key, Some(&encode(&Notice { action: action.id().clone(), state: action.state })?))
    }
}
