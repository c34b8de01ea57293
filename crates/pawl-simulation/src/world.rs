//! What all parts of a run share: chance, the clock, the disk, the recipient and the history.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::history::{Entry, Fact};
use crate::random::Random;
use crate::recipient::Recipient;
use crate::tables::Disk;
use crate::twin::Twin;

/// The store's clock when a run begins.
const BEGINNING_US: i64 = 1_800_000_000_000_000;

/// Kinds of fault. Each seed gives each kind a rate of its own, often none, since one kind can hide another's bugs.
#[derive(Clone, Copy)]
pub(crate) enum Harm {
    Crash,
    Commit,
    Stall,
    Network,
    Tool,
    Clock,
    Epoch,
}

pub(crate) struct World {
    began: Instant,
    random: Mutex<Random>,
    /// For each [`Harm`], a multiple of its usual rate.
    weights: [u64; 7],
    calm: AtomicBool,
    clock: Mutex<Clock>,
    history: Mutex<Vec<Entry>>,
    pub(crate) disk: Mutex<Disk>,
    pub(crate) twin: Option<Twin>,
    pub(crate) committed: Notify,
    pub(crate) recipient: Mutex<Recipient>,
    pub(crate) lives: Mutex<Vec<Arc<Life>>>,
}

#[derive(Default)]
struct Clock {
    skew_us: i64,
    /// A store never gives an earlier time to a later transaction.
    latest_us: i64,
}

impl World {
    pub(crate) fn new(seed: u64, twin: Option<Twin>) -> Arc<Self> {
        let mut random = Random(seed);
        Arc::new(Self {
            began: Instant::now(),
            weights: std::array::from_fn(|_| [0, 0, 1, 2, 4][random.between(0, 4) as usize]),
            random: Mutex::new(random),
            calm: AtomicBool::new(false),
            clock: Mutex::default(),
            history: Mutex::default(),
            disk: Mutex::default(),
            twin,
            committed: Notify::new(),
            recipient: Mutex::default(),
            lives: Mutex::default(),
        })
    }

    pub(crate) fn between(&self, low: u64, high: u64) -> u64 {
        self.random.lock().between(low, high)
    }

    pub(crate) fn chance(&self, percent: u64) -> bool {
        self.between(0, 99) < percent
    }

    pub(crate) fn pick<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.between(0, (items.len() as u64).checked_sub(1)?) as usize)
    }

    pub(crate) async fn pause(&self, low_ms: u64, high_ms: u64) {
        tokio::time::sleep(Duration::from_millis(self.between(low_ms, high_ms))).await;
    }

    /// Whether a fault of this kind is due now.
    pub(crate) fn harms(&self, harm: Harm, per_mille: u64) -> bool {
        !self.is_calm() && self.between(0, 999) < per_mille * self.weights[harm as usize]
    }

    /// The same, and notes it if so.
    pub(crate) fn injects(&self, harm: Harm, per_mille: u64, name: &'static str) -> bool {
        let due = self.harms(harm, per_mille);
        if due {
            self.note(Fact::Fault(name));
        }
        due
    }

    pub(crate) fn is_calm(&self) -> bool {
        self.calm.load(Ordering::Relaxed)
    }

    /// From now on nothing fails, and a clock that was set back runs again.
    pub(crate) fn end_faults(&self) {
        self.calm.store(true, Ordering::Relaxed);
        let (now_us, mut clock) = (self.clock_us(), self.clock.lock());
        clock.skew_us = now_us - self.true_us();
    }

    pub(crate) fn steady_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    fn true_us(&self) -> i64 {
        BEGINNING_US + self.began.elapsed().as_micros() as i64
    }

    fn clock_us(&self) -> i64 {
        let mut clock = self.clock.lock();
        clock.latest_us = clock.latest_us.max(self.true_us() + clock.skew_us);
        clock.latest_us
    }

    /// The time of a new transaction.
    pub(crate) fn tick_us(&self) -> i64 {
        let now_us = self.clock_us() + 1;
        self.clock.lock().latest_us = now_us;
        now_us
    }

    pub(crate) fn jump_clock(&self, by_ms: i64) {
        self.note(Fact::ClockJumped { by_ms });
        self.clock.lock().skew_us += by_ms * 1000;
    }

    pub(crate) fn note(&self, fact: Fact) {
        let entry = Entry { steady_ms: self.steady_ms(), clock_us: self.clock_us(), fact };
        self.history.lock().push(entry);
    }

    pub(crate) fn take_history(&self) -> Vec<Entry> {
        std::mem::take(&mut self.history.lock())
    }

    pub(crate) fn new_life(&self) -> Arc<Life> {
        let mut lives = self.lives.lock();
        let life = Arc::new(Life { process: lives.len(), over: AtomicBool::new(false), ended: Notify::new() });
        lives.push(life.clone());
        life
    }

    pub(crate) fn crash(&self, life: &Life) {
        if !life.over.swap(true, Ordering::Relaxed) {
            self.note(Fact::Crashed { process: life.process });
            life.ended.notify_waiters();
        }
    }

    /// A step at which a process may crash. Says whether it still lives.
    pub(crate) fn survives(&self, life: &Life, per_mille: u64, step: &'static str) -> bool {
        if life.goes_on() && self.injects(Harm::Crash, per_mille, step) {
            self.crash(life);
        }
        life.goes_on()
    }
}

/// One life of one process.
pub(crate) struct Life {
    pub(crate) process: usize,
    over: AtomicBool,
    ended: Notify,
}

impl Life {
    pub(crate) fn goes_on(&self) -> bool {
        !self.over.load(Ordering::Relaxed)
    }

    /// Does `work`, and drops it if the process crashes first.
    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let ended = pin!(self.ended.notified());
        if !self.goes_on() {
            return None;
        }
        tokio::select! {
            biased;
            () = ended => None,
            value = work => self.goes_on().then_some(value),
        }
    }
}
