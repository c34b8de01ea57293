//! The middle stage, which all four shapes share: ask, then take the reply's calls or check its result.

use pawl_core::limits::DEPTH_CEILING;
use pawl_core::{Json, Raw, Reason, Refusal, did_you_mean};
use serde::Deserialize;

use super::{Answer, CallPosition, Event, Machine, Need, Objection, Step, Turn, repetition, wording};
use crate::limits::{CALLS_PER_REPLY_MAX, UNUSABLE_REPLIES_MAX};
use crate::quote::quote;
use crate::{Call, Ending, Outcome, Reasoner, Reply, Role, Shape, Stop, ToolCall};

/// What a reply with no calls comes to.
enum Draft {
    Result(Json),
    Silent,
    Skipped(String),
}

#[derive(Deserialize)]
struct Review {
    accept: bool,
    #[serde(default)]
    reasons: String,
}

impl Machine<'_> {
    /// Returns once there is a result that nobody objects to.
    pub(super) fn converse(&mut self, reasoner: &Reasoner) -> Result<(), Step> {
        let Some(turn) = self.turns.last().filter(|turn| turn.objection.is_none()) else {
            return Err(self.ask(reasoner, Role::Drafter));
        };
        if turn.reply.stop == Stop::Refused {
            return Err(refused(&turn.reply));
        }
        if !turn.reply.calls.is_empty() {
            self.take_calls(reasoner)?;
            return Err(self.ask(reasoner, Role::Drafter));
        }
        let draft = self.draft(reasoner, turn)?;
        if reasoner.shape == Shape::Pair {
            self.review(reasoner, turn)?;
        }
        match draft {
            Draft::Silent => Err(self.finished()),
            Draft::Skipped(why) => Err(Step::Complete(Ending::new(Outcome::Skipped, Reason::SkippedByAgent, why))),
            Draft::Result(result) => {
                let verified = turn.verified || reasoner.verifiers.is_empty();
                let time_left = reasoner.ceilings.time.saturating_sub(self.spent);
                if !verified && time_left.is_zero() {
                    return Err(out_of_time(reasoner));
                }
                self.known.result = Some(result);
                if verified { Ok(()) } else { Err(Step::from(Need::Verify { time_left })) }
            }
        }
    }

    fn take_calls(&mut self, reasoner: &Reasoner) -> Result<(), Step> {
        let turn = self.turns.len() - 1;
        let mut waiting = None;
        for index in 0..self.turns[turn].reply.calls.len() {
            let place = CallPosition::Turn { turn, index };
            let call = match self.calls.get(&place) {
                Some(made) => made.call.clone(),
                None => self.admit(reasoner, &place, index)?,
            };
            let answer = self.answer(&place, &call)?;
            if answer.is_open() && self.blocks_later_steps(&answer) {
                return Err(wording::stopped_by(&call, &answer));
            } else if answer.is_open() {
                waiting.get_or_insert_with(|| wording::stopped_by(&call, &answer));
            }
        }
        waiting.map_or(Ok(()), Err)
    }

    /// Refuses what is not even a call of one of the agent's tools. The gate sees to the rest.
    fn admit(&self, reasoner: &Reasoner, place: &CallPosition, index: usize) -> Result<Call, Step> {
        let reply = &self.turns[self.turns.len() - 1].reply;
        let ToolCall { tool, args, may_be_rounded, .. } = &reply.calls[index];
        let invalid = |why: String| Refusal::new(Reason::InvalidArguments, why);
        let refusal = if reasoner.shape != Shape::Tools {
            Refusal::new(Reason::UnknownTool, "No tools are on offer. Reply with your result.")
        } else if self.tool(tool).is_none() {
            let hint = did_you_mean(tool, self.tools.iter().map(|tool| tool.name.as_str()));
            Refusal::new(Reason::UnknownTool, format!("There is no tool `{}`.{hint}", quote(tool)))
        } else if reply.stop == Stop::CutOff {
            // Providers close a cut-off call's brackets, so arguments that parse prove nothing.
            invalid("The reply was cut off, so its calls may be incomplete. Send fewer or shorter ones.".to_owned())
        } else if index >= CALLS_PER_REPLY_MAX {
            invalid(format!("A reply may make {CALLS_PER_REPLY_MAX} calls at most."))
        } else if *may_be_rounded {
            let why = "A number has more than 15 digits, and may have been rounded on its way. Send it as a string if \
                       the tool takes one. Use fewer digits only if the rest do not matter.";
            invalid(why.to_owned())
        } else {
            match Raw::parse(args) {
                Ok(_) if self.spent >= reasoner.ceilings.time => return Err(out_of_time(reasoner)),
                Ok(args) => return Ok(Call { tool: tool.clone(), args }),
                Err(error) => invalid(format!("The arguments are not whole, valid JSON: {error}.")),
            }
        };
        let call = Call { tool: tool.clone(), args: Raw::parse(args).unwrap_or_else(|_| Raw::of(args)) };
        Err(Step::from(Need::Note(Event::Called { place: place.clone(), call, answer: Answer::Refused(refusal) })))
    }

    fn draft(&self, reasoner: &Reasoner, turn: &Turn) -> Result<Draft, Step> {
        if let Some((reason, fault)) = unusable(&turn.reply) {
            let in_a_row = self.turns.iter().rev().take_while(|turn| unusable(&turn.reply).is_some()).count();
            return Err(if in_a_row < UNUSABLE_REPLIES_MAX {
                let briefly = if self.is_limit_raised(reasoner) { "" } else { ", briefly" };
                send_back(false, format!("Your reply was {fault}. Give your whole result{briefly}."))
            } else {
                Step::Fail(Ending::error(reason, format!("The model's reply was {fault}, again.{}", advice(reason))))
            });
        }
        let text = turn.reply.text.trim();
        if text.trim_end_matches('.') == "SILENT" {
            return Ok(Draft::Silent);
        } else if let Some(why) = text.strip_prefix("SKIPPED:").map(str::trim).filter(|why| !why.is_empty()) {
            return Ok(Draft::Skipped(why.to_owned()));
        } else if text.trim_end_matches([':', '.']) == "SKIPPED" {
            return Err(send_back(false, "Give the reason after SKIPPED:".to_owned()));
        }
        let Some(verdict) = &reasoner.verdict else { return Ok(Draft::Result(text.into())) };
        let value =
            Json::parse(strip_code_fence(text), DEPTH_CEILING).map_err(|error| format!("It is not JSON: {error}."));
        let checked = value.and_then(|value| verdict.compiled.check(&value, "result").map(|()| Draft::Result(value)));
        checked.map_err(|why| send_back(false, format!("Your result does not satisfy the schema. {why}")))
    }

    /// Returns once the judge has accepted the draft.
    fn review(&self, reasoner: &Reasoner, turn: &Turn) -> Result<(), Step> {
        let Some(reply) = turn.reviews.last() else { return Err(self.ask(reasoner, Role::Judge)) };
        if reply.stop == Stop::Refused {
            return Err(refused(reply));
        }
        let review =
            serde_json::from_str(strip_code_fence(reply.text.trim())).ok().filter(|_| unusable(reply).is_none());
        match review {
            Some(Review { accept: true, .. }) => Ok(()),
            Some(Review { reasons, .. }) => Err(send_back(true, format!("The judge sent it back: {reasons}"))),
            None if turn.reviews.len() < UNUSABLE_REPLIES_MAX => Err(self.ask(reasoner, Role::Judge)),
            None => {
                let (reason, fault) = unusable(reply).unwrap_or((Reason::MalformedReply, "not a review"));
                Err(Step::Fail(Ending::error(reason, format!("The judge's reply was {fault}.{}", advice(reason)))))
            }
        }
    }

    /// The next round, unless the run is going in circles or has reached a ceiling.
    fn ask(&self, reasoner: &Reasoner, role: Role) -> Step {
        let stalemate = |reason, why: String| Step::Fail(Ending::new(Outcome::Stalemate, reason, why));
        let ceilings = reasoner.ceilings;
        let objection = self.turns.last().and_then(|turn| turn.objection.as_ref());
        let contested = objection.filter(|objection| objection.contested);
        // A draft that no judge would see could not be applied.
        let rounds_needed = if (reasoner.shape, role) == (Shape::Pair, Role::Drafter) { 2 } else { 1 };
        let out_of_rounds = self.rounds + rounds_needed > ceilings.rounds;
        let circling = if role == Role::Drafter { repetition::find_repetition(&self.fingerprints()) } else { None };
        if let Some(objection) = contested.filter(|_| out_of_rounds || circling.is_some()) {
            stalemate(Reason::Contested, format!("The result is contested, and was not applied. {}", objection.why))
        } else if let Some(why) = circling {
            stalemate(Reason::Degeneration, why)
        } else if out_of_rounds {
            stalemate(Reason::RoundCeiling, format!("There is no result within `max_rounds`, {}.", ceilings.rounds))
        } else if self.tokens.total() >= ceilings.tokens {
            stalemate(Reason::TokenCeiling, format!("There is no result within `max_tokens`, {}.", ceilings.tokens))
        } else if self.spent >= ceilings.time {
            out_of_time(reasoner)
        } else {
            match self.request(reasoner, role) {
                Ok(request) => Step::from(Need::Ask { request, time_left: ceilings.time - self.spent }),
                Err(why) => Step::Fail(Ending::error(Reason::PromptFailed, why)),
            }
        }
    }
}

