//! An action's whole story, in words, from its events.

use pawl_core::{Action, ActionId, Attempt, Event, Grantor, Opened, Reason, Settler, State, Time, cut, result};
use serde::Serialize;

use super::Query;
use crate::action::Inquiry;
use crate::journal::{Reveal, Transaction, decode, subject_of};
use crate::report::Details;
use crate::store::StoreError;
use crate::tools::NOTICED;

/// One thing that happened to an action.
#[derive(Clone, Debug, Serialize)]
pub struct TimelineEntry {
    #[serde(serialize_with = "crate::report::serialize_time")]
    pub at: Time,
    pub kind: String,
    pub by: Option<String>,
    pub text: String,
    /// Another action that it concerns.
    pub link: Option<ActionId>,
}

impl Query {
    /// Oldest first, with secrets masked. Once an action is pruned, its entries lack people's words and results.
    pub async fn timeline(&self, id: &ActionId) -> Result<Vec<TimelineEntry>, StoreError> {
        let id = self.journal.current(id).await?.opened.id;
        self.journal.read(move |journal| read_timeline(journal, &id)).await
    }
}

fn read_timeline(journal: &mut Transaction<'_>, id: &ActionId) -> Result<Vec<TimelineEntry>, StoreError> {
    let (action, mut entries) = (journal.action(id)?, Vec::new());
    for row in journal.authentic_events(&subject_of(&action), &mut Default::default())? {
        let payloads = action.payloads.iter().copied().filter(|payload| payload.0 == row.version).collect();
        let details = journal.details(&Action { payloads, ..action.clone() }, Reveal::Masked)?;
        let at = action.periods.wall(row.at);
        let mut add = |kind: &str, by: Option<&String>, text: String, link: Option<&ActionId>| {
            entries.push(TimelineEntry { at, kind: kind.to_owned(), by: by.cloned(), text, link: link.cloned() });
        };
        // Changes that Pawl noticed are stored as a call, though nobody made one.
        match (decode(&row.body, "an event")?, action.opened.tool == NOTICED) {
            (Event::Granted { opened, .. }, true) => {
                add("noticed", None, "Pawl found these changes after a call.".into(), opened.earlier.as_ref());
            }
            (Event::Settled { .. }, true) => {}
            (event, _) => describe(&event, &details, action.opened.binding.by_caller, &mut add),
        }
    }
    Ok(entries)
}

/// Takes an entry's kind, who did it, its words and its link.
type Add<'a> = dyn FnMut(&str, Option<&String>, String, Option<&ActionId>) + 'a;

