//! Reads request bodies within the limits.

use axum::body::Body;
use axum::http::StatusCode;
use pawl_http::{BodyError, BodyLimiter, BodyLimits, Reservation};

use crate::limits::{BODIES_HELD_MAX, HEAD_BYTES_MAX};
use crate::problem::Problem;

/// `bodies` counts those of all the requests that have not been answered, so keep the reservation until then.
pub(crate) async fn read(
    bodies: &BodyLimiter,
    body: Body,
    bytes_max: usize,
) -> Result<(Vec<u8>, Reservation), Problem> {
    // A small body is bounded as a head is, by its connection. So no agent's bodies keep out a person's decision.
    let limits = BodyLimits { bytes_max, bodies_max: BODIES_HELD_MAX, exempt_bytes: HEAD_BYTES_MAX };
    bodies.read(body, limits).await.map_err(|error| match error {
        BodyError::TooLarge => {
            let why = format!("The body is over {bytes_max} bytes. For the API, `limits.message_bytes_max` sets that.");
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why)
        }
        BodyError::TooSlow => {
            Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "The body took too long to arrive.")
        }
        BodyError::Broken(_) => Problem::invalid("The body was cut short."),
        BodyError::Busy => Problem::busy("Too many large requests are in flight. Send this one again shortly."),
    })
}
