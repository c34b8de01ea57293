//! Checks the chain and the payloads, and rebuilds all that is derived to compare it. It holds one page at a time.

use std::sync::Arc;

use pawl_core::limits::PROBLEMS_MAX;
use pawl_core::{Action, Event, PayloadRef, Time};
use pawl_limits::audit::EVENTS_PER_PAGE;
use serde::Serialize;

use super::Audit;
use crate::journal::chunks::ChunkSum;
use crate::journal::{
    ACCOUNTS, Account, CHARGES, Transaction, charge_key, decode, encode, event_mac, payload_digest, row_of, subject_of,
};
use crate::runs;
use crate::runs::Record;
use crate::store::{ActionQuery, EventQuery, EventRow, Head, Listing, StoreError};
use crate::units::verify_message;

/// What `verify` found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    pub ok: bool,
    pub events: u64,
    pub actions: u64,
    /// The first hundred.
    pub problems: Vec<String>,
}

/// Is told how many events have been read. Each is read twice.
pub type Progress = Arc<dyn Fn(u64) + Send + Sync>;

impl Audit {
    pub async fn verify(&self, progress: Progress) -> Result<Verdict, StoreError> {
        let expected = self.journal.marker.as_ref().and_then(|marker| Some((marker.newest()?, marker.outdated())));
        let verify = move |journal: &mut Transaction<'_>| {
            let mut check = Check { journal, verdict: Verdict::default(), charges: 0, read: 0, progress: &*progress };
            for step in [Check::chain, Check::rotations, Check::subjects, Check::strays] {
                let done = step(&mut check);
                check.note(done)?;
            }
            if let Some((event, lost)) = &expected
                && check.verdict.problems.is_empty()
                && !check.journal.tables.has_event(event)?
            {
                check.verdict.problems.push(lost.to_string());
            }
            Ok(Verdict { ok: check.verdict.problems.is_empty(), ..check.verdict })
        };
        let mut verdict = self.journal.inspect(verify).await?;
        // A journal that is damaged cannot say which snapshots there should be.
        if verdict.ok {
            verdict.problems = self.retention.verify_snapshots().await?;
            verdict.problems.truncate(PROBLEMS_MAX);
            verdict.ok = verdict.problems.is_empty();
        }
        Ok(verdict)
    }
}

struct Check<'a, 't> {
    journal: &'a mut Transaction<'t>,
    verdict: Verdict,
    /// How many charges the events account for.
    charges: u64,
    read: u64,
    progress: &'a dyn Fn(u64),
}

/// One subject's events so far.
#[derive(Default)]
struct Subject {
    name: String,
    version: u64,
    action: Option<Action>,
    /// The versions whose payloads are gone.
    bare: Vec<u64>,
    broken: bool,
}

fn damaged<T>(problem: String) -> Result<T, StoreError> {
    Err(StoreError::Damaged(problem))
}

impl Check<'_, '_> {
    /// Keeps a finding of damage, and passes on any other error.
    fn note(&mut self, result: Result<(), StoreError>) -> Result<(), StoreError> {
        let Err(StoreError::Damaged(problem)) = result else { return result };
        if self.verdict.problems.len() < PROBLEMS_MAX {
            self.verdict.problems.push(problem);
        }
        Ok(())
    }

    fn page(&mut self, query: &EventQuery<'_>) -> Result<Vec<EventRow>, StoreError> {
        let page = self.journal.tables.events(query, EVENTS_PER_PAGE)?;
        self.read += page.len() as u64;
        (self.progress)(self.read);
        Ok(page)
    }

    fn chain(&mut self) -> Result<(), StoreError> {
        let (keys, mut head) = (&self.journal.settings.keys, Head::default());
        let mut chunks = ChunkSum::default();
        loop {
            let page = self.page(&EventQuery::AfterPlace(head.lane, head.seq))?;
            if page.is_empty() {
                return self.journal.verify_chunks(&chunks);
            }
            for row in page {
                let key = keys.of_event(&row);
                let last = if row.lane == head.lane { head } else { Head::default() };
                let digest = row.payload.as_ref().map(|text| payload_digest(key, &row.subject, row.version, text));
                let event = || format!("event {} (of {})", row.seq, row.subject);
                if row.seq != last.seq + 1 {
                    self.note(damaged(format!("the events between {} and {} are missing", last.seq, event())))?;
                } else if row.mac != event_mac(key, &row, last.mac) {
                    self.note(damaged(format!("{} was edited, moved or inserted", event())))?;
                } else if digest.is_some() && digest != row.payload_digest {
                    self.note(damaged(format!("the payload of {} was edited", event())))?;
                }
                row.payload.inspect(|stored| chunks.add_payload(keys.current(), stored));
                head = Head { lane: row.lane, seq: row.seq, mac: row.mac };
                self.verdict.events += 1;
            }
        }
    }

