//! The loop: a pure function from what has happened to what happens next.
//!
//! [`Machine::apply`] takes in an event, and [`Machine::step`] gives a decision. Neither reads a clock, a disk or a
//! network, and a run is resumed by applying its recorded events. Events say what they answer, so they still make
//! sense to a later revision of the agent.

mod act;
mod calls;
mod conversation;
mod event;
mod gather;
mod repetition;
mod request;
mod wording;

use std::time::Duration;

use pawl_core::{Json, Repeat, Tier};

pub(crate) use event::{ActionView, Answer, CallPosition, Event, Need, Objection, Step};

use crate::{Agent, Call, Inputs, Plan, Reply, Role, Tokens};
use calls::Calls;

/// A tool that the agent may call.
#[derive(Clone, Debug)]
pub(crate) struct Offered {
    pub name: String,
    pub description: String,
    pub schema: Json,
    pub tier: Tier,
    pub repeat: Repeat,
    pub ignore: Vec<String>,
    pub secret: Vec<String>,
}

/// One reply of the drafter's, and what became of it.
struct Turn {
    reply: Reply,
    reviews: Vec<Reply>,
    objection: Option<Objection>,
    verified: bool,
}

/// The state of one run.
pub(crate) struct Machine<'a> {
    agent: &'a Agent,
    tools: &'a [Offered],
    pub known: Inputs,
    pub calls: Calls,
    turns: Vec<Turn>,
    plan: Option<Plan>,
    /// How many of the plan's first steps are done, so that a long plan is not walked again for each.
    plan_done: usize,
    /// How many times the run has been migrated.
    revision: u32,
    /// The open actions that the last decision came across.
    awaited: Vec<CallPosition>,
    pub rounds: u32,
    pub tokens: Tokens,
    spent: Duration,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(agent: &'a Agent, tools: &'a [Offered], task: &str, vars: Json) -> Self {
        Self {
            agent,
            tools,
            known: Inputs { task: task.into(), vars, ..Inputs::default() },
            calls: Calls::default(),
            turns: Vec::new(),
            plan: None,
            plan_done: 0,
            revision: 0,
            awaited: Vec::new(),
            rounds: 0,
            tokens: Tokens::default(),
            spent: Duration::ZERO,
        }
    }

    /// Takes in one event, which took `took` to come about.
    pub(crate) fn apply(&mut self, event: Event, took: Duration) {
        self.spent = self.spent.saturating_add(took);
        let last = self.turns.last_mut();
        match event {
            Event::Replied { role, reply } => {
                (self.rounds, self.tokens) = (self.rounds + 1, self.tokens.plus(reply.tokens));
                match (role, last) {
                    (Role::Judge, Some(turn)) => turn.reviews.push(reply),
                    _ => self.turns.push(Turn { reply, reviews: Vec::new(), objection: None, verified: false }),
                }
            }
            Event::Discarded { tokens } => self.tokens = self.tokens.plus(tokens),
            Event::TimedOut => {}
            Event::SentBack(objection) => _ = last.map(|turn| turn.objection = Some(objection)),
            Event::Verified => _ = last.map(|turn| turn.verified = true),
            Event::Planned(plan) => self.plan = Some(plan),
            Event::Called { place, call, answer } => {
                let content = if self.is_read(&call) { pawl_core::Digest::default() } else { self.content(&call) };
                self.calls.note(place, call, answer, content, self.revision);
            }
            Event::Migrated { tools } => {
                self.calls.made.iter_mut().for_each(|made| made.outdated |= tools.contains(&made.call.tool));
                _ = last.map(|turn| turn.verified = false);
                (self.revision, self.plan, self.plan_done) = (self.revision + 1, None, 0);
                self.known.gathered.clear();
            }
        }
    }

    /// Marks the events so far as belonging to an earlier session: open actions will be looked at again.
    pub(crate) fn begin_session(&mut self) {
        self.calls.begin_session();
    }

    /// What happens next.
    pub(crate) fn step(&mut self) -> Step {
        if let Some(need) = self.calls.to_follow(self.revision) {
            return Step::from(need);
        }
        self.awaited.clear();
        self.known.result = None;
        let (Ok(step) | Err(step)) = self.decide();
        self.obsolete_action_step(&step).unwrap_or(step)
    }

    /// Each stage gives way to the next once it is complete, and otherwise leaves early with what it needs.
    fn decide(&mut self) -> Result<Step, Step> {
        self.gather()?;
        if let Some(reasoner) = &self.agent.reasoner {
            self.converse(reasoner)?;
        }
        self.act()
    }

    /// Deals with an action of an earlier revision that this one has no place for, before it changes anything or ends.
    fn obsolete_action_step(&self, next: &Step) -> Option<Step> {
        let need = if let Step::Continue(need) = next { Some(&**need) } else { None };
        let undecided = match need {
            Some(Need::Check { .. } | Need::Verify { .. } | Need::Follow { .. } | Need::Note(_)) => true,
            Some(Need::Call { call, .. }) => self.is_read(call),
            _ => false,
        };
        let mut open = self.calls.open.iter().map(|index| &self.calls.made[*index]);
        let made = open.find(|made| {
            let fits = !made.outdated && (undecided || self.awaited.contains(&made.place));
            made.revision < self.revision && !fits
        })?;
        let acted = made.answer.action()?;
        Some(if acted.state.is_waiting() {
            Step::from(Need::Withdraw { place: made.place.clone(), call: made.call.clone(), id: acted.id.clone() })
        } else {
            wording::stopped_by(&made.call, &made.answer)
        })
    }

    /// The model's result, unless a verifier has yet to see it.
    pub(crate) fn accepted_result(&self) -> Option<&Json> {
        let unverifiable = self.agent.reasoner.as_ref()?.verifiers.is_empty();
        self.known.result.as_ref().filter(|_| unverifiable || self.turns.last().is_some_and(|turn| turn.verified))
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&'a Offered> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub(crate) fn is_read(&self, call: &Call) -> bool {
        self.tool(&call.tool).is_some_and(|tool| tool.tier == Tier::Read)
    }
}
