//! `approve` with no id: goes through the proposals, oldest first, and asks about each.

use std::io::{self, IsTerminal};

use pawl_core::{ActionId, Reason, Refusal, State};
use pawl_engine::{Engine, Listing, Report};
use pawl_limits::audit::COUNTED_MAX;

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, send_notices, user};
use super::terminal::{self, BOLD, DIM, count, paint};
use super::{always, decide, render};

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Yes,
    No,
    Always,
    Skip,
    Quit,
}

pub(super) async fn run(here: &Invocation, why: Option<String>) -> Result<Exit, Failure> {
    if here.json {
        return Err(Failure::usage("With --json, give an action's id. `pawl list --state proposed` has them."));
    }
    let journals = here.journals();
    here.with_engines(async |engines| {
        let mut waiting = Vec::new();
        for (here, engine) in journals.iter().zip(engines) {
            let proposals =
                engine.query.list(Listing { state: Some(State::Proposed), ..Listing::default() }, COUNTED_MAX);
            let actions = proposals.await?.into_iter().map(|report| report.action);
            let undecided = actions.filter(|action| !action.approvers.contains(&user()));
            waiting
                .extend(undecided.map(|action| (action.periods.wall(action.created), action.opened.id, here, engine)));
        }
        waiting.sort_by_key(|(created, ..)| *created);
        let (mut left, mut worst) = (waiting.len(), Exit::Done);
        for (at, (_, id, here, engine)) in waiting.iter().enumerate() {
            // It is read now, since the answers before it may have taken a while.
            let report = engine.journal.report(id).await?;
            if report.action.state != State::Proposed {
                left -= 1;
                continue;
            }
            let place = paint(DIM, format!("{} of {}", at + 1, waiting.len()));
            terminal::print(&format!("{place}\n{}", render::action(&report, false)))?;
            match ask(&report).await? {
                Answer::Quit => break,
                Answer::Skip => terminal::print("\n")?,
                answer => match carry_out(here, engine, &report, answer, why.clone()).await {
                    Ok(exit) => (left, worst) = (left - 1, if exit as u8 > worst as u8 { exit } else { worst }),
                    Err(failure) => _ = failure.report(false),
                },
            }
        }
        terminal::print(&match left {
            0 => "Nothing waits for your approval.\n".to_owned(),
            _ => format!("Still waiting: {}.\n", count(left, "proposal")),
        })?;
        Ok(if left > 0 && worst != Exit::Unknown { Exit::Waiting } else { worst })
    })
    .await
}

async fn carry_out(
    here: &Invocation,
    engine: &Engine,
    shown: &Report,
    answer: Answer,
    why: Option<String>,
) -> Result<Exit, Failure> {
    let id = shown.action.id();
    let (report, exit) = if answer == Answer::No {
        (engine.actions.deny(id, &user(), None).await?, Exit::Done)
    } else {
        if !shown.action.server_restarted {
            confirm_restart(here, engine, id).await?;
        }
        if answer == Answer::Always {
            terminal::print(&always::allow(here, engine, id, None).await?.render())?;
        }
        decide::approve(engine, id, None, why).await?
    };
    if let Ok(config) = here.config() {
        send_notices(&config, engine).await;
    }
    terminal::print(&(render::action(&report, false) + "\n")).map(|()| exit)
}

async fn ask(report: &Report) -> Result<Answer, Failure> {
    let has_slots = report.details.slots.is_some();
    let question = match has_slots {
        true => "It needs `approve ID --args`. [n]o, [s]kip or [q]uit?",
        false => "Approve? [y]es, [n]o, [a]lways, [s]kip or [q]uit:",
    };
    loop {
        terminal::print(&format!("{} ", paint(BOLD, question)))?;
        return Ok(match read_line().await.as_deref() {
            Some("y" | "yes") if !has_slots => Answer::Yes,
            Some("a" | "always") if !has_slots => Answer::Always,
            Some("n" | "no") => Answer::No,
            Some("" | "s" | "skip") => Answer::Skip,
            Some("q" | "quit") | None => Answer::Quit,
            Some(_) => continue,
        });
    }
}

/// `None` at the end of the input.
async fn read_line() -> Option<String> {
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await.ok().flatten();
    // A terminal has echoed the end of the line.
    if line.is_none() || !io::stdin().is_terminal() {
        _ = terminal::print("\n");
    }
    line.map(|line| line.trim().to_lowercase())
}

/// An id may have been copied long before. So a restart is told of first and, on a terminal, has to be confirmed.
pub(super) async fn confirm_restart(here: &Invocation, engine: &Engine, id: &ActionId) -> Result<(), Failure> {
    let action = engine.journal.report(id).await?.action;
    if action.state != State::Proposed || !action.server_restarted {
        return Ok(());
    }
    terminal::note(Reason::ServerRestarted.sentence());
    if here.json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(());
    }
    terminal::print(&format!("{} ", paint(BOLD, "Approve it all the same? [y/N]")))?;
    match read_line().await.as_deref() {
        Some("y" | "yes") => Ok(()),
        _ => {
            Err(Refusal::new(Reason::ServerRestarted, format!("Action {id} was not approved, and still waits.")).into())
        }
    }
}
