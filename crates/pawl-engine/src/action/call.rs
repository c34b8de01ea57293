//! A call's way through the gate, from the top.

use std::time::Duration;

use pawl_core::gate::{self, Decision};
use pawl_core::{ActionId, Mode, Reason, Refusal, State, Tier};

use super::Actions;
use super::admit::{Admitted, Origin};
use super::read_log::ReadNote;
use crate::error::{Error, masked};
use crate::gate::{Call, Checked, Earlier, LockSet, Locks, Purpose};
use crate::report::{Reply, Report};
use crate::tools::Outcome;

/// What would become of a call, budgets aside.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub tier: Tier,
    /// Why it would wait for a person, if it would.
    pub waits: Option<Refusal>,
    /// The state that it asks for is there already.
    pub changes_nothing: bool,
    pub ask: Option<String>,
    pub diff: Option<String>,
    /// The earlier action whose outcome it would get, where that stands in for a refusal.
    pub earlier: Option<ActionId>,
}

impl Actions {
    /// Puts one call through the gate. Dropping the future cancels a read, and only detaches from a started change.
    pub async fn call(&self, mut call: Call) -> Reply {
        let reply = self.try_call(&mut call).await;
        if let Reply::Refused(refusal) = &reply {
            self.note_refusal(&call, refusal);
        }
        reply
    }

    /// The same, for a door that may try again before it tells its caller. It records no refusal.
    pub async fn try_call(&self, call: &mut Call) -> Reply {
        let stage = self.local.tracer.call(call);
        let reply = self.newer().as_ref().unwrap_or(self).answer(call).await;
        stage.replied(&reply);
        reply
    }

    async fn answer(&self, call: &Call) -> Reply {
        let mut checked = match self.gate.check_call(call.clone()).await {
            Ok(checked) => checked,
            Err(refusal) => {
                let Some(earlier) = Box::pin(self.gate.recorded_answer_unchecked(call, &refusal)).await else {
                    return Reply::Refused(refusal);
                };
                return Box::pin(self.follow_earlier(&earlier)).await.into();
            }
        };
        let masker = checked.masker.clone();
        let reply = match self.passes_as_read(&mut checked) {
            Ok(true) if checked.only_propose => Err(Refusal::from(Reason::WouldRun).into()),
            Ok(true) => return Reply::Read(Box::pin(self.read(checked)).await),
            Ok(false) => Box::pin(self.change(checked, Origin::Call)).await,
            Err(refusal) => Err(refusal.into()),
        };
        reply.map_or_else(
            |error| Reply::Refused(masked(error.into(), &masker)),
            |report| Reply::Action(Box::new(report)),
        )
    }

    /// Gate steps 1 to 3 and 5. Nothing is recorded, and only the tool's `before` is called.
    pub async fn check(&self, call: &Call) -> Result<Forecast, Refusal> {
        let blank = |tier| Forecast { tier, waits: None, changes_nothing: false, ask: None, diff: None, earlier: None };
        let mut checked = match self.gate.check_call(call.clone()).await {
            Ok(checked) => checked,
            Err(refusal) => {
                let earlier = Box::pin(self.gate.recorded_answer_unchecked(call, &refusal)).await.ok_or(refusal)?;
                return Ok(Forecast { earlier: Some(earlier.id), ..blank(earlier.tier) });
            }
        };
        let mut forecast = blank(checked.tool.tier);
        if self.passes_as_read(&mut checked).map_err(|refusal| masked(refusal, &checked.masker))? {
            return Ok(forecast);
        }
        let patience = checked.tool.timeout();
        match self.gate.examine(&mut checked, &self.journal.new_id(), Purpose::Forecast, patience).await {
            Ok(examined) => {
                if let (Decision::Propose { why, .. }, Mode::Enforce | Mode::Propose) =
                    (&examined.decision, self.journal.policy().mode)
                {
                    forecast.waits = Some(masked(why.clone(), &checked.masker));
                }
                forecast.changes_nothing = examined.changes_nothing(&checked);
                let words = |text: Option<String>| text.map(|text| checked.masker.text(&text));
                (forecast.ask, forecast.diff) = (words(examined.details.ask), words(examined.details.diff));
            }
            Err(refusal) => {
                let earlier = self.gate.recorded_answer(&checked, &refusal).await.map_err(Error::from)?;
                forecast.earlier = Some(earlier.ok_or_else(|| masked(refusal, &checked.masker))?.id);
            }
        }
        Ok(forecast)
    }

