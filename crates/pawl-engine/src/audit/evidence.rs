//! What evidence says, before it is signed. It is made from events alone, so it can hold nothing from a payload.

use std::collections::BTreeMap;

use pawl_core::{Action, ActionId, Digest, Event, Grantor, Reason, Refusal, Settler, State, Tier, Time, cut};
use serde::{Deserialize, Serialize};

use crate::checked::check_name;
use crate::journal::{Transaction, decode, event_mac, subject_of};
use crate::store::{EventQuery, EventRow, Listing, StoreError};
use crate::{Engine, Error, Record, format_time, runs};

/// What evidence is asked for.
#[derive(Clone, Debug)]
pub enum Extent {
    Run(String),
    /// The actions that were made at or after this time.
    Since(Time),
}

/// The same events always give the same evidence: it holds no time of its own.
#[derive(Debug, Serialize)]
pub struct Evidence {
    pub run: Option<String>,
    /// It holds only this principal's actions.
    pub caller: Option<String>,
    pub counts: BTreeMap<State, u64>,
    /// Oldest first.
    pub actions: Vec<Attested>,
    /// The steps of an agent's run.
    pub records: Vec<Happening>,
    /// The newest event of each lane: of those above for a run, and of the whole journal for a time.
    pub anchors: Vec<Anchor>,
}

#[derive(Debug, Serialize)]
pub struct Attested {
    id: ActionId,
    run: String,
    tool: String,
    tier: Tier,
    caller: String,
    epoch: u64,
    state: State,
    reason: Option<Reason>,
    grant: Option<Grantor>,
    approvers: Vec<String>,
    decided_by: Option<String>,
    observed: Option<Reason>,
    edits: Option<ActionId>,
    repeats: Option<ActionId>,
    undoes: Option<ActionId>,
    events: Vec<Happening>,
}

#[derive(Debug, Serialize)]
pub struct Happening {
    kind: String,
    at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<String>,
    /// The salted digest of its payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Digest>,
}

/// An event's place in the journal. Its `mac` covers every event before it in its lane.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Anchor {
    pub lane: u32,
    pub seq: u64,
    pub mac: Digest,
}

/// No lane is this long, and every store can hold the number.
const SEQ_MAX: u64 = i64::MAX as u64;

impl Engine {
    /// With a `caller`, other principals' actions do not exist.
    pub async fn evidence(&self, extent: Extent, caller: Option<String>) -> Result<Evidence, Error> {
        let (run, since) = match extent {
            Extent::Run(run) => (check_name("run's name", &run).map(|()| Some(run))?, None),
            Extent::Since(since) => (None, Some(since)),
        };
        self.sweep().await?;
        let gather = move |journal: &mut Transaction<'_>| {
            let (mut actions, mut records, mut anchors) = (Vec::new(), Vec::new(), BTreeMap::new());
            journal.each_action(Listing { run: run.clone(), since, ..Listing::default() }, |journal, action| {
                if caller.as_ref().is_none_or(|caller| action.is_callers(caller)) {
                    actions.push(attest(&journal.authentic_events(&subject_of(&action), &mut anchors)?, action)?);
                }
                Ok(())
            })?;
            actions.reverse();
            if let (Some(run), None) = (&run, &caller) {
                let rows = journal.authentic_events(&format!("{}{run}", runs::SUBJECTS), &mut anchors)?;
                records = rows.iter().map(record).collect::<Result<_, _>>()?;
            }
            let anchors = if since.is_some() { journal.heads()? } else { anchors.into_values().collect() };
            let mut counts = BTreeMap::new();
            actions.iter().for_each(|action| *counts.entry(action.state).or_default() += 1);
            Ok(Evidence { run: run.clone(), caller: caller.clone(), counts, actions, records, anchors })
        };
        match self.journal().read(gather).await? {
            Evidence { run: Some(run), anchors, .. } if anchors.is_empty() => {
                Err(Refusal::new(Reason::UnknownAction, format!("There is no run named `{}`.", cut(&run))).into())
            }
            evidence => Ok(evidence),
        }
    }

    /// How the journal differs from the one that `anchors` were taken from.
    pub async fn check_anchors(&self, anchors: Vec<Anchor>) -> Result<Vec<String>, StoreError> {
        let check = move |journal: &mut Transaction<'_>| {
            let mut problems = Vec::new();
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
        self.journal().read(check).await
    }
}

