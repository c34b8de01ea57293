//! Carries topics between processes, by `NOTIFY` and `LISTEN`. Each journal has a channel.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::address::Address;
use super::connection::Connection;
use super::failure::Failure;
use super::limits::{CLOCK_DRIFT_MAX, QUIET_MAX, RECONNECT_PAUSE};
use super::locks::LockSpace;
use crate::store::{Subscription, Topic};

/// Gives the server's clock in milliseconds, and gives nothing if the session is not the one that listens.
const CHECK: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::int8 FROM pg_listening_channels()";

fn channel(LockSpace(space): LockSpace) -> String {
    format!("pawl_{}", space.cast_unsigned())
}

/// The statement to send once the topics' transaction has committed. A transaction that notifies holds a lock of the
/// whole server until its commit is on disk. This one writes no row, and so does not wait for the disk.
pub(super) fn announcement(space: LockSpace, topics: &BTreeSet<Topic>) -> Option<String> {
    let numbers: Vec<_> = topics.iter().map(|topic| topic.0.to_string()).collect();
    (!numbers.is_empty()).then(|| format!("NOTIFY {}, '{}'", channel(space), numbers.join(" ")))
}

pub(super) struct Listener {
    address: Arc<Address>,
    space: LockSpace,
    subscribers: Mutex<Subscribers>,
    has_started: AtomicBool,
    is_stopping: watch::Sender<bool>,
}

#[derive(Default)]
struct Subscribers {
    is_listening: bool,
    by_topic: BTreeMap<Topic, watch::Sender<bool>>,
}

impl Listener {
    pub(super) fn new(address: Arc<Address>, space: LockSpace) -> Arc<Self> {
        let (subscribers, has_started, is_stopping) = Default::default();
        Arc::new(Self { address, space, subscribers, has_started, is_stopping })
    }

    pub(super) fn subscribe(self: &Arc<Self>, topic: Topic) -> Subscription {
        let Subscribers { is_listening, by_topic } = &mut *self.subscribers.lock();
        let (sender, this) = (by_topic.entry(topic).or_insert_with(|| watch::Sender::new(*is_listening)), self.clone());
        Subscription::new(sender.subscribe(), Arc::new(move || this.start()))
    }

    fn start(self: &Arc<Self>) {
        if !self.has_started.swap(true, Relaxed) {
            let this = self.clone();
            // Without the thread, subscribers poll.
            _ = super::spawn(move || this.run());
        }
    }

    pub(super) fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    fn run(self: Arc<Self>) {
        let mut pause = RECONNECT_PAUSE;
        while !*self.is_stopping.borrow() {
            _ = self.listen();
            let has_listened = self.subscribers.lock().is_listening;
            if has_listened {
                self.wake_all(false);
            }
            // A standby, or a server with no connection free, refuses for long.
            pause = if has_listened { RECONNECT_PAUSE } else { (pause * 2).min(self.address.lease) };
            std::thread::sleep(pause);
        }
    }

    /// Listens for as long as one connection lasts.
    fn listen(self: &Arc<Self>) -> Result<(), Failure> {
        let (this, mut is_stopping) = (self.clone(), self.is_stopping.subscribe());
        let mut connection = Connection::hearing(&self.address, move |topics| this.wake(topics))?;
        connection.patience = self.address.lease;
        connection.script(&format!("LISTEN {}", channel(self.space)))?;
        let mut woken = None::<(Instant, i64)>;
        while !*is_stopping.borrow()
            && let [clock] = connection.script(CHECK)?[..]
        {
            // Subscribers time what is due by this machine's clock, and a session can be ended just before it notifies.
            let is_in_step = woken.is_some_and(|(at, then)| {
                let passed = Duration::from_millis(clock.saturating_sub(then).try_into().unwrap_or(u64::MAX));
                passed < QUIET_MAX && passed.abs_diff(at.elapsed()) < CLOCK_DRIFT_MAX
            });
            if !is_in_step {
                woken = Some((Instant::now(), clock));
                self.wake_all(true);
            }
            connection.idle(self.address.lease, is_stopping.wait_for(|is_stopping| *is_stopping));
        }
        Ok(())
    }

    /// Any user of the database can notify, so a topic is only ever a reason to look.
    fn wake(&self, topics: &str) {
        let topics: Vec<_> = topics.split(' ').flat_map(str::parse).map(Topic).collect();
        for (topic, sender) in &self.subscribers.lock().by_topic {
            if topics.contains(topic) || topics.contains(&Topic::EVERYTHING) {
                sender.send_modify(|_| ());
            }
        }
    }

    /// Whatever was announced while nobody listened is found by the look that follows.
    fn wake_all(&self, is_listening: bool) {
        let mut subscribers = self.subscribers.lock();
        subscribers.is_listening = is_listening;
        subscribers.by_topic.values().for_each(|sender| _ = sender.send_replace(is_listening));
    }
}
