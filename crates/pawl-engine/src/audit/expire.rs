//! Prunes by age, as the setting `retention` asks. The processes of one journal take turns, so none has to be told to.

use std::time::Duration;

use pawl_core::limits::LOST_ANSWER_WINDOW;
use pawl_core::{Per, Policy, Time};
use pawl_limits::audit::{RETENTION_CHECK_INTERVAL, RETENTION_INTERVAL};

use super::Audit;
use super::prune::Pass;
use crate::journal::Transaction;
use crate::store::StoreError;

/// The item that says when the last round began.
const LAST_ROUND: &str = "retention";

/// The age at which payloads go, and the time between two rounds. A budget that is edited counts its window again from
/// the arguments, so those stay for as long as any budget looks back.
fn terms(policy: &Policy) -> Option<(Duration, Duration)> {
    let windows = policy.budgets.iter().map(|budget| match budget.per {
        Per::Window(span) => span.0,
        Per::Run => LOST_ANSWER_WINDOW,
    });
    let (retention, (shortest, longest)) = (policy.retention?, RETENTION_INTERVAL.into_inner());
    Some((windows.fold(retention, Duration::max), (retention / 10).clamp(shortest, longest)))
}

impl Audit {
    /// Prunes if a round is due. It takes what was too old at the round before, so a clock that is wrong for a moment
    /// drops nothing early. It does not rewrite the database, which would hold up changes.
    pub async fn expire(&self) -> Result<(), StoreError> {
        let Some((age, interval)) = terms(self.journal.policy()) else { return Ok(()) };
        let is_due = move |journal: &mut Transaction<'_>| {
            Ok(journal.record::<Time>(LAST_ROUND)?.is_none_or(|last| last <= journal.clock.ago(interval)))
        };
        let begin = move |journal: &mut Transaction<'_>| {
            if !is_due(journal)? {
                return Ok(None);
            }
            let (last, now) = (journal.record::<Time>(LAST_ROUND)?, journal.now);
            journal.put_record(LAST_ROUND, &now).map(|()| last.map(|last| journal.clock.before(last, age)))
        };
        if self.journal.read(is_due).await?
            && let Some(before) = self.journal.write(vec![self.journal.key().digest(LAST_ROUND, &[])], begin).await?
        {
            self.journal.sweep().await?;
            self.prune_parts(before, Pass::All).await?;
        }
        Ok(())
    }

    /// The same for as long as the process lives. `failed` is told why a round did not end.
    pub async fn keep_expiring(&self, failed: impl Fn(StoreError)) {
        let Some((_, interval)) = terms(self.journal.policy()) else { return };
        loop {
            self.expire().await.unwrap_or_else(&failed);
            tokio::time::sleep(interval.min(RETENTION_CHECK_INTERVAL)).await;
        }
    }
}