    /// Whether it is a read that needs no record. One that a rule proposes becomes an action, as a change does.
    pub(super) fn passes_as_read(&self, checked: &mut Checked) -> Result<bool, Refusal> {
        let (tool, policy) = (checked.tool.clone(), self.journal.policy());
        if tool.tier != Tier::Read || tool.policy.has_before() || !checked.open_slots.is_empty() {
            return Ok(false);
        }
        let (rules, scope) = (tool.rules(policy), checked.scope(policy));
        let denied = gate::check_denials(rules, &scope);
        let decision = gate::decide(policy.mode, Tier::Read, rules, &scope).judged(checked.waits());
        checked.tolerate(policy, denied)?;
        match decision {
            Decision::Propose { why, .. } => Ok(checked.tolerate(policy, Err::<(), _>(why)).is_ok()),
            _ => Ok(true),
        }
    }

    async fn read(&self, checked: Checked) -> Outcome {
        let Checked { tool, raw, caller, run, context, observed, .. } = checked;
        let mut locks = Locks::default();
        if let Some(named) = LockSet::named(&tool)
            && let Err(busy) = locks.take(&self.gate.disk.home, &named, tool.timeout()).await
        {
            return Outcome::Unsent(busy.why);
        }
        let args = self.journal.settings.keys.current().digest("read", &[raw.get().as_bytes()]);
        let read = tool.permit(raw, &caller.name, context);
        let observed = observed.map(|refusal| refusal.reason);
        self.note_read(ReadNote { tool: tool.name.clone(), caller: caller.name, run, args, observed });
        tool.read(read).await
    }

    /// The rest of gate step 2, and steps 3 to 6. Then it runs the action, or follows the earlier one that it matches.
    pub(crate) async fn change(&self, mut checked: Checked, origin: Origin) -> Result<Report, Error> {
        if checked.tool.source.settings().by_caller && !matches!(origin, Origin::Edit { .. }) {
            let why = format!("`{}` is a coding agent's own tool. Ask the agent to make the call.", checked.tool.name);
            return Err(Refusal::new(Reason::ToolUnavailable, why).into());
        }
        let mut may_recover = true;
        loop {
            let earlier = match self.attempt(&mut checked, &origin).await? {
                Admitted::New(report) => return Ok(*report),
                Admitted::Earlier(earlier) => earlier,
            };
            if checked.only_propose {
                // Its caller must be able to tell a proposal that a person may have seen from a new one.
                return Ok(Report { replayed: true, ..Box::pin(self.follow_earlier(&earlier)).await? });
            } else if earlier.state == State::Unknown && std::mem::take(&mut may_recover) {
                // If it never happened, the gate decides afresh.
                _ = Box::pin(self.recover(&earlier.id, checked.caller.fence.as_ref())).await;
                if self.journal.current(&earlier.id).await.is_ok_and(|action| action.state == State::Unsent) {
                    continue;
                }
            } else if earlier.state == State::Approved
                && matches!(origin, Origin::Call)
                && matches!(
                    Box::pin(self.claim_if_orphaned(&earlier.id, checked.caller.fence.as_ref())).await,
                    Ok(true)
                )
            {
                return Ok(Report { replayed: false, ..Box::pin(self.follow_earlier(&earlier)).await? });
            }
            return Box::pin(self.follow_earlier(&earlier)).await;
        }
    }

    async fn follow_earlier(&self, earlier: &Earlier) -> Result<Report, Error> {
        let mut report = self.journal.outcome(&earlier.id).await?;
        (report.replayed, report.was_handed_over) = (report.action.state.is_settled(), earlier.was_handed_over);
        report.edited |= earlier.edited;
        Ok(report)
    }

    pub(super) async fn attempt(&self, checked: &mut Checked, origin: &Origin) -> Result<Admitted, Error> {
        let (id, purpose) = (self.journal.new_id(), origin.purpose());
        let mut patience = Duration::ZERO;
        let examined = loop {
            let refusal = match self.gate.examine(checked, &id, purpose, patience).await {
                Ok(examined) => break examined,
                Err(refusal) => refusal,
            };
            if matches!(origin, Origin::Call)
                && let Some(earlier) = self.gate.recorded_answer(checked, &refusal).await?
            {
                return Ok(Admitted::Earlier(earlier));
            } else if refusal.reason != Reason::Busy || patience == checked.tool.timeout() {
                return Err(refusal.into());
            }
            patience = checked.tool.timeout();
        };
        self.admit(id, checked, examined, origin.clone()).await
    }
}
