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

mod erase;
mod inbox;
mod lease;
mod message;
mod round;
mod ticks;
mod verify;

use std::fmt;
use std::sync::Arc;

use pawl_core::{ActionId, Digest, Key, Refusal, Time};
use serde::{Deserialize, Serialize};

pub use self::inbox::{Listed, MessageState, Sent};
pub use self::lease::{Due, DueUnits, LeasedMessage, Taken};
pub use self::message::Message;
pub(crate) use self::message::reseal_messages;
pub use self::round::{Failure, RoundOutcome};
pub use self::ticks::{Tick, Timetable};
pub(crate) use self::verify::verify_message;
use crate::caller::{Fence, check_name};
use crate::journal::{Journal, Transaction, queue_key};
use crate::store::{StoreError, Topic};

/// Sends messages to units, and leases the units to workers.
#[derive(Clone)]
pub struct Units {
    pub(crate) journal: Arc<Journal>,
}

const UNITS: &str = "unit/";
const WAITING: &str = "waiting/";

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
        Fence { unit: self.to_string(), token: 0 }.scope(key)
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

fn read_inbox(journal: &mut Transaction<'_>, unit: &Unit) -> Result<Option<Inbox>, StoreError> {
    journal.record(&format!("{UNITS}{unit}"))
}

fn put_inbox(journal: &mut Transaction<'_>, unit: &Unit, inbox: &Inbox) -> Result<(), StoreError> {
    journal.put_record(&format!("{UNITS}{unit}"), inbox)
}

/// Puts a unit that nobody holds among the ready or the waiting.
fn enqueue_unit(
    journal: &mut Transaction<'_>,
    unit: &Unit,
    mut inbox: Inbox,
    queue: &str,
    at: Time,
) -> Result<(), StoreError> {
    journal.tables.announce(Topic::UNITS);
    journal.tables.put_item(inbox.entry.insert(queue_key(queue, &unit.to_string(), at)), Some(""))?;
    put_inbox(journal, unit, &inbox)
}
