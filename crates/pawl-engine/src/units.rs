//! The leases of work units.

use crate::Fence;
use crate::journal::Transaction;
use crate::store::StoreError;

impl Transaction<'_> {
    /// No lease is given out yet, so none is held.
    pub(crate) fn holds(&mut self, _fence: &Fence) -> Result<bool, StoreError> {
        Ok(false)
    }
}
