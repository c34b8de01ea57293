//! Cuts bytes into chunks, and names, compresses and encrypts each.

use std::cell::RefCell;

use fastcdc::v2020::FastCDC;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use zstd::bulk::{Compressor, Decompressor};

// These are part of the format: with other sizes, equal files would get other digests.
const CHUNK_BYTES_MIN: usize = 4 << 10;
const CHUNK_BYTES_AVERAGE: usize = 8 << 10;
pub(crate) const CHUNK_BYTES_MAX: usize = 64 << 10;

const COMPRESSION_LEVEL: i32 = 1;
const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(COMPRESSION_LEVEL).ok());
    static DECOMPRESSOR: RefCell<Option<Decompressor<'static>>> = RefCell::new(Decompressor::new().ok());
}

/// A keyed digest, which tells nothing of the bytes to somebody without the key.
pub type Id = [u8; 32];

/// Cuts `bytes` where their contents say, so that an edit changes only the chunks around it.
pub fn chunks(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    FastCDC::new(bytes, CHUNK_BYTES_MIN, CHUNK_BYTES_AVERAGE, CHUNK_BYTES_MAX)
        .map(|chunk| &bytes[chunk.offset..chunk.offset + chunk.length])
}

/// The keys that are derived from one secret.
#[derive(Clone)]
pub struct Codec {
    naming: [u8; 32],
    encrypting: [u8; 32],
    nonces: [u8; 32],
    /// What `encrypting` was under earlier secrets.
    retired: Vec<[u8; 32]>,
}

impl Codec {
    pub fn new(key: &[u8; 32]) -> Self {
        Self {
            naming: blake3::derive_key("pawl-snapshot 1 names", key),
            encrypting: blake3::derive_key("pawl-snapshot 1 cipher", key),
            nonces: blake3::derive_key("pawl-snapshot 1 nonces", key),
            retired: Vec::new(),
        }
    }

    /// Encrypts under `key` from now on. Ids stay, so that old and new snapshots can be compared and share objects.
    #[must_use]
    pub fn rotated_to(mut self, key: &[u8; 32]) -> Self {
        self.retired.push(self.encrypting);
        Self { naming: self.naming, retired: self.retired, ..Self::new(key) }
    }

    /// A name for each key after the first, oldest first.
    pub(crate) fn later_keys(&self) -> Vec<String> {
        let name = |key: &[u8; 32]| hex::encode(&blake3::derive_key("pawl-snapshot 1 key's name", key)[..8]);
        self.retired.iter().chain([&self.encrypting]).skip(1).map(name).collect()
    }

    pub fn id(&self, bytes: &[u8]) -> Id {
        blake3::keyed_hash(&self.naming, bytes).into()
    }

    /// Compresses and encrypts `bytes`, so that they open only under `id`.
    pub fn seal(&self, id: &Id, bytes: &[u8]) -> Option<Vec<u8>> {
        let compressed = COMPRESSOR.with_borrow_mut(|compressor| compressor.as_mut()?.compress(bytes).ok());
        let (form, body) = match &compressed {
            Some(compressed) if compressed.len() < bytes.len() => (COMPRESSED, &compressed[..]),
            _ => (PLAIN, bytes),
        };
        let mut sealed = [&[0; NONCE_LEN][..], &[form], body].concat();
        let (nonce, text) = sealed.split_at_mut(NONCE_LEN);
        // Made from the very text that is encrypted, so it never serves two, even if the compressor changes.
        nonce.copy_from_slice(&blake3::keyed_hash(&self.nonces, text).as_bytes()[..NONCE_LEN]);
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let tag = cipher(&self.encrypting, id)?.seal_in_place_separate_tag(nonce, Aad::empty(), text).ok()?;
        sealed.extend_from_slice(tag.as_ref());
        Some(sealed)
    }

    /// `None` unless `sealed` is exactly what [`Self::seal`] gave for `id`. Others may have a retired key, so what
    /// opens only under one of those counts only if `id` is its digest.
    pub fn open(&self, id: &Id, sealed: Vec<u8>) -> Option<Vec<u8>> {
        self.open_if(id, sealed, |bytes| self.id(bytes) == *id)
    }

    /// The same, with another test for what opens only under a retired key.
    pub(crate) fn open_if(&self, id: &Id, sealed: Vec<u8>, is_sound: impl Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        if self.retired.is_empty() {
            return open(&self.encrypting, id, sealed);
        }
        let retired = || self.retired.iter().rev().find_map(|key| open(key, id, sealed.clone()));
        open(&self.encrypting, id, sealed.clone()).or_else(|| retired().filter(|bytes| is_sound(bytes)))
    }
}

fn open(key: &[u8; 32], id: &Id, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
    let (nonce, text) = sealed.split_at_mut_checked(NONCE_LEN)?;
    let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
    match cipher(key, id)?.open_in_place(nonce, Aad::empty(), text).ok()?.split_first()? {
        (&PLAIN, body) => Some(body.to_vec()),
        (&COMPRESSED, body) => {
            let length = zstd::zstd_safe::get_frame_content_size(body).ok()??.try_into().ok()?;
            DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.as_mut()?.decompress(body, length).ok())
        }
        _ => None,
    }
}

fn cipher(key: &[u8; 32], id: &Id) -> Option<LessSafeKey> {
    UnboundKey::new(&CHACHA20_POLY1305, blake3::keyed_hash(key, id).as_bytes()).ok().map(LessSafeKey::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retired_key_neither_opens_new_objects_nor_replaces_any() {
        let old = Codec::new(&[1; 32]);
        let (new, id) = (old.clone().rotated_to(&[2; 32]).rotated_to(&[3; 32]), old.id(b"text"));
        assert_eq!(new.id(b"text"), id);
        assert_eq!(new.open(&id, old.seal(&id, b"text").unwrap()).unwrap(), b"text");
        assert_eq!(old.open(&id, new.seal(&id, b"text").unwrap()), None);
        assert_eq!(new.open(&id, old.seal(&id, b"another text").unwrap()), None);
    }

    #[test]
    fn sealed_bytes_open_only_unchanged_and_under_their_own_key_and_id() {
        let codec = Codec::new(&[1; 32]);
        for bytes in [Vec::new(), b"short".to_vec(), b"long and repeated ".repeat(500)] {
            let id = codec.id(&bytes);
            let sealed = codec.seal(&id, &bytes).unwrap();
            assert!(sealed.len() < 100);
            assert_eq!(codec.open(&id, sealed.clone()), Some(bytes));
            assert_eq!(codec.open(&[0; 32], sealed.clone()), None);
            assert_eq!(Codec::new(&[2; 32]).open(&id, sealed.clone()), None);
            for at in 0..sealed.len() {
                let mut changed = sealed.clone();
                changed[at] ^= 1;
                assert_eq!(codec.open(&id, changed), None);
                assert_eq!(codec.open(&id, sealed[..at].to_vec()), None);
            }
        }
    }
}
