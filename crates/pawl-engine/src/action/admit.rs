//! Gate steps 4 and 6, in the transaction that records the action.

use pawl_core::admit::{self, Admission, Facts, NewAction};
use pawl_core::gate::{Decision, Draw};
use pawl_core::{
    Action, ActionId, Approver, Digest, Event, Grantor, Masker, Needs, Opened, Refusal, ServerProcess, State, Waits,
};

use super::Actions;
use super::execute::Outgoing;
use super::start::{Entry, Next, StartOptions};
use crate::error::Error;
use crate::gate::{Checked, Earlier, Examined, Identity, Purpose, earlier_actions, match_earlier};
use crate::journal::{Payload, Transaction};
use crate::report::{Details, Report};
use crate::store::StoreError;

/// How a new action comes about.
#[derive(Clone)]
pub(crate) enum Origin {
    Call,
    /// Somebody does this settled action again on purpose.
    Repeat(ActionId),
    /// A person changes this proposal, and approves the result.
    Edit {
        original: Box<Action>,
        was: Box<Details>,
        by: Approver,
        note: Option<String>,
    },
}

impl Origin {
    pub(crate) fn purpose(&self) -> Purpose {
        if matches!(self, Self::Edit { .. }) { Purpose::Forecast } else { Purpose::Gate }
    }
}

pub(crate) enum Admitted {
    /// A new action: a proposal, or one that has run.
    New(Box<Report>),
    Earlier(Earlier),
}

struct Intent {
    opened: Opened,
    identity: Identity,
    origin: Origin,
    decision: Decision,
    observed: Option<Refusal>,
    details: Details,
    masker: Masker,
    /// The caller can ask a person itself.
    can_ask: bool,
    may_start: Result<(), Refusal>,
    /// See [`Tool::bindings`](crate::tools::Tool::bindings).
    bindings: [Digest; 2],
    /// What a proposal is bound to, beyond what any action is.
    server: Option<ServerProcess>,
}

impl Actions {
    pub(crate) async fn admit(
        &self,
        id: ActionId,
        call: &Checked,
        examined: Examined,
        origin: Origin,
    ) -> Result<Admitted, Error> {
        let Examined { decision, draws, binding, probed, details, locks } = examined;
        let identity = self.gate.identity(call, binding.files);
        let opened = Opened {
            id,
            run: call.run.clone(),
            connection: call.caller.connection.clone(),
            tool: call.tool.name.clone(),
            tier: call.tool.tier,
            caller: call.caller.name.clone(),
            content: identity.content,
            key: identity.key,
            labels: identity.labels,
            epoch: self.journal.policy().epoch,
            binding,
            address: Some(call.tool.address),
            earlier: None,
            repeats: if let Origin::Repeat(id) = &origin { Some(id.clone()) } else { None },
            edits: if let Origin::Edit { original, .. } = &origin { Some(original.id().clone()) } else { None },
            undoes: None,
            observed: None,
        };
        let (timeout, fence, scopes) = (call.tool.timeout(), call.caller.fence.clone(), identity.scopes());
        let (observed, masker) = (call.observed.clone(), call.masker.clone());
        let outgoing = Outgoing::of(call, &details, self.deadline(timeout));
        let (can_ask, may_start) = (call.can_ask(), call.may_start());
        let (bindings, server) = (call.tool.bindings(&self.journal.settings), self.watch_server(&call.tool));
        let intent = Box::new(Intent {
            opened,
            identity,
            origin,
            decision,
            observed,
            details,
            masker,
            can_ask,
            may_start,
            bindings,
            server,
        });
        let options = StartOptions {
            timeout,
            draws,
            probed,
            fence,
            scopes,
            runs_elsewhere: call.runs_elsewhere(),
            has_happened: false,
        };
        let decide = move |journal: &mut Transaction<'_>, options: &StartOptions, allowed| {
            intent.decide(journal, &options.draws, allowed)
        };
        self.tasks
            .detached(self, |this| async move {
                let admitted = this.run(options, decide, outgoing, locks).await?;
                if let Err(Admitted::New(_)) = admitted {
                    this.local.proposed.notify_one();
                }
                Ok(admitted.map_or_else(|answer| answer, Admitted::New))
            })
            .await
    }
}

