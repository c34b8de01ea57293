//! An undo or a redo that only a program can carry out, because it is made of that program's functions.
//!
//! Whoever asks leaves an errand in the journal, and waits for the answer if the program is connected. If it is not, the
//! errand waits for it, as long as a proposal would.

use std::collections::{BTreeSet, HashSet};

use pawl_core::limits::PROPOSER_WAIT;
use pawl_core::{ActionId, Digest, Reason, Refusal, State, Time};
use pawl_limits::program::ERRANDS_READ_MAX;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::accept::ShownConflicts;
use super::history::Direction;
use super::{Request, UndoOptions, UndoOutcome, UndoResult, Undoer};
use crate::error::Error;
use crate::journal::{Transaction, decode};
use crate::report::Report;
use crate::store::{StoreError, Topic};
use crate::tools::PlannedCall;

/// In the order in which they were asked for.
const ERRANDS: &str = "program/errand/";
/// By action, until whoever asked has read them.
pub(crate) const ANSWERS: &str = "program/answer/";

#[derive(Clone, Serialize, Deserialize)]
struct Errand {
    action: ActionId,
    tool: String,
    principal: Option<String>,
    is_redo: bool,
    files_only: bool,
    /// The name of the request that it is a part of.
    request: String,
    by: String,
    dry_run: bool,
    force: bool,
    accept: Vec<String>,
    /// The conflicts that `force` stands for.
    shown: Option<BTreeSet<String>>,
    expires: Time,
    /// The program that is carrying it out.
    taken_by: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    is_redo: bool,
    dry_run: bool,
    result: UndoResult,
    expires: Time,
}

impl Errand {
    fn answer_item(&self) -> String {
        format!("{ANSWERS}{}/{}", self.action, self.request)
    }

    fn waits(&self) -> UndoResult {
        let (tool, id) = (&self.tool, &self.action);
        let (what, other) = if self.is_redo { ("redo", "undo") } else { ("undo", "redo") };
        let why = format!(
            "`{tool}` is a function of a program. The {what} is recorded, and runs when that program next runs. To call \
             it off: pawl {other} {id}"
        );
        UndoResult { refusal: Some(Refusal::new(Reason::ToolUnavailable, why)), ..UndoOutcome::Waits.into() }
    }
}

/// The request of the last errand, since a preview of several actions assumes that the earlier ones were undone.
#[derive(Default)]
pub(crate) struct LastErrand(parking_lot::Mutex<Option<Request>>);

fn errands(journal: &mut Transaction<'_>) -> Result<Vec<(String, Errand)>, StoreError> {
    let items = journal.items_in(ERRANDS, ERRANDS_READ_MAX)?;
    items.into_iter().map(|(item, text)| Ok((item, decode(&text, "an undo that waits for a program")?))).collect()
}

pub(crate) fn waiting_for_programs(journal: &mut Transaction<'_>) -> Result<Vec<ActionId>, StoreError> {
    let all = errands(journal)?.into_iter().map(|(_, errand)| errand);
    Ok(all.filter(|errand| !errand.dry_run && errand.expires >= journal.now).map(|it| it.action).collect())
}

fn is_taken(journal: &mut Transaction<'_>, errand: &Errand) -> Result<bool, StoreError> {
    errand.taken_by.as_ref().map_or(Ok(false), |program| journal.is_present(program))
}

/// Drops the errands for `id` that nobody has begun, and says whether one of them went the other way.
fn call_off(journal: &mut Transaction<'_>, id: &ActionId, is_redo: bool) -> Result<bool, StoreError> {
    let mut was_opposite = false;
    for (item, errand) in errands(journal)? {
        if errand.action == *id && !errand.dry_run && !is_taken(journal, &errand)? {
            was_opposite |= errand.is_redo != is_redo;
            journal.tables.put_item(&item, None)?;
        }
    }
    Ok(was_opposite)
}

impl Undoer {
    fn errand_scope(&self) -> Vec<Digest> {
        vec![self.journal.key().digest("errands", &[])]
    }

    /// The actions whose undo or redo waits for a program, in the order in which they will run.
    pub async fn waiting_for_programs(&self) -> Result<Vec<ActionId>, StoreError> {
        self.journal.read(waiting_for_programs).await
    }

    /// The principal and the tool of each errand.
    pub(crate) async fn errands_tools(&self) -> Result<Vec<(Option<String>, String)>, StoreError> {
        Ok(self.journal.read(errands).await?.into_iter().map(|(_, errand)| (errand.principal, errand.tool)).collect())
    }

    /// Whether putting it back, or making it again, takes a function of a program that is not this one.
    pub(super) async fn needs_program(&self, report: &Report) -> bool {
        let details = &report.details;
        let has_calls = details.undo.is_some() || details.sealed_undo == Some(true) || details.check.is_some();
        matches!(report.action.state, State::Done | State::Failed | State::Abandoned | State::Undone)
            && report.has_undo()
            && has_calls
            && self.catalog.lacks_program_of(&report.action).await
    }

