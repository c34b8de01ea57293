//! What the identity provider said of each person when they last signed in, for every server on the store.

use pawl_core::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Journal, Transaction, encode};
use crate::store::StoreError;

impl Journal {
    /// Takes the place of the person's last one. It is sealed, since it says what they may do.
    pub async fn keep_sign_in(&self, person: Digest, record: &impl Serialize) -> Result<(), StoreError> {
        let sealed = self.key().seal(&person.0, &encode(&(person, record))?);
        let put = move |journal: &mut Transaction<'_>| journal.tables.put_item(&item_of(person), sealed.as_deref());
        self.write(vec![person], put).await
    }

    /// One that was not sealed for this person under the present key counts as none.
    pub async fn last_sign_in<T: DeserializeOwned>(&self, person: Digest) -> Result<Option<T>, StoreError> {
        let sealed = self.inspect(move |journal| journal.tables.item(&item_of(person))).await?;
        let text = sealed.and_then(|sealed| self.key().unseal(&sealed));
        let kept = text.and_then(|text| serde_json::from_str::<(Digest, T)>(&text).ok());
        Ok(kept.filter(|(whose, _)| *whose == person).map(|(_, record)| record))
    }
}

fn item_of(person: Digest) -> String {
    format!("sign-ins/{person}")
}
