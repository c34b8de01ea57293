//! Checks a JWT against the keys that its issuer publishes. A key or an address in the token itself is never used.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde::Deserialize;

use super::claims::Claims;
use crate::limits::JWT_LEEWAY;

#[derive(Deserialize)]
#[serde(from = "Listed")]
pub(super) struct KeySet(Vec<(Jwk, DecodingKey)>);

#[derive(Deserialize)]
struct Listed {
    keys: Vec<serde_json::Value>,
}

/// A key of a kind that cannot be used here does not spoil the others.
impl From<Listed> for KeySet {
    fn from(Listed { keys }: Listed) -> Self {
        let keys = keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
        let signing = keys.filter(|key| matches!(key.common.public_key_use, None | Some(PublicKeyUse::Signature)));
        Self(signing.filter_map(|key| DecodingKey::from_jwk(&key).ok().map(|usable| (key, usable))).collect())
    }
}

pub(super) enum Rejection {
    /// It is malformed, unsigned, or signed with a shared secret.
    Unusable,
    /// None of the keys has signed it. A newer one may have.
    NoKey,
    Invalid(ErrorKind),
}

impl Rejection {
    pub(super) fn explain(&self, issuer: &str, audience: &str) -> String {
        match self {
            Self::Unusable => "The token is not a JWT that is signed with RSA, ES256, ES384 or EdDSA.".into(),
            Self::NoKey => format!("The token is not signed by any key that {issuer} publishes."),
            Self::Invalid(ErrorKind::ExpiredSignature) => "The token has expired. Get a new one.".into(),
            Self::Invalid(ErrorKind::ImmatureSignature) => "The token is not valid yet. Check the clocks.".into(),
            Self::Invalid(ErrorKind::InvalidIssuer) => format!("The token's `iss` is not {issuer}."),
            Self::Invalid(ErrorKind::InvalidAudience) => format!("The token is for another audience than {audience}."),
            Self::Invalid(ErrorKind::MissingRequiredClaim(name)) => format!("The token has no valid `{name}`."),
            Self::Invalid(_) => "The token's claims cannot be read.".into(),
        }
    }
}

/// One that has not been checked yet.
pub(super) struct Token<'a> {
    text: &'a str,
    header: Header,
}

impl<'a> Token<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Rejection> {
        let header = jsonwebtoken::decode_header(text).ok().filter(|it| it.alg.family() != AlgorithmFamily::Hmac);
        header.map(|header| Self { text, header }).ok_or(Rejection::Unusable)
    }

    pub(super) fn verify(&self, keys: &KeySet, issuer: &str, audience: &str) -> Result<Claims, Rejection> {
        super::signature::install();
        let Header { alg, kid, .. } = &self.header;
        let mut validation = Validation::new(*alg);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);
        (validation.leeway, validation.validate_nbf) = (JWT_LEEWAY.as_secs(), true);
        let fits = |Jwk { common, .. }: &Jwk| {
            (kid.is_none() || common.key_id == *kid)
                && common.key_algorithm.is_none_or(|own| own == KeyAlgorithm::from(*alg))
        };
        for (_, key) in keys.0.iter().filter(|(published, _)| fits(published)) {
            match jsonwebtoken::decode(self.text, key, &validation).map_err(|error| error.into_kind()) {
                Ok(valid) => return Ok(valid.claims),
                Err(ErrorKind::InvalidSignature | ErrorKind::InvalidKeyFormat) => {}
                Err(kind) => return Err(Rejection::Invalid(kind)),
            }
        }
        Err(Rejection::NoKey)
    }
}
