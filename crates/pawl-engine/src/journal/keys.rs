//! Records a rotation of the key, and stops every process that has the old one.

use pawl_core::Key;

use super::{Journal, Transaction, decode, encode, row_of};
use crate::keyring::{Keyring, Retired, Rotation};
use crate::settings::Settings;
use crate::store::{EventQuery, KEY_CHECK, KEYS, Listing, StoreError, Tables};

/// Comes first in every transaction. It passes while the journal is being opened, with no key yet.
pub(super) fn check_current(tables: &mut dyn Tables, keys: &Keyring) -> Result<(), StoreError> {
    if keys.is_locked() || tables.reading()?.last.is_none() {
        return Ok(());
    }
    let rotations = tables.events(&EventQuery::LastOf(KEYS), 1)?.pop().map_or(0, |row| row.version);
    if rotations == keys.rotations() as u64 {
        return Ok(());
    }
    let why = "the journal's key has changed since this process started. Restart it, with the new key";
    Err(StoreError::Unavailable(why.into()))
}

impl Journal {
    /// Every key that the journal has had, oldest first.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.settings.keys.all()
    }
}

impl Transaction<'_> {
    pub(crate) fn rotations(&mut self) -> Result<Vec<Rotation>, StoreError> {
        let rows = self.tables.events(&EventQuery::Of(KEYS), usize::MAX)?;
        rows.iter().map(|row| decode(&row.body, "the record of an earlier key")).collect()
    }

    /// Makes `secret` the key. The transaction must be the only writer, and append nothing after this.
    ///
    /// Every action's row is signed again, since a row is all that stands between an approval and its effect.
    pub(crate) fn rotate_to(&mut self, secret: &str, by: &str, mut count: impl FnMut()) -> Result<(), StoreError> {
        let old = &self.settings.keys;
        let ends = self.heads()?.into_iter().map(|head| (head.lane, head.seq, head.mac)).collect();
        let retired = Retired { secret: old.secret().to_owned(), at: self.now, ends };
        let (text, keys) = (encode(&retired)?, old.with(secret, retired));
        self.each_action(Listing::default(), |journal, action| {
            count();
            journal.tables.put_action(row_of(&keys, &action)?, false)
        })?;
        let sealed = keys.current().seal(KEYS.as_bytes(), &text);
        let sealed = sealed.ok_or_else(|| StoreError::Unavailable("the old key cannot be encrypted".into()))?;
        let (rotation, version) = (Rotation { by: by.to_owned(), retires: old.check(), sealed }, keys.rotations());
        self.tables.put_item(KEY_CHECK, Some(&keys.check()))?;
        let settings = Settings { key: keys.combined(), keys, ..self.settings.clone() };
        let (tables, now, clock) = (&mut *self.tables, self.now, self.clock.clone());
        let mut under_new = Transaction { tables, settings: &settings, now, clock, epoch: None, irreplaceable: true };
        under_new.append(KEYS, version as u64, &rotation, None)?;
        self.irreplaceable = true;
        Ok(())
    }
}
