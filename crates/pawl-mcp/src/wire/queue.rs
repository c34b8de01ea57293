//! Messages that wait for one reader, bounded by their bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{Notify, mpsc};

use super::message::Line;
use crate::limits::{QUEUE_BYTES_MAX, QUEUE_ENTRY_BYTES};

/// Each message carries a `T` that says what is to happen when it is written.
pub(crate) fn queue<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let load = Arc::new(Load::default());
    (Sender { sender, load: load.clone() }, Receiver { receiver, load })
}

#[derive(Default)]
struct Load {
    bytes: AtomicUsize,
    lightened: Notify,
}

fn weight(line: &Line) -> usize {
    line.as_str().len() + QUEUE_ENTRY_BYTES
}

pub(crate) struct Sender<T> {
    sender: mpsc::UnboundedSender<(Line, T)>,
    load: Arc<Load>,
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), load: self.load.clone() }
    }
}

impl<T> Sender<T> {
    /// Queues a message whose number is bounded elsewhere, such as the answer to a request in flight. False if the
    /// reader has gone.
    pub(crate) fn push(&self, line: Line, tag: T) -> bool {
        self.load.bytes.fetch_add(weight(&line), Relaxed);
        self.sender.send((line, tag)).is_ok()
    }

    /// Queues a message if there is room.
    pub(crate) fn offer(&self, line: Line, tag: T) -> bool {
        self.has_room() && self.push(line, tag)
    }

    fn has_room(&self) -> bool {
        self.load.bytes.load(Relaxed) < QUEUE_BYTES_MAX
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Waits until there is room, or no reader.
    pub(crate) async fn room(&self) {
        while !self.has_room() && !self.is_closed() {
            let lightened = self.load.lightened.notified();
            if !self.has_room() {
                tokio::select! { () = lightened => {}, () = self.sender.closed() => {} }
            }
        }
    }
}

pub(crate) struct Receiver<T> {
    receiver: mpsc::UnboundedReceiver<(Line, T)>,
    load: Arc<Load>,
}

impl<T> Receiver<T> {
    /// The next message, or `None` once every sender has gone.
    pub(crate) async fn next(&mut self) -> Option<(Line, T)> {
        let message = self.receiver.recv().await?;
        Some(self.unload(message))
    }

    pub(crate) fn try_next(&mut self) -> Option<(Line, T)> {
        let message = self.receiver.try_recv().ok()?;
        Some(self.unload(message))
    }

    fn unload(&self, message: (Line, T)) -> (Line, T) {
        if self.load.bytes.fetch_sub(weight(&message.0), Relaxed) >= QUEUE_BYTES_MAX {
            self.load.lightened.notify_waiters();
        }
        message
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_full_queue_refuses_offers_until_it_is_read() {
        let (sender, mut receiver) = queue();
        assert!(sender.offer(Line::new("0".repeat(QUEUE_BYTES_MAX)), ()));
        assert!(!sender.offer(Line::new("1".into()), ()));
        let mut room = Box::pin(sender.room());
        assert!((&mut room).now_or_never().is_none());
        receiver.try_next().unwrap();
        assert!(room.now_or_never().is_some());
        assert!(sender.offer(Line::new("2".into()), ()));
        assert_eq!(receiver.try_next().unwrap().0.as_str(), "2");
    }
}
