//! Looks at what a call would change, and applies the rules: the `before` read, gate steps 3 and 5, and the snapshot.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::gate::{self, Decision, Draw};
use pawl_core::limits::DIFF_BYTES_MAX;
use pawl_core::{ActionId, Binding, Grantor, Json, Mode, Probed, Raw, Reason, Refusal, Rule, Scope, Then, Tier, cut};

use super::Gate;
use super::check::Checked;
use super::files::{Taken, despite_losses};
use super::locks::{LockSet, Locks};
use crate::report::{Details, plain_question};
use crate::tools::{PlannedCall, plan_calls};

/// What is to be done with the findings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// It runs now if the rules grant it.
    Gate,
    /// It runs now, on a person's approval.
    Claim,
    /// It does not run now.
    Forecast,
}

/// All that the transaction that records a call needs to know of the world.
pub(crate) struct Examined {
    pub(crate) decision: Decision,
    pub(crate) draws: Vec<Draw>,
    pub(crate) binding: Binding,
    pub(crate) probed: Option<Probed>,
    pub(crate) details: Details,
    /// They keep others off the target until the action has run.
    pub(crate) locks: Locks,
}

impl Examined {
    /// Whether the file already has the text, or the call is its own undo.
    pub(crate) fn changes_nothing(&self, checked: &Checked) -> bool {
        let is_itself = |undo: &PlannedCall| {
            undo.call == checked.tool.name && undo.args.to_json().canonical() == checked.args.canonical()
        };
        self.details.diff.as_deref() == Some("")
            || (self.details.before.is_some()
                && matches!(self.details.undo.as_deref(), Some([undo]) if is_itself(undo)))
    }
}

impl Gate {
    /// `patience` is how long to wait for another action on the same target.
    pub(crate) async fn examine(
        &self,
        checked: &mut Checked,
        id: &ActionId,
        purpose: Purpose,
        patience: Duration,
    ) -> Result<Examined, Refusal> {
        if purpose != Purpose::Forecast {
            self.journal.count_new_budgets().await;
        }
        let (policy, tool, mut locks) = (self.journal.policy(), checked.tool.clone(), Locks::default());
        let mut details = Details { args: Some(checked.raw.clone()), ..Details::default() };
        if let Some(named) = LockSet::named(&tool) {
            locks.take(&self.disk.home, &named, patience).await?;
        }
        let read = match tool.policy.has_before() {
            true => Box::pin(self.read_before(checked, &mut locks, purpose, patience)).await.map(Some),
            false => Ok(None),
        };
        let (check, before) = checked.tolerate(policy, read)?.flatten().unzip();
        before.iter().for_each(|before| checked.masker.learn(before));
        (details.check, details.before) = (check, before.as_ref().map(Raw::from));

        details.view = details.state_read(Some(&tool.policy)).map(|view| view.digest());

        checked.before = before.map(Arc::new);
        self.read_clock(checked).await;
        (details.labels, details.called_at) = (checked.caller.labels.to_raw(), checked.called_at.or(checked.now));

        let call = checked.clone();
        let (scope, before) = (call.scope(policy).with_action(id), call.before.as_deref());
        let rules = gate::rules_before_slots(tool.rules(policy), &call.open_slots, &scope);
        checked.tolerate(policy, gate::check_denials(&rules, &scope))?;
        let places = checked.tolerate(policy, self.places(&call, &scope))?.flatten();
        details.undo = checked.tolerate(policy, plan_undo(&call, &scope))?.flatten();
        let awaits_result = details.undo.is_none() && !tool.policy.undo.is_empty();
        details.no_undo = awaits_result.then(|| "it needs the result, and none is on record".to_owned());
        details.recipient = (!tool.policy.undo.is_empty()).then(|| tool.recipient(self.journal.key()));
        let mut decision = gate::decide(policy.mode, tool.tier, &rules, &scope).judged(call.waits());
        details.rule = deciding_rule(&decision, checked.observed.as_ref(), &rules, &scope);
        details.quorums = Some(gate::quorums(policy, &rules, &scope)).filter(|quorums| !quorums.is_empty());
        if let Some(judged) = &call.judged {
            (details.beyond_undo, details.not_covered) = (judged.beyond_undo.clone(), judged.not_covered.clone());
        }
        if !call.open_slots.is_empty() {
            decision = decision.asking(Reason::OpenSlots);
            details.slots = Some(slot_schemas(&call));
        }
        if matches!(decision, Decision::Grant(_))
            && !call.reaches_project()
            && let Some(why) = self.code_files.check(&tool, &call.args, places.as_deref())
        {
            decision = decision.asking(why);
        }
        let goes_ahead = |decision: &Decision| {
            matches!(decision, Decision::Grant(_)) || policy.mode == Mode::Observe || call.can_ask()
        };
        let mut runs = purpose == Purpose::Claim || (purpose == Purpose::Gate && goes_ahead(&decision));
        if purpose == Purpose::Claim {
            decision = Decision::Grant(Grantor::Person);
        }
        if let Some(places) = places {
            locks.take(&self.disk.home, &LockSet::paths(&places), patience).await?;
            let taken = Box::pin(self.take_snapshot(&call, &scope, places, runs)).await;
            if let Some(Taken { mut snapshot, diff, losses }) = checked.tolerate(policy, taken)? {
                if !losses.is_empty() && purpose != Purpose::Claim {
                    decision = despite_losses(decision, tool.tier, &losses);
                    if !goes_ahead(&decision) {
                        (runs, snapshot) = (false, snapshot.unsaved());
                    }
                }
                (details.snapshot, details.diff) = (Some(snapshot), diff);
            }
        }
        if let Some(content) =
            call.unstated().filter(|_| !runs && call.executor.as_ref().is_some_and(|it| it.shows_content))
        {
            let (shown, left_off) = content.split_at(content.floor_char_boundary(DIFF_BYTES_MAX));
            let more = (!left_off.is_empty()).then(|| format!("\n… and {} bytes more", left_off.len()));
            details.diff = Some(shown.to_owned() + &more.unwrap_or_default());
        }
        details.ask = question(&call, before, &scope).or_else(|| Some(call.judged.as_ref()?.ask.clone()));
        let probed = if runs { self.catalog.probe_first(&tool, &scope, &call.caller.name).await } else { None };
        let key = self.journal.key();
        let binding = Binding {
            before: before.map(|before| key.digest("before", &[before.canonical().as_bytes()])),
            files: details.snapshot.as_ref().map(|taken| taken.digest(key)),
            ..tool.bind(&self.journal.settings)
        };
        let draws = self.journal.settings.draws(&tool.name, tool.tier, &call.caller.connection, &scope);
        Ok(Examined { decision, draws, binding, probed, details, locks })
    }
}

