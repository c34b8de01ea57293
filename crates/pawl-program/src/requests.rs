//! The requests that follow `open` and `register`, and who may make each.

use std::time::Duration;

use pawl_config::Role::{self, Agent, Approver, Auditor};
use pawl_core::limits::NAME_BYTES_MAX;
use pawl_core::object::array;
use pawl_core::{ActionId, Json, Labels, Raw, Reason, Refusal, State, cut, result};
use pawl_engine::query::Search;
use pawl_engine::{
    Call, Caller, Engine, HandOver, Listing, Outcome, Reply, Report, Resolution, Selection, UndoOptions, Undos,
};
use pawl_limits::web::WORDS_BYTES_MAX;
use serde::Deserialize;

use crate::limits::LISTED_DEFAULT;
use crate::session::{Session, Tools};
use crate::show;
use crate::wire::{Message, Problem};

/// A result, and the outcome that it tells its caller of.
pub(crate) type Answered = Result<(String, Option<HandOver>), Problem>;

/// The roles that may send a request to `pawl serve`. `None` if there is no such request.
pub(crate) fn roles_for(method: &str) -> Option<&'static [Role]> {
    Some(match method {
        "register" | "call" | "tools" | "serve" | "withdraw" => &[Agent],
        "approve" | "deny" | "resolve" | "probe" | "undo" | "redo" => &[Approver],
        "action" | "wait" | "list" | "proposals" | "close" => &[Agent, Approver, Auditor],
        _ => return None,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Calling {
    pub(crate) tool: String,
    args: Option<Raw>,
    key: Option<String>,
    run: Option<String>,
    labels: Option<Raw>,
    only_propose: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiting {
    id: String,
    timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    state: Option<State>,
    run: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deciding {
    id: String,
    by: Option<String>,
    why: Option<String>,
    args: Option<Raw>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resolving {
    id: String,
    by: Option<String>,
    resolution: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Undoing {
    id: Option<String>,
    run: Option<String>,
    by: Option<String>,
    force: Option<bool>,
    dry_run: Option<bool>,
}

impl Session {
    pub(crate) async fn call(&self, tools: &Tools, calling: Calling) -> Answered {
        let Calling { tool, args, key, run, labels, only_propose } = calling;
        let labels = labels.map(|labels| Labels::parse(labels.get())).transpose()?.unwrap_or_default();
        let caller = Caller { labels, ..self.caller(run.as_deref()) };
        let call = Call::new(tool, args.unwrap_or_else(|| Raw::from(&Json::object([]))), caller);
        let mut call = Call { key, run, only_propose: only_propose == Some(true), ..call };
        let own = &tools.engine;
        let reply = match tools.held_back.get(&call.tool) {
            Some(why) => Reply::Refused(Refusal::new(Reason::Misconfigured, why)),
            // A principal's functions must not answer for a tool of the server's, as its `before` or its `probe`.
            None if self.is_confined() && !tools.declared.contains_key(&call.tool) => {
                Box::pin(self.engine.actions.try_call(&mut call)).await
            }
            None => Box::pin(own.actions.try_call(&mut call)).await,
        };
        let masker = || own.journal.masker_for(&call.tool, &call.args.to_json());
        let refusal = match reply {
            Reply::Action(report) => {
                if report.action.state.is_waiting() {
                    self.program.note_proposal(report.action.id());
                }
                return Ok(self.tell(*report));
            }
            Reply::Read(Outcome::Done(read)) => {
                return Ok((show::unrecorded(&call, &masker().raw(&call.args), Some(&read)), None));
            }
            Reply::Refused(refusal) if refusal.reason == Reason::WouldRun => {
                return Ok((show::unrecorded(&call, &masker().raw(&call.args), None), None));
            }
            Reply::Refused(refusal) => {
                own.actions.note_refusal(&call, &refusal);
                return Err(refusal.into());
            }
            Reply::Read(Outcome::Unsent(why) | Outcome::Unknown(why)) => Refusal::new(Reason::ToolUnavailable, why),
            failed @ Reply::Read(_) => Refusal::new(Reason::ToolError, result::text(&failed.to_result())),
        };
        Err(Refusal::new(refusal.reason, masker().text(&refusal.why)).into())
    }

    /// Every other request that names no tool.
    pub(crate) async fn answer(&self, tools: &Tools, message: &Message) -> Answered {
        // Only an agent has tools on a server, and it cannot ask for anything that would run another's.
        let engine = &tools.engine;
        let report = match message.method.as_str() {
            "tools" => {
                let offer = engine.catalog.tools(&self.caller(None)).await;
                return Ok((array(offer.tools.iter().map(|tool| tool.listing().to_string())), None));
            }
            "list" => {
                let Listed { state, run, limit } = message.params()?;
                let listing = Listing { state, run, ..Listing::default() };
                return Ok((array(self.list(listing, limit.unwrap_or(LISTED_DEFAULT)).await?), None));
            }
            "proposals" => {
                let listing = Listing { state: Some(State::Proposed), ..Listing::default() };
                return Ok((array(self.list(listing, usize::MAX).await?.into_iter().rev()), None));
            }
            "undo" | "redo" => return self.undo(engine, message).await,
            "wait" => {
                let Waiting { id, timeout_ms } = message.params()?;
                let (id, patience) = (self.find(&id).await?, timeout_ms.map_or(Duration::MAX, Duration::from_millis));
                return Ok(self.tell(engine.journal.wait_while(&id, State::is_pending, patience).await?));
            }
            "action" => engine.journal.report(&self.find(&message.params::<Named>()?.id).await?).await?,
            "withdraw" => {
                let id = engine.journal.find(&message.params::<Named>()?.id, Some(&self.caller(None))).await?;
                engine.actions.withdraw(&id, None).await?
            }
            "probe" => {
                let id = self.find(&message.params::<Named>()?.id).await?;
                Box::pin(engine.actions.inquire(&id, &self.decider(None)?)).await?
            }
            "resolve" => {
                let Resolving { id, by, resolution } = message.params()?;
                let resolution = match resolution.as_str() {
                    "done" => Resolution::Done,
                    "unsent" => Resolution::Unsent,
                    "abandon" => Resolution::Abandon,
                    _ => return Err(Problem::invalid("A `resolution` is \"done\", \"unsent\" or \"abandon\".")),
                };
                engine.actions.resolve(&self.find(&id).await?, self.approver(self.decider(by)?), resolution).await?
            }
            _ => self.decide(engine, message).await?,
        };
        Ok((self.show(report, false), None))
    }

    /// `approve` and `deny`.
    async fn decide(&self, engine: &Engine, message: &Message) -> Result<Report, Problem> {
        let Deciding { id, by, why, args } = message.params()?;
        if why.as_ref().is_some_and(|why| why.len() > WORDS_BYTES_MAX) {
            return Err(Problem::invalid(format!("`why` has at most {WORDS_BYTES_MAX} bytes.")));
        }
        let (id, by) = (self.find(&id).await?, self.decider(by)?);
        Ok(match (message.method.as_str(), args) {
            ("approve", args) => Box::pin(engine.actions.approve_saying(&id, self.approver(by), args, why)).await?,
            (_, None) => engine.actions.deny(&id, &by, why).await?,
            (_, Some(_)) => return Err(Problem::invalid("Only `approve` takes `args`.")),
        })
    }

    async fn undo(&self, engine: &Engine, message: &Message) -> Answered {
        let Undoing { id, run, by, force, dry_run } = message.params()?;
        let (by, force, dry_run) = (self.decider(by)?, force == Some(true), dry_run == Some(true));
        let options = UndoOptions { by, force, dry_run, ..UndoOptions::default() };
        let undo = match (id, run, message.method == "undo") {
            (Some(id), None, true) => engine.undoer.undo(Selection::One(self.find(&id).await?), &options).await,
            (Some(id), None, false) => engine.undoer.redo(Undos::Of(self.find(&id).await?), &options).await,
            (None, Some(run), true) => engine.undoer.undo(Selection::Run(run), &options).await,
            (None, Some(run), false) => engine.undoer.redo(Undos::OfRun(run), &options).await,
            _ => return Err(Problem::invalid("Give either an action's `id` or a `run`.")),
        };
        Ok((show::undo(&undo?), None))
    }

    /// Newest first.
    async fn list(&self, mut listing: Listing, limit: usize) -> Result<Vec<String>, Problem> {
        let (mut shown, caller) = (Vec::new(), self.is_agent().then(|| self.caller(None).name));
        while shown.len() < limit {
            let search = Search { listing: listing.clone(), caller: caller.clone(), ..Search::default() };
            let page = self.engine.query.search_actions(search, limit - shown.len()).await?;
            shown.extend(page.items.into_iter().map(|report| self.show(report, false)));
            if shown.iter().map(String::len).sum::<usize>() > self.held_bytes_max() {
                return Err(Problem::invalid("The list is too long to send. Ask for fewer, with a `limit`."));
            }
            listing.before = page.next;
            if listing.before.is_none() {
                break;
            }
        }
        Ok(shown)
    }

    /// To an agent, another's action does not exist.
    async fn find(&self, id: &str) -> Result<ActionId, Problem> {
        Ok(self.engine.journal.find(id, self.is_agent().then(|| self.caller(None)).as_ref()).await?)
    }

    /// A principal decides in its own name. A program that opens the journal itself says who decided.
    fn decider(&self, by: Option<String>) -> Result<String, Problem> {
        let own = self.user();
        match by {
            None => Ok(own),
            Some(by) if self.is_confined() && by != own => {
                Err(Problem::forbidden(format!("This token decides as {own}, not as {}. Leave out `by`.", cut(&by))))
            }
            Some(by) if (1..=NAME_BYTES_MAX).contains(&by.len()) && !by.contains(char::is_control) => Ok(by),
            Some(_) => {
                Err(Problem::invalid(format!("`by` has 1 to {NAME_BYTES_MAX} bytes, and no control characters.")))
            }
        }
    }

    /// For its caller, this counts as the answer, and starts the repeat window.
    fn tell(&self, report: Report) -> (String, Option<HandOver>) {
        let is_callers = (self.is_agent() || !self.is_confined()) && report.action.is_callers(&self.caller(None).name);
        let hand_over = is_callers.then(|| self.engine.actions.hand_over(&report));
        (self.show(report, is_callers), hand_over)
    }

    fn show(&self, mut report: Report, is_callers: bool) -> String {
        if self.is_agent() {
            report.withhold_from_agent();
        }
        show::action(&report, is_callers)
    }
}
