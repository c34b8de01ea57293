//! Whose approval counts. The same questions are asked when an approval is given, and again when it is claimed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Action, Event, Reason, Refusal};

/// Somebody who approves.
#[derive(Clone, Debug, PartialEq)]
pub struct Approver {
    pub name: String,
    pub account: Option<Account>,
    /// They approved as a declared principal, so their approval ends with that.
    pub is_declared: bool,
}

impl From<&str> for Approver {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), account: None, is_declared: false }
    }
}

impl From<&String> for Approver {
    fn from(name: &String) -> Self {
        name.as_str().into()
    }
}

/// Who somebody is to the identity provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub subject: String,
    /// The groups that the provider put them in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

/// What one rule's `approvers` asks for: so many different people, each with one of these names or groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quorum {
    pub approvals: u8,
    pub from: Vec<String>,
    /// Those of the names that meant a declared principal. No group takes their place if that is removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub principals: Vec<String>,
}

/// As in `2 of finance or legal`.
impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.approvals > 1 {
            write!(f, "{} of ", self.approvals)?;
        }
        f.write_str(&self.from.join(" or "))
    }
}

impl Quorum {
    /// As in `finance, and legal`.
    pub fn describe<'a>(all: impl IntoIterator<Item = &'a Self>) -> String {
        let mut each = Vec::from_iter(all.into_iter().map(Self::to_string));
        each.dedup();
        each.join(", and ")
    }
}

/// All the approvals that an action needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    /// How many people, at least.
    pub approvals: u8,
    pub quorums: Vec<Quorum>,
}

impl Needs {
    /// What satisfies both.
    #[must_use]
    pub fn and(mut self, approvals: u8, quorums: &[Quorum]) -> Self {
        for quorum in quorums {
            if !self.quorums.contains(quorum) {
                self.quorums.push(quorum.clone());
            }
        }
        Self { approvals: self.approvals.max(approvals), ..self }
    }

    fn takes_several(&self) -> bool {
        self.approvals > 1 || self.quorums.len() > 1
    }
}

/// One `[principals.NAME]` table, as far as approvals are concerned.
#[derive(Clone, Debug, Serialize)]
pub struct Declared {
    pub name: String,
    pub is_approver: bool,
    pub subject: Option<String>,
    pub groups: Vec<String>,
}

/// Who the settings say may approve.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Approvers {
    pub declared: Vec<Declared>,
    /// The identity provider's groups whose members are approvers without being declared.
    pub groups: Vec<String>,
    /// It had approvers before it was [narrowed](Self::narrow), so not just any name will do.
    pub was_narrowed: bool,
}

/// The principal's name for an account that `pawl.toml` does not declare. An agent's `label` is its subject.
pub fn undeclared_name(label: &str, tag: &str) -> String {
    format!("{label}#{tag}")
}

impl Approver {
    fn subject(&self) -> Option<&str> {
        self.account.as_ref().map(|account| account.subject.as_str())
    }

    fn claimed_groups(&self) -> &[String] {
        self.account.as_ref().map_or(&[], |account| &account.groups)
    }

    /// They came in as a principal, and not just under a name such as an OS user's.
    fn is_vouched_for(&self) -> bool {
        self.is_declared || self.account.is_some()
    }

    /// Whether they are one person, whatever names they have had.
    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name || (self.subject().is_some() && self.subject() == other.subject())
    }

    /// Whether `caller` is an agent that holds a token of their account.
    fn lent_account_to(&self, caller: &str) -> bool {
        self.subject().is_some() && caller.rsplit_once('#').map(|(subject, _)| subject) == self.subject()
    }

    pub fn approval(self) -> Event {
        Event::Approved { by: self.name, account: self.account, is_declared: self.is_declared }
    }
}

fn refuse<T>(why: String) -> Result<T, Refusal> {
    Err(Refusal::new(Reason::NotAnApprover, why))
}

