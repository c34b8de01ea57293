//! Who a request is from.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use pawl_config::{Principal, Role};
use pawl_core::{Digest, Globs, Key, Time};
use pawl_engine::{Caller, Engine, Report, format_time};
use subtle::ConstantTimeEq;
use tokio::time::Instant;

use crate::limits::{GUESS_WINDOW, GUESSERS_MAX, GUESSES_MAX, LONG_TOKEN_BYTES_MIN};
use crate::peer::{Origin, Peer};
use crate::problem::Problem;
use crate::session::{Sessions, UsedCodes, local_token, now};

/// A principal, without its token.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) role: Role,
    tools: Option<Globs>,
    /// It is the server's own user, where there are no principals.
    pub(crate) anonymous: bool,
}

impl Identity {
    /// Its calls of one day, by UTC, are one run.
    pub(crate) fn caller(&self) -> Caller {
        let run = pawl_core::run::of_day(&self.name, &format!("{:.10}", format_time(Time(0) + now())));
        Caller { tools: self.tools.clone(), ..Caller::new(&self.name, run) }
    }

    /// Its name, if it may see only its own actions.
    pub(crate) fn confined(&self) -> Option<String> {
        (self.role == Role::Agent).then(|| self.name.clone())
    }

    /// Keeps from an agent what Pawl found for a person, which may be beyond the agent's tools, or another's action.
    pub(crate) fn withhold(&self, report: &mut Report) {
        if self.role == Role::Agent {
            report.withhold_from_agent();
        }
    }

    pub(crate) fn require(&self, roles: &[Role]) -> Result<(), Problem> {
        if roles.contains(&self.role) {
            return Ok(());
        } else if self.anonymous {
            return Err(unauthorized("This needs the token that `pawl inbox` puts in its link."));
        }
        let needed: Vec<_> = roles.iter().map(|role| role.name()).collect();
        let why = format!("This is for an {}, and {} is an {}.", needed.join(" or an "), self.name, self.role.name());
        Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", why))
    }
}

/// Somebody who has shown a token or a code. If it is a session's, only the store can say whether that has ended.
pub(crate) struct Credential {
    who: Identity,
    /// How often they had signed out when the session began.
    sign_outs: Option<u64>,
}

impl Credential {
    pub(crate) async fn admit(self, engine: &Engine) -> Result<Identity, Problem> {
        if self.sign_outs.is_some() {
            self.sign_outs_now(engine).await?;
        }
        Ok(self.who)
    }

    /// A program's connection lasts, so it must not rest on a session, which can be signed out.
    pub(crate) fn for_program(self) -> Result<Identity, Problem> {
        match self.sign_outs {
            None => Ok(self.who),
            Some(_) => Err(unauthorized("That token is an inbox session's. A program needs a principal's own token.")),
        }
    }

    /// Fails if the session has ended.
    pub(crate) async fn sign_outs_now(&self, engine: &Engine) -> Result<u64, Problem> {
        let now = engine.journal.sign_outs(&self.who.name).await?;
        if self.sign_outs.is_some_and(|then| then != now) {
            return Err(unauthorized("This session has ended, because you signed out. Sign in again."));
        }
        Ok(now)
    }
}

struct KnownPrincipal {
    who: Identity,
    /// The digest of its own token, which hides even the token's length.
    token: Option<Digest>,
    sessions: Sessions,
}

impl KnownPrincipal {
    fn new(who: Identity, token: &str, key: &Key, term: &str) -> Self {
        let sessions = Sessions::new(key, term, &who.name, token);
        Self { who, token: (!token.is_empty()).then(|| Digest::of(&[token.as_bytes()])), sessions }
    }

    fn credential(&self, token: &str) -> Credential {
        Credential { who: self.who.clone(), sign_outs: self.sessions.sign_outs_in(token) }
    }
}

/// Everybody who may reach the server.
pub(crate) struct Principals {
    known: Vec<KnownPrincipal>,
    spent: Arc<Mutex<UsedCodes>>,
    /// No principals are declared.
    pub(crate) open: bool,
    /// The user that the server runs as, if the system can tell whose a connection is.
    own_user: Option<u32>,
    wrong_tokens: Arc<Mutex<WrongTokens>>,
}

/// Wrong short tokens in the present window, by where they came from. Past `GUESSERS_MAX` origins, the rest count as one.
struct WrongTokens {
    since: Instant,
    counts: HashMap<Option<Origin>, u32>,
}

impl WrongTokens {
    fn new() -> Self {
        Self { since: Instant::now(), counts: HashMap::new() }
    }

