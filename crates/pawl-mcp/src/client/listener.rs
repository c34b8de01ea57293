//! A client's ear for what belongs to no request: list changes and resource updates.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Outbox, Role};
use crate::wire::message::Line;
use crate::wire::object::Object;
use crate::wire::protocol::{List, SUBSCRIPTION_KEY};

/// A session's standing stream, or one `subscriptions/listen`. It hears nothing until it is opened.
pub(crate) struct Listener {
    pub lists: Vec<List>,
    /// The id of the `subscriptions/listen` request.
    subscription: Option<String>,
    outbox: Mutex<Option<Outbox>>,
}

impl Listener {
    pub(super) fn standing() -> Arc<Self> {
        Arc::new(Self { lists: List::ANNOUNCED.into(), subscription: None, outbox: Mutex::default() })
    }

    pub(crate) fn subscription(id: &str, lists: Vec<List>) -> Arc<Self> {
        Arc::new(Self { lists, subscription: Some(id.into()), outbox: Mutex::default() })
    }

    pub(crate) fn open(&self, outbox: Outbox) {
        *self.outbox.lock() = Some(outbox);
    }

    /// Opens it with the acknowledgement, in one step, so that nothing comes before that and nothing after it is missed.
    pub(crate) fn acknowledge(&self, outbox: Outbox, params: &Object) {
        let acknowledgement = Line::notification("notifications/subscriptions/acknowledged", &params.text());
        self.outbox.lock().insert(outbox).push(acknowledgement, Role::Aside);
    }

    pub(crate) fn close(&self) {
        *self.outbox.lock() = None;
    }

    #[cfg(feature = "http")]
    pub(crate) fn is_heard(&self) -> bool {
        self.outbox().is_some_and(|outbox| !outbox.is_closed())
    }

    pub(super) fn outbox(&self) -> Option<Outbox> {
        self.outbox.lock().clone()
    }

    pub(crate) fn notify(&self, method: &str, params: &Object) {
        let Some(outbox) = self.outbox() else { return };
        let (mut params, mut meta) = (params.view(), params.object("_meta"));
        // The server's tag names Pawl's own subscription.
        let was_tagged = meta.take(SUBSCRIPTION_KEY).is_some();
        match &self.subscription {
            Some(id) => params.set("_meta", meta.with(SUBSCRIPTION_KEY, id.as_str()).text()),
            None if was_tagged && meta.is_empty() => params.retain(|key| key != "_meta"),
            None if was_tagged => params.set("_meta", meta.text()),
            None => {}
        }
        outbox.offer(Line::notification(method, &params.text()), Role::Aside);
    }
}
