//! Changes the journal's key, in one transaction.

use pawl_core::limits::POLL_INTERVAL;
use pawl_core::{ActionId, Key, Owner, Reason, Refusal, State};
use pawl_limits::audit::{NEW_KEY_BYTES_MIN, ROTATION_WAIT};
use tokio::time::Instant;

use super::Audit;
use crate::error::Error;
use crate::home;
use crate::journal::Transaction;
use crate::keyring::check_of;
use crate::kill::kill_point;
use crate::store::{ActionQuery, Listing, StoreError};
use crate::units::reseal_messages;

impl Audit {
    /// Makes `secret` the key of a journal that has a `journal_key`. This engine is of no more use afterwards, nor is
    /// any other that is open.
    pub async fn rotate_key(&self, secret: &str, by: &str) -> Result<Key, Error> {
        let (keys, secret) = (&self.journal.settings.keys, secret.trim());
        let why = if secret == keys.secret() {
            "The new key is the journal's key already.".to_owned()
        } else if keys.retired().any(|retired| retired.secret == secret) {
            "The journal has had that key before. Make a new one: openssl rand -hex 32".to_owned()
        } else if secret.len() < NEW_KEY_BYTES_MIN {
            format!("A new key needs at least {NEW_KEY_BYTES_MIN} characters. Make one: openssl rand -hex 32")
        } else {
            return self.record_rotation(secret, by).await;
        };
        Err(Refusal::new(Reason::Misconfigured, why).into())
    }

    /// The same for a journal whose key is `.pawl/key`. It makes the new key, and puts it there.
    pub async fn rotate_key_file(&self, by: &str) -> Result<Key, Error> {
        let (keys, home) = (&self.journal.settings.keys, &self.retention.disk.home);
        let unwritable = |error| {
            StoreError::Unavailable(format!("the new key cannot be written in {}: {error}", home.path.display()))
        };
        let secret = hex::encode(home::random().map_err(unwritable)?);
        let check = check_of(&secret, keys.rotations() + 1);
        home.stage_key((keys.secret(), &keys.check()), (&secret, &check)).map_err(unwritable)?;
        kill_point("key_staged");
        let rotated = self.record_rotation(&secret, by).await;
        match &rotated {
            Ok(_) => home.adopt_key(&check).map_err(unwritable)?,
            Err(Error::Refused(_)) => home.unstage_key(&check),
            // The commit may have happened all the same.
            Err(Error::Store(_)) => {}
        }
        kill_point("key_adopted");
        rotated
    }

    /// Waits for a moment when no change is in flight, since its process could not record the outcome.
    async fn record_rotation(&self, secret: &str, by: &str) -> Result<Key, Error> {
        let give_up = Instant::now() + ROTATION_WAIT;
        loop {
            let (next, by, reporter) = (secret.to_owned(), by.to_owned(), self.journal.reporter.clone());
            let rotate = move |journal: &mut Transaction<'_>| {
                journal.tables.lock_all()?;
                if let Some(running) = in_flight(journal)? {
                    return Ok(Some(running));
                }
                reseal_messages(journal, &Key::new(next.as_bytes()))?;
                let mut counter = reporter.begin("Actions signed again");
                journal.rotate_to(&next, &by, || counter.add(1))?;
                kill_point("key_written");
                Ok(None)
            };
            let Some(running) = self.journal.write(Vec::new(), rotate).await? else {
                kill_point("key_rotated");
                // Waiting messages linger as the old key encrypted them. The rotation stands even if that cannot be helped.
                _ = self.scrub().await;
                return Ok(Key::new(secret.as_bytes()));
            };
            if Instant::now() >= give_up {
                let why = format!(
                    "Action {running} is still running, so the key is unchanged. Try again when it has ended, or stop \
                     the processes that use the journal first."
                );
                return Err(Refusal::new(Reason::Busy, why).into());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// A coding agent's call has no process of Pawl's: the hook that reports it starts anew, and so has the new key.
fn in_flight(journal: &mut Transaction<'_>) -> Result<Option<ActionId>, StoreError> {
    let started = Listing { state: Some(State::Started), ..Listing::default() };
    for action in journal.actions(&ActionQuery::Listed(&started), usize::MAX)? {
        let has_process = action.attempt.as_ref().is_some_and(|attempt| attempt.owner != Owner::NONE);
        if has_process && journal.lapse(&action)?.is_none() {
            return Ok(Some(action.opened.id));
        }
    }
    Ok(None)
}
