//! Notices that wait to be sent. Each is queued in the transaction that changes its action's state, so none is lost.
//!
//! A process that sends copies each notice into one queue for each receiver, so that a dead receiver holds up no
//! other. It leases a notice while it sends it: if it dies, any process sends that notice again.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::limits::ROWS_PER_PAGE;
use pawl_core::{ActionId, State, Time};
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, Notice, OUTBOX, Transaction, Work, decode, encode};
use crate::store::StoreError;

/// Then the receiver, and the time at which the notice is due.
const QUEUED: &str = "outbox-queued/";
const LEASED: &str = "outbox-leased/";
/// Then the action, the place where its message is, and the version that it was sent for.
const POSTED: &str = "outbox-posted/";

/// Queues each notice for its receivers.
#[derive(Clone)]
pub struct Outbox {
    pub(crate) journal: Arc<Journal>,
}

/// Who is told of which states.
#[derive(Clone, Debug)]
pub struct Receiver {
    /// The same in every process, and with no `/`.
    pub name: String,
    pub on: Vec<State>,
    /// It is also told what becomes of those actions, so that it can change its messages.
    pub takes_updates: bool,
}

impl Receiver {
    /// Whether the notice calls for a new message.
    pub fn is_news(&self, notice: &Notice) -> bool {
        !notice.is_update && self.on.contains(&notice.state)
    }
}

/// A message that was sent, and can be changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Posted {
    /// What it was sent for.
    pub notice: Notice,
    /// How its receiver finds it again.
    pub address: Vec<String>,
}

fn posted_in(action: &ActionId, place: &str) -> String {
    format!("{POSTED}{action}/{}/", pawl_core::Digest::of(&[place.as_bytes()]).to_name())
}

fn queue(kind: &str, receiver: &str) -> String {
    format!("{kind}{receiver}/")
}

/// The first notices whose keys are from `prefix` up to `prefix` and then `end`.
fn notices(
    journal: &mut Transaction<'_>,
    prefix: &str,
    end: &str,
    limit: usize,
) -> Result<Vec<(String, Notice)>, StoreError> {
    let items = journal.tables.items(prefix, &format!("{prefix}{end}"), limit)?;
    items.into_iter().map(|(key, text)| Ok((key, decode(&text, "a notification")?))).collect()
}

/// One that its sender has let go of, or else the one that has been due longest.
fn due_notice(journal: &mut Transaction<'_>, receiver: &str) -> Result<Option<(String, Notice)>, StoreError> {
    for (key, notice) in notices(journal, &queue(LEASED, receiver), "~", ROWS_PER_PAGE)? {
        match &notice.lease {
            Some((owner, until)) if *until > journal.now && journal.tables.is_alive(owner)? => {}
            _ => return Ok(Some((key, notice))),
        }
    }
    Ok(notices(journal, &queue(QUEUED, receiver), &format!("{:016x}~", journal.now.0), 1)?.pop())
}

