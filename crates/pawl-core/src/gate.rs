//! The gate's steps, each a pure function. The engine calls them in order, and makes the reads that lie between.

use std::borrow::Cow;

use crate::limits::{ARGUMENT_VALUES_MAX, SECRET_VALUES_MAX};
use crate::{Amount, Budget, Charge, Definition, Excess, Grantor, Json, Mode, Policy, Raw, Reason, Refusal, Rule};
use crate::{Digest, Expr, Key, Per, Quorum, Scope, Then, Tier, run};

/// What the rules, the tier and the budgets make of a new action.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Grant(Grantor),
    Propose { why: Refusal, approvals: u8 },
    Refuse(Refusal),
}

/// Reads a call's arguments. Nothing is repaired or coerced.
pub fn parse_arguments(policy: &Policy, args: &Raw) -> Result<Json, Refusal> {
    let invalid = |why: String| Refusal::new(Reason::InvalidArguments, why);
    if args.get().len() > policy.limits.message_bytes_max {
        return Err(invalid(format!("The arguments are longer than {} bytes.", policy.limits.message_bytes_max)));
    }
    match Json::parse_within(args.get(), policy.limits.depth_max, ARGUMENT_VALUES_MAX) {
        Ok(object @ Json::Object(_)) => Ok(object),
        Ok(other) => Err(invalid(format!("The arguments must be an object, not {}.", other.kind()))),
        Err(error) => Err(invalid(format!("The arguments cannot be accepted: {error}."))),
    }
}

/// Refuses more values in the fields named `secret` than can be hunted in all that is shown or stored.
pub fn check_secrets(secret: &[String], args: &Json) -> Result<(), Refusal> {
    if secret.is_empty() || crate::mask::secrets(secret, args).len() <= SECRET_VALUES_MAX {
        return Ok(());
    }
    let why = format!("The secret fields hold more than {SECRET_VALUES_MAX} values. Split the call.");
    Err(Refusal::new(Reason::InvalidArguments, why))
}

/// Step 2. `strict` also refuses undeclared arguments, for a tool that changes things or that a rule names.
/// The arguments in `open` may be missing.
pub fn check_arguments(definition: &Definition, args: &Json, strict: bool, open: &[String]) -> Result<(), Refusal> {
    let schema = definition.schema().map_err(|why| Refusal::new(Reason::ToolUnavailable, why))?;
    let declared = if strict { schema.check_declared(args) } else { Ok(()) };
    declared
        .and_then(|()| schema.check_leaving(args, "args", open))
        .map_err(|why| Refusal::new(Reason::InvalidArguments, why))
}

/// Leaves out the rules that cannot be judged until a person fills the `open` slots. A call with open slots always
/// waits, and meets every rule once they are filled.
pub fn rules_before_slots<'a>(rules: &'a [Rule], open: &[String], scope: &Scope<'_>) -> Cow<'a, [Rule]> {
    if open.is_empty() {
        return rules.into();
    }
    let awaits_slot =
        |when: &Expr| when.fields_of("args").iter().any(|name| open.contains(name)) && when.holds(scope).is_err();
    rules.iter().filter(|rule| !rule.when.as_ref().is_some_and(awaits_slot)).cloned().collect()
}

/// Step 3. `rules` are those that name the tool.
pub fn check_denials(rules: &[Rule], scope: &Scope<'_>) -> Result<(), Refusal> {
    matching(rules, Then::Deny, scope).next().map_or(Ok(()), |(_, why)| Err(Refusal::new(Reason::DeniedByRule, why)))
}

/// Step 5.
pub fn decide(mode: Mode, tier: Tier, rules: &[Rule], scope: &Scope<'_>) -> Decision {
    let propose = |reason: Reason| Decision::Propose { why: reason.into(), approvals: 1 };
    let needed = |rule: &Rule| rule.approvals.map_or(1, u8::from);
    if let Some((rule, why)) = matching(rules, Then::Propose, scope).min_by_key(|(rule, _)| u8::MAX - needed(rule)) {
        Decision::Propose { why: Refusal::new(Reason::ProposedByRule, why), approvals: needed(rule) }
    } else if mode == Mode::Propose && tier != Tier::Read {
        propose(Reason::ProposeMode)
    } else if matching(rules, Then::Allow, scope).next().is_some() {
        Decision::Grant(Grantor::Rule)
    } else if matches!(tier, Tier::Read | Tier::Reversible) {
        Decision::Grant(Grantor::Tier)
    } else {
        let why = format!("The tool is {tier}, so it waits for a person.");
        Decision::Propose { why: Refusal::new(Reason::NeedsApproval, why), approvals: 1 }
    }
}

/// Whom the `propose` rules that match ask for, of those that say.
pub fn quorums(policy: &Policy, rules: &[Rule], scope: &Scope<'_>) -> Vec<Quorum> {
    let naming = rules.iter().filter(|rule| policy.mode != Mode::Observe && !rule.approvers.is_empty());
    let matched = naming.flat_map(|rule| matching(std::slice::from_ref(rule), Then::Propose, scope));
    let mut quorums = Vec::new();
    for (rule, _) in matched {
        let principals = rule.approvers.iter().filter(|name| policy.approvers.is_principal(name)).cloned().collect();
        let quorum = Quorum { approvals: rule.approvals.map_or(1, u8::from), from: rule.approvers.clone(), principals };
        quorums.extend((!quorums.contains(&quorum)).then_some(quorum));
    }
    quorums
}

