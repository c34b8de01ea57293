//! Compares a message's events with the items that should follow from them.

use super::message::{Event, MESSAGES};
use super::{LEASES, Message};
use crate::journal::{Transaction, decode};
use crate::store::{EventQuery, StoreError};

impl Transaction<'_> {
    /// If `subject` is a message's, finds whether that was lost, put back, or left where no worker would find it.
    pub(crate) fn verify_message(&mut self, subject: &str) -> Result<(), StoreError> {
        let Some(id) = subject.strip_prefix(MESSAGES) else { return Ok(()) };
        let Some(last) = self.tables.events(&EventQuery::LastOf(subject), 1)?.pop() else { return Ok(()) };
        let fits = match (decode(&last.body, "a message's event")?, self.message(id)?) {
            (Event::Handled { .. } | Event::Discarded { .. }, message) => message.is_none(),
            (_, None) => false,
            (_, Some(message)) => message.events == last.version && self.can_be_found(&message)?,
        };
        if fits { Ok(()) } else { Err(StoreError::Damaged(format!("message {id} is not where its events leave it"))) }
    }

    fn can_be_found(&mut self, message: &Message) -> Result<bool, StoreError> {
        let Some(place) = &message.place else { return Ok(true) };
        let Some(inbox) = self.inbox(&message.unit)? else { return Ok(false) };
        let entry = inbox.entry.unwrap_or_else(|| format!("{LEASES}{}", message.unit));
        Ok(self.tables.item(place)?.as_ref() == Some(&message.id) && self.tables.item(&entry)?.is_some())
    }
}
