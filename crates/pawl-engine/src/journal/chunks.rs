//! Large payloads, as chunks that are stored once, compressed and encrypted.
//!
//! The event holds a list of the chunks' keyed digests, so its own digest still covers every byte. The chunks are items,
//! each beside a count of the places where it is listed. A chunk is erased when its count falls to zero.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use pawl_core::Key;
use pawl_limits::audit::EVENTS_PER_PAGE;
use pawl_limits::snapshot::WHOLE_PAYLOAD_BYTES_MAX;
use pawl_snapshot::{Codec, Id};

use super::{Transaction, decode};
use crate::keyring::Keyring;
use crate::store::{EventQuery, StoreError};

/// Begins a list. A payload that is stored whole is JSON, which cannot begin so.
const LIST: &str = "chunks:";
/// Begins a secret part that is left for the chunks to encrypt. One that is encrypted by itself is hexadecimal.
const DEFERRED: char = '=';
const CHUNKS: &str = "chunk/";
const COUNTS: &str = "chunk-count/";

fn codec(keys: &Keyring) -> Codec {
    keys.codec("payload chunks")
}

fn item_key(kind: &str, id: &Id) -> String {
    format!("{kind}{}", BASE64.encode(id))
}

fn damaged() -> StoreError {
    StoreError::Damaged("a part of a large payload is missing or changed".into())
}

/// The chunks that a stored payload lists. `None` if it is stored whole.
fn listed(stored: &str) -> Option<Vec<Id>> {
    Some(BASE64.decode(stored.strip_prefix(LIST)?).ok()?.as_chunks().0.to_vec())
}

/// Encrypts a text that is to be put in a payload. A large one makes its payload large, and so is encrypted with that.
/// Encrypting it first would leave nothing to compress or to share.
pub(crate) fn seal(key: &Key, place: &str, text: &str) -> Result<String, StoreError> {
    if text.len() > WHOLE_PAYLOAD_BYTES_MAX {
        return Ok(format!("{DEFERRED}{text}"));
    }
    key.seal(place.as_bytes(), text).ok_or_else(unsealable)
}

pub(crate) fn unseal(key: &Key, sealed: &str) -> Option<String> {
    sealed.strip_prefix(DEFERRED).map(str::to_owned).or_else(|| key.unseal(sealed))
}

fn unsealable() -> StoreError {
    StoreError::Unavailable("a payload is too long to be encrypted".into())
}

/// Stands for how often each chunk is listed, in constant memory: a sum of keyed digests, which only the same chunks
/// come to.
#[derive(Default, PartialEq)]
pub(crate) struct ChunkSum(u128);

impl ChunkSum {
    pub(crate) fn add_payload(&mut self, key: &Key, stored: &str) {
        listed(stored).iter().flatten().for_each(|id| self.add(key, id, 1));
    }

    fn add(&mut self, key: &Key, id: &Id, times: u64) {
        let digest = key.digest("chunk sum", &[id]).0;
        let weight = u128::from_le_bytes(std::array::from_fn(|at| digest[at]));
        self.0 = self.0.wrapping_add(weight.wrapping_mul(times.into()));
    }
}

