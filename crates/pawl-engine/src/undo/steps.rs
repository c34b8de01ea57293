//! Runs an undo's steps: its calls in order, then its snapshot. Each step is an action, whose identity is its target,
//! round and position, and whose grant is a person's asking.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::limits::RESTORE_TIMEOUT;
use pawl_core::undo::may_send_step;
use pawl_core::{
    Action, ActionId, Binding, Grantor, Json, Opened, Probed, Raw, Reason, Refusal, Scope, State, Tier, Undoes, result,
};

use super::conflict::Inspection;
use super::history::{Direction, Progress, step_content, step_count, weight};
use super::{Request, UndoOutcome, UndoResult, Undoer, refusal};
use crate::action::{Decide, Ending, Entry, Next, Outgoing, StartOptions, Target};
use crate::error::Error;
use crate::gate::Locks;
use crate::journal::{Payload, Transaction};
use crate::kill::kill_point;
use crate::report::{Details, Report};
use crate::snapshot::{Disk, FileRestore, Reversal, some_of};
use crate::store::{ActionQuery, StoreError};
use crate::tools::{Context, Outcome, PlannedCall, RESTORE, StateRead, Tool};

/// Which steps to run.
pub(super) struct Plan {
    pub(super) direction: Direction,
    pub(super) progress: Progress,
    /// How the target is read after each call.
    pub(super) view: Option<StateRead>,
    /// Once the steps are done, nothing more is needed for the target to change its state.
    pub(super) last: bool,
}

pub(super) fn unknown(step: &ActionId) -> UndoResult {
    let why = format!("Its undo, action {step}, may or may not have taken effect. Find out, then: pawl resolve {step}");
    UndoResult { refusal: Some(Refusal::new(Reason::Unsettled, why)), ..UndoOutcome::Unknown.into() }
}

/// One step, ready to be recorded.
struct Step {
    opened: Opened,
    details: Details,
    masker: pawl_core::Masker,
    timeout: Duration,
    probed: Option<Probed>,
}

impl Undoer {
    /// Makes sure, before the first step runs, that every step can. Returns the calls' tools.
    pub(super) async fn check_steps(
        &self,
        calls: &[PlannedCall],
        mut inspection: Inspection,
        masker: &pawl_core::Masker,
        request: &Request,
    ) -> Result<(Vec<Arc<Tool>>, Inspection, Vec<FileRestore>), Error> {
        let cannot = |why: String| {
            refusal(Reason::UndoFailed, format!("Nothing was touched. {}", self.journal.masker().text(&why)))
        };
        let mut tools = Vec::new();
        for call in calls {
            let (tool, args) =
                (self.catalog.own_tool(&call.call).await.map_err(|refusal| cannot(refusal.why))?, call.args.to_json());
            let scope = Scope::of_call(&args, &request.options.by, &self.journal.policy().vars);
            let (tool, _) = tool.for_call(&scope, &self.journal.settings);
            tool.ready().map_err(|refusal| cannot(refusal.why))?;
            let sound =
                tool.check(&args, false, &[]).and_then(|()| self.catalog.own_files.check_arguments(&tool, &args, true));
            sound.map_err(|refusal| cannot(format!("`{}` would not take the undo: {refusal}", call.call)))?;
            tools.push(tool);
        }
        let Some(files) = inspection.files.take() else { return Ok((tools, inspection, Vec::new())) };
        let (assumed, masker, dry_run) = (request.assumed.files.clone(), masker.clone(), request.options.dry_run);
        let check = move |disk: &Disk| {
            disk.check_saved(&files)?;
            let preview = disk.preview(&files, &assumed, &masker, dry_run)?;
            if dry_run {
                disk.note_dry_run(&files, &assumed)?;
            }
            Ok((files, preview))
        };
        let (files, preview) = self.disk.run(check).await.map_err(|why| cannot(why + "."))?;
        Ok((tools, Inspection { files: Some(files), ..inspection }, preview))
    }

    pub(super) async fn run_steps(
        &self,
        (target, details): (&Action, &Details),
        plan: &Plan,
        tools: Vec<Arc<Tool>>,
        mut inspection: Inspection,
        request: &Request,
    ) -> Result<UndoResult, Error> {
        let (calls, by): (Vec<_>, _) = (details.undo.iter().flatten().zip(tools).collect(), &request.options.by);
        let is_done = |position: &usize| plan.progress.states.get(*position) == Some(&State::Done);
        for position in (0..step_count(details, plan.direction)).filter(|position| !is_done(position)) {
            let mut step = self.step((target, details), plan, position, request);
            step.details.overwrote = (!inspection.obstacles.is_empty()).then_some(true);
            step.details.forced = step.details.forced.or(step.details.overwrote);
            step.details.before = inspection.state.as_ref().map(Raw::from);
            inspection.state.iter().for_each(|state| step.masker.learn(state));
            let masker = step.masker.clone();
            let (report, failures) = if let Some((call, tool)) = calls.get(position) {
                (step.opened.tool, step.opened.tier) = (tool.name.clone(), tool.tier);
                (step.opened.binding, step.timeout) = (tool.bind(&self.journal.settings), tool.timeout());
                step.masker = step.masker.with_secrets(&tool.policy.secret, &call.args.to_json());
                step.details.args = Some(call.args.clone());
                let args = call.args.to_json();
                let scope = Scope::of_call(&args, by, &self.journal.policy().vars).with_action(&step.opened.id);
                step.probed = self.catalog.probe_first(tool, &scope, by).await;
                let target = Target { view: plan.view.clone(), ..Target::default() };
                (self.call_undo_tool(step, tool.clone(), call.args.clone(), target).await?, Vec::new())
            } else {
                let files = inspection
                    .files
                    .take()
                    .ok_or_else(|| refusal(Reason::UndoFailed, "Its files were not looked at."))?;
                Box::pin(self.restore(step, files, !calls.is_empty())).await?
            };
            match report.action.state {
                State::Done => {}
                State::Unknown => return Ok(unknown(report.action.id())),
                state => {
                    let (id, why) = (report.action.id(), report.why().unwrap_or_default());
                    let what = if plan.direction == Direction::Undo { "undo" } else { "redo" };
                    let why = format!("Its {what}, action {id}, is {state}, and may be asked for again: {why}");
                    let not_restored = failures.iter().map(|failure| masker.text(failure)).collect();
                    return Ok(UndoResult { not_restored, ..refusal(Reason::UndoFailed, why).into() });
                }
            }
        }
        Ok(if plan.direction == Direction::Undo { UndoOutcome::Undone } else { UndoOutcome::Redone }.into())
    }