    /// The holder of an old key could sign another past. Each rotation says how the true one ended.
    fn rotations(&mut self) -> Result<(), StoreError> {
        for &(lane, seq, mac) in self.journal.settings.keys.retired().flat_map(|retired| &retired.ends) {
            if !self.journal.tables.has_event(&Head { lane, seq, mac })? {
                return damaged(format!("the events up to {seq} are not those from before the key was rotated"));
            }
        }
        Ok(())
    }

    fn subjects(&mut self) -> Result<(), StoreError> {
        let mut subject = Subject::default();
        loop {
            let page = self.page(&EventQuery::AfterSubject(&subject.name, subject.version))?;
            if page.is_empty() {
                let compared = self.compare(subject);
                return self.note(compared);
            }
            for row in page {
                if row.subject != subject.name {
                    let next = Subject { name: row.subject.clone(), ..Subject::default() };
                    let compared = self.compare(std::mem::replace(&mut subject, next));
                    self.note(compared)?;
                }
                let folded = if subject.broken { Ok(()) } else { subject.fold(&row) };
                (subject.version, subject.broken) = (row.version, subject.broken || folded.is_err());
                self.note(folded)?;
            }
        }
    }

    /// Compares what a subject's events come to with what is stored.
    fn compare(&mut self, subject: Subject) -> Result<(), StoreError> {
        verify_message(self.journal, &subject.name)?;
        let Some(mut action) = subject.action.filter(|_| !subject.broken) else {
            return if subject.bare.is_empty() {
                Ok(())
            } else {
                damaged(format!("a payload of {} is missing", subject.name))
            };
        };
        self.journal.settings.keys.toggle_digests(&mut action.opened, action.created);
        let (id, tables) = (action.id(), &mut *self.journal.tables);
        self.verdict.actions += 1;
        self.charges += action.spends().len() as u64;
        let stored = tables.actions(&ActionQuery::Id(id), 1)?.pop();
        if subject_of(&action) != subject.name || stored != Some(row_of(&self.journal.settings.keys, &action)?) {
            return damaged(format!("the state of action {id} is not what its events come to"));
        } else if action.payloads.iter().any(|PayloadRef(version, _)| subject.bare.contains(version)) {
            return damaged(format!("a payload of action {id} is missing"));
        }
        for charge in action.spends() {
            let counted = tables.item(&format!("{ACCOUNTS}{}", charge.account))?.is_some();
            if !counted
                || tables.item(&charge_key(action.id(), action.started, charge))? != Some(encode(&charge.amount)?)
            {
                return damaged(format!("what action {id} spent of a budget was edited"));
            }
        }
        Ok(())
    }

    /// Finds rows that no event accounts for, and sums that are not those of their charges.
    fn strays(&mut self) -> Result<(), StoreError> {
        let (mut actions, mut charges) = (0, 0);
        let counted = self.journal.each_action(Listing::default(), |_, _| {
            actions += 1;
            Ok(())
        });
        counted?;
        if actions != self.verdict.actions {
            return damaged(format!(
                "there are {actions} actions, and the events account for {}",
                self.verdict.actions
            ));
        }
        self.journal.each_item(CHARGES, &format!("{CHARGES}~"), |_, _, _| {
            charges += 1;
            Ok(())
        })?;
        if charges != self.charges {
            return damaged(format!("the budgets hold {charges} charges, and the events account for {}", self.charges));
        }
        self.journal.each_item(ACCOUNTS, &format!("{ACCOUNTS}~"), |journal, key, text| {
            let account: Account = decode(text, "a budget")?;
            let sum = journal.sum(key.trim_start_matches(ACCOUNTS), account.since, Time(i64::MAX))?;
            if sum == account.total {
                Ok(())
            } else {
                damaged(format!("a budget's total is {}, and its charges come to {sum}", account.total))
            }
        })
    }
}

impl Subject {
    fn fold(&mut self, row: &EventRow) -> Result<(), StoreError> {
        if row.version != self.version + 1 {
            return damaged(format!("an event of {} is missing", self.name));
        }
        self.bare.extend((row.payload.is_none() && row.payload_digest.is_some()).then_some(row.version));
        if self.name.starts_with(runs::SUBJECTS) && decode::<Record>(&row.body, "a run's record")?.kind == runs::PRUNED
        {
            self.bare.clear();
        } else if self.name.starts_with("action/") {
            let event: Event = decode(&row.body, &format!("an event of {}", self.name))?;
            let folded = match &mut self.action {
                Some(action) => action.apply(&event, row.at, row.payload_digest),
                None => Action::open(&event, row.at, row.payload_digest).map(|action| self.action = Some(action)),
            };
            return folded.or_else(|error| damaged(error.to_string()));
        }
        Ok(())
    }
}
