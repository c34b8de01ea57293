//! Whether an approved action may still run.

use crate::gate::{self, Decision};
use crate::identity::Earlier;
use crate::{Action, Binding, Mode, Needs, Opened, Policy, Reason, Refusal, Scope, State};

/// What a policy makes of an action that waits. It may be a newer policy than the one under which it was proposed.
#[derive(Debug, PartialEq)]
pub struct Review {
    pub denial: Option<Refusal>,
    /// Whom its rules ask for.
    pub needs: Needs,
}

pub fn review(policy: &Policy, opened: &Opened, scope: &Scope<'_>) -> Review {
    if policy.mode == Mode::Observe {
        return Review { denial: None, needs: Needs::default() };
    }
    let rules = policy.rules_for(&opened.tool);
    let hidden = policy.tools.get(&opened.tool).is_some_and(|tool| tool.hidden);
    let hidden = hidden.then(|| Refusal::new(Reason::DefinitionDrift, "Its tool has been hidden from callers."));
    let approvals = match gate::decide(policy.mode, opened.tier, &rules, scope) {
        Decision::Propose { approvals, .. } => approvals,
        _ => 1,
    };
    let needs = Needs { approvals, quorums: gate::quorums(policy, &rules, scope) };
    Review { denial: gate::check_denials(&rules, scope).err().or(hidden), needs }
}

/// Refuses if the target is not as it was when the action was proposed.
pub fn check_target(bound: &Binding, now: &Binding) -> Result<(), Refusal> {
    let what = match (bound.before == now.before, bound.files == now.files) {
        (true, true) => return Ok(()),
        (false, _) => "What its `before` reads has",
        (_, false) => "The files that it would touch have",
    };
    Err(Refusal::new(Reason::TargetChanged, format!("{what} changed since it was proposed.")))
}

/// Another action that may be this very call, and that has run, or may have, since this one was proposed.
pub fn obstacle(action: &Action, others: &[Earlier]) -> Option<Refusal> {
    let opened = &action.opened;
    others.iter().find_map(|Earlier { content, key, action: other, .. }| {
        let same = if opened.key.is_some() { *key == opened.key } else { *content == opened.content };
        let resent = other.started != Some(other.changed);
        let (reason, words) = match other.state {
            State::Started if same || (resent && *content == opened.content) => (Reason::HeldByUnknown, "is under way"),
            State::Unknown if same || *content == opened.content => {
                (Reason::HeldByUnknown, "may already have taken effect. Settle that one first")
            }
            State::Done if same && other.changed > action.created => {
                (Reason::Repeated, "turned out to be done after this one was proposed")
            }
            _ => return None,
        };
        Some(Refusal::new(
            reason,
            format!("The same call, {}, {words}.", other.name_for(&opened.caller, opened.labels)),
        ))
    })
}

/// The reason with which an approved action becomes stale, when a claim was refused for `reason`. `None` leaves it
/// approved, since the cause may pass.
pub fn stale_reason(reason: Reason, has_live_proposer: bool) -> Option<Reason> {
    use Reason::*;
    match reason {
        // The process that proposed it has its own settings and secrets, and may be claiming it now.
        UnknownTool | InvalidArguments | DefinitionDrift => (!has_live_proposer).then_some(DefinitionDrift),
        ServerRestarted => (!has_live_proposer).then_some(reason),
        OutsideRoot | NoUndo => Some(TargetChanged),
        TargetChanged | DeniedByRule | OwnFiles | OverBudget | Repeated => Some(reason),
        _ => None,
    }
}
