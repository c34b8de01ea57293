//! What people decide: approve, edit, deny, repeat and resolve.

use pawl_core::limits::EDITS_IN_A_ROW_MAX;
use pawl_core::{Action, ActionId, Approver, Event, Json, MASK, Raw, Reason, Refusal, Settler, State, gate};

use super::Actions;
use super::admit::Origin;
use crate::caller::{Caller, Fence};
use crate::error::{Error, masked, masked_error};
use crate::gate::Call;
use crate::journal::Transaction;
use crate::report::{Details, Report};
use crate::tools::Context;

/// What a person found out about an unknown action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    Done,
    Unsent,
    /// It cannot be found out.
    Abandon,
}

fn wrong_state(action: &Action, wanted: &str) -> Error {
    Refusal::new(Reason::WrongState, format!("Action {} is {}, and only {wanted}.", action.id(), action.state)).into()
}

impl Actions {
    /// Approves a proposal and, once it has enough approvals, waits for its outcome. With `edit`, those arguments run
    /// in its place. It may be asked again. An action that no longer waits is reported as it is.
    pub async fn approve(&self, id: &ActionId, by: impl Into<Approver>, edit: Option<Raw>) -> Result<Report, Error> {
        self.approve_saying(id, by, edit, None).await
    }

    /// The same, with the approver's reason.
    pub async fn approve_saying(
        &self,
        id: &ActionId,
        by: impl Into<Approver>,
        edit: Option<Raw>,
        note: Option<String>,
    ) -> Result<Report, Error> {
        let by = &by.into();
        let (action, details) = self.journal.with_secrets(id).await?;
        let id = match edit {
            Some(args) if action.state == State::Superseded => {
                self.same_edit(&action, &details, &by.name, &args).await?.unwrap_or_else(|| id.clone())
            }
            _ if !action.state.is_waiting() && (edit.is_none() || action.started.is_none()) => id.clone(),
            Some(_) if !action.state.is_waiting() => return Err(wrong_state(&action, "one that waits can be edited")),
            Some(given) if details.input_state.is_some() && details.slots.is_some() => {
                self.answer_tool(&action, &details, by, &given, note).await.map(|()| id.clone())?
            }
            Some(_) if details.input_state.is_some() => {
                let why = "Its tool's question has been answered. Approve it as it is, or deny it.";
                return Err(Refusal::new(Reason::WrongState, why).into());
            }
            Some(args) => self.edit(action, details, by, &args, note).await?,
            None if details.slots.is_some() => {
                let slots =
                    details.slots.iter().flat_map(|slots| slots.to_json().members().to_vec()).map(|(name, _)| name);
                let why = format!("Give a value for {} with the approval.", slots.collect::<Vec<_>>().join(", "));
                return Err(Refusal::new(Reason::OpenSlots, why).into());
            }
            None => self.add_approval(&action, by, note).await.map(|()| id.clone())?,
        };
        let action = self.journal.current(&id).await?;
        match action.state {
            State::Approved => self.run_approved(&id, None).await,
            State::Superseded => Ok(self.journal.report_on(action).await?),
            _ => Ok(self.journal.outcome(&id).await?),
        }
    }

    /// What the proposal became, if `by` made this very edit before and its answer was lost.
    async fn same_edit(
        &self,
        original: &Action,
        was: &Details,
        by: &str,
        args: &Raw,
    ) -> Result<Option<ActionId>, Error> {
        let successor = original.successor.as_ref().filter(|_| original.decided_by.as_deref() == Some(by));
        let Some((successor, wanted)) = successor.zip(self.edited_arguments(original, was, args).ok()) else {
            return Ok(None);
        };
        let made = self.journal.with_secrets(successor).await?.1.args.map(|made| made.to_json().canonical());
        Ok((made == Some(wanted.to_json().canonical())).then(|| successor.clone()))
    }

