//! The store in PostgreSQL, shared by several machines.

use std::sync::Arc;

use pawl_core::Owner;

use super::{Store, StoreError};

pub(crate) async fn open(_url: &str, _owner: Owner) -> Result<Arc<dyn Store>, StoreError> {
    Err(StoreError::Unavailable("this build has no PostgreSQL store".into()))
}
