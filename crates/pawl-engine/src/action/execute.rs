//! Pawl as the executor of a started action: it sends it once, and looks at what came of it.

use std::sync::Arc;

use pawl_core::limits::LATE_ANSWER_WAIT;
use pawl_core::partial::Gap;
use pawl_core::{Action, Masker, Raw, Reason, State, result};

use super::Actions;
use super::finish::Ending;
use super::start::{Decide, StartOptions, Started};
use crate::error::Error;
use crate::gate::{Checked, Locks};
use crate::kill::kill_point;
use crate::report::{Details, Report};
use crate::snapshot::Snapshot;
use crate::tools::{Context, Deadline, Grant, Input, Outcome, StateRead, Tool, catch_panic, plan_calls};

/// What is sent, and what is looked at afterwards. Like all that is large and crosses an `await`, it travels boxed: a
/// future is copied whole each time that it moves.
pub(crate) struct Outgoing {
    pub(crate) tool: Arc<Tool>,
    pub(crate) raw: Raw,
    pub(crate) context: Context,
    pub(crate) masker: Masker,
    /// Set before the intent is written, so it is never later than the journal's.
    pub(crate) deadline: Deadline,
    pub(crate) target: Target,
    pub(crate) input: Option<Input>,
}

/// What an action acts on.
#[derive(Default)]
pub(crate) struct Target {
    pub(crate) view: Option<StateRead>,
    pub(crate) files: Option<Snapshot>,
    /// `Some` while its undo waits for the result; it holds all else that the undo may name.
    pub(crate) undo_from: Option<Box<Details>>,
}

impl Outgoing {
    pub(crate) fn of(call: &Checked, details: &Details, deadline: Deadline) -> Box<Self> {
        let policy = &call.tool.policy;
        let named = || Details {
            args: Some(call.raw.clone()),
            labels: details.labels.clone(),
            before: details.before.clone(),
            ..Details::default()
        };
        let target = Target {
            view: details.state_read(Some(policy)),
            files: details.snapshot.clone(),
            undo_from: (details.undo.is_none() && !policy.undo.is_empty()).then(|| named().into()),
        };
        let (tool, raw, context, masker) =
            (call.tool.clone(), call.raw.clone(), call.context.clone(), call.masker.clone());
        Box::new(Self { tool, raw, context, masker, deadline, target, input: None })
    }
}

