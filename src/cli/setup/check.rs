//! `check`.

use pawl_config::{ConfigError, Drift, Offer};
use serde::Serialize;

use super::{Unavailable, show_drift, unavailable};
use crate::cli::failure::{Exit, Failure};
use crate::cli::invocation::Invocation;
use crate::cli::terminal::{self, GOOD, WAITS, count, paint};

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    config: String,
    tools: usize,
    errors: Vec<ConfigError>,
    warnings: Vec<ConfigError>,
    unavailable: Vec<Unavailable>,
    /// Whether there is a `pawl.lock`.
    pinned: bool,
    held_back: Vec<Drift>,
    #[serde(skip)]
    has_pinnable: bool,
}

pub(super) async fn run(here: &Invocation) -> Result<Exit, Failure> {
    let mut report = examine(here).await.unwrap_or_else(|error| Report { errors: vec![error], ..Report::default() });
    let exit = if !report.errors.is_empty() {
        Exit::Usage
    } else if !report.unavailable.is_empty() || !report.held_back.is_empty() {
        Exit::NotDone
    } else {
        Exit::Done
    };
    report.ok = exit == Exit::Done;
    report.errors.iter().for_each(|error| terminal::error(&error.to_string()));
    report.unavailable.iter().for_each(Unavailable::tell);
    terminal::print(&if here.json { terminal::json(&report) + "\n" } else { show(here, &report) })?;
    Ok(exit)
}

async fn examine(here: &Invocation) -> Result<Report, ConfigError> {
    let config = pawl_config::Config::find(here.config.as_deref())?;
    let (mut errors, lock, offers) = (config.unresolved()?, config.lock()?, config.offers().await?);
    let mut unavailable = unavailable(&offers);
    // A missing variable is told once, with its line.
    unavailable.retain(|down| errors.iter().all(|missing| !down.error.contains(missing.message())));
    unavailable.extend(offers.iter().flat_map(uncompilable));
    errors.extend(config.check_against(&offers));
    Ok(Report {
        ok: false,
        config: config.path().display().to_string(),
        tools: offers.iter().flat_map(Offer::offered).count(),
        errors,
        warnings: config.warnings(&offers),
        unavailable,
        pinned: lock.is_some(),
        held_back: lock.map(|lock| lock.held_back(&offers)).unwrap_or_default(),
        has_pinnable: offers.iter().any(|offer| offer.is_pinned),
    })
}

fn uncompilable(offer: &Offer) -> impl Iterator<Item = Unavailable> {
    offer.offered().filter_map(|tool| {
        let (source, why) = (tool.offer.settings.label.clone(), tool.definition.schema().err()?);
        let error = format!("`{}` of {source} cannot be called: {why}. Update or mend what offers it.", tool.name);
        Some(Unavailable { source, error })
    })
}

fn show(here: &Invocation, report: &Report) -> String {
    let warning = |warning: &ConfigError| format!("{} {warning}\n", paint(WAITS.bold(), "warning:"));
    let mut text: String = report.held_back.iter().map(show_drift).chain(report.warnings.iter().map(warning)).collect();
    let mut next = Vec::new();
    if !report.held_back.is_empty() {
        text += &format!("Held back: {}.\n", count(report.held_back.len(), "tool"));
        next.push((here.command("pin"), "accept the definitions above"));
    }
    if report.ok {
        let config = terminal::escape(&report.config);
        text += &format!("{} {config} is sound, with {}.\n", paint(GOOD, "ok"), count(report.tools, "tool"));
        next.push((here.command("tools"), "see their tiers"));
        if report.has_pinnable && !report.pinned {
            next.push((here.command("pin"), "hold back any whose definition changes"));
        }
    }
    text + &terminal::next(&next)
}