    /// A step that restores the snapshot, unless the caller makes it a call.
    fn step(&self, (target, details): (&Action, &Details), plan: &Plan, position: usize, request: &Request) -> Step {
        let (round, redo) = (plan.progress.round, plan.direction == Direction::Redo);
        let opened = Opened {
            id: self.journal.new_id(),
            run: target.opened.run.clone(),
            connection: target.opened.connection.clone(),
            tool: RESTORE.to_owned(),
            tier: Tier::Irreversible,
            caller: request.options.by.clone(),
            content: step_content(self.journal.key(), target.id(), round, position),
            key: None,
            labels: None,
            epoch: self.journal.policy().epoch,
            binding: Binding::default(),
            address: None,
            earlier: None,
            repeats: None,
            edits: None,
            undoes: Some(Undoes {
                target: target.id().clone(),
                step: position,
                last: plan.last && position + 1 == step_count(details, plan.direction),
                round,
                redo,
                request: Some(request.name.clone()),
            }),
            observed: None,
        };
        let args = Some(Raw::from(&Json::object([("id", target.id().0.as_str().into())])));
        let what = details.ask.clone().unwrap_or_else(|| format!("{} {}?", target.opened.tool, target.id()));
        let ask = Some(format!("{}: {what}", if redo { "Redo" } else { "Undo" }));
        Step {
            opened,
            details: Details { args, ask, forced: request.options.force.then_some(true), ..Details::default() },
            masker: self.journal.mask_for(target, details),
            timeout: RESTORE_TIMEOUT,
            probed: None,
        }
    }

    async fn call_undo_tool(&self, step: Step, tool: Arc<Tool>, raw: Raw, target: Target) -> Result<Report, Error> {
        let (deadline, masker) = (self.actions.deadline(step.timeout), step.masker.clone());
        let outgoing =
            Box::new(Outgoing { tool, raw, context: Context::default(), masker, deadline, target, input: None });
        let (options, decide) = self.prepare(step)?;
        match self.actions.run(options, decide, outgoing, Locks::default()).await? {
            Ok(report) => Ok(*report),
            Err(other) => Ok(self.journal.outcome(&other).await?),
        }
    }

    /// The step records the files that it replaces as its own snapshot. `moved` says that calls have run since they
    /// were looked at. Beside its report, it returns what could not be put back.
    async fn restore(&self, mut step: Step, mut files: Reversal, moved: bool) -> Result<(Report, Vec<String>), Error> {
        if moved {
            let like = files.now.clone();
            let now = self.disk.run(move |disk| disk.save_now(&like, true)).await;
            files.now =
                now.map_err(|why| refusal(Reason::UndoFailed, format!("Its files cannot be put back: {why}.")))?.0;
        }
        let (masker, replaced) = (step.masker.clone(), files.now.clone());
        step.details.snapshot = Some(replaced.clone());
        let (options, decide) = self.prepare(step)?;
        let started = match self.actions.start(options, decide).await? {
            Ok(started) => started,
            Err(other) => return Ok((self.journal.outcome(&other).await?, Vec::new())),
        };
        kill_point("after_intent");
        let failures = self.disk.run(move |disk| Ok(disk.reverse(&files))).await.unwrap_or_else(|why| vec![why]);
        let outcome = match failures.as_slice() {
            [] => Outcome::Done(result::of_text("The files are as they were.")),
            _ => Outcome::Failed(result::of_error(&format!("Not all is as it was: {}.", some_of(&failures, "; ")))),
        };
        kill_point("after_effect");
        let mut ending = Ending::of(outcome, masker);
        self.actions.note_files(&mut ending, replaced).await;
        Ok((*self.actions.finish(started, ending).await, failures))
    }

    /// How the step starts. If another process was quicker, the answer is the id of its attempt.
    fn prepare(&self, step: Step) -> Result<(StartOptions, impl Decide<ActionId> + use<>), StoreError> {
        let Step { opened, details, masker, timeout, probed } = step;
        let options = StartOptions { timeout, probed, scopes: vec![opened.content], ..StartOptions::default() };
        let (forced, payload) =
            (details.forced.is_some(), Box::new(Payload::new(details, self.journal.key(), &masker, &opened.id.0)?));
        let decide = move |journal: &mut Transaction<'_>, _: &StartOptions, allowed: Result<(), Refusal>| {
            let attempts = journal.actions(&ActionQuery::Content(opened.content), usize::MAX)?;
            Ok(
                match (
                    attempts.into_iter().min_by_key(weight).filter(|last| !may_send_step(last.state, forced)),
                    allowed,
                ) {
                    (Some(last), _) => Next::Answer(last.opened.id),
                    (None, Err(refusal)) => Next::Refuse(refusal),
                    (None, Ok(())) => Next::Start(Entry::New(opened.clone().into(), Grantor::Person, payload.clone())),
                },
            )
        };
        Ok((options, decide))
    }
}