impl Approvers {
    /// The declared principals that may approve.
    pub fn named(&self) -> impl Iterator<Item = &Declared> {
        self.declared.iter().filter(|declared| declared.is_approver)
    }

    /// If so, a name is all that there is to go by.
    pub fn is_empty(&self) -> bool {
        self.named().next().is_none() && self.groups.is_empty() && !self.was_narrowed
    }

    /// Takes away each role and group that `other` does not give too.
    pub fn narrow(&mut self, other: &Self) {
        self.was_narrowed = !self.is_empty();
        self.groups.retain(|group| other.groups.contains(group));
        for own in &mut self.declared {
            let same = other.named().find(|it| (&it.name, &it.subject) == (&own.name, &own.subject));
            own.is_approver &= same.is_some();
            own.groups.retain(|group| same.is_some_and(|same| same.groups.contains(group)));
        }
    }

    pub fn is_principal(&self, name: &str) -> bool {
        self.declared.iter().any(|declared| declared.name == name)
    }

    fn find(&self, who: &Approver) -> Option<&Declared> {
        let has_subject =
            |declared: &&Declared| who.subject().is_some() && declared.subject.as_deref() == who.subject();
        let has_name = |declared: &&Declared| {
            declared.name == who.name && declared.subject.as_deref().and(who.subject()).is_none()
        };
        self.declared.iter().find(has_subject).or_else(|| self.declared.iter().find(has_name))
    }

    /// `who`, as an approval records them: with their subject however they came in, and only the groups that count.
    pub fn identify(&self, who: &Approver, needs: &Needs) -> Approver {
        let subject = who.subject().or_else(|| self.find(who)?.subject.as_deref());
        let counts =
            |group: &&String| self.groups.contains(group) || needs.quorums.iter().any(|it| it.from.contains(group));
        let groups = who.claimed_groups().iter().filter(counts).cloned().collect();
        let account = subject.map(|subject| Account { subject: subject.to_owned(), groups });
        let is_declared = who.is_declared || self.find(who).is_some_and(|declared| declared.is_approver);
        Approver { name: who.name.clone(), account, is_declared }
    }

    fn is_approver(&self, who: &Approver) -> bool {
        let has_group = || who.claimed_groups().iter().any(|group| self.groups.contains(group));
        // Settings that declare nobody at all cannot tell whether a principal has gone.
        let takes_any_name = self.is_empty() && (self.declared.is_empty() || !who.is_vouched_for());
        takes_any_name || self.find(who).map_or_else(has_group, |declared| declared.is_approver)
    }

    /// The names and groups by which a rule can mean `who`. A declared principal's name means only that principal, so
    /// that nobody gains by making a group of that name.
    pub fn answers_to<'a>(&'a self, who: &'a Approver) -> Vec<&'a str> {
        if !self.is_approver(who) {
            return Vec::new();
        }
        let declared = self.find(who);
        let own = (self.is_empty() && who.account.is_none()).then_some(&who.name);
        let claimed = who.claimed_groups().iter().filter(|group| !self.is_principal(group));
        let names = declared.map(|it| &it.name).or(own).into_iter();
        names.chain(declared.iter().flat_map(|it| &it.groups)).chain(claimed).map(String::as_str).collect()
    }

    fn is_in(&self, who: &Approver, quorum: &Quorum) -> bool {
        let (names, own) = (self.answers_to(who), self.find(who).map(|declared| &declared.name));
        let is_theirs = |name: &String| !quorum.principals.contains(name) || own == Some(name);
        quorum.from.iter().any(|name| names.contains(&name.as_str()) && is_theirs(name))
    }

    /// Refuses somebody whom none of the `quorums` names, if there are any.
    pub fn check_named(&self, who: &Approver, quorums: &[Quorum]) -> Result<(), Refusal> {
        if quorums.is_empty() || quorums.iter().any(|quorum| self.is_in(who, quorum)) {
            return Ok(());
        }
        refuse(format!("A rule leaves this to {}, and `{}` is not one of them.", Quorum::describe(quorums), who.name))
    }

