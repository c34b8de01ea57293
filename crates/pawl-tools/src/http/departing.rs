//! A change's body, which stops leaving at the deadline. A server that reads slowly never gets the end of it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pawl_engine::Deadline;

const PIECE_BYTES: usize = 16 << 10;

pub(super) struct Departing {
    pub(super) rest: Bytes,
    pub(super) deadline: Deadline,
}

impl Body for Departing {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready(match self.rest.len().min(PIECE_BYTES) {
            0 => None,
            _ if self.deadline.passed() => Some(Err(io::Error::other("the time ran out before all of it had left"))),
            length => Some(Ok(Frame::data(self.rest.split_to(length)))),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn no_piece_leaves_after_the_deadline() {
        let timeout = Duration::from_secs(3600);
        let mut body = Departing { rest: vec![0; PIECE_BYTES + 1].into(), deadline: Deadline::after(timeout) };
        let mut next = async || std::future::poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await.unwrap();
        assert_eq!(next().await.unwrap().into_data().unwrap().len(), PIECE_BYTES);
        tokio::time::advance(timeout).await;
        assert!(next().await.is_err());
    }
}