impl Outbox {
    /// Leases the next notice that is due to `receivers[at]`. When there is none, nothing is written.
    pub async fn take_notice(
        &self,
        receivers: &Arc<[Receiver]>,
        at: usize,
        lease: Duration,
    ) -> Result<Option<Notice>, StoreError> {
        let Some(name) = receivers.get(at).map(|receiver| receiver.name.clone()) else { return Ok(None) };
        let (receivers, looked_for) = (receivers.clone(), name.clone());
        let look = move |journal: &mut Transaction<'_>| {
            Ok(!notices(journal, OUTBOX, "~", 1)?.is_empty() || due_notice(journal, &looked_for)?.is_some())
        };
        let take = move |journal: &mut Transaction<'_>| {
            for (key, notice) in notices(journal, OUTBOX, "~", ROWS_PER_PAGE)? {
                journal.tables.put_item(&key, None)?;
                for receiver in receivers.iter().filter(|receiver| receiver.takes_updates || receiver.is_news(&notice))
                {
                    journal.put_notice(&queue(QUEUED, &receiver.name), notice.at, &notice)?;
                }
            }
            let Some((key, mut notice)) = due_notice(journal, &name)? else { return Ok(None) };
            (notice.tries, notice.lease) =
                (notice.tries + 1, Some((journal.settings.owner.clone(), journal.now + lease)));
            journal.tables.put_item(&key, None)?;
            journal.put_notice(&queue(LEASED, &name), notice.at, &notice).map(|()| Some(notice))
        };
        if self.journal.read(look).await? { self.write_outbox(take).await } else { Ok(None) }
    }

    /// How long until a notice can be due to the receiver, if no other is queued meanwhile.
    pub async fn next_due(&self, receiver: &str) -> Result<Duration, StoreError> {
        let (queued, leased) = (queue(QUEUED, receiver), queue(LEASED, receiver));
        let look = move |journal: &mut Transaction<'_>| {
            // One that is leased is due as soon as its sender dies.
            if !journal.items_in(OUTBOX, 1)?.is_empty() || !journal.items_in(&leased, 1)?.is_empty() {
                return Ok(Duration::ZERO);
            }
            let Some((key, _)) = journal.items_in(&queued, 1)?.pop() else { return Ok(Duration::MAX) };
            let (due, _) = key[queued.len()..].split_once('/').unwrap_or_default();
            Ok(journal.now.until(Time(i64::from_str_radix(due, 16).unwrap_or_default())))
        };
        self.journal.read(look).await
    }

    /// Ends a lease. The notice is due again after `retry`, or else is done with.
    pub async fn return_notice(
        &self,
        receiver: &str,
        notice: Notice,
        retry: Option<Duration>,
    ) -> Result<(), StoreError> {
        let (key, queued) = (notice.key(&queue(LEASED, receiver), notice.at), queue(QUEUED, receiver));
        let release = move |journal: &mut Transaction<'_>| {
            // After a lease has run out, the notice is another sender's.
            if journal.tables.item(&key)? != Some(encode(&notice)?) {
                return Ok(());
            }
            journal.tables.put_item(&key, None)?;
            let waiting = Notice { lease: None, ..notice.clone() };
            retry.map_or(Ok(()), |retry| journal.put_notice(&queued, journal.now + retry, &waiting))
        };
        self.write_outbox(release).await
    }

    /// Records a message, so that any process can change it. `place` is where it went, such as a channel.
    pub async fn keep_posted(&self, place: &str, posted: Posted) -> Result<(), StoreError> {
        let key = format!("{}{:016x}", posted_in(&posted.notice.action, place), posted.notice.version);
        self.write_outbox(move |journal: &mut Transaction<'_>| journal.put_record(&key, &posted)).await
    }

    /// The messages about an action in one place, oldest first.
    pub async fn posted(&self, place: &str, action: &ActionId) -> Result<Vec<Posted>, StoreError> {
        let folder = posted_in(action, place);
        let list = move |journal: &mut Transaction<'_>| {
            journal.items_in(&folder, ROWS_PER_PAGE)?.iter().map(|(_, text)| decode(text, "a message")).collect()
        };
        self.journal.read(list).await
    }

    /// How many notices wait or are being sent, up to a few hundred of each.
    pub async fn notices_waiting(&self) -> Result<usize, StoreError> {
        let count = |journal: &mut Transaction<'_>| {
            [OUTBOX, QUEUED, LEASED].iter().map(|kind| Ok(notices(journal, kind, "~", ROWS_PER_PAGE)?.len())).sum()
        };
        self.journal.read(count).await
    }

    /// Drops the notices that are `chosen` and whose actions are settled, and counts them.
    pub(crate) async fn drop_notices(
        &self,
        chosen: impl Fn(&Notice) -> bool + Send + 'static,
        dry_run: bool,
    ) -> Result<usize, StoreError> {
        let work = move |journal: &mut Transaction<'_>| {
            let mut count = 0;
            for kind in [OUTBOX, QUEUED, LEASED] {
                journal.each_item(kind, &format!("{kind}~"), |journal, key, text| {
                    let notice: Notice = decode(text, "a notification")?;
                    let is_due = chosen(&notice) && journal.action(&notice.action)?.state.is_settled();
                    count += usize::from(is_due);
                    if is_due && !dry_run { journal.tables.put_item(key, None) } else { Ok(()) }
                })?;
            }
            journal.each_item(POSTED, &format!("{POSTED}~"), |journal, key, text| {
                let Posted { notice, .. } = decode(text, "a message")?;
                let is_due = !dry_run && chosen(&notice) && journal.action(&notice.action)?.state.is_settled();
                if is_due { journal.tables.put_item(key, None) } else { Ok(()) }
            })?;
            Ok(count)
        };
        if dry_run { self.journal.read(work).await } else { self.write_outbox(work).await }
    }

    async fn write_outbox<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T, StoreError> {
        self.journal.write(vec![self.journal.key().digest("outbox", &[])], work).await
    }
}
