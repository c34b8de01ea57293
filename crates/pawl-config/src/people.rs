//! Who may reach `pawl serve`, and who may approve.

use std::collections::HashMap;

use pawl_core::approvers::Declared;
use pawl_core::{Approver, Approvers, Globs, Rule, did_you_mean};
use serde::Deserialize;

use crate::document::Node;
use crate::error::{ConfigError, Result};
use crate::keys;
use crate::oidc::{self, Oidc};
use crate::slack::{self, SlackApp};
use crate::variables::Resolver;

/// All the ways into `pawl serve`.
#[derive(Clone, Default)]
pub struct Access {
    pub principals: Vec<Principal>,
    pub oidc: Option<Oidc>,
    pub slack: Option<SlackApp>,
    /// It let somebody in before it was narrowed, so it stays shut even if nobody is left.
    pub was_narrowed: bool,
}

impl Access {
    /// Nobody is declared, so the server is its own user's alone.
    pub fn is_open(&self) -> bool {
        self.principals.is_empty() && self.oidc.is_none() && !self.was_narrowed
    }

    /// Only the ways in that `other` has too, on the same terms.
    pub(crate) fn narrowed(self, other: &Self) -> Self {
        let was_narrowed = !self.is_open();
        let terms =
            |it: &Principal| (it.name.clone(), it.role, it.tools.as_ref().map(|tools| tools.patterns().to_vec()));
        let is_same =
            |own: &Principal| other.principals.iter().any(|it| (terms(it), &it.subject) == (terms(own), &own.subject));
        // Without its table, an account would get the role of its groups, which may be more.
        let keeps_accounts = self.principals.iter().all(|own| own.subject.is_none() || is_same(own));
        let principals = self.principals.into_iter().filter_map(|own| {
            let same = other.principals.iter().find(|it| terms(it) == terms(&own))?;
            let keep = |token: String| if same.tokens().any(|it| it == token) { token } else { String::new() };
            Some(Principal {
                token: keep(own.token),
                second_token: keep(own.second_token),
                subject: own.subject.filter(|it| same.subject.as_ref() == Some(it)),
                slack: own.slack.filter(|it| same.slack.as_ref() == Some(it)),
                ..own
            })
        });
        let oidc = self.oidc.filter(|own| other.oidc.as_ref() == Some(own));
        let oidc = oidc.map(|own| if keeps_accounts { own } else { Oidc { roles: Vec::new(), ..own } });
        let slack = self.slack.filter(|own| other.slack.as_ref() == Some(own));
        Self { principals: principals.collect(), oidc, slack, was_narrowed }
    }
}

/// One `[principals.NAME]` table, with its tokens resolved. It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Principal {
    pub name: String,
    /// Either is empty if it has none.
    pub token: String,
    pub second_token: String,
    /// Its `sub` at the identity provider.
    pub subject: Option<String>,
    /// Its member id in Slack.
    pub slack: Option<String>,
    pub role: Role,
    /// All that an agent may call; `None` for every tool.
    pub tools: Option<Globs>,
}

impl Principal {
    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        [&*self.token, &self.second_token].into_iter().filter(|token| !token.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent,
    Approver,
    Auditor,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Approver => "approver",
            Self::Auditor => "auditor",
        }
    }
}

pub(crate) fn access(root: Node<'_>, resolver: &mut Resolver<'_>) -> Result<Access> {
    Ok(Access {
        principals: principals(root, resolver)?,
        oidc: root.get("oidc").map(|table| oidc::read(table, resolver)).transpose()?,
        slack: root.get("slack").map(|table| slack::app(table, resolver)).transpose()?,
        was_narrowed: false,
    })
}

pub(crate) fn principals(root: Node<'_>, resolver: &mut Resolver<'_>) -> Result<Vec<Principal>> {
    let (mut principals, mut holders) = (Vec::new(), HashMap::new());
    for node in root.entries_of("principals")? {
        let mut token = |key: &str| {
            let Some(written) = node.get(key) else { return Ok(String::new()) };
            let (missing, token) = (resolver.missing.len(), resolver.text(written)?);
            // Like a missing variable, a bad token matters only to a command that takes tokens.
            if resolver.missing.len() > missing || (token.is_empty() && key == "second_token") {
                return Ok(token);
            } else if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                let why = "A token is ASCII with no spaces, and not empty. Make one with `openssl rand -hex 24`.";
                resolver.missing.push(written.error(why));
            } else if let Some(other) = holders.insert(token.clone(), node.key()).filter(|other| *other != node.key()) {
                let why = format!("`{}` has the same token as `{other}`. Give each principal its own.", node.key());
                resolver.missing.push(written.error(why));
            }
            Ok::<_, ConfigError>(token)
        };
        if node.only(keys::PRINCIPAL)?.get("second_token").is_some()
            || node.get("subject").or(node.get("slack")).is_none()
        {
            node.need("token")?;
        }
        let principal = Principal {
            name: node.key().to_owned(),
            token: token("token")?,
            second_token: token("second_token")?,
            subject: node.optional("subject")?,
            slack: node.optional("slack")?,
            role: node.required("role")?,
            tools: node.optional("tools")?,
        };
        if let Some(tools) = node.get("tools").filter(|_| principal.role != Role::Agent) {
            return Err(tools.error("`tools` needs role = \"agent\": no other role calls tools."));
        }
        principals.push(principal);
    }
    Ok(principals)
}