    /// Once there have been too many, not even the right token is let in, or its answer would give it away.
    fn admit(&mut self, origin: Origin, is_right: bool) -> Result<(), Problem> {
        if self.since.elapsed() >= GUESS_WINDOW {
            *self = Self::new();
        }
        let origin = (self.counts.len() < GUESSERS_MAX || self.counts.contains_key(&Some(origin))).then_some(origin);
        if self.counts.get(&origin) == Some(&GUESSES_MAX) {
            return Err(Problem::busy(format!(
                "{GUESSES_MAX} wrong tokens have come from your address within a minute. Try again in a minute, or use \
                 a token of {LONG_TOKEN_BYTES_MIN} characters or more, which is never rate-limited."
            )));
        }
        if !is_right {
            *self.counts.entry(origin).or_default() += 1;
        }
        Ok(())
    }
}

impl Principals {
    /// Where none are declared, the OS user `user` is an approver who has a session and no token.
    pub(crate) fn new(mut declared: Vec<Principal>, key: &Key, term: &str, user: &str, own_user: Option<u32>) -> Self {
        let (open, mut known) = (declared.is_empty(), Vec::new());
        if open {
            declared.push(Principal { name: user.into(), token: String::new(), role: Role::Approver, tools: None });
        }
        for Principal { name, token, role, tools } in declared {
            known.push(KnownPrincipal::new(Identity { name, role, tools, anonymous: false }, &token, key, term));
        }
        if open && own_user.is_none() {
            known.push(KnownPrincipal::new(local_agent(), &local_token(key), key, term));
        }
        Self { known, spent: Arc::default(), open, own_user, wrong_tokens: Mutex::new(WrongTokens::new()).into() }
    }

    /// The same in the place of `old`. A code that was used stays used, and guesses stay counted.
    pub(crate) fn after(self, old: &Self) -> Self {
        Self { spent: old.spent.clone(), wrong_tokens: old.wrong_tokens.clone(), ..self }
    }

    /// The agents that `new` does not let in with the same token.
    pub(crate) fn shut_out_by(&self, new: &Self) -> Vec<String> {
        let terms = |known: &KnownPrincipal| (known.who.name.clone(), known.who.role, known.token);
        let gone = self.known.iter().filter(|known| !new.known.iter().any(|other| terms(other) == terms(known)));
        let anonymous = (self.open && !new.open).then(|| local_agent().name);
        gone.map(|known| known.who.name.clone()).chain(anonymous).collect()
    }

    /// Where there are no principals, refuses every user of the machine but the server's own.
    pub(crate) fn check_user(&self, peer: &Peer) -> Result<(), Problem> {
        if self.open && self.own_user.is_some() && peer.user() != self.own_user {
            let why =
                "This server answers only the user that it runs as. To let others in, add [principals] to pawl.toml.";
            return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", why));
        }
        Ok(())
    }

    /// The server's own user, who needs no token where there are no principals.
    pub(crate) fn anonymous(&self, peer: &Peer) -> Option<Identity> {
        let is_own = self.open && self.own_user.is_some() && peer.user() == self.own_user;
        is_own.then(local_agent).inspect(|_| peer.settle())
    }

    pub(crate) fn identify(&self, headers: &HeaderMap, peer: &Peer) -> Result<Credential, Problem> {
        if !headers.contains_key(AUTHORIZATION) && self.open {
            return self.anonymous(peer).map(|who| Credential { who, sign_outs: None }).ok_or_else(|| {
                unauthorized(
                    "This system cannot tell which user is calling. Send `Authorization: Bearer TOKEN`, with the token \
                     in the server's .pawl/token.",
                )
            });
        }
        let token = bearer(headers)?;
        Ok(self.principal_of(token, peer)?.credential(token))
    }

    /// Who has shown a token or a code, and what makes their sessions.
    pub(crate) fn sign_in(&self, headers: &HeaderMap, peer: &Peer) -> Result<(Credential, &Sessions), Problem> {
        let given = bearer(headers)?;
        // An agent could seal codes for its own session without end, and each that is spent is remembered.
        let mut people = self.known.iter().filter(|known| known.who.role != Role::Agent);
        match people.find_map(|known| Some((known, known.sessions.claim_of(given)?))) {
            Some((_, claim)) if claim.user.is_some_and(|user| peer.user() != Some(user)) => Err(unauthorized(
                "That link is for a browser of the user who ran `pawl inbox`. Use the link that it printed.",
            )),
            Some((known, claim)) if self.spent.lock().spend(given, claim.end, now()) => {
                peer.settle();
                Ok((Credential { who: known.who.clone(), sign_outs: Some(claim.sign_outs) }, &known.sessions))
            }
            Some(_) => Err(unauthorized("That link was used already, or is too old. Run `pawl inbox` for a new one.")),
            None => self.principal_of(given, peer).map(|known| (known.credential(given), &known.sessions)),
        }
    }

