//! What evidence says, before it is signed. It is made from events alone, so it can hold nothing from a payload.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use pawl_core::limits::ROWS_PER_PAGE;
use pawl_core::{Action, ActionId, Digest, Event, Grantor, Periods, Reason, Refusal, Settler, State, Tier, Time, cut};
use pawl_limits::audit::{EVIDENCE_HELD_BYTES_MAX, EVIDENCE_MARGIN_EVENTS};
use serde::Serialize;
use tempfile::SpooledTempFile;

use super::Audit;
use crate::caller::check_name;
use crate::error::Error;
use crate::journal::{ACTIONS, Anchor, SEQ_MAX, Transaction, decode, encode, event_mac, subject_of};
use crate::progress::ProgressReporter;
use crate::report::format_time;
use crate::runs;
use crate::runs::Record;
use crate::store::{ActionQuery, EventRow, Listing, StoreError};

/// What evidence is asked for.
#[derive(Clone, Debug)]
pub enum Extent {
    Run(String),
    /// The actions that were made at or after this time.
    Since(Time),
}

/// The same events always give the same evidence: it holds no time of its own.
#[derive(Debug)]
pub struct Evidence {
    pub run: Option<String>,
    /// It holds only this principal's actions.
    pub caller: Option<String>,
    pub counts: BTreeMap<State, u64>,
    /// One on each line.
    actions: SpooledTempFile,
    /// The steps of an agent's run.
    pub records: Vec<EvidenceEvent>,
    /// The newest event of each lane: of those above for a run, and of the whole journal for a time.
    pub anchors: Vec<Anchor>,
}

impl Evidence {
    /// Oldest first, each as the JSON that is signed.
    pub fn actions(&mut self) -> io::Result<impl Iterator<Item = io::Result<String>>> {
        self.actions.rewind()?;
        Ok(BufReader::new(&mut self.actions).lines())
    }
}

/// Here and in [`EvidenceEvent`] the fields are in the order of their names, as they are signed.
#[derive(Serialize)]
struct Attested {
    approvers: Vec<String>,
    caller: String,
    decided_by: Option<String>,
    edits: Option<ActionId>,
    epoch: u64,
    events: Vec<EvidenceEvent>,
    grant: Option<Grantor>,
    id: ActionId,
    observed: Option<Reason>,
    reason: Option<Reason>,
    repeats: Option<ActionId>,
    run: String,
    state: State,
    tier: Tier,
    tool: String,
    undoes: Option<ActionId>,
}

#[derive(Debug, Serialize)]
pub struct EvidenceEvent {
    at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    /// The salted digest of its payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Digest>,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<String>,
}

impl Audit {
    /// With a `caller`, other principals' actions do not exist.
    pub async fn evidence(&self, extent: Extent, caller: Option<String>) -> Result<Evidence, Error> {
        let (run, since) = match extent {
            Extent::Run(run) => (check_name("run's name", &run).map(|()| Some(run))?, None),
            Extent::Since(since) => (None, Some(since)),
        };
        self.journal.sweep().await?;
        let (listing, reporter) = (Listing { run, since, ..Listing::default() }, self.journal.reporter.clone());
        let gather =
            move |journal: &mut Transaction<'_>| gather_evidence(journal, &listing, caller.as_deref(), &reporter);
        match self.journal.read(gather).await? {
            Evidence { run: Some(run), anchors, .. } if anchors.is_empty() => {
                Err(Refusal::new(Reason::UnknownAction, format!("There is no run named `{}`.", cut(&run))).into())
            }
            evidence => Ok(evidence),
        }
    }

    /// How the journal differs from the one that `anchors` were taken from. `signer` is the position, among
    /// [`Journal::keys`](crate::Journal::keys), of the key that vouches for them.
    pub async fn check_anchors(&self, anchors: Vec<Anchor>, signer: usize) -> Result<Vec<String>, StoreError> {
        let check = move |journal: &mut Transaction<'_>| {
            let mut problems = Vec::new();
            let retired = journal.settings.keys.retired().nth(signer);
            if retired.is_some_and(|key| anchors.iter().any(|anchor| !key.has_signed(anchor.lane, anchor.seq))) {
                problems.push("it is signed with an old key, and names events from after that key was rotated".into());
            }
            for &Anchor { lane, seq, mac } in &anchors {
                match journal.event_at(lane, seq)? {
                    Some(row) if row.mac == mac => {}
                    Some(_) => problems.push(format!(
                        "event {seq} of lane {lane} is not the one in the evidence: the journal was cut back or \
                         replaced, and written to since"
                    )),
                    None => problems.push(format!(
                        "event {seq} of lane {lane} is missing: the journal's newest events were cut off"
                    )),
                }
            }
            Ok(problems)
        };
        self.journal.read(check).await
    }
}

