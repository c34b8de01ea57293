//! Fires the schedules, looks for units that are due, and gives each a holder.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pawl_agent::{Agent, Observer};
use pawl_core::{Span, Time};
use pawl_engine::store::Topic;
use pawl_engine::units::{Timetable, Unit};
use pawl_engine::{Engine, Error, StoreError};
use tokio::sync::watch;
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use crate::limits::{ATTEMPTS_DEFAULT, BACKOFF_DEFAULT, CONCURRENCY_DEFAULT, CONCURRENCY_RANGE, LEASE_DEFAULT};
use crate::limits::{LEASE_LOOK_INTERVAL, LEASE_RANGE, RELEASE_WAIT, ROUNDS_PER_LEASE_DEFAULT};
use crate::limits::{TICK_GRACE, TROUBLE_PATIENCE, TROUBLE_REST};
use crate::{Listener, Schedule, Totals, WorkerEvent, lease};

/// How a worker works.
#[derive(Clone)]
pub struct Options {
    /// How many units it holds at once.
    pub concurrency: usize,
    pub lease: Duration,
    /// After this many rounds a unit goes to the back of the line.
    pub rounds_per_lease: u32,
    /// A message whose round fails this often is set aside.
    pub attempts: u32,
    /// The pause after the first failure. It doubles.
    pub backoff: Duration,
    /// Carries runs that began under another revision of their agent to this one.
    pub migrate: bool,
    /// Stops when all that is left waits for a person or for a later tick.
    pub until_idle: bool,
    pub listener: Option<Listener>,
    pub observer: Option<Arc<dyn Observer>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            concurrency: CONCURRENCY_DEFAULT,
            lease: LEASE_DEFAULT,
            rounds_per_lease: ROUNDS_PER_LEASE_DEFAULT,
            attempts: ATTEMPTS_DEFAULT,
            backoff: BACKOFF_DEFAULT,
            migrate: false,
            until_idle: false,
            listener: None,
            observer: None,
        }
    }
}

impl Options {
    fn check(&self) -> Result<(), String> {
        if !CONCURRENCY_RANGE.contains(&self.concurrency) {
            Err(format!("A worker holds 1 to {} units at once.", CONCURRENCY_RANGE.end()))
        } else if !LEASE_RANGE.contains(&self.lease) {
            Err(format!("A lease lasts from {} to {}.", Span(*LEASE_RANGE.start()), Span(*LEASE_RANGE.end())))
        } else if self.rounds_per_lease == 0 || self.attempts == 0 {
            Err("A worker needs at least one round for each lease, and one attempt for each message.".to_owned())
        } else {
            Ok(())
        }
    }
}

/// What a worker and its holders share.
pub(crate) struct Shared {
    engine: Engine,
    pub agents: Vec<Arc<Agent>>,
    pub options: Options,
    /// The agents whose set-up has served for a round.
    pub proven: Mutex<HashSet<String>>,
    totals: Mutex<Totals>,
}

impl Shared {
    /// As the last reload left it.
    pub(crate) fn engine(&self) -> Engine {
        self.engine.newest()
    }

    pub(crate) fn emit(&self, event: &WorkerEvent) {
        if let WorkerEvent::Round { next, .. } = event {
            self.totals.lock().count(*next);
        }
        self.options.listener.iter().for_each(|listener| listener(event));
    }
}

/// A schedule, and how far this worker knows it to be fired.
struct Clock {
    schedule: Schedule,
    timetable: Timetable,
    through: Option<Time>,
    next: Option<Time>,
}

/// The store's last error, and since when there have been errors with no success between them.
struct Outage {
    why: String,
    since: Instant,
}

/// Works through the inboxes of some agents. Any number may share a store.
pub struct Worker {
    shared: Arc<Shared>,
    ids: Arc<[String]>,
    clocks: Vec<Clock>,
    holders: JoinSet<Result<(), Error>>,
    held: HashMap<Id, Unit>,
    /// Units that met an error, and when. They are passed over for a while, so that they hold up no others.
    resting: HashMap<Unit, Instant>,
    stopping: watch::Sender<bool>,
    leases_read: Option<Instant>,
    outage: Option<Outage>,
    /// How long after the last look something can be due that nobody announces.
    next_in: Duration,
}

impl Worker {
    /// Checks the set-up, and starts nothing.
    pub fn new(engine: &Engine, agents: Vec<(Agent, Option<Schedule>)>, options: Options) -> Result<Self, String> {
        options.check()?;
        let ids: Arc<[String]> = agents.iter().map(|(agent, _)| agent.id.clone()).collect();
        if let Some((_, id)) = ids.iter().enumerate().find(|(at, id)| ids[..*at].contains(id)) {
            return Err(format!("Two agents have the id `{id}`, and so the same inboxes. Give each its own."));
        } else if ids.is_empty() {
            return Err("A worker needs an agent.".to_owned());
        }
        let (agents, schedules): (Vec<_>, Vec<_>) = agents.into_iter().unzip();
        let clock = |(id, schedule): (&String, Option<Schedule>)| {
            schedule.map(|schedule| Clock { timetable: schedule.timetable(id), schedule, through: None, next: None })
        };
        let agents = agents.into_iter().map(Arc::new).collect();
        Ok(Self {
            shared: Arc::new(Shared {
                engine: engine.clone(),
                agents,
                options,
                proven: Mutex::default(),
                totals: Mutex::default(),
            }),
            clocks: ids.iter().zip(schedules).filter_map(clock).collect(),
            ids,
            holders: JoinSet::new(),
            held: HashMap::new(),
            resting: HashMap::new(),
            stopping: watch::Sender::new(false),
            leases_read: None,
            outage: None,
            next_in: Duration::ZERO,
        })
    }

