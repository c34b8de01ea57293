//! One server's sign-in, in an encrypted file that all of a project's processes share.
//!
//! An issuer that rotates refresh tokens takes a second use of one for theft, and ends the sign-in. So a process renews
//! only under the file's lock, after it has read the file again.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use pawl_core::{Digest, MASK, Raw};
use pawl_engine::Vault;
use serde::{Deserialize, Serialize};

use super::Challenge;
use super::tokens::{Grantor, Tokens};
use crate::limits::{HIDDEN_TOKEN_BYTES_MIN, HIDDEN_TOKENS_MAX, OAUTH_WAIT};
use crate::upstream::OAuth;

pub(in crate::upstream) struct Credentials {
    pub(super) settings: OAuth,
    vault: Vault,
    name: String,
    /// The file's text, and what it holds.
    read: Mutex<(Option<String>, Arc<Record>)>,
    /// The last tokens that this process has seen.
    hidden: Mutex<VecDeque<String>>,
    /// What the server has asked of this process.
    pub(super) asked: Mutex<Option<Challenge>>,
    /// Held while the file is being changed.
    writing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Record {
    /// The issuer, client and subject. It outlasts a logout, so that earlier actions can still be recognised.
    pub account: Option<Arc<str>>,
    pub sign_in: Option<SignIn>,
    /// What the server has asked for since, for the next login.
    pub wanted: Challenge,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct SignIn {
    pub grantor: Grantor,
    pub subject: Option<String>,
    pub scopes: Vec<String>,
    /// `None` once the issuer has refused to renew them.
    pub tokens: Option<Tokens>,
}

impl SignIn {
    /// Whether it may be the same person's, for the same client. RFC 7009 lets an issuer end all such tokens at once.
    pub(super) fn may_share_grant(&self, other: &Self) -> bool {
        let are_two_people = self.subject.as_ref().zip(other.subject.as_ref()).is_some_and(|(one, other)| one != other);
        self.grantor.issuer == other.grantor.issuer
            && self.grantor.client.id == other.grantor.client.id
            && !are_two_people
    }
}

impl Record {
    fn tokens(&self) -> Option<&Tokens> {
        self.sign_in.as_ref()?.tokens.as_ref()
    }
}

pub(super) struct Locked {
    _file: File,
    _turn: tokio::sync::OwnedMutexGuard<()>,
}

impl Credentials {
    /// A token is kept for one `url`, and so is never sent to another.
    pub(in crate::upstream) fn new(settings: OAuth, url: &str, vault: Vault) -> Self {
        let name = format!("{}.login", Digest::of(&[settings.server.as_bytes(), url.as_bytes()]));
        let (read, hidden, asked, writing) = Default::default();
        Self { settings, vault, name, read, hidden, asked, writing }
    }

    /// The command that signs in.
    pub(in crate::upstream) fn command(&self) -> String {
        let name = &self.settings.server;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        format!("`pawl login {}`", if is_plain { name.clone() } else { format!("'{}'", name.replace('\'', r"'\''")) })
    }

    /// As the file is now. One that cannot be decrypted counts as no sign-in.
    pub(super) fn record(&self) -> Arc<Record> {
        let mut read = self.read.lock();
        let text = self.vault.read(&self.name);
        if read.0 != text {
            let record = text.as_ref().and_then(|text| serde_json::from_str(&self.vault.unseal(text)?).ok());
            *read = (text, Arc::new(record.unwrap_or_default()));
            let mut hidden = self.hidden.lock();
            if let Some(Tokens { access, .. }) = read.1.tokens().filter(|tokens| !hidden.contains(&tokens.access)) {
                hidden.truncate(HIDDEN_TOKENS_MAX - 1);
                hidden.push_front(access.clone());
            }
        }
        read.1.clone()
    }

    pub(in crate::upstream) fn account(&self) -> Option<Arc<str>> {
        self.record().account.clone()
    }

    /// Changes with each login, and each renewal.
    pub(in crate::upstream) fn revision(&self) -> Option<Digest> {
        self.record().tokens().map(|tokens| Digest::of(&[tokens.access.as_bytes()]))
    }

    /// Masks the tokens in what the server sent, as it may quote a request's headers.
    pub(in crate::upstream) fn hide(&self, mut text: String) -> String {
        for token in self.hidden.lock().iter().filter(|token| token.len() >= HIDDEN_TOKEN_BYTES_MIN) {
            for spelling in [token.clone(), token.replace('/', r"\/")] {
                if text.contains(&spelling) {
                    text = text.replace(&spelling, MASK);
                }
            }
        }
        text
    }

    pub(super) async fn lock(&self) -> Result<Locked, String> {
        let (vault, name) = (self.vault.clone(), self.name.clone());
        let locking = async {
            let turn = self.writing.clone().lock_owned().await;
            let file = tokio::task::spawn_blocking(move || vault.lock(&name)).await.map_err(std::io::Error::other)?;
            Ok(Locked { _file: file?, _turn: turn })
        };
        let late = |_| Err(std::io::Error::other("another Pawl process holds its lock"));
        tokio::time::timeout(2 * OAUTH_WAIT, locking)
            .await
            .unwrap_or_else(late)
            .map_err(|error| self.unwritable(&error))
    }

    pub(super) fn save(&self, record: &Record, _: &Locked) -> Result<(), String> {
        let sealed = self.vault.seal(Raw::of(record).get());
        sealed.and_then(|sealed| self.vault.write(&self.name, &sealed)).map_err(|error| self.unwritable(&error))
    }

    fn unwritable(&self, error: &std::io::Error) -> String {
        format!("{} cannot be written: {error}", self.vault.path(&self.name).display())
    }

    /// Waits for a renewal that is under way. A process that left in the middle of one would lose the sign-in.
    pub(in crate::upstream) async fn settled(&self) {
        drop(self.writing.lock().await);
    }

    /// The access token to send now, if any, and whose it is.
    pub(in crate::upstream) async fn token(self: &Arc<Self>) -> Result<(Option<String>, Option<Arc<str>>), String> {
        let is_past = |time: Option<SystemTime>| time.is_some_and(|time| time <= SystemTime::now());
        let mut record = self.record();
        if let Some(old) = record.tokens().filter(|tokens| is_past(tokens.renew_at) && tokens.refresh.is_some()) {
            let (renewed, has_expired) = (self.renew(old.access.clone()).await, is_past(old.expires));
            renewed.or_else(|why| if has_expired { Err(why) } else { Ok(false) })?;
            record = self.record();
        }
        Ok((record.tokens().map(|tokens| tokens.access.clone()), record.account.clone()))
    }

    /// Replaces `old`, unless another process has. False if that takes a new sign-in. It goes on if it is dropped.
    pub(in crate::upstream) async fn renew(self: &Arc<Self>, old: String) -> Result<bool, String> {
        let this = self.clone();
        let renewing = tokio::spawn(async move { this.renew_once(&old).await });
        let renewed = renewing.await.unwrap_or_else(|error| Err(error.to_string()));
        renewed.map_err(|why| format!("needs a new token, and {why}; try again, or sign in with {}", self.command()))
    }

    async fn renew_once(&self, old: &str) -> Result<bool, String> {
        let lock = self.lock().await?;
        let mut record = Record::clone(&self.record());
        let Some(SignIn { grantor, tokens: stored, .. }) = &mut record.sign_in else { return Ok(false) };
        let Some(tokens) = stored.as_ref().filter(|it| it.access == old && it.refresh.is_some()) else {
            return Ok(stored.as_ref().is_some_and(|tokens| tokens.access != old));
        };
        if self.settings.client_id.as_ref() == Some(&grantor.client.id) {
            grantor.client.secret.clone_from(&self.settings.client_secret);
        }
        *stored = match grantor.renew(tokens).await {
            Ok(tokens) => Some(tokens),
            Err(error) if error.is_final => None,
            Err(error) => return Err(error.why),
        };
        self.save(&record, &lock).map(|()| record.tokens().is_some())
    }

    /// With `is_lasting`, `pawl login` is told too, as it would not meet this challenge itself.
    pub(in crate::upstream) async fn note(&self, challenge: &Challenge, is_lasting: bool) {
        self.asked.lock().get_or_insert_default().absorb(challenge);
        let absorbed = || {
            let mut record = Record::clone(&self.record());
            let before = record.wanted.clone();
            record.wanted.absorb(challenge);
            (record.wanted != before).then_some(record)
        };
        if is_lasting
            && absorbed().is_some()
            && let Ok(lock) = self.lock().await
            && let Some(record) = absorbed()
        {
            _ = self.save(&record, &lock);
        }
    }
}
