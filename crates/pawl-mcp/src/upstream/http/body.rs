//! A request body that knows whether it has left.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Bytes;
use http_body::{Body, Frame, SizeHint};
use pawl_engine::Deadline;

use crate::limits::CHUNK_BYTES;
use crate::upstream::connection::Connection;

/// The client library takes a body piece by piece, once it is connected and as fast as the server reads. Until it has
/// the last piece the server cannot have the call, so that is when the call departs.
pub(super) struct Departing {
    pub connection: Arc<Connection>,
    pub id: u64,
    pub deadline: Option<Deadline>,
    pub rest: Bytes,
}

impl Body for Departing {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.rest.is_empty() {
            return Poll::Ready(None);
        }
        let length = self.rest.len().min(CHUNK_BYTES);
        let late = self.deadline.as_ref().is_some_and(Deadline::passed);
        if late || (length == self.rest.len() && !self.connection.pending.lock().depart(self.id)) {
            return Poll::Ready(Some(Err(io::Error::other("the time for the call ran out before it was sent"))));
        }
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}
