//! One connection, driven by the thread that uses it. Requests that are sent together cost one round trip.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{AsyncMessage, Client, Row, SimpleQueryMessage, Statement};

use super::address::Address;
use super::failure::Failure;
use super::limits::{ANSWER_WAIT, GOODBYE_WAIT, LOCK_WAIT, READER_IDLE_WAIT};

pub(super) type Value<'a> = &'a (dyn ToSql + Sync);

pub(super) enum Request<'a> {
    /// Statements that the server runs together, even if this process stalls. They give at most a column of numbers.
    Script(&'a str),
    /// One statement, which is prepared once.
    Query(&'a str, Vec<Value<'a>>),
    /// A statement whose failure says nothing of the requests before it, and is ignored.
    Optional(&'a str),
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) numbers: Vec<i64>,
    pub(super) rows: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Reader,
    Writer,
}

pub(super) struct Connection {
    pub(super) address: Arc<Address>,
    /// How long an answer may take.
    pub(super) patience: Duration,
    statements: HashMap<String, Statement>,
    // The client is dropped before the driver, which then says goodbye.
    client: Client,
    driver: Driver,
}

struct Driver {
    runtime: Option<Runtime>,
    task: Option<JoinHandle<()>>,
    /// Whether every request has been answered.
    quiet: bool,
}

impl Connection {
    pub(super) fn open(address: &Arc<Address>, role: Role) -> Result<Self, Failure> {
        Self::bare(address)?.set_up(role)
    }

    pub(super) fn set_up(mut self, role: Role) -> Result<Self, Failure> {
        self.script(&settings(&self.address, role)).map(|_| self)
    }

    /// One that has changed nothing of its session.
    pub(super) fn bare(address: &Arc<Address>) -> Result<Self, Failure> {
        Self::hearing(address, |_| ())
    }

    /// The same. `hear` is given the payload of each notification, while the connection is idle or answering.
    pub(super) fn hearing(address: &Arc<Address>, hear: impl Fn(&str) + Send + 'static) -> Result<Self, Failure> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::Broken(error.to_string()))?;
        let mut driver = Driver { runtime: Some(runtime), task: None, quiet: true };
        // The client's own time-out is for each host, and does not cover the handshake.
        let config = &address.config;
        let hosts = u32::try_from(config.get_hosts().len()).unwrap_or(1).max(1);
        let patience = config.get_connect_timeout().map_or(ANSWER_WAIT, |each| each.saturating_mul(hosts));
        let (client, task) = driver.wait(address, patience, async {
            let (client, mut socket) = config.connect(address.tls.clone()).await?;
            let carry = async move {
                while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        hear(notification.payload());
                    }
                }
            };
            Ok((client, tokio::spawn(carry)))
        })?;
        driver.task = Some(task);
        let (patience, statements) = (address.lease + ANSWER_WAIT, HashMap::new());
        Ok(Self { address: address.clone(), patience, statements, client, driver })
    }

    /// The first error ends the requests: those after it are not sent, or find their transaction aborted.
    pub(super) fn send(&mut self, requests: &[Request<'_>]) -> Result<Vec<Answer>, Failure> {
        let Self { address, patience, statements, client, driver } = self;
        let client = &*client;
        driver.wait(address, *patience, async {
            let new = requests.iter().filter_map(|request| match *request {
                Request::Query(sql, _) if !statements.contains_key(sql) => Some(sql),
                _ => None,
            });
            let prepare = |sql| async move { client.prepare(sql).await.map(|statement| (sql.to_owned(), statement)) };
            let prepared = try_join_all(new.map(prepare)).await?;
            statements.extend(prepared);
            try_join_all(requests.iter().map(async |request| {
                Ok(match request {
                    Request::Script(sql) => Answer { numbers: numbers(&client.simple_query(sql).await?), rows: vec![] },
                    Request::Optional(sql) => {
                        _ = client.batch_execute(sql).await;
                        Answer::default()
                    }
                    Request::Query(sql, values) => {
                        Answer { numbers: vec![], rows: client.query(&statements[*sql], values).await? }
                    }
                })
            }))
            .await
        })
    }

    pub(super) fn script(&mut self, sql: &str) -> Result<Vec<i64>, Failure> {
        Ok(self.send(&[Request::Script(sql)])?.pop().unwrap_or_default().numbers)
    }

    pub(super) fn query(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Vec<Row>, Failure> {
        Ok(self.send(&[Request::Query(sql, values.to_vec())])?.pop().unwrap_or_default().rows)
    }

    /// The first column of the first row, if there is one.
    pub(super) fn value<T: for<'a> FromSql<'a>>(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
    ) -> Result<Option<T>, Failure> {
        self.query(sql, values)?.first().map(|row| column(row, 0)).transpose()
    }

    /// Waits until the time is over, `stop` is ready or the server hangs up, whichever is first.
    pub(super) fn idle(&mut self, time: Duration, stop: impl Future) {
        let Driver { runtime: Some(runtime), task: Some(task), .. } = &mut self.driver else {
            return;
        };
        let hung_up = runtime.block_on(async {
            tokio::select! {
                _ = task => true,
                _ = timeout(time, stop) => false,
            }
        });
        if hung_up {
            self.driver.task = None;
        }
    }
}

impl Driver {
    fn wait<T>(
        &mut self,
        address: &Address,
        patience: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Failure> {
        let done =
            self.runtime.as_ref().and_then(|runtime| runtime.block_on(async { timeout(patience, work).await.ok() }));
        self.quiet = done.is_some();
        let done = done.ok_or_else(|| Failure::Broken(format!("no answer in {} s", patience.as_secs())))?;
        done.map_err(|error| Failure::of(&error, address))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else {
            return;
        };
        if let Some(task) = self.task.take().filter(|_| self.quiet) {
            _ = runtime.block_on(async { timeout(GOODBYE_WAIT, task).await });
        }
        // A name that is still being resolved must not hold up the thread.
        runtime.shutdown_background();
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, at: usize) -> Result<T, Failure> {
    row.try_get(at).map_err(|error| Failure::damaged(error.to_string()))
}

fn numbers(messages: &[SimpleQueryMessage]) -> Vec<i64> {
    let number = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => row.try_get(0).ok()??.parse().ok(),
        _ => None,
    };
    messages.iter().filter_map(number).collect()
}

/// What the store relies on, whatever the server's defaults are.
fn settings(address: &Address, role: Role) -> String {
    // A stalled writer loses its connection, and so its locks, when it loses its lease.
    let idle = if role == Role::Writer { address.lease } else { READER_IDLE_WAIT };
    // Every statement has an index, and a plan that was made while the tables were small must still use it.
    let plans = if role == Role::Writer { "force_generic_plan" } else { "auto" };
    format!(
        "SET search_path = {}; SET default_transaction_isolation = 'read committed';
         SET idle_in_transaction_session_timeout = {}; SET lock_timeout = {}; SET tcp_keepalives_idle = 60;
         SET plan_cache_mode = {plans}; SET jit = off; SET max_parallel_workers_per_gather = 0;
         SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
         SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'",
        address.quoted_schema(),
        idle.as_millis(),
        (address.lease + LOCK_WAIT).as_millis(),
    )
}
