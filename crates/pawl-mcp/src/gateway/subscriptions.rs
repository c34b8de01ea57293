//! A client's subscriptions, in the manner of either generation.

use std::sync::Arc;

use super::methods::required;
use super::route::{first_success, owners};
use super::{Gateway, Session};
use crate::client::{Exchange, Listener};
use crate::limits::SUBSCRIPTIONS_MAX;
use crate::upstream::Subscription;
use crate::wire::error::Error;
use crate::wire::message::Answer;
use crate::wire::object::{Object, array, unquote};
use crate::wire::protocol::{Generation, List, SUBSCRIPTION_KEY};

fn too_many() -> Error {
    Error::invalid_params(format!("one client may subscribe to {SUBSCRIPTIONS_MAX} resources; drop some first"))
}

impl Session {
    pub(super) async fn subscribe(&self, exchange: &Arc<Exchange>) -> Answer {
        let uri = required(&exchange.params, "uri")?;
        let subscription = self.gateway.subscription(&uri, &self.client.standing, exchange).await?;
        let mut subscriptions = self.subscriptions.lock();
        if subscriptions.len() >= SUBSCRIPTIONS_MAX && !subscriptions.contains_key(&uri) {
            return Err(too_many());
        }
        subscriptions.insert(uri, subscription);
        Ok("{}".into())
    }

    pub(super) async fn unsubscribe(&self, exchange: &Exchange) -> Answer {
        let subscription = self.subscriptions.lock().remove(&required(&exchange.params, "uri")?);
        if let Some(subscription) = subscription {
            subscription.end().await;
        }
        Ok("{}".into())
    }
}

impl Gateway {
    async fn subscription(
        &self,
        uri: &str,
        listener: &Arc<Listener>,
        exchange: &Arc<Exchange>,
    ) -> Result<Subscription, Error> {
        let upstreams = self.upstreams();
        let owners = owners(&upstreams, List::Resources, uri, exchange).await?;
        first_success(owners, |upstream| upstream.subscribe(uri, listener, exchange)).await
    }

    /// `subscriptions/listen`, which is answered only when the gateway closes.
    pub(super) async fn listen(&self, id: &str, exchange: &Arc<Exchange>) -> Answer {
        let filter = Object::parse(exchange.params.get("notifications").unwrap_or_default());
        let filter = filter.map_err(|_| Error::invalid_params("params needs the object notifications"))?;
        let uris = filter.items("resourceSubscriptions").unwrap_or_default();
        if uris.len() > SUBSCRIPTIONS_MAX {
            return Err(too_many());
        }
        let greeting = self.greeting(Generation::Stateless).await;
        let is_honoured =
            |list: &List| filter.is_true(&list.filter()) && greeting.object("capabilities").has(list.capability());
        let listener = Listener::subscription(id, List::ANNOUNCED.into_iter().filter(is_honoured).collect());
        let mut honoured =
            listener.lists.iter().fold(Object::new(), |honoured, list| honoured.with(list.filter(), "true"));
        let mut subscriptions = Vec::new();
        for uri in uris {
            if let Some(text) = unquote(uri)
                && let Ok(subscription) = self.subscription(&text, &listener, exchange).await
            {
                subscriptions.push((uri, subscription));
            }
        }
        if !subscriptions.is_empty() {
            honoured.set("resourceSubscriptions", array(subscriptions.iter().map(|(uri, _)| uri)));
        }
        let tagged = Object::new().with("_meta", Object::new().with(SUBSCRIPTION_KEY, id).text());
        self.announce_to(&exchange.client.principal, &listener);
        if let Some(outbox) = exchange.outbox() {
            listener.acknowledge(outbox, &tagged.view().with("notifications", honoured.text()));
        }
        self.closed().await;
        Ok(tagged.text())
    }
}
