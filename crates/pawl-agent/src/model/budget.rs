//! What one round may spend, and what it has spent on attempts that gave no reply.

use std::sync::{Arc, Mutex, PoisonError};

use super::Tokens;

/// Clones share one count, so the run learns of it even if the round fails or is dropped at the time limit.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    tokens: u64,
    discarded: Arc<Mutex<Tokens>>,
}

impl Budget {
    pub(crate) fn new(tokens: u64) -> Self {
        Self { tokens, discarded: Arc::default() }
    }

    #[cfg(feature = "models")]
    pub(super) fn discard(&self, tokens: Tokens) {
        let mut discarded = self.discarded.lock().unwrap_or_else(PoisonError::into_inner);
        *discarded = discarded.plus(tokens);
    }

    pub(crate) fn discarded(&self) -> Tokens {
        *self.discarded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.discarded().total() >= self.tokens
    }

    /// `limit`, or what is left if that is less.
    pub(crate) fn cap(&self, limit: u32) -> u32 {
        limit.min(self.tokens.saturating_sub(self.discarded().total()).try_into().unwrap_or(u32::MAX))
    }
}

impl PartialEq for Budget {
    fn eq(&self, other: &Self) -> bool {
        self.tokens == other.tokens
    }
}
