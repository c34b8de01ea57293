//! A message, from when it is sent until it is handled or discarded, and the events that outlive it.

use pawl_core::{Digest, Reason, Refusal, State, Time};
use serde::{Deserialize, Serialize};

use super::{Inbox, Unit, enqueue_unit, put_inbox, read_inbox};
use crate::journal::{READY, Transaction, decode, encode, end_of};
use crate::store::{ActionQuery, EventQuery, Listing, StoreError};

/// The folder of the items, and of the subjects of their events.
pub(super) const MESSAGES: &str = "message/";

/// The task of one round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub unit: Unit,
    pub text: String,
    pub sender: String,
    pub sent: Time,
    /// How often its round has failed since it was last sent.
    pub failures: u32,
    /// Why it last failed, or what it waits for. A fault of the agent's own has no reason.
    pub reason: Option<Reason>,
    pub why: Option<String>,
    /// A person has sent it again, so its run goes on under the agent as that is now.
    pub migrates: bool,
    /// Its key in the inbox. One that is set aside has none.
    pub(super) place: Option<String>,
    /// How many runs it had before the present one.
    pub(super) earlier_runs: u32,
    /// The present run has followed an action that a new run might make again.
    pub(super) acted: bool,
    pub(super) interruptions: u32,
    pub(super) events: u64,
}

/// What the journal keeps of a message for ever. It holds neither the text nor the unit's name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    Sent { agent: String, by: String, content: Digest },
    Handled { run: String },
    SetAside { run: String, reason: Option<Reason> },
    SentAgain { by: String },
    Discarded { by: String },
}

impl Message {
    pub(super) fn new(id: String, unit: Unit, text: String, sender: String, sent: Time) -> Self {
        Self {
            id,
            unit,
            text,
            sender,
            sent,
            failures: 0,
            reason: None,
            why: None,
            migrates: false,
            place: None,
            earlier_runs: 0,
            acted: false,
            interruptions: 0,
            events: 0,
        }
    }

    /// The run of its round. Every holder derives the same name, and so resumes what the last one began.
    pub fn run(&self) -> String {
        match self.earlier_runs {
            0 => first_run(&self.unit, &self.id),
            earlier => format!("{}-{}", first_run(&self.unit, &self.id), earlier + 1),
        }
    }

    /// Otherwise it is set aside.
    pub(crate) fn is_in_inbox(&self) -> bool {
        self.place.is_some()
    }

    pub(super) fn leave_run(&mut self) {
        (self.earlier_runs, self.acted, self.migrates) = (self.earlier_runs + 1, false, false);
    }

    pub(super) fn content(&self, key: &pawl_core::Key) -> Digest {
        key.digest("message's text", &[self.id.as_bytes(), self.text.as_bytes()])
    }
}

pub(super) fn first_run(unit: &Unit, id: &str) -> String {
    format!("{}-{id}", unit.agent)
}

/// Whether a new run that made the same call would repeat an effect, or ask a person what they were asked before.
pub(super) fn binds(state: State) -> bool {
    !matches!(state, State::Unsent | State::Expired | State::Stale | State::Superseded)
}

pub(super) fn no_such_message(prefix: &str) -> Refusal {
    let why = format!("No message that is set aside has the id `{}`.", pawl_core::cut(prefix));
    Refusal::new(Reason::InvalidArguments, why)
}

pub(super) fn inbox_folder(journal: &Transaction<'_>, unit: &Unit) -> String {
    format!("inbox/{}/", unit.scope(&journal.settings.key))
}

/// Sealing keeps values from the environment out of the store, and makes an edited or planted message unreadable.
pub(super) fn unseal_message(journal: &Transaction<'_>, key: &str, sealed: &str) -> Result<Message, StoreError> {
    let message = journal.settings.key.unseal(sealed).map(|text| decode::<Message>(&text, "a message")).transpose()?;
    message
        .filter(|message| key.strip_prefix(MESSAGES) == Some(&message.id))
        .ok_or_else(|| StoreError::Damaged(format!("{key} is not one that Pawl wrote")))
}

pub(super) fn read_message(journal: &mut Transaction<'_>, id: &str) -> Result<Option<Message>, StoreError> {
    let key = format!("{MESSAGES}{id}");
    journal.tables.item(&key)?.map(|sealed| unseal_message(journal, &key, &sealed)).transpose()
}

pub(super) fn put_message(journal: &mut Transaction<'_>, message: &Message) -> Result<(), StoreError> {
    put_sealed(journal, message, &journal.settings.key)
}

