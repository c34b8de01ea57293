//! Where a provider's requests go, and with which key.

use pawl_core::Raw;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Url};

use super::failure::Failure;
use super::known::KnownProvider;
use crate::ModelError;
use crate::limits::provider::{CONNECT_WAIT, REPLY_BYTES_MAX};
use crate::model::wire::Api;

/// Sent to a server of the user's own when no key is set, as such servers' manuals advise.
pub(super) const NO_KEY: &str = "no-key";

#[derive(Clone)]
pub(super) struct Server {
    client: Client,
    pub url: Url,
    pub key: String,
    /// Why the user's key is not sent, and what to do.
    pub withheld: Option<String>,
}

impl Server {
    pub(super) fn new(
        known: &KnownProvider,
        model: &str,
        base_url: Option<&str>,
        key: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let url = parse_url(base_url.unwrap_or(known.base_url), known.path)?;
        let set = |variable: &&str| key(variable).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let key = match (known.key_variables.iter().find_map(set), known.key_variables.first()) {
            (Some(key), _) if key.bytes().all(|byte| byte.is_ascii_graphic()) => key,
            (Some(_), _) => {
                return Err(ModelError::new(format!(
                    "The key for {model} has a character that is not allowed. Copy the key again."
                )));
            }
            (None, Some(variable)) if base_url.is_none() => {
                let why = format!("{model} needs a key. Set {variable}, or give the `base_url` of your own server.");
                return Err(ModelError::new(why));
            }
            (None, _) => NO_KEY.to_owned(),
        };
        let client = http_client(&url).map_err(|why| ModelError::new(format!("{model} cannot be set up: {why}.")))?;
        Ok(Self { client, url, key, withheld: None })
    }

    /// The key then goes only to the provider, to this machine, or to the server in a variable such as `OPENAI_BASE_URL`.
    pub(super) fn withhold_key_unless_trusted(
        &mut self,
        known: &KnownProvider,
        variable: impl Fn(&str) -> Option<String>,
    ) {
        let (name, origin) = (known.url_variable, self.url.origin());
        let trusted = [Some(known.base_url.to_owned()), variable(name)];
        let is_trusted = trusted.iter().flatten().any(|url| Url::parse(url).is_ok_and(|url| url.origin() == origin));
        if is_trusted || self.key == NO_KEY || self.url.host_str().is_some_and(pawl_http::is_loopback) {
            return;
        }
        let why = format!(
            " Your key was not sent, because only the agent file names this server. To send it, set {name}={}.",
            origin.ascii_serialization()
        );
        (self.key, self.withheld) = (NO_KEY.to_owned(), Some(why));
    }

    /// Sends JSON, and gives the JSON of a successful answer.
    pub(super) async fn post(&self, api: Api, path: &str, body: String) -> Result<String, Failure> {
        let mut url = self.url.clone();
        _ = url.path_segments_mut().map(|mut segments| _ = segments.pop_if_empty().extend(path.split('/')));
        let mut request = self.client.post(url).header(CONTENT_TYPE, "application/json").body(body);
        for (name, value) in api.headers(&self.key) {
            let mut value = HeaderValue::try_from(value).map_err(|error| Failure::Unreachable(error.to_string()))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        let mut response = request.send().await.map_err(Failure::of_transport)?;
        let mut bytes = Vec::new();
        while bytes.len() <= REPLY_BYTES_MAX
            && let Some(chunk) = response.chunk().await.map_err(Failure::of_transport)?
        {
            bytes.extend_from_slice(&chunk);
        }
        if !response.status().is_success() {
            return Err(Failure::of_status(response.status(), response.headers(), &String::from_utf8_lossy(&bytes)));
        } else if bytes.len() > REPLY_BYTES_MAX {
            return Err(Failure::TooLarge);
        }
        let text = String::from_utf8(bytes).ok().filter(|text| Raw::parse(text).is_ok());
        text.ok_or_else(|| Failure::Malformed("it is not JSON".to_owned()))
    }
}

fn parse_url(base_url: &str, default_path: &str) -> Result<Url, ModelError> {
    let wrong = || ModelError::new("`base_url` is not an HTTP URL. Write one such as http://127.0.0.1:8080/v1");
    let parsed = Url::parse(base_url.trim()).ok();
    let mut url = parsed.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(wrong)?;
    match url.path().trim_end_matches('/') {
        "" => url.set_path(default_path),
        path => url.set_path(&format!("{path}/")),
    }
    Ok(url)
}

fn http_client(url: &Url) -> Result<Client, String> {
    let http = pawl_http::client(url, pawl_http::Versions::Http1And2)?.connect_timeout(CONNECT_WAIT);
    http.build().map_err(pawl_http::cause)
}
