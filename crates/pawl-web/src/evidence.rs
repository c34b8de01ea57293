//! Signs evidence, and checks it with nothing but a public key. `docs/evidence.md` gives the format.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use pawl_core::{Json, Key, Raw};
use pawl_engine::audit::{Anchor, Evidence};
use serde_json::{Value, json};

use crate::limits::EVIDENCE_DEPTH_MAX;

const FORMAT: &str = "pawl-evidence-1";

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
    SigningKey::from_bytes(&key.digest("evidence", &[]).0)
}

/// The text that is signed: members in the order of their names, and no white space.
fn canonical(value: &mut Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

pub fn sign(key: &Key, evidence: &Evidence) -> Raw {
    let mut whole = json!(evidence);
    (whole["format"], whole["public_key"]) = (FORMAT.into(), PublicKey::of(key).to_string().into());
    whole["signature"] = hex::encode(signing_key(key).sign(canonical(&mut whole).as_bytes()).to_bytes()).into();
    whole.sort_all_objects();
    Raw::of(&whole)
}

/// What evidence with a sound signature says of itself.
pub struct Verified {
    pub actions: usize,
    pub anchors: Vec<Anchor>,
}

/// The error says what is wrong with the evidence. The key inside it is never trusted.
pub fn verify(text: &str, key: PublicKey) -> Result<Verified, String> {
    let (text, malformed) = (text.trim_start_matches('\u{feff}'), |why: String| format!("it is not evidence: {why}"));
    // This parser refuses a name that is given twice, which readers could take in different ways.
    Json::parse(text, EVIDENCE_DEPTH_MAX).map_err(|error| malformed(error.to_string()))?;
    let mut whole: Value = serde_json::from_str(text).map_err(|error| malformed(error.to_string()))?;
    match whole["format"].as_str() {
        Some(FORMAT) => {}
        Some(other) if other.starts_with("pawl-evidence-") => {
            return Err("its format is not one that this Pawl reads".into());
        }
        _ => return Err(malformed("`pawl evidence` prints that".into())),
    }
    if whole["public_key"] != key.to_string() {
        return Err("it names another public key, so it is not from this key's journal".into());
    }
    let written = whole.as_object_mut().and_then(|members| members.remove("signature")).unwrap_or_default();
    let signature = written.as_str().and_then(bytes).filter(|signature| written == hex::encode(signature));
    let signature = Signature::from_bytes(&signature.ok_or("its signature is missing or malformed")?);
    key.0
        .verify_strict(canonical(&mut whole).as_bytes(), &signature)
        .map_err(|_| "it was changed after it was signed")?;
    let anchors = serde_json::from_value(whole["anchors"].take()).map_err(|_| "its anchors cannot be read")?;
    Ok(Verified { actions: whole["actions"].as_array().map_or(0, Vec::len), anchors })
}
