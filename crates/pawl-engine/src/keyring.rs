//! The journal's key and those before it. `docs/internals/journal.md` lists what each is used for.
//!
//! A rotation changes no event. It appends one that holds the old key, encrypted under the new, and says where each
//! lane ended. So the newest key opens all that the journal holds, and an old one nothing that came after it.

use pawl_core::{Digest, Key, Opened, Time};
use pawl_snapshot::Codec;
use serde::{Deserialize, Serialize};

use crate::store::{EventRow, StoreError};

#[derive(Clone)]
pub(crate) struct Keyring {
    /// Oldest first, each with the terms of its retirement.
    retired: Vec<(Key, Retired)>,
    current: Key,
    /// `None` while the journal is being opened.
    secret: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Retired {
    pub(crate) secret: String,
    /// Every action that was made under it is older.
    pub(crate) at: Time,
    /// The `lane`, `seq` and `mac` of the last event that it signed in each lane.
    pub(crate) ends: Vec<(u32, u64, Digest)>,
}

/// The body of a rotation's event.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rotation {
    pub(crate) by: String,
    /// The old key's [`check_of`], by which its holder is told what has happened.
    pub(crate) retires: String,
    /// A [`Retired`], under the new key.
    pub(crate) sealed: String,
}

/// Tells whether `secret` is the journal's key. It covers the number of rotations, so that none can be removed.
pub(crate) fn check_of(secret: &str, rotations: usize) -> String {
    let count = (rotations as u64).to_be_bytes();
    let parts = Vec::from_iter((rotations > 0).then_some(&count[..]));
    Key::new(secret.as_bytes()).digest("check", &parts).to_string()
}

impl Retired {
    pub(crate) fn has_signed(&self, lane: u32, seq: u64) -> bool {
        self.ends.iter().any(|end| end.0 == lane && (1..=end.1).contains(&seq))
    }
}

impl Keyring {
    /// For the transactions that find out which key the journal has.
    pub(crate) fn locked() -> Self {
        Self { retired: Vec::new(), current: Key::new(&[]), secret: None }
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.secret.is_none()
    }

    /// Opens each old key with the one after it.
    pub(crate) fn unlock(secret: &str, rotations: &[Rotation]) -> Result<Self, StoreError> {
        let (current, mut retired) = (Key::new(secret.as_bytes()), Vec::<(Key, Retired)>::new());
        for rotation in rotations.iter().rev() {
            let text = retired.last().map_or(&current, |(key, _)| key).unseal(&rotation.sealed);
            let old: Retired = text
                .and_then(|text| serde_json::from_str(&text).ok())
                .ok_or_else(|| StoreError::Damaged("the record of an earlier key cannot be read".into()))?;
            retired.push((Key::new(old.secret.as_bytes()), old));
        }
        retired.reverse();
        Ok(Self { retired, current, secret: Some(secret.to_owned()) })
    }

    /// The ring after a rotation to `secret`.
    pub(crate) fn with(&self, secret: &str, old: Retired) -> Self {
        let retired = self.retired.iter().cloned().chain([(self.current.clone(), old)]).collect();
        Self { retired, current: Key::new(secret.as_bytes()), secret: Some(secret.to_owned()) }
    }

    pub(crate) fn rotations(&self) -> usize {
        self.retired.len()
    }

    pub(crate) fn retired(&self) -> impl Iterator<Item = &Retired> {
        self.retired.iter().map(|(_, retired)| retired)
    }

    pub(crate) fn secret(&self) -> &str {
        self.secret.as_deref().unwrap_or_default()
    }

    pub(crate) fn check(&self) -> String {
        check_of(self.secret(), self.rotations())
    }

    pub(crate) fn current(&self) -> &Key {
        &self.current
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Key> {
        (0..=self.rotations()).map(|number| self.key(number))
    }

    fn key(&self, number: usize) -> &Key {
        self.retired.get(number).map_or(&self.current, |(key, _)| key)
    }

    /// Names things by the first key, and encrypts with the newest.
    pub(crate) fn combined(&self) -> Key {
        self.key(0).rotated_to(&self.current)
    }

    /// The key of an event and its payload. It goes by the event's place, since a forger would choose the time.
    pub(crate) fn of_event(&self, row: &EventRow) -> &Key {
        let signer = self.retired.iter().find(|(_, retired)| retired.has_signed(row.lane, row.seq));
        signer.map_or(&self.current, |(key, _)| key)
    }

    pub(crate) fn codec(&self, purpose: &str) -> Codec {
        let derived = |key: &Key| key.digest(purpose, &[]).0;
        self.all().skip(1).fold(Codec::new(&derived(self.key(0))), |codec, key| codec.rotated_to(&derived(key)))
    }

    /// The number of the key under which an action of that time was made.
    pub(crate) fn number_at(&self, created: Time) -> usize {
        self.retired().take_while(|retired| retired.at < created).count()
    }

    /// Hides the digests of a call as they are stored, or shows them again. They are made with the first key, whose
    /// holder could otherwise test guesses at the secret arguments of later calls.
    pub(crate) fn toggle_digests(&self, opened: &mut Opened, created: Time) {
        let number = self.number_at(created);
        let digests =
            [Some(&mut opened.content), opened.key.as_mut(), opened.binding.before.as_mut(), opened.labels.as_mut()];
        for (place, digest) in (0..).zip(digests) {
            let Some(digest) = digest.filter(|_| number > 0) else { continue };
            let pad = self.key(number).digest("pad", &[opened.id.0.as_bytes(), &[place]]);
            digest.0.iter_mut().zip(pad.0).for_each(|(byte, pad)| *byte ^= pad);
        }
    }

    /// What an action that was made under the key of this number is found by, for its content or its key.
    pub(crate) fn index(&self, number: usize, digest: Digest) -> Digest {
        if number == 0 { digest } else { self.key(number).digest("index", &[&digest.0]) }
    }

    /// The same under each key, newest first.
    pub(crate) fn indexes(&self, digest: Digest) -> impl Iterator<Item = Digest> {
        (0..=self.rotations()).rev().map(move |number| self.index(number, digest))
    }
}
