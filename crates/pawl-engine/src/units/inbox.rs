//! What senders and people do with messages.

use std::fmt;

use pawl_core::{ActionId, Reason, Refusal};
use pawl_limits::units::MESSAGE_BYTES_MAX;
use serde::Serialize;

use super::lease::is_leased;
use super::message::{
    Event, MESSAGES, Message, deliver, deliver_new, first_run, has_acted, no_such_message, read_message,
    remove_message, sent_content, unseal_message,
};
use super::{Unit, Units, read_inbox};
use crate::caller::check_name;
use crate::error::Error;
use crate::journal::{LEASES, Transaction, end_of};
use crate::kill::kill_point;
use crate::report::format_time;
use crate::store::StoreError;

/// A message that is on disk.
#[derive(Clone, Debug, Serialize)]
pub struct Sent {
    pub id: String,
    #[serde(flatten)]
    pub unit: Unit,
    /// The run that its round begins in.
    pub run: String,
    /// Its key was sent before, so nothing was added.
    pub replayed: bool,
}

/// Where a message that is not handled yet stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    /// It waits for a worker, or for the messages before it.
    Queued,
    /// A worker holds its unit.
    Working,
    /// Its round waits for a proposal to be decided, or an unknown to be settled.
    Waiting,
    /// Its round has failed, and will be tried again.
    Failing,
    /// No worker will take it until a person sends it again.
    SetAside,
}

impl fmt::Display for MessageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A message as a person sees it, with values from the environment masked.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub id: String,
    #[serde(flatten)]
    pub unit: Unit,
    pub state: MessageState,
    pub text: String,
    pub sender: String,
    pub sent: String,
    pub run: String,
    pub failures: u32,
    pub reason: Option<Reason>,
    pub why: Option<String>,
    /// The actions that it waits for.
    pub awaits: Vec<ActionId>,
}

pub(super) fn check_text(text: &str) -> Result<(), Refusal> {
    if text.len() <= MESSAGE_BYTES_MAX {
        return Ok(());
    }
    let why = format!("A message has at most {MESSAGE_BYTES_MAX} bytes. Let the agent gather the rest.");
    Err(Refusal::new(Reason::InvalidArguments, why))
}