    /// Leaves one action of a request to its program. `position` orders those of one request.
    pub(super) async fn hand_to_program(
        &self,
        report: &Report,
        (direction, files_only): (Direction, bool),
        position: usize,
        request: &mut Request,
    ) -> Result<UndoResult, Error> {
        let (action, options) = (&report.action, &request.options);
        let errand = Errand {
            action: action.id().clone(),
            tool: action.opened.tool.clone(),
            principal: action.opened.binding.principal.clone(),
            is_redo: direction == Direction::Redo,
            files_only,
            request: request.name.clone(),
            by: options.by.clone(),
            dry_run: options.dry_run,
            force: options.force,
            accept: options.accept.clone(),
            shown: request.shown_conflicts.forced(),
            expires: Time(0),
            taken_by: None,
        };
        if (action.state == State::Undone) != errand.is_redo {
            return self.call_off_or_refuse(&errand, request).await;
        }
        let is_connected = !request.has_waiting_errand && !self.journal.programs_with(action).await?.is_empty();
        let mut result = None;
        if !is_connected && !errand.force && errand.accept.is_empty() {
            result = self.unread_refusal(&errand).await?;
        }
        if result.is_none() && (is_connected || !errand.dry_run) {
            let item = self.leave(errand.clone(), position).await?;
            if is_connected {
                result = self.await_answer(item, &errand).await?;
            }
        }
        if let Some(result) = &result {
            request.shown_conflicts.note(action.id(), direction, result);
        }
        match result {
            Some(result) => Ok(result),
            None if errand.dry_run => self.preview_without_program(&errand).await,
            None => {
                request.has_waiting_errand = true;
                Ok(errand.waits())
            }
        }
    }

    /// The action is already as it is wanted, so all that can be meant is an errand that would change that.
    async fn call_off_or_refuse(&self, errand: &Errand, request: &mut Request) -> Result<UndoResult, Error> {
        let (id, is_redo) = (errand.action.clone(), errand.is_redo);
        let call_off = move |journal: &mut Transaction<'_>| call_off(journal, &id, is_redo);
        let was_waiting = !errand.dry_run && self.journal.write(self.errand_scope(), call_off).await?;
        match is_redo {
            true if was_waiting => Ok(UndoOutcome::AlreadyRedone.into()),
            true => Box::pin(self.redo_one(&errand.action, errand.files_only, request)).await,
            false => Box::pin(self.undo_one(&errand.action, request)).await,
        }
    }

