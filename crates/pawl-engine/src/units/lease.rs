//! Finds the units that have work, and gives each to one holder at a time.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::{ActionId, Reason, Refusal, State, Time};
use pawl_limits::units::INTERRUPTIONS_MAX;

use super::message::{Message, first_message, inbox_folder, put_message, set_aside};
use super::{UNITS, Unit, Units, WAITING, enqueue_unit, put_inbox, read_inbox};
use crate::caller::Fence;
use crate::error::Error;
use crate::journal::{AWAITED, LEASES, Lease, READY, Transaction, decode, end_of};
use crate::store::StoreError;

/// A unit that had work and no holder when it was seen.
#[derive(Clone, Debug)]
pub struct Due {
    pub unit: Unit,
    since: Time,
    /// The item that says so.
    key: String,
}

/// What a worker finds when it looks for work.
#[derive(Debug)]
pub struct DueUnits {
    /// What the store's clock reads.
    pub wall: Time,
    /// The one that has waited longest comes first.
    pub due: Vec<Due>,
    /// No unit has work that could be done without a person, now or after a pause, and none is leased.
    pub idle: bool,
    /// How long until the first of the queued units that are not due yet.
    pub next_in: Duration,
}

/// A lease, and the message that its holder is to work on.
#[derive(Clone, Debug)]
pub struct LeasedMessage {
    pub fence: Fence,
    pub message: Message,
}

/// What came of asking for a lease.
#[derive(Debug)]
pub enum Taken {
    Held(LeasedMessage),
    /// Another worker was first.
    Gone,
    /// The first message's proposal has expired, or it has outlasted too many holders. The unit was left for the next worker.
    SetAside(Message),
}

impl Units {
    /// At most `limit` due units of these agents. It reads only those, and with `lapsed` also every lease, to find the
    /// ones that have run out or whose process has ended.
    pub async fn due_units(&self, agents: Arc<[String]>, limit: usize, lapsed: bool) -> Result<DueUnits, StoreError> {
        let look = move |journal: &mut Transaction<'_>| {
            let mut due_units =
                DueUnits { wall: journal.clock.wall(), due: Vec::new(), idle: true, next_in: Duration::MAX };
            for agent in agents.iter() {
                look_for_work(journal, agent, limit, lapsed, &mut due_units)?;
            }
            due_units.due.sort_by_key(|due| due.since);
            due_units.due.truncate(limit);
            Ok(due_units)
        };
        self.journal.read(look).await
    }

    /// Takes the unit's lease for `length`. It refuses if this process's epoch is past.
    pub async fn take_lease(&self, due: Due, length: Duration) -> Result<Taken, Error> {
        let random = self.journal.key().digest("lease", &[self.journal.new_name().as_bytes()]).0;
        let token = random.iter().fold(0, |token, byte| token << 8 | u64::from(*byte));
        let scopes = vec![due.unit.scope(self.journal.key())];
        let take = move |journal: &mut Transaction<'_>| {
            if let Err(refusal) = check_epoch(journal)? {
                return Ok(Err(refusal));
            }
            let Some((mut message, awaited)) = take_unit(journal, &due)? else { return Ok(Ok(Taken::Gone)) };
            if let Some(Refusal { reason, why }) = given_up(journal, &message, &awaited)? {
                (message.reason, message.why) = (Some(reason), Some(why));
                set_aside(journal, &mut message)?;
                return release_unit(journal, &due.unit, journal.now).map(|()| Ok(Taken::SetAside(message)));
            }
            let fence = Fence { unit: due.unit.to_string(), token };
            put_lease(journal, &fence, length).map(|()| Ok(Taken::Held(LeasedMessage { fence, message })))
        };
        Ok(self.journal.write(scopes, take).await??)
    }

    /// A heartbeat. It says whether the lease is still held; one that has run out is never held again.
    pub async fn renew_lease(&self, fence: &Fence, length: Duration) -> Result<bool, StoreError> {
        self.while_held(fence, move |journal, fence| put_lease(journal, fence, length)).await
    }

    /// Gives the unit back as it is, for any worker to go on with.
    pub async fn release_lease(&self, fence: &Fence) -> Result<bool, StoreError> {
        self.while_held(fence, |journal, fence| release_unit(journal, &Unit::parse(&fence.unit), journal.now)).await
    }

    async fn while_held(
        &self,
        fence: &Fence,
        work: impl Fn(&mut Transaction<'_>, &Fence) -> Result<(), StoreError> + Send + 'static,
    ) -> Result<bool, StoreError> {
        let (scopes, fence) = (vec![fence.scope(self.journal.key())], fence.clone());
        let work = move |journal: &mut Transaction<'_>| {
            if journal.holds(&fence)? { work(journal, &fence).map(|()| true) } else { Ok(false) }
        };
        self.journal.write(scopes, work).await
    }
}

pub(super) fn is_leased(journal: &mut Transaction<'_>, key: &str) -> Result<bool, StoreError> {
    journal.record(key)?.map_or(Ok(false), |lease| is_live(journal, &lease))
}

fn is_live(journal: &mut Transaction<'_>, lease: &Lease) -> Result<bool, StoreError> {
    Ok(journal.now < lease.until && journal.tables.is_alive(&lease.owner)?)
}

