//! The store in PostgreSQL, shared by several machines.
//!
//! A writer takes its jobs' scopes and a lane as advisory `locks`, and only then a snapshot. Two writers that race for
//! one row, or for one version of a subject, are told apart by the server, and the loser runs again.

mod address;
mod connection;
mod failure;
mod known;
mod lease;
mod listener;
mod locks;
mod overlap;
mod pool;
mod pooler;
mod prefetch;
mod purge;
mod reader;
mod rows;
mod schema;
mod tables;
mod tls;
mod unsent;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use pawl_core::Owner;
use pawl_core::limits::POLL_INTERVAL;
use pawl_limits::postgres as limits;
use tokio::sync::{Notify, oneshot, watch};

use self::address::Address;
use self::connection::Connection;
use self::failure::Failure;
use self::limits::{CROWD_MIN, GOODBYE_WAIT, READERS_MAX, VACUUM_WAIT, WRITERS_MAX};
use self::listener::Listener;
use self::locks::LockSpace;
use self::overlap::Overlap;
use self::pool::{Entry, Pool};
use self::reader::Reader;
use self::writer::Writer;
use super::{Access, Job, Store, StoreError, Subscription, Topic};

struct Postgres {
    shared: Arc<Shared>,
    readers: Arc<Pool>,
    writers: Arc<Pool>,
    patient: Arc<Pool>,
    listener: Arc<Listener>,
}

struct Shared {
    address: Arc<Address>,
    space: LockSpace,
    overlap: Overlap,
    committed: Notify,
    /// The thread that renews the lease, from the first write on: what stops it, and what says that it has stopped.
    keeper: Mutex<Option<(watch::Sender<()>, oneshot::Receiver<()>)>>,
}

/// Opens the journal at a `postgres://` URL, making its schema if need be.
pub async fn open(url: &str, owner: Owner) -> Result<Arc<dyn Store>, StoreError> {
    let address = Arc::new(Address::parse(url, owner)?);
    let space = LockSpace(apart(&address, schema::prepare).await?);
    Ok(start(address, space))
}

/// The same, but `None` where there is no journal.
pub(crate) async fn open_existing(url: &str, owner: Owner) -> Result<Option<Arc<dyn Store>>, StoreError> {
    let address = Arc::new(Address::parse(url, owner)?);
    let prepare =
        |connection: &mut Connection| schema::exists(connection)?.then(|| schema::prepare(connection)).transpose();
    Ok(apart(&address, prepare).await?.map(|space| start(address, LockSpace(space))))
}

/// Says which journal the URL leads to, and nothing of how to log in.
pub(crate) fn name(url: &str) -> Result<String, StoreError> {
    let address = Address::parse(url, Owner(String::new()))?;
    let database = address.config.get_dbname().or(address.config.get_user()).unwrap_or_default();
    Ok(format!("{} (database {database}, schema {})", address.name(), address.schema))
}

fn start(address: Arc<Address>, space: LockSpace) -> Arc<dyn Store> {
    let (overlap, committed, keeper) = Default::default();
    let shared = Arc::new(Shared { address: address.clone(), space, overlap, committed, keeper });
    let writers = |count, patient: Option<Arc<Pool>>| {
        let shared = shared.clone();
        Pool::new(count, CROWD_MIN, move |slot| Writer::serve(shared.clone(), patient.clone(), slot))
    };
    let patient = writers(1, None);
    let writers = writers(WRITERS_MAX, Some(patient.clone()));
    let listener = Listener::new(address.clone(), space);
    let readers = Pool::new(READERS_MAX, 1, move |slot| Reader::serve(address.clone(), slot));
    Arc::new(Postgres { shared, readers, writers, patient, listener })
}

/// Does one piece of work on a thread and a connection of its own.
async fn apart<T: Send + 'static>(
    address: &Arc<Address>,
    work: fn(&mut Connection) -> Result<T, Failure>,
) -> Result<T, StoreError> {
    let ((reply, answer), own) = (oneshot::channel(), address.clone());
    let done = async {
        spawn(move || _ = reply.send(pooler::open_unpooled(&own).and_then(|mut opened| work(&mut opened))))?;
        answer.await.map_err(|stopped| Failure::Broken(stopped.to_string()))?
    };
    done.await.map_err(|failure| failure.explain(address))
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Failure> {
    let failed = |error| Failure::Final(StoreError::Unavailable(format!("the journal cannot start a thread: {error}")));
    std::thread::Builder::new().name("pawl-store".into()).spawn(work).map(drop).map_err(failed)
}

impl Shared {
    fn keep_lease(&self) -> Result<(), Failure> {
        let mut keeper = self.keeper.lock();
        if keeper.is_none() {
            let ((stop, stopping), (running, stopped)) = (watch::channel(()), oneshot::channel());
            let address = self.address.clone();
            spawn(move || {
                lease::keep(&address, stopping);
                drop(running);
            })?;
            *keeper = Some((stop, stopped));
        }
        Ok(())
    }
}

#[async_trait]
impl Store for Postgres {
    fn owner(&self) -> Owner {
        self.shared.address.owner.clone()
    }

    fn submit(&self, job: Box<dyn Job>) {
        let pool = if job.access() == Access::Read { &self.readers } else { &self.writers };
        let locks = job.scopes().iter().map(|scope| self.shared.space.key(scope)).collect();
        pool.submit(Entry { job, locks, alone: false });
    }

    async fn changed(&self) {
        _ = tokio::time::timeout(POLL_INTERVAL, self.shared.committed.notified()).await;
    }

    fn subscribe(&self, topic: Topic) -> Subscription {
        self.listener.subscribe(topic)
    }

    async fn scrub(&self) -> Result<(), StoreError> {
        let vacuum = |connection: &mut Connection| {
            connection.patience = VACUUM_WAIT;
            connection.script("VACUUM events, items").map(drop)
        };
        apart(&self.shared.address, vacuum).await
    }

    async fn purge(&self) -> Result<(), StoreError> {
        apart(&self.shared.address, purge::rewrite_tables).await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn close(&self) {
        self.listener.stop();
        for pool in [&self.readers, &self.writers, &self.patient] {
            pool.stopped().await;
        }
        let stopped = self.shared.keeper.lock().take().map(|(_stop, stopped)| stopped);
        if let Some(stopped) = stopped {
            _ = tokio::time::timeout(GOODBYE_WAIT * 2, stopped).await;
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.listener.stop();
        [&self.readers, &self.writers, &self.patient].into_iter().for_each(|pool| pool.stop());
    }
}