    fn principal_of(&self, token: &str, peer: &Peer) -> Result<&KnownPrincipal, Problem> {
        let digest = Digest::of(&[token.as_bytes()]);
        // Every token is compared, whichever matches.
        let found = self.known.iter().fold(None, |found, known| {
            if known.token.is_some_and(|own| own.0[..].ct_eq(&digest.0[..]).into()) { Some(known) } else { found }
        });
        let found = found.or_else(|| self.known.iter().find(|known| known.sessions.sign_outs_in(token).is_some()));
        if token.len() < LONG_TOKEN_BYTES_MIN && !peer.has_proved(digest) {
            self.wrong_tokens.lock().admit(peer.origin, found.is_some())?;
        }
        found.inspect(|_| peer.proved(digest)).ok_or_else(|| {
            unauthorized(if self.open {
                "That token is not valid. Run `pawl inbox` for a new link."
            } else {
                "No principal has that token, or its session has ended."
            })
        })
    }
}

fn local_agent() -> Identity {
    Identity { name: "agent".into(), role: Role::Agent, tools: None, anonymous: true }
}

fn bearer(headers: &HeaderMap) -> Result<&str, Problem> {
    let mut given = headers.get_all(AUTHORIZATION).iter();
    let header = match (given.next(), given.next()) {
        (None, _) => return Err(unauthorized("Send `Authorization: Bearer TOKEN`.")),
        (Some(header), None) => header.to_str().unwrap_or_default(),
        _ => return Err(unauthorized("Send one `Authorization` header.")),
    };
    let token = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    token.map(|(_, token)| token.trim()).ok_or_else(|| unauthorized("`Authorization` must be `Bearer TOKEN`."))
}

fn unauthorized(why: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::peer::Unauthenticated;

    fn user(id: Option<u32>) -> Peer {
        Unauthenticated::default().add(Origin::Local(id))
    }

    fn bearing(token: &str) -> HeaderMap {
        HeaderMap::from_iter([(AUTHORIZATION, format!("Bearer {token}").parse().unwrap())])
    }

    fn one(role: Role) -> Principals {
        let declared = Principal { name: "a".into(), token: "t".into(), role, tools: None };
        Principals::new(vec![declared], &Key::new(b"key"), "term", "", Some(1))
    }

    #[test]
    fn only_a_persons_code_signs_in_and_only_for_the_user_that_it_names() {
        let code = bearing(&Sessions::new(&Key::new(b"key"), "term", "a", "t").code(0, "first", Some(7)));
        assert!(one(Role::Agent).sign_in(&code, &user(Some(7))).is_err());
        let principals = one(Role::Approver);
        let signs_in = [Some(0), None, Some(7), Some(7)].map(|id| principals.sign_in(&code, &user(id)).is_ok());
        assert_eq!(signs_in, [false, false, true, false]);
    }

    #[test]
    fn with_no_principals_a_caller_is_the_own_user_or_has_the_local_token() {
        let key = Key::new(b"key");
        let (plain, token) = (HeaderMap::new(), bearing(&local_token(&key)));
        for (own, theirs, headers, passes) in [
            (Some(1), Some(1), &plain, true),
            (Some(1), Some(0), &plain, false),
            (Some(0), None, &plain, false),
            (Some(1), Some(2), &token, false),
            (None, None, &plain, false),
            (None, None, &bearing("wrong"), false),
            (None, None, &token, true),
        ] {
            let (principals, peer) = (Principals::new(Vec::new(), &key, "term", "ana", own), user(theirs));
            let visit = principals.check_user(&peer).and_then(|()| principals.identify(headers, &peer));
            assert_eq!(visit.ok().map(|visit| visit.who.role), passes.then_some(Role::Agent), "{own:?} {theirs:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn guesses_hold_back_only_new_connections_of_their_origin_and_only_for_their_window() {
        let (principals, known) = (one(Role::Agent), user(Some(2)));
        let passes = |peer: &Peer| principals.identify(&bearing("t"), peer).is_ok();
        assert!(passes(&known));
        (0..GUESSES_MAX).for_each(|_| assert!(principals.identify(&bearing("x"), &user(Some(2))).is_err()));
        tokio::time::advance(GUESS_WINDOW / 2).await;
        assert_eq!([&known, &user(Some(3)), &user(Some(2))].map(passes), [true, true, false]);
        tokio::time::advance(GUESS_WINDOW / 2).await;
        assert!(passes(&user(Some(2))));
    }
}