    /// Works until `stop`, then cancels its rounds and gives their leases back. Dropping it is as safe as a crash. An
    /// error says that it cannot go on: its epoch is past, an agent's first round finds the set-up wrong or, if it runs
    /// until it is idle, the store stays unusable.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<Totals, Error> {
        let ended = tokio::select! {
            () = pin!(stop) => Ok(()),
            ended = self.work() => ended,
        };
        self.stopping.send_replace(true);
        _ = timeout(RELEASE_WAIT, async { while self.holders.join_next().await.is_some() {} }).await;
        let totals = *self.shared.totals.lock();
        ended.map(|()| totals)
    }

    async fn work(&mut self) -> Result<(), Error> {
        let shared = self.shared.clone();
        if shared.options.until_idle {
            // What a probe can settle, and what has expired, is work too.
            shared.engine().actions.recover_all().await;
        }
        let mut news = shared.engine.journal.subscribe(Topic::UNITS);
        loop {
            match self.poll().await {
                Ok(true) if shared.options.until_idle => return Ok(()),
                Ok(idle) => self.outage = self.outage.take().filter(|_| !idle),
                Err(error) => {
                    self.tolerate(error)?;
                    self.next_in = Duration::ZERO;
                    sleep(TROUBLE_REST).await;
                }
            }
            let has_room = self.holders.len() < shared.options.concurrency;
            let mut ended = tokio::select! {
                Some(ended) = self.holders.join_next_with_id() => Some(ended),
                () = news.wait(sleep(self.next_in), shared.engine.journal.changed()), if has_room => None,
                () = sleep(LEASE_LOOK_INTERVAL), if !has_room => None,
            };
            while let Some(holder) = ended.take().or_else(|| self.holders.try_join_next_with_id()) {
                let (id, held) = holder.unwrap_or_else(|error| (error.id(), Ok(())));
                let unit = self.held.remove(&id);
                match held {
                    Ok(()) => self.outage = None,
                    Err(error) => {
                        self.resting.extend(unit.map(|unit| (unit, Instant::now())));
                        self.tolerate(error)?;
                    }
                }
            }
        }
    }

    /// Sends the ticks that have come, and starts as many holders as there is room for. It says whether all is idle.
    async fn poll(&mut self) -> Result<bool, Error> {
        let (engine, Shared { options, .. }) = (self.shared.engine(), &*self.shared.clone());
        let lapsed = self.leases_read.is_none_or(|read| read.elapsed() >= LEASE_LOOK_INTERVAL);
        self.leases_read = if lapsed { Some(Instant::now()) } else { self.leases_read };
        self.resting.retain(|_, since| since.elapsed() < TROUBLE_REST);
        let outlook =
            engine.units.due_units(self.ids.clone(), options.concurrency + self.resting.len(), lapsed).await?;
        for due in outlook.due {
            let passed_over = self.resting.contains_key(&due.unit) || self.held.values().any(|unit| *unit == due.unit);
            if self.holders.len() < options.concurrency && !passed_over {
                let (shared, unit, stop) = (self.shared.clone(), due.unit.clone(), self.stopping.subscribe());
                let holder = self.holders.spawn(async move { lease::hold(&shared, due, stop).await });
                self.held.insert(holder.id(), unit);
            }
        }
        let fired = self.fire(outlook.wall).await?;
        let ticks = self.clocks.iter().filter_map(|clock| clock.next).filter(|_| !options.until_idle);
        // A lease lapses with no write, when its time is over or its process ends.
        let leases = (!outlook.idle).then_some(LEASE_LOOK_INTERVAL);
        self.next_in = ticks.map(|tick| outlook.wall.until(tick)).chain(leases).fold(outlook.next_in, Duration::min);
        Ok(outlook.idle && !fired && self.holders.is_empty())
    }

    /// A worker that runs until it is idle fires only at its start, so that a frequent schedule cannot keep it alive.
    async fn fire(&mut self, now: Time) -> Result<bool, Error> {
        let (shared, mut fired) = (&self.shared, false);
        let is_due = |clock: &&mut Clock| {
            // The store's clock may have been set back.
            clock.through.is_none_or(|through| through > now + TICK_GRACE)
                || !shared.options.until_idle && clock.next.is_some_and(|next| next <= now)
        };
        for clock in self.clocks.iter_mut().filter(is_due) {
            let (sent, through) = shared.engine().units.fire(&clock.timetable, clock.through).await?;
            (clock.through, clock.next, fired) = (Some(through), clock.schedule.next_after(through), true);
            for sent in sent {
                shared.emit(&WorkerEvent::Fired { agent: sent.unit.agent, unit: sent.unit.name, message: sent.id });
            }
        }
        Ok(fired)
    }

    /// Tells of an error that the worker can outlast, and returns any other.
    fn tolerate(&mut self, error: Error) -> Result<(), Error> {
        let Error::Store(cause) = &error else { return Err(error) };
        let (why, last) = (cause.to_string(), self.outage.take());
        let since = last.as_ref().map_or_else(Instant::now, |last| last.since);
        let lasting = matches!(cause, StoreError::Damaged(_)) || since.elapsed() >= TROUBLE_PATIENCE;
        if lasting && self.shared.options.until_idle {
            return Err(error);
        } else if last.is_none_or(|last| last.why != why) {
            self.shared.emit(&WorkerEvent::StoreError { why: why.clone() });
        }
        self.outage = Some(Outage { why, since });
        Ok(())
    }
}
