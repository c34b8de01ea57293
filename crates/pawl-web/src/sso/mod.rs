//! Single sign-on: people and agents whom an OpenID Connect provider vouches for.

mod claims;
mod jwt;
mod provider;
mod sign_in;
mod signature;

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use pawl_config::{Oidc, Role};
use pawl_core::approvers::undeclared_name;
use pawl_core::{Account, Digest, Key, cut};
use pawl_engine::Engine;
use serde::{Deserialize, Serialize};

use self::claims::Claims;
use self::provider::Provider;
pub(crate) use self::sign_in::{RETURN_PATH, begin, finish, offer};
use crate::principals::{Identity, unauthorized};
use crate::problem::Problem;
use crate::session::{Sessions, now};

const SESSION_PREFIX: &str = "sso.";
const TAG_CHARS: usize = 8;

/// The provider, and what its word is worth under one reading of the settings.
pub(crate) struct SingleSignOn {
    settings: Oidc,
    provider: Arc<Provider>,
    /// The principals that have a `subject`.
    declared: Vec<Identity>,
    sessions: Sessions,
    /// Where people reach the inbox.
    url: String,
}

/// What the provider said of somebody. It holds no role: that is worked out anew for each request.
#[derive(Serialize, Deserialize)]
struct SignIn {
    account: Account,
    /// What to call them. It decides nothing.
    label: String,
    at: Duration,
    /// How often they had signed out by then.
    sign_outs: u64,
}

/// Where somebody has come in.
#[derive(Clone, Copy, PartialEq)]
enum Door {
    Inbox,
    Bearer,
}

impl SingleSignOn {
    /// The keys of an `earlier` one are kept, so that a reload does not need the provider to be up.
    pub(crate) fn new(settings: Oidc, declared: Vec<Identity>, key: &Key, url: &str, earlier: Option<&Self>) -> Self {
        let same = earlier.filter(|earlier| earlier.settings.issuer == settings.issuer);
        let provider = same.map_or_else(|| Provider::new(&settings.issuer).into(), |same| same.provider.clone());
        let client = settings.client_id.as_deref().unwrap_or_default();
        let sessions = Sessions::new(key, "single sign-on", &settings.issuer, client);
        Self { settings, provider, declared, sessions, url: url.to_owned() }
    }

    pub(crate) fn is_session(token: &str) -> bool {
        token.starts_with(SESSION_PREFIX)
    }

    /// Whether a token is one for [`Self::admit`] to judge.
    pub(crate) fn takes(token: &str) -> bool {
        Self::is_session(token) || (token.starts_with("ey") && token.split('.').count() == 3)
    }

    pub(crate) async fn admit(&self, token: &str, engine: &Engine) -> Result<Identity, Problem> {
        if let Some(session) = token.strip_prefix(SESSION_PREFIX) {
            return self.resume(session, engine).await;
        }
        let none = || unauthorized("This server takes no JWTs, since [oidc] in its pawl.toml has no `audience`.");
        let claims = self.provider.verify(token, self.settings.audience.as_deref().ok_or_else(none)?).await?;
        let who = self.identity(&self.read(&claims)?, Door::Bearer)?;
        Ok(Identity { until: claims.expires(), ..who })
    }

    /// Names one account for good.
    pub(crate) fn person(&self, subject: &str) -> Digest {
        Digest::of(&[self.settings.issuer.as_bytes(), b"\0", subject.as_bytes()])
    }

    fn read(&self, claims: &Claims) -> Result<SignIn, Problem> {
        let subject = claims.subject().ok_or_else(|| unauthorized("The token has no `sub` that could be a name."))?;
        let label = claims.label(&self.settings.name_claim).unwrap_or(subject).to_owned();
        let account = Account { subject: subject.to_owned(), groups: claims.groups(&self.settings.group_claims) };
        Ok(SignIn { account, label, at: now(), sign_outs: 0 })
    }

