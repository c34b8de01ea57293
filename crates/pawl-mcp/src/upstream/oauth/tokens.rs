//! Gets, renews and revokes tokens.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use oauth2::basic::{
    BasicErrorResponse, BasicErrorResponseType, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::url::form_urlencoded;
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, ExtraTokenFields,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, StandardRevocableToken, StandardTokenResponse,
    TokenResponse, TokenUrl,
};
use pawl_core::{Json, Masker};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};

use super::fetch::{Carrier, request, send};
use super::registration::Client;
use crate::limits::RENEW_AHEAD;
use crate::wire::error::excerpt;

/// Where tokens come from, and as whom and for what Pawl asks for them.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Grantor {
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub resource: String,
    pub client: Client,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub renew_at: Option<SystemTime>,
    pub expires: Option<SystemTime>,
}

pub(super) struct TokenError {
    pub why: String,
    /// Only a new sign-in helps.
    pub is_final: bool,
}

#[derive(Debug, Deserialize, Serialize)]
struct OpenId {
    id_token: Option<String>,
}

impl ExtraTokenFields for OpenId {}

type Answer = StandardTokenResponse<OpenId, BasicTokenType>;
type Asker<HasTokenUrl> = oauth2::Client<
    BasicErrorResponse,
    Answer,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    HasTokenUrl,
>;

impl Grantor {
    fn asker(&self) -> Result<Asker<EndpointSet>, TokenError> {
        let Client { id, secret, posts_secret, .. } = &self.client;
        let url = TokenUrl::new(self.token_endpoint.clone());
        let url = url.map_err(|error| TokenError { why: error.to_string(), is_final: true })?;
        let asker = Asker::new(ClientId::new(id.clone())).set_token_uri(url);
        let asker = asker.set_auth_type(if *posts_secret { AuthType::RequestBody } else { AuthType::BasicAuth });
        Ok(secret.iter().fold(asker, |asker, secret| asker.set_client_secret(ClientSecret::new(secret.clone()))))
    }

    /// Also returns whom they stand for, if they say.
    pub(super) async fn redeem(
        &self,
        code: String,
        verifier: PkceCodeVerifier,
        redirect: RedirectUrl,
    ) -> Result<(Tokens, Option<String>), TokenError> {
        let (asker, sent) = (self.asker()?.set_redirect_uri(redirect), [code.clone(), verifier.secret().clone()]);
        let request = asker.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        let answer = request.add_extra_param("resource", &self.resource).request_async(&Carrier).await;
        let answer = answer.map_err(|error| self.explain(error, &sent))?;
        let subject =
            answer.extra_fields().id_token.iter().chain([answer.access_token().secret()]).find_map(|it| subject(it));
        Ok((self.tokens(&answer, None)?, subject))
    }

    pub(super) async fn renew(&self, old: &Tokens) -> Result<Tokens, TokenError> {
        let none = || TokenError { why: "its token has run out".into(), is_final: true };
        let (asker, refresh) = (self.asker()?, RefreshToken::new(old.refresh.clone().ok_or_else(none)?));
        let request = asker.exchange_refresh_token(&refresh).add_extra_param("resource", &self.resource);
        let answer = request.request_async(&Carrier).await;
        let answer = answer.map_err(|error| self.explain(error, &[old.access.clone(), refresh.secret().clone()]))?;
        self.tokens(&answer, old.refresh.clone())
    }

    /// RFC 7009. Says whether the issuer has confirmed it.
    pub(super) async fn revoke(&self, tokens: &Tokens) -> bool {
        let Some(url) = self.revocation_endpoint.as_deref().and_then(|url| Url::parse(url).ok()) else { return false };
        let mut confirmed = Vec::new();
        for token in tokens.refresh.iter().chain([&tokens.access]) {
            confirmed.push(self.revoke_one(&url, token).await == Ok(true));
        }
        // Not every issuer can revoke an access token, which soon runs out once its refresh token is gone.
        confirmed.first() == Some(&true)
    }

    async fn revoke_one(&self, url: &Url, token: &str) -> Result<bool, String> {
        let Client { id, secret, posts_secret, .. } = &self.client;
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let (mut request, mut form) = (request(Method::POST, url)?, format!("token={}", encoded(token)));
        match secret {
            Some(secret) if !posts_secret => request = request.basic_auth(encoded(id), Some(encoded(secret))),
            Some(secret) => form += &format!("&client_id={}&client_secret={}", encoded(id), encoded(secret)),
            None => form += &format!("&client_id={}", encoded(id)),
        }
        Ok(send(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form))
            .await?
            .status()
            .is_success())
    }

    fn tokens(&self, answer: &Answer, last_refresh: Option<String>) -> Result<Tokens, TokenError> {
        let (access, life) =
            (answer.access_token().secret().clone(), answer.expires_in().filter(|life| !life.is_zero()));
        if access.is_empty() || !access.bytes().all(|byte| byte.is_ascii_graphic()) {
            let why = format!("{} gave a token that no header can hold", excerpt(&self.issuer));
            return Err(TokenError { why, is_final: false });
        }
        let after = |time: Duration| SystemTime::now().checked_add(time);
        Ok(Tokens {
            access,
            refresh: answer.refresh_token().map(|token| token.secret().clone()).or(last_refresh),
            renew_at: life.and_then(|life| after(life - RENEW_AHEAD.min(life / 2))),
            expires: life.and_then(after),
        })
    }

    /// An answer that cannot be read may hold tokens, so it is never quoted.
    fn explain(&self, error: RequestTokenError<std::io::Error, BasicErrorResponse>, sent: &[String]) -> TokenError {
        use BasicErrorResponseType::{InvalidClient, InvalidGrant, UnauthorizedClient};
        let (issuer, masker) =
            (excerpt(&self.issuer), Masker::for_env(sent.iter().chain(&self.client.secret).cloned()));
        let (why, is_final) = match error {
            RequestTokenError::ServerResponse(error) => (
                format!("{issuer} gave no token: {}", excerpt(&masker.text(&error.to_string()))),
                matches!(error.error(), InvalidClient | InvalidGrant | UnauthorizedClient),
            ),
            RequestTokenError::Request(error) => (error.to_string(), false),
            _ => (format!("{issuer} answered with something that is not a token"), false),
        };
        TokenError { why, is_final }
    }
}

/// The `sub` of a JWT. It came straight from the issuer, and only tells accounts apart, so its signature is not checked.
fn subject(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    Json::parse_lenient(str::from_utf8(&claims).ok()?)
        .ok()?
        .get("sub")?
        .as_str()
        .filter(|it| !it.is_empty())
        .map(String::from)
}
