//! Takes other servers while clients stay connected.

use std::sync::{Arc, Weak};

use super::Gateway;
use crate::client::Listener;
use crate::upstream::{SoleClient, Upstream};
use crate::wire::object::Object;
use crate::wire::protocol::List;

/// What every server has been told of the clients, and a new one must be.
#[derive(Default)]
pub(super) struct Audience {
    sole: Option<SoleClient>,
    /// Each with its principal.
    listeners: Vec<(String, Weak<Listener>)>,
}

impl Gateway {
    /// Follows a reload of the engine, and tells the clients to list the tools again.
    pub fn reload(&self, upstreams: Vec<Upstream>) {
        let (audience, old) = (self.0.audience.lock(), self.upstreams());
        let listeners = Vec::from_iter(audience.listeners.iter().filter_map(|(_, listener)| listener.upgrade()));
        let new = Vec::from_iter(upstreams.iter().filter(|upstream| !old.iter().any(|known| known.is(upstream))));
        for upstream in &new {
            upstream.join_gateway();
            audience.sole.iter().for_each(|sole| upstream.introduce(sole.clone()));
            listeners.iter().for_each(|listener| upstream.announce_to(listener));
        }
        let has_same_servers = new.is_empty() && upstreams.len() == old.len();
        *self.0.upstreams.write() = upstreams.into();
        for listener in listeners {
            let changed = listener.lists.iter().filter(|list| **list == List::Tools || !has_same_servers);
            changed.for_each(|list| listener.notify(&list.changed(), &Object::new()));
        }
    }

    /// Tells a principal's open streams nothing more, since its token no longer serves.
    pub fn shut_out(&self, principal: &str) {
        let audience = self.0.audience.lock();
        let theirs = audience.listeners.iter().filter(|(name, _)| name == principal);
        theirs.filter_map(|(_, listener)| listener.upgrade()).for_each(|listener| listener.close());
    }

    /// Tells `listener` of changes to any list, for as long as it lives.
    pub(super) fn announce_to(&self, principal: &str, listener: &Arc<Listener>) {
        let listeners = &mut self.0.audience.lock().listeners;
        listeners.retain(|(_, known)| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(listener));
        listeners.push((principal.to_owned(), Arc::downgrade(listener)));
        self.upstreams().iter().for_each(|upstream| upstream.announce_to(listener));
    }

    pub(super) fn introduce(&self, sole: SoleClient) {
        let mut audience = self.0.audience.lock();
        self.upstreams().iter().for_each(|upstream| upstream.introduce(sole.clone()));
        audience.sole = Some(sole);
    }
}
