//! Does what the loop decides, through the engine, and records each answer before the loop hears of it.

mod binding;
mod calls;
mod narrate;
mod record;
mod report;
mod tools;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pawl_core::{ActionId, Digest, Masker, Reason, Refusal};
use pawl_engine::{Caller, Engine, kill_point};

pub use report::{PredictedChange, Report};

use crate::limits::{BYTES_PER_TOKEN, RUN_NAME_BYTES_MAX, RUN_NAME_RANDOM_CHARS, TASK_BYTES_MAX};
use crate::machine::{Event, Machine, Need, Objection, Step};
use crate::{Agent, Ending, Notice, Observer, Reasoner, Request, Role};
use binding::Binding;
use record::{History, Stream};

/// How a session of a run begins.
#[derive(Clone, Default)]
pub struct Start {
    /// The run to begin or resume. Without one, a name is made.
    pub run: Option<String>,
    /// A resumed run keeps its own, and refuses another.
    pub task: Option<String>,
    /// Who makes the calls, and under what lease. By default the agent does, and the run is its connection. Its tools
    /// are always the agent's.
    pub caller: Option<Caller>,
    /// Refuses to begin the run if it does not exist.
    pub resume_only: bool,
    /// Carries the run to the agent and its tools as they are now.
    pub migrate: bool,
    /// Reads and reasons, and neither changes nor records anything.
    pub dry_run: bool,
    pub observer: Option<Arc<dyn Observer>>,
}

/// A fault in what was asked for, found before anything was called.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidStart(String);

/// Takes a run as far as it can go now. Dropping the future is as safe as a crash: the run can be resumed.
pub async fn run(engine: &Engine, agent: &Agent, start: Start) -> Result<Report, InvalidStart> {
    let run = start
        .run
        .clone()
        .unwrap_or_else(|| format!("{}-{:.RUN_NAME_RANDOM_CHARS$}", agent.id, engine.journal.new_name()));
    if !(1..=RUN_NAME_BYTES_MAX).contains(&run.len()) {
        return Err(InvalidStart(format!("A run's name has 1 to {RUN_NAME_BYTES_MAX} bytes.")));
    } else if start.task.as_ref().is_some_and(|task| task.len() > TASK_BYTES_MAX) {
        return Err(InvalidStart(format!("A task has at most {TASK_BYTES_MAX} bytes. Let the agent gather the rest.")));
    }
    let caller = start.caller.clone().unwrap_or_else(|| Caller::new(&agent.id, format!("run/{run}")));
    let caller = Caller { tools: Some(agent.tools.clone()), ..caller };
    let unbegun = |refusal: Refusal| Ok(Report::of(&run, agent, refusal.into(), start.dry_run));

    let (stream, history) = match Stream::open(engine, &run, &caller, start.dry_run).await {
        Ok(opened) => opened,
        Err(refusal) => return unbegun(refusal),
    };
    if history.is_none() && (start.resume_only || start.migrate) {
        return Err(InvalidStart(format!("There is no run `{}` to resume.", crate::quote::quote(&run))));
    }
    let tools = match tools::offered(engine, agent, &caller, history.as_ref().map(|history| &history.binding)).await? {
        Ok(tools) => tools,
        Err(refusal) => return unbegun(refusal),
    };
    let task =
        history.as_ref().map(|history| &history.binding.task).or(start.task.as_ref()).cloned().unwrap_or_default();
    let secret: Vec<_> = tools.offered.iter().flat_map(|tool| tool.secret.clone()).collect();
    let mut session = Session {
        machine: Machine::new(agent, &tools.offered, &task, engine.policy().vars.clone()),
        masker: engine.journal.masker().with_secrets(&secret, &Default::default()),
        has_secrets: !secret.is_empty(),
        recorded_ids: HashSet::new(),
        unrecorded: None,
        orphans: history.is_none().then(Vec::new),
        foreseen: Vec::new(),
        run: &run,
        start: &start,
        engine,
        agent,
        caller,
        stream,
    };
    let now = Binding::new(agent, start.task.clone().unwrap_or(task), engine.policy().epoch, tools.digests.clone());
    let ending = match session.begin(history, now).await {
        Ok(()) => Box::pin(session.drive()).await,
        Err(ending) => ending,
    };
    Ok(session.report(ending).await)
}

/// One process's turn at a run.
struct Session<'a> {
    engine: &'a Engine,
    agent: &'a Agent,
    run: &'a str,
    start: &'a Start,
    caller: Caller,
    machine: Machine<'a>,
    stream: Stream<'a>,
    /// Knows every secret that the run has met.
    masker: Masker,
    has_secrets: bool,
    recorded_ids: HashSet<ActionId>,
    /// An action whose step could not be recorded, which the report must still list.
    unrecorded: Option<ActionId>,
    /// The actions that an earlier session made and did not live to record, with their content, once they are sought.
    /// After a migration such a call need not come first, and has another key.
    orphans: Option<Vec<(Digest, ActionId)>>,
    foreseen: Vec<PredictedChange>,
}

