//! Decides, of all that holds the text, what goes and what unfinished work still needs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use pawl_core::{Action, ActionId, State};
use pawl_limits::audit::RUN_IDLE_MIN;

use super::search::{InEvents, is_in_file};
use super::{Left, Needle};
use crate::audit::Audit;
use crate::audit::prune::Pack;
use crate::journal::Transaction;
use crate::store::StoreError;
use crate::undo::waiting_for_programs;
use crate::units::{Message, Units};

#[derive(Default)]
pub(super) struct Plan {
    /// Those that lose their payloads and snapshots, oldest first.
    pub(super) actions: Vec<ActionId>,
    /// Those that lose only their snapshots, since nothing else of them holds the text.
    pub(super) snapshots: Vec<ActionId>,
    /// Each with the version of its last record.
    pub(super) runs: Vec<(String, u64)>,
    pub(super) messages: Vec<Message>,
    /// Snapshots of format 1 that hold the text.
    pub(super) packs: Vec<Pack>,
    pub(super) left: Vec<Left>,
    pub(super) names: BTreeSet<String>,
    pub(super) snapshots_elsewhere: usize,
}

/// An action that may have to go.
struct Candidate {
    id: ActionId,
    /// Itself, or the action whose undo it is a step of. Those that share one hold the same data, and go together.
    target: ActionId,
    run: String,
    state: State,
}

#[derive(Default)]
struct Survey {
    /// Newest first.
    candidates: Vec<Candidate>,
    /// The targets of the actions that hold the text.
    targets: HashSet<ActionId>,
    /// The targets and the runs of unsettled actions.
    unsettled: HashSet<ActionId>,
    unsettled_runs: HashSet<String>,
}

impl Survey {
    /// An undo's steps are newer than their target, so they are met first.
    fn take(&mut self, action: Action, holds_text: bool, in_snapshot: bool) {
        let (opened, state) = (action.opened, action.state);
        let target = opened.undoes.map_or_else(|| opened.id.clone(), |undoes| undoes.target);
        self.targets.extend(holds_text.then(|| target.clone()));
        if !state.is_settled() {
            self.unsettled.insert(target.clone());
            self.unsettled_runs.insert(opened.run.clone());
        }
        if !action.payloads.is_empty() && (in_snapshot || target != opened.id || self.targets.contains(&target)) {
            self.candidates.push(Candidate { id: opened.id, target, run: opened.run, state });
        }
    }
}

impl Audit {
    pub(super) async fn plan_erasure(&self, needle: &Needle) -> Result<Plan, StoreError> {
        let InEvents { mut actions, runs, names } = self.search_events(needle).await?;
        let mut plan = Plan { names, ..Plan::default() };
        for pack in self.packs()? {
            if is_in_file(needle, &pack.path).map_err(|error| self.unprunable(&error))? {
                actions.insert(pack.action.clone());
                plan.packs.push(pack);
            }
        }
        let in_snapshots = self.actions_by_snapshot(needle, &mut plan).await?;
        let mut survey = Survey::default();
        self.visit_actions(|action| {
            let holds_text = actions.contains(action.id()) || needle.is_in(&action.opened.run);
            let in_snapshot = in_snapshots.contains(action.id());
            survey.take(action, holds_text, in_snapshot);
        })
        .await?;
        let look =
            |journal: &mut Transaction<'_>| Ok((waiting_for_programs(journal)?, journal.clock.ago(RUN_IDLE_MIN)));
        let (undos, idle) = self.journal.inspect(look).await?;
        survey.unsettled.extend(undos);

        let of_messages = self.plan_messages(needle, &mut plan).await?;
        let mut busy_runs = BTreeMap::new();
        for (name, run) in runs {
            let why = match of_messages.get(&name) {
                Some(true) => Some("a worker has yet to finish its message"),
                _ if run.has_ended => None,
                _ if survey.unsettled_runs.contains(&name) => Some("it waits for an action that is not settled"),
                None if run.at > idle => Some("it is unfinished, and has taken a step within the last hour"),
                _ => None,
            };
            match why {
                Some(why) if run.holds_text => plan.left.push(Left::new("run", &name, why)),
                None if run.holds_text => plan.runs.push((name.clone(), run.version)),
                _ => {}
            }
            busy_runs.extend(why.map(|why| (name, why)));
        }

        for Candidate { id, target, run, state } in survey.candidates.into_iter().rev() {
            let is_whole = survey.targets.contains(&target);
            match busy_runs.get(&run) {
                _ if !is_whole && !in_snapshots.contains(&id) => {}
                _ if !state.is_settled() => plan.left.push(Left::new("action", &id.0, &format!("it is {state}"))),
                _ if survey.unsettled.contains(&target) => {
                    plan.left.push(Left::new("action", &id.0, "an undo that is not settled needs it"));
                }
                Some(why) => plan.left.push(Left::new("action", &id.0, &format!("its run needs it, as {why}"))),
                None if is_whole => plan.actions.push(id),
                None => plan.snapshots.push(id),
            }
        }
        Ok(plan)
    }

    /// The actions whose snapshots on this machine hold the text.
    async fn actions_by_snapshot(&self, needle: &Needle, plan: &mut Plan) -> Result<HashSet<ActionId>, StoreError> {
        let all = self.journal.inspect(|journal| journal.indexed_snapshots()).await?.len();
        let own = self.retention.own_snapshots().await?;
        plan.snapshots_elsewhere = all.saturating_sub(own.len());
        let found = self.search_snapshots(needle, own.iter().flat_map(|it| it.references.clone()).collect()).await?;
        Ok(own.into_iter().filter(|it| it.references.iter().any(|it| found.contains(it))).map(|it| it.action).collect())
    }

    /// Gives the run of each message, with whether a worker is to go on with it.
    async fn plan_messages(&self, needle: &Needle, plan: &mut Plan) -> Result<HashMap<String, bool>, StoreError> {
        let mut runs = HashMap::new();
        for pending in (Units { journal: self.journal.clone() }).pending().await? {
            let message = pending.message;
            let holds_text =
                [&message.text, &message.unit.name].into_iter().chain(&message.why).any(|text| needle.is_in(text));
            runs.insert(message.run(), pending.is_begun || (message.is_in_inbox() && !holds_text));
            match (holds_text, pending.is_begun) {
                (true, true) => plan.left.push(Left::new("message", &message.id, "a worker has begun on it")),
                (true, false) => plan.messages.push(message),
                (false, _) => {}
            }
        }
        Ok(runs)
    }
}