impl Transaction<'_> {
    fn event_at(&mut self, lane: u32, seq: u64) -> Result<Option<EventRow>, StoreError> {
        let next = self.tables.events(&EventQuery::AfterPlace(lane, seq.saturating_sub(1).min(SEQ_MAX)), 1)?.pop();
        Ok(next.filter(|row| (row.lane, row.seq) == (lane, seq)))
    }

    /// A subject's events, each checked against the chain, so that nothing that was edited gets signed.
    fn authentic_events(
        &mut self,
        subject: &str,
        anchors: &mut BTreeMap<u32, Anchor>,
    ) -> Result<Vec<EventRow>, StoreError> {
        let rows = self.tables.events(&EventQuery::Of(subject), usize::MAX)?;
        for (row, version) in rows.iter().zip(1..) {
            let previous = self.event_at(row.lane, row.seq.saturating_sub(1))?.map(|previous| previous.mac);
            if row.version != version || row.mac != event_mac(&self.terms.key, row, previous.unwrap_or_default()) {
                return Err(StoreError::Damaged(format!("an event of {subject} is missing or changed")));
            }
            if anchors.get(&row.lane).is_none_or(|anchor| anchor.seq < row.seq) {
                anchors.insert(row.lane, Anchor { lane: row.lane, seq: row.seq, mac: row.mac });
            }
        }
        Ok(rows)
    }

    /// The last event of each lane, found by halving.
    fn heads(&mut self) -> Result<Vec<Anchor>, StoreError> {
        let (mut heads, mut from) = (Vec::new(), (0, 0));
        while let Some(mut last) = self.tables.events(&EventQuery::AfterPlace(from.0, from.1), 1)?.pop() {
            let mut beyond = SEQ_MAX;
            while last.seq < beyond - 1 {
                let middle = last.seq.midpoint(beyond);
                match self.tables.events(&EventQuery::AfterPlace(last.lane, middle - 1), 1)?.pop() {
                    Some(later) if later.lane == last.lane => last = later,
                    _ => beyond = middle,
                }
            }
            heads.push(Anchor { lane: last.lane, seq: last.seq, mac: last.mac });
            from = (last.lane, last.seq);
        }
        Ok(heads)
    }
}

fn attest(rows: &[EventRow], action: Action) -> Result<Attested, StoreError> {
    let Action { opened, state, reason, approvers, decided_by, attempt, version, .. } = action;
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
        events: rows.iter().map(event).collect::<Result<_, _>>()?,
    })
}

fn event(row: &EventRow) -> Result<Happening, StoreError> {
    let (kind, by) = match decode(&row.body, "an event")? {
        Event::Granted { .. } | Event::Started(_) => (State::Started.to_string(), None),
        Event::Proposed { .. } => (State::Proposed.to_string(), None),
        Event::Approved { by } => (State::Approved.to_string(), Some(by)),
        Event::Closed { state, by, .. } => (state.to_string(), by),
        Event::Superseded { by, .. } => (State::Superseded.to_string(), Some(by)),
        Event::Settled { state, by: Settler::Person(by), .. } => (state.to_string(), Some(by)),
        Event::Settled { state, .. } => (state.to_string(), None),
        Event::Undone { by, .. } => (State::Undone.to_string(), Some(by)),
        Event::Joined { caller } => ("joined".into(), Some(caller)),
        Event::Resent { .. } => ("resent".into(), None),
        Event::HandedOver => ("handed_over".into(), None),
        Event::Repeated { .. } => ("repeated".into(), None),
        Event::Charged(_) => ("charged".into(), None),
        Event::Pruned => ("pruned".into(), None),
    };
    Ok(Happening { kind, at: format_time(row.at), by, outcome: None, digest: row.payload_digest })
}

fn record(row: &EventRow) -> Result<Happening, StoreError> {
    let record: Record = decode(&row.body, "a run's record")?;
    let outcome = super::prune::outcome_of(&record);
    Ok(Happening { kind: record.kind, at: format_time(row.at), by: None, outcome, digest: row.payload_digest })
}