impl Session<'_> {
    /// Replays what is recorded, and checks that the run may go on as things are now.
    async fn begin(&mut self, history: Option<History>, now: Binding) -> Result<(), Ending> {
        let Some(History { binding, events }) = history else {
            self.stream.begin(&now).await?;
            self.notice(&Notice::Began { agent: self.agent.id.clone(), recorded: 0 });
            return Ok(());
        };
        let recorded = events.len();
        for (event, took) in events {
            self.learn(&event);
            self.machine.apply(event, took);
        }
        self.machine.begin_session();
        let migration = binding.admit(&now, self.start.migrate)?;
        self.notice(&Notice::Began { agent: self.agent.id.clone(), recorded });
        if let Some(tools) = migration {
            self.withdraw_unrecorded().await?;
            let event = Event::Migrated { tools };
            self.stream.migrate(&now, &event).await?;
            self.apply_event(event, Duration::ZERO);
        }
        Ok(())
    }

    async fn drive(&mut self) -> Ending {
        let ending = loop {
            match self.machine.step() {
                Step::Complete(ending) | Step::Suspend(ending) | Step::Fail(ending) => break ending,
                Step::Continue(need) => {
                    if let Err(ending) = self.perform(*need).await {
                        break ending;
                    }
                }
            }
        };
        // The steps tell the same, so an ending that cannot be recorded is still true.
        _ = self.stream.end(&ending, self.machine.rounds).await;
        ending
    }

    async fn perform(&mut self, need: Need) -> Result<(), Ending> {
        let (began, mut hand_over) = (Instant::now(), None);
        let event = match (need, &self.agent.reasoner) {
            (Need::Note(event), _) => event,
            (Need::Ask { request, time_left }, Some(reasoner)) => {
                let asked = tokio::time::timeout(time_left, self.ask(reasoner, &request)).await;
                let tokens = request.budget.discarded();
                if tokens.total() > 0 {
                    let event = Event::Discarded { tokens };
                    self.stream.step(&event, Duration::ZERO, &self.machine).await?;
                    self.apply_event(event, Duration::ZERO);
                }
                match asked {
                    // The loop ends the run at its ceiling.
                    Ok(Err(_)) if request.budget.is_spent() => return Ok(()),
                    asked => asked.unwrap_or(Ok(Event::TimedOut))?,
                }
            }
            (Need::Verify { time_left }, Some(reasoner)) => {
                tokio::time::timeout(time_left, self.verify(reasoner)).await.unwrap_or(Event::TimedOut)
            }
            (Need::Ask { .. } | Need::Verify { .. }, None) => {
                return Err(Refusal::from(Reason::ModelUnavailable).into());
            }
            (Need::Check { calls, plan }, _) => self.check(&calls).await.map(|()| Event::Planned(plan))?,
            (Need::Call { place, call, may_propose }, _) => {
                let answer = self.call(&place, &call, may_propose, &mut hand_over).await?;
                Event::Called { place, call, answer }
            }
            (Need::Follow { place, call, id, claims }, _) => {
                Event::Called { answer: self.follow(&id, &call, claims, &mut hand_over).await?, place, call }
            }
            (Need::Withdraw { place, call, id }, _) => {
                Event::Called { answer: self.withdraw(&id, &call, &mut hand_over).await?, place, call }
            }
        };
        let mut took = began.elapsed();
        let no_news = matches!(&event, Event::Called { place, answer, .. }
            if self.machine.calls.get(place).is_some_and(|made| made.answer == *answer));
        if no_news {
            took = Duration::ZERO;
        } else {
            kill_point("run_answered");
            if let Event::Called { answer, .. } = &event {
                self.unrecorded = answer.action().map(|acted| acted.id.clone());
            }
            self.stream.step(&event, took, &self.machine).await?;
            self.unrecorded = None;
        }
        hand_over.into_iter().for_each(pawl_engine::HandOver::written);
        self.apply_event(event, took);
        Ok(())
    }

    fn apply_event(&mut self, event: Event, took: Duration) {
        self.learn(&event);
        self.narrate(&event, took);
        self.machine.apply(event, took);
    }

    async fn ask(&self, reasoner: &Reasoner, request: &Request) -> Result<Event, Ending> {
        let role = request.role;
        self.notice(&Notice::Asking { round: self.machine.rounds + 1, role });
        let part = if role == Role::Judge { &reasoner.judge } else { &reasoner.drafter };
        let unavailable = |error: crate::ModelError| Ending::error(Reason::ModelUnavailable, error.to_string());
        let mut reply = part.model.reply(request).await.map_err(unavailable)?;
        if reply.tokens.total() == 0 {
            let [input, output] = [request.bytes(), reply.bytes()].map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN) as u64);
            reply = reply.costing(input, output);
        }
        Ok(Event::Replied { role, reply })
    }

    /// The first objection stands for all, so a later verifier may rely on an earlier one.
    async fn verify(&self, reasoner: &Reasoner) -> Event {
        for verifier in &reasoner.verifiers {
            if let Err(why) = verifier(&self.machine.known).await {
                let why = if why.trim().is_empty() { "Your result was not accepted.".to_owned() } else { why };
                return Event::SentBack(Objection { contested: true, why });
            }
        }
        Event::Verified
    }
}
