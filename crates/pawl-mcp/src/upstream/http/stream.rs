//! Reads a server's event streams, and takes them up again where they broke off.

use std::sync::Arc;

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::{Endpoint, cause};
use crate::limits::{COURTESY_WAIT, REOPEN_PAUSE, REOPENS_MAX, RESTART_PAUSE_MAX};
use crate::upstream::connection::{Connection, Link};
use crate::wire::events::Events;
use crate::wire::headers::{EVENT_STREAM, is_type};
use crate::wire::protocol::{Generation, List};

/// Where a stream got to.
#[derive(Default)]
struct StreamPosition {
    last_id: Option<Vec<u8>>,
    retry: Option<std::time::Duration>,
    /// Openings in a row that brought no message.
    barren: usize,
}

pub(super) enum Opened {
    Stream(Response),
    Refused(Response),
    Unreachable,
}

impl Endpoint {
    /// Reads until request `id` is answered. Returns what to say if it never is. Resuming sends the request no second
    /// time: it only asks for the events that were missed.
    pub(super) async fn read_stream(
        &self,
        connection: &Arc<Connection>,
        id: u64,
        generation: Generation,
        first: Response,
    ) -> String {
        let mut place = StreamPosition::default();
        let mut why = read(connection, Some(id), first, &mut place).await;
        while generation == Generation::Session
            && place.last_id.is_some()
            && place.barren < REOPENS_MAX
            && connection.pending.lock().has_left(id).is_some()
        {
            place.pause().await;
            let Opened::Stream(response) = self.get(place.last_id.as_deref()).await else { break };
            why = read(connection, Some(id), response, &mut place).await;
        }
        why
    }

    pub(super) async fn get(&self, last_id: Option<&[u8]>) -> Opened {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(EVENT_STREAM))]);
        if let Some(id) = last_id.and_then(|id| HeaderValue::from_bytes(id).ok()) {
            headers.insert("last-event-id", id);
        }
        match self
            .send_signed_in(self.builder(self.connections.fresh(), Method::GET, Generation::Session).headers(headers))
            .await
        {
            Ok(response) if response.status().is_success() && is_type(response.headers(), EVENT_STREAM) => {
                Opened::Stream(response)
            }
            Ok(response) if !response.status().is_server_error() => Opened::Refused(response),
            _ => Opened::Unreachable,
        }
    }
}

impl StreamPosition {
    async fn pause(&mut self) {
        self.barren += 1;
        sleep(self.retry.unwrap_or(REOPEN_PAUSE).min(RESTART_PAUSE_MAX)).await;
    }
}

/// Keeps a session's standing stream open. `first` is dropped once it has been tried.
pub(super) async fn keep_stream_open(connection: Arc<Connection>, first: oneshot::Sender<()>) {
    let Link::Http(endpoint) = &connection.link else { return };
    let standing = async {
        let (mut place, mut first, mut was_open) = (StreamPosition::default(), Some(first), false);
        while place.barren < REOPENS_MAX {
            let opened = endpoint.get(place.last_id.as_deref()).await;
            first.take();
            match opened {
                Opened::Stream(response) => {
                    if std::mem::replace(&mut was_open, true) {
                        // Whatever it announced in the meantime may have been missed.
                        connection.forget(List::Tools);
                    }
                    read(&connection, None, response, &mut place).await;
                }
                Opened::Refused(_) => break,
                Opened::Unreachable => {}
            }
            place.pause().await;
        }
        // A server need not offer this stream. One that has stopped offering it has lost the session.
        if was_open {
            connection.retire();
        }
    };
    tokio::select! { () = standing => {}, () = connection.retired() => {} }
}

/// Reads one response until it ends, or answers `request`. Returns what to say if it ended first.
async fn read(
    connection: &Arc<Connection>,
    request: Option<u64>,
    mut response: Response,
    place: &mut StreamPosition,
) -> String {
    let mut events = Events::new(connection.server.limits);
    events.last_id = place.last_id.take();
    let why = loop {
        match response.chunk().await {
            Ok(Some(bytes)) => events.push(&bytes, |text| {
                place.barren = 0;
                connection.receive(text, request);
            }),
            Ok(None) => break "closed its stream without answering".into(),
            Err(error) => break format!("broke the connection before it answered: {}", cause(error)),
        }
        if request.is_some() && events.is_too_large() {
            let most = connection.server.limits.message_bytes_max;
            return format!("gave an answer of over {most} bytes; ask for less, or raise message_bytes_max");
        }
        if request.is_some_and(|id| connection.pending.lock().has_left(id).is_none()) {
            // Only a response that is read to its end leaves its connection fit for the next request.
            tokio::spawn(timeout(COURTESY_WAIT, async move { while let Ok(Some(_)) = response.chunk().await {} }));
            return String::new();
        }
    };
    (place.last_id, place.retry) = (events.last_id, events.retry.or(place.retry));
    why
}
