//! How a transaction wakes those who wait for it, so that they need not keep looking.

use std::sync::Arc;

use pawl_core::ActionId;
use tokio::sync::watch;

/// Something that a process may wait for. A change that runs unasked announces none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic(pub(super) u16);

impl Topic {
    /// Wakes every subscription.
    pub const EVERYTHING: Self = Self(0);
    /// An action was approved, or an undo was left for a program.
    pub const REQUESTS: Self = Self(1);
    /// A unit joined the ready or the waiting.
    pub const UNITS: Self = Self(2);
    /// A notice joined the outbox.
    pub const NOTICES: Self = Self(3);

    /// A proposal moved on. Actions share 256 topics, so that a topic gives no id away.
    pub fn action(id: &ActionId) -> Self {
        Self(256 + u16::from(id.0.bytes().fold(0_u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte))))
    }
}

/// Hears of one topic. Make it before the first look at the store, and no commit can fall between a look and a wait.
/// The default one hears nothing.
#[derive(Default)]
pub struct Subscription(Option<Hearing>);

struct Hearing {
    /// Whether announcements get through now. It is sent anew with each of them.
    is_listening: watch::Receiver<bool>,
    /// Has the store listen from now on. Most subscriptions never wait, and so cost no connection.
    listen: Arc<dyn Fn() + Send + Sync>,
}

impl Subscription {
    /// For a store that can listen.
    pub fn new(is_listening: watch::Receiver<bool>, listen: Arc<dyn Fn() + Send + Sync>) -> Self {
        Self(Some(Hearing { is_listening, listen }))
    }

    /// Returns when it is time to look again: if the topic was announced since the last wait, or at `due`, which stands
    /// for all that can happen with no announcement. While the store is not listening, `poll` takes the place of `due`.
    pub async fn wait(&mut self, due: impl Future<Output = ()>, poll: impl Future<Output = ()>) {
        let Some(Hearing { is_listening, listen }) = &mut self.0 else { return poll.await };
        listen();
        let hears = *is_listening.borrow();
        tokio::select! {
            biased;
            Ok(()) = is_listening.changed() => {}
            () = due, if hears => {}
            () = poll, if !hears => {}
        }
    }
}
