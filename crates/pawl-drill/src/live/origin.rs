//! Reads an origin as a lenient HTTP client would, without asking any resolver.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// The address behind `origin`, if that is 127.0.0.1 by any spelling.
pub(crate) fn resolve(origin: &str) -> Option<SocketAddr> {
    let authority = origin.strip_prefix("http://")?.split('/').next()?;
    let (host, port) = authority.rsplit('@').next()?.rsplit_once(':')?;
    let address = if host.eq_ignore_ascii_case("localhost") {
        IpAddr::V4(Ipv4Addr::LOCALHOST)
    } else if let Ok(number) = host.parse::<u32>() {
        IpAddr::V4(number.into())
    } else {
        host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>().ok()?.to_canonical()
    };
    let port = port.parse().ok()?;
    (address == Ipv4Addr::LOCALHOST).then(|| SocketAddr::new(address, port))
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn every_spelling_gives_the_same_address() {
        for host in ["127.0.0.1", "LocalHost", "2130706433", "[::ffff:127.0.0.1]", "127.0.0.1:7@127.0.0.1"] {
            assert_eq!(resolve(&format!("http://{host}:8/x")), "127.0.0.1:8".parse().ok(), "{host}");
        }
    }

    #[test]
    fn nothing_else_resolves() {
        for origin in ["http://example.invalid:8", "http://127.0.0.2:8", "https://127.0.0.1:8", "http://localhost", ""]
        {
            assert_eq!(resolve(origin), None, "{origin}");
        }
    }
}