impl Intent {
    /// Records it if it is a proposal.
    fn decide(
        &self,
        journal: &mut Transaction<'_>,
        draws: &[Draw],
        allowed: Result<(), Refusal>,
    ) -> Result<Next<Admitted>, StoreError> {
        let mut new = match (self.admission(journal)?, allowed) {
            (Admission::Earlier(action), _) => return Ok(Next::Answer(Admitted::Earlier(self.answered_by(&action)))),
            (Admission::Refused(refusal), _) | (_, Err(refusal)) => return Ok(Next::Refuse(refusal)),
            (Admission::New(new), Ok(())) => new,
        };
        // A proposal with open slots cannot be counted yet. Every proposal meets the budgets again when it is claimed.
        if self.details.slots.is_none() {
            new.decision = journal.within_budgets(new.decision, draws)?;
        }
        let NewAction { decision, observed, earlier, .. } = new.under_mode();
        if let (Decision::Grant(_), Err(refusal)) = (&decision, &self.may_start) {
            return Ok(Next::Refuse(refusal.clone()));
        }
        let (mut opened, mut details) = (Box::new(Opened { earlier, ..self.opened.clone() }), self.details.clone());
        (opened.observed, details.observed) = observed.map(|refusal| (refusal.reason, refusal.why)).unzip();
        if opened.observed.is_some() {
            journal.mark_observed()?;
        }
        let settings = journal.settings;
        let payload = |details| Payload::new(details, &settings.key, &self.masker, &self.opened.id.0);
        let (why, approvals) = match decision {
            Decision::Refuse(refusal) => return Ok(Next::Refuse(refusal)),
            Decision::Grant(grantor) => return Ok(Next::Start(Entry::New(opened, grantor, payload(details)?.into()))),
            // A person who has to be shown an earlier action is asked where that can be done.
            // Nor can a prompt tell who answers it.
            Decision::Propose { why, approvals: 1 }
                if self.can_ask && opened.earlier.is_none() && details.quorums.is_none() =>
            {
                let payload = payload(Details { waits: Some(why.why), ..details })?;
                return Ok(Next::Start(Entry::New(opened, Grantor::Prompt, payload.into())));
            }
            Decision::Propose { why, approvals } => (why, approvals),
        };
        let needs = self.needs(journal);
        details.quorums = Some(needs.quorums.clone()).filter(|quorums| !quorums.is_empty());
        let payload = payload(Details { waits: Some(why.why), ..details })?;
        let mut waits =
            Waits { approvals, expires: journal.now + settings.policy.proposal_ttl, proposer: settings.owner.clone() };
        opened.binding.server = self.server;
        // An edit is meant for the server that its proposal was, which only the proposer can reach.
        if let Origin::Edit { original, .. } = &self.origin {
            opened.binding.server = original.opened.binding.server.filter(|_| !original.server_restarted);
            if let (Some(_), Some(first)) = (opened.binding.server, &original.waits) {
                waits.proposer = first.proposer.clone();
            }
        }
        let mut action = journal.open(&Event::Proposed { opened, waits, reason: why.reason }, &payload)?;
        // An edit replaces its proposal, and the editor approves it.
        if let Origin::Edit { original, by, note, .. } = &self.origin {
            let (mut original, successor) = (journal.action(original.id())?, action.id().clone());
            journal.apply(&mut original, &Event::Superseded { successor, by: by.name.clone() }, None)?;
            let approved = settings.policy.approvers.identify(by, &needs).approval();
            journal.try_apply(&mut action, &approved, Details::noting(note.clone()))?;
        }
        Ok(Next::Answer(Admitted::New(Box::new(Report::new(action, payload.shown)))))
    }

    /// Whom the rules ask for. An edit is no way round those whom its proposal needed.
    fn needs(&self, journal: &Transaction<'_>) -> Needs {
        let inherited = match &self.origin {
            Origin::Edit { original, was, .. } => {
                was.needs_before_edit(original, &journal.settings.policy, journal.clock.wall())
            }
            Origin::Call | Origin::Repeat(_) => Needs::default(),
        };
        inherited.and(1, self.details.quorums.as_deref().unwrap_or_default())
    }

    /// Gathers the facts, and asks the core.
    fn admission(&self, journal: &mut Transaction<'_>) -> Result<Admission, StoreError> {
        let call = &self.identity;
        let mut earlier = earlier_actions(journal, call)?;
        earlier.retain(|other| Some(other.action.id()) != self.opened.edits.as_ref());
        let found = match_earlier(journal, call, &earlier);
        let (policy, observed) = (&journal.settings.policy, self.observed.as_ref());
        let facts =
            Facts { policy, caller: &call.caller, decision: &self.decision, observed, earlier: &earlier, found };
        Ok(match &self.origin {
            Origin::Call => admit::call(&facts),
            Origin::Repeat(id) => {
                let (repeated, mut existing) = (journal.current(id)?, None);
                if let Some(repeat) = &repeated.repeat {
                    let repeat = journal.action(repeat).and_then(|repeat| journal.successor(repeat))?;
                    let mut repeat = journal.refresh(repeat)?;
                    call.mark_handed_over(&mut repeat, journal.now);
                    let has_moved = call.has_moved_since(&repeat);
                    existing = Some((repeat, has_moved));
                }
                admit::repeat(&facts, &repeated, existing)
            }
            Origin::Edit { original, was, by, .. } => {
                let mut original = journal.current(original.id())?;
                let same_read = was.check == self.details.check || was.has_moved(&self.details);
                let same_paths = was.roots() == self.details.roots();
                let mut proposed = original.opened.binding.clone();
                if self.bindings.contains(&proposed.tool) {
                    proposed.tool = self.opened.binding.tool;
                }
                if let Some(reason) = admit::drift(&proposed, &self.opened.binding, same_read, same_paths) {
                    journal.try_apply(&mut original, &Event::Closed { state: State::Stale, reason, by: None }, None)?;
                }
                admit::edit(&facts, &original, by, &self.needs(journal))
            }
        })
    }

    fn answered_by(&self, action: &Action) -> Earlier {
        let earlier = Earlier::of(action, &self.identity);
        match self.origin {
            Origin::Call => earlier,
            Origin::Repeat(_) => Earlier { was_handed_over: action.handed_over.is_some(), ..earlier },
            Origin::Edit { .. } => Earlier { edited: false, ..earlier },
        }
    }
}
