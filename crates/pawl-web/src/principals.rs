//! Who a request is from.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use pawl_config::{Access, Principal, Role, SlackApp};
use pawl_core::{Account, Approver, Digest, Globs, Key, Time};
use pawl_engine::{Caller, Engine, Report, format_time};
use subtle::ConstantTimeEq;
use tokio::time::Instant;

use crate::limits::{GUESS_WINDOW, GUESSERS_MAX, GUESSES_MAX, JWT_LEEWAY, LONG_TOKEN_BYTES_MIN};
use crate::peer::{Origin, Peer};
use crate::problem::Problem;
use crate::session::{Sessions, UsedCodes, local_token, now};
use crate::sso::SingleSignOn;

/// A principal, without its token.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) tools: Option<Globs>,
    /// It is the server's own user, where there are no principals.
    pub(crate) anonymous: bool,
    /// It has groups only if the provider has just said so.
    pub(crate) account: Option<Account>,
    /// When what it has shown runs out.
    pub(crate) until: Option<Duration>,
}

impl Identity {
    pub(crate) fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, tools: None, anonymous: false, account: None, until: None }
    }

    fn of(principal: &Principal) -> Self {
        let account = principal.subject.clone().map(|subject| Account { subject, groups: Vec::new() });
        Self { tools: principal.tools.clone(), account, ..Self::new(&principal.name, principal.role) }
    }

    pub(crate) fn subject(&self) -> Option<&String> {
        self.account.as_ref().map(|account| &account.subject)
    }

    pub(crate) fn approver(&self) -> Approver {
        Approver { name: self.name.clone(), account: self.account.clone(), is_declared: false }
    }

    /// Waits until what it has shown runs out, which may be never.
    pub(crate) fn expired(&self) -> impl Future<Output = ()> + Send + use<> {
        tokio::time::sleep(self.until.map_or(Duration::MAX, |until| until.saturating_sub(now()) + JWT_LEEWAY))
    }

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

/// What a request has shown. Whether it serves may take the store or the identity provider to say.
pub(crate) enum Proof {
    Own(Credential),
    Provider { sso: Arc<SingleSignOn>, token: String, peer: Peer },
}

impl Proof {
    pub(crate) async fn admit(self, engine: &Engine) -> Result<Identity, Problem> {
        match self {
            Self::Own(credential @ Credential { sign_outs: None, .. }) => Ok(credential.who),
            Self::Own(credential) => credential.sign_outs_now(engine).await.map(|_| credential.who),
            Self::Provider { sso, token, peer } => Box::pin(sso.admit(&token, engine)).await.inspect(|_| peer.settle()),
        }
    }

    /// A program's connection lasts, so it must not rest on a session, which can be signed out.
    pub(crate) async fn for_program(self, engine: &Engine) -> Result<Identity, Problem> {
        let is_session = match &self {
            Self::Own(credential) => credential.sign_outs.is_some(),
            Self::Provider { token, .. } => SingleSignOn::is_session(token),
        };
        if is_session {
            return Err(unauthorized("That token is an inbox session's. A program needs a principal's own token."));
        }
        self.admit(engine).await
    }
}

/// Somebody who has shown a token or a code. If it is a session's, only the store can say whether that has ended.
pub(crate) struct Credential {
    who: Identity,
    /// How often they had signed out when the session began.
    sign_outs: Option<u64>,
}

impl Credential {
    /// Fails if the session has ended.
    async fn sign_outs_now(&self, engine: &Engine) -> Result<u64, Problem> {
        let now = engine.journal.sign_outs(&self.who.name).await?;
        if self.sign_outs.is_some_and(|then| then != now) {
            return Err(unauthorized("This session has ended, because you signed out. Sign in again."));
        }
        Ok(now)
    }
}

/// A principal with one of its tokens.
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
    pub(crate) sso: Option<Arc<SingleSignOn>>,
    pub(crate) slack: Option<SlackApp>,
    /// By their member id.
    slack_users: HashMap<String, Identity>,
    spent: Arc<Mutex<UsedCodes>>,
    /// No principals are declared.
    pub(crate) open: bool,
    /// The user that the server runs as, if the system can tell whose a connection is.
    own_user: Option<u32>,
    wrong_tokens: Arc<Mutex<WrongTokens>>,
}

