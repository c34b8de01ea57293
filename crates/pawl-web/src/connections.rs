//! Accepts connections, and bounds their number, their heads and their silences. `axum::serve` bounds none of them.

use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::serve::Listener;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pawl_core::Raw;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use crate::limits::{CONNECTIONS_MAX, HEAD_BYTES_MAX, HEAD_WAIT, LINGER, TURNED_AWAY_MAX};
use crate::peer::{Origin, Peer, Unauthenticated};
use crate::problem::Problem;

/// Serves until `closing`, and then until every connection has had its answer.
pub(crate) async fn serve(
    mut listener: TcpListener,
    router: watch::Receiver<Router>,
    mut closing: watch::Receiver<bool>,
) {
    let most = connections_max();
    let (places, turned_away) = (Arc::new(Semaphore::new(most)), Arc::new(Semaphore::new(TURNED_AWAY_MAX)));
    let unauthenticated = Unauthenticated::default();
    loop {
        let (socket, theirs) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = closed(&mut closing) => break,
        };
        _ = socket.set_nodelay(true);
        let Ok(ours) = socket.local_addr() else { continue };
        // A connection that has not authenticated holds its place only until a new one needs it.
        let place = match places.clone().try_acquire_owned() {
            Err(_) if unauthenticated.evict_one() => places.clone().acquire_owned().await.ok(),
            place => place.ok(),
        };
        if let Some(place) = place {
            let peer = unauthenticated.add(Origin::of(theirs, ours));
            let conversation = serve_connection(socket, peer.clone(), router.clone(), closing.clone());
            tokio::spawn(async move {
                tokio::select! { biased; () = peer.evicted() => {}, () = conversation => {} }
                peer.settle();
                drop(place);
            });
        } else if let Ok(place) = turned_away.clone().try_acquire_owned() {
            tokio::spawn(async move { (timeout(LINGER, reject_connection(socket, most)).await, drop(place)) });
        }
    }
    drop(listener);
    _ = places.acquire_many(most as u32).await;
}

async fn closed(closing: &mut watch::Receiver<bool>) {
    _ = closing.wait_for(|closing| *closing).await;
}

/// A program's connection gives its place up once it is upgraded, so these are counted apart.
pub(crate) fn programs_max() -> usize {
    (connections_max() / 2).min(pawl_limits::program::CONNECTIONS_MAX)
}

fn connections_max() -> usize {
    #[cfg(unix)]
    if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return (files / 2).min(CONNECTIONS_MAX as u64) as usize;
    }
    CONNECTIONS_MAX
}

async fn serve_connection(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    router: watch::Receiver<Router>,
    mut closing: watch::Receiver<bool>,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_WAIT).max_buf_size(HEAD_BYTES_MAX);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer.clone());
        // A reload takes hold on a connection that stays open, too.
        TowerToHyperService::new(router.borrow().clone()).call(request)
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), service).with_upgrades());
    tokio::select! {
        _ = connection.as_mut() => return,
        () = closed(&mut closing) => connection.as_mut().graceful_shutdown(),
    }
    _ = connection.await;
}

/// Reads on until the client hangs up: closing with its request unread would reset the connection, answer and all.
async fn reject_connection(mut socket: TcpStream, most: usize) -> std::io::Result<u64> {
    let why = format!("{most} connections are open, which is the most that Pawl takes. Try again shortly.");
    let body = Raw::of(&Problem::busy(why));
    let head = "HTTP/1.1 429 Too Many Requests\r\ncontent-type: application/json\r\nconnection: close";
    socket.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.get().len()).as_bytes()).await?;
    socket.shutdown().await?;
    copy(&mut socket, &mut sink()).await
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, duplex};
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_head_that_never_ends_loses_its_connection_and_a_slow_answer_does_not() {
        let ((mut client, socket), (_open, closing)) = (duplex(4096), watch::channel(false));
        let router = Router::new().fallback(async || sleep(HEAD_WAIT * 3).await);
        tokio::spawn(serve_connection(
            socket,
            Unauthenticated::default().add(Origin::Local(None)),
            watch::channel(router).1,
            closing,
        ));
        client.write_all(b"GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n").await.unwrap();
        let (mut answers, began) = (String::new(), Instant::now());
        client.read_to_string(&mut answers).await.unwrap();
        assert_eq!((answers.matches("200 OK").count(), began.elapsed().as_secs()), (1, HEAD_WAIT.as_secs() * 4));
    }
}
