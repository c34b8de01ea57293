//! Runs an approved action, if all that it was bound to still holds.

use std::sync::Arc;

use pawl_core::gate::Decision;
use pawl_core::{Action, ActionId, Binding, Event, Reason, Refusal, State, claim};

use super::Actions;
use super::execute::Outgoing;
use super::start::{Entry, Next, StartOptions};
use crate::caller::Fence;
use crate::error::{Error, masked};
use crate::gate::{Call, Examined, Executor, Identity, Purpose, earlier_actions};
use crate::journal::{Payload, Reveal, Transaction};
use crate::report::{Details, Report};
use crate::store::StoreError;
use crate::tools::{Input, Tool};

impl Actions {
    /// Whether another process that proposed the action still lives, and so should be the one to claim it.
    pub(crate) async fn has_live_proposer(&self, action: &Action) -> Result<bool, StoreError> {
        let proposer = action.waits.as_ref().map(|waits| waits.proposer.clone());
        let Some(proposer) = proposer.filter(|proposer| *proposer != self.journal.settings.owner) else {
            return Ok(false);
        };
        self.journal.read(move |journal| journal.tables.is_alive(&proposer)).await
    }

    /// Says whether it ran here.
    pub(crate) async fn claim_if_orphaned(&self, id: &ActionId, fence: Option<&Fence>) -> Result<bool, Error> {
        let action = self.journal.current(id).await?;
        // A program that has the function needs nothing from the one that proposed it.
        if !action.opened.binding.in_program && self.has_live_proposer(&action).await? {
            Ok(false)
        } else {
            Ok(Box::pin(self.claim_for(id, fence, None)).await?.is_some())
        }
    }

    /// Runs an approved action, unless the process that proposed it does so soon, and waits for its outcome.
    pub async fn run_approved(&self, id: &ActionId, fence: Option<&Fence>) -> Result<Report, Error> {
        let action = self.journal.current(id).await?;
        if action.opened.binding.by_caller {
            return Ok(self.journal.report_on(action).await?);
        } else if self.waits_for_program(&action).await {
            return Box::pin(self.leave_to_program(&action)).await;
        } else if self.has_live_proposer(&action).await? {
            self.journal.wait_while(id, |state| state == State::Approved, pawl_core::limits::PROPOSER_WAIT).await?;
        }
        Box::pin(self.claim(id, fence)).await?;
        Ok(self.journal.outcome(id).await?)
    }

    /// The tool of an action. A process that lacks a program's function cannot tell whether it was removed.
    pub(crate) async fn tool_of(&self, action: &Action) -> Result<Arc<Tool>, Refusal> {
        if self.catalog.lacks_program_of(action).await {
            return Err(super::in_program::absent(&action.opened.tool));
        }
        self.catalog.find_tool(&action.opened.tool, None).await
    }

    /// Runs the action or makes it stale, unless another process does first. After an error it is still approved.
    pub(crate) async fn claim(&self, id: &ActionId, fence: Option<&Fence>) -> Result<(), Error> {
        self.newer().as_ref().unwrap_or(self).claim_for(id, fence, None).await.map(drop)
    }

    /// The same. An action that its caller executes starts only for an `executor`. It is returned if it started here.
    pub(super) async fn claim_for(
        &self,
        id: &ActionId,
        fence: Option<&Fence>,
        executor: Option<Executor>,
    ) -> Result<Option<Box<Report>>, Error> {
        let (action, details) = self.journal.with_secrets(id).await?;
        if action.state != State::Approved || action.opened.binding.by_caller != executor.is_some() {
            return Ok(None);
        }
        let (policy, now) = (self.journal.policy(), self.gate.now_for(&action.opened.tool).await);
        let corrections = policy.approvers.corrections(&action, &details.review(&action, policy, now).needs);
        if !corrections.is_empty() {
            for event in corrections {
                self.journal.try_apply(id, event, None, fence).await?;
            }
            return Ok(None);
        }
        let refusal = match self.try_claim(&action, details, fence, executor).await {
            Ok(report) => return Ok(report),
            Err(error) => Refusal::from(error),
        };
        let Some(reason) = claim::stale_reason(refusal.reason, self.has_live_proposer(&action).await?) else {
            if self.journal.current(id).await?.state != State::Approved {
                return Ok(None);
            }
            _ = self.note_delay(id, &refusal, fence).await;
            return Err(Refusal::new(refusal.reason, format!("{refusal} Action {id} is still approved.")).into());
        };
        self.journal
            .try_apply(id, Event::Closed { state: State::Stale, reason, by: None }, Some(refusal.why), fence)
            .await
            .map(|_| None)
    }

    /// Records why an approved action has not run, unless that is what it says already.
    async fn note_delay(&self, id: &ActionId, refusal: &Refusal, fence: Option<&Fence>) -> Result<(), StoreError> {
        let delay = format!(
            "{refusal} It is still approved. A running `pawl serve`, gateway or worker keeps trying, so it runs by \
             itself once that is fixed, unless it expires or is denied first."
        );
        self.note_delay_in(id, delay, fence).await
    }