impl Actions {
    /// Starts an action and executes it, unless its caller does that. `locks` are held until its outcome is recorded.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        options: StartOptions,
        decide: impl Decide<T>,
        outgoing: Box<Outgoing>,
        locks: Locks,
    ) -> Result<Result<Box<Report>, T>, Error> {
        Ok(match self.start(options, decide).await? {
            Ok(started) if started.action().opened.binding.by_caller => Ok(started.report),
            Ok(started) => Ok(self.execute(started, outgoing, locks).await),
            Err(answer) => Err(answer),
        })
    }

    async fn execute(&self, started: Started, mut outgoing: Box<Outgoing>, locks: Locks) -> Box<Report> {
        let stage = self.local.tracer.sending(started.action(), &mut outgoing.context);
        let report = self.deliver(started, outgoing).await;
        drop(locks);
        stage.finished(&report.action);
        if report.action.state == State::Proposed {
            self.local.proposed.notify_one();
        }
        self.retention.sweep_snapshots_in_background();
        report
    }

    /// The only caller of [`Source::change`](crate::Source::change).
    async fn deliver(&self, started: Started, mut outgoing: Box<Outgoing>) -> Box<Report> {
        kill_point("after_intent");
        let (tool, opened, is_resend) = (outgoing.tool.clone(), &started.action().opened, started.is_resend);
        let call = tool.permit(outgoing.raw.clone(), &opened.caller, outgoing.context.clone());
        let grant = Grant {
            id: opened.id.clone(),
            call,
            idempotent: tool.policy.idempotent.is_some(),
            unasked: started.action().attempt.as_ref().is_none_or(|attempt| attempt.grantor.is_unasked()),
            deadline: outgoing.deadline.clone(),
            input: outgoing.input.clone(),
            account: tool.account.clone(),
            saved: outgoing
                .target
                .files
                .as_ref()
                .map(|files| files.roots.iter().map(|root| self.gate.disk.path_of(root)).collect()),
        };
        let mut answer = Box::pin(catch_panic(async move {
            match tool.tier {
                _ if grant.deadline.passed() => Outcome::Unsent("Its time ran out before it could be sent.".into()),
                pawl_core::Tier::Read => tool.source.read(grant.call).await,
                _ => tool.source.change(grant).await,
            }
        }));
        let Ok(outcome) = tokio::time::timeout(outgoing.deadline.remaining(), &mut answer).await else {
            // Nothing is looked at after a late answer, so the snapshot need not be held for it.
            outgoing.target.files = None;
            let mut timed_out = Ending::of(Outcome::Unknown(outgoing.tool.timed_out()), outgoing.masker.clone());
            timed_out.answer.reason = Some(Reason::TimedOut);
            let (this, action) = (self.clone(), Box::new(started.action().clone()));
            let report = self.finish(started, timed_out).await;
            tokio::spawn(async move {
                if let Ok(outcome) = tokio::time::timeout(LATE_ANSWER_WAIT, answer).await {
                    let ending = this.assess(&action, &outgoing, outcome, true, is_resend).await;
                    this.keep_recording(*action, ending).await;
                }
            });
            return report;
        };
        kill_point("after_effect");
        let ending = self.assess(started.action(), &outgoing, outcome, false, is_resend).await;
        self.finish(started, ending).await
    }

    /// Works out the undo, and looks at the target again. After a late answer or a resend it does not look: others
    /// may have changed the target meanwhile, and an undo would take their work for this action's.
    async fn assess(
        &self,
        action: &Action,
        outgoing: &Outgoing,
        outcome: Outcome,
        is_late: bool,
        is_resend: bool,
    ) -> Ending {
        // One sending's failure says nothing of the other, so its words are all that is kept of it.
        let outcome = match outcome {
            Outcome::Failed(error) if is_resend => Outcome::Unknown(result::text(&error)),
            Outcome::Rejected(error) if is_resend => Outcome::Unknown(error.to_string()),
            Outcome::Unsent(why) if is_resend => Outcome::Unknown(why),
            Outcome::InputRequired(asked) if is_resend => Outcome::Unknown(asked.question),
            other => other,
        };
        let mut ending = Ending::of(outcome, outgoing.masker.clone());
        (ending.answer.is_late, ending.answer.is_resend) = (is_late, is_resend);
        if !matches!(ending.answer.state, State::Done | State::Failed) {
            return ending;
        }
        let (target, details) = (&outgoing.target, &mut ending.details);
        let still_running = outgoing.tool.policy.still_running.as_ref();
        let needs_value =
            target.undo_from.is_some() || still_running.is_some() || !outgoing.tool.policy.secret.is_empty();
        let value = details.result.as_ref().filter(|_| needs_value).map(result::value);
        value.iter().for_each(|value| ending.masker.learn(value));
        if let Some(still_running) = still_running.filter(|_| target.files.is_some()) {
            let call = Details { args: Some(outgoing.raw.clone()), ..Details::default() };
            let scope = call.scope(&action.opened, self.journal.policy()).with("result", value.as_ref());
            if still_running.holds(&scope).unwrap_or(true) {
                details.beyond_undo = Some("It went on after its call had ended, and may have changed more.".into());
            }
        }
        if let Some(call) = &target.undo_from {
            // What stands in for a function's value must not reach its undo.
            let lost = details.result.as_ref().filter(|_| action.opened.binding.in_program);
            let lost = lost.and_then(|result| Gap::NoValue.of(result));
            let whole = value.as_ref().filter(|_| lost.is_none());
            let scope = call.scope(&action.opened, self.journal.policy()).with("result", whole);
            match plan_calls(&outgoing.tool.policy.undo, &scope) {
                Ok(undo) if ending.answer.state == State::Done => details.undo = Some(undo),
                Ok(_) => {}
                Err(error) => {
                    details.no_undo = Some(lost.map_or(error.0, |why| format!("it needs the result, and {why}")))
                }
            }
        }
        if is_late || is_resend {
            return ending;
        }
        if let Some(view) = &target.view {
            let after = Box::pin(self.catalog.state_of(view, &action.opened.caller)).await.ok();
            after.iter().for_each(|after| ending.masker.learn(after));
            details.after = after.as_ref().map(Raw::from);
        }
        if let Some(before) = target.files.clone() {
            Box::pin(self.note_files(&mut ending, before)).await;
        }
        ending
    }
}
