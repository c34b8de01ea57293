//! A model for tests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use super::{Model, ModelError, Reply, Request};

/// A model that gives its replies in order, and keeps what it was asked. Clones share one script.
#[derive(Clone, Debug)]
pub struct Scripted {
    replies: Arc<[Reply]>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Scripted {
    /// A model that gives these replies, and then errors.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { replies: replies.into_iter().collect(), requests: Arc::default() }
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.asked().clone()
    }

    fn asked(&self) -> MutexGuard<'_, Vec<Request>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Model for Scripted {
    async fn reply(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut asked = self.asked();
        asked.push(request.clone());
        let ended = || ModelError::new(format!("The script has no reply number {}.", asked.len()));
        self.replies.get(asked.len() - 1).cloned().ok_or_else(ended)
    }
}
