//! What an agent's run has recorded, so that it can go on in any process.

use std::sync::Arc;

use pawl_core::{Raw, Reason, Refusal, Time};
use serde::{Deserialize, Serialize};

use crate::caller::{Fence, check_name};
use crate::error::Error;
use crate::journal::{Journal, Transaction, chunks, decode, encode, payload_digest};
use crate::store::{EventQuery, StoreError};

pub(crate) const SUBJECTS: &str = "run/";
/// The kind of the record that says that the payloads before it were dropped.
pub const PRUNED: &str = "pruned";

/// Reads and writes the records of agents' runs.
#[derive(Clone)]
pub struct Runs {
    pub(crate) journal: Arc<Journal>,
}

/// One step of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub kind: String,
    /// Kept for ever, so it holds no task, arguments or results.
    pub facts: Raw,
    /// It can be pruned.
    #[serde(skip)]
    pub payload: Option<Raw>,
    /// When it was recorded. The journal sets it.
    #[serde(skip)]
    pub at: Time,
}

impl Record {
    pub fn new(kind: impl Into<String>, facts: Raw, payload: Option<Raw>) -> Self {
        Self { kind: kind.into(), facts, payload, at: Time::default() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Plain(Raw),
    Sealed(String),
}

impl Runs {
    /// All of a run's records, in order. A run that does not exist has none.
    pub async fn run_records(&self, run: &str) -> Result<Vec<Record>, Error> {
        check_name("run's name", run)?;
        let subject = format!("{SUBJECTS}{run}");
        let read = move |journal: &mut Transaction<'_>| {
            let (keys, damaged) = (&journal.settings.keys, || {
                StoreError::Damaged(format!("a record of {subject} is missing or changed"))
            });
            let rows = journal.tables.events(&EventQuery::Of(&subject), usize::MAX)?;
            let records = rows.into_iter().zip(1..).map(|(row, version)| {
                let key = keys.of_event(&row);
                let digest = row.payload.as_ref().map(|text| payload_digest(key, &subject, version, text));
                if row.version != version || (digest.is_some() && digest != row.payload_digest) {
                    return Err(damaged());
                }
                let stored = row.payload.map(|stored| journal.load_payload(&stored)).transpose()?;
                let payload = match stored.map(|text| decode(&text, "a run's record")).transpose()? {
                    Some(Stored::Sealed(sealed)) => {
                        Some(decode(&chunks::unseal(key, &sealed).ok_or_else(damaged)?, "a run's record")?)
                    }
                    Some(Stored::Plain(payload)) => Some(payload),
                    None => None,
                };
                Ok(Record { payload, at: row.at, ..decode(&row.body, "a run's record")? })
            });
            records.collect()
        };
        Ok(self.journal.read(read).await?)
    }

    /// Appends the record at `position`, from 0, and returns once it is on disk. It is refused as `busy` if another
    /// process has taken that position, and as `lease_lost` under a lost lease. The payload is encrypted if it may
    /// hold a value from the environment or any tool's `secret` field.
    pub async fn record_run(
        &self,
        run: &str,
        position: usize,
        record: Record,
        fence: Option<Fence>,
    ) -> Result<(), Error> {
        check_name("run's name", run)?;
        let subject = format!("{SUBJECTS}{run}");
        let payload = record.payload.clone().map(|payload| self.store_payload(&subject, payload)).transpose()?;
        let scopes =
            [self.journal.fence_scopes(fence.as_ref()), vec![self.journal.key().digest("run", &[run.as_bytes()])]]
                .concat();
        let append = move |journal: &mut Transaction<'_>| {
            let last = journal.tables.events(&EventQuery::LastOf(&subject), 1)?.pop().map_or(0, |row| row.version);
            if let Err(lost) = journal.check_fence(fence.as_ref())? {
                return Ok(Err(lost));
            } else if last != position as u64 {
                return Ok(Err(Refusal::new(
                    Reason::Busy,
                    "Another process has moved this run on. Run it again to see where it stands.",
                )));
            }
            journal.append(&subject, last + 1, &record, payload.as_deref()).map(|_| Ok(()))
        };
        Ok(self.journal.write(scopes, append).await??)
    }

    fn store_payload(&self, place: &str, payload: Raw) -> Result<String, StoreError> {
        // A secret may come back in a model's prose, where nothing names it, so a run that could meet one seals all.
        let secrets = self.journal.policy().tools.values().any(|tool| !tool.secret.is_empty());
        let stored = if secrets || self.journal.masker().may_mask(payload.get()) {
            Stored::Sealed(chunks::seal(self.journal.key(), place, payload.get())?)
        } else {
            Stored::Plain(payload)
        };
        encode(&stored)
    }
}
