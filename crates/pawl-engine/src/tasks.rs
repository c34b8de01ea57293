//! Work that must not be cut in half: it outlives its caller, and closing waits for it.

use std::sync::Arc;

use pawl_core::{Reason, Refusal};
use tokio::sync::RwLock;

use crate::error::Error;
use crate::tools::Context;

tokio::task_local! {
    static REQUEST: Context;
}

/// Does `work` on behalf of `request`, which a source can then ask for in every call that the work leads to: also in a
/// `before`, an approved action and an undo, whose own [`Context`] is empty.
pub fn for_request<F: Future>(request: Context, work: F) -> impl Future<Output = F::Output> {
    REQUEST.scope(request, work)
}

pub fn current_request() -> Context {
    REQUEST.try_with(Context::clone).unwrap_or_default()
}

/// Each task holds the lock shared.
#[derive(Default)]
pub(crate) struct Tasks(Arc<RwLock<()>>);

impl Tasks {
    /// Whether at most one task is running.
    pub(crate) fn is_alone(&self) -> bool {
        Arc::strong_count(&self.0) <= 2
    }

    /// Runs `work` with a clone of `owner`, on a task of its own, so that a caller who leaves only detaches from it.
    pub(crate) async fn detached<S: Clone, T, F>(&self, owner: &S, work: impl FnOnce(S) -> F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let closing = |_| Refusal::new(Reason::Busy, "Pawl is shutting down. Try again when it is back.");
        let (running, work) = (self.0.clone().try_read_owned().map_err(closing)?, Box::pin(work(owner.clone())));
        let task = tokio::spawn(for_request(current_request(), async move { (work.await, drop(running)).0 }));
        let why = "Pawl stopped part of the way. Send the same call to learn what came of it.";
        task.await.map_err(|_| Refusal::new(Reason::Unsettled, why))?
    }

    /// Waits for the running tasks. No new one starts while the result lives.
    pub(crate) async fn stop(&self) -> impl Sized {
        self.0.write().await
    }
}
