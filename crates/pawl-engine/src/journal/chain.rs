//! The keyed chain of events.

use std::collections::BTreeMap;

use pawl_core::{Digest, Key};
use serde::{Deserialize, Serialize};

use super::{Transaction, encode};
use crate::store::{EventQuery, EventRow, StoreError};

/// Keyed, so that a short payload cannot be guessed from it, and tied to its event, so that equal payloads look unlike.
pub(crate) fn payload_digest(key: &Key, subject: &str, version: u64, payload: &str) -> Digest {
    key.digest("payload", &[subject.as_bytes(), &version.to_be_bytes(), payload.as_bytes()])
}

/// What `row.mac` must be, if the event before it in its lane has `previous`.
pub(crate) fn event_mac(key: &Key, row: &EventRow, previous: Digest) -> Digest {
    let payload = row.payload_digest.as_ref().map_or(&[][..], |digest| &digest.0);
    let (lane, seq, version, at) =
        (row.lane.to_be_bytes(), row.seq.to_be_bytes(), row.version.to_be_bytes(), row.at.0.to_be_bytes());
    key.digest(
        "event",
        &[&previous.0, &lane, &seq, row.subject.as_bytes(), &version, &at, row.body.as_bytes(), payload],
    )
}

impl Transaction<'_> {
    /// Appends an event, and returns its payload's digest.
    pub(crate) fn append(
        &mut self,
        subject: &str,
        version: u64,
        body: &impl Serialize,
        payload: Option<&str>,
    ) -> Result<Option<Digest>, StoreError> {
        let (key, head) = (self.settings.keys.current(), self.tables.head()?);
        let payload = payload.map(|text| self.store_payload(text)).transpose()?;
        let digest = payload.as_ref().map(|payload| payload_digest(key, subject, version, payload));
        let mut row = EventRow {
            lane: head.lane,
            seq: head.seq + 1,
            subject: subject.to_owned(),
            version,
            at: self.now,
            body: encode(body)?,
            payload_digest: digest,
            mac: Digest::default(),
            payload,
        };
        row.mac = event_mac(key, &row, head.mac);
        self.irreplaceable = true;
        self.tables.append(row).map(|()| digest)
    }
}

impl Transaction<'_> {
    /// A subject's events, each checked against the chain, so that nothing that was edited gets signed.
    pub(crate) fn authentic_events(
        &mut self,
        subject: &str,
        anchors: &mut BTreeMap<u32, Anchor>,
    ) -> Result<Vec<EventRow>, StoreError> {
        let rows = self.tables.events(&EventQuery::Of(subject), usize::MAX)?;
        for (row, version) in rows.iter().zip(1..) {
            let previous = self.event_at(row.lane, row.seq.saturating_sub(1))?.map(|previous| previous.mac);
            let key = self.settings.keys.of_event(row);
            if row.version != version || row.mac != event_mac(key, row, previous.unwrap_or_default()) {
                return Err(StoreError::Damaged(format!("an event of {subject} is missing or changed")));
            }
            if anchors.get(&row.lane).is_none_or(|anchor| anchor.seq < row.seq) {
                anchors.insert(row.lane, Anchor { lane: row.lane, seq: row.seq, mac: row.mac });
            }
        }
        Ok(rows)
    }
}

/// An event's place in the journal. Its `mac` covers every event before it in its lane.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Anchor {
    pub lane: u32,
    pub seq: u64,
    pub mac: Digest,
}
