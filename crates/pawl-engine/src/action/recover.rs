//! Settles unknown actions by evidence, and says what each attempt found.

use std::time::Duration;

use pawl_core::limits::{INQUIRY_SAW_BYTES_MAX, NOTES_PER_ACTION_MAX};
use pawl_core::recover::{self, Finding, ProbeResult, Probing};
use pawl_core::{Action, ActionId, Event, Json, Masker, Probe, Raw, Scope, Settler, State, cut, gate};
use serde::{Deserialize, Serialize};

use super::Actions;
use crate::caller::Fence;
use crate::error::Error;
use crate::journal::{Payload, Reveal, Transaction};
use crate::report::{Details, Report, format_time};
use crate::store::{Listing, StoreError};
use crate::tools::ProbeAnswer;

/// What came of one attempt to settle an unknown action, with secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    pub finding: Finding,
    /// The finding, for a person.
    pub why: String,
    pub at: String,
    /// The value or the error that came back.
    pub saw: Option<Raw>,
}

impl Inquiry {
    /// The last one on record.
    pub fn of(details: &Details) -> Option<Self> {
        serde_json::from_str(details.inquiry.as_ref()?.get()).ok()
    }

    /// Why, and what was seen.
    pub fn words(&self) -> String {
        let saw = self.saw.as_ref().map(|saw| format!(" The answer was: {}", cut(&saw.to_json().to_text())));
        format!("{}{}", self.why, saw.unwrap_or_default())
    }

    /// It is dated when it is recorded.
    fn new(finding: Finding, saw: Option<Json>, masker: &Masker) -> Self {
        let saw = saw.map(|saw| {
            let mut masker = masker.clone();
            masker.learn(&saw);
            let saw = masker.json(&saw);
            let raw = Raw::from(&saw);
            if raw.get().len() <= INQUIRY_SAW_BYTES_MAX { raw } else { Raw::of(&cut(&saw.to_text())) }
        });
        Self { finding, why: finding.sentence().to_owned(), at: String::new(), saw }
    }
}

/// Who asks, and under which lease. Pawl's own attempts have no name.
#[derive(Clone)]
struct Asker {
    by: Option<String>,
    fence: Option<Fence>,
}

impl Actions {
    /// Tries to settle one action, if it is unknown, and reports it.
    pub async fn settle(&self, id: &ActionId, fence: Option<&Fence>) -> Result<Report, Error> {
        self.recover(id, fence).await?;
        Ok(self.journal.report(id).await?)
    }

    /// The same, for a person. The report's inquiry is this one, even if it was not recorded.
    pub async fn inquire(&self, id: &ActionId, by: &str) -> Result<Report, Error> {
        let inquiry = self.investigate(id, Some(by), None).await?;
        let mut report = self.journal.report(id).await?;
        report.details.inquiry = inquiry.map(|inquiry| Raw::of(&inquiry)).or(report.details.inquiry);
        Ok(report)
    }

    /// Whether its tool has a probe, or deduplicates, in any of its cases.
    pub fn can_settle(&self, action: &Action) -> bool {
        self.journal
            .policy()
            .tools
            .get(&action.opened.tool)
            .is_some_and(|tool| tool.with_cases().any(|case| case.probe.is_some() || case.idempotent.is_some()))
    }

    /// Tries to settle an unknown action on Pawl's own account.
    pub(crate) async fn recover(&self, id: &ActionId, fence: Option<&Fence>) -> Result<(), Error> {
        self.investigate(id, None, fence).await.map(drop)
    }

