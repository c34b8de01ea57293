//! What the provider publishes: its addresses and its keys. They are fetched when needed, and again when a token's key
//! is not among them.

use std::sync::Arc;

use axum::http::StatusCode;
use parking_lot::Mutex;
use pawl_core::cut;
use pawl_mcp::fetch::{checked, first_document};
use reqwest::Url;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::claims::Claims;
use super::jwt::{KeySet, Rejection, Token};
use crate::limits::{KEYS_FETCH_GAP, KEYS_LIFE, KEYS_LIFE_IN_OUTAGE, KEYS_RETRY, KEYS_WAIT};
use crate::principals::unauthorized;
use crate::problem::Problem;

/// OpenID Connect Discovery. An issuer that is only for programs has no address for browsers.
#[derive(Deserialize)]
pub(super) struct Metadata {
    issuer: String,
    jwks_uri: String,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) token_endpoint: Option<String>,
    pub(super) userinfo_endpoint: Option<String>,
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

pub(super) struct Published {
    pub(super) metadata: Metadata,
    keys: KeySet,
    at: Instant,
}

pub(super) struct Provider {
    issuer: String,
    last_good: Mutex<Option<Arc<Published>>>,
    /// One fetch runs at a time, and those who wait share its outcome.
    fetching: tokio::sync::Mutex<Attempts>,
}

#[derive(Default)]
struct Attempts {
    /// Also one that was given up with its request.
    last_began: Option<Instant>,
    last_ended: Option<(Instant, Result<Arc<Published>, String>)>,
}

pub(super) fn unavailable(why: impl std::fmt::Display) -> Problem {
    let why = format!("The identity provider cannot be used: {why}.");
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "provider_unavailable", why)
}

impl Provider {
    pub(super) fn new(issuer: &str) -> Self {
        Self { issuer: issuer.to_owned(), last_good: Mutex::default(), fetching: Default::default() }
    }

    /// The claims of a token that this provider has signed for `audience`, and that is valid now.
    pub(super) async fn verify(&self, token: &str, audience: &str) -> Result<Claims, Problem> {
        let arrived = Instant::now();
        let refuse = |rejection: Rejection| unauthorized(&rejection.explain(&self.issuer, audience));
        let token = Token::parse(token).map_err(refuse)?;
        match token.verify(&self.published().await?.keys, &self.issuer, audience) {
            Err(Rejection::NoKey) => {
                let newest = self.fetched(|began| began >= arrived).await.map_err(unavailable)?;
                token.verify(&newest.keys, &self.issuer, audience).map_err(refuse)
            }
            verdict => verdict.map_err(refuse),
        }
    }

    pub(super) async fn published(&self) -> Result<Arc<Published>, Problem> {
        let known = self.last_good.lock().clone().filter(|known| known.at.elapsed() < KEYS_LIFE_IN_OUTAGE);
        match known {
            Some(known) if known.at.elapsed() < KEYS_LIFE || self.fetching.try_lock().is_err() => Ok(known),
            Some(known) => Ok(self.fetched(|began| began.elapsed() < KEYS_RETRY).await.unwrap_or(known)),
            None => {
                let arrived = Instant::now();
                self.fetched(|began| began >= arrived).await.map_err(unavailable)
            }
        }
    }

    /// The outcome of a fetch that began recently enough. Tokens with made-up keys cannot make fetches frequent.
    async fn fetched(&self, is_recent: impl Fn(Instant) -> bool) -> Result<Arc<Published>, String> {
        let mut attempts = self.fetching.lock().await;
        if let Some((_, outcome)) = attempts.last_ended.as_ref().filter(|(began, _)| is_recent(*began)) {
            return outcome.clone();
        } else if let Some(began) = attempts.last_began {
            sleep_until(began + KEYS_FETCH_GAP).await;
        }
        let began = *attempts.last_began.insert(Instant::now());
        let outcome =
            timeout(KEYS_WAIT, self.fetch()).await.unwrap_or_else(|_| Err("it did not answer in time".into()));
        let had_failed = matches!(attempts.last_ended, Some((_, Err(_))));
        match &outcome {
            Ok(published) => *self.last_good.lock() = Some(published.clone()),
            Err(_) if had_failed => {}
            Err(why) => crate::warn(&format!("the keys of {} could not be fetched: {why}", self.issuer)),
        }
        attempts.last_ended.insert((began, outcome)).1.clone()
    }

    async fn fetch(&self) -> Result<Arc<Published>, String> {
        let url = self.address(&format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/')))?;
        let absent = format!("{url} has no OpenID Connect metadata. Check `issuer`");
        let metadata: Metadata = first_document(vec![url]).await?.ok_or(absent)?;
        if metadata.issuer != self.issuer {
            return Err(format!("it calls itself {:?}, and `issuer` must be exactly that", cut(&metadata.issuer)));
        }
        let keys = first_document(vec![self.address(&metadata.jwks_uri)?]).await?.ok_or("it publishes no keys")?;
        Ok(Arc::new(Published { metadata, keys, at: Instant::now() }))
    }

    /// An address that the provider has named, if it is safe to use.
    pub(super) fn address(&self, url: &str) -> Result<Url, String> {
        checked(url, &Url::parse(&self.issuer).map_err(|error| format!("`issuer` is not a URL: {error}"))?)
    }
}
