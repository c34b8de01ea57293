//! How far long work has come, for whoever waits for it.

use std::sync::{Arc, OnceLock};

use crate::Engine;

/// Is told what is being counted and how many so far, and then `None` when that work ends.
type Listener = Box<dyn Fn(Option<(&'static str, u64)>) + Send + Sync>;

/// Makes tallies. Clones share a listener.
#[derive(Clone, Default)]
pub(crate) struct Tallies(Arc<OnceLock<Listener>>);

pub(crate) struct Tally {
    tallies: Tallies,
    what: &'static str,
    count: u64,
}

impl Engine {
    /// Has snapshots, evidence, pruning and a new budget say how far they have come. Only the first listener is kept.
    pub fn on_progress(&self, listener: impl Fn(Option<(&'static str, u64)>) + Send + Sync + 'static) {
        _ = self.0.disk.tallies.0.set(Box::new(listener));
    }

    pub(crate) fn tallies(&self) -> &Tallies {
        &self.0.disk.tallies
    }
}

impl Tallies {
    pub(crate) fn begin(&self, what: &'static str) -> Tally {
        Tally { tallies: self.clone(), what, count: 0 }
    }

    fn tell(&self, news: Option<(&'static str, u64)>) {
        if let Some(listener) = self.0.get() {
            listener(news);
        }
    }
}

impl Tally {
    pub(crate) fn add(&mut self, count: usize) {
        self.count += count as u64;
        self.tallies.tell(Some((self.what, self.count)));
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.tallies.tell(None);
    }
}
