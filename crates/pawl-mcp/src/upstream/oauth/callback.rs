//! Where the browser comes back to, on this machine (RFC 8252).

use std::collections::HashMap;
use std::net::Ipv4Addr;

use axum::Router;
use axum::http::{StatusCode, Uri};
use oauth2::url::form_urlencoded;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

pub(super) type Params = HashMap<String, String>;

pub(super) struct Callback {
    listener: TcpListener,
    pub port: u16,
}

impl Callback {
    /// Port 0 is any that is free.
    pub(super) async fn listen(port: u16) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { port: listener.local_addr()?.port(), listener })
    }

    pub(super) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/callback", self.port)
    }

    /// Any page can make a browser visit this port, so a request without the `state` ends nothing.
    pub(super) async fn wait(self, state: &str) -> Option<Params> {
        let ((sender, mut arrived), state) = (mpsc::channel(1), state.to_owned());
        let answer = async move |uri: Uri| match params(uri.query().unwrap_or_default(), &state) {
            Some(params) => {
                _ = sender.try_send(params);
                (StatusCode::OK, "Pawl has the answer. You can close this tab, and go back to the terminal.\n")
            }
            None => (StatusCode::BAD_REQUEST, "This is not the sign-in that Pawl is waiting for.\n"),
        };
        let serving = axum::serve(self.listener, Router::new().route("/callback", axum::routing::get(answer)));
        tokio::select! { params = arrived.recv() => params, _ = serving.into_future() => None }
    }
}

/// `None` unless the query has this `state`.
pub(super) fn params(query: &str, state: &str) -> Option<Params> {
    let params: Params = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    (params.get("state")? == state).then_some(params)
}
