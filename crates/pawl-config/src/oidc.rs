//! `[oidc]`: the identity provider that people sign in at, and whose tokens agents carry.

use std::time::Duration;

use pawl_limits::web::SESSION_LIFE_DEFAULT;

use crate::document::Node;
use crate::error::Result;
use crate::people::Role;
use crate::variables::{Resolver, is_private};
use crate::{keys, policy};

/// It has no `Debug`, since it holds a secret.
#[derive(Clone, PartialEq)]
pub struct Oidc {
    pub issuer: String,
    /// Without one, the inbox has no single sign-on.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// Without one, no JWT is taken as a bearer token.
    pub audience: Option<String>,
    /// Asked for beside `openid`.
    pub scopes: Vec<String>,
    pub group_claims: Vec<String>,
    pub name_claim: String,
    /// How long a sign-in lasts.
    pub session: Duration,
    /// The role that each group gives.
    pub roles: Vec<(Role, String)>,
}

pub(crate) fn read(table: Node<'_>, resolver: &mut Resolver<'_>) -> Result<Oidc> {
    let (written, missing) = (table.only(keys::OIDC)?.need("issuer")?, resolver.missing.len());
    let issuer = resolver.public(written)?;
    if !is_private(&issuer) || issuer.contains(['?', '#']) || issuer.contains("/.well-known/") {
        let why = "`issuer` is the provider's https:// address as its tokens have it in `iss`, with no /.well-known.";
        resolver.reject(written, missing, why)?;
    }
    if table.get("client_id").or(table.get("audience")).is_none() {
        return Err(table.error("[oidc] needs `client_id` for people to sign in, `audience` for JWTs, or both."));
    } else if let (Some(secret), None) = (table.get("client_secret"), table.get("client_id")) {
        return Err(secret.error("`client_secret` needs `client_id`."));
    }
    let mut roles = Vec::new();
    for role in [Role::Agent, Role::Approver, Role::Auditor] {
        let groups = table.get("roles").map(|it| it.only(keys::ROLES)?.optional::<Vec<String>>(role.name()));
        roles.extend(groups.transpose()?.into_iter().flatten().flatten().map(|group| (role, group)));
    }
    let list = |key, default: &[&str]| {
        table.optional(key).map(|given| given.unwrap_or_else(|| default.iter().map(ToString::to_string).collect()))
    };
    let oidc = Oidc {
        issuer,
        client_id: table.get("client_id").map(|node| resolver.public(node)).transpose()?,
        client_secret: table.get("client_secret").map(|node| resolver.filled(node)).transpose()?,
        audience: table.get("audience").map(|node| resolver.public(node)).transpose()?,
        scopes: list("scopes", &["email", "profile"])?,
        group_claims: list("group_claims", &["groups"])?,
        name_claim: table.optional("name_claim")?.unwrap_or_else(|| "email".into()),
        session: policy::positive(table, "session")?.map_or(SESSION_LIFE_DEFAULT, |span| span.0),
        roles,
    };
    if let Some(audience) = table.get("audience").filter(|_| oidc.audience == oidc.client_id) {
        let why = "`audience` must differ from `client_id`, or an ID token would serve as an access token. Register the \
                   API apart from the inbox.";
        resolver.reject(audience, missing, why)?;
    }
    Ok(oidc)
}
