//! `url_is_local`.

use std::net::{Ipv4Addr, Ipv6Addr};

/// Whether a browser would load `url` from this machine. Any spelling that parsers could differ on is not local.
pub(super) fn is_local(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if scheme.eq_ignore_ascii_case("file") {
        // Windows takes a path that begins with two slashes for another machine's.
        return authority.is_empty() && !rest.starts_with("//") && !rest.starts_with("/\\");
    }
    let port = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let host = port.map_or(authority, |(host, _)| host).to_ascii_lowercase();
    let is_name = || host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        && (host == "localhost"
            || (host.ends_with(".localhost") && is_name())
            || host.parse::<Ipv4Addr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
            || in_brackets.is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok_and(|ip| ip.is_loopback())))
}
