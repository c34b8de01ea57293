//! What a browser holds in place of a principal's own token.

use std::time::{Duration, UNIX_EPOCH};

use pawl_core::Key;
use subtle::ConstantTimeEq;

use crate::limits::CODE_LIFE;

/// One person's standing at one server. It is derived and stored nowhere, so `pawl inbox` can work it out too.
#[derive(Clone)]
pub struct Session(String);

impl Session {
    /// It is valid at the servers that have this `term`, for as long as the principal keeps its `token`.
    pub fn new(key: &Key, term: &str, name: &str, token: &str) -> Self {
        Self(key.digest("session", &[term, name, token].map(str::as_bytes)).to_string())
    }

    /// Serves wherever the principal's own token does.
    pub fn token(&self) -> &str {
        &self.0
    }

    /// What a browser's arguments may show: it buys the token once, and only soon. `name` must never come again.
    pub fn code(&self, name: &str) -> String {
        self.seal(&format!("{}.{name}", (now() + CODE_LIFE).as_secs()))
    }

    fn seal(&self, claim: &str) -> String {
        format!("{claim}.{}", Key::new(self.0.as_bytes()).digest("code", &[claim.as_bytes()]))
    }

    /// When `code` ends, if it is one of this session's.
    pub(crate) fn end_of(&self, code: &str) -> Option<Duration> {
        let (claim, _) = code.rsplit_once('.')?;
        let end = Duration::from_secs(claim.split('.').next()?.parse().ok()?);
        bool::from(self.seal(claim).as_bytes().ct_eq(code.as_bytes())).then_some(end)
    }
}

/// The codes that have been used and have not ended.
#[derive(Default)]
pub(crate) struct Spent(Vec<(String, Duration)>);

impl Spent {
    /// Whether the code may still be used, which it then is.
    pub(crate) fn spend(&mut self, code: &str, end: Duration, now: Duration) -> bool {
        self.0.retain(|(_, end)| now < *end);
        let fresh = now < end && self.0.iter().all(|(spent, _)| spent != code);
        self.0.extend(fresh.then(|| (code.to_owned(), end)));
        fresh
    }
}

pub(crate) fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_serves_its_own_session_once_and_only_until_it_ends() {
        let session = |term| Session::new(&Key::new(b"key"), term, "ana", "token");
        let code = session("one").code("first");
        let end = session("one").end_of(&code).unwrap();
        assert!(end <= now() + CODE_LIFE);
        assert_eq!((session("two").end_of(&code), session("one").end_of(&format!("1{code}"))), (None, None));

        let (mut spent, before) = (Spent::default(), end - Duration::from_secs(1));
        assert_eq!([end, before, before].map(|now| spent.spend(&code, end, now)), [false, true, false]);
    }
}
