//! Passes a program's messages on to a `pawl serve`, so that a client needs no HTTP, TLS or heartbeat of its own.

use pawl_core::cut;
use pawl_http::Versions;
use pawl_mcp::Lines;
use reqwest::header::{CONNECTION, UPGRADE};
use reqwest::{StatusCode, Upgraded, Url};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::heartbeat::{self, Watched};
use crate::limits::{CONNECT_WAIT, ENVELOPE_BYTES_MAX};
use crate::link::{self, Link};
use crate::wire::{self, PROTOCOL, Problem};

pub(crate) async fn connect(url: &str, token: Option<&str>) -> Result<Upgraded, Problem> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host());
    let mut url = parsed.ok_or_else(|| Problem::misconfigured("`url` must begin with http:// or https://."))?;
    url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), crate::ROUTE));
    let server = url.origin().ascii_serialization();
    let unreachable = |why: String| Problem::new("disconnected", format!("{server} cannot be reached: {why}."));
    let client = pawl_http::client(&url, Versions::Http1).map_err(Problem::misconfigured)?;
    let client = client.http1_only().build().map_err(|error| unreachable(pawl_http::cause(error)))?;
    let mut request = client.get(url).header(CONNECTION, "Upgrade").header(UPGRADE, crate::UPGRADE);
    if let Some(token) = token {
        request = request.bearer_auth(token.trim());
    }
    let upgrade = async {
        let mut response = request.send().await.map_err(|error| unreachable(pawl_http::cause(error)))?;
        let status = response.status();
        if status == StatusCode::SWITCHING_PROTOCOLS {
            return response.upgrade().await.map_err(|error| unreachable(pawl_http::cause(error)));
        }
        let mut body = Vec::new();
        while body.len() < ENVELOPE_BYTES_MAX
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let refused = serde_json::from_slice(&body).ok().filter(|_| status != StatusCode::NOT_FOUND);
        Err(refused.unwrap_or_else(|| {
            let status = cut(&status.to_string());
            unreachable(format!("it answered {status}. Check that it is a `pawl serve` of this release or a later one"))
        }))
    };
    timeout(CONNECT_WAIT, upgrade).await.unwrap_or_else(|_| Err(unreachable("it did not answer in time".into())))
}

/// Relays until either side ends. `open` is the id of the request that the server is to answer first.
pub(crate) async fn relay(
    open: Option<u64>,
    mut lines: Lines<impl AsyncRead + Unpin>,
    mut output: impl AsyncWrite + Unpin,
    server: Upgraded,
) {
    let ((from_server, to_server), (link, queued)) = (tokio::io::split(server), Link::new());
    // The server has its own limit, and says what it is.
    lines.set_limits(wire::line_limits(usize::MAX));
    let up = async {
        let first = serde_json::json!({ "id": open, "method": "open", "params": { "protocol": PROTOCOL } });
        link.send(format!("{first}\n"), None).await;
        while let Ok(Some(line)) = lines.next().await {
            // What is not text is passed on as something that the server refuses.
            link.send(line.unwrap_or_else(|_| "null".into()) + "\n", None).await;
        }
        link.send(String::new(), None).await;
        std::future::pending::<()>().await;
    };
    let down = async {
        _ = tokio::io::copy(&mut Watched::new(from_server), &mut output).await;
        _ = output.flush().await;
    };
    tokio::select! {
        () = up => {}
        () = down => {}
        _ = link::write(queued, to_server) => {}
        () = heartbeat::beat(&link) => {}
    }
}
