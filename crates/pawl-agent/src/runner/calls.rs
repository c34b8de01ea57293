//! Puts an agent's calls to the engine.

use std::time::Duration;

use pawl_core::{Action, ActionId, Digest, Json, Reason, Refusal, Scope, State, Tier, identity, result};
use pawl_engine::{Error, HandOver, Listing, Outcome, Reply};

use super::{PredictedChange, Session};
use crate::limits::{LABEL_WAIT, ORPHANS_SOUGHT_MAX};
use crate::machine::{ActionView, Answer, CallPosition};
use crate::quote::quote;
use crate::{Call, Ending, Label};

/// Set when an answer is an outcome, which counts as handed over once it is recorded.
type PendingHandOver = Option<HandOver>;

impl Session<'_> {
    fn engine_call(&self, call: &Call) -> pawl_engine::Call {
        let call = pawl_engine::Call::new(&call.tool, call.args.clone(), self.caller.clone());
        pawl_engine::Call { run: Some(self.run.to_owned()), ..call }
    }

    /// A call that is refused here never reaches the engine as a call, so its refusal is recorded now.
    async fn forecast(&self, call: &pawl_engine::Call) -> Result<pawl_engine::Forecast, Refusal> {
        let forecast = self.engine.actions.check(call).await;
        if let Err(refusal) = &forecast
            && !self.start.dry_run
        {
            self.engine.actions.note_refusal(call, refusal);
        }
        forecast
    }

    pub(super) async fn check(&self, calls: &[Call]) -> Result<(), Ending> {
        for call in calls {
            self.forecast(&self.engine_call(call)).await.map_err(|refusal| {
                let why = format!("None of the plan was run, because `{}` was refused. {refusal}", quote(&call.tool));
                Refusal::new(refusal.reason, why)
            })?;
        }
        Ok(())
    }

    pub(super) async fn call(
        &mut self,
        place: &CallPosition,
        call: &Call,
        may_propose: bool,
        hand_over: &mut PendingHandOver,
    ) -> Result<Answer, Ending> {
        let key = format!("run/{}/{place}", Digest::of(&[self.run.as_bytes()]));
        let mut sent = pawl_engine::Call { key: Some(key), step: true, ..self.engine_call(call) };
        if let Some(id) = self.find_unrecorded(call).await? {
            return self.follow(&id, call, true, hand_over).await;
        }
        let forecast = match self.forecast(&sent).await {
            Ok(forecast) => forecast,
            Err(refusal) => return refused(refusal),
        };
        let waits = forecast.waits.is_some();
        if forecast.changes_nothing {
            // Another process that has this run may just have made it so.
            self.orphans = None;
            return match self.find_unrecorded(call).await? {
                Some(id) => self.follow(&id, call, true, hand_over).await,
                None => Ok(Answer::Dropped),
            };
        } else if waits && !may_propose {
            return Ok(Answer::Cut);
        } else if waits || self.has_budget(&call.tool) {
            sent.labels = self.labels(call).await;
        }
        if self.start.dry_run && (waits || forecast.tier != Tier::Read) {
            let forecast = if sent.labels.is_empty() {
                forecast
            } else {
                self.engine.actions.check(&sent).await.unwrap_or(forecast)
            };
            self.foreseen.push(PredictedChange { call: call.clone(), waits, ask: forecast.ask, diff: forecast.diff });
            return Ok(Answer::Foreseen { waits });
        }
        match self.engine.actions.call(sent).await {
            Reply::Read(Outcome::Done(result)) => Ok(Answer::Read { failed: false, result }),
            Reply::Read(Outcome::Unsent(why) | Outcome::Unknown(why)) => {
                refused(Refusal::new(Reason::ToolUnavailable, why))
            }
            failed @ Reply::Read(_) => Ok(Answer::Read { failed: true, result: failed.to_result() }),
            Reply::Refused(refusal) => refused(refusal),
            // A budget can make a proposal that no forecast shows.
            Reply::Action(report) if !may_propose && report.action.state == State::Proposed => {
                let answer = self.withdraw(report.action.id(), call, hand_over).await?;
                Ok(if matches!(answer, Answer::Withdrawn(_)) { Answer::Cut } else { answer })
            }
            Reply::Action(report) => Ok(self.action_view(&report, call, hand_over)),
        }
    }

    fn has_budget(&self, tool: &str) -> bool {
        let changes = self.machine.tool(tool).is_some_and(|tool| tool.tier != Tier::Read);
        changes && self.engine.policy().budgets.iter().any(|budget| budget.tools.matches(tool))
    }

    /// The newest actions that this run's own calls made.
    async fn own_actions(&self) -> Result<Vec<Action>, Refusal> {
        let listing = Listing { run: Some(self.run.to_owned()), ..Listing::default() };
        let reports = self.engine.query.list(listing, ORPHANS_SOUGHT_MAX).await.map_err(Error::from)?;
        let own = |Action { opened, .. }: &Action| {
            opened.connection == self.caller.connection && opened.edits.is_none() && opened.repeats.is_none()
        };
        Ok(reports.into_iter().map(|report| report.action).filter(own).collect())
    }

    /// A new revision would never learn of a proposal that the old one did not live to record. It may make it again.
    pub(super) async fn withdraw_unrecorded(&self) -> Result<(), Refusal> {
        for action in self.own_actions().await? {
            if action.state.is_waiting() && !self.recorded_ids.contains(action.id()) && !self.start.dry_run {
                self.engine.actions.withdraw(action.id(), self.caller.fence.as_ref()).await?;
            }
        }
        Ok(())
    }

    /// An action that this run made for `call`, and did not live to record.
    async fn find_unrecorded(&mut self, call: &Call) -> Result<Option<ActionId>, Refusal> {
        if self.orphans.is_none() {
            let ran_or_may = |action: &Action| {
                !matches!(action.state, State::Unsent | State::Expired) && action.reason != Some(Reason::Withdrawn)
            };
            let orphans = self.own_actions().await?.into_iter().filter(ran_or_may);
            self.orphans = Some(orphans.map(|action| (action.opened.content, action.opened.id)).collect());
        }
        let mut unrecorded = self.orphans.iter().flatten().filter(|(_, id)| !self.recorded_ids.contains(id));
        Ok(unrecorded.find(|(content, _)| *content == self.content(call)).map(|(_, id)| id.clone()))
    }

    fn content(&self, call: &Call) -> Digest {
        let (policy, args) = (self.engine.policy(), call.args.to_json());
        let settings = policy.settings_for(&call.tool, &Scope::of_call(&args, &self.caller.name, &policy.vars));
        identity::content(self.engine.journal.key(), &call.tool, &args, &settings.ignore)
    }

    /// What has become of an action. One that is approved is run if this `claims` it, and one that is unknown is probed.
    pub(super) async fn follow(
        &self,
        id: &ActionId,
        call: &Call,
        claims: bool,
        hand_over: &mut PendingHandOver,
    ) -> Result<Answer, Ending> {
        let look = async |id| self.engine.journal.wait_while(id, |state| state == State::Started, Duration::MAX).await;
        let found = look(id).await.map_err(|error| Refusal::from(Error::from(error)))?;
        let id = found.action.id();
        let report = match found.action.state {
            _ if self.start.dry_run => Ok(found),
            State::Approved if claims => self.engine.actions.run_approved(id, self.caller.fence.as_ref()).await,
            State::Unknown => self.engine.actions.settle(id, self.caller.fence.as_ref()).await,
            _ => Ok(found),
        };
        Ok(self.action_view(&report.map_err(Refusal::from)?, call, hand_over))
    }

    pub(super) async fn withdraw(
        &self,
        id: &ActionId,
        call: &Call,
        hand_over: &mut PendingHandOver,
    ) -> Result<Answer, Ending> {
        let report = self.engine.journal.report(id).await.map_err(|error| Refusal::from(Error::from(error)))?;
        // A proposal that this run only joined is another's to withdraw.
        if self.start.dry_run || report.action.opened.run != self.run {
            return Ok(Answer::Withdrawn(id.clone()));
        }
        match self.engine.actions.withdraw(id, self.caller.fence.as_ref()).await.map_err(Refusal::from)?.action.reason {
            Some(Reason::Withdrawn) => Ok(Answer::Withdrawn(id.clone())),
            _ => self.follow(id, call, false, hand_over).await,
        }
    }

    fn action_view(&self, report: &pawl_engine::Report, call: &Call, hand_over: &mut PendingHandOver) -> Answer {
        *hand_over = (!self.start.dry_run).then(|| self.engine.actions.hand_over(report));
        let action = &report.action;
        let edited = action.opened.content != self.content(call);
        Answer::Action(ActionView {
            id: action.id().clone(),
            state: action.state,
            reason: action.reason,
            why: report.why(),
            result: report.result.clone(),
            edited: report.details.args.clone().filter(|_| edited),
        })
    }

    /// The names of what the call's arguments stand for. A question is asked without those that cannot be found.
    async fn labels(&self, call: &Call) -> Vec<(String, String)> {
        let (args, mut labels) = (call.args.to_json(), Vec::new());
        let secret = self.machine.tool(&call.tool).map_or(&[][..], |tool| &tool.secret);
        for (arg, value) in args.members().iter().filter(|(arg, _)| !secret.contains(arg)) {
            let label = tokio::time::timeout(LABEL_WAIT, self.label(&call.tool, arg, value)).await;
            labels.extend(label.ok().flatten().map(|label| (arg.clone(), self.masker.text(&label))));
        }
        labels
    }

    async fn label(&self, tool: &str, arg: &str, value: &Json) -> Option<String> {
        if let Some(labeller) = &self.agent.labeller {
            return labeller(arg, value).await;
        }
        let fits = |label: &&Label| label.arg == arg && label.tools.as_ref().is_none_or(|tools| tools.matches(tool));
        let label = self.agent.labels.iter().find(fits)?;
        let scope: Scope<'_> = self.machine.known.scope().with("value", value);
        let read = self.engine_call(&Call { tool: label.read.call.clone(), args: label.read.args(&scope).ok()? });
        let forecast = self.engine.actions.check(&read).await.ok()?;
        if forecast.tier != Tier::Read || forecast.waits.is_some() {
            return None;
        }
        let Reply::Read(Outcome::Done(found)) = self.engine.actions.call(read).await else { return None };
        Some(label.name.evaluate(&scope.with("result", &result::value(&found))).ok()?.to_text())
    }
}

/// A refusal is the call's answer, unless it is about the whole run or leaves the call in doubt.
fn refused(refusal: Refusal) -> Result<Answer, Ending> {
    match refusal.reason {
        Reason::PolicyEpochRevoked
        | Reason::LeaseLost
        | Reason::JournalUnavailable
        | Reason::Unsettled
        | Reason::Busy => Err(refusal.into()),
        _ => Ok(Answer::Refused(refusal)),
    }
}
