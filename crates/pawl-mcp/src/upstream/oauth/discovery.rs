//! Finds out who issues a server's tokens (RFC 9728), and how (RFC 8414, OpenID Connect Discovery).

use pawl_core::cut;
use reqwest::Url;
use serde::Deserialize;

use super::fetch::{checked, first_document};

pub(super) struct Discovered {
    /// What tokens are asked for.
    pub resource: String,
    /// The scopes that the server lists.
    pub scopes: Vec<String>,
    pub issuer: Issuer,
}

#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

/// An authorization server's metadata.
#[derive(Default, Deserialize)]
pub(super) struct Issuer {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
}

pub(super) fn lists(list: Option<&Vec<String>>, word: &str) -> bool {
    list.is_some_and(|list| list.iter().any(|listed| listed == word))
}

/// `named` is where the server's challenge said to look. `None` if it publishes nothing and has asked for nothing.
pub(super) async fn discover(server: &Url, named: Option<&str>, has_asked: bool) -> Result<Option<Discovered>, String> {
    checked(&server.origin().ascii_serialization(), server)?;
    let usual = [server.path(), ""].map(|path| at(server, &["/.well-known/oauth-protected-resource", path]));
    let mut urls: Vec<_> = named.map(|url| checked(url, server)).transpose()?.into_iter().chain(usual).collect();
    urls.dedup();
    let Some(resource) = first_document::<Resource>(urls).await? else { return of_2025_03_26(server, has_asked).await };
    if !covers(&resource.resource, server) {
        return Err(format!("it describes itself as {:?}, which is not its url", cut(&resource.resource)));
    }
    let named = resource.authorization_servers.iter().flatten().next().ok_or("it names no authorization server")?;
    let issuer =
        metadata(named, server).await?.ok_or_else(|| format!("{:?} publishes no OAuth metadata", cut(named)))?;
    Ok(Some(Discovered { resource: resource.resource, scopes: resource.scopes_supported.unwrap_or_default(), issuer }))
}

/// In that revision a server issues its own tokens, at fixed paths unless it says otherwise.
async fn of_2025_03_26(server: &Url, has_asked: bool) -> Result<Option<Discovered>, String> {
    let origin = server.origin().ascii_serialization();
    let fixed = || Issuer {
        authorization_endpoint: format!("{origin}/authorize"),
        token_endpoint: format!("{origin}/token"),
        registration_endpoint: Some(format!("{origin}/register")),
        issuer: origin.clone(),
        ..Issuer::default()
    };
    let resource = format!("{origin}{}", if server.path() == "/" { "" } else { server.path() });
    let issuer = metadata(&origin, server).await?.or_else(|| has_asked.then(fixed));
    Ok(issuer.map(|issuer| Discovered { resource, scopes: Vec::new(), issuer }))
}

async fn metadata(named: &str, server: &Url) -> Result<Option<Issuer>, String> {
    const OPENID: &str = "/.well-known/openid-configuration";
    let url = checked(named, server)?;
    let path = url.path().trim_end_matches('/');
    let mut urls: Vec<_> = [["/.well-known/oauth-authorization-server", path], [OPENID, path], [path, OPENID]]
        .map(|it| at(&url, &it))
        .into();
    urls.dedup();
    let Some(found) = first_document::<Issuer>(urls).await? else { return Ok(None) };
    // `https://host` and `https://host/` are one address, and servers do write both.
    if found.issuer != named && (!path.is_empty() || found.issuer.trim_end_matches('/') != named.trim_end_matches('/'))
    {
        return Err(format!("the metadata of {:?} is that of another issuer, {:?}", cut(named), cut(&found.issuer)));
    } else if !lists(found.code_challenge_methods_supported.as_ref(), "S256") {
        return Err(format!("{:?} does not offer PKCE with S256, which MCP requires", cut(named)));
    }
    let optional = found.registration_endpoint.iter().chain(&found.revocation_endpoint);
    for endpoint in optional.chain([&found.authorization_endpoint, &found.token_endpoint]) {
        checked(endpoint, server)?;
    }
    Ok(Some(found))
}

/// Another path at the same origin, without the credentials that a URL can hold.
fn at(url: &Url, parts: &[&str]) -> Url {
    let mut url = url.clone();
    url.set_path(parts.concat().trim_end_matches('/'));
    url.set_query(None);
    url.set_fragment(None);
    _ = (url.set_username(""), url.set_password(None));
    url
}

/// Otherwise a server could have Pawl fetch it a token for another.
fn covers(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource).is_ok_and(|url| url.origin() == server.origin() && folder(server).starts_with(&folder(&url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_the_server_or_holds_it() {
        let server = Url::parse("https://shop.example/v1/mcp?tenant=1").unwrap();
        for resource in ["https://shop.example/v1/mcp", "https://SHOP.example:443/v1/mcp/", "https://shop.example"] {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in
            ["https://shop.example/v1/m", "https://shop.example/v2", "http://shop.example", "https://b.example"]
        {
            assert!(!covers(resource, &server), "{resource}");
        }
    }
}