/// Steps 3 and 5 for a tool whose source judges each call. `waits` is why the source would ask a person.
pub fn decide_judged(mode: Mode, tier: Tier, waits: Option<&Refusal>, rules: &[Rule], scope: &Scope<'_>) -> Decision {
    check_denials(rules, scope).map_or_else(Decision::Refuse, |()| decide(mode, tier, rules, scope).judged(waits))
}

/// The rule that decided, given that one of this kind did.
pub fn deciding_rule<'a>(rules: &'a [Rule], then: Then, scope: &'a Scope<'_>) -> Option<&'a Rule> {
    let mut of_kind = rules.iter().filter(|rule| rule.then == then);
    if let (only, None) = (of_kind.next(), of_kind.next()) {
        return only;
    }
    let mut matched = matching(rules, then, scope).map(|(rule, _)| rule);
    if then == Then::Propose {
        matched.min_by_key(|rule| u8::MAX - rule.approvals.map_or(1, u8::from))
    } else {
        matched.next()
    }
}

/// The rules of one kind that match, each with its `why`. One that cannot be evaluated falls to the strict side, and so
/// does a call of several paths: a rule that would stop any one of them stops it.
fn matching<'a>(rules: &'a [Rule], then: Then, scope: &'a Scope<'_>) -> impl Iterator<Item = (&'a Rule, String)> {
    rules.iter().filter(move |rule| rule.then == then).filter_map(move |rule| {
        let default = if then == Then::Deny { Reason::DeniedByRule } else { Reason::ProposedByRule };
        let why = rule.why.as_deref().unwrap_or(default.sentence());
        let holds = |when: &Expr| match when.holds(scope) {
            Ok(false) if then != Then::Allow => {
                let mut each = scope.of_each_subject(when).map(|scope| when.holds(&scope));
                each.find(|holds| !matches!(holds, Ok(false))).unwrap_or(Ok(false))
            }
            holds => holds,
        };
        match rule.when.as_ref().map_or(Ok(true), holds) {
            Ok(holds) => holds.then(|| (rule, why.to_owned())),
            Err(error) => (then != Then::Allow).then(|| (rule, format!("{why} (The rule applies because {error}.)"))),
        }
    })
}

/// What a call would take from one budget.
#[derive(Clone, Debug)]
pub struct Draw {
    pub budget: Budget,
    pub charge: Charge,
    /// Why the call cannot be counted, if so.
    pub fault: Option<String>,
    /// What a person should know if it goes over.
    pub note: Option<String>,
}

/// What a call would take from each budget that names its tool, in the order of their accounts. `meters` has one for
/// each of the policy's budgets.
pub fn draws(policy: &Policy, meters: &[Digest], key: &Key, call: (&str, Tier, &str), scope: &Scope<'_>) -> Vec<Draw> {
    let (tool, tier, connection) = call;
    let budgets = policy.budgets.iter().zip(meters);
    let draw = |(budget, meter): (&Budget, &Digest)| {
        let (charge, fault) = budget.charge(key, *meter, scope, connection);
        let is_day = |caller: &&str| budget.per == Per::Run && run::is_of_day(connection, caller);
        let note = scope.get("caller").and_then(Json::as_str).filter(is_day).map(run::day_warning);
        Draw { budget: budget.clone(), charge, fault, note }
    };
    let mut draws: Vec<_> =
        budgets.filter(|(budget, _)| tier != Tier::Read && budget.tools.matches(tool)).map(draw).collect();
    draws.sort_by_key(|draw| draw.charge.account);
    draws
}

impl Decision {
    /// Step 6, for one budget of which `spent` is gone. An approval overrides a `propose` budget, never a `deny` one.
    #[must_use]
    pub fn within(self, draw: &Draw, spent: Amount) -> Self {
        let uncounted = draw
            .fault
            .as_ref()
            .map(|fault| format!("It counts as over the budget of {}: {fault}.", draw.budget.describe()));
        let Some(why) = uncounted.or_else(|| draw.budget.exceeded(spent, draw.charge.amount)) else { return self };
        let why = draw.note.iter().fold(why, |why, note| format!("{why} {note}"));
        let why = Refusal::new(Reason::OverBudget, why);
        match (self, draw.budget.then) {
            (refused @ Self::Refuse(_), _) => refused,
            (_, Excess::Deny) => Self::Refuse(why),
            (Self::Grant(Grantor::Tier | Grantor::Rule), Excess::Propose) => Self::Propose { why, approvals: 1 },
            (other, Excess::Propose) => other,
        }
    }

    /// The same, where a source has a reason of its own to ask a person. That takes the tier's place, and no rule's.
    #[must_use]
    pub fn judged(self, waits: Option<&Refusal>) -> Self {
        match (self, waits) {
            (Self::Grant(Grantor::Tier), Some(why)) => Self::Propose { why: why.clone(), approvals: 1 },
            (Self::Propose { why: tier, approvals }, Some(why)) if tier.reason == Reason::NeedsApproval => {
                Self::Propose { why: why.clone(), approvals }
            }
            (waiting @ Self::Propose { .. }, Some(why)) => waiting.asking_also(why.clone()),
            (other, _) => other,
        }
    }

    /// The same, but it never runs unasked.
    #[must_use]
    pub fn asking(self, why: impl Into<Refusal>) -> Self {
        match self {
            Self::Grant(_) => Self::Propose { why: why.into(), approvals: 1 },
            other => other,
        }
    }

    /// The same, and where it waits already, the person is told this cause too.
    #[must_use]
    pub fn asking_also(self, also: Refusal) -> Self {
        match self {
            Self::Propose { why, approvals } => {
                Self::Propose { why: Refusal::new(why.reason, format!("{also} {why}")), approvals }
            }
            other => other.asking(also),
        }
    }
}
