//! Requests for metadata, registration and tokens. None carries the server's own headers or cookies.

use std::pin::Pin;

use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};
use pawl_core::cut;
use pawl_http::{Versions, cause, is_loopback};
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;

use crate::limits::{OAUTH_BYTES_MAX, OAUTH_WAIT, REDIRECTS_MAX};
use crate::wire::headers::JSON;

/// An address that `server` has led Pawl to. It must be encrypted, and a server elsewhere cannot name this machine.
pub fn checked(url: &str, server: &Url) -> Result<Url, String> {
    let is_local = |url: &Url| url.host_str().is_some_and(is_loopback);
    let parsed = Url::parse(url).map_err(|_| format!("{:?} is not a URL", cut(url)))?;
    match (parsed.scheme(), is_local(&parsed)) {
        ("https", false) => Ok(parsed),
        ("http" | "https", true) if is_local(server) => Ok(parsed),
        _ => Err(format!("{:?} is not a public https:// address, so Pawl does not sign in there", cut(url))),
    }
}

pub fn request(method: Method, url: &Url) -> Result<RequestBuilder, String> {
    let client = pawl_http::client(url, Versions::Http1And2)?.timeout(OAUTH_WAIT).build().map_err(cause)?;
    Ok(client.request(method, url.clone()).header(ACCEPT, JSON))
}

pub async fn send(request: RequestBuilder) -> Result<HttpResponse, String> {
    let (client, request) = request.build_split();
    let request = request.map_err(cause)?;
    let origin = request.url().origin().ascii_serialization();
    let failed = |error| format!("{origin} could not be reached: {}", cause(error));
    let mut response = client.execute(request).await.map_err(failed)?;
    let mut whole = HttpResponse::new(Vec::new());
    (*whole.status_mut(), *whole.headers_mut()) = (response.status(), response.headers().clone());
    while let Some(bytes) = response.chunk().await.map_err(failed)? {
        whole.body_mut().extend_from_slice(&bytes);
        if whole.body().len() > OAUTH_BYTES_MAX {
            return Err(format!("{origin} gave an answer of over {OAUTH_BYTES_MAX} bytes"));
        }
    }
    Ok(whole)
}

/// The first of these addresses that has such a document. An outage is no reason to take a later one.
pub async fn first_document<T: DeserializeOwned>(urls: Vec<Url>) -> Result<Option<T>, String> {
    for mut url in urls {
        for _ in 0..=REDIRECTS_MAX {
            let response = send(request(Method::GET, &url)?).await?;
            let status = response.status();
            if status.is_server_error() {
                return Err(format!("{} answered HTTP {status}; try again later", url.origin().ascii_serialization()));
            } else if let Some(document) = serde_json::from_slice(response.body()).ok().filter(|_| status.is_success())
            {
                return Ok(Some(document));
            }
            let target = response.headers().get(LOCATION).and_then(|target| url.join(target.to_str().ok()?).ok());
            match target.filter(|target| status.is_redirection() && target.origin() == url.origin()) {
                Some(target) => url = target,
                None => break,
            }
        }
    }
    Ok(None)
}

/// Carries the `oauth2` crate's requests.
pub struct Carrier;

impl AsyncHttpClient<'_> for Carrier {
    type Error = std::io::Error;
    type Future = Pin<Box<dyn Future<Output = std::io::Result<HttpResponse>> + Send>>;

    fn call(&self, asked: HttpRequest) -> Self::Future {
        let carry = async {
            let (parts, body) = asked.into_parts();
            let url = Url::parse(&parts.uri.to_string()).map_err(|error| error.to_string())?;
            send(request(parts.method, &url)?.headers(parts.headers).body(body)).await
        };
        Box::pin(async { carry.await.map_err(std::io::Error::other) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_server_may_name_a_local_or_plain_address() {
        let [hosted, local] =
            ["https://shop.example/mcp", "http://127.0.0.1:1/mcp"].map(|url| Url::parse(url).unwrap());
        for (url, by_hosted, by_local) in [
            ("https://id.example/token", true, true),
            ("http://id.example/token", false, false),
            ("http://localhost:2/token", false, true),
            ("https://127.0.0.1/token", false, true),
            ("javascript:alert(1)", false, false),
            ("file://localhost/etc", false, false),
            ("/token", false, false),
        ] {
            assert_eq!((checked(url, &hosted).is_ok(), checked(url, &local).is_ok()), (by_hosted, by_local), "{url}");
        }
    }
}
