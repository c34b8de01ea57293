//! What a program that has tools of its own does for other processes: it says which it has, and runs the approvals and
//! undos that were left for it.

use std::collections::{BTreeSet, HashMap, VecDeque};

use parking_lot::Mutex;
use pawl_core::limits::{CLAIM_REST, PROPOSER_WAIT};
use pawl_core::{Action, ActionId, State, Time};
use pawl_limits::program::{ATTEND_INTERVAL, PROPOSALS_REMEMBERED_MAX, START_UP_WAIT};
use tokio::time::{Instant, sleep};

use crate::error::Error;
use crate::journal::{Presence, RememberedTool, Transaction};
use crate::store::{StoreError, Subscription, Topic};
use crate::undo::{LastErrand, Undoer};

/// One connected program. Each method takes the undoer of the engine that has the program's tools as they are now.
pub struct Program {
    name: String,
    last_errand: LastErrand,
    /// For each approved action of its tools, when it may next be claimed.
    due: Mutex<HashMap<ActionId, Instant>>,
    /// Its latest proposals. The journal knows only which process made one, and a server has many programs.
    proposed: Mutex<VecDeque<ActionId>>,
}

impl Program {
    pub fn new(undoer: &Undoer) -> Self {
        let (last_errand, due, proposed) = Default::default();
        Self { name: undoer.journal.new_name(), last_errand, due, proposed }
    }

    /// Notes that its call has made, or joined, an action that has yet to run.
    pub fn note_proposal(&self, id: &ActionId) {
        let mut proposed = self.proposed.lock();
        if !proposed.contains(id) {
            proposed.push_front(id.clone());
            proposed.truncate(PROPOSALS_REMEMBERED_MAX);
        }
    }

    /// Whether another program that lives may be the one that proposed it.
    async fn may_be_anothers(&self, undoer: &Undoer, action: &Action) -> bool {
        if action.opened.binding.principal.is_none() {
            return undoer.actions.has_live_proposer(action).await != Ok(false);
        }
        let is_known = |id: &ActionId| id == action.id() || Some(id) == action.opened.edits.as_ref();
        if self.proposed.lock().iter().any(is_known) {
            return false;
        }
        !undoer.journal.programs_with(action).await.is_ok_and(|programs| programs.len() <= 1)
    }

