//! Signs evidence, and checks it with nothing but a public key. `docs/reference/evidence.md` gives the format.
//!
//! What is signed is a digest, so neither side ever holds more than one action.

mod read;

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use pawl_core::Key;
use pawl_engine::Anchor;
use pawl_engine::audit::Evidence;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const FORMAT: &str = "pawl-evidence-1";
/// No other member's name sorts before it.
const OPENING: &str = r#"{"actions":["#;

/// The key that checks a journal's evidence. It is written as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub fn of(key: &Key) -> Self {
        Self(signing_key(key).verifying_key())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0.as_bytes()))
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let key = bytes(text.trim_start_matches('\u{feff}').trim()).and_then(|key| VerifyingKey::from_bytes(&key).ok());
        key.map(Self).ok_or("A public key is the 64 hex digits that `pawl public-key` prints.")
    }
}

fn bytes<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text, &mut bytes).ok().map(|()| bytes)
}

fn signing_key(key: &Key) -> SigningKey {
    SigningKey::from_bytes(&key.current().digest("evidence", &[]).0)
}

/// The text that is signed: members in the order of their names, and no white space.
fn canonical(value: &mut Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// The signed text that follows the last action, given the other members.
fn ending(rest: &mut Value) -> String {
    canonical(rest).replacen('{', "],", 1)
}

/// Hands the signed evidence to `write`, a piece at a time.
pub fn sign(key: &Key, mut evidence: Evidence, mut write: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
    let mut hash = Sha256::new_with_prefix(OPENING);
    write(OPENING)?;
    for (at, action) in evidence.actions()?.enumerate() {
        for piece in [if at == 0 { "" } else { "," }, &action?] {
            hash.update(piece);
            write(piece)?;
        }
    }
    let Evidence { run, caller, counts, records, anchors, .. } = evidence;
    let mut rest = json!({ "run": run, "caller": caller, "counts": counts, "records": records, "anchors": anchors });
    (rest["format"], rest["public_key"]) = (FORMAT.into(), PublicKey::of(key).to_string().into());
    hash.update(ending(&mut rest));
    rest["signature"] = hex::encode(signing_key(key).sign(&hash.finalize()).to_bytes()).into();
    write(&ending(&mut rest))
}

/// What evidence with a sound signature says of itself.
#[derive(Debug)]
pub struct Verified {
    pub actions: usize,
    pub anchors: Vec<Anchor>,
    /// The position of the key that signed it, among those that were given.
    pub signer: usize,
}

#[derive(Debug)]
pub enum Unverified {
    Unreadable(io::Error),
    /// What is wrong with the evidence.
    Unsound(String),
}

impl From<&str> for Unverified {
    fn from(why: &str) -> Self {
        Self::Unsound(why.to_owned())
    }
}

/// The key inside the evidence is never trusted. `progress` is told how many actions have been read.
pub fn verify(file: impl Read, keys: &[PublicKey], progress: impl Fn(usize)) -> Result<Verified, Unverified> {
    let (mut hash, mut actions) = (Sha256::new_with_prefix(OPENING), 0);
    let mut rest = read::parts(file, |mut action| {
        hash.update(if actions == 0 { "" } else { "," });
        hash.update(canonical(&mut action));
        actions += 1;
        progress(actions);
    })?;
    let has_actions = rest.remove("actions").is_some();
    let (written, mut rest) = (rest.remove("signature").unwrap_or_default(), Value::Object(rest));
    match rest["format"].as_str() {
        Some(other) if other != FORMAT && other.starts_with("pawl-evidence-") => {
            return Err("its format is not one that this Pawl reads".into());
        }
        Some(FORMAT) if has_actions => {}
        _ => return Err("it is not evidence: `pawl evidence` prints that".into()),
    }
    let Some((signer, key)) = keys.iter().enumerate().find(|(_, key)| rest["public_key"] == key.to_string()) else {
        return Err("it names another public key, so it is not from this key's journal".into());
    };
    let signature = written.as_str().and_then(bytes).filter(|signature| written == hex::encode(signature));
    let signature = Signature::from_bytes(&signature.ok_or("its signature is missing or malformed")?);
    hash.update(ending(&mut rest));
    key.0.verify_strict(&hash.finalize(), &signature).map_err(|_| "it was changed after it was signed")?;
    let anchors = serde_json::from_value(rest["anchors"].take()).map_err(|_| "its anchors cannot be read")?;
    Ok(Verified { actions, anchors, signer })
}