    /// The whole arguments that a person's edit stands for.
    fn edited_arguments(&self, original: &Action, was: &Details, args: &Raw) -> Result<Raw, Refusal> {
        let old = was.args.as_ref().map(Raw::to_json).unwrap_or_default();
        let shown = self.journal.settings.masker_of(&original.opened, &old).for_deciding().json(&old);
        let given = gate::parse_arguments(self.journal.policy(), args)?;
        let slots = was.slots.as_ref().map(Raw::to_json).unwrap_or_default();
        let only_slots = was.slots.is_some() && given.members().iter().all(|(name, _)| slots.get(name).is_some());
        let whole = if only_slots {
            Json::Object([old.members(), given.members()].concat())
        } else {
            unmask(&given, &shown, &old)?
        };
        Ok(if whole == given { args.clone() } else { Raw::from(&whole) })
    }

    /// Returns the id of what the proposal became.
    async fn edit(
        &self,
        original: Action,
        mut was: Details,
        by: &Approver,
        args: &Raw,
        note: Option<String>,
    ) -> Result<ActionId, Error> {
        if original.opened.binding.by_caller && was.diff.is_some() {
            let why =
                "The agent holds the text that it writes, so this cannot be edited. Deny it, and say what you want.";
            return Err(Refusal::new(Reason::WrongState, why).into());
        }
        self.check_edits(&original).await?;
        let stand_in = match self.catalog.lacks_program_of(&original).await {
            true => Some(Box::pin(self.with_stand_in(&original)).await?),
            false => None,
        };
        let this = stand_in.as_ref().unwrap_or(self);
        let tool = this.tool_of(&original).await?;
        let args = self.edited_arguments(&original, &was, args)?;
        let mut call = this.gate.check_against(tool, Call::of(&original, &was, args), false)?;
        // The edit is bound to the state that its approver saw, and the program reads that again before it runs.
        call.assumed_before = was.before.as_ref().filter(|_| stand_in.is_some()).map(Raw::to_json);
        if let Some(refusal) = call.observed {
            return Err(masked(refusal, &call.masker).into());
        }
        call.key = call.key.or(original.opened.key);
        if self.gate.disk.holds_format_1_files(was.snapshot.as_ref()).await {
            was.snapshot = None;
        }
        let (masker, origin) =
            (call.masker.clone(), Origin::Edit { original: original.into(), was: was.into(), by: by.clone(), note });
        let report = Box::pin(this.change(call, origin)).await.map_err(|error| masked_error(error, &masker))?;
        Ok(report.action.opened.id)
    }