    /// Has the journal remember its tools, and that it is connected.
    pub async fn announce(&self, undoer: &Undoer) -> Result<(), StoreError> {
        let offered = undoer.catalog.program_tools().await;
        let Some(first) = offered.first() else { return Ok(()) };
        let principal = first.source.settings().principal.clone();
        let on_call = offered.iter().filter(|tool| tool.ready().is_err());
        let presence = Presence {
            owner: undoer.journal.settings.owner.clone(),
            principal: principal.clone(),
            tools: offered.iter().map(|tool| tool.name.clone()).collect(),
            on_call: BTreeSet::from_iter(on_call.map(|tool| tool.name.clone())),
        };
        let tools = Vec::from_iter(offered.iter().map(|tool| RememberedTool {
            principal: principal.clone(),
            name: tool.name.clone(),
            definition: tool.definition.raw.clone(),
            policy: (*tool.policy).clone(),
            defaults: tool.policy.defaults.as_deref().map(pawl_core::Raw::from),
            declared: Time(0),
        }));
        let name = self.name.clone();
        let announce = move |journal: &mut Transaction<'_>| {
            journal.remember_tools(&tools)?;
            journal.put_presence(&name, Some(&presence))
        };
        undoer.journal.write(vec![undoer.journal.key().digest("programs", &[])], announce).await
    }

    /// Runs approved actions and errands for ever, for a program whose tools never change.
    pub async fn attend(&self, undoer: &Undoer) {
        if undoer.catalog.program_tools().await.is_empty() {
            return;
        }
        sleep(START_UP_WAIT).await;
        let mut news = undoer.journal.subscribe(Topic::REQUESTS);
        loop {
            self.approved(undoer, &|_| true).await.into_iter().for_each(|(_, claim)| drop(tokio::spawn(claim)));
            _ = self.run_errands(undoer).await;
            Self::rest(undoer, &mut news).await;
        }
    }

    /// Returns when it should look for approved actions and errands again. `news` is of [`Topic::REQUESTS`].
    pub async fn rest(undoer: &Undoer, news: &mut Subscription) {
        let due = async {
            // Work that it could not take yet may become its own unannounced, as when another program ends.
            if has_work(undoer).await == Ok(false) {
                std::future::pending().await
            } else {
                sleep(ATTEND_INTERVAL).await
            }
        };
        Box::pin(news.wait(due, sleep(ATTEND_INTERVAL))).await;
    }

    /// Records that it has left, for a process that goes on without it.
    pub async fn leave(&self, undoer: &Undoer) -> Result<(), StoreError> {
        let name = self.name.clone();
        undoer.journal.write(Vec::new(), move |journal| journal.put_presence(&name, None)).await
    }

    /// Carries out the undos and redos that wait for it. Returns a sentence for each that it had to leave.
    pub async fn run_errands(&self, undoer: &Undoer) -> Result<Vec<String>, Error> {
        undoer.run_errands(&self.name, &self.last_errand).await
    }

    /// Tries to settle the unknown actions of its tools.
    pub async fn recover(&self, undoer: &Undoer) {
        _ = undoer.journal.sweep().await;
        for action in own_actions(undoer, State::Unknown).await {
            _ = Box::pin(undoer.actions.recover(action.id(), None)).await;
        }
    }

    /// The work of running each approved action that is this program's to run now, with the id that its caller
    /// knows it by. Another program that proposed one
    /// and still lives is given time to run it, since it has the caller's context.
    pub async fn approved(
        &self,
        undoer: &Undoer,
        may_run: &(dyn Fn(&str) -> bool + Sync),
    ) -> Vec<(ActionId, impl Future<Output = ()> + Send + use<>)> {
        let mut approved = own_actions(undoer, State::Approved).await;
        approved.retain(|action| may_run(&action.opened.tool));
        self.due.lock().retain(|id, _| approved.iter().any(|action| action.id() == id));
        let mut claims = Vec::new();
        for action in approved {
            let is_anothers = self.may_be_anothers(undoer, &action).await;
            let (now, mut due) = (Instant::now(), self.due.lock());
            let due = due.entry(action.id().clone()).or_insert(if is_anothers { now + PROPOSER_WAIT } else { now });
            if *due <= now {
                *due = now + CLAIM_REST;
                let actions = undoer.actions.clone();
                let proposed_as = action.opened.edits.as_ref().unwrap_or(action.id()).clone();
                claims.push((proposed_as, async move { _ = Box::pin(actions.claim(action.id(), None)).await }));
            }
        }
        claims
    }
}

/// Whether an approved action or an errand needs a tool that this program has.
async fn has_work(undoer: &Undoer) -> Result<bool, StoreError> {
    let mut needed = undoer.errands_tools().await?;
    let approved = undoer.actions.in_state(State::Approved).await?.into_iter().map(|action| action.opened);
    needed.extend(approved.filter(|it| it.binding.in_program).map(|it| (it.binding.principal, it.tool)));
    for (principal, tool) in needed {
        if undoer.catalog.program_has(principal.as_deref(), &tool).await {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One whose tool has changed since is left alone: nobody asked this program, so it must not make the action stale.
async fn own_actions(undoer: &Undoer, state: State) -> Vec<Action> {
    let (actions, mut own) = (&undoer.actions, Vec::new());
    for action in actions.in_state(state).await.unwrap_or_default() {
        if action.opened.binding.in_program
            && let Ok(tool) = actions.tool_of(&action).await
            && tool.is_tool_of(&action, &actions.journal.settings)
            && (state == State::Unknown || tool.ready().is_ok())
        {
            own.push(action);
        }
    }
    own
}
