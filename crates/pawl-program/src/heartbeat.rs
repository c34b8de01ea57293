//! Notices a peer that has gone without closing its connection, as a machine that loses power does.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

use crate::limits::{HEARTBEAT_INTERVAL, SILENCE_WAIT};
use crate::link::Link;

/// Sends an empty line now and then, for ever.
pub(crate) async fn beat(link: &Link) {
    loop {
        sleep(HEARTBEAT_INTERVAL).await;
        link.send("\n".into(), None).await;
    }
}

/// A reader that fails after a silence.
pub(crate) struct Watched<R> {
    reader: R,
    silence: Pin<Box<Sleep>>,
}

impl<R> Watched<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self { reader, silence: Box::pin(sleep(SILENCE_WAIT)) }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.reader).poll_read(task, bytes);
        if read.is_ready() {
            self.silence.as_mut().reset(Instant::now() + SILENCE_WAIT);
            return read;
        }
        self.silence.as_mut().poll(task).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_byte_puts_off_the_end_and_a_silence_brings_it() {
        let ((mut peer, socket), began) = (duplex(64), Instant::now());
        let (mut watched, mut heard) = (Watched::new(socket), Vec::new());
        let beats = async {
            for _ in 0..9 {
                sleep(HEARTBEAT_INTERVAL).await;
                peer.write_all(b"\n").await.unwrap();
            }
        };
        let (read, ()) = tokio::join!(watched.read_to_end(&mut heard), beats);
        assert_eq!((read.unwrap_err().kind(), heard.len()), (io::ErrorKind::TimedOut, 9));
        assert_eq!(began.elapsed().as_secs(), (HEARTBEAT_INTERVAL * 9 + SILENCE_WAIT).as_secs());
    }
}
