//! A value that threads change and wait on.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

pub(crate) struct Watched<T>(Arc<(Mutex<T>, Condvar)>);

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Watched<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new((Mutex::new(value), Condvar::new())))
    }

    pub(crate) fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let (value, changed) = &*self.0;
        let result = change(&mut value.lock().unwrap_or_else(PoisonError::into_inner));
        changed.notify_all();
        result
    }

    /// Whether `holds` came true in time.
    pub(crate) fn wait(&self, bound_ms: u64, holds: impl Fn(&T) -> bool) -> bool {
        let (value, changed) = &*self.0;
        let value = value.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = changed.wait_timeout_while(value, Duration::from_millis(bound_ms), |value| !holds(value));
        holds(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}