    /// Why the program could not do the same errand last time, if nobody has been told.
    async fn unread_refusal(&self, errand: &Errand) -> Result<Option<UndoResult>, StoreError> {
        let (folder, is_redo, keeps) = (format!("{ANSWERS}{}/", errand.action), errand.is_redo, errand.dry_run);
        let take = move |journal: &mut Transaction<'_>| {
            let mut found = None;
            for (item, answer) in journal.records_in::<Answer>(&folder)? {
                if !answer.dry_run && answer.is_redo == is_redo && answer.result.outcome == UndoOutcome::Left {
                    found = Some(answer.result);
                    if !keeps {
                        journal.tables.put_item(&item, None)?;
                    }
                }
            }
            Ok(found)
        };
        if keeps { self.journal.read(take).await } else { self.journal.write(self.errand_scope(), take).await }
    }

    /// Returns the errand's item.
    async fn leave(&self, errand: Errand, position: usize) -> Result<String, StoreError> {
        let leave = move |journal: &mut Transaction<'_>| {
            for (item, answer) in journal.records_in::<Answer>(ANSWERS)? {
                let is_replaced = !errand.dry_run && item.starts_with(&format!("{ANSWERS}{}/", errand.action));
                if answer.expires < journal.now || (is_replaced && answer.result.outcome == UndoOutcome::Left) {
                    journal.tables.put_item(&item, None)?;
                }
            }
            if !errand.dry_run {
                call_off(journal, &errand.action, errand.is_redo)?;
            }
            let item = format!("{ERRANDS}{:020}-{position:08}-{}", journal.now.0, errand.request);
            let expires = journal.now + journal.settings.policy.proposal_ttl;
            journal.tables.announce(Topic::REQUESTS);
            journal.put_record(&item, &Errand { expires, ..errand.clone() }).map(|()| item)
        };
        self.journal.write(self.errand_scope(), leave).await
    }

    /// `None` if no program takes it up soon, or the one that did has gone.
    async fn await_answer(&self, item: String, errand: &Errand) -> Result<Option<UndoResult>, StoreError> {
        let (give_up, answer_item) = (Instant::now() + PROPOSER_WAIT, errand.answer_item());
        loop {
            let item = item.clone();
            let look = move |journal: &mut Transaction<'_>| {
                journal.record::<Errand>(&item)?.map(|errand| is_taken(journal, &errand)).transpose()
            };
            match self.journal.read(look).await? {
                Some(is_taken) if is_taken || Instant::now() < give_up => self.journal.changed().await,
                _ => break,
            }
        }
        let is_preview = errand.dry_run;
        let take = move |journal: &mut Transaction<'_>| {
            let answer = journal.record::<Answer>(&answer_item)?;
            journal.tables.put_item(&answer_item, None)?;
            if is_preview {
                journal.tables.put_item(&item, None)?;
            }
            Ok(answer.map(|answer| answer.result))
        };
        self.journal.write(self.errand_scope(), take).await
    }

    /// The calls are on record. Whether later work is in the way, the program finds out when it makes them.
    async fn preview_without_program(&self, errand: &Errand) -> Result<UndoResult, Error> {
        let (action, details) = self.journal.with_secrets(&errand.action).await?;
        let masker = self.journal.mask_for(&action, &details);
        let (outcome, calls) = match errand.is_redo {
            true => {
                let again = details.args.map(|args| PlannedCall { call: action.opened.tool, args });
                (UndoOutcome::WouldRedo, Vec::from_iter(again))
            }
            false => (UndoOutcome::WouldUndo, details.undo.unwrap_or_default()),
        };
        let calls = calls.into_iter().map(|call| PlannedCall { args: masker.raw(&call.args), ..call }).collect();
        Ok(UndoResult { calls, ..outcome.into() })
    }

    /// Carries out the errands that this program can, under the name `program`. Returns why it had to leave some.
    pub(crate) async fn run_errands(&self, program: &str, last: &LastErrand) -> Result<Vec<String>, Error> {
        let mut left = Vec::new();
        while let Some((item, errand)) = self.take_errand(program).await? {
            let earlier = last.0.lock().take().filter(|request| request.name == errand.request);
            let request = earlier.unwrap_or_else(|| Request {
                name: errand.request.clone(),
                shown_conflicts: ShownConflicts::forcing(errand.shown.clone()),
                ..self.request(&errand.options(), None)
            });
            let run = |this: Self| async move { this.run_errand(item, errand, request).await };
            let (request, why) = self.actions.tasks.detached(self, run).await?;
            *last.0.lock() = Some(request);
            left.extend(why);
        }
        Ok(left)
    }

    /// The first errand for this program that no earlier one of its request holds up.
    async fn take_errand(&self, program: &str) -> Result<Option<(String, Errand)>, StoreError> {
        let mut requests = HashSet::new();
        for (item, errand) in self.journal.read(errands).await? {
            if !requests.insert(errand.request.clone())
                || !self.catalog.program_has(errand.principal.as_deref(), &errand.tool).await
            {
                continue;
            }
            if errand.taken_by.is_some() && self.journal.read(move |journal| is_taken(journal, &errand)).await? {
                continue;
            }
            let program = program.to_owned();
            let take = move |journal: &mut Transaction<'_>| match journal.record::<Errand>(&item)? {
                Some(errand) if errand.expires < journal.now => drop_request(journal, &errand.request).map(|()| None),
                Some(errand) if !is_taken(journal, &errand)? => {
                    let errand = Errand { taken_by: Some(program.clone()), ..errand };
                    journal.put_record(&item, &errand).map(|()| Some((item.clone(), errand)))
                }
                _ => Ok(None),
            };
            if let Some(taken) = self.journal.write(self.errand_scope(), take).await? {
                return Ok(Some(taken));
            }
        }
        Ok(None)
    }

    async fn run_errand(
        &self,
        item: String,
        errand: Errand,
        mut request: Request,
    ) -> Result<(Request, Option<String>), Error> {
        let result = match errand.is_redo {
            true => Box::pin(self.redo_one(&errand.action, errand.files_only, &mut request)).await,
            false => Box::pin(self.undo_one(&errand.action, &mut request)).await,
        };
        let result = result.unwrap_or_else(UndoResult::from);
        let why = result.refusal.as_ref().filter(|_| !errand.dry_run).map(|refusal| {
            let what = if errand.is_redo { "redo" } else { "undo" };
            format!("The {what} of action {} that {} asked for is not complete: {refusal}", errand.action, errand.by)
        });
        let halts = !errand.dry_run && matches!(result.outcome, UndoOutcome::Unknown | UndoOutcome::Waits);
        let answer = Answer { is_redo: errand.is_redo, dry_run: errand.dry_run, result, expires: errand.expires };
        let record = move |journal: &mut Transaction<'_>| {
            // Those that follow may rest on this one.
            if halts {
                drop_request(journal, &errand.request)?
            } else {
                journal.tables.put_item(&item, None)?
            }
            journal.put_record(&errand.answer_item(), &answer)
        };
        self.journal.write(self.errand_scope(), record).await?;
        Ok((request, why))
    }
}

impl Errand {
    fn options(&self) -> UndoOptions {
        let (by, accept) = (self.by.clone(), self.accept.clone());
        UndoOptions { by, accept, dry_run: self.dry_run, force: self.force, ..UndoOptions::default() }
    }
}

fn drop_request(journal: &mut Transaction<'_>, request: &str) -> Result<(), StoreError> {
    let of_request = errands(journal)?.into_iter().filter(|(_, errand)| errand.request == request);
    of_request.into_iter().try_for_each(|(item, _)| journal.tables.put_item(&item, None))
}
