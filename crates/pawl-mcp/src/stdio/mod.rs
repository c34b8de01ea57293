//! The gateway on standard input and output.

mod streams;

use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::Arc;

use pawl_engine::Caller;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

pub use self::streams::open_stdio;
use crate::client::{Outbox, Role};
use crate::gateway::{ClientTransport, Closes, Gateway, Session};
use crate::limits::{CHUNK_BYTES, DRAIN_WAIT, REQUEST_WAIT, REQUESTS_MAX};
use crate::task::Task;
use crate::wire::frame::Lines;
use crate::wire::queue::{Receiver, queue};

/// Serves one client until it closes standard input, or stops reading standard output.
///
/// Requests in flight get a little while to finish; dropping the future cancels them at once. Changes that have started
/// go on either way, so close the engine before exiting.
pub async fn serve_stdio(gateway: Gateway, caller: Caller) -> io::Result<()> {
    let (input, output, _restore) = open_stdio();
    let session = Session::new(gateway.clone(), caller, ClientTransport::Stdio);
    let _closes = Closes(session.clone());
    let (outbox, queued) = queue();
    // Both are tasks, since the runtime takes longer to come round to the future that it is blocked on.
    let mut writing = pin!(Task::spawn(write(queued, output)).join());
    let reading = Task::spawn(read(input, gateway.clone(), session.clone(), outbox));
    let result = tokio::select! {
        read = reading.join() => {
            session.leave();
            gateway.close();
            let _ = timeout(DRAIN_WAIT, gateway.room_for(REQUESTS_MAX)).await;
            session.close();
            let written = timeout(DRAIN_WAIT, writing).await.ok().flatten();
            read.unwrap_or(Ok(())).and(written.unwrap_or(Ok(())))
        }
        written = &mut writing => {
            gateway.close();
            written.unwrap_or(Ok(()))
        }
    };
    // A client that has gone is an ordinary end.
    result.or_else(|error| {
        if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) { Ok(()) } else { Err(error) }
    })
}

async fn read(
    input: impl AsyncRead + Unpin,
    gateway: Gateway,
    session: Arc<Session>,
    outbox: Outbox,
) -> io::Result<()> {
    let (mut lines, mut stuck) = (Lines::new(input, gateway.limits()), false);
    while let Some(text) = lines.next().await? {
        outbox.room().await;
        // Waiting holds back a client that pipelines. Waiting for ever would hold back its cancellations too.
        let places = Gateway::places_for(text.as_ref().map_or(0, String::len));
        stuck =
            !gateway.has_room_for(places) && (stuck || timeout(REQUEST_WAIT, gateway.room_for(places)).await.is_err());
        session.receive(text, &Default::default(), &outbox);
    }
    Ok(())
}

async fn write(mut queued: Receiver<Role>, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut roles = Vec::new();
    while let Some((line, role)) = queued.next().await {
        let mut text = line.into_string() + "\n";
        roles.push(role);
        while text.len() < CHUNK_BYTES
            && let Some((line, role)) = queued.try_next()
        {
            text.extend([line.as_str(), "\n"]);
            roles.push(role);
        }
        output.write_all(text.as_bytes()).await?;
        output.flush().await?;
        roles.drain(..).for_each(Role::written);
    }
    Ok(())
}
