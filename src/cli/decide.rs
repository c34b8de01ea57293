//! `approve`, `deny`, `withdraw`, `repeat`, `probe` and `resolve`.

use pawl_core::{ActionId, Reason, Refusal, State};
use pawl_engine::{Context, Engine, Error, Reply, Report, Resolution};

use super::call::{hand_over, parse_arguments};
use super::failure::{Exit, Failure};
use super::invocation::{Invocation, caller, user};
use super::journals::Holding;
use super::{always, render, terminal, walk};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Approve a proposal, and wait for its outcome
    Approve {
        /// The action's id, or a unique prefix of it [default: go through all that wait, and ask about each]
        id: Option<String>,
        /// Run it with these arguments instead: a JSON object, or - for standard input
        #[arg(long, value_name = "JSON", requires = "id")]
        args: Option<String>,
        /// Also add a rule to pawl.toml that lets calls like it run unasked
        #[arg(long, requires = "id", conflicts_with = "args")]
        always: bool,
        /// Narrow that rule by a condition, such as 'args.amount <= 20'
        #[arg(long, value_name = "EXPR", requires = "always")]
        when: Option<String>,
        /// Your reason, for the action's timeline
        #[arg(long, value_name = "TEXT")]
        why: Option<String>,
    },
    /// Refuse a proposal
    Deny {
        /// The action's id, or a unique prefix of it
        id: String,
        /// The reason, which the agent is told
        #[arg(long, value_name = "TEXT")]
        why: Option<String>,
    },
    /// Take back a proposal of your own, so that it cannot be approved
    Withdraw {
        /// The action's id, or a unique prefix of it
        id: String,
    },
    /// Run a finished action again, on purpose
    Repeat {
        /// The action's id, or a unique prefix of it
        id: String,
    },
    /// Find out whether an unknown action took effect, by its tool's probe or a safe resend
    Probe {
        /// The action's id, or a unique prefix of it
        id: String,
    },
    /// Settle an action whose outcome is unknown
    Resolve {
        /// The action's id, or a unique prefix of it
        id: String,
        #[command(flatten)]
        finding: Finding,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Finding {
    /// It took effect
    #[arg(long)]
    done: bool,
    /// It never took effect, so the same call may be sent again
    #[arg(long)]
    unsent: bool,
    /// Nobody can tell
    #[arg(long)]
    abandon: bool,
}

pub(crate) async fn run(here: &Invocation, command: Command) -> Result<Exit, Failure> {
    let id = match &command {
        Command::Approve { id: None, why, .. } => return walk::run(here, why.clone()).await,
        Command::Approve { id: Some(id), .. }
        | Command::Deny { id, .. }
        | Command::Withdraw { id }
        | Command::Repeat { id }
        | Command::Probe { id }
        | Command::Resolve { id, .. } => id.clone(),
    };
    let here = &here.holding(Holding::Action(&id)).await;
    here.with_notices(async |engine| {
        let find = async |id: &str| engine.journal.find(id, None).await;
        let report = match command {
            Command::Approve { args, always, when, why, .. } => {
                let id = find(&id).await?;
                walk::confirm_restart(here, engine, &id).await?;
                let rule = if always { Some(always::allow(here, engine, &id, when.as_deref()).await?) } else { None };
                let (report, exit) = approve(engine, &id, args, why).await?;
                return terminal::print(&always::outcome(here, &report, rule)).map(|()| exit);
            }
            Command::Probe { id } => {
                let report = engine.actions.inquire(&find(&id).await?, &user()).await?;
                let exit = if report.action.state == State::Unknown { State::Unknown.into() } else { Exit::Done };
                return terminal::print(&render::outcome(here, &report)).map(|()| exit);
            }
            Command::Repeat { id } => {
                let report = engine.actions.repeat(&find(&id).await?, caller(engine), Context::default()).await?;
                let (text, reply) = (render::outcome(here, &report), Reply::Action(Box::new(report)));
                hand_over(engine, [&reply], &text);
                return Ok((&reply).into());
            }
            Command::Deny { id, why } => engine.actions.deny(&find(&id).await?, &user(), why).await?,
            Command::Withdraw { id } => {
                let id = find(&id).await?;
                let caller = engine.journal.report(&id).await?.action.opened.caller;
                if caller != user() {
                    let why =
                        format!("Action {id} is {caller}'s, and only its caller can withdraw it. Use `pawl deny`.");
                    return Err(Refusal::new(Reason::WrongState, why).into());
                }
                engine.actions.withdraw_or_refuse(&id).await?
            }
            Command::Resolve { id, finding } => {
                let resolution = match finding {
                    Finding { done: true, .. } => Resolution::Done,
                    Finding { unsent: true, .. } => Resolution::Unsent,
                    _ => Resolution::Abandon,
                };
                engine.actions.resolve(&find(&id).await?, &user(), resolution).await?
            }
        };
        terminal::print(&render::outcome(here, &report)).map(|()| Exit::Done)
    })
    .await
}

pub(super) async fn approve(
    engine: &Engine,
    id: &ActionId,
    args: Option<String>,
    why: Option<String>,
) -> Result<(Report, Exit), Failure> {
    let edit = args.map(|args| parse_arguments(engine, &args)).transpose()?;
    Ok(match engine.actions.approve_saying(id, &user(), edit.clone(), why).await {
        // The agent runs it, so the approval is all that there is to do here.
        Ok(report) if report.action.opened.binding.by_caller && report.action.state == State::Approved => {
            (report, Exit::Done)
        }
        // All that could be done here is done: a program runs it.
        Ok(report) if report.action.state == State::Approved && report.action.opened.binding.in_program => {
            (report, Exit::Done)
        }
        Ok(report) => (report.clone(), report.action.state.into()),
        Err(Error::Refused(refusal)) => {
            let mut report = engine.journal.wait_while(id, |_| false, Default::default()).await?;
            if report.action.state != State::Approved || (edit.is_some() && !report.edited) {
                return Err(refusal.into());
            }
            // The approval stands, and something keeps the action from running for now.
            report.action.reason = Some(refusal.reason);
            report.details.delay.get_or_insert(refusal.why);
            (report, refusal.reason.into())
        }
        Err(error) => return Err(error.into()),
    })
}
