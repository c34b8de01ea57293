//! Asks the person at the client about a proposal.
//!
//! Only on stdio: there the client runs as the same user as Pawl, who could as well type `pawl approve`. Over HTTP the
//! client is an agent's, and its word is no person's.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::limits::PROPOSER_WAIT;
use pawl_core::{State, cut};
use pawl_engine::{Engine, Error, Reply, Report};
use pawl_text::escape;
use serde_json::json;
use tokio::time::timeout;

use super::{ClientTransport, Gateway, Session};
use crate::client::{Ask, Exchange};
use crate::limits::{PERSON_WAIT, QUESTION_PART_BYTES_MAX};
use crate::wire::object::Object;
use crate::wire::protocol::Generation;

impl Session {
    /// Whether this is the one time to ask about it. A form cannot fill slots, or reach anybody but the caller.
    pub(super) fn may_ask(&self, report: &Report, exchange: &Exchange) -> bool {
        let action = &report.action;
        self.transport == ClientTransport::Stdio
            && action.state == State::Proposed
            && action.waits.as_ref().is_some_and(|waits| waits.approvals == 1)
            && report.details.slots.is_none()
            && report.details.quorums.is_none()
            && has_forms(&exchange.capabilities())
            && self.gateway.engine().policy().ask_in_client
            && self.gateway.0.asked.lock().insert(action.id().clone())
    }

    /// What the call is to be answered with, once the person has answered or has had their time.
    pub(super) async fn ask_person(&self, proposal: Report, exchange: &Arc<Exchange>) -> Reply {
        let (engine, id) = (self.gateway.engine(), proposal.action.id().clone());
        // It outlives the call, so that an answer which comes late still counts.
        let asking = tokio::spawn(ask(self.gateway.clone(), exchange.clone(), proposal.clone()));
        // A stateless client has been told `input_required` meanwhile, so nothing of its own is waiting.
        let patience = if exchange.generation() == Generation::Session { PERSON_WAIT } else { Duration::MAX };
        _ = timeout(patience, asking).await;
        let outcome = async {
            engine.journal.wait_while(&id, |state| state == State::Approved, PROPOSER_WAIT).await?;
            engine.journal.wait_while(&id, |state| state == State::Started, Duration::MAX).await
        };
        match outcome.await {
            Ok(report) => Reply::Action(Box::new(Report { edited: report.edited || proposal.edited, ..report })),
            Err(_) => match self.caller_of(exchange) {
                Ok(caller) => engine.journal.status(&id.0, &caller, Duration::ZERO).await,
                Err(refusal) => Reply::Refused(refusal),
            },
        }
    }
}

/// A client that names no mode has forms.
fn has_forms(capabilities: &str) -> bool {
    let capabilities = Object::of(capabilities);
    let modes = capabilities.object("elicitation");
    capabilities.given("elicitation").is_some() && (modes.has("form") || !modes.has("url"))
}

/// Asks until the person answers, or the proposal is settled elsewhere, which withdraws the question.
async fn ask(gateway: Gateway, exchange: Arc<Exchange>, proposal: Report) {
    // Some clients accept a form with no fields by themselves, so this one has a field.
    let reason =
        json!({ "type": "string", "title": "Reason (optional)", "description": "It is kept with your approval." });
    let form = json!({ "type": "object", "properties": { "reason": reason } });
    let params = json!({ "message": question(&proposal), "requestedSchema": form }).to_string();
    let journal = gateway.engine().journal;
    let answer = tokio::select! {
        answer = exchange.ask(Ask { method: "elicitation/create".into(), params, progress: None }) => answer,
        _ = journal.wait_while(proposal.action.id(), |state| state == State::Proposed, Duration::MAX) => return,
    };
    if let Ok(answer) = answer {
        // What keeps an answer from counting shows in the state of the action, which the call then reports.
        _ = Box::pin(record(&gateway.engine(), &proposal, &exchange.client.principal, &answer)).await;
    }
}

async fn record(engine: &Engine, asked: &Report, by: &str, answer: &str) -> Result<(), Error> {
    let (id, answer) = (asked.action.id(), Object::of(answer));
    let now = engine.journal.report(id).await?.action;
    let reason = answer.object("content").string("reason").map(|reason| cut(reason.trim())).unwrap_or_default();
    let words = Some(format!("Answered in the MCP client. {reason}").trim_end().to_owned());
    match answer.string("action").as_deref() {
        _ if now.state != State::Proposed => Ok(()),
        // An answer with fields that the form lacks is a script's, which gives the same to every question.
        _ if answer.object("content").members().any(|(name, _)| name != "reason") => Ok(()),
        // They were not told of a restart that came while the question was open.
        Some("accept") if now.server_restarted == asked.action.server_restarted => {
            engine.actions.approve_saying(id, by, None, words).await.map(drop)
        }
        Some("decline") => engine.actions.deny(id, by, words).await.map(drop),
        _ => Ok(()),
    }
}

/// The agent's text is escaped, so that it cannot pose as another line of the question.
fn question(proposal: &Report) -> String {
    let (opened, details) = (&proposal.action.opened, &proposal.details);
    let part = |text: &str| {
        let (shown, rest) = text.split_at(text.floor_char_boundary(QUESTION_PART_BYTES_MAX));
        let more = format!("… ({} bytes are NOT shown. See all with `pawl show {}`.)", rest.len(), opened.id);
        format!("{shown}{}", if rest.is_empty() { "" } else { &more })
    };
    let mut lines = vec![
        part(&proposal.ask()),
        String::new(),
        format!("Tool: {} ({})", opened.tool, opened.tier),
        format!("Arguments: {}", part(details.args.as_ref().map_or("", |args| args.get()))),
        format!("Why Pawl asks: {}", part(&proposal.why().unwrap_or_default())),
    ];
    lines.extend(details.labels.iter().map(|labels| format!("Labels: {}", part(labels.get()))));
    lines.extend(
        details.diff.iter().flat_map(|diff| Vec::from_iter(part(diff).lines().map(|line| format!("  {line}")))),
    );
    lines.push(String::new());
    lines
        .push(format!("Accept to run it, or decline to deny it. Otherwise it waits in Pawl's inbox as {}.", opened.id));
    Vec::from_iter(lines.iter().map(|line| escape(line))).join("\n")
}
