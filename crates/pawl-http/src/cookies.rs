//! The cookies of one origin, as RFC 6265 has them. A load balancer finds a session's node by one.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use parking_lot::Mutex;
use pawl_limits::mcp::{COOKIE_BYTES_MAX, COOKIES_MAX};
use reqwest::Url;
use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};

/// It must be given requests to one origin only, so it needs no list of public suffixes.
#[derive(Default)]
pub struct Cookies(Mutex<Vec<Cookie>>);

struct Cookie {
    name: String,
    value: String,
    path: String,
    expires: Timestamp,
}

impl Cookies {
    /// Takes in the response to a request for `url`.
    pub fn keep(&self, url: &Url, response: &HeaderMap) {
        let (mut kept, now) = (self.0.lock(), Timestamp::now());
        let lines = response.get_all(SET_COOKIE).into_iter().filter(|line| line.len() <= COOKIE_BYTES_MAX);
        for cookie in lines.filter_map(|line| Cookie::parse(str::from_utf8(line.as_bytes()).ok()?, url, now)) {
            match kept.iter_mut().find(|old| old.name == cookie.name && old.path == cookie.path) {
                Some(old) => *old = cookie,
                None => kept.push(cookie),
            }
            kept.retain(|cookie| cookie.expires > now);
            if kept.len() > COOKIES_MAX {
                kept.remove(0);
            }
        }
    }

    /// Adds those for `url` to a request. One that the user has declared goes with them, unless the server replaced it.
    pub fn add_to(&self, url: &Url, request: &mut HeaderMap) {
        let (kept, now) = (self.0.lock(), Timestamp::now());
        let mut fitting: Vec<_> =
            kept.iter().filter(|cookie| cookie.expires > now && cookie.covers(url.path())).collect();
        if fitting.is_empty() {
            return;
        }
        fitting.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let declared = request.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let declared = declared.flat_map(|line| line.split(';')).map(str::trim).filter(|pair| {
            !pair.is_empty() && !fitting.iter().any(|cookie| pair.split('=').next() == Some(&cookie.name))
        });
        let set = fitting.iter().map(|cookie| format!("{}={}", cookie.name, cookie.value));
        if let Ok(mut line) =
            HeaderValue::try_from(declared.map(String::from).chain(set).collect::<Vec<_>>().join("; "))
        {
            line.set_sensitive(true);
            request.insert(COOKIE, line);
        }
    }
}

impl Cookie {
    /// `None` if it is malformed, or is not for this origin.
    fn parse(line: &str, url: &Url, now: Timestamp) -> Option<Self> {
        let mut parts = line.split(';');
        let (name, value) = parts.next()?.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
        let attributes: Vec<_> = parts.map(|part| part.split_once('=').unwrap_or((part, ""))).collect();
        let attribute = |wanted: &str| {
            attributes.iter().rev().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, it)| it.trim())
        };
        let host = url.host_str()?;
        let is_ours = attribute("domain").filter(|domain| !domain.is_empty()).is_none_or(|domain| {
            let domain = domain.trim_start_matches('.').to_ascii_lowercase();
            host == domain || url.domain().is_some_and(|host| host.ends_with(&format!(".{domain}")))
        });
        let may_travel = attribute("secure").is_none() || url.scheme() == "https" || crate::is_loopback(host);
        let folder = url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
        let path = attribute("path").filter(|path| path.starts_with('/')).or(folder).unwrap_or("/");
        let by_age = attribute("max-age").and_then(|age| age.parse::<i64>().ok()).map(|seconds| {
            now.checked_add(Duration::from_secs(seconds.try_into().unwrap_or(0))).unwrap_or(Timestamp::MAX)
        });
        let expires = by_age.or_else(|| date(attribute("expires")?)).unwrap_or(Timestamp::MAX);
        let (name, value, path) = (name.trim().into(), value.trim().into(), path.into());
        (is_ours && may_travel).then_some(Self { name, value, path, expires })
    }

    fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/'))
    }
}

/// Servers also write `Thursday, 01-Jan-70 00:00:00 GMT`.
fn date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(text.rsplit(',').next()?.trim().replacen('-', " ", 2)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(url: &str, declared: Option<&'static str>, lines: &[&'static str]) -> String {
        let (cookies, url) = (Cookies::default(), Url::parse(url).unwrap());
        cookies.keep(&url, &lines.iter().map(|line| (SET_COOKIE, HeaderValue::from_static(line))).collect());
        let mut request = declared.map(|line| (COOKIE, HeaderValue::from_static(line))).into_iter().collect();
        cookies.add_to(&url, &mut request);
        request.get(COOKIE).map_or("", |line| line.to_str().unwrap()).into()
    }

    #[test]
    fn attributes_decide_what_is_sent_back() {
        for (lines, expected) in [
            (&["a=1; Path=/; HttpOnly; SameSite=None", "b=x=y"][..], "b=x=y; a=1"),
            (&["a=1", "a=\"2\""], "a=\"2\""),
            (&["a=1; Path=/v1/mcp", "b=1; path=/v1/m", "c=1; Path=/other", "d=1; Path=v2"], "a=1; d=1"),
            (&["a=1; Domain=.Shop.example", "b=1; Domain=op.example", "c=1; Domain=other.example"], "a=1"),
            (&["a=1; Secure", "nameless", "=1"], ""),
            (&["a=1", "b=1", "a=; Max-Age=0", "b=; Max-Age=-1"], ""),
            (
                &["a=1", "a=; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "b=1; expires=Thursday, 01-Jan-70 00:00:01 GMT"],
                "",
            ),
            (&["a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "b=1; Expires=soon"], "a=1; b=1"),
            (&["a=1; Expires=Fri, 01-Jan-2100 00:00:00 GMT", "b=1; Max-Age=9223372036854775807"], "a=1; b=1"),
        ] {
            assert_eq!(sent("http://mcp.shop.example/v1/mcp", None, lines), expected, "{lines:?}");
        }
        assert_eq!(sent("https://shop.example/mcp", None, &["a=1; Secure"]), "a=1");
        assert_eq!(sent("http://127.0.0.1/mcp", Some("mine=1; a=0"), &["a=1; Secure"]), "mine=1; a=1");
    }
}