fn put_lease(journal: &mut Transaction<'_>, fence: &Fence, length: Duration) -> Result<(), StoreError> {
    let lease = Lease { token: fence.token, owner: journal.settings.owner.clone(), until: journal.now + length };
    journal.put_record(&format!("{LEASES}{}", fence.unit), &lease)
}

/// A worker that is left behind would fail every message that it took.
pub(super) fn check_epoch(journal: &mut Transaction<'_>) -> Result<Result<(), Refusal>, StoreError> {
    if journal.epoch()? > journal.settings.policy.epoch { journal.record_policy() } else { Ok(Ok(())) }
}

fn look_for_work(
    journal: &mut Transaction<'_>,
    agent: &str,
    limit: usize,
    lapsed: bool,
    into: &mut DueUnits,
) -> Result<(), StoreError> {
    let unit = |name: &str| Unit { agent: agent.to_owned(), name: name.to_owned() };
    for queue in [READY, WAITING] {
        let folder = format!("{queue}{agent}/");
        for (key, _) in journal.items_in(&folder, limit)? {
            let (time, name) = key[folder.len()..].split_once('/').unwrap_or_default();
            let (since, unit) = (Time(i64::from_str_radix(time, 16).unwrap_or_default()), unit(name));
            into.idle &= queue == WAITING && since > journal.now;
            if since <= journal.now {
                into.due.push(Due { unit, since, key });
            } else {
                into.next_in = into.next_in.min(journal.now.until(since));
            }
        }
    }
    let leases = format!("{LEASES}{agent}/");
    if !lapsed {
        into.idle = into.idle && journal.items_in(&leases, 1)?.is_empty();
        return Ok(());
    }
    journal.each_item(&leases, &end_of(&leases), |journal, key, lease| {
        into.idle = false;
        if !is_live(journal, &decode(lease, "a lease")?)? {
            into.due.push(Due { unit: unit(&key[leases.len()..]), since: Time(0), key: key.to_owned() });
        }
        Ok(())
    })
}

/// Takes a unit out of line, if it is still due, and gives its first message and the actions that it waited for.
fn take_unit(journal: &mut Transaction<'_>, due: &Due) -> Result<Option<(Message, Vec<ActionId>)>, StoreError> {
    let (unit, takes_over) = (&due.unit, due.key.starts_with(LEASES));
    if journal.tables.item(&due.key)?.is_none() || takes_over && is_leased(journal, &due.key)? {
        return Ok(None);
    }
    journal.tables.put_item(&due.key, None)?;
    // An entry other than the unit's own was left to wake it, and means nothing unless it still waits.
    let inbox = read_inbox(journal, unit)?;
    let inbox = inbox.filter(|inbox| takes_over || inbox.is_waiting() || inbox.entry.as_ref() == Some(&due.key));
    let Some(mut inbox) = inbox else { return Ok(None) };
    let awaited = std::mem::take(&mut inbox.awaited);
    let marks = awaited.iter().map(|id| format!("{AWAITED}{id}/{unit}"));
    for key in marks.chain(inbox.entry.take().filter(|entry| *entry != due.key)) {
        journal.tables.put_item(&key, None)?;
    }
    put_inbox(journal, unit, &inbox)?;
    let Some(mut message) = first_message(journal, unit)? else {
        return release_unit(journal, unit, journal.now).map(|()| None);
    };
    if takes_over {
        message.interruptions += 1;
        put_message(journal, &message)?;
    }
    Ok(Some((message, awaited)))
}

/// Why a message is to have no further round. A resumed run would ask an expired question again, and so hold up its
/// unit for ever.
fn given_up(
    journal: &mut Transaction<'_>,
    message: &Message,
    awaited: &[ActionId],
) -> Result<Option<Refusal>, StoreError> {
    for id in awaited {
        let action = journal.action(id)?;
        let action = journal.successor(action)?;
        if journal.refresh(action)?.state == State::Expired {
            return Ok(Some(Refusal::new(Reason::NobodyAnswered, format!("Proposal {id} expired."))));
        }
    }
    let why = format!("{INTERRUPTIONS_MAX} workers died or lost their lease in its round.");
    Ok((message.interruptions >= INTERRUPTIONS_MAX).then(|| Refusal::new(Reason::LeaseLost, why)))
}

pub(super) fn drop_lease(journal: &mut Transaction<'_>, unit: &Unit) -> Result<(), StoreError> {
    journal.tables.put_item(&format!("{LEASES}{unit}"), None)
}

/// Ends the lease. A unit that has messages is ready again from `at`, and one that has none is forgotten.
pub(super) fn release_unit(journal: &mut Transaction<'_>, unit: &Unit, at: Time) -> Result<(), StoreError> {
    drop_lease(journal, unit)?;
    if journal.items_in(&inbox_folder(journal, unit), 1)?.is_empty() {
        return journal.tables.put_item(&format!("{UNITS}{unit}"), None);
    }
    let inbox = read_inbox(journal, unit)?.unwrap_or_default();
    enqueue_unit(journal, unit, inbox, READY, at)
}