impl Transaction<'_> {
    /// What the event is to hold for `text`.
    pub(super) fn store_payload(&mut self, text: &str) -> Result<String, StoreError> {
        if text.len() <= WHOLE_PAYLOAD_BYTES_MAX {
            return Ok(text.to_owned());
        }
        let (codec, mut ids, mut chunks) = (codec(&self.settings.keys), Vec::new(), BTreeMap::new());
        for chunk in pawl_snapshot::chunks(text.as_bytes()) {
            let id = codec.id(chunk);
            chunks.entry(id).or_insert((chunk, 0)).1 += 1;
            ids.push(id);
        }
        for (count, (id, (chunk, times))) in self.counts(chunks.keys())?.into_iter().zip(chunks) {
            if count == 0 {
                let sealed = codec.seal(&id, chunk).ok_or_else(unsealable)?;
                self.tables.put_item(&item_key(CHUNKS, &id), Some(&BASE64.encode(sealed)))?;
            }
            self.tables.put_item(&item_key(COUNTS, &id), Some(&count.saturating_add(times).to_string()))?;
        }
        Ok(format!("{LIST}{}", BASE64.encode(ids.as_flattened())))
    }

    /// The text of a stored payload, which the caller has checked against its digest.
    pub(crate) fn load_payload(&mut self, stored: &str) -> Result<String, StoreError> {
        let Some(ids) = listed(stored) else { return Ok(stored.to_owned()) };
        let (codec, mut bytes) = (codec(&self.settings.keys), Vec::new());
        for id in &ids {
            bytes.extend(self.chunk(&codec, id)?);
        }
        String::from_utf8(bytes).map_err(|_| damaged())
    }

    /// Drops a subject's payloads, and erases the chunks that no other payload lists.
    pub(crate) fn drop_payloads(&mut self, subject: &str) -> Result<(), StoreError> {
        let mut released: BTreeMap<Id, u64> = BTreeMap::new();
        let mut page = self.tables.events(&EventQuery::Of(subject), EVENTS_PER_PAGE)?;
        loop {
            page.retain(|row| row.subject == subject);
            let ids = page.iter().filter_map(|row| listed(row.payload.as_ref()?)).flatten();
            ids.for_each(|id| *released.entry(id).or_default() += 1);
            let Some(last) = page.get(EVENTS_PER_PAGE - 1) else { break };
            page = self.tables.events(&EventQuery::AfterSubject(subject, last.version), EVENTS_PER_PAGE)?;
        }
        if !released.is_empty() {
            for (count, (id, times)) in self.counts(released.keys())?.into_iter().zip(released) {
                let left = (count > times).then(|| (count - times).to_string());
                self.tables.put_item(&item_key(COUNTS, &id), left.as_deref())?;
                if left.is_none() {
                    self.tables.put_item(&item_key(CHUNKS, &id), None)?;
                }
            }
        }
        self.tables.drop_payloads(subject)
    }

    /// Checks every chunk, and that the counts are those of the payloads that `listed` was given.
    pub(crate) fn verify_chunks(&mut self, listed: &ChunkSum) -> Result<(), StoreError> {
        let (key, mut counted) = (self.settings.keys.current(), ChunkSum::default());
        let (codec, mut unmatched) = (codec(&self.settings.keys), 0i64);
        self.each_item(COUNTS, &format!("{COUNTS}~"), |_, _, _| {
            unmatched += 1;
            Ok(())
        })?;
        self.each_item(CHUNKS, &format!("{CHUNKS}~"), |journal, name, text| {
            let id = BASE64.decode(name.trim_start_matches(CHUNKS)).ok().and_then(|id| Id::try_from(id).ok());
            let id = id.filter(|id| open(&codec, id, text).is_some()).ok_or_else(damaged)?;
            counted.add(key, &id, journal.count(&id)?);
            unmatched -= 1;
            Ok(())
        })?;
        if counted == *listed && unmatched == 0 { Ok(()) } else { Err(damaged()) }
    }

    fn chunk(&mut self, codec: &Codec, id: &Id) -> Result<Vec<u8>, StoreError> {
        self.tables.item(&item_key(CHUNKS, id))?.and_then(|text| open(codec, id, &text)).ok_or_else(damaged)
    }

    fn count(&mut self, id: &Id) -> Result<u64, StoreError> {
        self.tables.item(&item_key(COUNTS, id))?.map_or(Ok(0), |text| decode(&text, "a chunk's count"))
    }

    /// For a writer that is about to change them. All are read first, so that PostgreSQL can send the writes together.
    fn counts<'i>(&mut self, ids: impl Iterator<Item = &'i Id>) -> Result<Vec<u64>, StoreError> {
        self.tables.lock(self.settings.key.digest("chunk counts", &[]))?;
        ids.map(|id| self.count(id)).collect()
    }
}

fn open(codec: &Codec, id: &Id, text: &str) -> Option<Vec<u8>> {
    codec.open(id, BASE64.decode(text).ok()?)
}
