//! Takes messages out of inboxes, for an erasure.

use super::message::{
    Event, MESSAGES, Message, first_message, has_acted, read_message, remove_message, unseal_message,
};
use super::{UNITS, Units, read_inbox};
use crate::journal::{LEASES, Transaction, end_of};
use crate::store::StoreError;

/// A message that is not handled yet.
pub(crate) struct Pending {
    pub(crate) message: Message,
    /// A worker has it, or is to go on with what it has done.
    pub(crate) is_begun: bool,
}

fn is_begun(journal: &mut Transaction<'_>, message: &Message) -> Result<bool, StoreError> {
    let unit = &message.unit;
    if message.place.is_none() {
        return Ok(false);
    }
    let is_first = first_message(journal, unit)?.is_some_and(|first| first.id == message.id);
    let is_waiting = read_inbox(journal, unit)?.is_some_and(|inbox| inbox.is_waiting());
    let is_held = is_waiting || journal.tables.item(&format!("{LEASES}{unit}"))?.is_some();
    Ok((is_first && is_held) || has_acted(journal, message)?)
}

impl Units {
    pub(crate) async fn pending(&self) -> Result<Vec<Pending>, StoreError> {
        let list = |journal: &mut Transaction<'_>| {
            let mut all = Vec::new();
            journal.each_item(MESSAGES, &end_of(MESSAGES), |journal, key, sealed| {
                let message = unseal_message(journal, key, sealed)?;
                is_begun(journal, &message).map(|is_begun| all.push(Pending { message, is_begun }))
            })?;
            Ok(all)
        };
        self.journal.inspect(list).await
    }

    /// Discards a message. False if a worker has begun on it, or handled it, meanwhile.
    pub(crate) async fn erase_message(&self, message: &Message, by: &str) -> Result<bool, StoreError> {
        let (id, event) = (message.id.clone(), Event::Discarded { by: by.to_owned() });
        let erase = move |journal: &mut Transaction<'_>| {
            let Some(mut message) = read_message(journal, &id)? else { return Ok(false) };
            if is_begun(journal, &message)? {
                return Ok(false);
            }
            let was_in_inbox = message.place.is_some();
            remove_message(journal, &mut message, &event)?;
            // An empty unit leaves no item behind, and its name may be the customer's.
            if was_in_inbox && first_message(journal, &message.unit)?.is_none() {
                let entry = read_inbox(journal, &message.unit)?.and_then(|inbox| inbox.entry);
                for item in entry.into_iter().chain([format!("{UNITS}{}", message.unit)]) {
                    journal.tables.put_item(&item, None)?;
                }
            }
            Ok(true)
        };
        self.journal.write(vec![message.unit.scope(self.journal.key())], erase).await
    }
}