fn out_of_time(reasoner: &Reasoner) -> Step {
    let why = format!("There is no result within `max_time`, {}.", pawl_core::Span(reasoner.ceilings.time));
    Step::Fail(Ending::new(Outcome::Stalemate, Reason::TimeCeiling, why))
}

fn send_back(contested: bool, why: String) -> Step {
    Step::from(Need::Note(Event::SentBack(Objection { contested, why })))
}

fn refused(reply: &Reply) -> Step {
    let why = format!("The model refused. {}", quote(reply.text.trim()));
    Step::Fail(Ending::error(Reason::ModelRefused, why.trim_end()))
}

/// The reason and the word for a reply that has neither a result nor a call.
fn unusable(reply: &Reply) -> Option<(Reason, &'static str)> {
    match reply.stop {
        _ if !reply.calls.is_empty() => None,
        Stop::CutOff => Some((Reason::CutOff, "cut off")),
        _ => reply.text.trim().is_empty().then_some((Reason::EmptyReply, "empty")),
    }
}

fn advice(reason: Reason) -> &'static str {
    match reason {
        Reason::CutOff => {
            " Raise `max_reply_tokens`, which a model's reasoning counts toward, or lower `reasoning_effort`."
        }
        _ => "",
    }
}

/// What is inside a Markdown code fence that is the whole of `text`.
fn strip_code_fence(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside).trim())
}
