//! `list`, `show` and `runs`. They start no server.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use pawl_core::State;
use pawl_core::limits::ROWS_PER_PAGE;
use pawl_engine::query::{Search, TimelineEntry};
use pawl_engine::{Engine, Listing, RefusalSearch, Report};
use pawl_limits::cli::LINES_DEFAULT;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::journals::{Holding, Journal};
use super::render::{self, short};
use super::terminal::{self, DIM, PLAIN, Table, clip, shell_word};
use super::time::{self, When};

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Only those in this state, such as proposed or unknown; `refused` lists the calls that were refused
    #[arg(long)]
    state: Option<Listed>,
    /// Only those of this run
    #[arg(long)]
    run: Option<String>,
    /// Only the calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only those made since then: a duration ago, today, yesterday, a date or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
    /// The most to list [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

/// A state of actions, or the calls that never became one.
#[derive(Clone, Copy)]
enum Listed {
    Actions(State),
    Refused,
}

impl std::str::FromStr for Listed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "refused" { Ok(Self::Refused) } else { text.parse().map(Self::Actions) }
    }
}

#[derive(clap::Args)]
pub(crate) struct ShowArgs {
    /// The action's id, or a unique prefix of it
    id: String,
}

#[derive(clap::Args)]
pub(crate) struct RunsArgs {
    /// The most to list [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

pub(crate) async fn list(here: &Invocation, args: ListArgs) -> Result<Exit, Failure> {
    let ListArgs { state, run, tool, since, limit } = args;
    here.with_engines(async |engines| {
        let filtered = state.is_some() || run.is_some() || tool.is_some() || since.is_some();
        let clock = engines[0].journal.clock().await?;
        let since = since.map(|since| since.at(&clock));
        let refusals = RefusalSearch { since, tool: tool.clone(), run: run.clone(), ..RefusalSearch::default() };
        let state = match state {
            Some(Listed::Refused) => return super::refusals::list(here, engines, refusals, limit).await,
            Some(Listed::Actions(state)) => Some(state),
            None => None,
        };
        let listing = Listing { state, run, since, before: None };
        if here.json {
            return list_as_json(engines, listing, tool.as_deref(), limit.map_or(usize::MAX, usize::from)).await;
        }
        let limit = limit.map_or(LINES_DEFAULT, usize::from);
        let reports = find(engines, listing, tool.as_deref(), limit.saturating_add(1)).await?;
        let shown = &reports[..reports.len().min(limit)];
        let any_refused = state.is_none() && !super::refusals::find(engines, refusals, 1).await?.is_empty();
        let refused = any_refused.then(|| (here.command("list --state refused"), "see the calls that were refused"));
        let Some(first) = shown.iter().find(|report| !report.action.state.is_settled()).or(shown.first()) else {
            let (words, next) = match filtered {
                true => ("No action matches.", (here.command("list"), "see every action")),
                false => ("There are no actions yet.", (here.command("tools"), "see what can be called")),
            };
            let next = terminal::next(&Vec::from_iter([next].into_iter().chain(refused)));
            return terminal::print(&format!("{words}\n{next}")).map(|()| Exit::Done);
        };
        let more = more(reports.len(), limit);
        let mut next = vec![(here.command(&format!("show {}", short(first.action.id()))), "see one action in full")];
        next.extend(render::next(here, first).into_iter().filter(|_| !first.action.state.is_settled()));
        next.extend(refused);
        terminal::print(&(render::table(shown) + &more + &terminal::next(&next))).map(|()| Exit::Done)
    })
    .await
}

/// At most `limit` actions, newest first. There are fewer only if there are no more.
async fn find(engines: &[Engine], listing: Listing, tool: Option<&str>, limit: usize) -> Result<Vec<Report>, Failure> {
    let mut found = Vec::new();
    for engine in engines {
        found.extend(find_in(engine, listing.clone(), tool, limit).await?);
    }
    found.sort_by_key(|report| Reverse(report.place()));
    found.truncate(limit);
    Ok(found)
}

async fn find_in(
    engine: &Engine,
    mut listing: Listing,
    tool: Option<&str>,
    limit: usize,
) -> Result<Vec<Report>, Failure> {
    let Some(tool) = tool else { return Ok(engine.query.list(listing, limit).await?) };
    let mut found = Vec::new();
    while found.len() < limit {
        let search = Search { listing: listing.clone(), tool: Some(tool.to_owned()), ..Search::default() };
        let page = engine.query.search_actions(search, limit - found.len()).await?;
        found.extend(page.items);
        listing.before = page.next;
        if listing.before.is_none() {
            break;
        }
    }
    Ok(found)
}

pub(super) fn more(found: usize, limit: usize) -> String {
    if found > limit { format!("Only the newest {limit} are shown; --limit shows more.\n") } else { String::new() }
}

/// Prints a page at a time, so that a long journal is never held whole.
async fn list_as_json(
    engines: &[Engine],
    mut listing: Listing,
    tool: Option<&str>,
    mut limit: usize,
) -> Result<Exit, Failure> {
    let mut text = "[".to_owned();
    loop {
        let page = find(engines, listing.clone(), tool, limit.min(ROWS_PER_PAGE)).await?;
        let comma = if listing.before.is_some() && !page.is_empty() { "," } else { "" };
        text = text + comma + &page.iter().map(terminal::json).collect::<Vec<_>>().join(",");
        (limit, listing.before) = (limit - page.len(), page.last().map(Report::place));
        if page.len() < ROWS_PER_PAGE {
            return terminal::print(&(text + "]\n")).map(|()| Exit::Done);
        }
        terminal::print(&std::mem::take(&mut text))?;
    }
}

#[derive(serde::Serialize)]
struct ActionWithTimeline {
    #[serde(flatten)]
    report: Report,
    timeline: Vec<TimelineEntry>,
}

pub(crate) async fn show(here: &Invocation, ShowArgs { id }: ShowArgs) -> Result<Exit, Failure> {
    let here = &here.holding(Holding::Action(&id)).await;
    here.with_engine(async |engine| {
        let report = engine.journal.report(&engine.journal.find(&id, None).await?).await?;
        let timeline = engine.query.timeline(report.action.id()).await?;
        if here.json {
            return terminal::print_json(&ActionWithTimeline { report, timeline }).map(|()| Exit::Done);
        }
        let mut text = render::action(&report, true);
        if report.action.opened.binding.by_caller && report.has_undo() {
            let changes = engine.undoer.changes(report.action.id()).await?;
            let files = Some(super::diff::stat_table(&changes)).filter(|files| !files.is_empty());
            let none = || terminal::block(changes.unavailable.as_deref().unwrap_or("It changed no file."), 2, |_| DIM);
            text += &format!("\nFiles:\n{}", files.unwrap_or_else(none));
        }
        text += &format!("\nTimeline:\n{}", render::timeline(&timeline));
        if let Some(earlier) = &report.action.opened.earlier {
            text += &format!("\nThe earlier call:\n{}", render::action(&engine.journal.report(earlier).await?, true));
        }
        terminal::print(&(text + &terminal::next(&render::next(here, &report)))).map(|()| Exit::Done)
    })
    .await
}

pub(crate) async fn runs(here: &Invocation, RunsArgs { limit }: RunsArgs) -> Result<Exit, Failure> {
    let limit = limit.map_or(if here.json { usize::MAX } else { LINES_DEFAULT }, usize::from);
    let mut runs = Vec::new();
    for journal in here.journals() {
        runs.extend(journal.with_engine(async |engine| Ok(engine.query.runs(limit.saturating_add(1)).await?)).await?);
        if journal.chosen == Some(Journal::Tools) {
            runs.sort_by_key(|run| Reverse(run.last));
        }
    }
    let shown = &runs[..runs.len().min(limit)];
    let text = match shown.first() {
        _ if here.json => terminal::json(&shown) + "\n",
        None => {
            format!("There are no runs yet.\n{}", terminal::next(&[(here.command("tools"), "see what can be called")]))
        }
        Some(newest) => {
            let mut table = Table::with_headings(&["RUN", "CALLER", "LAST", "ACTIONS"]);
            for run in shown {
                let states: Vec<_> = run.states.iter().map(|(state, count)| format!("{count} {state}")).collect();
                table.row([
                    (PLAIN, run.run.clone()),
                    (PLAIN, clip(&run.caller, 24)),
                    (DIM, time::local(run.last)),
                    (PLAIN, states.join(", ")),
                ]);
            }
            let more = more(runs.len(), limit);
            let run = shell_word(&newest.run);
            let next = [
                (here.command(&format!("list --run={run}")), "see its actions"),
                (here.command(&format!("diff --run={run}")), "see what they changed"),
                (here.command(&format!("undo --run={run} --dry-run")), "see what an undo would do"),
            ];
            table.render(0) + &more + &terminal::next(&next)
        }
    };
    terminal::print(&text).map(|()| Exit::Done)
}
