//! An action's details as they are stored: masked where they hold a secret, with the whole of them encrypted beside.

use pawl_core::{Action, Key, Masker, PayloadRef, Raw};

use super::actions::subject_of;
use super::chain::payload_digest;
use super::{Transaction, chunks, decode, encode};
use crate::report::Details;
use crate::snapshot::{Saved, Snapshot};
use crate::store::{EventQuery, StoreError};

/// [`Details`] as they are stored.
#[derive(Clone)]
pub(crate) struct Payload {
    pub(crate) text: String,
    /// What anybody may see of them.
    pub(crate) shown: Details,
    pub(crate) saved: Vec<Saved>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reveal {
    Masked,
    Whole,
}

impl Payload {
    /// `place` tells this payload from others, for the cipher.
    pub(crate) fn new(mut details: Details, key: &Key, masker: &Masker, place: &str) -> Result<Self, StoreError> {
        let saved =
            details.snapshot.iter_mut().chain(&mut details.snapshot_after).flat_map(Snapshot::take_saved).collect();
        let text = encode(&details)?;
        if !masker.may_mask(&text) {
            return Ok(Self { text, shown: details, saved });
        }
        let words = |text: &Option<String>| text.as_deref().map(|text| masker.text(text));
        let value = |raw: &Option<Raw>| raw.as_ref().map(|raw| masker.raw(raw));
        let deciding = masker.for_deciding();
        let mut shown = Details {
            args: details.args.as_ref().map(|args| deciding.raw(args)),
            labels: details.labels.as_ref().map(|labels| deciding.raw(labels)),
            ask: details.ask.as_deref().map(|ask| deciding.text(ask)),
            waits: words(&details.waits),
            why: words(&details.why),
            observed: words(&details.observed),
            rule: details.rule.clone(),
            quorums: details.quorums.clone(),
            note: words(&details.note),
            delay: words(&details.delay),
            slots: details.slots.clone(),
            answers: details.answers.as_ref().map(|answers| deciding.raw(answers)),
            before: value(&details.before),
            diff: details.diff.as_deref().map(|diff| deciding.text(diff)),
            result: value(&details.result),
            error: value(&details.error),
            sealed_undo: (details.undo.is_some() || details.snapshot.is_some()).then_some(true),
            sealed: Some(chunks::seal(key, place, &text)?),
            ..Details::default()
        };
        let text = encode(&shown)?;
        shown.sealed = None;
        Ok(Self { text, shown, saved })
    }
}

impl Transaction<'_> {
    /// The action's payloads, each checked against the digest that the action holds.
    pub(crate) fn details(&mut self, action: &Action, reveal: Reveal) -> Result<Details, StoreError> {
        let mut details = Details::default();
        let Some(&PayloadRef(last, _)) = action.payloads.last() else { return Ok(details) };
        let (keys, subject) = (&self.settings.keys, subject_of(action));
        let events = self.tables.events(&EventQuery::Of(&subject), last.try_into().unwrap_or(usize::MAX))?;
        for &PayloadRef(version, digest) in &action.payloads {
            let damaged = || StoreError::Damaged(format!("a payload of action {} is missing or changed", action.id()));
            let event = events.iter().find(|event| event.version == version).ok_or_else(damaged)?;
            let (key, text) = (keys.of_event(event), event.payload.as_deref());
            if text.is_none() {
                // `action` may be from an earlier transaction, and have been pruned or erased since.
                let now = self.action(action.id())?;
                if now.version > action.version && now.payloads.iter().all(|kept| kept.0 != version) {
                    return self.details(&now, reveal);
                }
            }
            let text =
                text.filter(|text| payload_digest(key, &subject, version, text) == digest).ok_or_else(damaged)?;
            let mut payload: Details = decode(&self.load_payload(text)?, "a payload")?;
            // That of a large payload is readable by now, so a masked one keeps only the sign that there is one.
            if let (Some(sealed), Reveal::Whole) = (payload.sealed.as_mut().map(std::mem::take), reveal) {
                payload = decode(&chunks::unseal(key, &sealed).ok_or_else(damaged)?, "a payload")?;
            }
            details.merge(payload);
        }
        Ok(details)
    }
}
