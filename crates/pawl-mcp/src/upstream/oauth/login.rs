//! `pawl login` and `pawl logout`.

use std::sync::Arc;

use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope};
use pawl_core::Raw;
use pawl_engine::Source;
use reqwest::Url;
use serde::Serialize;
use tokio::time::timeout;

use super::callback::{self, Callback, Params};
use super::challenge::add_scopes;
use super::credentials::{Credentials, Record, SignIn};
use super::discovery::{Discovered, Issuer, discover, lists};
use super::registration::Client;
use super::tokens::Grantor;
use crate::limits::LOGIN_WAIT;
use crate::upstream::{Transport, Upstream};
use crate::wire::error::excerpt;

/// A sign-in that waits for the person's browser.
pub struct Login {
    upstream: Upstream,
    credentials: Arc<Credentials>,
    url: Url,
    callback: Callback,
    redirect: RedirectUrl,
    state: CsrfToken,
    verifier: PkceCodeVerifier,
    grantor: Grantor,
    names_itself: bool,
    scopes: Vec<String>,
    metadata: Option<String>,
}

#[derive(Serialize)]
pub struct SignedIn {
    pub issuer: String,
    pub client_id: String,
    /// `None` if the tokens do not say.
    pub subject: Option<String>,
    pub scopes: Vec<String>,
}

#[derive(Serialize)]
pub struct Logout {
    pub was_signed_in: bool,
    /// The issuer has confirmed that the tokens no longer work.
    pub revoked: bool,
}

impl Upstream {
    fn sign_in(&self) -> Result<(Arc<Credentials>, Url), String> {
        let why = match (&self.server().transport, &self.server().credentials) {
            (Transport::Http { url, .. }, Some(credentials)) => match Url::parse(url) {
                Ok(url) => return Ok((credentials.clone(), url)),
                Err(_) => "has a url that is not valid".into(),
            },
            (Transport::Http { .. }, None) => "has an `Authorization` header. Remove that to sign in instead".into(),
            (Transport::Stdio { .. }, _) => "has a `command`, and only one with a `url` has a sign-in".into(),
            (Transport::Unavailable { reason }, _) => format!("cannot be used: {reason}"),
        };
        Err(self.describe(why))
    }

    fn cannot_sign_in(&self, why: impl std::fmt::Display) -> String {
        self.describe(format!("cannot be signed in to: {why}"))
    }

    /// Does all that comes before the browser. `None` if the server has no sign-in.
    pub async fn begin_login(&self) -> Result<Option<Login>, String> {
        let (credentials, url) = self.sign_in()?;
        let listed = self.definitions().await;
        let (asked, record) = (credentials.asked.lock().clone(), credentials.record());
        let mut wanted = record.wanted.clone();
        asked.iter().for_each(|asked| wanted.absorb(asked));
        let found = discover(&url, wanted.metadata.as_deref(), asked.is_some()).await;
        let Discovered { resource, scopes: listed_scopes, issuer } = match (found, listed) {
            (Ok(Some(found)), _) => found,
            (Ok(None), listed) => return listed.map(|_| None),
            (Err(why), _) => return Err(self.cannot_sign_in(why)),
        };
        let earlier = record.sign_in.as_ref();
        if let Some(earlier) = earlier.map(|it| &it.grantor).filter(|earlier| earlier.issuer != issuer.issuer)
            && credentials.settings.client_id.as_ref() == Some(&earlier.client.id)
        {
            let (then, now) = (excerpt(&earlier.issuer), excerpt(&issuer.issuer));
            return Err(self.cannot_sign_in(format!(
                "its `oauth.client_id` is for {then}, and it now names {now}. If that is right, run `pawl logout` first"
            )));
        }
        let earlier = earlier.filter(|earlier| earlier.grantor.issuer == issuer.issuer);
        let scopes = credentials.settings.scopes.clone().unwrap_or_else(|| {
            let mut scopes = earlier.map(|earlier| earlier.scopes.clone()).unwrap_or_default();
            add_scopes(&mut scopes, &wanted.scopes);
            if scopes.is_empty() {
                add_scopes(&mut scopes, listed_scopes);
            }
            // Alone, it would stand in for the issuer's default scopes.
            if !scopes.is_empty() && lists(issuer.scopes_supported.as_ref(), "offline_access") {
                add_scopes(&mut scopes, ["offline_access"]);
            }
            scopes
        });
        let chosen = choose_client(&credentials, &issuer, earlier, &scopes).await;
        let (client, callback) = chosen.map_err(|why| self.cannot_sign_in(why))?;
        let invalid = |error| self.cannot_sign_in(error);
        let redirect = RedirectUrl::new(callback.url()).map_err(invalid)?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = BasicClient::new(ClientId::new(client.id.clone()))
            .set_auth_uri(AuthUrl::new(issuer.authorization_endpoint).map_err(invalid)?)
            .set_redirect_uri(redirect.clone())
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("resource", &resource)
            .url();
        let names_itself = issuer.authorization_response_iss_parameter_supported == Some(true);
        let Issuer { issuer, token_endpoint, revocation_endpoint, .. } = issuer;
        let grantor = Grantor { issuer, token_endpoint, revocation_endpoint, resource, client };
        let (upstream, metadata) = (self.clone(), wanted.metadata);
        Ok(Some(Login {
            upstream,
            credentials,
            url,
            callback,
            redirect,
            state,
            verifier,
            grantor,
            names_itself,
            scopes,
            metadata,
        }))
    }

