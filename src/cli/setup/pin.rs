//! `pin`.

use std::collections::BTreeSet;

use pawl_config::{Drift, SourceOffer};
use pawl_core::did_you_mean;
use serde::Serialize;

use super::{Unavailable, remembered_tools, show_drift, unavailable};
use crate::cli::failure::{Exit, Failure};
use crate::cli::invocation::Invocation;
use crate::cli::terminal::{self, count, escape};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Accept only these [default: all]
    #[arg(value_name = "TOOL")]
    tools: Vec<String>,
    /// Show what would be accepted, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    /// How many tools have a pin now.
    pinned: usize,
    accepted: Vec<Drift>,
    removed: Vec<String>,
    held_back: Vec<Drift>,
    unavailable: Vec<Unavailable>,
}

pub(super) async fn run(here: &Invocation, Args { tools, dry_run }: Args) -> Result<Exit, Failure> {
    let config = here.config()?;
    let (lock, offers) = (config.lock()?, config.offers().await?);
    let mut all = offers.clone();
    if let Some(error) =
        config.with_programs(&mut all, &remembered_tools(&config).await).check_against(&all).into_iter().next()
    {
        return Err(error.into());
    }
    let (first, mut lock, unavailable) = (lock.is_none(), lock.unwrap_or_default(), unavailable(&offers));
    unavailable.iter().for_each(Unavailable::report);

    let offered = offers.iter().filter(|offer| offer.is_pinned).flat_map(SourceOffer::offered).map(|tool| tool.name);
    let known: BTreeSet<_> = offered.chain(lock.tools.keys().cloned()).collect();
    if let Some(name) = tools.iter().find(|name| !known.contains(*name)) {
        let hint = did_you_mean(name, known.iter().map(String::as_str));
        return Err(Failure::usage(format!("No server or OpenAPI document offers a tool `{name}`.{hint}")));
    }
    let chosen = |name: &str| tools.is_empty() || tools.iter().any(|tool| tool == name);
    let (accepted, held_back) = lock.held_back(&offers).into_iter().partition(|drift| chosen(&drift.tool));
    let removed = lock.accept(&offers, chosen);
    let report = Report { dry_run, pinned: lock.tools.len(), accepted, removed, held_back, unavailable };
    if !dry_run && (first || !report.accepted.is_empty() || !report.removed.is_empty()) {
        lock.write(&config.lock_path())?;
    }
    here.print(&report, || show(here, &report, first))?;
    Ok(if report.unavailable.is_empty() { Exit::Done } else { Exit::NotDone })
}

/// At first every definition is new, and is shown only if that was asked for.
fn show(here: &Invocation, report: &Report, first: bool) -> String {
    let mut text: String = report.accepted.iter().filter(|_| !first || report.dry_run).map(show_drift).collect();
    text.extend(report.removed.iter().map(|name| format!("{} is no longer on offer.\n", escape(name))));
    let (accepted, pinned) = (count(report.accepted.len(), "definition"), count(report.pinned, "tool"));
    text += &if !first && report.accepted.is_empty() && report.removed.is_empty() {
        format!("Nothing to accept. pawl.lock pins {pinned}.\n")
    } else if report.dry_run {
        format!("This would accept {accepted}. Nothing was written.\n")
    } else {
        format!("Accepted {accepted}, and pawl.lock now pins {pinned}. Restart a gateway that is running.\n")
    };
    let mut next = Vec::new();
    if !report.held_back.is_empty() {
        text += &format!("Still held back: {}.\n", count(report.held_back.len(), "tool"));
        next.push((here.command("check"), "see how they have changed"));
    }
    if !report.unavailable.is_empty() {
        next.push((here.command("pin"), "run it again when the unavailable servers are back"));
    }
    text + &terminal::next(&next)
}
