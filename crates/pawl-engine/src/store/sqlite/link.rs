//! One connection, which runs a batch of jobs as one transaction.

use std::sync::Arc;

use super::connect::Database;
use super::liveness::Liveness;
use super::tables::{Begin, Sql};
use super::tail::Tail;
use super::transaction::{Transaction, WriteTo};
use crate::store::{Access, Job};

pub(super) type Jobs = Vec<Box<dyn Job>>;

pub(super) struct Link {
    database: Database,
    liveness: Arc<Liveness>,
    tail: Tail,
    /// Its last write left a tail, so it must bring the tables up to date when it is idle or closes.
    has_left_tail: bool,
    /// Its process makes one action, and would have to bring the tables up to date right afterwards.
    is_brief: bool,
}

impl Link {
    pub(super) fn new(database: Database, liveness: Arc<Liveness>, is_brief: bool) -> Self {
        Self { database, liveness, tail: Tail::default(), has_left_tail: false, is_brief }
    }

    pub(super) fn has_left_tail(&self) -> bool {
        self.has_left_tail
    }

    /// Runs the jobs in one transaction. One that fails is dropped, and the others run again. Returns those that could
    /// not begin without waiting. A write that nobody waits for, even of no jobs, brings the tables up to date.
    pub(super) fn transact(&mut self, mut jobs: Jobs, begin: Begin) -> Jobs {
        let is_awaited = jobs.iter().any(|job| job.access() == Access::Write);
        let catches_up = begin != Begin::Read && (self.is_brief || !is_awaited);
        let write_to = if catches_up { WriteTo::Tables } else { WriteTo::Tail };
        let committed = loop {
            let sql = match Sql::begin(&mut self.database, &self.liveness, begin) {
                Ok(sql) => sql,
                Err(_) if begin == Begin::WriteIfFree => return jobs,
                Err(error) => break Err(error),
            };
            if begin != Begin::Read && !catches_up {
                sql.pad_log();
            }
            let mut transaction = match Transaction::new(sql, std::mem::take(&mut self.tail), write_to) {
                Ok(transaction) => transaction,
                Err(error) => break Err(error),
            };
            let failed = |(at, job): (usize, &mut Box<dyn Job>)| Some((at, job.run(&mut transaction).err()?));
            let Some((at, error)) = jobs.iter_mut().enumerate().find_map(failed) else {
                break transaction.commit().map(|tail| self.tail = tail);
            };
            drop(transaction);
            jobs.remove(at).finish(Err(error));
            if jobs.is_empty() {
                return jobs;
            }
        };
        if jobs.is_empty() || (committed.is_ok() && begin != Begin::Read) {
            // If catching up failed, it is not tried again while idle. A later write tries, and reports the error.
            self.has_left_tail = committed.is_ok() && !self.tail.is_empty();
        }
        if committed.is_ok() {
            jobs.iter().rev().for_each(|job| job.note_commit());
        }
        jobs.into_iter().for_each(|job| job.finish(committed.clone()));
        Vec::new()
    }
}
