//! Has `jsonwebtoken` check signatures with `ring`, which TLS needs anyway. Its own back ends take long to build.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use ring::signature::{self as algorithms, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey};

/// Pawl signs no token and makes no key.
static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: verifier,
    key_utils: KeyUtils::new_unimplemented(),
};

pub(super) fn install() {
    _ = RING.install_default();
}

struct PublicKey {
    algorithm: Algorithm,
    kind: Kind,
}

enum Kind {
    Rsa(&'static RsaParameters, RsaPublicKeyComponents<Vec<u8>>),
    Curve(UnparsedPublicKey<Vec<u8>>),
}

/// There is no HMAC here: its key would be the published one, which anybody has.
fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    // Some providers publish a number with a zero in front, which `ring` refuses.
    let trimmed = |number: &[u8]| number.iter().copied().skip_while(|byte| *byte == 0).collect();
    let rsa = |padding| match key.kind() {
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            Ok(Kind::Rsa(padding, RsaPublicKeyComponents { n: trimmed(n), e: trimmed(e) }))
        }
        DecodingKeyKind::SecretOrDer(_) => Err(ErrorKind::InvalidKeyFormat.into()),
    };
    let curve = |curve: &'static dyn algorithms::VerificationAlgorithm| {
        key.try_get_as_bytes().map(|point| Kind::Curve(UnparsedPublicKey::new(curve, point.to_vec())))
    };
    let kind = match (algorithm, key.family()) {
        (Algorithm::RS256, AlgorithmFamily::Rsa) => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA256),
        (Algorithm::RS384, AlgorithmFamily::Rsa) => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA384),
        (Algorithm::RS512, AlgorithmFamily::Rsa) => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA512),
        (Algorithm::PS256, AlgorithmFamily::Rsa) => rsa(&algorithms::RSA_PSS_2048_8192_SHA256),
        (Algorithm::PS384, AlgorithmFamily::Rsa) => rsa(&algorithms::RSA_PSS_2048_8192_SHA384),
        (Algorithm::PS512, AlgorithmFamily::Rsa) => rsa(&algorithms::RSA_PSS_2048_8192_SHA512),
        (Algorithm::ES256, AlgorithmFamily::Ec) => curve(&algorithms::ECDSA_P256_SHA256_FIXED),
        (Algorithm::ES384, AlgorithmFamily::Ec) => curve(&algorithms::ECDSA_P384_SHA384_FIXED),
        (Algorithm::EdDSA, AlgorithmFamily::Ed) => curve(&algorithms::ED25519),
        _ => Err(ErrorKind::InvalidKeyFormat.into()),
    };
    Ok(Box::new(PublicKey { algorithm: *algorithm, kind: kind? }))
}

impl Verifier<Vec<u8>> for PublicKey {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> std::result::Result<(), Error> {
        let verdict = match &self.kind {
            Kind::Rsa(padding, key) => key.verify(padding, message, signature),
            Kind::Curve(key) => key.verify(message, signature),
        };
        verdict.map_err(|_| Error::new())
    }
}

impl JwtVerifier for PublicKey {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}