    async fn check_edits(&self, action: &Action) -> Result<(), Error> {
        let first = action.opened.edits.clone();
        let count = move |journal: &mut Transaction<'_>| {
            let (mut edits, mut count) = (first.clone(), 1);
            while let Some(id) = edits.filter(|_| count < EDITS_IN_A_ROW_MAX) {
                (edits, count) = (journal.action(&id)?.opened.edits, count + 1);
            }
            Ok(count)
        };
        if self.journal.read(count).await? < EDITS_IN_A_ROW_MAX {
            return Ok(());
        }
        Err(Refusal::new(Reason::WrongState, "It has been edited too many times. Deny it, and make a new call.").into())
    }

    /// Denies a waiting action. Denying it twice is no error.
    pub async fn deny(&self, id: &ActionId, by: &str, why: Option<String>) -> Result<Report, Error> {
        let event = Event::Closed { state: State::Denied, reason: Reason::DeniedByPerson, by: Some(by.to_owned()) };
        let why = why.filter(|why| !why.trim().is_empty()).map(|why| format!("{by} denied it: {why}"));
        match self.journal.try_apply(id, event, why, None).await? {
            (action, _) if action.state == State::Denied => Ok(self.journal.report_on(action).await?),
            (action, _) => Err(wrong_state(&action, "one that waits can be denied")),
        }
    }

    /// Makes a waiting action stale, or what a person has edited it into, since its caller no longer wants it. One that
    /// does not wait is reported as it is.
    pub async fn withdraw(&self, id: &ActionId, fence: Option<&Fence>) -> Result<Report, Error> {
        let (event, mut at) = (Event::Closed { state: State::Stale, reason: Reason::Withdrawn, by: None }, id.clone());
        loop {
            let (action, _) = self.journal.try_apply(&at, event.clone(), None, fence).await?;
            match &action.successor {
                Some(successor) => at = successor.clone(),
                None => return Ok(Report { edited: at != *id, ..self.journal.report_on(action).await? }),
            }
        }
    }

    /// The same, for a caller that must not take it for withdrawn when it is too late. Asking twice is no error.
    pub async fn withdraw_or_refuse(&self, id: &ActionId) -> Result<Report, Error> {
        let report = self.withdraw(id, None).await?;
        match report.action.state.may_have_had_effect() {
            true => Err(wrong_state(&report.action, "one that waits can be withdrawn")),
            false => Ok(report),
        }
    }

    /// Settles an unknown action as a person says. That may let it be sent again, so they must be one who could approve it.
    pub async fn resolve(
        &self,
        id: &ActionId,
        by: impl Into<Approver>,
        resolution: Resolution,
    ) -> Result<Report, Error> {
        let (by, (action, details)) = (by.into(), self.journal.with_secrets(id).await?);
        if action.state == State::Unknown {
            let (policy, now) = (self.journal.policy(), self.gate.now_for(&action.opened.tool).await);
            policy.approvers.check_named(&by, &details.review(&action, policy, now).needs.quorums)?;
        }
        let by = by.name;
        let state = match resolution {
            Resolution::Done => State::Done,
            Resolution::Unsent => State::Unsent,
            Resolution::Abandon => State::Abandoned,
        };
        let event = Event::Settled {
            state,
            reason: Some(Reason::ResolvedByPerson),
            by: Settler::Person(by.clone()),
            files: None,
        };
        match self.journal.try_apply(id, event, Some(format!("{by} settled it as {state}.")), None).await? {
            (action, true) => Ok(self.journal.report_on(action).await?),
            (action, false) => Err(wrong_state(&action, "an unknown one can be resolved")),
        }
    }

    /// Does a settled action again, on purpose, as a new action of `caller`'s. Asking twice gives the same repeat.
    pub async fn repeat(&self, id: &ActionId, caller: Caller, context: Context) -> Result<Report, Error> {
        let id = self.journal.wait_while(id, |_| false, Default::default()).await?.action.opened.id;
        let (action, details) = self.journal.with_secrets(&id).await?;
        if action.opened.undoes.is_some() {
            return Err(Refusal::new(
                Reason::NotRepeatable,
                "It is a step of an undo. Ask for the undo again instead.",
            )
            .into());
        }
        if self.catalog.lacks_program_of(&action).await {
            return Err(super::in_program::absent(&action.opened.tool).into());
        }
        let args = details.args.clone().ok_or(Refusal::from(Reason::Pruned))?;
        // Whoever asks for it, it is for the same customer.
        let caller = Caller { labels: details.labels(), ..caller };
        let mut call = self.gate.check_call(Call { caller, context, ..Call::again(&action, &details, args) }).await?;
        call.key = action.opened.key;
        let masker = call.masker.clone();
        Box::pin(self.change(call, Origin::Repeat(id))).await.map_err(|error| masked_error(error, &masker))
    }
}

/// A person edits what they were shown, so a masked value that they left as it was stands for the secret.
fn unmask(given: &Json, shown: &Json, old: &Json) -> Result<Json, Refusal> {
    let none = Json::Null;
    Ok(match given {
        _ if given == shown => old.clone(),
        Json::Object(members) => {
            let member = |(name, value): &(String, Json)| {
                Ok((name.clone(), unmask(value, shown.get(name).unwrap_or(&none), old.get(name).unwrap_or(&none))?))
            };
            Json::Object(members.iter().map(member).collect::<Result<_, Refusal>>()?)
        }
        Json::Array(items) => {
            let item =
                |(at, item)| unmask(item, shown.items().get(at).unwrap_or(&none), old.items().get(at).unwrap_or(&none));
            Json::Array(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
        }
        Json::String(text) if text.contains(MASK) => {
            let why = format!(
                "An edited value holds {MASK}, which would be sent as it is. Leave that value as it was, or write it in full."
            );
            return Err(Refusal::new(Reason::InvalidArguments, why));
        }
        other => other.clone(),
    })
}
