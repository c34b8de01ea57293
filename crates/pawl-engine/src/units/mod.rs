//! Work units: their inboxes, their leases and the ticks of schedules. All are items, so every store has them.
//!
//! | Item | Holds |
//! |---|---|
//! | `message/ID` | A [`Message`] that is not handled yet, sealed |
//! | `inbox/UNIT'S DIGEST/PLACE` | A message's id |
//! | `unit/AGENT/NAME` | The [`Inbox`] of a unit that has messages |
//! | `ready/AGENT/TIME/NAME` | Nothing. From that time on, the unit has work. |
//! | `waiting/AGENT/TIME/NAME` | Nothing. The unit waits for a person, and is looked at again at that time. |
//! | `lease/AGENT/NAME` | Who holds the unit, and until when |
//! | `awaited/ACTION/AGENT/NAME` | Nothing. A change in the action's state makes the unit ready. |
//! | `tick/AGENT/SCHEDULE` | How far the schedule has been fired |
//!
//! A unit that has messages is ready, waiting or leased, and every writer locks it. So a message is seen either by the
//! holder that is letting go or by its own sender, who then makes the unit ready. An empty unit leaves no item behind.

mod inbox;
mod lease;
mod message;
mod round;
mod ticks;
mod verify;

use std::fmt;

use pawl_core::{ActionId, Digest, Key, Refusal, Time};
use pawl_limits::units as limits;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::inbox::{Listed, MessageState, Sent};
pub use self::lease::{Due, Holding, Outlook, Taken};
pub use self::message::Message;
pub use self::round::{Failure, Fate};
pub use self::ticks::{Tick, Timetable};
use crate::checked::check_name;
use crate::journal::{Transaction, decode, encode};
use crate::store::StoreError;

const UNITS: &str = "unit/";
const READY: &str = "ready/";
const WAITING: &str = "waiting/";
const LEASES: &str = "lease/";
const AWAITED: &str = "awaited/";

/// One thing that an agent works on, a message at a time: a customer, a ticket, a repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// An agent's id, which has no `/`.
    pub agent: String,
    #[serde(rename = "unit")]
    pub name: String,
}

impl Unit {
    pub fn new(agent: &str, name: &str) -> Result<Self, Refusal> {
        check_name("unit's name", name)?;
        Ok(Self { agent: agent.to_owned(), name: name.to_owned() })
    }

    /// Reads `AGENT/NAME`.
    fn parse(text: &str) -> Self {
        let (agent, name) = text.split_once('/').unwrap_or((text, ""));
        Self { agent: agent.to_owned(), name: name.to_owned() }
    }

    fn scope(&self, key: &Key) -> Digest {
        key.digest("unit", &[self.agent.as_bytes(), self.name.as_bytes()])
    }

    /// Its key in `queue`, which is `READY` or `WAITING`.
    fn entry(&self, queue: &str, at: Time) -> String {
        format!("{queue}{}/{:016x}/{}", self.agent, at.0.max(0), self.name)
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.agent, self.name)
    }
}

/// What is kept of a unit while it has messages.
#[derive(Default, Serialize, Deserialize)]
struct Inbox {
    /// The place of the next message that is sent.
    end: u64,
    /// Its key among the ready or the waiting. A leased unit has none.
    entry: Option<String>,
    awaited: Vec<ActionId>,
}

impl Inbox {
    fn is_waiting(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.starts_with(WAITING))
    }
}

/// The first key after all that begin with `folder`, which ends in `/`.
fn end_of(folder: &str) -> String {
    format!("{}0", folder.strip_suffix('/').unwrap_or(folder))
}

impl Transaction<'_> {
    fn record<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, StoreError> {
        self.tables.item(key)?.map(|text| decode(&text, &format!("the item {key}"))).transpose()
    }

    fn put_record(&mut self, key: &str, record: &impl Serialize) -> Result<(), StoreError> {
        self.tables.put_item(key, Some(&encode(record)?))
    }

    /// The first items whose keys begin with `folder`.
    fn items_in(&mut self, folder: &str, limit: usize) -> Result<Vec<(String, String)>, StoreError> {
        self.tables.items(folder, &end_of(folder), limit)
    }

    fn inbox(&mut self, unit: &Unit) -> Result<Option<Inbox>, StoreError> {
        self.record(&format!("{UNITS}{unit}"))
    }

    fn put_inbox(&mut self, unit: &Unit, inbox: &Inbox) -> Result<(), StoreError> {
        self.put_record(&format!("{UNITS}{unit}"), inbox)
    }

    /// Puts a unit that nobody holds among the ready or the waiting.
    fn line_up(&mut self, unit: &Unit, mut inbox: Inbox, queue: &str, at: Time) -> Result<(), StoreError> {
        self.tables.put_item(inbox.entry.insert(unit.entry(queue, at)), Some(""))?;
        self.put_inbox(unit, &inbox)
    }
}
