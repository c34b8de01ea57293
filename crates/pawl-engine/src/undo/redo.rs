//! Takes an undo back.
//!
//! Files are put back from what the undo saved before it replaced them. An undo that was made of calls has no such
//! copy: the change has to be made again, so it goes through the gate as the action's repeat.

use pawl_core::limits::SAME_CONTENT_MAX;
use pawl_core::undo::made_again;
use pawl_core::{Action, ActionId, Event, Json, Raw, Reason, State};

use super::accept::Obstacle;
use super::conflict::Inspection;
use super::history::{Direction, History, read_history};
use super::select::{Selection, latest_repeat, undone_among};
use super::states::States;
use super::steps::{Plan, unknown};
use super::{Request, Undo, UndoOptions, UndoOutcome, UndoResult, Undoer, refusal};
use crate::action::Origin;
use crate::error::{Error, masked};
use crate::gate::Call;
use crate::report::{Details, Report};
use crate::store::ActionQuery;
use crate::tools::{PlannedCall, plan_calls};

/// Which undos to take back.
#[derive(Clone, Debug)]
pub enum Undos {
    /// That of one action, which may be named by a step of its undo.
    Of(ActionId),
    /// All that still stand in a run.
    OfRun(String),
    /// All that the latest request undid, of those requests that still stand.
    Latest,
}

impl Undoer {
    /// It goes on if the caller leaves, as an undo does.
    pub async fn redo(&self, undos: Undos, options: &UndoOptions) -> Result<Undo, Error> {
        let words = match &undos {
            Undos::Of(_) => None,
            Undos::OfRun(run) => Some(format!("run/{run}")),
            Undos::Latest => Some("last/".into()),
        };
        let request = self.request(options, words);
        self.actions
            .tasks
            .detached(self, |this| async move {
                let paused = this.watch.pause().await?;
                let ids = match undos {
                    Undos::Of(id) => this.select_recorded(Selection::One(id)).await?,
                    Undos::OfRun(run) => {
                        let ids = this.select_recorded(Selection::Run(run)).await?;
                        this.journal.read(move |journal| undone_among(journal, &ids)).await?
                    }
                    Undos::Latest => {
                        this.latest_undo().await?.into_iter().flat_map(|undo| undo.targets).map(|(_, id)| id).collect()
                    }
                };
                Box::pin(this.each(ids, Direction::Redo, request, paused)).await
            })
            .await
    }

    /// `files_only` leaves the calls of the undo as they are.
    pub(super) async fn redo_one(
        &self,
        id: &ActionId,
        files_only: bool,
        request: &mut Request,
    ) -> Result<UndoResult, Error> {
        let (action, details) = self.journal.with_secrets(id).await?;
        if details.args.is_none() {
            return Err(pawl_core::Refusal::from(Reason::Pruned).into());
        } else if details.undo.is_some() && !files_only {
            return self.redo_by_repeat(action, request).await;
        }
        let _locks = self.lock_target(&details).await?;
        let history = match self.settled_history(id, false).await? {
            Ok(history) => history,
            Err(step) => return Ok(unknown(&step)),
        };
        if history.last(Direction::Redo).is_some_and(|round| round.is_complete(&details)) {
            return Ok(UndoOutcome::AlreadyRedone.into());
        } else if history.to_take_back(&details, Direction::Redo).0.is_empty() {
            return Err(match self.journal.current(id).await?.state {
                State::Undone => {
                    refusal(Reason::NoUndo, format!("Its undo saved nothing. To do it again: pawl repeat {id}"))
                }
                state => not_undone(state),
            });
        }
        let save = !request.options.dry_run;
        let (files, obstacles) = self.inspect_files(&details, &history, Direction::Redo, save, request).await?;
        let inspection = Inspection { obstacles, files: Some(files), ..Inspection::default() };
        let (progress, last) = (history.progress(&details, Direction::Redo), details.undo.is_none());
        self.put_back(
            (&action, &details),
            Plan { direction: Direction::Redo, progress, view: None, last },
            inspection,
            request,
        )
        .await
    }

    async fn redo_by_repeat(&self, first: Action, request: &mut Request) -> Result<UndoResult, Error> {
        if first.state != State::Undone {
            return Err(not_undone(first.state));
        }
        let named = first.id().clone();
        let latest = self.journal.read(move |journal| latest_repeat(journal, first.clone(), true)).await?;
        let latest = self.journal.report(latest.id()).await?;
        let undone = match latest.action.state {
            State::Done => return Ok(by_action(&latest, UndoOutcome::AlreadyRedone.into())),
            State::Undone => latest.action.id().clone(),
            state if state.is_settled() && !state.may_have_had_effect() => named.clone(),
            _ => return Ok(outcome_of(&latest)),
        };
        let (action, details) = self.journal.with_secrets(&undone).await?;
        let mut args = details.args.clone().ok_or(pawl_core::Refusal::from(Reason::Pruned))?;
        let masker = self.journal.mask_for(&action, &details);
        let obstacles = self.inspect_before_repeat((&action, &details), &mut args, request).await?;
        let conflicts = match self.pass_obstacles((&named, Direction::Redo), &obstacles, &masker, request) {
            Ok(conflicts) => conflicts,
            Err(left) => return Ok(*left),
        };
        let calls = vec![PlannedCall { call: action.opened.tool.clone(), args: masker.raw(&args) }];
        let is_same_call = details.args.as_ref() == Some(&args);
        // It is the first caller's call, and so meets the same rules and budgets.
        let call = Call::again(&action, &details, args);
        if request.options.dry_run {
            let waits = self.actions.check(&call).await?.waits;
            request.assumed.states.lock().extend(details.view.zip(details.after.as_ref().map(Raw::to_json)));
            let outcome = if waits.is_some() { UndoOutcome::Waits } else { UndoOutcome::WouldRedo };
            return Ok(UndoResult { calls, conflicts, refusal: waits, ..outcome.into() });
        }
        let mut checked = self.actions.gate.check_call(call).await?;
        checked.key = action.opened.key.filter(|_| is_same_call);
        let repeated = Box::pin(self.actions.change(checked, Origin::Repeat(latest.action.id().clone()))).await;
        let repeat = repeated.map_err(|error| masked(error.into(), &masker))?;
        // The person is told, so the same call from an agent is a new one once the repeat window has closed.
        self.actions.hand_over(&repeat).written();
        let (redo, by) = (repeat.action.id().clone(), request.options.by.clone());
        self.journal
            .try_apply(&undone, Event::Redone { redo, by, state: State::Undone, reason: None }, None, None)
            .await?;
        Ok(UndoResult { calls, conflicts, ..outcome_of(&repeat) })
    }