/// What stays the same about a server, whatever its settings.
pub(crate) struct Place<'a> {
    pub(crate) key: &'a Key,
    /// Sessions are valid at the servers that share it.
    pub(crate) term: &'a str,
    pub(crate) url: &'a str,
    /// The OS user's name.
    pub(crate) user: &'a str,
    pub(crate) own_user: Option<u32>,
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
    /// Where none are declared, the OS user is an approver who has a session and no token. In the place of `old`, a code
    /// that was used stays used, and guesses stay counted.
    pub(crate) fn new(access: Access, place: &Place<'_>, old: Option<&Self>) -> Self {
        let (&Place { key, term, url, user, own_user }, open) = (place, access.is_open());
        let Access { principals, oidc, slack, .. } = access;
        let tokens = principals.iter().flat_map(|it| it.tokens().map(move |token| (Identity::of(it), token)));
        let mut known = Vec::from_iter(tokens.map(|(who, token)| KnownPrincipal::new(who, token, key, term)));
        if open {
            known.push(KnownPrincipal::new(Identity::new(user, Role::Approver), "", key, term));
        }
        if open && own_user.is_none() {
            known.push(KnownPrincipal::new(local_agent(), &local_token(key), key, term));
        }
        let accounts = principals.iter().filter(|it| it.subject.is_some()).map(Identity::of).collect();
        let earlier = old.and_then(|old| old.sso.as_deref());
        Self {
            known,
            sso: oidc.map(|oidc| SingleSignOn::new(oidc, accounts, key, url, earlier).into()),
            slack,
            slack_users: principals.iter().filter_map(|it| Some((it.slack.clone()?, Identity::of(it)))).collect(),
            spent: old.map(|old| old.spent.clone()).unwrap_or_default(),
            open,
            own_user,
            wrong_tokens: old.map_or_else(|| Mutex::new(WrongTokens::new()).into(), |old| old.wrong_tokens.clone()),
        }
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

    pub(crate) fn identify(&self, headers: &HeaderMap, peer: &Peer) -> Result<Proof, Problem> {
        if !headers.contains_key(AUTHORIZATION) && self.open {
            return self.anonymous(peer).map(|who| Proof::Own(Credential { who, sign_outs: None })).ok_or_else(|| {
                unauthorized(
                    "This system cannot tell which user is calling. Send `Authorization: Bearer TOKEN`, with the token \
                     in the server's .pawl/token.",
                )
            });
        }
        let token = bearer(headers)?;
        match (self.principal_of(token, peer), &self.sso) {
            (Err(_), Some(sso)) if token.len() >= LONG_TOKEN_BYTES_MIN && SingleSignOn::takes(token) => {
                Ok(Proof::Provider { sso: sso.clone(), token: token.to_owned(), peer: peer.clone() })
            }
            (known, _) => Ok(Proof::Own(known?.credential(token))),
        }
    }

    /// The approver whom Slack knows as `id`.
    pub(crate) async fn slack_user(&self, id: &str, engine: &Engine) -> Result<Identity, Problem> {
        let mut who = self.slack_users.get(id).cloned().ok_or_else(|| {
            unauthorized(&format!(
                "Pawl does not know you in Slack, so nothing was decided. Use the inbox, or have slack = {id:?} added \
                 to your principal in pawl.toml."
            ))
        })?;
        if let Some((sso, subject)) = self.sso.as_ref().zip(who.subject()) {
            who.account = sso.recent_account(subject, engine).await?.or(who.account);
        }
        Ok(who)
    }

    /// The session's token for what the page has shown. A single sign-on is not made to last any longer.
    pub(crate) async fn session_for(
        &self,
        headers: &HeaderMap,
        peer: &Peer,
        engine: &Engine,
    ) -> Result<String, Problem> {
        let given = bearer(headers)?;
        if SingleSignOn::is_session(given) && self.sso.is_some() {
            return self.identify(headers, peer)?.admit(engine).await.map(|_| given.to_owned());
        }
        let (visit, sessions) = self.sign_in(headers, peer)?;
        Ok(sessions.token(visit.sign_outs_now(engine).await?))
    }

    /// Ends a person's sessions, however they began.
    pub(crate) async fn sign_out(&self, who: &Identity, engine: &Engine) -> Result<(), Problem> {
        if let Some((sso, subject)) = self.sso.as_ref().zip(who.subject()) {
            engine.journal.sign_out(&sso.person(subject).to_string()).await?;
        }
        Ok(engine.journal.sign_out(&who.name).await?)
    }

    /// Who has shown a token or a code, and what makes their sessions.
    fn sign_in(&self, headers: &HeaderMap, peer: &Peer) -> Result<(Credential, &Sessions), Problem> {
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
    Identity { anonymous: true, ..Identity::new("agent", Role::Agent) }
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

pub(crate) fn unauthorized(why: &str) -> Problem {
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
        let (name, token, second_token) = ("a".into(), "t".into(), String::new());
        declaring(vec![Principal { name, token, second_token, subject: None, slack: None, role, tools: None }], Some(1))
    }

    fn declaring(principals: Vec<Principal>, own_user: Option<u32>) -> Principals {
        let place = Place { key: &Key::new(b"key"), term: "term", url: "", user: "ana", own_user };
        Principals::new(Access { principals, ..Access::default() }, &place, None)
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
            let (principals, peer) = (declaring(Vec::new(), own), user(theirs));
            let visit = principals.check_user(&peer).and_then(|()| principals.identify(headers, &peer));
            let role = if let Ok(Proof::Own(visit)) = visit { Some(visit.who.role) } else { None };
            assert_eq!(role, passes.then_some(Role::Agent), "{own:?} {theirs:?}");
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