    /// Forgets the tokens and the client, and asks the issuer to revoke the tokens.
    pub async fn logout(&self) -> Result<Logout, String> {
        let (credentials, _) = self.sign_in()?;
        let record = credentials.record();
        if record.sign_in.is_none() && record.wanted == super::Challenge::default() {
            return Ok(Logout { was_signed_in: false, revoked: false });
        }
        let lock = credentials.lock().await?;
        let Record { account, sign_in, .. } = Record::clone(&credentials.record());
        credentials.save(&Record { account, ..Record::default() }, &lock)?;
        drop(lock);
        let was_signed_in = sign_in.is_some();
        let revoked = match sign_in {
            Some(SignIn { grantor, tokens: Some(tokens), .. }) => grantor.revoke(&tokens).await,
            _ => false,
        };
        Ok(Logout { was_signed_in, revoked })
    }
}

/// A client that Pawl registered is kept, so that the same person's proposals outlast a new sign-in.
async fn choose_client(
    credentials: &Credentials,
    issuer: &Issuer,
    earlier: Option<&SignIn>,
    scopes: &[String],
) -> Result<(Client, Callback), String> {
    let (declared, port) = (Client::declared(&credentials.settings, issuer), credentials.settings.port);
    // It was registered for the scopes of that time.
    let fits = |earlier: &&SignIn| earlier.subject.is_some() && scopes.iter().all(|it| earlier.scopes.contains(it));
    if let Some(client) = earlier.filter(fits).map(|earlier| &earlier.grantor.client).filter(|_| declared.is_none())
        && let Some(registered) =
            client.registered_port.filter(|registered| port.is_none_or(|port| port == *registered))
        && let Ok(callback) = Callback::listen(registered).await
    {
        return Ok((client.clone(), callback));
    }
    let callback = Callback::listen(port.unwrap_or(0)).await;
    let callback =
        callback.map_err(|error| format!("Pawl cannot listen for the browser: {error}. Check `oauth.port`"))?;
    let client = match declared {
        Some(client) => client,
        None => Client::register(issuer, &callback.url(), callback.port, scopes).await?,
    };
    Ok((client, callback))
}

impl Login {
    /// The page on which the person signs in.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Waits for the browser, or for the address at which a browser on another machine ended up, and keeps the tokens.
    pub async fn finish(self, pasted: impl Future<Output = String>) -> Result<SignedIn, String> {
        let Self { upstream, credentials, callback, redirect, state, verifier, grantor, scopes, metadata, .. } = self;
        let pasted = async { callback::params(Url::parse(pasted.await.trim()).ok()?.query()?, state.secret()) };
        let answer = async {
            tokio::select! { params = callback.wait(state.secret()) => params, params = pasted => params }
        };
        let finishing = async {
            let params =
                timeout(LOGIN_WAIT, answer).await.map_err(|_| format!("no answer came within {LOGIN_WAIT:?}"))?;
            let params = params.ok_or("that is not the address at which this sign-in ended")?;
            let code = code(params, &grantor.issuer, self.names_itself)?;
            let (tokens, subject) = grantor.redeem(code, verifier, redirect).await.map_err(|error| error.why)?;
            let (issuer, client_id) = (grantor.issuer.clone(), grantor.client.id.clone());
            // Where tokens do not say whose they are, each sign-in may be another person's.
            let whose = subject.clone().ok_or_else(|| CsrfToken::new_random().into_secret());
            let account = Some(Raw::of(&(&issuer, &client_id, whose)).get().into());
            let sign_in = SignIn { grantor, subject: subject.clone(), scopes: scopes.clone(), tokens: Some(tokens) };
            let wanted = super::Challenge { metadata, ..Default::default() };
            let lock = credentials.lock().await?;
            let earlier = credentials.record().sign_in.clone().filter(|earlier| !earlier.may_share_grant(&sign_in));
            credentials.save(&Record { account, sign_in: Some(sign_in), wanted }, &lock)?;
            drop(lock);
            if let Some(SignIn { grantor, tokens: Some(tokens), .. }) = earlier {
                grantor.revoke(&tokens).await;
            }
            Ok(SignedIn { issuer, client_id, subject, scopes })
        };
        finishing.await.map_err(|why: String| upstream.cannot_sign_in(why))
    }
}

/// RFC 9207: nothing in an answer is believed, or shown, unless it is the issuer's.
fn code(mut params: Params, issuer: &str, names_itself: bool) -> Result<String, String> {
    if params.get("iss").map_or(names_itself, |named| named != issuer) {
        return Err(format!("the browser's answer does not name {} as its issuer", excerpt(issuer)));
    } else if let Some(error) = params.get("error") {
        let said = params.get("error_description").map_or(error.clone(), |words| format!("{error}: {words}"));
        return Err(format!("{} answered {}", excerpt(issuer), excerpt(&said)));
    }
    params.remove("code").ok_or_else(|| "the browser's answer has no code".into())
}