fn put_sealed(journal: &mut Transaction<'_>, message: &Message, under: &pawl_core::Key) -> Result<(), StoreError> {
    let key = format!("{MESSAGES}{}", message.id);
    let too_long = || StoreError::Unavailable("a message is too long to be encrypted".into());
    let sealed = under.seal(key.as_bytes(), &encode(message)?).ok_or_else(too_long)?;
    journal.tables.put_item(&key, Some(&sealed))
}

/// Encrypts every message under the journal's next key, so that the old one can neither read nor plant any.
pub(crate) fn reseal_messages(journal: &mut Transaction<'_>, next: &pawl_core::Key) -> Result<(), StoreError> {
    journal.each_item(MESSAGES, &end_of(MESSAGES), |journal, key, sealed| {
        unseal_message(journal, key, sealed).and_then(|message| put_sealed(journal, &message, next))
    })
}

pub(super) fn first_message(journal: &mut Transaction<'_>, unit: &Unit) -> Result<Option<Message>, StoreError> {
    let Some((place, id)) = journal.items_in(&inbox_folder(journal, unit), 1)?.pop() else { return Ok(None) };
    let message = read_message(journal, &id)?.filter(|message| message.place.as_ref() == Some(&place));
    message.map(Some).ok_or_else(|| StoreError::Damaged(format!("the first message of {unit} is missing")))
}

/// Puts a message at the end of its unit's inbox. The unit must be locked.
pub(super) fn deliver(journal: &mut Transaction<'_>, message: &mut Message, event: &Event) -> Result<(), StoreError> {
    let unit = message.unit.clone();
    let found = read_inbox(journal, &unit)?;
    let was_empty = found.is_none();
    let inbox = found.unwrap_or_default();
    let place = format!("{}{:016x}", inbox_folder(journal, &unit), inbox.end);
    journal.tables.put_item(message.place.insert(place), Some(&message.id))?;
    note(journal, message, event)?;
    put_message(journal, message)?;
    let inbox = Inbox { end: inbox.end + 1, ..inbox };
    if was_empty { enqueue_unit(journal, &unit, inbox, READY, journal.now) } else { put_inbox(journal, &unit, &inbox) }
}

/// Delivers a message for the first time.
pub(super) fn deliver_new(journal: &mut Transaction<'_>, message: &mut Message) -> Result<(), StoreError> {
    let content = message.content(journal.settings.keys.current());
    deliver(journal, message, &Event::Sent { agent: message.unit.agent.clone(), by: message.sender.clone(), content })
}

/// Takes a message out of the inbox. Only one that is set aside is kept.
pub(super) fn remove_message(
    journal: &mut Transaction<'_>,
    message: &mut Message,
    event: &Event,
) -> Result<(), StoreError> {
    message.place.take().map(|place| journal.tables.put_item(&place, None)).transpose()?;
    note(journal, message, event)?;
    match event {
        Event::SetAside { .. } => put_message(journal, message),
        _ => journal.tables.put_item(&format!("{MESSAGES}{}", message.id), None),
    }
}

pub(super) fn set_aside(journal: &mut Transaction<'_>, message: &mut Message) -> Result<(), StoreError> {
    remove_message(journal, message, &Event::SetAside { run: message.run(), reason: message.reason })
}

fn note(journal: &mut Transaction<'_>, message: &mut Message, event: &Event) -> Result<(), StoreError> {
    message.events += 1;
    journal.append(&format!("{MESSAGES}{}", message.id), message.events, event, None).map(drop)
}

/// The digest of the text that was sent under this id, however long ago.
pub(super) fn sent_content(journal: &mut Transaction<'_>, id: &str) -> Result<Option<Digest>, StoreError> {
    let first = journal.tables.events(&EventQuery::Of(&format!("{MESSAGES}{id}")), 1)?.pop();
    match first.map(|row| decode(&row.body, "a message's event")).transpose()? {
        None => Ok(None),
        Some(Event::Sent { content, .. }) => Ok(Some(content)),
        Some(_) => Err(StoreError::Damaged(format!("the first event of message {id} is missing"))),
    }
}

/// Whether the message's run has done or asked anything, so that it must be resumed and not begun anew.
pub(super) fn has_acted(journal: &mut Transaction<'_>, message: &Message) -> Result<bool, StoreError> {
    if message.acted {
        return Ok(true);
    }
    let listing = Listing { run: Some(message.run()), ..Listing::default() };
    Ok(journal.actions(&ActionQuery::Listed(&listing), usize::MAX)?.iter().any(|action| binds(action.state)))
}