impl Units {
    /// Adds a message to a unit's inbox, and returns once it is on disk. A `key` adds it at most once, for ever.
    pub async fn send_message(&self, unit: &Unit, text: &str, key: Option<&str>, by: &str) -> Result<Sent, Error> {
        check_text(text)?;
        key.map(|key| check_name("key", key)).transpose()?;
        if self.journal.masker().text(&unit.name) != unit.name {
            let why = "A unit's name is stored in the clear, so it may not hold a value from the environment.";
            return Err(Refusal::new(Reason::InvalidArguments, why).into());
        }
        let scope = unit.scope(self.journal.key());
        let named = |key: &str| self.journal.key().digest("message's key", &[&scope.0, key.as_bytes()]).to_name();
        let id = key.map_or_else(|| self.journal.new_name(), named);
        let sent = Sent { id: id.clone(), unit: unit.clone(), run: first_run(unit, &id), replayed: false };
        let (unit, text, by, keyed) = (unit.clone(), text.to_owned(), by.to_owned(), key.is_some());
        let send = move |journal: &mut Transaction<'_>| {
            let mut message = Message::new(id.clone(), unit.clone(), text.clone(), by.clone(), journal.now);
            match if keyed { sent_content(journal, &id)? } else { None } {
                None => deliver_new(journal, &mut message).map(|()| Ok(false)),
                Some(content) if journal.settings.keys.all().any(|key| content == message.content(key)) => Ok(Ok(true)),
                Some(_) => {
                    let why = format!("The key belongs to message {id}, which has another text. Use a new key.");
                    Ok(Err(Refusal::new(Reason::KeyConflict, why)))
                }
            }
        };
        let replayed = self.journal.write(vec![scope], send).await??;
        kill_point("message_sent");
        Ok(Sent { replayed, ..sent })
    }

    /// Every message that is not handled yet, by unit. Those that are set aside come first, then the rest in order.
    pub async fn messages(&self) -> Result<Vec<Listed>, StoreError> {
        let list = |journal: &mut Transaction<'_>| {
            let mut messages = Vec::new();
            journal.each_item(MESSAGES, &end_of(MESSAGES), |journal, key, sealed| {
                unseal_message(journal, key, sealed).map(|message| messages.push(message))
            })?;
            messages.sort_by_cached_key(|message| (message.unit.to_string(), message.place.clone(), message.sent));
            let mut last = None;
            let list = |message: Message| {
                let is_first =
                    message.place.is_some() && last.replace(message.unit.clone()).as_ref() != Some(&message.unit);
                listed(journal, message, is_first)
            };
            messages.into_iter().map(list).collect()
        };
        self.journal.read(list).await
    }

    /// Puts a message that was set aside at the end of its inbox. If its run has done anything, that run is resumed,
    /// unless it is to begin `afresh`.
    pub async fn send_again(&self, prefix: &str, afresh: bool, by: &str) -> Result<Sent, Error> {
        let event = Event::SentAgain { by: by.to_owned() };
        self.with_set_aside(prefix, move |journal, message| {
            message.migrates = true;
            if afresh || !has_acted(journal, message)? {
                message.leave_run();
            }
            (message.failures, message.interruptions, message.reason, message.why) = (0, 0, None, None);
            deliver(journal, message, &event)
        })
        .await
    }

    /// Drops a message that was set aside. Its run and its actions stay.
    pub async fn discard(&self, prefix: &str, by: &str) -> Result<Sent, Error> {
        let event = Event::Discarded { by: by.to_owned() };
        self.with_set_aside(prefix, move |journal, message| remove_message(journal, message, &event)).await
    }

    async fn with_set_aside(
        &self,
        prefix: &str,
        change: impl Fn(&mut Transaction<'_>, &mut Message) -> Result<(), StoreError> + Send + 'static,
    ) -> Result<Sent, Error> {
        let found = self.find_message(prefix).await?;
        let scopes = vec![found.unit.scope(self.journal.key())];
        let change = move |journal: &mut Transaction<'_>| {
            let Some(mut message) = read_message(journal, &found.id)? else {
                return Ok(Err(no_such_message(&found.id)));
            };
            if message.place.is_some() {
                let why = format!("Message {} is in its inbox, and not set aside.", message.id);
                return Ok(Err(Refusal::new(Reason::WrongState, why)));
            }
            change(journal, &mut message)?;
            Ok(Ok(Sent { run: message.run(), id: message.id, unit: message.unit, replayed: false }))
        };
        Ok(self.journal.write(scopes, change).await??)
    }

    async fn find_message(&self, prefix: &str) -> Result<Message, Error> {
        let start = prefix.trim().to_lowercase();
        if !(1..=64).contains(&start.len()) || !start.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(no_such_message(prefix).into());
        }
        let find = move |journal: &mut Transaction<'_>| match journal
            .tables
            .items(&format!("{MESSAGES}{start}"), &format!("{MESSAGES}{start}~"), 2)?
            .as_slice()
        {
            [] => Ok(Err(no_such_message(&start))),
            [(key, sealed)] => unseal_message(journal, key, sealed).map(Ok),
            _ => {
                let why = format!("The ids of several messages begin with `{start}`. Give more of it.");
                Ok(Err(Refusal::new(Reason::InvalidArguments, why)))
            }
        };
        Ok(self.journal.read(find).await??)
    }
}

fn listed(journal: &mut Transaction<'_>, message: Message, is_first: bool) -> Result<Listed, StoreError> {
    let inbox = if is_first { read_inbox(journal, &message.unit)?.unwrap_or_default() } else { Default::default() };
    let state = match message.place {
        None => MessageState::SetAside,
        Some(_) if is_first && is_leased(journal, &format!("{LEASES}{}", message.unit))? => MessageState::Working,
        Some(_) if inbox.is_waiting() => MessageState::Waiting,
        Some(_) if message.failures > 0 => MessageState::Failing,
        Some(_) => MessageState::Queued,
    };
    Ok(Listed {
        state,
        run: message.run(),
        text: journal.settings.masker.text(&message.text),
        sent: format_time(journal.clock.periods.wall(message.sent)),
        awaits: inbox.awaited,
        id: message.id,
        unit: message.unit,
        sender: message.sender,
        failures: message.failures,
        reason: message.reason,
        why: message.why,
    })
}
