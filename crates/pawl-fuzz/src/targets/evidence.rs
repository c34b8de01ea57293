//! Evidence: only the value that was signed verifies, however it is spelt or saved.

use std::sync::LazyLock;

use ed25519_dalek::{Signer, SigningKey};
use pawl_core::Json;
use pawl_web::evidence::{PublicKey, verify};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Target;

pub(super) const EVIDENCE: Target = Target {
    name: "evidence",
    run,
    seeds: || {
        let (text, spaced) = (SIGNED.0.to_string(), format!("\u{feff}{:#}", SIGNED.0));
        vec![wide(&text), text.into_bytes(), spaced.into_bytes()]
    },
};

/// Signed as `docs/reference/evidence.md` says, and not by Pawl's own code.
static SIGNED: LazyLock<(Value, PublicKey)> = LazyLock::new(|| {
    let key = SigningKey::from_bytes(&[7; 32]);
    let public = hex::encode(key.verifying_key().as_bytes());
    let mut whole = json!({
        "actions": [{"id": "a", "epoch": 1, "events": [{"by": "é🦀\n"}]}, {"id": "b", "reason": null}],
        "anchors": [], "counts": {"done": 2}, "format": "pawl-evidence-1", "public_key": public,
    });
    whole.sort_all_objects();
    whole["signature"] = hex::encode(key.sign(&Sha256::digest(whole.to_string())).to_bytes()).into();
    (whole, public.parse().unwrap())
});

fn wide(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn run(bytes: &[u8]) -> bool {
    let verifies = |bytes: &[u8]| verify(bytes, &[SIGNED.1], |_| ()).is_ok_and(|verified| verified.actions == 2);
    if !verifies(bytes) {
        return false;
    }
    let text = pawl_text::decode(bytes).unwrap();
    assert_eq!(Json::parse(&text, 100).unwrap().canonical(), Json::from(&SIGNED.0).canonical());
    assert!(verifies(&wide(&text)));
    true
}
