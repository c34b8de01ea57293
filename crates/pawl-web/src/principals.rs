//! Who a request is from.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use pawl_config::{Principal, Role};
use pawl_core::{Digest, Globs, Time};
use pawl_engine::{Caller, Engine, Report, format_time};
use subtle::ConstantTimeEq;

use crate::problem::Problem;

/// A principal, without its token.
#[derive(Clone)]
pub(crate) struct Who {
    pub(crate) name: String,
    pub(crate) role: Role,
    tools: Option<Globs>,
    /// It showed no token, which passes only where there are no principals.
    pub(crate) anonymous: bool,
}

impl Who {
    /// Its calls of one day, by UTC, are one run.
    pub(crate) fn caller(&self) -> Caller {
        let now = Time(0) + std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let run = format!("{}-{:.10}", self.name, format_time(now));
        Caller { tools: self.tools.clone(), ..Caller::new(&self.name, run) }
    }

    /// Its name, if it may see only its own actions.
    pub(crate) fn confined(&self) -> Option<String> {
        (self.role == Role::Agent).then(|| self.name.clone())
    }

    /// Keeps from an agent what Pawl read for a person, which the agent's own tools may not reach.
    pub(crate) fn withhold(&self, report: &mut Report) {
        if self.role == Role::Agent {
            (report.details.before, report.details.diff) = (None, None);
        }
    }

    pub(crate) fn require(&self, roles: &[Role]) -> Result<(), Problem> {
        if roles.contains(&self.role) {
            return Ok(());
        } else if self.anonymous {
            return Err(unauthorized("This needs the token that `pawl inbox` puts in its link."));
        }
        let needed: Vec<_> = roles.iter().map(|role| role_name(*role)).collect();
        let why =
            format!("This is for an {}, and {} is an {}.", needed.join(" or an "), self.name, role_name(self.role));
        Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", why))
    }
}

pub(crate) fn role_name(role: Role) -> &'static str {
    match role {
        Role::Agent => "agent",
        Role::Approver => "approver",
        Role::Auditor => "auditor",
    }
}

/// The token of the OS user `user`, where there are no principals. It is stored nowhere, lasts across restarts, and
/// ends when the epoch is raised.
pub fn local_token(engine: &Engine, user: &str) -> String {
    engine.key().digest("inbox", &[user.as_bytes(), &engine.policy().epoch.to_be_bytes()]).to_string()
}

/// Everybody who may reach the server. It holds digests of their tokens, which hide even a token's length.
pub(crate) struct Principals {
    known: Vec<(Digest, Who)>,
    /// No principals are declared.
    pub(crate) open: bool,
}

impl Principals {
    pub(crate) fn new(mut declared: Vec<Principal>, engine: &Engine, user: &str) -> Self {
        let open = declared.is_empty();
        if open {
            declared.push(Principal {
                name: user.into(),
                token: local_token(engine, user),
                role: Role::Approver,
                tools: None,
            });
        }
        let known = declared.into_iter().map(|Principal { name, token, role, tools }| {
            (Digest::of(&[token.as_bytes()]), Who { name, role, tools, anonymous: false })
        });
        Self { known: known.collect(), open }
    }

    pub(crate) fn anonymous(&self) -> Option<Who> {
        self.open.then(|| Who { name: "agent".into(), role: Role::Agent, tools: None, anonymous: true })
    }

    pub(crate) fn identify(&self, headers: &HeaderMap) -> Result<Who, Problem> {
        let mut given = headers.get_all(AUTHORIZATION).iter();
        let header = match (given.next(), given.next()) {
            (None, _) => return self.anonymous().ok_or_else(|| unauthorized("Send `Authorization: Bearer TOKEN`.")),
            (Some(header), None) => header.to_str().unwrap_or_default(),
            _ => return Err(unauthorized("Send one `Authorization` header.")),
        };
        let token = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, token) = token.ok_or_else(|| unauthorized("`Authorization` must be `Bearer TOKEN`."))?;
        let digest = Digest::of(&[token.trim().as_bytes()]);
        // Every token is compared, whichever matches.
        let found = self
            .known
            .iter()
            .fold(None, |found, (known, who)| if known.0[..].ct_eq(&digest.0[..]).into() { Some(who) } else { found });
        found.cloned().ok_or_else(|| {
            unauthorized(if self.open {
                "That token is not valid. Run `pawl inbox` for a new link."
            } else {
                "No principal has that token."
            })
        })
    }
}

fn unauthorized(why: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why)
}
