//! What the gate would do with a call, and by which rule.

use pawl_core::gate::{self, Decision};
use pawl_core::{Grantor, Mode, Reason, Refusal, Rule, Then, Tier};
use serde::Serialize;

use super::Actions;
use crate::error::Error;
use crate::gate::{Call, Checked, Purpose};
use crate::journal::Transaction;

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub decision: Then,
    /// `None` for a tool that is not on offer.
    pub tier: Option<Tier>,
    pub why: String,
    /// Why it would wait or be refused.
    pub reason: Option<Reason>,
    /// The rule of `pawl.toml` that decides, or else the name of one of the default policy for coding agents.
    pub rule: Option<String>,
}

impl Actions {
    /// Gate steps 1 to 3, 5 and 6, as for a call that is new. Nothing is recorded, and only the tool's `before` is called.
    pub async fn explain(&self, call: &Call) -> Result<Explanation, Error> {
        let policy = self.journal.policy();
        let (decision, tier, rule, allowed, masker) = match self.gate.check_call(call.clone()).await {
            Ok(mut checked) => {
                let (decision, rule) = Box::pin(self.foresee(&mut checked)).await?;
                let judged = checked.judged.as_ref();
                let is_judged = matches!(&decision, Decision::Grant(Grantor::Tier))
                    || matches!(&decision, Decision::Propose { why, .. } if checked.waits().is_some_and(|own| own.reason == why.reason));
                let rule = rule.or(judged.filter(|_| is_judged).map(|judged| judged.rule.to_owned()));
                let allowed = judged.map_or(format!("The tool's tier is {}.", checked.tool.tier), |it| it.why.clone());
                let decision = checked.observed.map_or(decision, Decision::Refuse);
                (decision, Some(checked.tool.tier), rule, allowed, checked.masker)
            }
            Err(refusal) => {
                let tool = self.catalog.find_tool(&call.tool, Some(&call.caller)).await.ok();
                let judged =
                    tool.as_ref().and_then(|tool| tool.source.judge(&tool.definition.name, &call.args.to_json()));
                let rule = judged.filter(|judged| judged.is_forbidden).map(|judged| judged.rule.to_owned());
                let (tier, Refusal { reason, why }) = (tool.map(|tool| tool.tier), refusal);
                return Ok(Explanation { decision: Then::Deny, tier, why, reason: Some(reason), rule });
            }
        };
        let (decision, reason, why) = match decision {
            Decision::Grant(Grantor::Rule) => (Then::Allow, None, "A rule allows it.".to_owned()),
            Decision::Grant(_) => (Then::Allow, None, allowed),
            Decision::Propose { why: Refusal { reason, why }, .. } | Decision::Refuse(Refusal { reason, why })
                if policy.mode == Mode::Observe && !matches!(reason, Reason::OwnFiles | Reason::OutsideRoot) =>
            {
                (Then::Allow, Some(reason), format!("It runs only because Pawl is observing. {why}"))
            }
            Decision::Propose { why, .. } => (Then::Propose, Some(why.reason), why.why),
            Decision::Refuse(why) => (Then::Deny, Some(why.reason), why.why),
        };
        Ok(Explanation { decision, tier, why: masker.text(&why), reason, rule })
    }

    /// The decision, and the rule of the policy that made it.
    async fn foresee(&self, checked: &mut Checked) -> Result<(Decision, Option<String>), Error> {
        let (policy, patience) = (self.journal.policy(), checked.tool.timeout());
        let examined = match self.gate.examine(checked, &self.journal.new_id(), Purpose::Forecast, patience).await {
            Ok(examined) => examined,
            Err(refusal) => {
                let scope = checked.scope(policy);
                let rule = gate::deciding_rule(checked.tool.rules(policy), Then::Deny, &scope).map(Rule::to_string);
                let rule = rule.filter(|_| refusal.reason == Reason::DeniedByRule);
                return Ok((Decision::Refuse(refusal), rule));
            }
        };
        let (decision, draws) = (examined.decision, examined.draws);
        let count = move |journal: &mut Transaction<'_>| {
            draws.iter().try_fold(decision.clone(), |decision, draw| {
                let (spent, _) = journal.spent(draw.charge.account, journal.window_start(&draw.budget, None))?;
                Ok(decision.within(draw, spent.total))
            })
        };
        Ok((self.journal.inspect(count).await?, examined.details.rule))
    }
}
