//! Reads request bodies within the limits, one by one and all together.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use pawl_core::Limits;
use tokio::time::{Instant, timeout_at};

use super::respond::Refusal;
use crate::limits::{BODIES_MAX, BODY_WAIT};
use crate::wire::error::{BUSY, Error};
use crate::wire::frame::{Frame, too_large};
use crate::wire::message::Fault;

/// The bytes of all the bodies that are being read.
#[derive(Default)]
pub(super) struct Bodies(AtomicUsize);

struct Share<'a>(&'a Bodies, usize);

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Relaxed);
    }
}

impl Bodies {
    pub(super) async fn read(&self, body: Body, limits: Limits) -> Result<Result<String, Fault>, Refusal> {
        let (mut frame, mut share, until) = (Frame::new(limits), Share(self, 0), Instant::now() + BODY_WAIT);
        let announced_too_large = body.size_hint().lower() > limits.message_bytes_max as u64;
        let mut chunks = body.into_data_stream();
        let refusal = loop {
            if announced_too_large || frame.is_too_large() {
                break Refusal::invalid(StatusCode::PAYLOAD_TOO_LARGE, too_large(limits));
            }
            let bytes = match timeout_at(until, chunks.next()).await {
                Ok(None) => return Ok(frame.finish()),
                Ok(Some(Ok(bytes))) => bytes,
                Ok(Some(Err(error))) => {
                    return Err(Refusal::invalid(StatusCode::BAD_REQUEST, format!("the body broke off: {error}")));
                }
                Err(_) => {
                    return Err(Refusal::invalid(
                        StatusCode::REQUEST_TIMEOUT,
                        format!("the body took over {BODY_WAIT:?} to arrive"),
                    ));
                }
            };
            share.1 += bytes.len();
            if self.0.fetch_add(bytes.len(), Relaxed) > limits.message_bytes_max.saturating_mul(BODIES_MAX) {
                let busy =
                    Error::new(BUSY, "too many large requests are arriving at once; send this one again shortly");
                break Refusal(StatusCode::TOO_MANY_REQUESTS, busy);
            }
            frame.push(&bytes);
        };
        // A client that is cut off while it still writes sees a broken pipe, and never the reason.
        tokio::spawn(timeout_at(until, async move { while let Some(Ok(_)) = chunks.next().await {} }));
        Err(refusal)
    }
}