    fn identity(&self, SignIn { account, label, .. }: &SignIn, door: Door) -> Result<Identity, Problem> {
        let subject = &account.subject;
        let has =
            |role: &Role| self.settings.roles.iter().any(|(given, to)| given == role && account.groups.contains(to));
        // A token that may act as an agent is one that an agent may hold, so it never decides.
        let is_agents = door == Door::Bearer && has(&Role::Agent);
        let declared = self.declared.iter().find(|declared| declared.subject() == Some(subject));
        if let Some(declared) = declared.filter(|declared| declared.role == Role::Agent || !is_agents) {
            return Ok(Identity { account: Some(account.clone()), ..declared.clone() });
        }
        let by_group = || [Role::Approver, Role::Auditor].into_iter().find(has);
        let role = is_agents.then_some(Role::Agent).or_else(by_group).ok_or_else(|| {
            let groups = if account.groups.is_empty() { "none".into() } else { cut(&account.groups.join(", ")) };
            let why = format!(
                "{label} has no role {}. Its subject is {subject:?}, and its groups are: {groups}. Whoever keeps \
                 pawl.toml can add a group to [oidc.roles], or a principal with that `subject`.",
                if door == Door::Inbox { "in the inbox" } else { "here" }
            );
            Problem::new(StatusCode::FORBIDDEN, "forbidden", why)
        })?;
        // An agent's name is what its actions are found by, so no claim that can change is a part of it.
        let label = if role == Role::Agent { subject } else { label };
        let name = undeclared_name(label, &self.person(subject).to_name()[..TAG_CHARS]);
        Ok(Identity { account: Some(account.clone()), ..Identity::new(name, role) })
    }

    /// Begins a session. One that is refused still takes the place of what was known, so that it ends earlier ones.
    async fn open(&self, sign_in: SignIn, engine: &Engine) -> Result<String, Problem> {
        let person = self.person(&sign_in.account.subject);
        let sign_outs = engine.journal.sign_outs(&person.to_string()).await?;
        let sign_in = SignIn { sign_outs, ..sign_in };
        let who = self.identity(&sign_in, Door::Inbox).and_then(|who| who.require(crate::api::PEOPLE));
        if who.is_ok() || engine.journal.last_sign_in::<SignIn>(person).await?.is_some() {
            engine.journal.keep_sign_in(person, &sign_in).await?;
        }
        who?;
        let text = format!("{person}.{}.{sign_outs}", sign_in.at.as_millis());
        Ok(format!("{SESSION_PREFIX}{}", self.sessions.seal("session", &text)))
    }

    async fn resume(&self, session: &str, engine: &Engine) -> Result<Identity, Problem> {
        let ended = |why: &str| unauthorized(&format!("This session has ended, because {why}. Sign in again."));
        let parts = || {
            let mut parts = self.sessions.unseal("session", session)?.split('.');
            let person = Digest(hex::decode(parts.next()?).ok()?.try_into().ok()?);
            Some((person, Duration::from_millis(parts.next()?.parse().ok()?), parts.next()?.parse::<u64>().ok()?))
        };
        let (person, began, sign_outs) = parts().ok_or_else(|| ended("the server's settings have changed"))?;
        let until = began.saturating_add(self.settings.session);
        if now() >= until {
            return Err(ended("its time is up"));
        } else if engine.journal.sign_outs(&person.to_string()).await? != sign_outs {
            return Err(ended("you signed out"));
        }
        let sign_in = engine.journal.last_sign_in(person).await?.ok_or_else(|| ended("the server has forgotten it"))?;
        let who = self.identity(&sign_in, Door::Inbox).ok().filter(|who| who.role != Role::Agent);
        Ok(Identity { until: Some(until), ..who.ok_or_else(|| ended("you no longer have a role"))? })
    }

    /// The account of a declared principal who has come in another way, while their last sign-in lasts.
    pub(crate) async fn recent_account(&self, subject: &str, engine: &Engine) -> Result<Option<Account>, Problem> {
        let person = self.person(subject);
        let sign_outs = engine.journal.sign_outs(&person.to_string()).await?;
        let last = engine.journal.last_sign_in::<SignIn>(person).await?.filter(|last| last.sign_outs == sign_outs);
        Ok(last.filter(|last| now() < last.at.saturating_add(self.settings.session)).map(|last| last.account))
    }
}