    /// `None` if the action is not unknown, or nobody asked and there is no way to find out.
    async fn investigate(
        &self,
        id: &ActionId,
        by: Option<&str>,
        fence: Option<&Fence>,
    ) -> Result<Option<Inquiry>, Error> {
        let (action, details) = self.journal.with_secrets(id).await?;
        let is_elsewhere = self.catalog.lacks_program_of(&action).await;
        if action.state != State::Unknown || (by.is_none() && (is_elsewhere || !self.can_settle(&action))) {
            return Ok(None);
        }
        let asker = Asker { by: by.map(str::to_owned), fence: fence.cloned() };
        let args = details.args.as_ref().map(Raw::to_json).unwrap_or_default();
        let masker = self.journal.settings.masker_of(&action.opened, &args);
        let note = async |finding, saw| self.note(id, Inquiry::new(finding, saw, &masker), &asker).await.map(Some);
        if is_elsewhere {
            let remembered = self.journal.remembered_tool(&action).await?;
            let has_way = remembered.is_none_or(|tool| tool.policy.probe.is_some() || tool.policy.idempotent.is_some());
            let why = "Only the tool's program can ask. It does so when it starts, and when it makes the call again.";
            return if has_way { note(Finding::Unreadable, Some(why.into())) } else { note(Finding::NoWay, None) }
                .await;
        } else if !self.can_settle(&action) {
            return note(Finding::NoWay, None).await;
        }
        // Evidence counts only from the recipient that the action was sent to, asked as it was then.
        let tool = match self.catalog.own_tool(&action.opened.tool).await {
            Ok(tool) if tool.is_tool_of(&action, &self.journal.settings) => tool,
            Err(refusal) if refusal.reason == pawl_core::Reason::ToolUnavailable => {
                return note(Finding::Unreadable, Some(refusal.why.into())).await;
            }
            _ => return note(Finding::SettingsChanged, None).await,
        };
        let scope = details.scope(&action.opened, self.journal.policy());
        let (tool, _) = tool.for_call(&scope, &self.journal.settings);
        if tool.policy.probe.is_none() && tool.policy.idempotent.is_none() {
            return note(Finding::NoWay, None).await;
        }
        let mut probed = None;
        if let Some(probe) = &tool.policy.probe {
            // `timeout` may have been lowered since it was sent. A resend moves the deadline, which then says nothing.
            let sent = action.attempt.as_ref().zip(action.started).filter(|_| tool.policy.idempotent.is_none());
            let had = sent.map_or(0, |(attempt, started)| attempt.deadline.0.abs_diff(started.0));
            let timeout = tool.timeout().max(Duration::from_micros(had));
            let masker = self.journal.masker_for(&probe.call, &args).with_secrets(&tool.policy.secret, &args);
            probed = Some(self.settle_by_probe(&action, probe, &scope, timeout, masker, &asker).await?);
        }
        if tool.policy.idempotent.is_none() || self.journal.current(id).await?.state != State::Unknown {
            return Ok(probed);
        }
        let allowed = gate::check_denials(tool.rules(self.journal.policy()), &scope).is_ok();
        let resent = if allowed { Box::pin(self.resend(&action, &details, tool, fence)).await? } else { None };
        match resent {
            Some(report) if report.action.state == State::Done => note(Finding::Resent, None).await,
            Some(report) => note(Finding::ResendFailed, report.why().map(Json::from)).await,
            None if probed.is_some() => Ok(probed),
            None => note(Finding::ResendNotPossible, None).await,
        }
    }