fn gather_evidence(
    journal: &mut Transaction<'_>,
    listing: &Listing,
    caller: Option<&str>,
    reporter: &ProgressReporter,
) -> Result<Evidence, StoreError> {
    let mut spool = BufWriter::new(SpooledTempFile::new(EVIDENCE_HELD_BYTES_MAX));
    let (mut counts, mut anchors, mut listed, mut span) = (BTreeMap::new(), BTreeMap::new(), 0, None);
    let mut widen = |at: Time| span = Some(span.map_or((at, at), |(first, last)| (at.min(first), at.max(last))));
    let (pages, mut counter) = (pages(journal, listing, reporter)?, reporter.begin("Actions attested"));
    for page in pages.iter().rev() {
        for action in journal.actions(&ActionQuery::Listed(page), ROWS_PER_PAGE)?.into_iter().rev() {
            if listing.run.as_ref().is_some_and(|run| *run != action.opened.run) {
                return Err(StoreError::Damaged(format!("action {} is filed under another run", action.id())));
            }
            listed += 1;
            widen(action.created);
            counter.add(1);
            if caller.is_none_or(|caller| action.is_callers(caller)) {
                *counts.entry(action.state).or_default() += 1;
                let attested = attest(&journal.authentic_events(&subject_of(&action), &mut anchors)?, action)?;
                writeln!(spool, "{}", encode(&attested)?).map_err(unspooled)?;
            }
        }
    }
    drop(counter);
    let mut records = Vec::new();
    if let (Some(run), None) = (&listing.run, caller) {
        let rows = journal.authentic_events(&format!("{}{run}", runs::SUBJECTS), &mut anchors)?;
        rows.iter().for_each(|row| widen(row.at));
        records = rows.iter().map(|row| record(row, &journal.clock.periods)).collect::<Result<_, _>>()?;
    }
    let opened = openings(journal, listing, span, reporter)?;
    if opened != listed {
        return Err(StoreError::Damaged(format!("{listed} actions were found, and the events account for {opened}")));
    }
    let anchors = if listing.since.is_some() { journal.heads()? } else { anchors.into_values().collect() };
    let actions = spool.into_inner().map_err(|error| unspooled(error.into_error()))?;
    Ok(Evidence { run: listing.run.clone(), caller: caller.map(str::to_owned), counts, actions, records, anchors })
}

/// The listing of each page, newest first, so that they can be read in the other order.
fn pages(
    journal: &mut Transaction<'_>,
    listing: &Listing,
    reporter: &ProgressReporter,
) -> Result<Vec<Listing>, StoreError> {
    let (mut pages, mut next, mut counter) = (Vec::new(), Some(listing.clone()), reporter.begin("Actions found"));
    while let Some(page) = next {
        let rows = journal.tables.actions(&ActionQuery::Listed(&page), ROWS_PER_PAGE)?;
        counter.add(rows.len());
        let before = rows.get(ROWS_PER_PAGE - 1).map(|last| (last.created, last.id.clone()));
        next = before.is_some().then(|| Listing { before, ..listing.clone() });
        pages.push(page);
    }
    Ok(pages)
}

/// How many actions of the listing the chain has, since a row can be hidden without the key and an event cannot.
/// Nothing but the rows says when a run was, so that is looked for around their `span`.
fn openings(
    journal: &mut Transaction<'_>,
    listing: &Listing,
    span: Option<(Time, Time)>,
    reporter: &ProgressReporter,
) -> Result<u64, StoreError> {
    let (keys, mut count, mut counter) = (&journal.settings.keys, 0, reporter.begin("Events checked"));
    for lane in journal.lanes()? {
        let (first, last) = match (listing.since, span) {
            // The event before the time is checked too, which shows that the range begins early enough.
            (Some(since), _) => (journal.last_before(lane, since)?, SEQ_MAX),
            (None, Some((first, last))) => (
                journal.last_before(lane, first)?.saturating_sub(EVIDENCE_MARGIN_EVENTS),
                journal.last_before(lane, last)?.saturating_add(EVIDENCE_MARGIN_EVENTS),
            ),
            (None, None) => break,
        };
        let mut previous = journal.event_at(lane, first.saturating_sub(1))?.map(|row| row.mac).unwrap_or_default();
        journal.each_event(lane, first..=last, |row| {
            if row.mac != event_mac(keys.of_event(&row), &row, previous) {
                return Err(StoreError::Damaged(format!(
                    "event {} was edited, or those before it are missing",
                    row.seq
                )));
            }
            previous = row.mac;
            counter.add(1);
            count += u64::from(opens(&row, listing)?);
            Ok(())
        })?;
    }
    Ok(count)
}

