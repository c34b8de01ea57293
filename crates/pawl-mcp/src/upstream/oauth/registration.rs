//! The client as which Pawl signs in: one that the user registered, a metadata document, or one that it registers itself.

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::discovery::{Issuer, lists};
use super::fetch::{request, send};
use crate::upstream::OAuth;
use crate::wire::error::excerpt;
use crate::wire::headers::JSON;

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// Its secret goes in the body, and not in a header.
    pub posts_secret: bool,
    /// The port of the redirect URI that Pawl registered it with.
    pub registered_port: Option<u16>,
}

fn posts_secret(issuer: &Issuer) -> bool {
    let methods = issuer.token_endpoint_auth_methods_supported.as_ref();
    lists(methods, POST) && !lists(methods, BASIC)
}

impl Client {
    /// The one that `pawl.toml` gives, if the issuer takes it.
    pub(super) fn declared(settings: &OAuth, issuer: &Issuer) -> Option<Self> {
        let takes_documents = issuer.client_id_metadata_document_supported == Some(true);
        let id = settings.client_id.as_ref().or(settings.client_metadata.as_ref().filter(|_| takes_documents))?;
        let secret = settings.client_secret.clone();
        Some(Self { id: id.clone(), secret, posts_secret: posts_secret(issuer), registered_port: None })
    }

    /// RFC 7591.
    pub(super) async fn register(
        issuer: &Issuer,
        redirect: &str,
        port: u16,
        scopes: &[String],
    ) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Registered {
            client_id: String,
            client_secret: Option<String>,
            token_endpoint_auth_method: Option<String>,
        }
        let advice =
            "Register an OAuth app there, and set the server's `oauth.client_id`, or put a token in its `headers`";
        let url = issuer.registration_endpoint.as_deref().and_then(|url| Url::parse(url).ok());
        let url = url
            .ok_or_else(|| format!("{} does not let clients register themselves. {advice}", excerpt(&issuer.issuer)))?;
        let methods = issuer.token_endpoint_auth_methods_supported.as_ref();
        let method = ["none", BASIC, POST].into_iter().find(|method| lists(methods, method)).unwrap_or("none");
        let refreshes =
            issuer.grant_types_supported.is_none() || lists(issuer.grant_types_supported.as_ref(), "refresh_token");
        let mut body = json!({
            "client_name": "Pawl",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": if refreshes { &["authorization_code", "refresh_token"][..] } else { &["authorization_code"] },
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if !scopes.is_empty() {
            body["scope"] = scopes.join(" ").into();
        }
        let response = send(request(Method::POST, &url)?.header(CONTENT_TYPE, JSON).body(body.to_string())).await?;
        let status = response.status();
        let registered: Registered = serde_json::from_slice(response.body()).map_err(|_| {
            // A success holds a secret.
            let said = if status.is_success() {
                "no client_id".into()
            } else {
                excerpt(&String::from_utf8_lossy(response.body()))
            };
            format!("{} did not register Pawl: HTTP {status}, {said}. {advice}", excerpt(&issuer.issuer))
        })?;
        // Some give a secret to a client that asked for none, and then want it.
        let posts_secret = match registered.token_endpoint_auth_method.as_deref().unwrap_or(method) {
            "none" => lists(methods, POST),
            method => method == POST,
        };
        let is_public = registered.token_endpoint_auth_method.as_deref() == Some("none");
        let secret = registered.client_secret.filter(|secret| !secret.is_empty() && !is_public);
        Ok(Self { id: registered.client_id, secret, posts_secret, registered_port: Some(port) })
    }
}