    /// What is in the way. If the undo was forced over later work, `args` become those that bring that back.
    async fn inspect_before_repeat(
        &self,
        (action, details): (&Action, &Details),
        args: &mut Raw,
        request: &Request,
    ) -> Result<Vec<Obstacle>, Error> {
        let id = action.id().clone();
        let history = self.journal.read(move |journal| read_history(journal, &id)).await?;
        let mut conflicts = Vec::from_iter(self.other_recipient(action, details).await);
        let content = action.opened.content;
        let twins = self.journal.read(move |journal| journal.actions(&ActionQuery::Content(content), SAME_CONTENT_MAX));
        if let Some(twin) = made_again(action, &twins.await?) {
            let why = format!("The same call has been made again since the undo, as action {}.", twin.id());
            conflicts.push(Obstacle::doubt(why));
        }
        let last = history.last(Direction::Undo).into_iter().flat_map(|round| round.decisive());
        let undone = last.filter_map(|step| step.details.after.as_ref()).next_back().or(details.before.as_ref());
        if let (Some(view), Some(undone)) = (self.view_of(action, details), undone) {
            let (states, read) = (States::of(action, details), &view.check.call);
            let change = states.change_to(states.after.as_ref().unwrap_or(&Json::Null));
            match self.state_now((action, details), &view, &request.assumed).await {
                Ok((now, _)) if change.is_as_undone(&undone.to_json(), &now) => {}
                Ok((_, Some(outage))) | Err(outage) => conflicts.push(outage),
                Ok((now, None)) => {
                    let why = format!("What `{read}` reads has changed since the undo.");
                    conflicts.push(Obstacle::changed_value(why, undone.to_json(), now));
                }
            }
        }
        if details.snapshot.is_some() && !history.to_take_back(details, Direction::Redo).0.is_empty() {
            conflicts.extend(self.inspect_files(details, &history, Direction::Redo, false, request).await?.1);
        }
        if history.overwrote(Direction::Undo) && (details.check.is_some() || details.snapshot.is_some()) {
            match self.restoring_args(action, details, &history) {
                Some(restoring) => *args = restoring,
                None => conflicts.extend(history.last(Direction::Undo).and_then(|round| round.decisive().next_back()).map(|step| {
                    let verb = if details.snapshot.is_some() { "redo" } else { "show" };
                    Obstacle::doubt(format!(
                        "Its undo was forced over later work, which doing the action again does not bring back. For that \
                         work: pawl {verb} {}.",
                        step.action.id()
                    ))
                })),
            }
        }
        Ok(conflicts)
    }

    /// For a tool that is its own undo, the arguments that set its target to what the undo replaced.
    fn restoring_args(&self, action: &Action, details: &Details, history: &History) -> Option<Raw> {
        let (policy, replaced) = (self.journal.policy(), history.replaced_state()?.to_json());
        let plans = &details.settings(&action.opened, policy).undo;
        let [plan] = plans.as_slice() else { return None };
        if plan.call != action.opened.tool || details.snapshot.is_some() || !plan.args.as_ref()?.names("before") {
            return None;
        }
        let scope = details.scope(&action.opened, policy).with("before", &replaced);
        Some(plan_calls(plans, &scope).ok()?.pop()?.args)
    }
}

fn not_undone(state: State) -> Error {
    refusal(Reason::WrongState, format!("It is {state}. Only an undo that has taken effect can be taken back."))
}

fn by_action(repeat: &Report, result: UndoResult) -> UndoResult {
    UndoResult { action: Some(repeat.action.id().clone()), ..result }
}

/// What the repeat's state means for the redo.
fn outcome_of(repeat: &Report) -> UndoResult {
    let (id, state, why) = (repeat.action.id(), repeat.action.state, repeat.why().unwrap_or_default());
    let (outcome, reason) = match state {
        State::Done => return by_action(repeat, UndoOutcome::Redone.into()),
        State::Proposed | State::Approved => (UndoOutcome::Waits, Reason::NeedsApproval),
        State::Started | State::Unknown => (UndoOutcome::Unknown, Reason::Unsettled),
        _ => (UndoOutcome::Left, Reason::UndoFailed),
    };
    let refusal = pawl_core::Refusal::new(reason, format!("It is made again by action {id}, which is {state}. {why}"));
    by_action(repeat, UndoResult { refusal: Some(refusal), ..outcome.into() })
}