fn describe(event: &Event, details: &Details, by_caller: bool, add: &mut Add<'_>) {
    let sent = if by_caller { "It was left to the agent to run" } else { "It was sent to the tool" };
    let why = |reason: Option<Reason>| details.why.clone().or(reason.map(|reason| reason.sentence().to_owned()));
    match event {
        Event::Granted { opened, attempt } => {
            describe_call(opened, add);
            add("granted", None, with_rule(grant(opened, attempt, details), details), None);
            add("sent", None, format!("{sent}."), None);
        }
        Event::Proposed { opened, waits, reason } => {
            describe_call(opened, add);
            let people =
                if waits.approvals > 1 { format!(" It needs {} approvals.", waits.approvals) } else { "".into() };
            let text = format!("{}{people}", details.waits.as_deref().unwrap_or(reason.sentence()));
            let text = if *reason == Reason::ProposedByRule { with_rule(text, details) } else { text };
            add("proposed", None, text, opened.earlier.as_ref());
        }
        Event::Approved { by, .. } => {
            let answers = details.answers.as_ref().map(|it| format!(" with the input {it}")).unwrap_or_default();
            let note = details.note.as_ref().map_or(".".into(), |note| format!(": {note}"));
            add("approved", Some(by), format!("Approved{answers}{note}"), None);
        }
        Event::InputAsked(_) => {
            add("input_required", None, details.waits.clone().unwrap_or(Reason::InputRequired.sentence().into()), None);
        }
        Event::ApprovalsRaised(needed) => {
            add("approvals_raised", None, format!("The rules now ask for {needed} approvals."), None);
        }
        Event::ApprovalsVoided(names) => {
            let text = format!("The approval of {} no longer counts under the settings.", names.join(" and of "));
            add("approvals_voided", None, text, None);
        }
        Event::ServerRestarted => add("server_restarted", None, Reason::ServerRestarted.sentence().into(), None),
        Event::Delayed => add("delayed", None, details.delay.clone().unwrap_or("It could not run yet.".into()), None),
        Event::Started(_) => add("sent", None, format!("{sent}, as it was approved."), None),
        Event::Resent { .. } => add("resent", None, "It was sent again, under the same idempotency key.".into(), None),
        Event::Closed { state, reason, by } => {
            add(&state.to_string(), by.as_ref(), why(Some(*reason)).unwrap_or_default(), None);
        }
        Event::Superseded { successor, by } => {
            add("edited", Some(by), "Edited into a new action.".into(), Some(successor))
        }
        Event::Settled { state, reason, by, .. } => {
            let error = details.result.as_ref().filter(|_| *state == State::Failed).map(result::text);
            let text = match error.or(details.error.as_ref().map(ToString::to_string)) {
                Some(error) if by_caller => cut(&error),
                None if by_caller => why(*reason).unwrap_or("The agent reported that it ran.".into()),
                Some(error) => format!("The tool answered with an error: {}", cut(&error)),
                None => why(*reason).unwrap_or("The tool answered with success.".into()),
            };
            add(&state.to_string(), if let Settler::Person(person) = by { Some(person) } else { None }, text, None);
        }
        Event::Inquired { by } => {
            let text = Inquiry::of(details).map_or("The recipient was asked.".into(), |inquiry| inquiry.words());
            add("probed", by.as_ref(), text, None);
        }
        Event::Undone { undo, by } => add("undone", Some(by), "Undone.".into(), Some(undo)),
        Event::Redone { redo, by, .. } => add("redone", Some(by), "Its undo was taken back.".into(), Some(redo)),
        Event::FilesNoted { .. } => add("files_noted", None, "Its files were compared with its snapshot.".into(), None),
        Event::SnapshotDropped => add("snapshot_dropped", None, Reason::SnapshotDropped.sentence().into(), None),
        Event::HandedOver => add("handed_over", None, "Its caller was given the outcome.".into(), None),
        Event::Joined { caller } => add("joined", Some(caller), "Another caller sent the same call.".into(), None),
        Event::Repeated { repeat } => add("repeated", None, "It was repeated on purpose.".into(), Some(repeat)),
        Event::Charged(_) => add("charged", None, "A budget that was added later counted it.".into(), None),
        Event::Erased { by } => add("erased", Some(by), "Its arguments and result were erased.".into(), None),
        Event::Refunded => add("refunded", None, "The budgets that count no failures have it back.".into(), None),
        Event::Pruned => add("pruned", None, Reason::Pruned.sentence().into(), None),
    }
}

fn describe_call(opened: &Opened, add: &mut Add<'_>) {
    let (tool, caller) = (&opened.tool, Some(&opened.caller));
    match (&opened.undoes, &opened.edits, &opened.repeats) {
        (Some(undoes), ..) if undoes.redo => {
            add("called", caller, "Asked to take another action's undo back.".into(), Some(&undoes.target));
        }
        (Some(undoes), ..) => add("called", caller, "Asked to put another action back.".into(), Some(&undoes.target)),
        (_, Some(edited), _) => add("called", caller, format!("An edit of an earlier call of `{tool}`."), Some(edited)),
        (.., Some(repeated)) => add("called", caller, format!("Called `{tool}` again, on purpose."), Some(repeated)),
        _ => add("called", caller, format!("Called `{tool}`."), None),
    }
}

fn grant(opened: &Opened, attempt: &Attempt, details: &Details) -> String {
    match attempt.grantor {
        Grantor::Tier => format!("It needed nobody, because the tool is {}.", opened.tier),
        Grantor::Rule => "A rule let it run.".into(),
        Grantor::Person => "It needed no approval, because a person asked for it.".into(),
        Grantor::Prompt => {
            format!("The person was asked at the agent's own prompt. {}", details.waits.as_deref().unwrap_or_default())
        }
        Grantor::Observe => {
            let why = details.observed.as_deref().or(opened.observed.map(Reason::sentence)).unwrap_or_default();
            format!("It ran only because Pawl was observing. {why}")
        }
    }
}

fn with_rule(text: String, details: &Details) -> String {
    // A rule is written with its own reason, which the text may have given already.
    let rule = details.rule.as_ref().map(|rule| rule.trim_end_matches(&format!(" ({text})")));
    rule.map(|rule| format!("{text} The rule: {rule}")).unwrap_or(text)
}
