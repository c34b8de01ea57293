//! The journal key, and all that is made with it.

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::Digest;

const NONCE_BYTES: usize = 24;

/// The secret under which events are chained, contents are digested and secrets are encrypted.
///
/// A journal's key can be rotated, but what it has named must keep its name. So [`Self::digest`] stays with the first
/// secret, and all else goes by the newest.
#[derive(Clone)]
pub struct Key {
    first: Hmac<Sha256>,
    newest: Hmac<Sha256>,
}

fn keyed(mac: &Hmac<Sha256>, purpose: &str, parts: &[&[u8]]) -> Digest {
    let mut mac = mac.clone();
    for part in [purpose.as_bytes()].iter().chain(parts) {
        mac.update(&(part.len() as u64).to_be_bytes());
        mac.update(part);
    }
    Digest(mac.finalize().into_bytes().into())
}

impl Key {
    pub fn new(secret: &[u8]) -> Self {
        let mut block = [0; 64];
        block[..32].copy_from_slice(&Digest::of(&[secret]).0);
        let mac = Hmac::new(&block.into());
        Self { first: mac.clone(), newest: mac }
    }

    #[must_use]
    pub fn rotated_to(&self, next: &Self) -> Self {
        Self { first: self.first.clone(), newest: next.newest.clone() }
    }

    /// The newest secret alone, for a signature or a credential: what the holder of a retired key must not make.
    #[must_use]
    pub fn current(&self) -> Self {
        Self { first: self.newest.clone(), newest: self.newest.clone() }
    }

    /// A keyed digest, which no rotation changes. Every part is prefixed by its length, so no two purposes or splits
    /// give the same one.
    pub fn digest(&self, purpose: &str, parts: &[&[u8]]) -> Digest {
        keyed(&self.first, purpose, parts)
    }

    /// Encrypts, as hex. The nonce is a keyed digest of the text and its `place`, so it needs no randomness and never
    /// serves two texts.
    pub fn seal(&self, place: &[u8], text: &str) -> Option<String> {
        let nonce = XNonce::try_from(&keyed(&self.newest, "nonce", &[place, text.as_bytes()]).0[..NONCE_BYTES]).ok()?;
        let sealed = self.cipher().encrypt(&nonce, text.as_bytes()).ok()?;
        Some(hex::encode(nonce) + &hex::encode(sealed))
    }

    pub fn unseal(&self, sealed: &str) -> Option<String> {
        let bytes = hex::decode(sealed).ok()?;
        let (nonce, sealed) = bytes.split_at_checked(NONCE_BYTES)?;
        String::from_utf8(self.cipher().decrypt(&XNonce::try_from(nonce).ok()?, sealed).ok()?).ok()
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&keyed(&self.newest, "cipher", &[]).0.into())
    }
}
