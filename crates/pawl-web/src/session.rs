//! What a browser holds in place of a principal's own token.

use std::time::{Duration, UNIX_EPOCH};

use pawl_core::{Digest, Key};
use subtle::ConstantTimeEq;

use crate::limits::CODE_LIFE;

/// Makes and checks the tokens of one person's sessions. It is derived and stored nowhere, so `pawl inbox` can work it out
/// too. Each token says how often the person had signed out when it was made, and serves until they do so again.
#[derive(Clone)]
pub struct Sessions(Digest);

impl Sessions {
    /// They are valid at the servers that have this `term`, for as long as the principal keeps its `token`.
    pub fn new(key: &Key, term: &str, name: &str, token: &str) -> Self {
        Self(key.current().digest("sessions", &[term, name, token].map(str::as_bytes)))
    }

    /// Serves wherever the principal's own token does.
    pub fn token(&self, sign_outs: u64) -> String {
        self.seal("token", &sign_outs.to_string())
    }

    /// What a browser is given: it buys the token once, and only soon. `name` must never come again. With a `user`,
    /// it serves only on a connection of theirs, so that it does not matter who else sees it.
    pub fn code(&self, sign_outs: u64, name: &str, user: Option<u32>) -> String {
        let user = user.map_or("any".to_owned(), |user| user.to_string());
        self.seal("code", &format!("{}.{sign_outs}.{user}.{name}", (now() + CODE_LIFE).as_secs()))
    }

    /// The count of sign-outs in `token`, if it is one of these sessions'.
    pub(crate) fn sign_outs_in(&self, token: &str) -> Option<u64> {
        self.unseal("token", token)?.parse().ok()
    }

    /// What `code` says, if it is one of these sessions'.
    pub(crate) fn claim_of(&self, code: &str) -> Option<Claim> {
        let mut parts = self.unseal("code", code)?.split('.');
        let end = Duration::from_secs(parts.next()?.parse().ok()?);
        Some(Claim { end, sign_outs: parts.next()?.parse().ok()?, user: parts.next()?.parse().ok() })
    }

    pub(crate) fn seal(&self, purpose: &str, text: &str) -> String {
        format!("{text}.{}", Key::new(&self.0.0).digest(purpose, &[text.as_bytes()]))
    }

    pub(crate) fn unseal<'a>(&self, purpose: &str, sealed: &'a str) -> Option<&'a str> {
        let (text, _) = sealed.rsplit_once('.')?;
        bool::from(self.seal(purpose, text).as_bytes().ct_eq(sealed.as_bytes())).then_some(text)
    }
}

/// Until when a code serves, and for which user of this machine.
#[derive(Debug, PartialEq)]
pub(crate) struct Claim {
    pub(crate) end: Duration,
    pub(crate) sign_outs: u64,
    pub(crate) user: Option<u32>,
}

/// What the server's own user sends where there are no principals, and the system cannot tell whose a connection is.
pub fn local_token(key: &Key) -> String {
    key.current().digest("local token", &[]).to_string()
}

/// The codes that have been used and have not ended.
#[derive(Default)]
pub(crate) struct UsedCodes(Vec<(String, Duration)>);

impl UsedCodes {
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
    fn a_tokens_count_of_sign_outs_cannot_be_changed_and_a_code_is_no_token() {
        let sessions = Sessions::new(&Key::new(b"key"), "term", "ana", "token");
        let token = sessions.token(1);
        let given = [&token, &token.replacen('1', "2", 1), &sessions.code(1, "first", None)];
        assert_eq!(given.map(|token| sessions.sign_outs_in(token)), [Some(1), None, None]);
    }

    #[test]
    fn a_code_serves_its_own_session_once_and_only_until_it_ends() {
        let session = |term| Sessions::new(&Key::new(b"key"), term, "ana", "token");
        let code = session("one").code(0, "first", None);
        let end = session("one").claim_of(&code).unwrap().end;
        assert!(end <= now() + CODE_LIFE);
        assert_eq!((session("two").claim_of(&code), session("one").claim_of(&format!("1{code}"))), (None, None));

        let (mut spent, before) = (UsedCodes::default(), end - Duration::from_secs(1));
        assert_eq!([end, before, before].map(|now| spent.spend(&code, end, now)), [false, true, false]);
    }
}
