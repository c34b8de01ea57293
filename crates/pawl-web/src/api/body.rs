//! Reads request bodies within the limits, one by one and all together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::limits::{BODIES_HELD_MAX, BODY_WAIT, HEAD_BYTES_MAX};
use crate::problem::Problem;

/// The bytes of the bodies of all the requests that have not been answered.
#[derive(Default)]
pub(crate) struct Bodies(Arc<AtomicUsize>);

/// One request's share of those, which it keeps until it is answered.
pub(super) struct Held(Arc<AtomicUsize>, usize);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl Bodies {
    pub(super) async fn read(&self, body: Body, bytes_max: usize) -> Result<(Vec<u8>, Held), Problem> {
        let (mut bytes, mut held, until) = (Vec::new(), Held(self.0.clone(), 0), Instant::now() + BODY_WAIT);
        let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "The body took too long to arrive.");
        let announced = body.size_hint().lower();
        let mut chunks = body.into_data_stream();
        let problem = loop {
            if announced.max(bytes.len() as u64) > bytes_max as u64 {
                let why = format!("The body is over {bytes_max} bytes, which `limits.message_bytes_max` sets.");
                break Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why);
            }
            let chunk = match timeout_at(until, chunks.next()).await.map_err(too_slow)? {
                None => return Ok((bytes, held)),
                Some(chunk) => chunk.map_err(|_| Problem::invalid("The body was cut short."))?,
            };
            held.1 += chunk.len();
            let together = self.0.fetch_add(chunk.len(), Relaxed) + chunk.len();
            // A small body is bounded as a head is, by its connection. So no agent's bodies keep out a person's decision.
            if held.1 > HEAD_BYTES_MAX && together > bytes_max.saturating_mul(BODIES_HELD_MAX) {
                break Problem::busy("Too many large requests are in flight. Send this one again shortly.");
            }
            bytes.extend_from_slice(&chunk);
        };
        // A client that is cut off while it still writes sees a broken pipe, and never the reason.
        tokio::spawn(timeout_at(until, async move { while let Some(Ok(_)) = chunks.next().await {} }));
        Err(problem)
    }
}
