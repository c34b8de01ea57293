//! The code flow with PKCE. The server keeps nothing between its two steps: the page holds a sealed ticket, so any
//! replica can finish what another began, and no other browser can.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, ExtraTokenFields, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope, StandardRevocableToken, StandardTokenResponse,
    TokenResponse, TokenUrl,
};
use pawl_core::{Raw, cut};
use pawl_mcp::fetch::{Carrier, request, send};
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::SingleSignOn;
use super::claims::Claims;
use super::provider::{Metadata, unavailable};
use crate::app::App;
use crate::limits::{HEAD_BYTES_MAX, SIGN_IN_WAIT};
use crate::principals::unauthorized;
use crate::problem::{Problem, json};
use crate::session::now;

/// Where the provider sends the browser back to. It serves the page, which calls [`finish`].
pub(crate) const RETURN_PATH: &str = "/signed-in";

#[derive(Debug, Deserialize, Serialize)]
struct OpenId {
    id_token: String,
}

impl ExtraTokenFields for OpenId {}

type Client = oauth2::Client<
    BasicErrorResponse,
    StandardTokenResponse<OpenId, BasicTokenType>,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Ticket {
    state: String,
    nonce: String,
    verifier: String,
    until: Duration,
}

/// The ticket, and the query that the browser came back with.
#[derive(Deserialize)]
struct Returned {
    ticket: String,
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

fn client_of(app: &App) -> Result<(&SingleSignOn, &str), Problem> {
    let found = app.principals.sso.as_deref().and_then(|sso| Some((sso, sso.settings.client_id.as_deref()?)));
    found.ok_or_else(|| Problem::invalid("This server has no single sign-on."))
}

/// Says whether the page should offer it.
pub(crate) async fn offer(State(app): State<Arc<App>>) -> Response {
    json(&Raw::of(&json!({ "single_sign_on": client_of(&app).is_ok() })))
}

pub(crate) async fn begin(State(app): State<Arc<App>>) -> Result<Response, Problem> {
    let (sso, id) = client_of(&app)?;
    let endpoint = sso.endpoint(sso.provider.published().await?.metadata.authorization_endpoint.as_deref())?;
    let ((challenge, verifier), nonce) =
        (PkceCodeChallenge::new_random_sha256(), CsrfToken::new_random().into_secret());
    let scopes = sso.settings.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
    let (url, state) = sso
        .client(id)?
        .set_auth_uri(AuthUrl::from_url(endpoint))
        .authorize_url(CsrfToken::new_random)
        .add_scopes(["openid"].into_iter().chain(scopes).map(|scope| Scope::new(scope.to_owned())))
        .set_pkce_challenge(challenge)
        .add_extra_param("nonce", &nonce)
        .url();
    let until = now() + SIGN_IN_WAIT;
    let ticket = Ticket { state: state.into_secret(), nonce, verifier: verifier.into_secret(), until };
    let ticket = app.engine.journal.key().seal(b"sign-in", Raw::of(&ticket).get());
    Ok(json(&Raw::of(&json!({ "url": url.as_str(), "ticket": ticket }))))
}

pub(crate) async fn finish(State(app): State<Arc<App>>, body: Body) -> Result<Response, Problem> {
    let (sso, id) = client_of(&app)?;
    let (bytes, _held) = crate::api::read_body(&app.bodies, body, HEAD_BYTES_MAX).await?;
    let back: Returned = serde_json::from_slice(&bytes).map_err(|_| Problem::invalid("The body needs a `ticket`."))?;
    let ticket =
        app.engine.journal.key().unseal(&back.ticket).and_then(|text| serde_json::from_str::<Ticket>(&text).ok());
    let ticket = ticket.filter(|ticket| now() < ticket.until && back.state.as_ref() == Some(&ticket.state));
    let ticket =
        ticket.ok_or_else(|| unauthorized("That sign-in took too long, or began elsewhere. Sign in again."))?;
    let Some(code) = back.code else {
        let why = back.error_description.or(back.error).unwrap_or_else(|| "it gave no reason".into());
        return Err(unauthorized(&format!("The identity provider did not sign you in: {}", cut(&why))));
    };
    let claims = sso.redeem(id, code, ticket).await?;
    let token = sso.open(sso.read(&claims)?, &app.engine).await?;
    Ok(json(&Raw::of(&json!({ "token": token }))))
}

impl SingleSignOn {
    fn client(&self, id: &str) -> Result<Client, Problem> {
        let redirect = RedirectUrl::new(format!("{}{RETURN_PATH}", self.url)).map_err(unavailable)?;
        Ok(Client::new(ClientId::new(id.to_owned())).set_redirect_uri(redirect))
    }

    fn endpoint(&self, named: Option<&str>) -> Result<Url, Problem> {
        self.provider.address(named.ok_or_else(|| unavailable("it has no sign-in for people"))?).map_err(unavailable)
    }

    /// Trades the code for what the provider says of the person.
    async fn redeem(&self, id: &str, code: String, ticket: Ticket) -> Result<Claims, Problem> {
        let published = self.provider.published().await?;
        let metadata = &published.metadata;
        let mut client =
            self.client(id)?.set_token_uri(TokenUrl::from_url(self.endpoint(metadata.token_endpoint.as_deref())?));
        if let Some(secret) = &self.settings.client_secret {
            let methods = metadata.token_endpoint_auth_methods_supported.as_ref();
            let has_basic = methods.is_none_or(|methods| methods.iter().any(|it| it == "client_secret_basic"));
            let method = if has_basic { AuthType::BasicAuth } else { AuthType::RequestBody };
            client = client.set_client_secret(ClientSecret::new(secret.clone())).set_auth_type(method);
        }
        let asked = client
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(PkceCodeVerifier::new(ticket.verifier));
        let answer = asked.request_async(&Carrier).await.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) if refusal.error().as_ref() == "invalid_grant" => {
                unauthorized("That sign-in was used already, or is too old. Sign in again.")
            }
            RequestTokenError::ServerResponse(refusal) => unavailable(format!(
                "it answered {:?}. Check `client_id` and `client_secret`",
                cut(refusal.error().as_ref())
            )),
            RequestTokenError::Request(error) => unavailable(error),
            RequestTokenError::Parse(..) | RequestTokenError::Other(_) => unavailable("its answer has no ID token"),
        })?;
        let mut claims = self.provider.verify(&answer.extra_fields().id_token, id).await?;
        if claims.text("nonce") != Some(&ticket.nonce) || claims.get("azp").is_some_and(|party| party != id) {
            return Err(unauthorized("The identity provider's token is for another sign-in. Sign in again."));
        }
        // Some providers keep an ID token short, and give the rest only when they are asked.
        if self.settings.group_claims.iter().chain([&self.settings.name_claim]).any(|name| claims.get(name).is_none()) {
            match self.user_info(metadata, answer.access_token().secret()).await {
                Ok(more) => more.into_iter().for_each(|more| claims.fill_from(more)),
                Err(why) => crate::warn(&format!("a sign-in has only its ID token's claims, because {why}")),
            }
        }
        Ok(claims)
    }

    async fn user_info(&self, metadata: &Metadata, token: &str) -> Result<Option<Claims>, String> {
        let Some(url) = &metadata.userinfo_endpoint else { return Ok(None) };
        let answer = send(request(Method::GET, &self.provider.address(url)?)?.bearer_auth(token)).await?;
        let claims = serde_json::from_slice(answer.body()).ok().filter(|_| answer.status().is_success());
        claims.map(Some).ok_or_else(|| format!("the UserInfo endpoint gave no JSON (HTTP {})", answer.status()))
    }
}