    pub(super) async fn note_delay_in(
        &self,
        id: &ActionId,
        words: String,
        fence: Option<&Fence>,
    ) -> Result<(), StoreError> {
        let delay = Some(words);
        let (id, scopes, fence) = (id.clone(), self.journal.fence_scopes(fence), fence.cloned());
        let note = move |journal: &mut Transaction<'_>| {
            let mut action = journal.action(&id)?;
            if action.payloads.len() < pawl_core::limits::NOTES_PER_ACTION_MAX
                && journal.details(&action, Reveal::Whole)?.delay != delay
                && journal.check_fence(fence.as_ref())?.is_ok()
            {
                journal.try_apply(
                    &mut action,
                    &Event::Delayed,
                    Some(Details { delay: delay.clone(), ..Details::default() }),
                )?;
            }
            Ok(())
        };
        self.journal.write(scopes, note).await
    }

    async fn try_claim(
        &self,
        action: &Action,
        recorded: Details,
        fence: Option<&Fence>,
        executor: Option<Executor>,
    ) -> Result<Option<Box<Report>>, Error> {
        let (id, bound) = (action.id().clone(), action.opened.binding.clone());
        let tool = self.tool_of(action).await?;
        if !tool.is_tool_of(action, &self.journal.settings) {
            let why = format!(
                "The definition or settings of `{}`, or of its server{}, have changed since it was proposed.",
                tool.name,
                if tool.account.is_some() { ", or the account that is signed in" } else { "" }
            );
            return Err(Refusal::new(Reason::DefinitionDrift, why).into());
        }
        tool.ready()?;
        self.check_server(action, &tool)?;
        let args = recorded.args.clone().ok_or(Refusal::from(Reason::Pruned))?;
        let mut call =
            self.gate.check_against(tool.clone(), Call { executor, ..Call::of(action, &recorded, args) }, false)?;
        // A change to `vars` can move it to another case.
        if !tool.policy.cases.is_empty() && call.judged.is_none() && call.tool.tier != action.opened.tier {
            let why = format!("It was proposed as {}, and is now {}.", action.opened.tier, call.tool.tier);
            return Err(Refusal::new(Reason::DefinitionDrift, why).into());
        }
        let tool = call.tool.clone();
        let examined = self.gate.examine(&mut call, &id, Purpose::Claim, tool.timeout()).await;
        let Examined { decision, draws, binding, probed, details, locks } =
            examined.map_err(|refusal| masked(refusal, &call.masker))?;
        // A project changes all the time, and its approver was shown none of it.
        if !call.reaches_project() {
            claim::check_target(&self.current_binding(bound, &recorded, &binding, &details).await, &binding)?;
        }
        call.key = action.opened.key;
        let identity = self.gate.identity(&call, None);
        let (timeout, fence, scopes) = (tool.timeout(), fence.cloned(), identity.scopes());
        if let Some(answers) = &recorded.answers {
            call.masker = call.masker.with_secrets(&tool.policy.secret, &answers.to_json());
        }
        let mut outgoing = Outgoing::of(&call, &details, self.deadline(timeout));
        outgoing.input = recorded.input_state.zip(recorded.answers).map(|(state, answers)| Input { state, answers });
        let approved = action.changed;
        let fresh = Details { snapshot: details.snapshot, undo: details.undo, ..Details::default() };
        let payload = Box::new(Payload::new(fresh, self.journal.key(), &call.masker, &id.0)?);
        let decide = move |journal: &mut Transaction<'_>, options: &StartOptions, allowed: Result<(), Refusal>| {
            let action = journal.current(&id)?;
            // Meanwhile it may have run, been asked for input, and been approved again.
            if action.state != State::Approved || action.changed != approved {
                return Ok(Next::Answer(()));
            } else if let Err(refusal) = allowed {
                return Ok(Next::Refuse(refusal));
            } else if let Some(refusal) = find_obstacle(journal, &action, &identity)? {
                return Ok(Next::Refuse(refusal));
            }
            Ok(match journal.within_budgets(decision.clone(), &options.draws)? {
                Decision::Grant(grantor) => Next::Start(Entry::Approved(action.into(), grantor, payload.clone())),
                Decision::Refuse(why) | Decision::Propose { why, .. } => Next::Refuse(why),
            })
        };
        let options = StartOptions {
            timeout,
            draws,
            probed,
            fence,
            scopes,
            runs_elsewhere: call.runs_elsewhere(),
            has_happened: false,
        };
        self.tasks
            .detached(self, |this| async move { this.run(options, decide, outgoing, locks).await.map(Result::ok) })
            .await
    }

    /// What a proposal is bound to, in today's terms. `binding` and `now` were just found for the same call.
    async fn current_binding(&self, bound: Binding, proposal: &Details, binding: &Binding, now: &Details) -> Binding {
        let [then, now] = [proposal, now].map(|details| details.roots().unwrap_or_default());
        // Other spellings of its paths come last, and format 1 had none.
        let holds = now.starts_with(then) && self.gate.disk.holds_format_1_files(proposal.snapshot.as_ref()).await;
        Binding { files: if holds { binding.files } else { bound.files }, ..bound }
    }
}

/// An edit stands for the calls that it replaced, so whatever would have stopped one of them stops it.
fn find_obstacle(
    journal: &mut Transaction<'_>,
    action: &Action,
    identity: &Identity,
) -> Result<Option<Refusal>, StoreError> {
    let (mut version, mut identity) = (action.clone(), identity.clone());
    loop {
        let mut others = earlier_actions(journal, &identity)?;
        others.retain(|other| other.action.id() != action.id());
        match (claim::obstacle(&version, &others), &version.opened.edits) {
            (None, Some(edited)) => version = journal.action(edited)?,
            (found, _) => return Ok(found),
        }
        (identity.content, identity.key) = (version.opened.content, version.opened.key);
        identity.scopes().into_iter().try_for_each(|scope| journal.tables.lock(scope))?;
    }
}