/// Who may approve. This needs no variable, so that every process judges an approval alike.
pub(crate) fn approvers(root: Node<'_>) -> Result<Approvers> {
    let (tables, mut declared, mut holders) = (root.entries_of("principals")?, Vec::new(), HashMap::new());
    for &node in &tables {
        let is_approver = node.only(keys::PRINCIPAL)?.required::<Role>("role")? == Role::Approver;
        if let Some(key) = node.get("groups").or(node.get("slack")).filter(|_| !is_approver) {
            return Err(key.error(format!("`{}` needs role = \"approver\": no other role decides.", key.key())));
        }
        for (key, table) in [("subject", "oidc"), ("slack", "slack")] {
            let Some(written) = node.get(key) else { continue };
            let id: String = written.parse()?;
            if root.get(table).is_none() {
                return Err(written.error(format!("`{key}` needs the table [{table}].")));
            } else if id.trim().is_empty() || id.contains("${") {
                return Err(written.error(format!("`{key}` is an id, written out. It takes no variable.")));
            } else if key == "slack" && !slack::is_member_id(&id) {
                return Err(
                    written.error("`slack` is a member id, such as U012AB3CDE. Copy it from the Slack profile.")
                );
            } else if let Some(other) = holders.insert((key, id), node.key()) {
                return Err(written.error(format!("`{other}` has the same `{key}`. One person is one principal.")));
            }
        }
        let (subject, groups) = (node.optional("subject")?, node.optional("groups")?.unwrap_or_default());
        declared.push(Declared { name: node.key().to_owned(), is_approver, subject, groups });
    }
    let roles = root.get("oidc").map(|table| table.only(keys::OIDC)).transpose()?.and_then(|table| table.get("roles"));
    let by_group = roles.map(|roles| roles.only(keys::ROLES)).transpose()?.and_then(|roles| roles.get("approver"));
    let approvers = Approvers { declared, groups: by_group.map_or(Ok(Vec::new()), Node::parse)?, was_narrowed: false };
    let mut groups = tables.iter().filter_map(|node| node.get("groups")).chain(by_group).flat_map(Node::children);
    match groups.find(|group| group.as_str().is_some_and(|group| approvers.is_principal(group))) {
        Some(group) => Err(group.error("A principal has this group's name, so a rule could mean either. Rename one.")),
        None => Ok(approvers),
    }
}

/// That the rule at `node` asks for people who do not exist. Only the provider knows who is in its groups.
pub(crate) fn warning(root: Node<'_>, node: Node<'_>, rule: &Rule, approvers: &Approvers) -> Option<ConfigError> {
    if approvers.is_empty() {
        return None;
    }
    let people = Vec::from_iter(approvers.named().map(|it| Approver::from(&it.name)));
    let known =
        || people.iter().flat_map(|who| approvers.answers_to(who)).chain(approvers.groups.iter().map(|it| &**it));
    let is_known = |name: &&String| known().any(|known| known == *name);
    if let Some(name) = rule.approvers.iter().find(|name| !is_known(name)) {
        let hint = did_you_mean(name, known());
        let why = format!("No approver or group in pawl.toml is named `{name}`.{hint}");
        return node
            .get("approvers")
            .filter(|_| root.get("oidc").is_none() || !hint.is_empty())
            .map(|it| it.error(why));
    }
    let is_named = |name: &&str| rule.approvers.is_empty() || rule.approvers.iter().any(|it| it == name);
    let declared = people.iter().filter(|who| approvers.answers_to(who).iter().any(is_named)).count();
    let why = format!("Only declared approvers count, and [principals] has {declared}, so this can never be met.");
    let is_short = root.get("oidc").is_none() && declared < rule.approvals.map_or(1, u8::from).into();
    node.get("approvals").filter(|_| is_short).map(|it| it.error(why))
}
