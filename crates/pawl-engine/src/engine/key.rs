//! Finds the journal's key, and finishes on this machine a rotation that the journal has recorded.

use std::path::Path;

use super::open::cannot_use;
use crate::home::{Home, Vault};
use crate::journal::{Journal, Transaction};
use crate::keyring::{Keyring, Rotation, check_of};
use crate::store::{KEY_CHECK, StoreError};

/// `given` is the setting `journal_key`. A journal that is not `in_use` takes the key as its own.
pub(super) async fn unlock(
    keyless: &Journal,
    home: &Home,
    given: Option<&str>,
    in_use: bool,
) -> Result<Keyring, StoreError> {
    let secret = given.map_or_else(|| read_key(home, in_use), |key| Ok(key.trim().to_owned()))?;
    let first = check_of(&secret, 0);
    let claim =
        move |journal: &mut Transaction<'_>| Ok((journal.item_or_insert(KEY_CHECK, &first)?, journal.rotations()?));
    let (check, rotations) =
        if in_use { keyless.inspect(claim).await } else { keyless.write(vec![Default::default()], claim).await }?;
    let fits = |secret: &String| check_of(secret, rotations.len()) == check;
    if fits(&secret) {
        return Keyring::unlock(&secret, &rotations);
    } else if given.is_none() {
        if let Some(staged) = home.staged_key(&check).filter(fits) {
            // A reader may have no right to write here.
            _ = home.adopt_key(&check);
            return Keyring::unlock(&staged, &rotations);
        } else if let Some(adopted) = read_key(home, in_use).ok().filter(fits) {
            return Keyring::unlock(&adopted, &rotations);
        }
    }
    Err(StoreError::Unavailable(why_not(&secret, &home.old_key_path(&check), &rotations)))
}

fn read_key(home: &Home, in_use: bool) -> Result<String, StoreError> {
    let path = home.path.join("key");
    if in_use && !path.exists() {
        return Err(StoreError::Unavailable(format!(
            "the journal was written with a key, and {} is missing. Put that file back, or set `journal_key` to its text",
            path.display()
        )));
    }
    home.secret("key").map_err(|error| cannot_use(&path, &error))
}

fn why_not(secret: &str, old_key: &Path, rotations: &[Rotation]) -> String {
    if rotations.iter().enumerate().any(|(number, rotation)| rotation.retires == check_of(secret, number)) {
        "the journal's key has been rotated, and this is an old one. Put the new key in `journal_key`, or in `.pawl/key`"
            .into()
    } else if old_key.exists() {
        format!(
            "the journal was written with another key: it is from before a rotation. To use it as it is, copy {} over \
             `.pawl/key`, and keep a copy of that first",
            old_key.display()
        )
    } else {
        "the journal was written with another key. Set `journal_key`, or put back `.pawl/key`, as it was then".into()
    }
}

/// A sign-in that this leaves under an old key counts as none, and the next process tries again.
pub(super) async fn follow_in_vault(folder: &Path, keys: &Keyring) {
    if keys.rotations() > 0 {
        let vault = Vault::new(folder, Some(keys.secret()));
        let old: Vec<_> = keys.retired().map(|retired| retired.secret.clone()).collect();
        _ = tokio::task::spawn_blocking(move || vault.follow_rotations(&old)).await;
    }
}