    async fn note(&self, id: &ActionId, inquiry: Inquiry, asker: &Asker) -> Result<Inquiry, Error> {
        let (id, asker) = (id.clone(), asker.clone());
        let scopes = self.journal.fence_scopes(asker.fence.as_ref());
        let note = move |journal: &mut Transaction<'_>| {
            let mut action = journal.action(&id)?;
            record_inquiry(journal, &mut action, inquiry.clone(), &asker)
        };
        Ok(self.journal.write(scopes, note).await?)
    }

    async fn settle_by_probe(
        &self,
        action: &Action,
        probe: &Probe,
        scope: &Scope<'_>,
        timeout: Duration,
        masker: Masker,
        asker: &Asker,
    ) -> Result<Inquiry, StoreError> {
        let (id, attempt) = (action.id().clone(), action.attempt.clone());
        let (first, deadline) = attempt.map(|attempt| (attempt.probed, attempt.deadline)).unwrap_or_default();
        // The quiet time must be over before the question is asked, not just before its answer is recorded.
        let clock = self.journal.clock().await?;
        let quiet_from =
            probe.quiet.map(|quiet| recover::quiet_from(clock.latest(deadline - timeout), timeout, quiet.0));
        let quiet = quiet_from.is_some_and(|from| clock.now >= from);
        let ProbeAnswer { question, probe_result, saw } = self.catalog.probe(probe, scope, &action.opened.caller).await;
        let (scopes, asker) = (self.journal.fence_scopes(asker.fence.as_ref()), asker.clone());
        let settle = move |journal: &mut Transaction<'_>| {
            let mut action = journal.action(&id)?;
            let resent = action.attempt.as_ref().map(|attempt| attempt.deadline) != Some(deadline);
            let finding = Finding::of(&Probing {
                first: first.as_ref(),
                same_question: first.as_ref().map(|first| first.question) == question,
                now: &probe_result,
                quiet: quiet && !resent,
                has_rival: probe_result == ProbeResult::Found && has_rival(journal, &action, timeout)?,
            });
            let mut inquiry = Inquiry::new(finding, Some(saw.clone()), &masker);
            match (finding, &probe_result, quiet_from) {
                (Finding::Partial, ProbeResult::Partial(why), _) => {
                    inquiry.why +=
                        &format!(" It is partial because {why}. A probe should ask for just the one record.");
                }
                (Finding::NotFoundYet, _, Some(from)) if !quiet => {
                    inquiry.why += &format!(" Ask again after {:.19}Z.", format_time(action.periods.wall(from)));
                }
                (Finding::NotFoundYet, _, None) => inquiry.why += " The probe has no `quiet` that says for how long.",
                _ => {}
            }
            let inquiry = record_inquiry(journal, &mut action, inquiry, &asker)?;
            let may_settle = action.state == State::Unknown && journal.check_fence(asker.fence.as_ref())?.is_ok();
            if let Some((state, reason)) = finding.proves().filter(|_| may_settle) {
                let settled = Event::Settled { state, reason: Some(reason), by: Settler::Probe, files: None };
                let payload = Payload::new(Details::default(), &journal.settings.key, &journal.settings.masker, "")?;
                journal.apply(&mut action, &settled, Some(&payload))?;
            }
            Ok(inquiry)
        };
        self.journal.write(scopes, settle).await
    }
}

/// Dates it, and records it if a person asked or the finding is new. A caller that polls adds nothing.
fn record_inquiry(
    journal: &mut Transaction<'_>,
    action: &mut Action,
    inquiry: Inquiry,
    asker: &Asker,
) -> Result<Inquiry, StoreError> {
    let inquiry = Inquiry { at: format_time(journal.clock.wall()), ..inquiry };
    let last = Inquiry::of(&journal.details(action, Reveal::Masked)?);
    let is_new = asker.by.is_some() || last.is_none_or(|last| last.finding != inquiry.finding);
    let has_room = action.payloads.len() < NOTES_PER_ACTION_MAX || inquiry.finding.proves().is_some();
    let event = Event::Inquired { by: asker.by.clone() };
    if is_new && has_room && action.accepts(&event) && journal.check_fence(asker.fence.as_ref())?.is_ok() {
        let details = Details { inquiry: Some(Raw::of(&inquiry)), ..Details::default() };
        let payload = Payload::new(details, &journal.settings.key, &Masker::default(), &action.id().0)?;
        journal.apply(action, &event, Some(&payload))?;
    }
    Ok(inquiry)
}

/// Whether another action with the same probe may have made the effect that the probe found.
fn has_rival(journal: &mut Transaction<'_>, action: &Action, timeout: Duration) -> Result<bool, StoreError> {
    // A rival may have been proposed long before it started, and may have been in flight when this one began.
    let since = journal.clock.before(action.created, journal.settings.policy.proposal_ttl);
    let (first_probe, mut found) =
        (journal.clock.before(action.created, timeout + pawl_core::limits::STORE_BUSY_WAIT), false);
    let mut visit = |_: &mut Transaction<'_>, other: Action| {
        found |= other.created >= since && recover::is_rival(action, &other, first_probe);
        Ok(())
    };
    journal.each_recent_action(first_probe, &mut visit)?;
    for state in [State::Started, State::Unknown, State::Abandoned] {
        journal.each_action(Listing { state: Some(state), since: Some(since), ..Listing::default() }, &mut visit)?;
    }
    Ok(found)
}