/// In words, for the action's story.
fn deciding_rule(decision: &Decision, observed: Option<&Refusal>, rules: &[Rule], scope: &Scope<'_>) -> Option<String> {
    let then = match decision {
        _ if observed.is_some_and(|refusal| refusal.reason == Reason::DeniedByRule) => Then::Deny,
        Decision::Propose { why, .. } if why.reason == Reason::ProposedByRule => Then::Propose,
        Decision::Grant(Grantor::Rule) => Then::Allow,
        _ => return None,
    };
    gate::deciding_rule(rules, then, scope).map(Rule::to_string)
}

/// The undo, if it can be worked out before the action runs. A tool that runs unasked because it is reversible must
/// not run if it turns out not to be.
fn plan_undo(call: &Checked, scope: &Scope<'_>) -> Result<Option<Vec<PlannedCall>>, Refusal> {
    let (tool, plans) = (&call.tool, &call.tool.policy.undo);
    let reversible = tool.tier == Tier::Reversible && call.judged.is_none();
    if plans.is_empty() && reversible && tool.policy.snapshot.is_none() {
        let why = format!(
            "`{}` is reversible, and declares no `undo` or `snapshot`. Add one, or change its tier.",
            tool.name
        );
        return Err(Refusal::new(Reason::ToolUnavailable, why));
    }
    if plans.is_empty()
        || !call.open_slots.is_empty()
        || plans.iter().flat_map(|plan| &plan.args).any(|args| args.names("result"))
    {
        return Ok(None);
    }
    match plan_calls(plans, scope) {
        Err(error) if reversible => Err(Refusal::new(
            Reason::NoUndo,
            format!("Nothing was run, because its undo cannot be worked out: {error}."),
        )),
        planned => Ok(planned.ok()),
    }
}

/// The tool's `ask`, with the caller's labels. Secrets are masked before they can be cut or recombined.
fn question(call: &Checked, before: Option<&Json>, scope: &Scope<'_>) -> Option<String> {
    let ask = call.tool.policy.ask.as_ref();
    if ask.is_none() && call.labels.is_empty() {
        return None;
    }
    let masker = call.masker.for_deciding();
    let mut args = masker.json(&call.args);
    if let Json::Object(members) = &mut args {
        members.extend(call.open_slots.iter().map(|slot| (slot.clone(), format!("[{slot}]").into())));
    }
    let spell = |_: &str, value: &Json| Ok(cut(&masker.json(value).to_text()));
    let before = before.map(|before| masker.json(before));
    let labels = masker.json(&call.caller.labels.to_json());
    let scope = scope.clone().with("args", &args).with("before", before.as_ref()).with("labels", &labels);
    let asked = ask.and_then(|ask| ask.render_with(&scope, spell).ok());
    let mut question = asked.unwrap_or_else(|| plain_question(&call.tool.name, &args));
    for (name, label) in &call.labels {
        let id = args.get(name).map(|id| cut(&id.to_text())).unwrap_or_default();
        question += &format!(" ({name} {id}: {})", cut(label));
    }
    Some(question)
}

fn slot_schemas(call: &Checked) -> Raw {
    let definition = call.tool.definition.raw.to_json();
    let schema_of = |slot: &String| definition.get("inputSchema")?.get("properties")?.get(slot).cloned();
    Raw::from(&Json::Object(
        call.open_slots.iter().map(|slot| (slot.clone(), schema_of(slot).unwrap_or(Json::object([])))).collect(),
    ))
}