/// Whether it is the first event of an action of the listing.
fn opens(row: &EventRow, listing: &Listing) -> Result<bool, StoreError> {
    if row.version != 1 || !row.subject.starts_with(ACTIONS) || Some(row.at) < listing.since {
        return Ok(false);
    }
    let Some(run) = &listing.run else { return Ok(true) };
    let event = decode(&row.body, "an event")?;
    Ok(matches!(event, Event::Granted { opened, .. } | Event::Proposed { opened, .. } if opened.run == *run))
}

fn unspooled(error: io::Error) -> StoreError {
    let folder = std::env::temp_dir();
    StoreError::Unavailable(format!(
        "the evidence cannot be held in {} until it is signed ({error}). Set TMPDIR to a folder with room",
        folder.display()
    ))
}

fn attest(rows: &[EventRow], action: Action) -> Result<Attested, StoreError> {
    let Action { opened, state, reason, approvers, decided_by, attempt, version, periods, .. } = action;
    if rows.len() as u64 != version {
        return Err(StoreError::Damaged(format!("the state of action {} is not what its events come to", opened.id)));
    }
    Ok(Attested {
        id: opened.id,
        run: opened.run,
        tool: opened.tool,
        tier: opened.tier,
        caller: opened.caller,
        epoch: opened.epoch,
        state,
        reason,
        grant: attempt.map(|attempt| attempt.grantor),
        approvers,
        decided_by,
        observed: opened.observed,
        edits: opened.edits,
        repeats: opened.repeats,
        undoes: opened.undoes.map(|undoes| undoes.target),
        events: rows.iter().map(|row| event(row, &periods)).collect::<Result<_, _>>()?,
    })
}

fn event(row: &EventRow, periods: &Periods) -> Result<EvidenceEvent, StoreError> {
    let (kind, by) = match decode(&row.body, "an event")? {
        Event::Granted { .. } | Event::Started(_) => (State::Started.to_string(), None),
        Event::Proposed { .. } | Event::InputAsked(_) => (State::Proposed.to_string(), None),
        Event::Approved { by, .. } => (State::Approved.to_string(), Some(by)),
        Event::Closed { state, by, .. } => (state.to_string(), by),
        Event::Superseded { by, .. } => (State::Superseded.to_string(), Some(by)),
        Event::Settled { state, by: Settler::Person(by), .. } => (state.to_string(), Some(by)),
        Event::Settled { state, .. } => (state.to_string(), None),
        Event::Undone { by, .. } => (State::Undone.to_string(), Some(by)),
        Event::ApprovalsRaised(_) => ("approvals_raised".into(), None),
        Event::ApprovalsVoided(_) => ("approvals_voided".into(), None),
        Event::Redone { by, .. } => ("redone".into(), Some(by)),
        Event::FilesNoted { .. } => ("files_noted".into(), None),
        Event::SnapshotDropped => ("snapshot_dropped".into(), None),
        Event::Joined { caller } => ("joined".into(), Some(caller)),
        Event::Resent { .. } => ("resent".into(), None),
        Event::Inquired { by } => ("probed".into(), by),
        Event::ServerRestarted => ("server_restarted".into(), None),
        Event::Delayed => ("delayed".into(), None),
        Event::HandedOver => ("handed_over".into(), None),
        Event::Repeated { .. } => ("repeated".into(), None),
        Event::Charged(_) => ("charged".into(), None),
        Event::Refunded => ("refunded".into(), None),
        Event::Pruned => ("pruned".into(), None),
        Event::Erased { by } => ("erased".into(), Some(by)),
    };
    Ok(EvidenceEvent { kind, at: format_time(periods.wall(row.at)), by, outcome: None, digest: row.payload_digest })
}

fn record(row: &EventRow, periods: &Periods) -> Result<EvidenceEvent, StoreError> {
    let record: Record = decode(&row.body, "a run's record")?;
    let outcome = super::prune::outcome_of(&record);
    Ok(EvidenceEvent {
        kind: record.kind,
        at: format_time(periods.wall(row.at)),
        by: None,
        outcome,
        digest: row.payload_digest,
    })
}