    /// Whether an approval by `who` counts for a call of `caller`'s.
    fn check(&self, who: &Approver, caller: &str, needs: &Needs) -> Result<(), Refusal> {
        let (name, declared) = (&who.name, self.find(who));
        let is_caller = name == caller || declared.is_some_and(|declared| declared.name == caller);
        if who.lent_account_to(caller) || (is_caller && !needs.quorums.is_empty()) {
            return refuse(format!("This call is `{name}`'s own, so somebody else must approve it."));
        }
        if who.is_vouched_for() && !self.is_approver(who) {
            return refuse(format!("`{name}` is not an approver."));
        }
        // Any other name may be one of theirs at a shell.
        if needs.takes_several() && !self.is_approver(who) {
            return refuse(format!(
                "It needs {} of the approvers in pawl.toml, and `{name}` is not one. Approve it in the inbox, or give \
                 your principal that name.",
                needs.approvals
            ));
        }
        if needs.takes_several() && !self.groups.is_empty() && declared.is_some_and(|it| it.subject.is_none()) {
            return refuse(format!(
                "It needs several people, and Pawl cannot tell `{name}` from those who use single sign-on. Sign in that \
                 way, or give [principals.{name}] its `subject`."
            ));
        }
        Ok(())
    }

    /// The quorums that `given` do not meet, each with what it still lacks.
    fn lacking(&self, given: &[Approver], needs: &Needs) -> Vec<Quorum> {
        let rest = |quorum: &Quorum| {
            let have = given.iter().filter(|who| self.is_in(who, quorum)).count();
            let approvals = quorum.approvals.saturating_sub(have.try_into().unwrap_or(u8::MAX));
            (approvals > 0).then(|| Quorum { approvals, ..quorum.clone() })
        };
        needs.quorums.iter().filter_map(rest).collect()
    }

    /// The fewest people with whom, `given` included, the needs can be met.
    fn fewest(&self, given: &[Approver], needs: &Needs) -> u8 {
        let more = self.lacking(given, needs).iter().map(|quorum| quorum.approvals).max().unwrap_or(0);
        u8::try_from(given.len()).unwrap_or(u8::MAX).saturating_add(more).max(needs.approvals)
    }

    /// The events that bring a waiting action into line with what it needs now.
    pub fn corrections(&self, action: &Action, needs: &Needs) -> Vec<Event> {
        let (mut kept, mut void) = (Vec::<Approver>::new(), Vec::new());
        let given = action.approvals().into_iter().map(|who| self.identify(&who, needs));
        let (named, others): (Vec<_>, Vec<_>) = given.partition(|who| self.check_named(who, &needs.quorums).is_ok());
        for (who, is_named) in
            named.into_iter().map(|who| (who, true)).chain(others.into_iter().map(|who| (who, false)))
        {
            match self.check(&who, &action.opened.caller, needs) {
                Ok(()) if !is_named && !self.lacking(&kept, needs).is_empty() => void.push(who.name),
                Ok(()) if !kept.iter().any(|other| other.is(&who)) => kept.push(who),
                _ => void.push(who.name),
            }
        }
        let events = [Event::ApprovalsVoided(void), Event::ApprovalsRaised(self.fewest(&kept, needs))];
        events.into_iter().filter(|event| action.accepts(event)).collect()
    }

    /// How many people a call needs in all, once `who` has approved it after `given`. `None` if they are among those.
    pub fn admit(
        &self,
        who: &Approver,
        given: &[Approver],
        caller: &str,
        needs: &Needs,
    ) -> Result<Option<u8>, Refusal> {
        let who = self.identify(who, needs);
        if given.iter().any(|other| self.identify(other, needs).is(&who)) {
            return Ok(None);
        }
        // Once the quorums are met, any approver may make up a number that another rule asks for.
        self.check_named(&who, &self.lacking(given, needs))?;
        self.check(&who, caller, needs)?;
        Ok(Some(self.fewest(&[given, &[who]].concat(), needs)))
    }
}
